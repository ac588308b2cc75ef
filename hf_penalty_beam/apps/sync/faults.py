"""Whether a translation has the placeholders and the tags that it needs."""

import re
from collections import Counter
from collections.abc import Sequence

from ...formats.document import Unit
from ...text.checks.faults import differing_codes
from ...text.message import Message

# A tag, a link or an image may hold prose and addresses of its own, so only its kind must stay.
_HOLDERS = {"a link": r"\[|<a\b", "an image": r"!\[|<img\b", "a tag": r"<|\{[{%]\W*\w.*[\"']"}


def unit_fault(unit: Unit, keep: Sequence[str]) -> str:
    """Of the placeholders and tags alone. What only its format knows is in `unit.fault`."""
    differences = differing_codes(unit.messages[-1], unit.text or "", keep)
    return _said(*([code for code in some if code != unit.optional] for some in differences))


def block_fault(source: Message, translation: Message, keep: Sequence[str]) -> str:
    """A person may add markup to a page, and may change where its links lead."""
    lacking, added = differing_codes(_prose(source), _prose(translation).text, keep)
    ours, theirs = _codes(source), _codes(translation)
    return _said([*lacking, *(ours - theirs)], added)


def _prose(message: Message) -> Message:
    parts = (part if isinstance(part, str) else " " for part in message.parts())
    return Message("".join(parts), markup=message.markup)


def _codes(message: Message) -> Counter[str]:
    found = Counter[str]()
    for start, end, kind in message.codes:
        text = message.text[start:end]
        holder = next((name for name, opening in _HOLDERS.items() if re.match(opening, text)), None)
        if kind == "open":
            found[holder if holder == "a link" else "a pair of tags"] += 1
        elif kind in ("placeholder", "ordered"):
            found[holder or text] = found[holder] + 1 if holder else 1
    return found


def _said(lacking: Sequence[str], added: Sequence[str]) -> str:
    parts = [f"It lacks {', '.join(lacking)}."] * bool(lacking)
    parts += [f"Its source lacks {', '.join(added)}."] * bool(added)
    return " ".join(parts)
