"""Replace ranges of a text."""

from collections.abc import Iterable
from typing import AnyStr

Edit = tuple[int, int, str]


def splice(text: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """`text` with each (start, end) replaced. Insertions at one place keep their order."""
    parts: list[AnyStr] = []
    done = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        if start < done:
            raise ValueError(f"Two edits overlap at offset {start}.")
        parts += [text[done:start], new]
        done = end
    parts.append(text[done:])
    return text[:0].join(parts)
