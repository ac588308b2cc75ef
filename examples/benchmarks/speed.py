"""Time stock `generate`, CTranslate2 and our search in turn, on the same lines, beams and cores.

    python examples/benchmarks/speed.py MODEL PAIRS [--to L] [--lines N] [--page FILE NAME]

It prints Markdown. `--page` also writes that between `<!-- NAME -->` and `<!-- end -->` in a file.
`--length` fixes the output's length, for the random weights that `opus_shape.py` saves.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import torch
from contenders import OFF, THREADS, Contenders, DoNothing, Run, Settings

from hf_penalty_beam import read_pairs, score

STOCK, CUSTOM, OURS, PEER = "stock `generate`", "`custom_generate`", "`Translator`", "CTranslate2"
SHORT = 8  # Words.
TURNS = 3  # For what is compared closely. The fastest counts, since noise only adds time.


def timed(run: Run, lines: Sequence[str]) -> tuple[float, list[str]]:
    run(lines[:1])  # Some weights are prepared on first use.
    began = time.perf_counter()
    texts = run(lines)
    return time.perf_counter() - began, texts


def one_by_one(run: Run, lines: Sequence[str]) -> float:
    return timed(lambda some: [run([line])[0] for line in some], lines)[0]


def ranked(settings: Settings, probe: Sequence[str]) -> list[str]:
    if len(settings) == 1:
        return list(settings)
    return sorted(settings, key=lambda name: timed(settings[name], probe)[0])


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*cells: str) -> str:
    return f"\n{row(*cells)}\n{'|---' * len(cells)}|"


def in_bulk(
    field: Contenders,
    systems: dict[str, Settings],
    pairs: Sequence[tuple[str, str]],
    probe: Sequence[str],
) -> Iterator[str]:
    lines, references = zip(*pairs, strict=True)
    orders, best = {name: ranked(settings, probe) for name, settings in systems.items()}, {}
    # CTranslate2 takes its second turn at its second-best setting.
    again = [name for name in systems if name.removesuffix(" int8") in (OURS, PEER)]
    for turn, name in [*product([0], systems), *product(range(1, TURNS), again)]:
        setting = orders[name][turn % 2 % len(orders[name])]
        result = *timed(systems[name][setting], lines), setting
        best[name] = min(best.get(name, result), result)

    title = f"{len(lines):,} lines"
    yield heading(
        title, "setting", "seconds", "against stock", f"against {PEER}", "as stock", "BLEU"
    )
    for name, (seconds, texts, setting) in best.items():
        peer = best[f"{PEER} int8" if name.endswith("int8") else PEER]
        ratios = (f"{other[0] / seconds:.2f}x" for other in (best[STOCK], peer))
        same = sum(map(str.__eq__, texts, best[STOCK][1])) / len(lines)
        bleu = "" if field.length else f"{score(texts, references).bleu:.2f}"
        yield row(name, setting, f"{seconds:.1f}", *ratios, f"{same:.1%}", bleu)

    setting = best[CUSTOM][2]
    runs = [field.generate(field.default, some)[setting] for some in ([], [DoNothing()])]
    turns = [[timed(run, probe)[0] for run in runs] for _ in range(TURNS)]
    without, with_one = map(min, zip(*turns, strict=True))
    yield f"\nA `LogitsProcessor` that does nothing adds {with_one / without - 1:.0%} to {CUSTOM}'s time."


def alone(systems: dict[str, Settings], lines: Sequence[str], count: int) -> Iterator[str]:
    seconds: dict[str, float] = {}
    first = {name: next(iter(settings)) for name, settings in systems.items()}
    for name in (STOCK, CUSTOM, *(PEER, OURS) * TURNS):
        size = first[name].partition(",")[0]  # It makes no difference here, but the threads do.
        runs = [run for key, run in systems[name].items() if key.partition(",")[0] == size]
        fastest = min(one_by_one(run, lines[:count]) for run in runs)
        seconds[name] = min(seconds.get(name, fastest), fastest)
    count = len(lines[:count])
    yield heading(f"{count} lines, one at a time", "ms a line", "against stock", f"against {PEER}")
    for name, own in seconds.items():
        ratios = (f"{seconds[other] / own:.2f}x" for other in (STOCK, PEER))
        yield row(name, f"{1000 * own / count:.0f}", *ratios)

    short = [line for line in lines if len(line.split()) <= SHORT][:count] or [min(lines, key=len)]
    torch.set_num_threads(1)
    stock, custom = (one_by_one(systems[name][first[name]], short) for name in (STOCK, CUSTOM))
    torch.set_num_threads(THREADS)
    yield (
        f"\nOn one thread, and {len(short)} lines of up to {SHORT} words one at a time, {CUSTOM} is "
        f"{stock / custom:.2f}x as fast as stock."
    )


def from_the_start(field: Contenders, lines: Sequence[str]) -> Iterator[str]:
    prompting, script = field.prompting, Path(__file__).with_name("new_process.py")
    job = {"model": field.folder, "prefix": prompting.prefix, "generation": prompting.generation}
    job |= {"to": field.options["target_lang"], "device": str(field.model.device)}

    def process(*command: object, text: str) -> tuple[float, str]:
        began = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, *map(str, command)], input=text, text=True
        )
        return time.perf_counter() - began, output

    def scripted(system: str, some: Sequence[str]) -> tuple[float, str]:
        return process(script, system, text=json.dumps(job | {"lines": some}))

    command = ["-m", "hf_penalty_beam", "translate", "--model", field.folder]
    command += ["--to", job["to"]] if job["to"] else []
    turns = [
        (scripted("stock", lines[:1])[0], process(*command, text=lines[0])[0]) for _ in range(2)
    ]
    stock, ours = (json.loads(scripted(system, lines[:16])[1]) for system in ("stock", "ours"))
    yield heading("in a new process", "stock", "ours")
    whole = (f"{min(seconds):.1f}" for seconds in zip(*turns, strict=True))
    yield row("seconds for a script, or `penalty-beam translate`, on one line", *whole)
    for name in stock:
        yield row(name, stock[name], ours[name])


def write(page: Path, name: str, text: str) -> None:
    before, start, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    page.write_text(before + start + text + "\n\n" + rest[rest.index("<!-- end -->") :], "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--to")
    parser.add_argument("--lines", type=int)
    parser.add_argument("--length", type=int)
    parser.add_argument("--probe", type=int, default=192, help="lines to choose batch sizes on")
    parser.add_argument("--singles", type=int, default=40, help="lines to time one at a time")
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 32, 64])
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--page", nargs=2, metavar=("FILE", "NAME"))
    options = parser.parse_args()
    if options.page and f"<!-- {options.page[1]} -->" not in Path(options.page[0]).read_text(
        "utf-8"
    ):
        parser.error("the page has no such part")
    logging.getLogger("hf_penalty_beam").setLevel("ERROR")
    pairs = read_pairs(options.pairs)[: options.lines]
    lines = [source for source, _ in pairs]
    # Settings are tried on lines of middling length, which batch as the whole sorted file does.
    start = max(0, (len(lines) - options.probe) // 3)
    probe = sorted(lines, key=len)[start : start + options.probe]

    with tempfile.TemporaryDirectory() as scratch:
        field = Contenders(
            options.model, Path(scratch), options.length, options.sizes,
            target_lang=options.to, dtype=options.dtype,
        )  # fmt: skip
        systems = {
            STOCK: field.generate(),
            CUSTOM: field.generate(field.default),
            PEER: field.ctranslate2(options.dtype),
            f"{OURS}, penalties off": field.ours(OFF),
            OURS: field.ours(field.default),
        }
        if field.on_cpu:
            systems[f"{PEER} int8"] = field.ctranslate2("int8")
            systems[f"{OURS} int8"] = field.ours(field.default, int8=True)
        parts = [in_bulk(field, systems, pairs, probe), alone(systems, lines, options.singles)]
        parts += [] if options.length else [from_the_start(field, lines)]
        printed = []
        for line in (line for part in parts for line in part):
            print(line, flush=True)
            printed.append(line)
    if options.page:
        write(Path(options.page[0]), options.page[1], "\n".join(printed))


if __name__ == "__main__":
    main()
