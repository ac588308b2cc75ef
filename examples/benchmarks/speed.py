"""Time stock `generate`, CTranslate2 and our search in turn, on the same lines, beams and cores.

    python examples/benchmarks/speed.py MODEL PAIRS [--from L] [--to L] [--lines N] [--page FILE NAME]

It prints Markdown. `--page` also writes that between `<!-- NAME -->` and `<!-- end -->` in a file.
`--length` fixes the output's length, for the random weights that `shapes.py` saves. A language model
is also timed in llama.cpp, if `llama-server` is on the PATH.
"""

import argparse
import gc
import json
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import torch
from contenders import OFF, Contenders, DoNothing, Run, Settings

from hf_penalty_beam import read_pairs, score

STOCK, CUSTOM, OURS, PEER = "stock `generate`", "`custom_generate`", "`Translator`", "CTranslate2"
GREEDY = "stock `generate`, greedy"
PARTS = ("bulk", "alone", "process", "forward", "processor", "no-avx2")
AT_ONCE = 16  # Lines, in a new process.


def timed(run: Run, lines: Sequence[str]) -> tuple[float, list[str]]:
    run(lines[:1])  # Some weights are prepared on first use.
    gc.collect()  # A full collection takes 0.2 s with torch loaded, and would fall to any system.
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
    turns: int,
) -> Iterator[str]:
    lines, references = zip(*pairs, strict=True)
    tries_all, best = len(probe) == len(lines), {}  # Then the probe is the run.
    orders = {name: list(own) if tries_all else ranked(own, probe) for name, own in systems.items()}
    # The fastest turn counts, since noise only adds time. The second is at the second-best setting.
    again = [name for name in systems if name.removesuffix(" int8") in (OURS, PEER, GREEDY)]
    runs = [
        (name, orders[name][turn % 2 % len(orders[name])])
        for turn, name in [*product([0], systems), *product(range(1, turns), again)]
    ]
    every = [(name, setting) for name in systems for setting in orders[name]]
    for name, setting in every if tries_all else runs:
        result = *timed(systems[name][setting], lines), setting
        best[name] = min(best.get(name, result), result)

    others = {STOCK: "stock", GREEDY: "greedy", PEER: PEER}
    others = {name: f"against {short}" for name, short in others.items() if name in best}
    yield heading(
        f"{len(lines):,} lines", "setting", "seconds", *others.values(), "as stock", "BLEU"
    )
    for name, (seconds, texts, setting) in best.items():
        ratios = (f"{best[peer_of(name, other)][0] / seconds:.2f}x" for other in others)
        same = sum(map(str.__eq__, texts, best[STOCK][1])) / len(lines)
        bleu = "" if field.length else f"{score(texts, references).bleu:.2f}"
        yield row(name, setting, f"{seconds:.1f}", *ratios, f"{same:.1%}", bleu)


def peer_of(name: str, other: str) -> str:
    return f"{PEER} int8" if other == PEER and name.endswith("int8") else other


def with_a_processor(field: Contenders, lines: Sequence[str], turns: int) -> Iterator[str]:
    runs = [[*field.generate(field.default, some).values()][-1] for some in ([], [DoNothing()])]
    seconds = [[timed(run, lines)[0] for run in runs] for _ in range(turns)]
    without, with_one = map(min, zip(*seconds, strict=True))
    yield f"\nA `LogitsProcessor` that does nothing adds {with_one / without - 1:.0%} to {CUSTOM}'s time."


_peer: dict[str, Run] = {}  # In a process that times CTranslate2.


def start_peer(contenders: Callable[[], Contenders], compute_type: str, setting: str) -> None:
    torch.set_num_threads(1)
    logging.getLogger("hf_penalty_beam").setLevel("ERROR")
    _peer["run"] = contenders().ctranslate2(compute_type)[setting]


def time_peer(lines: Sequence[str]) -> float:
    return one_by_one(_peer["run"], lines)


def alone(
    field: Contenders, systems: dict[str, Settings], lines: Sequence[str], turns: int
) -> Iterator[str]:
    timers: dict[str, list[Callable[[Sequence[str]], float]]] = {}
    with ExitStack() as processes:

        def in_own_process(name: str, setting: str) -> Callable[[Sequence[str]], float]:
            """Beside torch's threads, CTranslate2's sleep between operations, and are far slower."""
            compute_type = "int8" if name.endswith("int8") else field.options["dtype"]
            job = field.again, compute_type, setting
            pool = ProcessPoolExecutor(1, get_context("spawn"), start_peer, job)
            processes.enter_context(pool)
            return lambda lines: pool.submit(time_peer, lines).result()

        for name, settings in systems.items():
            # The batch size makes no difference here, but the threads do.
            size = next(iter(settings)).partition(",")[0]
            keys = [key for key in settings if key.partition(",")[0] == size]
            if name.startswith(PEER):
                timers[name] = [in_own_process(name, key) for key in keys]
            elif not name.startswith(f"{OURS},"):
                timers[name] = [partial(one_by_one, settings[key]) for key in keys]
        if field.is_causal and field.on_cpu and shutil.which("llama-server"):
            from llama_cpp_server import MODEL_TYPES, serving

            is_known = field.model.config.model_type in MODEL_TYPES
            for precision in ("F32", "Q8_0") if is_known else ():
                runs = processes.enter_context(serving(field, precision)).values()
                timers[f"llama.cpp {precision}, greedy"] = [partial(one_by_one, r) for r in runs]
        seconds: dict[str, float] = {}
        again = [name for name in timers if name not in (STOCK, GREEDY)]
        for name in (*timers, *again * (turns - 1)):
            took, fastest = min((timer(lines), n) for n, timer in enumerate(timers[name]))
            seconds[name] = min(seconds.get(name, took), took)
            timers[name] = [timers[name][fastest]]
    title = f"{len(lines)} lines, one at a time"
    yield heading(title, "ms a line", "against stock", f"against {PEER}")
    for name, own in seconds.items():
        ratios = (f"{seconds[peer_of(name, other)] / own:.2f}x" for other in (STOCK, PEER))
        yield row(name, f"{1000 * own / len(lines):.0f}", *ratios)


