"""How often the penalties charge a right translation, in each language.

    python examples/benchmarks/charged_references.py FOLDER [--tokenizer NAME] [--lines N]

FOLDER holds `en.txt`, and its translations line by line as `LANGUAGE.txt`. Each is read token by token, as
a logits processor would see it, and counted if its tokens are charged over 5 nats in all.
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from hf_penalty_beam import Profile
from hf_penalty_beam.generation.read_source import read_source
from hf_penalty_beam.generation.search.state import Beams
from hf_penalty_beam.generation.steering import Steering
from hf_penalty_beam.generation.without_attention import without_attention
from hf_penalty_beam.models.families.family import Languages

NATS = 5


def charges(
    tokenizer: PreTrainedTokenizerBase, sources: list[str], references: list[str], language: str
) -> dict[str, torch.Tensor]:
    """What each reference is charged, by each penalty."""
    ids = tokenizer(sources, padding=True, return_tensors="pt").input_ids
    source = read_source(tokenizer, ids, Profile(), Languages("en", language), None)
    bound = Steering(without_attention(Profile())).charges(source)
    bound["the duplicate processor alone"] = Profile().duplicates.bind(source)
    targets = tokenizer(references, padding=True, return_tensors="pt").input_ids
    paid = {name: torch.zeros(len(sources)) for name in bound}
    scores = torch.zeros(len(sources), 1, len(tokenizer))
    for position in range(1, targets.shape[1]):
        rows = (targets[:, position] != tokenizer.pad_token_id).nonzero()[:, 0]
        beams = Beams(targets[rows, None, :position].contiguous(), rows)
        chosen = torch.arange(len(rows)), 0, targets[rows, position]
        for name, charge in bound.items():
            scores[chosen] = 0
            charge(beams, scores[: len(rows)])
            paid[name][rows] -= scores[chosen]
    return {"both": paid["duplicates"] + paid["length"], **paid}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokenizer", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--lines", type=int, default=1000)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer)
    files = {
        file.stem: file.read_text("utf-8").splitlines()[: options.lines]
        for file in sorted(options.folder.glob("*.txt"))
    }
    sources = files.pop("en")
    for language, references in files.items():
        paid = charges(tokenizer, sources, references, language)
        shares = (f"{name} {(nats > NATS).float().mean():.1%}" for name, nats in paid.items())
        print(language, *shares, sep=", ")
