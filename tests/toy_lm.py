"""Real tiny language models: four architectures with random weights, and one that has learnt the toy task."""

import json

import tokenizers
import torch
import toy
import transformers as hf

PROMPT = "Translate into Chinese:\n"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
THINKING = CHATML + (
    "{% if add_generation_prompt and enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
)
GEMMA = (
    "<bos>{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content | trim }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>assistant\n{% endif %}"
)
SHAPE = {
    "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.3,
    "max_position_embeddings": 256, "tie_word_embeddings": False,
}  # fmt: skip
FAMILIES = {
    "llama": ("llama", {}),
    "gemma3": (
        "gemma3_text",
        {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]},
    ),
    "hunyuan": ("hunyuan_v1_dense", {}),
    "qwen3_5": (
        "qwen3_5_text",
        {
            "layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8,
            "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2,
        },
    ),
}  # fmt: skip


def _texts():
    pairs = [text for pair in toy.pairs(300) for text in pair]
    return [*pairs, *[PROMPT, "user\n", "assistant\n", "done.\n\n"] * 50]


def byte_level_tokenizer(chat_template=CHATML):
    """Its toy words are whole tokens, and other characters are cut into bytes."""
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=420, show_progress=False,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    )  # fmt: skip
    backend.train_from_iterator(
        [*toy.WORDS.values(), "。"] * 50 + _texts()[::2] + _texts()[-200:], trainer
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", pad_token="<|endoftext|>",
        chat_template=chat_template,
    )  # fmt: skip


def byte_fallback_tokenizer(chat_template=GEMMA):
    """As Gemma's and Mistral's: pieces, `<0xE4>` for other bytes, a start token and no padding."""
    special = ["<eos>", "<bos>", "<unk>", "<start_of_turn>", "<end_of_turn>"]
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="never")
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=150, show_progress=False)
    learner.train_from_iterator([*_texts(), toy.ALPHABET], trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokens = [*special, *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    vocab = {token: index for index, token in enumerate(tokens)}
    merges = list(map(tuple, learnt["merges"]))
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, byte_fallback=True))
    backend.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    parts = tokenizers.decoders
    backend.decoder = parts.Sequence([parts.Replace("▁", " "), parts.ByteFallback(), parts.Fuse()])
    backend.add_special_tokens(special)
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="<bos> $A", special_tokens=[("<bos>", 1)]
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<eos>", bos_token="<bos>", unk_token="<unk>",
        chat_template=chat_template,
    )  # fmt: skip


def _model(kind, tokenizer, ends, **shape):
    torch.manual_seed(toy.SEED)
    ids = {"eos_token_id": ends, "pad_token_id": 0, "bos_token_id": None}
    config = hf.AutoConfig.for_model(kind, vocab_size=len(tokenizer) + 3, **ids, **SHAPE | shape)
    return hf.AutoModelForCausalLM.from_config(config).eval()


def build(family, folder):
    """Hunyuan's generation config asks for sampling and a repetition penalty, as Hy-MT's does."""
    if family == "trained-lm":
        return train_translator(folder)
    if family == "gemma3":
        tokenizer, ends = byte_fallback_tokenizer(), [0, 4]
    else:
        tokenizer, ends = byte_level_tokenizer(THINKING if family == "qwen3_5" else CHATML), [2, 0]
    if family == "qwen3_5":
        tokenizer.add_tokens(["<think>", "</think>"])
    kind, shape = FAMILIES[family]
    model = _model(kind, tokenizer, ends, **shape)
    with torch.no_grad():  # So that hypotheses finish at many lengths.
        model.lm_head.weight[ends] *= 2
    if family == "hunyuan":
        model.generation_config.update(do_sample=True, temperature=0.7, repetition_penalty=1.05)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def train_translator(folder):
    """A Qwen3 that has learnt the toy task under the default prompt, with its last three checkpoints."""
    tokenizer = byte_level_tokenizer()
    shape = {"hidden_size": 48, "head_dim": 12, "initializer_range": 0.08}
    model = _model("qwen3", tokenizer, [2, 0], **shape).train()
    optimizer, steps = torch.optim.AdamW(model.parameters(), 4e-3), 1200
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, steps)
    opening = f"<|im_start|>user\n{PROMPT}{{}}<|im_end|>\n<|im_start|>assistant\n"
    for step in range(1, steps + 1):
        sources, targets = zip(*toy.pairs(24, seed=100 + step), strict=True)
        prompts = tokenizer([opening.format(source) for source in sources]).input_ids
        answers = tokenizer([f"{target}<|im_end|>" for target in targets]).input_ids
        rows = [
            torch.tensor([a + b, [-100] * len(a) + b]).T
            for a, b in zip(prompts, answers, strict=True)
        ]
        ids, labels = torch.nn.utils.rnn.pad_sequence(rows, True, -100).unbind(2)
        model(input_ids=ids.clamp_min(0), labels=labels.contiguous()).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step in (90, 200, steps):
            for part in (model, tokenizer):
                part.save_pretrained(folder / f"checkpoint-{step}")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
