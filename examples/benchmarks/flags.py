"""How often each flag falls on right translations and on wrong ones, how `risk` agrees with people,
and how fast `find_faults` is. It runs no model.

flags.py NTREX JUDGED
flags.py NTREX           # Only the timings, which include splitting and restoring.

NTREX is a folder of parallel files, named `en.txt`, `de.txt` and so on. JUDGED has JSON lines with
a `source` and an `output`: `mqm.en-de.jsonl` adds `errors`, each with a `severity`;
`mlqe.en-de.jsonl` adds `score`, `z` and `token_logprobs`; `demetr.jsonl` adds `language`,
`category` and `perturbed`.
"""

import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain, cycle
from pathlib import Path
from statistics import fmean, median

from scipy.stats import spearmanr

from hf_penalty_beam import find_faults
from hf_penalty_beam.generation.search.hypothesis import Features, Hypothesis
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.segmenting.segment import Segment
from hf_penalty_beam.text.segmenting.segmenter import Segmenter
from hf_penalty_beam.translation.risk import risk

Flags = list[tuple[str, ...]]


def read(path: Path) -> list[str]:
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def flags_of(rows: list[dict], languages: list[str], key: str = "output") -> Flags:
    sources, outputs = ([row[name] for row in rows] for name in ("source", key))
    return find_faults(sources, outputs, source_lang=languages[0], target_lang=languages[1])


def share(flags: Flags) -> float:
    return fmean(map(bool, flags))


def professionals(folder: Path) -> Flags:
    sources = read(folder / "en.txt")
    found = {
        path.stem: find_faults(sources, read(path), source_lang="en", target_lang=path.stem)
        for path in sorted(folder.glob("*.txt"))
        if path.stem != "en"
    }
    print(*(f"{name} {share(flags):.1%}" for name, flags in found.items()), sep=", ")
    halves = {
        name: (flags[: len(flags) // 2], flags[len(flags) // 2 :]) for name, flags in found.items()
    }
    print(*(f"{name} {share(a):.1%}/{share(b):.1%}" for name, (a, b) in halves.items()), sep=", ")
    print(f"Median: {median(map(share, found.values())):.1%}\n")
    return [one for flags in found.values() for one in flags]


def judged(folder: Path) -> dict[str, Flags]:
    groups = defaultdict(list)
    for path in sorted(folder.glob("*.*-*.jsonl")):
        rows, languages = list(map(json.loads, read(path))), path.suffixes[0][1:].split("-")
        flags = flags_of(rows, languages)
        for row, found in zip(rows, flags, strict=True):
            if "errors" in row:
                is_wrong = any(error["severity"] == "Major" for error in row["errors"])
                is_right = not row["errors"]
            else:
                is_wrong, is_right = row["score"] < 50, row["score"] >= 85
            if is_right or is_wrong:
                groups[f"{path.stem} {'right' if is_right else 'wrong'}"].append(found)
        if "z" in rows[0]:
            compare_risk(path.stem, rows, flags)
    for row in map(json.loads, read(folder / "demetr.jsonl")):
        languages = [row["language"].partition("_")[0], "en"]
        groups[row["category"]] += flags_of([row], languages, "perturbed")
    return groups


def compare_risk(name: str, rows: list[dict], flags: Flags) -> None:
    risks = []
    for row, found in zip(rows, flags, strict=True):
        features = Features(sum(row["token_logprobs"]), len(row["token_logprobs"]))
        best = Hypothesis(0, features, message=Message(row["output"]))
        risks.append(risk(row["source"], [best], found, kept=0))
    costs, badness = [-fmean(row["token_logprobs"]) for row in rows], [-row["z"] for row in rows]

    def highest(values: list[float], part: int) -> set[int]:
        return set(sorted(range(len(rows)), key=lambda line: -values[line])[: len(rows) // part])

    worst = highest(badness, 10)
    for order, values in (("risk", risks), ("mean log-probability", costs)):
        print(
            f"{name} by {order}: Spearman {spearmanr(values, badness).statistic:.2f}; the first "
            f"quarter has {len(worst & highest(values, 4)) / len(worst):.0%} of the worst tenth"
        )


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def distinct_lines(lines: list[str], start: str, count: int) -> list[str]:
    """Each line gets a first word of its own, so that no cache has seen it."""
    words = ("".join(chr(97 + int(digit)) for digit in str(line)) for line in range(count))
    return [f"{start}{word} {line}" for word, line in zip(words, cycle(lines))]


def speed(folder: Path, language: str) -> None:
    sources, targets = read(folder / "en.txt"), read(folder / f"{language}.txt")
    languages = {"source_lang": "en", "target_lang": language}
    for count in (1, 100):
        code = (
            "from hf_penalty_beam import find_faults; import time; "
            f"find_faults({sources[:count]}, {targets[:count]}, **{languages}); "
            "print(time.process_time())"
        )
        first = float(subprocess.check_output([sys.executable, "-c", code]))
        print(f"en-{language}, {count} in a new process: {first:.2f} s")
    many = distinct_lines(sources, "Sa", 100_000), distinct_lines(targets, "Ta", 100_000)
    print(f"100,000 pairs: {seconds(lambda: find_faults(*many, **languages)):.1f} s")
    long = [["\n".join(lines[:5000])] for lines in many]
    taken = seconds(lambda: find_faults(*long, **languages))
    print(f"One pair of {len(long[0][0]):,} characters: {taken:.1f} s")

    segmenter, parts = Segmenter(**languages), []
    messages = [Message(line) for line in sources]
    taken = seconds(lambda: parts.extend(chain(*map(segmenter.split, messages))))
    print(f"Splitting: {taken / len(messages) * 1e6:.0f} µs a line")
    segments = [part for part in parts if isinstance(part, Segment)]
    taken = seconds(lambda: [one.restore(one.text) for one in segments])
    print(f"Restoring a copy of the source: {taken / len(messages) * 1e6:.0f} µs a line")


if __name__ == "__main__":
    ntrex, *scored = map(Path, sys.argv[1:])
    groups = {"NTREX": professionals(ntrex), **judged(*scored)} if scored else {}
    for name, flags in groups.items():
        counts = dict(Counter(flag for found in flags for flag in found).most_common())
        print(f"{name}: {sum(map(bool, flags))} of {len(flags)}, {counts}")
    speed(ntrex, "de")
