"""Word matching for glossaries: inflected forms, and where words begin and end."""

import unicodedata
from functools import cache, lru_cache
from itertools import accumulate

import regex
import snowballstemmer
from babel import Locale

_ASCII_MARKS = str.maketrans("’‘‐‑", "''--")
_LONGEST_ENDING = 3
# A stemmer also equates `import` and `important`, so a language may list its inflectional endings.
_ENDINGS = {"en": regex.compile(r"i?e?s|.?(?:e?d|ing)")}
# Before or after a word, these make it a part of a name in code, or of a longer word.
_CODE_BEFORE, _CODE_AFTER = regex.compile(r"(?<=[A-Za-z]\.)"), regex.compile(r"\.[a-z_]|\(\)")
_HYPHEN_BEFORE, _HYPHEN_AFTER = regex.compile(r"(?<=\p{L}[-‐‑])"), regex.compile(r"[-‐‑]\p{L}")
_IN_PATH = regex.compile(r"(?<=\w/\w+/)|(?<=\w/)\w++/\w|\w++/\w++/\w")  # Not `and/or`.
_HAN = regex.compile(r"\p{Han}")


def fold(text: str) -> str:
    """Normalise case, Unicode forms, apostrophes, hyphens and white space, for comparison."""
    if text.isascii() and text.isalpha():
        return text.lower()
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_ASCII_MARKS).split())


def root(word: str) -> str:
    """The prefix that all forms of a word share, without accents."""
    letters = unaccented(word)
    return letters[: max(2, len(letters) - 2)]


def unaccented(word: str) -> str:
    return "".join(
        c for c in unicodedata.normalize("NFD", fold(word)) if not unicodedata.combining(c)
    )


def is_form_of(word: str, base: str, language: str) -> bool:
    """Whether `word` is `base` or an inflection of it: `Dateien` of `Datei`, but not `news` of `new`."""
    if (written := fold(word)) == (plain := fold(base)):
        return True
    # Stemmers misread the plurals of acronyms, and of words like `alias`.
    if base.isupper():
        return word == f"{base}s" and len(base) > 1
    if written == f"{plain}es" and plain.endswith("s") and len(plain) > 2:
        return True
    if language in _ENDINGS:
        stems = {plain, plain.rstrip("ey")}
        has_ending = any(
            written.startswith(one) and _ENDINGS[language].fullmatch(written, len(one))
            for one in stems
        )
    else:
        has_ending = 0 <= len(written) - len(plain) <= _LONGEST_ENDING
    return has_ending and _stem(written, language) == _stem(plain, language)


@lru_cache(1 << 14)
def _stem(word: str, language: str) -> str:
    name = _stemmer_name(language)
    # A stemmer keeps its word in its own state, so threads cannot share one.
    return snowballstemmer.stemmer(name).stemWord(word) if name else word


@cache
def _stemmer_name(language: str) -> str | None:
    name = Locale("en").languages.get(language, "").lower()
    return name if name in snowballstemmer.algorithms() else None


def stands_alone(text: str, start: int, end: int, is_name: bool) -> bool:
    """Whether the span is a word of its own: not `add` in `add-on`, `set.add()` or `a/add/b`.

    A name also counts inside a compound, as in `US-based`.
    """
    is_code = _CODE_AFTER.match(text, end) or _IN_PATH.match(text, start)
    if is_code and not _HAN.match(text, end - 1):
        return False
    if _CODE_BEFORE.match(text, start) and text[start].islower():
        return False
    is_joined = _HYPHEN_BEFORE.match(text, start) or _HYPHEN_AFTER.match(text, end)
    return is_name or not is_joined or bool(_HAN.match(text, start))


def is_chinese_word(text: str, start: int, end: int) -> bool:
    """Whether the span is whole words or a compound's head: `文件` in `配置文件`, but not in `文件夹`."""
    if not _HAN.search(text, start, end):
        return True
    edges = _word_edges(text)
    is_head = end - start > 1 and edges.isdisjoint(range(start, end))
    return (end in edges or not _HAN.match(text, end - 1)) and (
        start in edges or is_head or not _HAN.match(text, start)
    )


@lru_cache(1)
def _word_edges(text: str) -> frozenset[int]:
    import rjieba  # Imported late, because it loads a dictionary.

    # Without the HMM's guesses at unknown words, which often swallow a part of a term.
    words = rjieba.cut(text.encode(errors="replace").decode(), hmm=False)
    return frozenset(accumulate(map(len, words), initial=0))
