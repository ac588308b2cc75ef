"""Create a SentencePiece vocabulary and a small, untrained Marian model, to train from scratch."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import sentencepiece
from transformers import GenerationConfig, MarianConfig, MarianMTModel, MarianTokenizer

from ..text.pair import Pair

_VOCABULARY_SIZE = 8000


def save_new_model(
    folder: Path, pairs: Sequence[Pair], source_lang: str | None, target_lang: str | None
) -> None:
    tokenizer = save_new_tokenizer(folder, pairs, source_lang, target_lang)
    pad, eos = tokenizer.pad_token_id, tokenizer.eos_token_id
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": eos}
    shape = {
        "vocab_size": len(tokenizer),
        "d_model": 256,
        "encoder_layers": 3,
        "decoder_layers": 2,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 768,
        "decoder_ffn_dim": 768,
        "max_position_embeddings": 512,
        "activation_function": "swish",
        "scale_embedding": True,
        "init_std": 0.04,
    }
    model = MarianMTModel(MarianConfig.from_dict({**shape, **ids, "forced_eos_token_id": eos}))
    model.generation_config = GenerationConfig(
        **ids,
        forced_eos_token_id=eos,
        bad_words_ids=[[pad]],
        num_beams=4,
        max_length=512,
        renormalize_logits=True,
    )
    model.save_pretrained(folder)


def save_new_tokenizer(
    folder: Path, pairs: Sequence[Pair], source_lang: str | None, target_lang: str | None
) -> MarianTokenizer:
    """One vocabulary for both languages."""
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for pair in pairs for text in pair),
        model_writer=trained,
        vocab_size=_VOCABULARY_SIZE - 1,
        hard_vocab_limit=False,
        character_coverage=0.9998,
        normalization_rule_name="identity",  # The default would flatten Chinese punctuation.
        input_sentence_size=2_000_000,
        eos_id=0,
        unk_id=1,
        bos_id=-1,
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    tokens = [*map(pieces.id_to_piece, range(len(pieces))), "<pad>"]
    paths = [folder / name for name in ("source.spm", "target.spm", "vocab.json")]
    for path in paths[:2]:
        path.write_bytes(trained.getvalue())
    paths[2].write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    source_spm, target_spm, vocab = map(str, paths)
    tokenizer = MarianTokenizer(
        source_spm, target_spm, vocab, source_lang=source_lang, target_lang=target_lang
    )
    tokenizer.save_pretrained(folder)
    return tokenizer
