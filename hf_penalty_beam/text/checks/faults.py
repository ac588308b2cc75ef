"""The flags that need only a translation's text and its source, whoever translated it."""

from collections.abc import Container, Iterable, Sequence
from unicodedata import normalize

import regex

from ...utils.errors import PenaltyBeamError
from ...utils.languages import parse_language
from ..chunks import as_messages
from ..length_prior import LengthPrior
from ..marks import BLANK
from ..masking import PLACEHOLDER_NAME
from ..measures import LOOP_REPEATS, byte_length, extra_repeats
from ..message import Message
from ..numbers import added_numbers, has_numeral, lost_numbers
from ..protecting import icu
from ..protecting.scanner import ScannedText
from ..protecting.signs import kept_signs
from . import codes, wording
from .length import Lengths, stops_at_comma

_CLOSING = regex.compile(
    r"(?r)(?:(?P<ellipsis>…|\.\.\.|。。。)|(?P<colons>::))[\s\0]*+(?:\([&_]\w\))?"
)
# A short word before a dot may be an abbreviation, as in `Abb. 5`.
_AFTER_LAST_STOP = regex.compile(r"(?r)(?:[。！？]|\p{L}{5}[.!?]) ?(X?\d[X\d ,.]{0,30})。?")
_AFTER_ANY_STOP = regex.compile(r"(?r)(?<!\d)\p{Sentence_Terminal}\W{0,3}X?\d[X\d\W]{0,30}")
_INNER_QUESTION_MARK = regex.compile(r"\?(?<=\w.) ?\p{L}")


def find_faults(
    sources: Iterable[str],
    translations: Iterable[str],
    *,
    source_lang: str | None,
    target_lang: str | None,
    keep: Sequence[str] = (),
) -> list[tuple[str, ...]]:
    """Flag the translations that look wrong, whoever wrote them. This needs no model.

    Args:
        sources (`Iterable[str]`): The texts that were translated.
        translations (`Iterable[str]`): One translation for each source.
        source_lang (`str` or `None`): The sources' language, as a code or an English name.
        target_lang (`str` or `None`): The translations' language. With `None`, their language
            and length are not checked.
        keep (`Sequence[str]`, *optional*, defaults to `()`): Regular expressions for your own
            placeholders, which a translation must keep.

    Returns:
        `list[tuple[str, ...]]`: Each pair's flags, such as `("numbers",)`. Empty if it has none.
    """
    if isinstance(sources, str) or isinstance(translations, str) or isinstance(keep, str):
        raise PenaltyBeamError("`sources`, `translations` and `keep` must be lists of strings.")
    for name in (source_lang, target_lang):
        if name is not None and not parse_language(name):
            raise PenaltyBeamError(f"Unknown language {name!r}. Use a code such as zh or de.")
    before, after = (
        # Decomposed letters would count as longer, and as other words.
        [normalize("NFC", one.text) for one in as_messages(texts)]
        for texts in (sources, translations)
    )
    if len(before) != len(after):
        raise PenaltyBeamError(f"There are {len(before)} sources, but {len(after)} translations.")
    pairs = zip(before, after, strict=True)
    return [tuple(faults(Message(a), b, source_lang, target_lang, keep)) for a, b in pairs]


def faults(
    source: Message,
    translation: str,
    source_lang: str | None,
    target_lang: str | None,
    keep: Sequence[str] = (),
    prior: LengthPrior | None = None,
    was_split: bool = False,
    known_sound: Container[tuple[str, str]] = (),
) -> list[str]:
    """The flags of a whole message's translation.

    `keep` has regular expressions for a team's own codes. `prior` replaces the languages' usual
    length ratio. A source that `was_split` dropped no sentence. `known_sound` has (source, output)
    pairs whose prose has already passed the checks.
    """
    if source.text.strip() and not translation.strip():
        return ["empty"]
    scanner, languages = codes.cached_scanner(source_lang, tuple(keep)), (source_lang, target_lang)
    differences, scanned_source, scanned_target = codes.compare(source, translation, scanner)
    found = ["markup" if one.is_markup else "placeholders" for one in differences]
    if codes.are_swapped(source.text, translation):
        found.append("placeholders")
    before, after = scanned_source.prose, scanned_target.prose
    # A person may add a plural form or leave one out, with its signs and its numbers.
    has_plurals = icu.has_argument(source.text)
    if (before, after) not in known_sound:
        if _numbers_differ(scanned_source, scanned_target, source_lang, target_lang):
            found.append("numbers")
        flags = _compare_words(before, after, source_lang, target_lang)
        found += [flag for flag in flags if flag != "looped" or not has_plurals]
    signs = [kept_signs(text) for text in (scanned_source.text, scanned_target.text)]
    signs_differ = set(signs[0]) != set(signs[1]) if has_plurals else signs[0] != signs[1]
    # A question mark inside a statement stands for a character that was lost.
    if _INNER_QUESTION_MARK.search(after) and not wording.QUESTION_MARK.search(before):
        signs_differ = True
    closing = _closing(before)
    lacks_closing = closing and closing != _closing(after)
    if lacks_closing or (signs_differ and not differences):
        found.append("signs")
    if scanner.is_latin and wording.is_in_other_script(before, source_lang):
        found = ["hidden", *(flag for flag in found if flag != "untranslated")]
    if translation != source.text:
        # A line break or a code may be all that stands between two sentences, so it leaves a space.
        before, after = (" ".join(one.replace(BLANK, " ").split()) for one in (before, after))
        lengths = Lengths(before, after, *languages, prior)
        if lengths.is_short():
            found.append("short")
        if not was_split and lengths.lacks_a_sentence():
            found.append("dropped")
        if "looped" not in found and (lengths.is_overlong() or lengths.adds_a_sentence()):
            found.append("invented")
    return list(dict.fromkeys(found))


