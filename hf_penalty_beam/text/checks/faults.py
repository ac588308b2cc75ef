"""What looks wrong in a translation, judged from its text and its source's, whoever wrote it."""

from collections.abc import Container, Sequence
from functools import lru_cache

import regex

from ..marks import BLANK
from ..masking import NAME
from ..measures import LOOP_GRAMS, Original
from ..message import Message
from ..numbers import added_numbers, lost_numbers
from ..protecting import icu
from ..protecting.signs import count_signs
from . import codes, wording

_CLOSING = regex.compile(r"(?r)(?:(?P<ellipsis>…|\.\.\.|。。。)|::)[\s\0]*+(?:\([&_]\w\))?")
_original = lru_cache(maxsize=256)(Original)  # Each of a source's hypotheses asks for it.


def faults(
    source: Message,
    translation: str,
    source_lang: str | None,
    target_lang: str | None,
    keep: Sequence[str] = (),
    known_sound: Container[tuple[str, str]] = (),
) -> list[str]:
    """The flags of a whole message's translation.

    `keep` has regular expressions for a team's own codes. `known_sound` has (source, output) pairs
    whose prose has already passed the checks.
    """
    scanner = codes.cached_scanner(source_lang, tuple(keep))
    differences, ours, theirs = codes.compare(source, translation, scanner)
    found = ["markup" if one.is_markup else "placeholders" for one in differences]
    found += ["placeholders"] * codes.are_swapped(source.text, translation)
    before, after = ours.prose, theirs.prose
    # A person may add a plural form or leave one out, with its signs and its numbers.
    has_forms = icu.has_argument(source.text)
    is_checked = (before, after) in known_sound
    flags = [] if is_checked else _compare_prose(before, after, source_lang, target_lang)
    excused = {"looped"} if has_forms else set()
    # The digits of a code may have come to stand where they read as prose.
    whole = BLANK * (BLANK in before) + ours.text, theirs.text, source_lang, target_lang
    if "numbers" in flags and not (
        added_numbers(*whole) or (not has_forms and lost_numbers(*whole))
    ):
        excused.add("numbers")
    found += [flag for flag in flags if flag not in excused]
    signs = [count_signs(text) for text in (ours.text, theirs.text)]
    differ = signs[0].keys() != signs[1].keys() if has_forms else signs[0] != signs[1]
    if _closing(before) not in (None, _closing(after)) or (differ and not differences):
        found.append("signs")
    if scanner.is_latin and wording.is_in_other_script(before, source_lang):
        found = ["hidden", *(flag for flag in found if flag != "untranslated")]
    return list(dict.fromkeys(found))


def output_faults(
    text: str, output: str, source_lang: str | None, target_lang: str | None
) -> list[str]:
    """The flags of a model's `output` for a segment's `text`. Both have placeholders' names."""
    found = ["placeholders"] * (sorted(NAME.findall(text)) != sorted(NAME.findall(output)))
    found += _compare_prose(text, output, source_lang, target_lang)
    return found + ["signs"] * (count_signs(text) != count_signs(output))


def _compare_prose(
    source: str, text: str, source_lang: str | None, target_lang: str | None
) -> list[str]:
    both = source, text, source_lang, target_lang
    repeats = _original(source.replace(BLANK, "")).extra_repeats(text.replace(BLANK, ""))
    is_echo = wording.is_echo(source, text, target_lang)
    found = {
        "numbers": lost_numbers(*both) or added_numbers(*both),
        "looped": repeats >= LOOP_GRAMS,
        "untranslated": is_echo,
        "language": not is_echo and wording.is_other_language(source, text, target_lang),
        "commentary": wording.is_commentary(source, text, target_lang),
    }
    return [flag for flag, is_present in found.items() if is_present]


def _closing(prose: str) -> bool | None:
    """Whether it ends with an ellipsis or with `::`, or None if with neither."""
    match = _CLOSING.match(prose)
    return bool(match["ellipsis"]) if match else None
