"""A dataset's speed beside that of the same texts as a list, and its memory at ten times the rows.

    python examples/benchmarks/dataset_costs.py speed MODEL FILE [--field answer] [--sizes 1 50 500]
    python examples/benchmarks/dataset_costs.py start MODEL FILE
    python examples/benchmarks/dataset_costs.py memory MODEL FILE [--rows 2000] [--no-search]

FILE has a text on each line, before any tab, or is JSON Lines with `--field`. Each row of the
dataset is a chat of two texts. `start` times the whole command on one row, beside the same texts
as lines of a file.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from hf_penalty_beam import Translator, translate_dataset, translate_file
from hf_penalty_beam.text.translation import Translation

COLUMN = "messages.*.content"


class Copier(Translator):
    """Skips the search, so that hundreds of thousands of rows take seconds."""

    def stream(self, texts, progress=None, **options):
        return (Translation(text.text, text.text, None, ()) for text in texts)


def read_texts(options):
    lines = options.file.read_text("utf-8").splitlines()
    field = options.field
    return [json.loads(line)[field] if field else line.split("\t")[0] for line in lines]


def write_dataset(texts, folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [
        {"id": at, "messages": [{"role": "user", "content": text} for text in texts[at : at + 2]]}
        for at in range(0, len(texts), 2)
    ]
    pq.write_table(pa.Table.from_pylist(rows), folder / "in.parquet")  # One large row group.
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def fastest(routes, repeats, clock):
    """Each route's least time. They take turns, so that a slow minute falls on all of them."""
    seconds = {name: [] for name in routes}
    for _ in range(repeats):
        for name, route in routes.items():
            gc.collect()  # Or a full collection would fall on one route by chance.
            start = clock()
            route()
            seconds[name].append(clock() - start)
    return {name: min(times) for name, times in seconds.items()}


def speed(options, folder):
    import datasets

    datasets.disable_progress_bars()
    translator = Translator.from_pretrained(options.model, target_lang=options.to)
    known = list(dict.fromkeys(read_texts(options)))
    list(translator.stream(known[:8]))  # The first call loads what the others reuse.

    def file(name):
        translate_file(translator, folder / f"in.{name}", folder / f"out.{name}", column=COLUMN)

    print("| texts | a list, in CPU time | Parquet | JSON Lines | `translate_dataset` |")
    print("|---|---|---|---|---|")
    for size in options.sizes:
        texts = known[: 2 * size]
        rows = datasets.Dataset.from_list(write_dataset(texts, folder))
        routes = {
            "list": partial(translator, texts),
            "Parquet": partial(file, "parquet"),
            "JSON Lines": partial(file, "jsonl"),
            "translate_dataset": partial(translate_dataset, translator, rows, COLUMN),
        }
        base, *others = fastest(routes, options.repeats, time.process_time).values()
        shares = " | ".join(f"{base / seconds:.0%}" for seconds in others)
        print(f"| {len(texts):,} | {base:.3f} s | {shares} |", flush=True)


def start(options, folder):
    texts = read_texts(options)[:2]
    write_dataset(texts, folder)
    (folder / "in.txt").write_text("\n".join(texts), "utf-8")

    def command(suffix, *more):
        files = folder / f"in.{suffix}", "-o", folder / f"out.{suffix}"
        model = "--model", options.model, *(["--to", options.to] if options.to else [])
        words = [sys.executable, "-m", "hf_penalty_beam", "translate", *files, *model, *more]
        return partial(subprocess.run, words, check=True, capture_output=True)

    routes = {"lines": command("txt")}
    routes |= {suffix: command(suffix, "--column", COLUMN) for suffix in ("parquet", "jsonl")}
    for name, seconds in fastest(routes, options.repeats, time.perf_counter).items():
        print(f"The command on {name}: {seconds:.2f} s")


def memory(options, folder):
    peaks = {"parquet": [], "jsonl": []}
    for rows in (options.rows, 10 * options.rows):
        # A new process, since a child's peak starts at its parent's size.
        again = [sys.executable, __file__, *sys.argv[2:], "--rows", str(rows), "--folder", folder]
        subprocess.run([*again[:2], "write", *again[2:]], check=True)
        for name, found in peaks.items():
            child = subprocess.Popen([*again[:2], name, *again[2:]])
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"The run on {name} failed.")
            found.append(usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10))
    for name, (small, large) in peaks.items():
        print(
            f"{name}: {small} MiB, and {large} MiB at ten times the rows: {large / small - 1:+.0%}"
        )


TASKS = {"speed": speed, "start": start, "memory": memory}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=[*TASKS, "write", "parquet", "jsonl"])
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    parser.add_argument("--field")
    parser.add_argument("--to")
    parser.add_argument("--rows", type=int, default=2000, help="for `memory`")
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 50, 500], help="in rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-search", action="store_true", help="load the model, but copy texts")
    parser.add_argument("--folder", type=Path, help="for the steps that `memory` runs")
    options = parser.parse_args()
    if options.task in TASKS:
        with tempfile.TemporaryDirectory() as folder:
            TASKS[options.task](options, Path(folder))
    elif options.task == "write":  # A number makes each text distinct.
        texts = islice(cycle(read_texts(options)), 2 * options.rows)
        write_dataset([f"{number}: {text}" for number, text in enumerate(texts)], options.folder)
    else:
        kind = Copier if options.no_search else Translator
        paths = [options.folder / f"{name}.{options.task}" for name in ("in", "out")]
        translate_file(
            kind.from_pretrained(options.model, target_lang=options.to), *paths, column=COLUMN
        )


if __name__ == "__main__":
    main()
