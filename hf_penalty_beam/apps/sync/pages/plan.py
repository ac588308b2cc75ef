"""The plan for a page: Markdown, HTML, subtitles or lines of text, whose blocks have no keys."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....formats.document import Skipped
from ....text.message import Message
from ....text.translation import Translation
from ....utils.errors import PenaltyBeamError
from ..entries import Entry, Piece, Record
from ..faults import block_fault
from ..matching import Matches, aligned, in_order, runs, similarity
from ..plan import CHANGED, MISSING, MOVED, REMOVED, Correction, Gap, Plan, settled
from .adoption import adopted
from .edits import compared, is_missing, observed
from .layout import Layout, framed, mend_rows
from .parts import END, Page, Part, identity

_LINE_END = re.compile(r"\r\n?|\n")
_CONFLICT = re.compile(r"(?m)^<{7} ")
_TRANSLATES = 0.4  # The similarity to our own translation at which a person's addition is one too.


class Unmatched(PenaltyBeamError):
    """It is not clear which block of a page translates which of its source."""


class PagePlan(Plan):
    def open(self, record: Record | None, corrections: Mapping[str, Correction]) -> None:
        self.model_text = self.text or self.source  # Whose line ends the new file will have.
        source, text = _tidy(self.source), _tidy(self.text or "")
        known = settled(record, lambda entry: _holds(entry, source, text), _marks) if record else []
        known = _ranked(known)
        self.page: Page | None = None
        is_locked = any(entry.key == END and entry.target for entry in known)
        if is_locked and not corrections and (source, text) == (source_of(known), _text_of(known)):
            self.entries = _numbered(known)  # Neither file needs to be parsed.
            return
        if _CONFLICT.search(text) and not _CONFLICT.search(source):
            raise PenaltyBeamError(f"{self.target.path} has the marks of a merge conflict.")
        self.page = self._read(source, self.target.source)
        self._observe(known, text, is_locked)
        if self.correct(corrections):
            self._observe(self.entries, _text_of(self.entries), is_locked=True)
        self._decide(self.page.parts)

    def _read(self, text: str, name: str) -> Page:
        return Page(text, self.target.format, name, self.source_lang, self.target.language)

    def _observe(self, known: list[Entry], text: str, is_locked: bool) -> None:
        assert self.page
        if text.strip() and (is_locked or text != _tidy(self.source)):
            parts = self._read(text, self.target.path).parts
        else:  # A copy of the source is no translation.
            parts = [self.page.parts[-1]]
        if is_locked:
            found = observed(known, parts)
        elif len(parts) == 1:
            found = [(Entry(END, parts[0].piece, parts[0].piece, rank=0), None)]
        elif (pairs := adopted(self.page.parts, parts)) is None:
            raise Unmatched(f"Its blocks cannot be matched with those of {self.target.source}.")
        else:
            found = pairs
        self.entries = _numbered([*(() if is_locked else known), *(entry for entry, _ in found)])
        self._parts = dict(found)

    def _decide(self, parts: list[Part]) -> None:
        """Make the entry that each part of the source is to have."""
        held = self.entries
        olds = sorted(
            (i for i, each in enumerate(held) if each.source), key=lambda i: held[i].rank or 0
        )
        old = [Part(source, held[i].key) for i in olds if (source := held[i].source)]
        keys = (
            [identity(part.kind, part.piece) for part in old],
            [identity(part.kind, part.piece) for part in parts],
        )
        same, pairs = compared(old, parts, keys)
        pairs = {j: i for j, i in pairs.items() if bool(old[i].kind) == bool(parts[j].kind)}
        self.places: Matches = {j: olds[i] for j, i in (same | pairs).items()}
        stays, self.new = in_order(same | pairs), list[Entry]()
        self.unwritten: dict[
            int, Gap | None
        ] = {}  # The places that need a text. A line has no gap.
        line = 1
        for j, part in enumerate(parts):
            entry = held[self.places[j]] if j in self.places else None
            is_current = (
                entry and j in same and (entry.context == part.context or entry.by == "person")
            )
            if entry and is_current and not is_missing(entry):
                new = self._kept(entry, part, has_moved=j not in stays)
            else:
                new = entry.successor() if entry else Entry()
                self._open(
                    j, part, new, entry, line + (part.piece.gap + part.piece.before).count("\n")
                )
            new.key, new.source, new.context, new.rank = part.kind, part.piece, part.context, j
            self.new.append(new)
            line += part.piece.text.count("\n")
        for i in set(olds) - set(self.places.values()):
            if held[i].target:
                self.leaving.append(held[i])
                self.report(held[i].line, "stale", REMOVED if held[i].key else _LINES)

    def _kept(self, entry: Entry, part: Part, has_moved: bool) -> Entry:
        assert entry.source
        if entry.target and has_moved:
            self.report(entry.line, "stale", MOVED if part.kind else _LINES)
        elif entry.target and entry.source[2:4] != part.piece[2:4]:
            self.report(entry.line, "stale", "The markup around its source has changed.")
        new, own = replace(entry), self._parts.get(entry)
        if part.block and own and not entry.is_approved:
            if own.block and entry.by == "person":
                new.fault = block_fault(part.block.message, own.block.message, self.keep)
            else:
                is_swallowed = not own.block and entry.by != "person"
                new.fault = (
                    "It no longer reads as prose. Is a tag or a fence left open?" * is_swallowed
                )
        entry.fault = new.fault
        return new

    def _open(self, j: int, part: Part, new: Entry, old: Entry | None, line: int) -> None:
        assert self.page
        messages = [self.page.messages[number] for number in part.block.needs] if part.block else []
        self.unwritten[j] = gap = Gap(new, messages) if part.block else None
        self.gaps += [gap] if gap else []
        if old and old.target:
            self.leaving.append(old)
            self.report(old.line, "stale", CHANGED if gap else _LINES)
        else:
            self.report(line, "missing", MISSING if gap else "The line has no copy.")

    def _numbers(self) -> list[int]:
        """Of the messages to translate. Cues may share one."""
        assert self.page
        blocks = (
            self.page.parts[j].block for j, gap in self.unwritten.items() if gap and not gap.reused
        )
        return sorted({number for block in blocks if block for number in block.needs})

    def messages(self) -> list[Message]:
        return [self.page.messages[number] for number in self._numbers()] if self.page else []

    def finish(self, results: Iterator[Translation]) -> tuple[str, list[Entry]]:
        if not self.page:
            return self.text or "", _stored(self.entries)
        own = {number: next(results) for number in self._numbers()}
        made = self._made(self.page, own) if self.problems else self.page.parts
        self._adopt_additions(made)
        for j, (new, part) in enumerate(zip(self.new, self.page.parts, strict=True)):
            old, piece = self.entries[self.places[j]] if j in self.places else None, made[j].piece
            if old and old.target and old.source:
                piece = framed(new, old, piece)
            if j not in self.unwritten:
                new.target = new.target and _with_body(piece, new.target, new.target.before)
            elif (gap := self.unwritten[j]) is None:
                new.target = piece
            elif gap.reused:
                gap.fill(_with_body(piece, gap.reused.target, gap.reused.target.before), [])
            else:
                gap.fill(piece, [own[number] for number in part.block.needs] if part.block else [])
        entries = Layout(self.entries, self.new, self.places).entries()
        emptied = {
            self.new[j]
            for j in self.unwritten
            if j in self.places
            and self.entries[self.places[j]].by == "person"
            and not self.entries[self.places[j]].target
        }
        mend_rows(entries, emptied)
        text = _text_of(entries)
        if self.text is not None and text == _tidy(self.text):
            return self.text, _stored(entries)
        text = text if self.model_text.endswith(("\n", "\r")) else text.removesuffix("\n")
        line_end = _LINE_END.search(self.model_text)
        return text.replace("\n", line_end[0] if line_end else "\n"), _stored(entries)

    def _made(self, page: Page, results: dict[int, Translation]) -> list[Part]:
        """The source's parts, with these results written in. One that would break the page is left out."""
        kinds, made, good = [part.kind for part in page.parts], page.parts, dict[int, Translation]()
        # A page declares its new language only if something in it is translated.
        stand_ins = {0: _as_result(page.messages[0], "x")} if page.messages and not results else {}
        tries = [list((results or stand_ins).items())]
        while tries:
            trying, out = good | dict(some := tries.pop()), io.StringIO(newline="")
            written = (
                trying.get(n) or _as_result(message) for n, message in enumerate(page.messages)
            )
            page.document.write(written, out, self.target.language)
            parts = self._read(out.getvalue(), self.target.path).parts
            if [part.kind for part in parts] == kinds:
                made, good = parts, trying
            elif len(some) > 1:
                tries += [some[len(some) // 2 :], some[: len(some) // 2]]
            elif results:
                message = page.messages[some[0][0]]
                results[some[0][0]] = replace(
                    _as_result(message), flags=("untranslated",), risk=1.0
                )
                self.skipped.append(Skipped(message.place, "Its translation would break the page."))
        self.skipped += page.document.skipped()
        return made

    def _adopt_additions(self, made: Sequence[Part]) -> None:
        """A person may have added a block to the source, and its translation to the page."""
        held = self.entries

        def score(i: int, j: int) -> float:
            target, piece = held[i].target, made[j].piece
            if not target or held[i].source or held[i].key != made[j].kind:
                return 0
            alike = (
                similarity(target.message, piece.message)
                if made[j].kind
                else target.body == piece.body
            )
            return alike if alike >= _TRANSLATES else 0

        for olds, news in list(runs(self.places, len(held), len(made))):
            found = aligned(olds, news, score).matches
            for j, i in found.items():
                # Fences alone do not make two pieces of code one, nor a cell two rows.
                if 4 * len(found) > 3 * len(news) or (
                    made[j].kind and made[j].piece.after.endswith("\n") and made[j].kind != "cell"
                ):
                    self.places[j], new, old = i, self.new[j], held[i]
                    old.source, new.target, new.was = new.source, old.target, old.was
                    new.by = "person" if self.unwritten.pop(j) else "source"


_LINES = "The source's code or markup has changed here."


def _tidy(text: str) -> str:
    """With LF line ends, and one at the end."""
    text = _LINE_END.sub("\n", text) if "\r" in text else text
    return text if text.endswith("\n") or not text else f"{text}\n"


def _text_of(entries: list[Entry]) -> str:
    return "".join(entry.target.text for entry in entries if entry.target)


def source_of(entries: list[Entry]) -> str:
    ordered = sorted(entries, key=lambda entry: entry.rank or 0)
    return "".join(entry.source.text for entry in ordered if entry.source)


def _ranked(entries: list[Entry]) -> list[Entry]:
    rank = -1
    for entry in entries:
        if entry.source:
            entry.rank = rank = rank + 1 if entry.rank is None else entry.rank
    return entries


def _stored(entries: list[Entry]) -> list[Entry]:
    """Without what the lock can do without: a rank that follows the last, and our own text's message."""
    rank = -1
    for entry in _numbered(entries):
        if entry.rank is not None:
            rank, entry.rank = entry.rank, None if entry.rank == rank + 1 else entry.rank
        if entry.target and entry.by != "person" and entry.target.says:
            entry.target = entry.target._replace(says="")
    return entries


def _numbered(entries: list[Entry]) -> list[Entry]:
    line = 1
    for entry in entries:
        piece = entry.target or Piece("", "", "", "")
        entry.line = line + piece.gap.count("\n") + piece.before.count("\n")
        line += piece.text.count("\n")
    return entries


def _holds(entry: Entry, source: str, text: str) -> tuple[bool, bool]:
    target, own = (
        piece and piece.text.removeprefix(piece.gap) for piece in (entry.target, entry.source)
    )
    return target is not None and target in text, own is not None and own in source


def _marks(entry: Entry) -> list[tuple[str, str]]:
    sides = {"source": entry.source, "target": entry.target}
    return [(side, piece.body) for side, piece in sides.items() if piece]


def _as_result(message: Message, more: str = "") -> Translation:
    return Translation(message.text, message.text + more, None, (), message.codes)


def _with_body(frame: Piece, text: Piece, before: str) -> Piece:
    """The later lines of a text that has moved into a list or a quote, or out of one, follow it."""
    old, new = (re.sub(r"[^>\s]", " ", each) for each in (before, frame.before))
    is_container = old != new and not re.search(r"[<\n]", before + frame.before)
    body = re.sub(r"\n[ \t>]*", f"\n{new}", text.body) if is_container else text.body
    return frame._replace(body=body, says=text.says)
