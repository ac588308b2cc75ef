"""What looks wrong in a translation, judged from its text and its source's, whoever wrote it."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from ..metrics.faults import LOOP_GRAMS, Original
from . import masking
from .marks import HIDDEN, LETTER
from .message import Message
from .numbers import lost_numbers
from .scanner import Scanner


def faults(
    source: Message,
    translation: str,
    source_lang: str | None,
    target_lang: str | None,
    keep: Sequence[str] = (),
) -> list[str]:
    """The flags of a whole message's translation. `keep` has patterns of a team's own codes."""
    scanner = _scanner(tuple(keep))
    ours, theirs = (
        _codes(scanner, one) for one in (source, Message(translation, (), source.markup))
    )
    lacking = (ours - theirs).keys()
    broken = [role for role, text in lacking if translation.count(text) != source.text.count(text)]
    broken += [role for role, text in theirs - ours if text not in source.text]
    found = ["placeholders" if role in HIDDEN else "markup" for role in broken]
    prose = scanner.prose(source)
    if LETTER.search(prose) and Original(prose).looks_untranslated(translation):
        found.append("untranslated")
    found += ["numbers"] * bool(lost_numbers(source.text, translation))
    found += ["looped"] * (Original(source.text).extra_repeats(translation) >= LOOP_GRAMS)
    return list(dict.fromkeys(found))


def output_faults(
    text: str, output: str, source_lang: str | None, target_lang: str | None
) -> list[str]:
    """The flags of a model's `output` for a segment's `text`. Both have placeholders' names."""
    original = Original(text)
    found = {
        "placeholders": sorted(masking.NAME.findall(text)) != sorted(masking.NAME.findall(output)),
        "numbers": lost_numbers(text, output) > 0,
        "looped": original.extra_repeats(output) >= LOOP_GRAMS,
        "untranslated": original.looks_untranslated(output),
    }
    return [flag for flag, present in found.items() if present]


@cache
def _scanner(keep: tuple[str, ...]) -> Scanner:
    return Scanner(identifiers=False, keep=keep)


def _codes(scanner: Scanner, message: Message) -> Counter[tuple[str, str]]:
    return Counter(
        (mark.role, message.text[mark.start : mark.end])
        for mark in scanner.syntax(message)[0]
        if mark.role in ("placeholder", "open", "close") and not mark.branches
    )
