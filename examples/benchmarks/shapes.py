"""Save random weights of a real translator's shape, with a smaller model's tokenizer enlarged.

python examples/benchmarks/shapes.py MODEL FOLDER

A Marian model gives opus-mt-en-zh's shape, and a language model with a BPE tokenizer Hy-MT2-1.8B's.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    MarianConfig,
    MarianMTModel,
    MarianTokenizer,
)

SIZE, LARGE_SIZE = 65_001, 120_000


def save_marian(marian: str, folder: Path) -> None:
    small = AutoTokenizer.from_pretrained(marian)
    small.save_pretrained(folder)
    tokens = small.convert_ids_to_tokens(range(len(small)))
    tokens.remove("<pad>")
    tokens += [f"▁w{index}" for index in range(len(tokens), SIZE - 1)] + ["<pad>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    files = (str(folder / name) for name in ("source.spm", "target.spm", "vocab.json"))
    MarianTokenizer(*files, source_lang="eng", target_lang="zho").save_pretrained(folder)

    ids = {"pad_token_id": SIZE - 1, "decoder_start_token_id": SIZE - 1, "eos_token_id": 0}
    shape = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    sides = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in shape.items()}
    rest = {"d_model": 512, "max_position_embeddings": 512, "activation_function": "swish"}
    torch.manual_seed(0)
    model = MarianMTModel(
        MarianConfig(vocab_size=SIZE, scale_embedding=True, **ids, **sides, **rest)
    )
    model.model.shared.weight.data[SIZE - 1] = 0
    model.generation_config = GenerationConfig(
        **ids,
        forced_eos_token_id=0,
        bad_words_ids=[[SIZE - 1]],
        num_beams=4,
        max_length=512,
        renormalize_logits=True,
    )
    model.save_pretrained(folder)


def save_language_model(name: str, folder: Path) -> None:
    small = AutoTokenizer.from_pretrained(name)
    small.save_pretrained(folder)
    described = json.loads((folder / "tokenizer.json").read_bytes())
    described["model"]["vocab"] |= {f"Ġw{index}": index for index in range(len(small), LARGE_SIZE)}
    (folder / "tokenizer.json").write_text(json.dumps(described))
    ids = {"pad_token_id": small.pad_token_id, "eos_token_id": small.eos_token_id}
    shape = {"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 32}
    heads = {"num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 128}
    rest = {"vocab_size": LARGE_SIZE, "tie_word_embeddings": True, "bos_token_id": None}
    with torch.device("meta"):
        config = AutoConfig.for_model("hunyuan_v1_dense", **ids, **shape, **heads, **rest)
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.to_empty(device="cpu").tie_weights()
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data.uniform_(-0.03, 0.03) if weight.ndim == 2 else weight.data.fill_(1)
    model.save_pretrained(folder)


if __name__ == "__main__":
    is_marian = AutoConfig.from_pretrained(sys.argv[1]).is_encoder_decoder
    (save_marian if is_marian else save_language_model)(sys.argv[1], Path(sys.argv[2]))
