"""Fine-tune, learn a Q-table, rerank the checkpoints, and score each step.

The defaults are the recipe for opus-mt-en-zh on GPUs:

    accelerate launch examples/chain.py TRAIN DEV TEST -o RUN

On a CPU, with a small model: add `--model FOLDER --max-steps 350 --qtable-pairs 3000`.
"""

import argparse
import json
import logging
import random
from dataclasses import asdict
from pathlib import Path

from hf_penalty_beam import Translator, learn_qtable, read_pairs, rerank, score, train
from hf_penalty_beam.utils.files import write_text
from hf_penalty_beam.utils.processes import is_main_process, join_processes, map_across_processes

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
for name in ("train", "dev", "test"):
    parser.add_argument(name)
parser.add_argument("--output", "-o", required=True, type=Path)
parser.add_argument("--model", default="Helsinki-NLP/opus-mt-en-zh")
parser.add_argument("--epochs", type=float, default=3)
parser.add_argument("--max-steps", type=int)
parser.add_argument("--learning-rate", type=float, help="5e-5 for opus-mt; more for smaller models")
parser.add_argument("--coverage", type=float, default=0.0)
parser.add_argument("--qtable-pairs", type=int, default=20_000)
options = parser.parse_args()

device, run = join_processes(), options.output
logging.basicConfig(format="%(message)s")
logging.getLogger("hf_penalty_beam").setLevel("INFO" if is_main_process() else "ERROR")
original = Translator.from_pretrained(options.model, device=device)
pairs, dev, test = (
    read_pairs(f, *original.languages) for f in (options.train, options.dev, options.test)
)
sources, references = [pair.source for pair in test], [pair.target for pair in test]
outputs = {"before fine-tuning": map_across_processes(sources, original.translate)}
del original

recipe = {
    name: vars(options)[name] for name in ("epochs", "max_steps", "learning_rate", "coverage")
}
train(pairs, dev, run, options.model, **recipe)
tuned = Translator.from_pretrained(run, device=device)
outputs["fine-tuned"] = map_across_processes(sources, tuned.translate)
outputs["reranked"] = rerank(run, sources, device=device).translations

sample = random.Random(0).sample(pairs, min(options.qtable_pairs, len(pairs)))
profile = learn_qtable(tuned, sample, held_out=dev).profile
outputs["fine-tuned, with the Q-table"] = map_across_processes(
    sources, tuned.variant(profile).translate
)

if is_main_process():
    profile.save_pretrained(run)
    scores = {name: score(texts, references, tuned.languages[1]) for name, texts in outputs.items()}
    write_text(run / "scores.json", json.dumps({name: asdict(s) for name, s in scores.items()}))
    for name, scored in scores.items():
        print(f"{name:30}{scored}")