def in_new_processes(
    field: Contenders, lines: Sequence[str], systems: dict[str, dict]
) -> Iterator[str]:
    counts = 1, len(lines)
    job = {"model": field.folder, "options": field.options, "device": str(field.model.device)}
    job |= {"is_causal": field.is_causal, "generation": field.generation | field.limits}
    job |= {"lines": lines, "counts": counts, "profile": field.changes}
    job["batches"] = {count: next(field.batches(lines[:count], count))[1:] for count in counts}
    yield heading(
        "in a new process", "seconds for the first line", "peak MiB",
        f"then for {len(lines)} lines", "peak MiB", "against the first row",
    )  # fmt: skip
    first = None
    for name, own in systems.items():
        command = [sys.executable, Path(__file__).with_name("new_process.py")]
        (one, low), (many, high) = json.loads(
            subprocess.check_output(command, text=True, input=json.dumps(job | own))
        )
        first = first or many
        yield row(name, f"{one:.2f}", low, f"{many:.2f}", high, f"{first / many:.2f}x")


def systems_of(field: Contenders, through_forward: bool) -> dict[str, Settings]:
    systems = {STOCK: field.generate()}
    if field.is_causal:
        systems[GREEDY] = field.generate(beams=1)
    systems[CUSTOM] = field.generate(field.default)
    systems[PEER] = field.ctranslate2(field.options["dtype"])
    systems[f"{OURS}, penalties off"] = field.ours(OFF)
    if through_forward:
        systems[f"{OURS}, through the model's `forward`"] = field.ours_through_forward()
    systems[OURS] = field.ours(field.default)
    if field.on_cpu:
        systems[f"{PEER} int8"] = field.ctranslate2("int8")
        systems[f"{OURS} int8"] = field.ours(field.default, int8=True)
    return systems


def report(field: Contenders, options: argparse.Namespace) -> Iterator[str]:
    pairs, parts = read_pairs(options.pairs)[: options.lines], options.parts
    lines = [source for source, _ in pairs]
    # Settings are tried on lines of middling length, which batch as the whole sorted file does.
    start = max(0, (len(lines) - options.probe) // 3)
    probe = sorted(lines, key=len)[start : start + options.probe]
    systems = systems_of(field, "forward" in parts) if {"bulk", "alone"} & set(parts) else {}
    # First, while this process has no threads of CTranslate2's.
    singles = lines[: options.singles]
    one_at_a_time = list(alone(field, systems, singles, options.turns)) if "alone" in parts else []
    if "bulk" in parts:
        yield from in_bulk(field, systems, pairs, probe, options.turns)
    if "processor" in parts:
        yield from with_a_processor(field, probe, options.turns)
    yield from one_at_a_time
    if "process" in parts:
        jobs = {
            STOCK: {"beams": 4},
            **({GREEDY: {"beams": 1}} if field.is_causal else {}),
            OURS: {},
        }
        jobs |= {f"{OURS} int8": {"int8": True}} if field.on_cpu else {}
        yield from in_new_processes(field, lines[:AT_ONCE], jobs)
    if "no-avx2" in parts:
        jobs = {"no kernels": {"builds": []}, "the default build": {"builds": ["default"]}}
        yield from in_new_processes(field, lines[:AT_ONCE], jobs)


def write(page: Path, name: str, text: str) -> None:
    before, start, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    page.write_text(before + start + text + "\n\n" + rest[rest.index("<!-- end -->") :], "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("pairs")
    parser.add_argument("--from", dest="source", default="en")
    parser.add_argument("--to")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:2])
    parser.add_argument("--turns", type=int, default=2, help="of what is compared closely")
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
    with tempfile.TemporaryDirectory() as scratch:
        field = Contenders(
            options.model, Path(scratch), options.length, options.sizes,
            source_lang=options.source, target_lang=options.to, dtype=options.dtype,
        )  # fmt: skip
        printed = []
        for line in report(field, options):
            print(line, flush=True)
            printed.append(line)
    if options.page:
        write(Path(options.page[0]), options.page[1], "\n".join(printed))


if __name__ == "__main__":
    main()
