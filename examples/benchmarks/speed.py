"""Time stock `generate`, CTranslate2 and our search in turn, on the same lines, beams and cores.

    python examples/benchmarks/speed.py MODEL PAIRS [--to L] [--lines N] [--length TOKENS]

`--length` fixes the output's length, for the random weights that `opus_shape.py` saves.
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from contenders import OFF, Contenders, Run, Settings

from hf_penalty_beam import read_pairs, score


def timed(run: Run, lines: Sequence[str]) -> tuple[float, list[str]]:
    run(lines[:2])  # Weights are packed, and kernels chosen, on first use.
    began = time.perf_counter()
    texts = run(lines)
    return time.perf_counter() - began, texts


def fastest(settings: Settings, lines: Sequence[str], count: int) -> str:
    """Settings are tried on lines of middling length, which batch as the whole sorted file does."""
    if len(settings) == 1:
        return next(iter(settings))
    start = max(0, (len(lines) - count) // 3)
    probe = sorted(lines, key=len)[start : start + count]
    return min(settings, key=lambda name: timed(settings[name], probe)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--to")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--length", type=int)
    parser.add_argument("--probe", type=int, default=256, help="lines to choose batch sizes on")
    parser.add_argument("--singles", type=int, default=40, help="lines to time one at a time")
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 32, 64, 128])
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    logging.getLogger("hf_penalty_beam").setLevel("ERROR")
    lines, references = zip(*read_pairs(options.pairs)[: options.lines], strict=True)

    with tempfile.TemporaryDirectory() as scratch:
        field = Contenders(
            options.model, Path(scratch), options.length, options.sizes,
            target_lang=options.to, dtype=options.dtype,
        )  # fmt: skip
        systems = {
            "stock `generate`": field.generate(),
            "`custom_generate`": field.generate(field.default),
            "CTranslate2": field.ctranslate2(options.dtype),
            "`Translator`, penalties off": field.ours(OFF),
            "`Translator`": field.ours(field.default),
        }
        if field.on_cpu:
            systems["CTranslate2 int8"] = field.ctranslate2("int8")
            systems["`Translator` int8, penalties off"] = field.ours(OFF, int8=True)
            systems["`Translator` int8"] = field.ours(field.default, int8=True)
        print(
            "| system | setting | seconds | against stock | lines as stock's | BLEU |\n"
            + "|---" * 6
            + "|"
        )
        stock = None
        for name, settings in systems.items():
            setting = fastest(settings, lines, options.probe)
            seconds, texts = timed(settings[setting], lines)
            stock = stock or (seconds, texts)
            same = sum(map(str.__eq__, texts, stock[1])) / len(lines)
            bleu = "" if options.length else f"{score(texts, references).bleu:.2f}"
            cells = f"{seconds:.1f} | {stock[0] / seconds:.2f}x | {same:.1%} | {bleu}"
            print(f"| {name} | {setting} | {cells} |", flush=True)

        alone = {}
        for name in ("stock `generate`", "`custom_generate`", "`Translator`"):
            run, few = next(iter(systems[name].values())), lines[: options.singles]
            alone[name] = timed(lambda some, run=run: [run([one])[0] for one in some], few)[0]
        baseline = alone.pop("stock `generate`")
        print("\nOne at a time:", ", ".join(f"{n} {baseline / s:.2f}x" for n, s in alone.items()))


if __name__ == "__main__":
    main()
