"""Which texts of a row are translated, and where their translations and flags go."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.limits import MAX_LINE_CHARACTERS

Record = dict[str, Any]
KeyPath = tuple[Any, ...]  # The keys and list indices that lead to a value.
Changes = dict[KeyPath, Any]
Names = str | Iterable[str] | None

FAILED = "failed"
_ROWS_LISTED = 100  # An error lists the text columns of this many rows.


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


@dataclass(frozen=True)
class ColumnChoice:
    """The user's `--column`, `--into` and `--flags`. If `flags` is None, `Fields` decides."""

    columns: list[str]
    into: list[str]
    flags: bool | None = None


class Fields:
    """A choice of columns, for a table whose top-level columns are `names`."""

    def __init__(self, choice: ColumnChoice, names: Collection[str]) -> None:
        self.columns = list(dict.fromkeys(choice.columns))
        flat = [column for column in self.columns if column in names or "." not in column]
        usual = [f"{column}_translation" if len(flat) > 1 else "translation" for column in flat]
        into = [name for name in choice.into if name in flat or name not in self.columns] or usual
        # The columns that fill another one. The rest are replaced where they stand.
        self.fills = {old: new for old, new in zip(flat, into, strict=False) if old != new}
        if len(into) != len(flat):
            raise PenaltyBeamError(
                f"Give one --into for each flat column ({', '.join(flat) or 'there is none'}). "
                "A nested text is replaced where it stands."
            )
        if len({*self.columns, *self.fills.values()}) < len(self.columns) + len(self.fills):
            raise PenaltyBeamError("Name another column for the translations, with --into.")
        self.replaces = len(self.fills) < len(self.columns)
        prefix, taken = "", {*names, *into}
        while {f"{prefix}flags", f"{prefix}risk"} & taken:
            prefix += "translation_"
        is_simple = len(self.columns) == len(self.fills) == 1
        has_flags = not is_simple if choice.flags is None else choice.flags
        self.report_columns = {f"{prefix}flags": str, f"{prefix}risk": float} if has_flags else {}
        self.written_columns = dict.fromkeys(self.fills.values(), str) | self.report_columns

    def used_columns(self, names: Iterable[str]) -> list[str]:
        """Those of the top-level `names` that are read or written."""
        used = [*self.columns, *self.written_columns]
        return [name for name in names if any(f"{one}.".startswith(f"{name}.") for one in used)]

    def check_found(self, records: Iterable[Record], name: str) -> None:
        """Raise if a column leads to no text in any row."""
        records = iter(records)
        first = list(islice(records, _ROWS_LISTED))
        missing, seen = set(self.columns), {column: set[type]() for column in self.columns}
        for record in chain(first, records) if missing else ():
            for column in missing:
                seen[column].update(type(value) for _, value in _values_at(record, column))
            if not (missing := {column for column in missing if str not in seen[column]}):
                return
        wrong = [column for column in sorted(missing) if seen[column] != {type(None)}]
        if (wrong and first) or not self.columns:
            right = dict.fromkeys(column for row in first for column in _text_columns(row))
            fault = f"has no column {wrong[0]!r} with text" if wrong else "needs a --column"
            raise PenaltyBeamError(
                f"{name} {fault}. Its text columns are: {', '.join(map(repr, right)) or 'none'}."
            )

    def texts(self, record: Record, where: str) -> tuple[dict[KeyPath, str], list[KeyPath]]:
        """A row's texts to translate, and its unusable values, by where the translations belong.

        An unusable value is an error, unless there is a column of flags to report it in.
        """
        found = [
            (column, path, value)
            for column in self.columns
            for path, value in _values_at(record, column)
            if value is not None
        ]
        texts, unusable = {}, []
        for column, path, value in found:
            if into := self.fills.get(column):
                if not isinstance(record.get(into), str | None):
                    raise PenaltyBeamError(
                        f"{where} has {into!r} already. Name a new column with --into."
                    )
                if (record.get(into) or "").strip():
                    continue
            target = (into,) if into else path
            if not (fault := text_fault(value)):
                if value.strip():
                    texts[target] = value
            # A message's content may be a string or a list of parts, with a column for each shape.
            elif isinstance(value, str) or not any(
                isinstance(other, str) and at[: len(path)] == path for _, at, other in found
            ):
                if not self.report_columns:
                    raise PenaltyBeamError(f"{where}: {column!r} {fault}")
                unusable.append(target)
        return texts, unusable

    def changes(self, record: Record, results: Iterator[Translation]) -> Changes:
        """The values to set in a row, given the translations of its `texts`, in order."""
        texts, unusable = self.texts(record, "A row")
        done = {path: next(results) for path in texts}
        changes = Changes()
        for column, into in self.fills.items():
            if into not in record:  # A blank source is copied, and one that failed is not.
                has_source = (into,) in texts or (into,) in unusable
                changes[(into,)] = None if has_source else record.get(column)
        changes |= {path: one.text for path, one in done.items() if not has_failed(one)}
        flags = [flag for result in done.values() for flag in result.flags]
        risk = max((result.risk for result in done.values()), default=0.0)
        if unusable or any(map(has_failed, done.values())):
            flags, risk = [*flags, FAILED], 1.0
        # One string, since readers of JSON Lines cannot tell the type of a list that starts empty.
        report = " ".join(dict.fromkeys(flags)), round(float(risk), 4)
        names = self.report_columns
        return changes | {(name,): value for name, value in zip(names, report, strict=False)}


def has_failed(result: Translation) -> bool:
    """Whether the source came back in place of a translation, after an error or a refusal."""
    has_error = any(flag in (FAILED, "refused", "empty", "cut") for flag in result.flags)
    return has_error and result.text == result.source


def text_fault(value: object) -> str:
    """Why a value cannot be translated, as the end of a sentence. Empty if it can."""
    if not isinstance(value, str):
        return "is missing or is not text."
    if len(value) > MAX_LINE_CHARACTERS:
        return f"is longer than {MAX_LINE_CHARACTERS:,} characters."
    if found := re.search("[\ud800-\udfff]", value):
        return (
            f"has half of a character, the lone surrogate \\u{ord(found[0]):x}. "
            "The text was probably cut there."
        )
    return ""


def apply_changes(record: Record, changes: Changes) -> Record:
    """A changed copy of `record`. Only the lists and dicts that lead to a change are copied."""

    def with_value(container: Any, path: KeyPath, value: Any) -> Any:
        copy = container.copy()
        copy[path[0]] = with_value(container[path[0]], path[1:], value) if path[1:] else value
        return copy

    for path, value in changes.items():
        record = with_value(record, path, value)
    return record


def _values_at(value: Any, column: str, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The values that a name such as `messages.*.content` leads to. A key may have dots itself."""
    if not isinstance(value, Mapping | list):
        if value is not None:  # The row has another shape than the name says.
            yield path, NotImplemented
        return
    for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
        step = "*" if path and column.partition(".")[0] == "*" else str(key)
        if column == step:
            yield (*path, key), child
        elif column.startswith(f"{step}."):
            yield from _values_at(child, column[len(step) + 1 :], (*path, key))


def _text_columns(value: Any, path: KeyPath = ()) -> Iterator[str]:
    if isinstance(value, str):
        yield ".".join(map(str, path))
    elif isinstance(value, Mapping):
        for key, child in value.items():
            yield from _text_columns(child, (*path, key))
    elif isinstance(value, list):
        for child in value:
            yield from _text_columns(child, (*path, "*"))
