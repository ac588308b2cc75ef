"""A toy language pair, and real tiny models of every supported class."""

import io
import json
import os
import random
import re

import sentencepiece
import torch
import transformers as hf

from hf_penalty_beam.text.pair import Pair

# The tests must pass whatever these models happen to learn. To check, try other seeds.
SEED = int(os.environ.get("TOY_SEED", 1))
WORDS = {
    "cat": "小猫", "dog": "小狗", "bird": "飞鸟", "fish": "鲤鱼", "red": "红色", "blue": "蓝天",
    "big": "巨大", "sees": "看见", "eats": "吃掉", "likes": "喜欢", "tree": "树木", "house": "房子",
    "X1": "X1", "X2": "X2", "7": "7", "8": "8",
}  # fmt: skip
ALPHABET = "abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789 ,.:;!?'\"()-%=+@"
SOURCES = [
    "cat sees dog.",
    "big red bird eats blue fish, dog likes tree.",
    "house.",
    "cat cat cat 7 7 8.",
    "fish likes big house, red tree sees bird, cat eats.",
]
BART_SHAPE = {
    "d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64, "encoder_attention_heads": 4, "decoder_attention_heads": 4,
    "max_position_embeddings": 64, "init_std": 0.3, "scale_embedding": True,
}  # fmt: skip
T5_SHAPE = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}


def pairs(count, seed=0):
    """Word-for-word translation, which a tiny model learns in seconds."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        words = rng.sample(list(WORDS), rng.randint(1, 6))
        words = ["cat"] if all(word in "78" or word[0] == "X" for word in words) else words
        target = "".join(WORDS[w] if WORDS[w] != w else f" {w} " for w in words)
        made.append(Pair(" ".join(words) + ".", " ".join(target.split()) + "。"))
    return made


def write_tsv(path, some):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in some), encoding="utf-8")
    return path


class Dictation:
    """A scorer that makes any model write the given output for a segment, whatever it has learnt."""

    def __init__(self, tokenizer, outputs):
        self.ids = {text: tokenizer(text_target=one).input_ids for text, one in outputs.items()}

    def bind(self, source):
        def charge(beams, scores):
            step = beams.tokens.shape[2] - beams.start
            for row, sentence in enumerate(beams.sentences.tolist()):
                if ids := self.ids.get(source.requests[sentence].text):
                    scores[row] = -torch.inf
                    scores[row, :, ids[min(step, len(ids) - 1)]] = 0

        return charge


def _pieces(folder):
    """With SentencePiece's default normalisation, which flattens Chinese punctuation."""
    # A piece that held two words would give a sentence two spellings, and no model could be sure of one.
    between_words = re.compile(r"([一-鿿]{2})(?=[一-鿿])")
    texts = [between_words.sub(r"\1,", text) for pair in pairs(300) for text in pair]
    texts += [ALPHABET, "translate English to German: "] * 5
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, vocab_size=200, hard_vocab_limit=False,
        character_coverage=1.0, minloglevel=2, num_threads=1,
    )  # fmt: skip
    (folder / "pieces.model").write_bytes(model.getvalue())
    loaded = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(loaded.id_to_piece(i), loaded.get_score(i)) for i in range(3, len(loaded))]


