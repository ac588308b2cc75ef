"""The language that a column or a file is labelled with, down to its region."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from babel import Locale, localedata

from ..utils.errors import PenaltyBeamError
from ..utils.languages import NOT_LATIN, Variety, differ, variety

# Names in these are always understood, as are those in the languages that are asked for.
_NAMED_IN = ("en", "zh", "zh_Hant", "de", "fr", "es", "pt", "it", "ru", "ja", "ko")
_OTHER_NAMES = {"汉语": "zh", "漢語": "zh", "华语": "zh", "普通话": "zh", "mandarin": "zh"}
_OTHER_QUALIFIERS = {"prc": "CN", "uk": "GB", "usa": "US", "简": "Hans", "繁": "Hant"}


@cache
def _names(locale: str) -> tuple[dict[str, str], dict[str, str]]:
    """What languages are called in `locale`, and what scripts and regions are."""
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
    # Three letters spell too many words, and `It` and `Es` are a translation, not two codes.
    if not re.fullmatch(r"([a-z]{2,3}|[A-Z]{2,3}|[A-Z][a-z](?=[-_]))([-_]\w{2,4})*", label):
        return False
    found = variety(label)
    return found is not None and (len(label) != 3 or len(found.language.code) == 2)


def labelled(label: str, asked: Iterable[str | None] = ()) -> Variety | None:
    """Of a heading, which may also be `Chinese (Simplified)`, `Deutsch` or `英语`."""
    if _is_code(label):
        return variety(label)
    parts = filter(None, map(str.strip, re.split(r"[()（）\[\],]| - ", label)))
    name, *notes = list(parts) or [""]
    # In `English (en-GB)` the note is a code, but in `Portuguese (BR)` it is a region.
    codes = [note for note in notes if _is_code(note) and not note.isupper()]
    own = [found.language.code for found in map(variety, asked) if found]
    for locale in filter(localedata.exists, (*_NAMED_IN, *own)):
        names, qualifiers = _names(locale)
        head, _, last = name.rpartition(" ")
        # `Chinese Simplified` and `English US` are written without brackets too.
        for base, extra in ((name, []), (head, [last])):
            if code := names.get(base.casefold()):
                more = [
                    qualifiers.get(n.casefold(), n if re.fullmatch("[A-Z]{2}", n) else "")
                    for n in notes + extra
                ]
                if not extra or more[-1]:
                    return variety(codes[0] if codes else "_".join(filter(None, [code, *more])))
    return None


def check_target(name: str, declared: str | None, wanted: str | None) -> None:
    """Refuse a file whose translations are in another language than is wanted."""
    if differ(declared, wanted):
        raise PenaltyBeamError(f"{name} holds translations into {declared}, not into {wanted}.")


def are_swapped(
    pairs: Sequence[tuple[str, str]], source_lang: str | None, target_lang: str | None
) -> bool:
    """Whether each side is in the other's script. It can tell where just one language's is Latin."""
    sides = [variety(source_lang), variety(target_lang)]
    latin = [side.language.script == "Latn" for side in sides if side]
    if sorted(latin) != [False, True]:
        return False
    sample = pairs[:: 1 + len(pairs) // 200]
    foreign = [sum(bool(NOT_LATIN.search(pair[side])) for pair in sample) for side in (0, 1)]
    return foreign[latin.index(True)] > len(sample) / 2 > foreign[latin.index(False)]
