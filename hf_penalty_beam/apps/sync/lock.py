"""Read and write `penalty-beam.lock`: a line of JSON for each translated file, and one for each entry.

Files are sorted, and a blank line follows every line. No line depends on another entry, so git can
merge two branches that change different messages.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ...formats.lines import json_line
from ...utils.errors import PenaltyBeamError
from ...utils.files import write_text
from ...utils.overwriting import digest_of
from .entries import FramedText, LockEntry, LockRecord
from .targets import LOCK_NAME, RecordKey

FORMAT_VERSION = 2  # It only adds keys to version 1, so both are read in the same way.

Records = dict[RecordKey, LockRecord]

_HEADING = "# Written by `penalty-beam sync`. Commit it. After a conflict in it, run sync again."
# The field of `LockEntry` for each stored key, in the order of writing. The keys must never change.
_STORED_FIELDS = {
    "key": "key",
    "source": "source",
    "target": "target",
    "by": "author",
    "written_for": "written_for",
    "suggestion": "suggestion",
    "in_doubt": "in_doubt",
    "copy": "copy_number",
    "flags": "flags",
    "risk": "risk",
    "fault": "fault",
    "is_marked": "marked_for_review",
    "is_approved": "fault_accepted",
    "context": "context_digest",
    "rank": "source_index",
    "branch": "conflict_side",
    "was": "previous_texts",
    "is_unlisted": "needs_reporting",
    "earlier": "earlier_texts",
}
_TEXT_FIELDS = {"source", "target", "written_for"}
_VERSION_LINE = json_line({"format": FORMAT_VERSION})
_STORED_VALUES = attrgetter(*_STORED_FIELDS.values())
_DEFAULT_VALUES = _STORED_VALUES(LockEntry())
_ENTRY_VALIDATOR = TypeAdapter(list[LockEntry])
_MERGE_CONFLICT = re.compile(r"(?ms)^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}[^\n]*$")


class Lock:
    """The lock file, with its write-ahead log replayed.

    A run appends each file's record to the log just before it writes that file, and saves the lock at
    its end. So after a kill, machine translations are not taken for a person's, and no person's text is lost.
    """

    def __init__(self, root: Path) -> None:
        self.root, self.path, self.log = root, root / LOCK_NAME, root / f"{LOCK_NAME}.partial"
        for path in (self.path, self.log):
            if path.is_symlink():
                raise PenaltyBeamError(f"{path.name} is a link. Put the file itself in its place.")
        text = self.path.read_text("utf-8-sig", "replace") if self.path.exists() else ""
        self.has_merge_conflict = bool(re.search(r"(?m)^<{7}", text))
        if self.has_merge_conflict:
            ours, theirs = (_parse(_MERGE_CONFLICT.sub(side, text)) for side in (r"\1", r"\2"))
            self.records = _join_conflict_sides(ours, theirs)
        else:
            self.records = _parse(text)
        # An older version is left as it is until it has something new to hold.
        self._saved_text = text.replace('{"format": 1}', _VERSION_LINE, 1)
        for record in self._logged_records():
            self.records |= _parse(record)

    def _logged_records(self) -> Iterator[str]:
        """The log's serialized records, except those whose file was never written or was put back."""
        lines = self.log.read_bytes().split(b"\n")[:-1] if self.log.exists() else []
        try:
            writes = [json.loads(line) for line in lines]
            for number, write in enumerate(writes, 1):
                path, temporary = self.root / write["file"], write["draft"]
                is_undone = digest_of(path) == write["before"] != write["after"]
                is_last = temporary and number == len(writes)
                was_interrupted = is_last and path.with_name(temporary).exists()
                if not (is_undone or was_interrupted):
                    yield write["record"]
        except (ValueError, TypeError, KeyError):
            raise PenaltyBeamError(f"{self.log} is damaged. Delete it.") from None

    def log_write(self, key: RecordKey, record: LockRecord, temporary: Path | None = None) -> None:
        """Log that `temporary` is about to replace the file or, with none, that the file is to be deleted."""
        write = {
            "file": key.path,
            "before": digest_of(self.root / key.path),
            "after": digest_of(temporary),
            "draft": temporary.name if temporary else None,
            "record": _serialize({key: record}),
        }
        with self.log.open("ab") as file:
            file.write(json.dumps(write).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def save(self) -> None:
        if (text := _serialize(self.records)) != self._saved_text:
            write_text(self.path, text)
            self._saved_text = text
        self.log.unlink(missing_ok=True)


def _serialize(records: Records) -> str:
    lines = [_HEADING, _VERSION_LINE]
    for (path, language, column), record in sorted(records.items()):
        if record.entries:
            source = record.source_path
            head = {"file": path, "language": language, "column": column, "from": source}
            head |= {"glossary": record.glossary_digest, "removed": record.removed_text}
            lines.append(json_line({key: value for key, value in head.items() if value}))
            lines += map(_serialize_entry, record.entries)
    return "\n\n".join(lines) + "\n\n"


def _serialize_entry(entry: LockEntry) -> str:
    """Fields with their default are left out, and so is the target of a line copied from the source."""
    values = zip(_STORED_FIELDS, _STORED_VALUES(entry), _DEFAULT_VALUES, strict=True)
    stored = {key: value for key, value, default in values if value != default}
    if entry.author == "source" and entry.target == entry.source:
        stored.pop("target", None)
    for side in stored.keys() & _TEXT_FIELDS:
        stored[side] = _pack_text(stored[side])
    if was := entry.previous_texts:
        stored["was"] = [[_pack_text(t.source), _pack_text(t.target), t.is_reusable] for t in was]
    return json_line(stored)


def _pack_text(text: FramedText) -> str | list[str]:
    """The fields without trailing defaults, or just the body if no other field is left."""
    values, defaults = list(text), FramedText("")
    while len(values) > 1 and values[-1] == defaults[len(values) - 1]:
        values.pop()
    return values if len(values) > 1 else text.body


def _unpack_text(packed: object) -> object:
    return [packed] if isinstance(packed, str) else packed


def _parse(text: str) -> Records:
    files: dict[RecordKey, tuple[LockRecord, list[dict[str, Any]]]] = {}
    number, version, entries = 0, None, list[dict[str, Any]]()
    try:
        for number, line in enumerate(text.split("\n"), 1):  # noqa: B007
            if not line.strip() or line[0] == "#":
                continue
            stored = json.loads(line)
            if version is None or "format" in stored:
                version = stored["format"]
                if version not in (1, FORMAT_VERSION):
                    advice = "Upgrade hf-penalty-beam to read it."
                    raise PenaltyBeamError(f"{LOCK_NAME} has format {version}. {advice}")
            elif "file" in stored:
                entries, column = [], str(stored.get("column", ""))
                key = RecordKey(str(stored["file"]), str(stored["language"]), column)
                extras = (str(stored.get(name, "")) for name in ("glossary", "removed"))
                files[key] = LockRecord(str(stored["from"]), [], *extras), entries
            else:
                entries.append(_entry_fields(stored))
        number = 0  # An error in validation has no line.
        return {
            key: replace(record, entries=_ENTRY_VALIDATOR.validate_python(fields))
            for key, (record, fields) in files.items()
        }
    except PenaltyBeamError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        place = f"{LOCK_NAME}, line {number}," if number else LOCK_NAME
        raise PenaltyBeamError(
            f"{place} is damaged. Restore it from version control, or delete it to adopt every "
            "translation as a person's."
        ) from None


def _entry_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `_serialize_entry`, before validation."""
    fields = {_STORED_FIELDS[key]: stored[key] for key in stored if key in _STORED_FIELDS}
    if "by" not in stored:
        fields.setdefault("target", stored.get("source"))
    for side in fields.keys() & _TEXT_FIELDS:
        fields[side] = _unpack_text(fields[side])
    if was := stored.get("was"):
        fields["previous_texts"] = [[*map(_unpack_text, text)] for text in was]
    return fields


def _join_conflict_sides(ours: Records, theirs: Records) -> Records:
    """The entries of both sides of a merge conflict. `plan.resolve_conflicts` chooses among them."""
    records = theirs | ours
    for key in ours.keys() & theirs.keys():
        left, right = ours[key].entries, theirs[key].entries
        lines = [list(map(_serialize_entry, side)) for side in (left, right)]
        entries = []
        for tag, i, i_end, j, j_end in SequenceMatcher(None, lines[0], lines[1]).get_opcodes():
            if tag == "equal":
                entries += left[i:i_end]
            else:
                entries += [replace(entry, conflict_side=1) for entry in left[i:i_end]]
                entries += [replace(entry, conflict_side=2) for entry in right[j:j_end]]
        records[key] = replace(ours[key], entries=entries)
    return records
