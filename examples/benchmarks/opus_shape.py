"""Save random weights of opus-mt-en-zh's shape, with another Marian model's tokenizer enlarged.

python examples/benchmarks/opus_shape.py MARIAN_MODEL FOLDER
"""

import json
import sys
from pathlib import Path

import torch
from transformers import (
    AutoTokenizer,
    GenerationConfig,
    MarianConfig,
    MarianMTModel,
    MarianTokenizer,
)

SIZE = 65_001


def save(marian: str, folder: Path) -> None:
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


if __name__ == "__main__":
    save(sys.argv[1], Path(sys.argv[2]))
