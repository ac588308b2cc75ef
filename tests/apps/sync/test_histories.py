"""Random histories in every format, with the two rules as their oracle.

Each source text ends with a name such as `id_7`, which a translation keeps. So the test can tell what
a file translates without any of the package's readers. A person's edit is a *mark* of two rare characters.
"""

import os
import random
import re
import shutil
from collections import Counter, defaultdict
from itertools import count

import pytest
from projects import KEYED, MULTILINGUAL, PAGES, Item, Project, WordByWord, git_merge

from hf_penalty_beam.formats.registry import FORMATS

SUFFIXES = [*PAGES, *KEYED, *MULTILINGUAL]
NAME, MARK = re.compile(r"id_\d+"), re.compile("龘.")
TRANSLATED = re.compile(r"id_\d+(?![\d.])")
ADDITIONS = {"md": "\n{}。\n", "mdx": "\n{}。\n", "txt": "{}。\n", "html": "<p>{}。</p>\n"}
BETWEEN_PARAGRAPHS = {"md": "\n\n", "mdx": "\n\n", "txt": "\n", "html": "</p>\n<p>"}
LOCK = "penalty-beam.lock"


class History:
    def __init__(self, root, suffix, seed, monkeypatch):
        self.random, self.suffix, self.numbers = random.Random(f"{suffix}{seed}"), suffix, count(1)
        self.project, self.monkeypatch = Project(root, WordByWord()), monkeypatch
        self.place_files("v0")
        self.keys = defaultdict(set)  # Of the items that have had each name.
        self.items = [self.new_item() for _ in range(5)]
        self.beside = {}  # For each mark, the names that it was written beside.
        self.is_reordered = False
        self.joined = []  # The marks that join two paragraphs.
        self.approved = set()  # Pairs of a mark, and the name of a source that it was written for.
        self.new_marks, self.synced_items, self.versions, self.reported = set(), [], [], ""
        self.save()

    def place_files(self, folder):
        self.folder, self.source = folder, f"{folder}/en/a.{self.suffix}"
        self.target = self.source if self.suffix in MULTILINGUAL else f"{folder}/zh/a.{self.suffix}"
        column = 'column = "en"' if self.suffix in ("csv", "tsv", "jsonl") else ""
        self.project.configure(f'source = "{self.source}"\ntarget = "{self.target}"\n{column}')

    def new_item(self):
        """Half of a page's items are plain paragraphs, which the key chooses."""
        number = next(self.numbers)
        words = ["".join(self.random.sample("abcdefghiklmnoprstu", 5)) for _ in range(4)]
        key = 6 * number + self.random.choice([0, self.random.randrange(6)])
        return Item(key, f"{' '.join(words).capitalize()} id_{number}.")

    def save(self, translation=None):
        for key, text in self.items:
            self.keys[NAME.search(text)[0]].add(key)
        if self.suffix in MULTILINGUAL:
            held = self.project[self.source] if (self.project.root / self.source).exists() else ""
            self.project[self.source] = MULTILINGUAL[self.suffix](self.items, translation or held)
        else:
            self.project[self.source] = (PAGES | KEYED)[self.suffix](self.items)
            if translation:
                self.project[self.target] = translation

    def translation(self):
        """The translated file, less anchors, and a PO file's comments and obsolete entries."""
        text = self.project[self.target] if (self.project.root / self.target).exists() else ""
        if self.suffix == "properties":
            return re.sub(r"\\u(\w{4})", lambda found: chr(int(found[1], 16)), text)
        return re.sub(r"(?m)^#.*" if self.suffix == "po" else r"(\{(/\* )?#|<a id).*", "", text)

    def change_source(self, at=None):
        kinds = ["insert", "remove", "change", "change", "move", "repeat", "rename"]
        kind = self.random.choice(kinds) if at is None else "change"
        items, at = self.items, self.random.randrange(len(self.items)) if at is None else at
        old, new, elsewhere = items[at], self.new_item(), self.random.randrange(len(items))
        if kind == "insert":
            items.insert(self.random.randint(0, len(items)), new)
        elif kind == "remove" and len(items) > 2:
            del items[at]
        elif kind == "change":
            items[at] = Item(old.key, NAME.sub(NAME.search(new.text)[0], old.text))
        elif kind == "move":
            items.insert(elsewhere, items.pop(at))
        elif kind == "repeat":
            items.insert(elsewhere, Item(new.key, old.text))
            for keys in [keys for keys in self.keys.values() if old.key in keys]:
                keys.add(new.key)  # Nothing tells the copy from the original.
        elif kind == "rename" and self.suffix in KEYED:
            items[at] = Item(new.key, old.text)
        self.save()

    def mark(self, *names):
        mark = "龘" + chr(0x9000 + next(self.numbers))
        # Paragraphs that were joined are one message, even if they are split again elsewhere.
        self.beside[mark] = set(names)
        for other in self.joined:
            if self.keys_of(other) & self.keys_of(mark):
                self.beside[mark] |= self.beside[other]
        self.new_marks.add(mark)
        return mark

    def places(self, pattern=""):
        """Where the translated file has a name that `pattern` follows, and the names on that line."""
        text = self.project[self.target]
        for found in re.finditer(TRANSLATED.pattern + pattern, text):
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            if not re.match(r"#[~|]|.*(\{(/\* )?#|<a id)", line):
                end = text.index("\n", found.end() - 1)
                yield found, TRANSLATED.findall(line + text[found.start() : end + 1])

    def write_at(self, start, end, new):
        text = self.project[self.target]
        self.project[self.target] = text[:start] + new + text[end:]

    def edit(self):
        found, names = self.random.choice([*self.places()])
        self.write_at(found.start(), found.start(), f"{self.mark(*names)} ")
        return found[0]

    def change_both(self):
        keys = self.keys[self.edit()]
        for at in [n for n, item in enumerate(self.items) if item.key in keys][:1]:
            self.change_source(at)

    def add_note(self):
        if self.suffix in ADDITIONS:
            found, _ = self.random.choice([*self.places(r".*\n(\|---\|\n|</p>\n</div>\n)?")])
            self.write_at(found.end(), found.end(), ADDITIONS[self.suffix].format(self.mark()))

    def join(self):
        gap = BETWEEN_PARAGRAPHS.get(self.suffix, "\0")
        places = [*self.places(rf"。({gap})(?=\w[^\n]*id_\d+。)\w")]
        if places := [
            (f, names) for f, names in places if len(names) == 2 and self.is_paragraph(f)
        ]:
            found, names = self.random.choice(places)
            self.write_at(*found.span(1), mark := self.mark(*names))
            self.joined.append(mark)

    def split(self):
        places = [(f, names) for f, names in self.places() if self.is_paragraph(f)]
        if self.suffix in BETWEEN_PARAGRAPHS and places:
            found, names = self.random.choice(places)
            halves = f"{self.mark(*names)}。{BETWEEN_PARAGRAPHS[self.suffix]}{self.mark(*names)} "
            self.write_at(found.start(), found.start(), halves)

    def is_paragraph(self, found):
        return re.match(r"(<p>)?\w", found.string[found.string.rfind("\n", 0, found.start()) + 1 :])

    def restore(self):
        """As `git checkout` of an older translation does."""
        orders = [TRANSLATED.findall(self.translation())]
        self.save(self.random.choice(self.versions))
        orders.append(TRANSLATED.findall(self.translation()))
        # The same texts in an older order cannot be told from a translator's own order, which stays.
        self.is_reordered |= {*orders[1]} <= {*orders[0]} and not _is_in_order(*orders)

    def move_folders(self):
        new = f"v{next(self.numbers)}"
        (self.project.root / self.folder).rename(self.project.root / new)
        self.place_files(new)

    def names(self, items=None, keys=None):
        items = self.items if items is None else items
        return [NAME.search(text)[0] for key, text in items if keys is None or key in keys]

    def keys_of(self, mark):
        return {key for name in self.beside[mark] for key in self.keys[name]}

    def record_approvals(self):
        """An edit is for its source as the next sync finds it. A new source may replace a removed one."""
        new_names = Counter(self.names()) - Counter(self.names(self.synced_items))
        for mark in self.new_marks:
            keys = self.keys_of(mark)
            is_removed = keys - {item.key for item in self.items}
            for name in {
                *self.names(keys=keys),
                *self.beside[mark],
                *(new_names if is_removed else ()),
            }:
                self.approved.add((mark, name))
                self.beside[mark].add(name)
            for name in self.beside[mark] if is_removed else ():
                self.keys[name] |= self.keys_of(mark)
        self.new_marks.clear()

    def sync(self):
        self.record_approvals()
        before = self.translation()
        report = self.project.sync_and_verify(
            allowed={"stale"}, review=self.project.root / "review.csv", unreviewed=True
        )
        self.reported += self.project["review.csv"]
        assert {problem.kind for problem in report.problems} <= {"stale", "unmatched"}
        held, rows = self.translation(), [row for row in self.project.rows() if row["id"]]
        self.check_first_rule(before, held)
        self.check_second_rule(before, held, rows)
        # A guess is listed as one. Whoever edits that text next does so for the source beside it.
        for row in [row for row in rows if row["reason"].startswith("It may translate")]:
            for name in NAME.findall(row["translation"]):
                self.keys[name].update(*(self.keys[each] for each in NAME.findall(row["source"])))
        # What the machine wrote is for sources that exist, in their order, and no more often.
        ours = [NAME.search(row["source"])[0] for row in rows if row["origin"] == "model"]
        unmarked = [
            n for line in held.splitlines() if "龘" not in line for n in TRANSLATED.findall(line)
        ]
        assert not Counter(ours) - Counter(unmarked)
        assert not Counter(unmarked) - Counter(self.names())
        if self.suffix in PAGES and not self.is_reordered:
            assert _is_in_order(self.names(), unmarked)
        self.synced_items = list(self.items)
        self.versions.append(self.project[self.target])

    def check_first_rule(self, before, held):
        """A person's text stays, unless its source is removed. Then it is listed."""
        for mark in set(MARK.findall(before)) - set(MARK.findall(held)):
            assert mark in self.reported, "It was lost in silence."
            assert self.keys_of(mark) - {item.key for item in self.items}, (
                "Its source is still there."
            )

    def check_second_rule(self, before, held, rows):
        """What the review of unapproved texts leaves out, a person wrote for that very source."""
        unapproved = Counter(name for row in rows for name in NAME.findall(row["source"]))
        if any(row["reason"].startswith("Its blocks cannot") for row in rows):
            return
        marks = set(MARK.findall(held))
        for name, copies in (Counter(self.names()) - unapproved).items():
            assert copies <= sum((mark, name) in self.approved for mark in marks), name

    def kill(self):
        """Leave the files as they are at some step of a sync, with no time to clean up."""
        self.record_approvals_keeping_marks()
        steps, seen = count(), []
        last = self.random.randrange(9)

        def counted(real):
            def step(*arguments, **options):
                if next(steps) == last:
                    seen.append(self.project.files())
                return real(*arguments, **options)

            return step

        before = self.translation()
        with self.monkeypatch.context() as patch:
            for name in ("replace", "fsync", "unlink"):
                patch.setattr(os, name, counted(getattr(os, name)))
            self.project.sync(review=self.project.root / "review.csv")
        self.project.restore(seen[0] if seen else self.project.files())
        self.reported += self.project["review.csv"]
        files = b"".join(self.project.files().values()).decode()
        files = re.sub(r"\\u(\w{4})", lambda found: chr(int(found[1], 16)), files)
        assert all(mark in files for mark in MARK.findall(before))

    def record_approvals_keeping_marks(self):
        marks = set(self.new_marks)
        self.record_approvals()
        self.new_marks = marks

    def lose_lock(self):
        """Every text is then adopted as a person's. To know which were stale takes the lock."""
        self.sync()
        for found, names in reversed([*self.places()]):
            self.write_at(found.start(), found.start(), f"{self.mark(*names)} ")
        self.sync()
        files = self.project.files()
        (self.project.root / LOCK).unlink()
        self.project.sync()
        assert self.project.files()[self.target] == files[self.target]
        if TRANSLATED.findall(self.translation()) == self.names():
            self.versions = []
            self.sync()
        else:
            self.project.restore(files)

    def merge(self):
        """Two branches change different messages, and git merges them or leaves the lock in conflict."""
        self.sync()
        base, items, sides, merged = self.project.files(), self.items, [], list(self.items)
        for at in self.random.sample(range(len(items)), 2):
            self.project.restore(base)
            self.items = list(items)
            self.change_source(at)
            merged[at] = self.items[at]
            self.project.sync()
            sides.append(self.project.files())
        files = {
            name: git_merge(sides[0][name], base[name], sides[1][name])
            for name in (self.source, self.target, LOCK)
        }
        if any(b"<<<<<<<" in files[name] for name in (self.source, self.target)):
            self.items = items
            self.project.restore(base)
            return
        # Branches that change two copies of one text, or two joined ones, change the same entry.
        changed = [old for old in items if old not in merged]
        is_shared = any(
            self.names().count(n) > 1 or self.names(items).count(n) > 1 for n in self.names(changed)
        )
        is_joined = any(old.key in self.keys_of(mark) for mark in self.joined for old in changed)
        assert b"<<<<<<<" not in files[LOCK] or is_shared or is_joined
        self.items = merged
        if self.random.random() < 0.5:
            files[LOCK] = git_merge(sides[0][LOCK], b"", sides[1][LOCK])
        self.project.restore(base | files)
        report = self.project.sync()
        assert (report.messages, self.project.files()[self.target]) == (0, files[self.target])
        self.reported += self.project[LOCK]  # The branches have listed what they removed.
        self.sync()

    def play(self, steps):
        self.sync()
        weights = {
            self.change_source: 6,
            self.edit: 4,
            self.sync: 4,
            self.kill: 2,
            self.change_both: 1.5,
            self.add_note: 1.5,
            self.join: 1.5,
            self.split: 1,
            self.restore: 1,
            self.move_folders: 0.7,
            self.lose_lock: 0.3,
            self.merge: 1 if shutil.which("git") else 0,
        }
        for move in self.random.choices(list(weights), list(weights.values()), k=steps):
            if [*self.places()] or move in (self.sync, self.change_source):
                move()
        self.sync()


def _is_in_order(names, some):
    remaining = iter(names)
    return all(name in remaining for name in some)


def test_every_format_is_played():
    played = {
        name
        for name, each in FORMATS.items()
        for suffix in SUFFIXES
        if f".{suffix}" in each.suffixes.split()
    }
    assert played == FORMATS.keys()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_short_history(tmp_path, monkeypatch, suffix):
    History(tmp_path, suffix, 0, monkeypatch).play(12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 21))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_long_history(tmp_path, monkeypatch, suffix, seed):
    History(tmp_path, suffix, seed, monkeypatch).play(30)
