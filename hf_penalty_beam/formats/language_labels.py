"""Read the language, script and region from the label of a column or a file."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from babel import Locale, localedata

from ..utils.languages import NOT_LATIN, Variety, parse_variety

# Language names are recognized in these locales, and in the requested languages.
_NAME_LOCALES = ("en", "zh", "zh_Hant", "de", "fr", "es", "pt", "it", "ru", "ja", "ko")
_OTHER_NAMES = {"汉语": "zh", "漢語": "zh", "华语": "zh", "普通话": "zh", "mandarin": "zh"}
_OTHER_QUALIFIERS = {"prc": "CN", "uk": "GB", "usa": "US", "简": "Hans", "繁": "Hant"}


@cache
def _codes_by_name(locale: str) -> tuple[dict[str, str], dict[str, str]]:
    """Two maps from a name in `locale` to a code: for languages, and for scripts and regions."""
    data = Locale.parse(locale)
    # Rarer languages' names are too often common words: Even, Bench, Mono.
    names = {
        name.casefold(): code
        for code, name in data.languages.items()
        if len(code.partition("_")[0]) == 2 or code in ("yue", "fil")
    }
    names |= {f"{name[:-1]}文": code for name, code in names.items() if name[-1] in "语語"}
    qualifiers = {
        name.casefold(): code for code, name in (*data.scripts.items(), *data.territories.items())
    }
    return names | _OTHER_NAMES, qualifiers | _OTHER_QUALIFIERS


def _is_code(label: str) -> bool:
    # Many words have three letters, and a row `It`, `Es` is a translation pair, not two codes.
    if not re.fullmatch(r"([a-z]{2,3}|[A-Z]{2,3}|[A-Z][a-z](?=[-_]))([-_]\w{2,4})*", label):
        return False
    found = parse_variety(label)
    return found is not None and (len(label) != 3 or len(found.language.code) == 2)


def parse_language_label(label: str, requested: Iterable[str | None] = ()) -> Variety | None:
    """Parse a language code, or a name such as `Chinese (Simplified)`, `Deutsch` or `英语`."""
    if _is_code(label):
        return parse_variety(label)
    parts = filter(None, map(str.strip, re.split(r"[()（）\[\],]| - ", label)))
    name, *notes = list(parts) or [""]
    # In `English (en-GB)` the note is a code, but in `Portuguese (BR)` it is a region.
    codes = [note for note in notes if _is_code(note) and not note.isupper()]
    requested_codes = [found.language.code for found in map(parse_variety, requested) if found]
    for locale in filter(localedata.exists, (*_NAME_LOCALES, *requested_codes)):
        names, qualifiers = _codes_by_name(locale)
        head, _, last = name.rpartition(" ")
        # `Chinese Simplified` and `English US` are written without brackets too.
        for base, extra in ((name, []), (head, [last])):
            if code := names.get(base.casefold()):
                subtags = [
                    qualifiers.get(n.casefold(), n if re.fullmatch("[A-Z]{2}", n) else "")
                    for n in notes + extra
                ]
                if not extra or subtags[-1]:
                    joined = "_".join(filter(None, [code, *subtags]))
                    return parse_variety(codes[0] if codes else joined)
    return None


def are_swapped(
    pairs: Sequence[tuple[str, str]], source_lang: str | None, target_lang: str | None
) -> bool:
    """Whether each side is in the other's script. Detectable only if exactly one script is Latin."""
    sides = [parse_variety(source_lang), parse_variety(target_lang)]
    latin = [side.language.script == "Latn" for side in sides if side]
    if sorted(latin) != [False, True]:
        return False
    sample = pairs[:: 1 + len(pairs) // 200]
    not_latin = [sum(bool(NOT_LATIN.search(pair[side])) for pair in sample) for side in (0, 1)]
    return not_latin[latin.index(True)] > len(sample) / 2 > not_latin[latin.index(False)]
