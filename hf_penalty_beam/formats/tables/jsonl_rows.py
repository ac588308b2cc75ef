"""Read JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...utils.errors import PenaltyBeamError
from .fields import text_fault


def jsonl_rows(lines: Iterable[str], name: str) -> Iterator[tuple[int, str, dict[str, Any] | None]]:
    """Each line's number, its text, and its object, which is None for a blank line."""
    for number, line in enumerate(lines, 1):
        text = line.removeprefix("\ufeff").strip()
        try:
            record = json.loads(text) if text else None
        except (ValueError, RecursionError) as error:
            raise PenaltyBeamError(
                f"{name}, line {number}: not JSON ({error}). JSON Lines has one object a line."
            ) from error
        if text and not isinstance(record, dict):
            raise PenaltyBeamError(f"{name}, line {number}: expected a JSON object.")
        yield number, line, record


def text_field(record: Mapping[str, Any], key: str, where: str) -> str:
    """A record's string field. Null counts as an empty string."""
    value = record.get(key, 0)
    if value is not None and (fault := text_fault(value)):
        raise PenaltyBeamError(f"{where}: {key!r} {fault}")
    return value or ""
