"""Describe the placeholders and tags that a project's translation lacks or adds."""

import re
from collections.abc import Iterator, Sequence

from ...formats.document import Unit
from ...text.checks.codes import LINE_BREAK, differing_codes
from ...text.message import Kind, Message
from ...utils.errors import PenaltyBeamError

# A tag, a link or an image may hold prose and addresses of its own, so only its type is compared.
_TYPES = {"⟦a link⟧": r"\[|<a\b", "⟦an image⟧": r"!\[|<img\b", "⟦a tag⟧": r"<|\{[{%]\W*\w.*[\"']"}
_CONFLICT = re.compile(r"(?m)^<{7}(?: .*)?\r?$")


def check_no_conflict(text: str, name: str) -> None:
    """Refuse a file that has the markers of an unresolved merge."""
    if "<<<<<<<" in text and (found := _CONFLICT.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise PenaltyBeamError(f"{name}, line {line}: a merge conflict begins. Resolve it.")


def unit_fault(unit: Unit, keep: Sequence[str]) -> str:
    """What is wrong with a key's placeholders and tags, or "". Other faults are in `unit.fault`."""
    optional = unit.count_variable.replace(" ", "")  # `{{ count }}` is reported as `{{count}}`.
    lacking, added = (
        [code for code in codes if code.replace(" ", "") != optional]
        for codes in differing_codes(unit.messages[-1], unit.text or "", keep)
    )
    return _describe(lacking, added)


def block_fault(source: Message, translation: Message, keep: Sequence[str]) -> str:
    """The same for a block of a page, where a person may add markup and change where links lead."""
    parts = list(_comparable_parts(source))
    codes = {part[0] for part in parts if not isinstance(part, str)}
    text = "".join(
        part if isinstance(part, str) else part[0] if part[0] in codes else " "
        for part in _comparable_parts(translation)
    )
    lacking, added = differing_codes(Message.join(parts, source.markup), text, keep)
    return _describe(
        [code.strip("⟦⟧") for code in lacking], [code for code in added if code not in codes]
    )


def _comparable_parts(block: Message) -> Iterator[str | tuple[str, Kind]]:
    """A block's prose and codes, with each tag, link and image replaced by the name of its type."""
    for part in block.parts():
        if isinstance(part, str):
            yield part
            continue
        start, end, kind = block.codes[part]
        code = block.text[start:end]
        name = next((name for name, opening in _TYPES.items() if re.match(opening, code)), None)
        if kind in ("close", "break") or LINE_BREAK.fullmatch(code):
            yield " "
        elif kind == "open":
            yield name if name == "⟦a link⟧" else "⟦a pair of tags⟧", "ordered"
        else:  # Only the number of "ordered" codes must match.
            yield (name, "ordered") if name else (code, "placeholder")


def _describe(lacking: Sequence[str], added: Sequence[str]) -> str:
    sentences = {"It lacks": lacking, "Its source lacks": added}
    return " ".join(f"{start} {', '.join(codes)}." for start, codes in sentences.items() if codes)
