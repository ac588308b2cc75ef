"""The figures of docs/sync.md.

python examples/benchmarks/syncing.py release MODEL old/en.json old/zh-CN.json new/en.json
python examples/benchmarks/syncing.py scale MODEL pairs.tsv --pages 100 1000
python examples/benchmarks/syncing.py adoption MODEL pages/
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from hf_penalty_beam import check, read_pairs, sync
from hf_penalty_beam.formats.registry import parse

CONFIG = (
    'model = "{}"\nfrom = "en"\nto = "zh"\n[[files]]\nsource = "en/**"\ntarget = "{{lang}}/**"\n'
)
PAGE = (
    "# {}\n\n{} {}\n\n## {}\n\n{}\n\n- {}\n- {}\n\n"
    "```sh\npip install example\nexample --help\n```\n\n{} {}\n"
)


def begin(root: Path, model: str) -> None:
    for language in ("en", "zh"):
        (root / language).mkdir(parents=True)
    name = Path(model).resolve().as_posix() if Path(model).exists() else model
    (root / "penalty-beam.toml").write_text(CONFIG.format(name), "utf-8")


def flat(path: Path) -> dict[str, str]:
    """Read by `json`, so that the package does not mark its own work."""

    def leaves(key, value):
        if isinstance(value, dict):
            return [leaf for name, own in value.items() for leaf in leaves(f"{key}.{name}", own)]
        return [(key, value)]

    return dict(leaves("", json.loads(path.read_bytes())))


def release(root: Path, options: argparse.Namespace) -> None:
    """From one release's messages and their translation to the next release's."""
    old, held, new = options.files
    begin(root, options.model)
    shutil.copy(old, root / "en/messages.json")
    shutil.copy(held, root / "zh/messages.json")
    sync(root)
    shutil.copy(new, root / "en/messages.json")
    report = sync(root)
    before, after, was, now = map(flat, (old, new, held, root / "zh/messages.json"))
    same = [key for key in after if before.get(key) == after[key] and was.get(key)]
    print(f"{len(after)} messages, of which {len(same)} have the same English and a translation")
    print(f"of those, changed: {sum(was[key] != now.get(key) for key in same)}")
    print(
        f"translated: {report.summary.translated}; people's texts listed: {len(report.displaced)}"
    )
    print("check:", *check(config=root) or ["passes"], sep="\n  ")


def scale(root: Path, options: argparse.Namespace) -> None:
    """Whole commands, in new processes. No sentence is on two pages, if the corpus is large enough."""
    sentences = [pair.source for pair in read_pairs(options.files[0]) if pair.source[0].isalpha()]
    random.Random(0).shuffle(sentences)
    each = PAGE.count("{}")
    print("| pages | first sync | idle sync | check | one page changed |\n|---|---|---|---|---|")
    for pages in options.pages:
        begin(folder := root / str(pages), options.model)
        for number in range(pages):
            own = [sentences[(each * number + n) % len(sentences)] for n in range(each)]
            (folder / f"en/{number}.md").write_text(PAGE.format(*own), "utf-8")

        def seconds(command, folder=folder):
            began = time.perf_counter()
            arguments = [sys.executable, "-m", "hf_penalty_beam", command]
            subprocess.run([*arguments, "-c", folder], check=True, capture_output=True)
            return time.perf_counter() - began

        times = [seconds(command) for command in ("sync", "sync", "check")]
        with (folder / "en/0.md").open("a") as page:
            page.write("\nThis paragraph is new.\n")
        times.append(seconds("sync"))
        print(f"| {pages:,} |", *(f"{one:.2f} s |" for one in times), flush=True)


def adoption(root: Path, options: argparse.Namespace) -> None:
    """Translate pages, add or remove one paragraph, lose the lock, and see how blocks are adopted."""
    begin(root, options.model)
    for number, page in enumerate(sorted(options.files[0].rglob("*.md"))):
        shutil.copy(page, root / f"en/{number}.md")
    sync(root)
    pages = {path: path.read_text("utf-8") for path in sorted((root / "zh").iterdir())}
    paragraphs = {
        path: [
            (start, end)
            for start, end, kind, *_ in parse(text, "markdown").blocks()
            if kind == "paragraph" and text[start - 2 : start] == text[end : end + 2] == "\n\n"
        ]
        for path, text in pages.items()
    }
    notes = [pages[path][start:end] for path, own in paragraphs.items() for start, end in own]
    rng, outcomes = random.Random(0), Counter()
    for change in ["none", *["added", "removed"] * 5]:
        expected = {}
        for path, text in pages.items():
            if paragraphs[path]:
                start, end = rng.choice(paragraphs[path])
                note = rng.choice([each for each in notes if each not in text])
                texts = {
                    "added": f"{text[:start]}{note}\n\n{text[start:]}",
                    "removed": text[:start] + text[end + 2 :],
                }
                path.write_text(texts.get(change, text), "utf-8")
                expected[path] = note if change == "added" else text[start:end]
        (root / "penalty-beam.lock").unlink()
        left = {
            root / problem.file for problem in sync(root).problems if problem.kind == "unmatched"
        }
        entries = (root / "penalty-beam.lock").read_text("utf-8").split('{"file": ')[1:]
        for path, text in expected.items():
            if path in left:
                outcomes[change, "left alone"] += 1
                continue
            own = next(each for each in entries if each.startswith(f'"zh/{path.name}"'))
            prose = [json.loads(line) for line in own.split("\n")[1:] if line.startswith('{"key"')]
            odd = [
                each
                for each in prose
                if "source" not in each or each.get("by", "person") != "person"
            ]
            is_right = {
                "none": not odd,
                "added": len(odd) == 1
                and json.dumps(text, ensure_ascii=False) in json.dumps(odd[0], ensure_ascii=False),
                "removed": len(odd) == 1 and prose.index(odd[0]) == _number(pages[path], text),
            }[change]
            outcomes[change, "right" if is_right else "wrong"] += 1
    for (change, outcome), count in sorted(outcomes.items()):
        print(f"paragraph {change}: {count} {outcome}")


def _number(page: str, paragraph: str) -> int:
    return [page[start:end] for start, end, *_ in parse(page, "markdown").blocks()].index(paragraph)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["release", "scale", "adoption"])
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--pages", nargs="+", type=int, default=[100, 1000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[options.figure](Path(folder).resolve(), options)
