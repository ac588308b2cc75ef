"""Adapt a stored translation to another surface form: case, final punctuation or access key."""

from typing import NamedTuple

import regex

from ...text.protecting.markup import access_keys
from ...text.protecting.verbatim import VERBATIM
from ...text.restoring.assembly import Assembly
from ...utils.languages import parse_language

_CLOSING = regex.compile(r"(?r)\s*+[.!?:…。！？：؟।]++$")
_PLAIN_SIGNS = str.maketrans("。！？：؟।", ".!?:?.")
_FULL_WIDTH = {".": "{}。", "!": "{}！", "?": "{}？", ":": "{}："}
# Final punctuation, for the languages that do not simply append the English sign.
_CLOSING_FORMATS = {
    "zh": _FULL_WIDTH,
    "ja": _FULL_WIDTH,
    "fr": {sign: "{}\u00a0" + sign for sign in "!?:"},
    "es": {"?": "¿{}?", "!": "¡{}!"},
    "ar": {"?": "{}؟"},
    "fa": {"?": "{}؟"},
    "el": {"?": "{};"},
    "hi": {".": "{}।"},
}
_KEY_IN_BRACKETS = regex.compile(r" ?[(（][&_]\w[)）]")
_HAS_OTHER_LETTER = regex.compile(r"[\p{Ll}\p{Lo}]")
_ABBREVIATION = 2  # Up to this many letters, a full stop changes the word: `No.` is not `No`.


class SurfaceForm(NamedTuple):
    """A text split into its words, its final punctuation, and its access key, such as `&F`."""

    words: str
    closing: str
    key: str

    @classmethod
    def of(cls, text: str, has_key: bool = True) -> "SurfaceForm":
        key = ""
        if has_key and ("&" in text or "_" in text):
            for mark in access_keys(text):
                if mark.role == "key" and not VERBATIM.match(text, mark.start):
                    key = text[mark.start : mark.end + 1]
                    text = text[: mark.start] + text[mark.end :]
        closing = _CLOSING.search(text)
        if closing is None:
            return cls(text, "", key)
        return cls(text[: closing.start()], closing[0].strip().translate(_PLAIN_SIGNS), key)


def with_surface_form(
    target: str, old: SurfaceForm, new: SurfaceForm, target_lang: str | None
) -> str | None:
    """Turn a translation of `old` into one of `new`, or return None if their meanings may differ."""
    differs_in_full_stop = (old.closing == ".") != (new.closing == ".")
    is_abbreviated = len(new.words) <= _ABBREVIATION and differs_in_full_stop
    before, after = (VERBATIM.sub("", one.words) for one in (old, new))
    if is_abbreviated or _is_other_word(before, after):
        return None
    if before.isupper() and not after.isupper() and not _HAS_OTHER_LETTER.search(target):
        return None  # We cannot know which of the target's capitals should stay.
    if old.key and old.key != new.key:
        own = SurfaceForm.of(bare := _KEY_IN_BRACKETS.sub("", target)).key
        target = bare.replace(own, own[1:], 1)
    if not VERBATIM.search(target):
        if after.isupper() and not before.isupper():
            target = target.upper()
        elif after[:1].isupper() and before[:1].islower() and target.split()[0].islower():
            target = target[0].upper() + target[1:]
    if old.closing != new.closing:
        language = parse_language(target_lang or "")
        own_form = SurfaceForm.of(target, has_key=False)
        words = own_form.words if old.closing or own_form.closing == new.closing else target
        words = words.removesuffix(new.closing).lstrip("¿¡")
        form = _CLOSING_FORMATS.get(language.code if language else "", {}).get(new.closing)
        target = form.format(words) if form else words + new.closing
    if new.key and new.key != old.key:
        assembly = Assembly(target, {})
        assembly.add_access_key(*new.key)
        target = assembly.message().text
    return target


def _is_other_word(old: str, new: str) -> bool:
    """`Contact US` is not `Contact us`, though `CONTACT US` may be."""
    if old.isupper() or new.isupper():
        return False
    pairs = zip(old.split(), new.split(), strict=False)
    return any(len(a) > 1 and a.isupper() != b.isupper() for a, b in pairs)