def _vocab_file(folder, tokens):
    (folder / "tokens.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return str(folder / "tokens.json")


def build(family, folder):
    """Save a model with random weights, and its tokenizer, in `folder`."""
    torch.manual_seed(SEED)
    scored, spm = _pieces(folder), str(folder / "pieces.model")
    pieces, fairseq = [piece for piece, _ in scored], ["<s>", "<pad>", "</s>", "<unk>"]
    if family in ("marian", "opus", "pegasus"):
        codes = [">>cmn<<", ">>cmn_Hans<<", ">>cmn_Hant<<", ">>yue<<"] * (family == "opus")
        vocab = _vocab_file(folder, ["</s>", "<unk>", *codes, *pieces, "<pad>"])
        tokenizer = hf.MarianTokenizer(spm, spm, vocab, source_lang="eng", target_lang="zho")
        pad = tokenizer.pad_token_id
        ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
        kind = hf.PegasusConfig if family == "pegasus" else hf.MarianConfig
        config = kind(vocab_size=len(tokenizer), forced_eos_token_id=0, **ids, **BART_SHAPE)
        generation = {"bad_words_ids": [[pad]], "renormalize_logits": True, "num_beams": 4}
    elif family in ("t5", "flan", "mt5"):
        vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *scored]
        tokenizer = hf.T5Tokenizer(vocab=vocab, extra_ids=0)
        gated = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config = (hf.MT5Config if family == "mt5" else hf.T5Config)(
            vocab_size=len(tokenizer) + 5, decoder_start_token_id=0, initializer_factor=2.0,
            **T5_SHAPE, **({} if family == "t5" else gated),
        )  # fmt: skip
        generation = {}
    else:
        if family == "m2m100":
            tokenizer = hf.M2M100Tokenizer(_vocab_file(folder, fairseq + pieces), spm)
        elif family == "nllb":
            letters = sorted({character for piece in pieces for character in piece})
            vocab = {token: i for i, token in enumerate(fairseq + letters)}
            tokenizer = hf.NllbTokenizer(vocab=vocab, merges=[])
        else:
            vocab = [(token, 0.0) for token in fairseq] + scored
            codes = [(code, 0.0) for code in ("en_XX", "zh_CN", "de_DE")]
            kind = hf.MBart50Tokenizer if family == "mbart50" else hf.MBartTokenizer
            tokenizer = kind(vocab=vocab + codes)
        kind = {"bart": hf.BartConfig, "m2m100": hf.M2M100Config, "nllb": hf.M2M100Config}
        config = kind.get(family, hf.MBartConfig)(
            vocab_size=len(tokenizer) + 120 * (family == "m2m100"),
            decoder_start_token_id=2,
            **BART_SHAPE,
        )
        generation = {}
    model = hf.AutoModelForSeq2SeqLM.from_config(config)
    model.generation_config.update(**generation)
    model.generation_config._from_model_config = False
    _lean_towards_ending(model, tokenizer)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@torch.no_grad()
def _lean_towards_ending(model, tokenizer):
    """Make the end token a frequent runner-up, so that hypotheses finish at many lengths."""
    model.eval()
    batch = tokenizer(SOURCES, padding=True, return_tensors="pt")
    prefix = torch.randint(4, len(tokenizer) - 1, (len(SOURCES), 12))
    states = []
    with model.lm_head.register_forward_hook(
        lambda _, inputs, out: states.append((inputs[0], out))
    ):
        model(**batch, decoder_input_ids=prefix)
    hidden, logits = states[0]
    mean = hidden.mean((0, 1))
    wanted = logits.topk(3).values[..., -1].mean()
    model.lm_head.weight[tokenizer.eos_token_id] = mean * wanted / mean.dot(mean)


def train_translator(folder):
    """A Marian model that has learnt the toy task, with three checkpoints.

    Whatever the seed, about 40% of its lines are right at step 70, 70% at step 90, and all at the end.
    """
    build("marian", folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    config = hf.AutoConfig.from_pretrained(folder)
    config.update({"d_model": 48, "init_std": 0.08, "dropout": 0.0, "encoder_layers": 1})
    model = hf.MarianMTModel(config)
    model.generation_config = hf.GenerationConfig.from_pretrained(folder)
    optimizer, steps = torch.optim.AdamW(model.parameters(), 4e-3), 700
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, steps)
    for step in range(1, steps + 1):
        sources, targets = zip(*pairs(32, seed=100 + step), strict=True)
        batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step in (70, 90, steps):
            for part in (model, tokenizer):
                part.save_pretrained(folder / f"checkpoint-{step}")
    model.save_pretrained(folder)
    return folder
