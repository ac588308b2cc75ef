"""Random histories of source changes, people's edits, kills, lost locks and merges, in every format.

Each source text ends with a name such as `id_7`, which a translation keeps. So the test can tell what
a file translates without any of the package's readers. A person's text is two rare characters.
"""

import os
import random
import re
import shutil
import subprocess
from itertools import count

import pytest
from projects import KEYED, MULTILINGUAL, PAGES, Item, Project

from hf_penalty_beam.formats.registry import FORMATS

SUFFIXES = [*PAGES, *KEYED, *MULTILINGUAL]
TABLES = ("csv", "tsv", "jsonl")
WORDS = ["cat", "dog", "bird", "fish", "red", "blue", "big", "sees", "eats", "tree", "house"]
TRANSLATED = re.compile(r"id_\d+(?![\d.])")
ADDITIONS = {"md": "\n{}。\n", "mdx": "\n{}。\n", "txt": "{}。\n", "html": "<p>{}。</p>\n"}
LOCK = "penalty-beam.lock"


class History:
    def __init__(self, root, translator, suffix, seed):
        self.random, self.suffix, self.numbers = random.Random(f"{suffix}{seed}"), suffix, count(1)
        self.source = f"en/a.{suffix}"
        self.target = self.source if suffix in MULTILINGUAL else f"zh/a.{suffix}"
        files = f'source = "{self.source}"\ntarget = "{self.target}"'
        if suffix in TABLES:
            files += '\ncolumn = "en"'
        self.project = Project(root, translator, files)
        self.items = [self.new_item() for _ in range(5)]
        self.edits = {}  # For each of a person's texts, the name that it was written beside.
        self.reported, self.changed = "", set()
        self.save()

    def new_item(self):
        number = next(self.numbers)
        return Item(number, f"{' '.join(self.random.sample(WORDS, 3)).capitalize()} id_{number}.")

    def save(self):
        if self.suffix in MULTILINGUAL:
            held = self.project[self.source] if (self.project.root / self.source).exists() else ""
            self.project[self.source] = MULTILINGUAL[self.suffix](self.items, held)
        else:
            self.project[self.source] = (PAGES | KEYED)[self.suffix](self.items)

    def translation(self):
        """The translated file, less a PO file's comments and obsolete entries."""
        text = self.project[self.target]
        if self.suffix == "properties":
            return re.sub(r"\\u(\w{4})", lambda found: chr(int(found[1], 16)), text)
        return (
            re.sub(r"(?m)^#.*", "", text)
            if self.suffix == "po"
            else re.sub(r"(\{(/\* )?#|<a id).*", "", text)
        )

    def begin(self, side):
        """A table's row with a new source and a new translation is a person's, so they are kept apart."""
        if self.suffix in TABLES and self.changed - {side}:
            self.sync()
        self.changed.add(side)

    def change_source(self):
        self.begin("source")
        items, at = self.items, self.random.randrange(len(self.items))
        old, new, elsewhere = items[at], self.new_item(), self.random.randrange(len(items))
        kind = self.random.choice(
            ["insert", "remove", "change", "change", "move", "repeat", "rename"]
        )
        if kind == "insert":
            items.insert(self.random.randint(0, len(items)), new)
        elif kind == "remove" and len(items) > 2:
            del items[at]
        elif kind == "change":
            items[at] = Item(old.key, re.sub(r"id_\d+", f"id_{new.key}", old.text))
        elif kind == "move":
            items.insert(elsewhere, items.pop(at))
        elif kind == "repeat":
            items.insert(elsewhere, Item(new.key, old.text))
        elif kind == "rename" and self.suffix in KEYED:
            items[at] = Item(new.key, old.text)
        self.save()

    def edit(self):
        self.begin("translation")
        if not (self.project.root / self.target).exists():
            return
        text, mark = self.project[self.target], "龘" + chr(0x9000 + next(self.numbers))
        found = [each for each in TRANSLATED.finditer(text) if not _is_comment(text, each.start())]
        if not found:
            return
        place = self.random.choice(found)
        if self.suffix in ADDITIONS and self.random.random() < 0.3:
            end = text.index("\n", place.end()) + 1
            end += len(re.match(r"(\|---\|\n|</p>\n</div>\n)?", text[end:])[0])
            text, self.edits[mark] = (
                text[:end] + ADDITIONS[self.suffix].format(mark) + text[end:],
                None,
            )
        else:
            text, self.edits[mark] = (
                f"{text[: place.start()]}{mark} {text[place.start() :]}",
                place[0],
            )
        self.project[self.target] = text

    def sync(self):
        self.changed.clear()
        review = self.project.root / "review.csv"
        before = self.translation() if (self.project.root / self.target).exists() else ""
        report = self.project.sync_and_verify(review=review)
        assert report.problems == []
        self.reported += review.read_text("utf-8")
        held, names = (
            self.translation(),
            [re.search(r"id_\d+", item.text)[0] for item in self.items],
        )
        order = list if self.suffix in PAGES else sorted
        assert order(TRANSLATED.findall(held)) == order(names)
        for mark, name in list(self.edits.items()):
            if mark in before or mark in held:
                assert mark in held or mark in self.reported
            if mark not in held:
                assert mark in self.reported or self.suffix in MULTILINGUAL, (
                    "It was lost in silence."
                )
                # Of a repeated text, the copy that a person edited may be the one that went.
                assert name and (name not in names or before.count(name) > 1 or mark not in before)
                del self.edits[mark]
        # What a person wrote stays with its own source, or is only a guide to a changed one's.
        for mark, name in self.edits.items():
            together = rf"{mark}[^\n]*{name}\b"
            if names.count(name or "") == before.count(name or "") == 1 and re.search(
                together, before
            ):
                assert re.search(together, held)

    def kill(self, monkeypatch):
        """Leave the files as they are at some step of a sync, with no time to clean up."""
        steps, seen = count(), []
        last = self.random.randrange(9)

        def counted(real):
            def step(*arguments, **options):
                if next(steps) == last:
                    seen.append(self.project.files())
                return real(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("replace", "fsync", "unlink"):
                patch.setattr(os, name, counted(getattr(os, name)))
            self.project.sync(review=self.project.root / "review.csv")
        self.project.restore(seen[0] if seen else self.project.files())
        if (self.project.root / "review.csv").exists():
            self.reported += self.project["review.csv"]

    def lose_lock(self):
        self.sync()
        (self.project.root / LOCK).unlink()
        before = self.project[self.target]
        report = self.project.sync()
        assert self.project[self.target] == before
        return not report.problems  # A page with additions may be left alone, and is then named.

    def merge(self):
        """Two branches change different messages, and git merges them or leaves the lock in conflict."""
        self.sync()
        base, items, sides, merged = self.project.files(), self.items, [], list(self.items)
        for at in self.random.sample(range(len(items)), 2):
            self.project.restore(base)
            merged[at] = Item(items[at].key, self.new_item().text)
            self.items = [*items[:at], merged[at], *items[at + 1 :]]
            self.save()
            self.project.sync()
            sides.append(self.project.files())
        files = {
            name: _merged(sides[0][name], base[name], sides[1][name], self.project.root)
            for name in (self.source, self.target, LOCK)
        }
        if any(b"<<<<<<<" in files[name] for name in (self.source, self.target)):
            self.items = items
            self.project.restore(base)
            return
        # Two copies of one text are one message, as far as a branch can tell.
        texts = [item.text for item in items]
        is_repeated = any(texts.count(old.text) > 1 for old in set(items) - set(merged))
        assert b"<<<<<<<" not in files[LOCK] or is_repeated
        self.items = merged
        if self.random.random() < 0.5:
            files[LOCK] = _merged(sides[0][LOCK], b"", sides[1][LOCK], self.project.root)
        self.project.restore(base | files)
        report = self.project.sync()
        assert (report.messages, self.project.files()[self.target]) == (0, files[self.target])
        self.reported += self.project[LOCK]  # The branches have listed what they replaced.

    def play(self, steps, monkeypatch):
        self.sync()
        for _ in range(steps):
            event = self.random.choices(
                ["change", "edit", "sync", "kill", "lose", "merge"], [6, 6, 3, 2, 0.5, 1]
            )[0]
            if event == "change":
                self.change_source()
            elif event == "edit":
                self.edit()
            elif event == "sync":
                self.sync()
            elif event == "kill":
                self.kill(monkeypatch)
            elif event == "merge" and shutil.which("git"):
                self.merge()
            elif event == "lose" and not self.lose_lock():
                return
        self.sync()


def _is_comment(text, at):
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return bool(re.match(r"#[~|]|.*(\{(/\* )?#|<a id)", line))


def _merged(ours, base, theirs, folder):
    paths = [folder / name for name in ("ours", "base", "theirs")]
    for path, content in zip(paths, (ours, base, theirs), strict=True):
        path.write_bytes(content)
    return subprocess.run(["git", "merge-file", "-p", *paths], capture_output=True).stdout


def test_every_format_is_played():
    played = {
        name
        for name, each in FORMATS.items()
        for suffix in SUFFIXES
        if f".{suffix}" in each.suffixes.split()
    }
    assert played == FORMATS.keys()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_short_history(translator, tmp_path, monkeypatch, suffix):
    History(tmp_path, translator, suffix, 0).play(10, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 21))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_long_history(translator, tmp_path, monkeypatch, suffix, seed):
    History(tmp_path, translator, suffix, seed).play(30, monkeypatch)
