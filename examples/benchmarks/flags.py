"""How often each flag falls on right translations and on wrong ones, how `risk` agrees with people,
and how fast `find_faults` is. It runs no model.

flags.py NTREX JUDGED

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
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median

from scipy.stats import spearmanr

from hf_penalty_beam import find_faults
from hf_penalty_beam.generation.search.hypothesis import Features, Hypothesis
from hf_penalty_beam.text.message import Message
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


def speed(folder: Path, language: str, count: int = 100_000) -> None:
    sources, targets = read(folder / "en.txt"), read(folder / f"{language}.txt")
    call = f"find_faults({sources[:1]}, {targets[:1]}, source_lang='en', target_lang='{language}')"
    code = (
        f"from hf_penalty_beam import find_faults; import time; {call}; print(time.process_time())"
    )
    first = float(subprocess.check_output([sys.executable, "-c", code]))
    # Both texts get a word of their own, so that no cache has seen the pair.
    marks = ["".join(chr(97 + int(digit)) for digit in str(line)) for line in range(count)]
    texts = (
        [
            f"{side}{mark} {text}"
            for mark, text in zip(marks, islice(cycle(some), count), strict=True)
        ]
        for side, some in (("Sa", sources), ("Ta", targets))
    )
    began = time.process_time()
    find_faults(*texts, source_lang="en", target_lang=language)
    print(
        f"en-{language}: one pair {first:.2f} s, {count:,} pairs {time.process_time() - began:.0f} s"
    )


if __name__ == "__main__":
    ntrex, scored = map(Path, sys.argv[1:])
    for name, flags in {"NTREX": professionals(ntrex), **judged(scored)}.items():
        counts = dict(Counter(flag for found in flags for flag in found).most_common())
        print(f"{name}: {sum(map(bool, flags))} of {len(flags)}, {counts}")
    speed(ntrex, "de")
