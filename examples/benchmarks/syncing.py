"""The figures of docs/sync.md.

python examples/benchmarks/syncing.py release MODEL old/en.json old/zh-CN.json new/en.json
python examples/benchmarks/syncing.py scale MODEL pairs.tsv --pages 100 1000
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hf_penalty_beam import check, read_pairs, sync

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["release", "scale"])
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--pages", nargs="+", type=int, default=[100, 1000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[options.figure](Path(folder).resolve(), options)