def changes_numbers(
    source: Message, translation: str, source_lang: str | None, target_lang: str | None
) -> bool:
    """Whether `faults` would give `numbers`, without the cost of the other checks."""
    if not any(map(has_numeral, (source.text, translation))):
        return False
    _, *scanned = codes.compare(source, translation, codes.cached_scanner(source_lang, ()))
    return _numbers_differ(scanned[0], scanned[1], source_lang, target_lang)


def _numbers_differ(
    source: ScannedText, target: ScannedText, source_lang: str | None, target_lang: str | None
) -> bool:
    prose = source.prose, target.prose, source_lang, target_lang
    if not (lost_numbers(*prose) or added_numbers(*prose)):
        return False
    # Digits from inside a code may have moved into the prose, so check the whole texts too.
    # A leading BLANK tells `added_numbers` that the source has variables.
    whole_source = BLANK + source.text if BLANK in source.prose else source.text
    whole = whole_source, target.text, source_lang, target_lang
    has_plurals = icu.has_argument(source.text)
    return bool(added_numbers(*whole) or (not has_plurals and lost_numbers(*whole)))


def output_faults(
    text: str, output: str, source_lang: str | None, target_lang: str | None
) -> list[str]:
    """The flags of a model's `output` for a segment's `text`. Both have placeholders such as X1."""
    expected, written = (sorted(PLACEHOLDER_NAME.findall(one)) for one in (text, output))
    found = [] if expected == written else ["placeholders"]
    arguments = text, output, source_lang, target_lang
    if lost_numbers(*arguments) or added_numbers(*arguments):
        found.append("numbers")
    found += _compare_words(*arguments)
    if "looped" not in found and Lengths(*arguments).adds_a_sentence():
        found.append("invented")
    if kept_signs(text) != kept_signs(output):
        found.append("signs")
    return list(dict.fromkeys(found))


def trailing_faults(text: str, output: str) -> list[str]:
    """The flag for a number or a placeholder that a search added where the translation had ended.

    It must not choose among hypotheses: the winner would be one that only writes on after the number.
    """
    if (tail := _AFTER_LAST_STOP.match(output)) and not _AFTER_ANY_STOP.match(text):
        return ["placeholders" if "X" in tail[1] else "numbers"]
    return []


def _compare_words(
    source: str, text: str, source_lang: str | None, target_lang: str | None
) -> list[str]:
    repeats = extra_repeats(source.replace(BLANK, ""), text.replace(BLANK, ""))
    # A long source has room to name something twice.
    loop_repeats = min(max(LOOP_REPEATS, byte_length(source) // 16), 2 * LOOP_REPEATS)
    stutters = wording.stutters(source, text, target_lang, is_repetitive=repeats >= LOOP_REPEATS)
    is_echo = wording.is_echo(source, text, target_lang)
    found = {
        "looped": repeats >= loop_repeats or stutters,
        "unfinished": stops_at_comma(source, text),
        "untranslated": is_echo,
        "language": not is_echo and wording.is_other_language(source, text, target_lang),
        "commentary": wording.is_commentary(source, text, target_lang),
    }
    return [flag for flag, is_present in found.items() if is_present]


def _closing(prose: str) -> str | None:
    """`ellipsis` or `colons`, if `prose` ends with those."""
    return match.lastgroup if (match := _CLOSING.match(prose)) else None
