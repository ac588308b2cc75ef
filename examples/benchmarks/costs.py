"""What the parts cost.

costs.py step OPUS_SHAPE PAIRS   the processors' share of a step, and the step's arithmetic rate
costs.py scale MODEL PAIRS       time and peak memory of `translate`, on a file and on ten of it
costs.py qtable [PAIRS]          time and peak memory of solving a million random pairs
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from hf_penalty_beam import Translator, penalty_processors, read_pairs
from hf_penalty_beam.generation.qtable.rewards import rewards, solve
from hf_penalty_beam.models.alignment_heads import last_layer_heads
from hf_penalty_beam.models.runtime.decoder import AttentionRequest
from hf_penalty_beam.models.runtime.networks import build_network

SENTENCES, BEAMS, STEPS = 32, 4, 32


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@torch.inference_mode()
def step(folder: str, pairs: str) -> None:
    translator = Translator.from_pretrained(folder, device="cpu")
    model, tokenizer = translator.model, translator.tokenizer
    lines = sorted((source for source, _ in read_pairs(pairs)), key=len)
    batch = tokenizer(lines[len(lines) // 2 :][:SENTENCES], padding=True, return_tensors="pt")
    processors, spent = penalty_processors(tokenizer, batch["input_ids"]), []

    def clocked(input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        began = time.perf_counter()
        scores = processors(input_ids, scores)
        spent.append(time.perf_counter() - began)
        return scores

    options = {"min_length": STEPS + 1, "max_length": STEPS + 1, "logits_processor": [clocked]}
    total = seconds(lambda: model.generate(**batch, **options))
    total -= seconds(lambda: model.get_encoder()(**batch))
    print(f"The processors add {sum(spent) / (total - sum(spent)):.1%} to a stock step.")

    torch.set_num_threads(1)  # As in each of a Translator's workers.
    network, mask = build_network(model), batch["attention_mask"]
    alignment, tokens = (
        AttentionRequest(last_layer_heads(network.heads)),
        mask.new_ones(len(mask), BEAMS),
    )
    shape, square = model.config, torch.randn(1024, 1024)
    layer = shape.d_model * (6 * shape.d_model + 2 * shape.decoder_ffn_dim)
    weights = shape.decoder_layers * layer + shape.d_model * shape.vocab_size
    peak = 2 * 1024**3 / min(seconds(lambda: square @ square) for _ in range(20))
    for name, exact in (("all in float32", None), ("with estimated logits", 32)):
        decoder = network.start(batch["input_ids"], mask, alignment, exact)
        decoder.step(tokens)  # It packs the weights.
        took = seconds(lambda decoder=decoder: [decoder.step(tokens).states for _ in range(STEPS)])
        rate = 2 * weights * tokens.numel() * STEPS / took
        print(
            f"Our step, {name}: {rate / 1e9:.0f} GFLOP/s a core, {rate / peak:.0%} of a square product's."
        )


def scale(model: str, pairs: str) -> None:
    lines, found = [source for source, _ in read_pairs(pairs)], []
    with tempfile.TemporaryDirectory() as scratch:
        for times in (0, 1, 10):
            # Numbered, since a line that a chunk holds twice is translated once.
            text = "".join(f"{line} {copy}\n" for copy in range(times) for line in lines)
            Path(scratch, "in").write_text(text, encoding="utf-8")
            files = [f"{scratch}/in", "-o", f"{scratch}/out", "--model", model]
            command = [sys.executable, "-m", "hf_penalty_beam", "translate"]
            began = time.monotonic()
            child = subprocess.Popen([*command, *files], stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("`translate` failed.")
            found.append((time.monotonic() - began, usage.ru_maxrss))
    (start, _), (once, small), (tenfold, large) = found
    print(
        f"Ten times the lines: {(tenfold - start) / (once - start):.1f}x the time after start-up,"
    )
    print(f"and {large / small:.2f}x the peak memory ({small >> 10} MiB).")


def qtable(count: str = "1000000") -> None:
    size, rng = 65_001, np.random.default_rng(0)

    def routes() -> Iterator[tuple[list[int], list[int]]]:
        for _ in range(int(count) // 1000):
            ids = np.exp(rng.uniform(0, np.log(size - 1), (2, 1000, 27))).astype(int)  # Zipf's law.
            ids[0] = np.where(rng.random((1000, 27)) < 0.6, ids[1], ids[0])
            ids[..., 0], ids[..., -1] = size - 1, 0
            yield from zip(*ids.tolist(), strict=True)

    took = seconds(lambda: solve(rewards(routes(), size, "published"), 0, 0.9))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{int(count):,} pairs of 25 tokens: {took:.0f} s, {peak} MiB at the peak.")


if __name__ == "__main__":
    jobs = {"step": step, "scale": scale, "qtable": qtable}
    jobs[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:2] and sys.argv[1] in jobs else sys.exit(__doc__)
