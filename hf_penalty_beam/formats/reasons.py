"""Why a translation is flagged, in words for the person who checks it."""

from collections.abc import Iterable

_REASONS = {
    "looped": "It repeats itself more than the source does.",
    "short": "It is much shorter than expected.",
    "untranslated": "It is mostly the source's own words.",
    "numbers": "A number differs from the source's.",
    "placeholders": "A placeholder may be missing, added or in the wrong place.",
    "signs": "A sign of the source is missing, or one was added.",
    "language": "It seems to be in the wrong language.",
    "commentary": "It seems to be a note or an answer, not a translation.",
    "hidden": "The model could read none of its words. Is the source language right?",
    "vocabulary": "The model's vocabulary lacks a word of it, so another may stand in its place.",
    "cut": "It was cut off at the model's length limit.",
    "unfinished": "It stops in the middle of a sentence.",
    "empty": "The translation is empty.",
    "refused": "The model refused to translate it.",
    "failed": "It could not be translated.",
    "code": "Some of it was kept as code or as a setting, but may be prose.",
    "terms": "A glossary term is not used.",
    "disputed": "The memory also has another translation of it.",
    "context": "It is copied from an entry with another context.",
    "invented": "It may have text that the source lacks.",
    "dropped": "A sentence may be missing.",
    "markup": "A tag or other markup may be in the wrong place.",
}


def reasons(flags: Iterable[str]) -> str:
    """One sentence per flag. An unknown flag is reported by its name."""
    return " ".join(_REASONS.get(flag, f"Flagged: {flag}.") for flag in dict.fromkeys(flags))
