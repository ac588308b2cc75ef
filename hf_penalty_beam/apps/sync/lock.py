"""`penalty-beam.lock`: a line of JSON for each translated file, and one for each of its entries.

Files are sorted, and a blank line follows every line. No line depends on another entry, so git
merges two branches that change different messages.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import fields, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ...formats.lines import json_line
from ...utils.errors import PenaltyBeamError
from ...utils.files import write_text
from ...utils.overwriting import digest_of
from .entries import Entry, Piece, Record
from .targets import LOCK_NAME, Name

FORMAT_VERSION = 1

_HEADING = "# Written by `penalty-beam sync`. Commit it. After a conflict in it, run sync again."
_DEFAULTS = {each.name: each.default for each in fields(Entry) if not each.kw_only}
_ENTRIES = TypeAdapter(list[Entry])
_CONFLICT = re.compile(r"(?ms)^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}[^\n]*$")


class Lock:
    """A run notes each file in a log just before it writes that file, and the lock itself at its end.

    So after a kill our own text is still known as ours, and a person's text is in one of the three.
    """

    def __init__(self, root: Path) -> None:
        self.root, self.path, self.log = root, root / LOCK_NAME, root / f"{LOCK_NAME}.partial"
        for path in (self.path, self.log):
            if path.is_symlink():
                raise PenaltyBeamError(f"{path.name} is a link. Put the file itself in its place.")
        text = self.path.read_text("utf-8-sig", "replace") if self.path.exists() else ""
        self.is_in_conflict = bool(re.search(r"(?m)^<{7}", text))
        if self.is_in_conflict:
            self.records = _joined(*(_read(_CONFLICT.sub(side, text)) for side in (r"\1", r"\2")))
        else:
            self.records = _read(text)
        self._text = text
        for note in self._notes():
            self.records |= _read(note)

    def _notes(self) -> Iterator[str]:
        """The log's records, less a last one whose file was not written after all."""
        lines = self.log.read_bytes().split(b"\n")[:-1] if self.log.exists() else []
        try:
            notes = [json.loads(line) for line in lines]
            for number, note in enumerate(notes, 1):
                path = self.root / note["file"]
                is_undone = digest_of(path) == note["before"] != note["after"]
                is_cut = (
                    number == len(notes)
                    and note["draft"]
                    and path.with_name(note["draft"]).exists()
                )
                if not (is_undone or is_cut):
                    yield note["record"]
        except (ValueError, TypeError, KeyError):
            raise PenaltyBeamError(f"{self.log} is damaged. Delete it.") from None

    def note(self, name: Name, record: Record, draft: Path | None = None) -> None:
        """`draft` is about to become the file. Without one, the file is about to be removed."""
        note = {
            "file": name.path,
            "before": digest_of(self.root / name.path),
            "after": digest_of(draft),
        }
        note |= {"draft": draft.name if draft else None, "record": _spelled({name: record})}
        with self.log.open("ab") as file:
            file.write(json.dumps(note).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def save(self) -> None:
        if (text := _spelled(self.records)) != self._text:
            write_text(self.path, text)
            self._text = text
        self.log.unlink(missing_ok=True)


def _spelled(records: dict[Name, Record]) -> str:
    lines = [_HEADING, json_line({"format": FORMAT_VERSION})]
    for (path, language, column), record in sorted(records.items()):
        if record.entries:
            said = {"file": path, "language": language, "column": column, "from": record.source}
            lines.append(json_line({key: value for key, value in said.items() if value}))
            lines += map(_line, record.entries)
    return "\n\n".join(lines) + "\n\n"


def _line(entry: Entry) -> str:
    said = {
        name: value for name, usual in _DEFAULTS.items() if (value := getattr(entry, name)) != usual
    }
    if entry.by == "source" and entry.target == entry.source:
        said.pop("target", None)
    for side in said.keys() & {"source", "target"}:
        said[side] = _short(said[side])
    if entry.was:
        said["was"] = [
            [_short(source), _short(target), sound] for source, target, sound in entry.was
        ]
    return json_line(said)


def _short(piece: Piece) -> str | list[str]:
    """Its fields, less the usual ones at the end."""
    own, usual = list(piece), Piece("")
    while len(own) > 1 and own[-1] == usual[len(own) - 1]:
        own.pop()
    return own if len(own) > 1 else piece.body


def _long(piece: Any) -> Any:
    return [piece] if isinstance(piece, str) else piece


def _read(text: str) -> dict[Name, Record]:
    found: dict[Name, tuple[str, list[dict[str, Any]]]] = {}
    number, version, entries = 0, None, list[dict[str, Any]]()
    try:
        for number, line in enumerate(text.split("\n"), 1):  # noqa: B007
            if not line.strip() or line[0] == "#":
                continue
            said = json.loads(line)
            if version is None or "format" in said:
                version = said["format"]
                if version != FORMAT_VERSION:
                    break
            elif "file" in said:
                entries = []
                name = Name(str(said["file"]), str(said["language"]), str(said.get("column", "")))
                found[name] = str(said["from"]), entries
            else:
                entries.append(_entry(said))
        number = 0
        records = {
            name: Record(source, _ENTRIES.validate_python(own))
            for name, (source, own) in found.items()
        }
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise PenaltyBeamError(
            f"{LOCK_NAME}{f', line {number},' * bool(number)} is damaged. Restore it from version "
            "control, or delete it to adopt every translation as a person's."
        ) from None
    if version not in (None, FORMAT_VERSION):
        raise PenaltyBeamError(
            f"{LOCK_NAME} has format {version}. Upgrade hf-penalty-beam to read it."
        )
    return records


def _entry(said: dict[str, Any]) -> dict[str, Any]:
    source = _long(said.get("source"))
    target = _long(said.get("target", None if "by" in said else source))
    was = [[_long(old), _long(text), sound] for old, text, sound in said.get("was", ())]
    return said | {"source": source, "target": target, "was": was}


def _joined(ours: dict[Name, Record], theirs: dict[Name, Record]) -> dict[Name, Record]:
    """The entries of both sides of a conflict. The files themselves will tell which of them hold."""
    records = theirs | ours
    for name in ours.keys() & theirs.keys():
        left, right = ours[name].entries, theirs[name].entries
        matcher = SequenceMatcher(None, list(map(_line, left)), list(map(_line, right)))
        entries = []
        for tag, start, end, first, last in matcher.get_opcodes():
            if tag == "equal":
                entries += left[start:end]
            else:
                entries += [replace(entry, branch=1) for entry in left[start:end]]
                entries += [replace(entry, branch=2) for entry in right[first:last]]
        records[name] = Record(ours[name].source, entries)
    return records
