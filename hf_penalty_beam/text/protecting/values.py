"""Find values that a program reads, or that a user must type: they stay in every language."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import regex

from ...utils.languages import NOT_LATIN, cldr_locale
from ..lexicon import Lexicon
from ..marks import BLANK, Mark, PatternFinder, mark_of

_LONGEST_SETTING = 400
# These are plainly language: a sentence by its end, and a label such as `Save` by its start.
_SENTENCE = regex.compile(r"(?r)(?:[。！？]|(?!yy|dd|mm|ss)\p{Ll}{2}[.!?])[\"”]?")
_LABEL = regex.compile(r"\p{Lu}\p{Ll}++(?: \p{Ll}|$)")
_LITERAL = regex.compile(
    r"true|false|null|nil|undefined|NaN|[A-Z]|[a-z]{2,3}(?:-[A-Z][a-z]{3})?-[A-Z]{2}"
    r"|(?:application|audio|font|image|text|video)/(?!audio|image|text|video)[\w.+*-]++"
    r"|(?:Africa|America|Asia|Australia|Europe|Pacific)/(?!Pacific)\w++|.*, ?(?:sans-serif|serif|monospace)"
)
# A field of a date pattern is one letter, possibly repeated.
_FIELDS = r"(?:(?P<long>(?P<letter>[A-Za-z])(?P=letter)++)[TZ]?)++(?![A-Za-z])"
_DATE = regex.compile(
    rf"(?:{_FIELDS}|(?P<short>[A-Za-z])(?![A-Za-z])|(?:[DMQWdw]o|LTS?)\b|'[^']{{1,12}}'|\[[^\[\]]{{1,12}}\]"
    r"|[^\p{L}'\[!?])++"
)
# Tokens that no language has: letters with digits (but not `2nd` or `5min`), or with no vowel.
_NO_WORD = regex.compile(
    r"[A-Za-z]\d[\d,.-]*+|-?[\d.]++(?:px|r?em|pt|dp|sp|vh|vw|fr),?|[b-df-hj-np-tv-xz]{3,}+"
    r"|[a-z]++(?:[-:_]++[a-z]++)*+-[\d./]++[a-z]*+|[a-z]++(?::|--|__)[a-z][\w:-]*+"
)
_HYPHENATED = regex.compile(r"[a-z]++(?:-[a-z]++)++")
# With one of these parts, a hyphenated word is English: `read-only`, `built-in`, `user-defined`.
_COMPOUND = regex.compile(
    r"\b(?:e|re|co|non|pre|post|self|well|multi|sub|up|down|out|off|free|wide|like|time|party"
    r"|level|line|term|\w+ed|\w+ing|\w+ble|\w+ive|\w+ly|\w+ic)\b"
)
_NEUTRAL = regex.compile(r"[^\p{L}]++|[a-z]")
_REGION = regex.compile(r" \([^()]++\)$")
# In help text: the options or the subcommand of a row, and the command after `Usage:`.
help_columns = PatternFinder(
    r"(?m)(?:^|\\n)\K(?: *+\0[\0,]*+(?:[ =][\0,A-Z_\[\]=.]++)*+| {2,}+[a-z][a-z-]*+) {2,}+(?=\S)"
    r"|^(?i:usage|or): ++\K(?=[^\n]*?(?:[\[\0]|\b[A-Z]{3}))[a-z\0][^\n\\]*+",
    "break",
    hint=r"  |: (?<=(?i:usage): )",
)
answer_keys = PatternFinder(r"(?i)[\[(](?:y|yes)/(?:n|no)(?:/\w++)*+[\])]", "decoration")
_typed_words = PatternFinder(
    r"\b(?:[Tt]ype|[Ee]nter|[Rr]eply|[Tt]ext)(?: in| with| the word)? "
    r"""(?:\K[A-Z]{2,}+|["'“‘]\K\w++(?: \w++){0,3}(?=["'”’]))(?=["'”’]? (?:to|below|in the)\b)""",
    hint=r"""[A-Z"'“‘](?<=(?:ype|nter|eply|ext)(?: in| with| the word)? .)""",
)
_SQL_TERM = r"""(?!and |or )(?:[\w.*\0]++(?:\([^()]*+\))?|\([^()]*+\)|'[^']*+')(?<!\.)"""
_SQL_TERMS = rf"(?: {_SQL_TERM}(?:(?:,| ?[<=>!]++) ?{_SQL_TERM})*+)?"
_queries_and_calls = PatternFinder(
    rf"\b(?:SELECT|(?=INSERT INTO|DELETE FROM|UPDATE \w++ SET|CREATE TABLE)[A-Z]++)"
    rf"(?:{_SQL_TERMS} [A-Z]{{2,}}+\b)++{_SQL_TERMS}(?<=[a-z].*);?"
    # A call with a string or a number: `print("Hello there")`, `range(1, n)`.
    r"""|(?<![\w.])[A-Za-z_][\w.]*+\((?=[^()]{0,80}["'\d(])(?:[^()\n\1]|\([^()\n\1]*+\)){1,200}+\)""",
    hint=r"\((?<=\w.)|SELECT|INSERT|DELETE|UPDATE|CREATE",
)
_CAPITALS = regex.compile(r"\b[A-Z][A-Z_]++\b")
_ARGUMENT = regex.compile(r"(?<!\S)--?[a-z][\w-]*+\[?[= ]([A-Z][A-Z_]++)\b(?=[^\n]*  )")


@cache
def _language_names() -> frozenset[str]:
    """What each language calls itself, from CLDR, where English calls it something else."""
    names = files(__package__).joinpath("language_names.txt").read_text("utf-8")
    return frozenset(names.split("\n"))


@cache
def _own_name(language: str) -> str:
    locale = cldr_locale(language)
    return ((locale and locale.language_name) or "").casefold()


def setting(text: str, lexicon: Lexicon) -> Iterator[Mark]:
    """Mark a whole message that does not read as language: `true`, `btn btn-primary`, `Deutsch`."""
    value = text.strip()
    if not 0 < len(value) <= _LONGEST_SETTING or _SENTENCE.match(value):
        return
    name = _REGION.sub("", value).casefold()
    is_language = name in _language_names() and name != _own_name(lexicon.code)
    if is_language or _LITERAL.fullmatch(value) or _is_date_pattern(value):
        yield Mark(0, len(text), is_code=True)
    elif not _LABEL.match(value) and not NOT_LATIN.search(value):
        tokens = [token for token in value.split() if not _NEUTRAL.fullmatch(token)]
        odd = [
            one for one in tokens if _NO_WORD.fullmatch(one) and one not in lexicon.abbreviations
        ]
        names = [token for token in tokens if token not in odd and _is_name(token, lexicon)]
        if 2 * len(odd + names) > len(tokens):
            yield Mark(0, len(text), is_code=True, in_doubt=len(odd) < len(tokens))


def _is_name(token: str, lexicon: Lexicon) -> bool:
    """Whether a token is hyphenated as a CSS class is, and not as a compound word is."""
    if not _HYPHENATED.fullmatch(token) or _COMPOUND.search(token):
        return False
    return (lexicon.connectives | lexicon.sentence_openers).isdisjoint(token.split("-"))


def _is_date_pattern(text: str) -> bool:
    """Such as `MMM d, yyyy` or `j.n.Y`."""
    if len(text) > 60 or not (match := _DATE.fullmatch(text)):
        return False
    is_joined = len(match.captures("short")) == 1 and BLANK + match["short"] + BLANK in text
    return bool(match["long"]) or "LT" in text or len(match.captures("short")) > 1 or is_joined


def literals(text: str, message: str) -> Iterator[Mark]:
    """Mark what is typed as it stands: a word to confirm with, a query, a call, an option's `FILE`."""
    yield from _typed_words(text) + _queries_and_calls(text)
    if "  " in message and (arguments := set(_ARGUMENT.findall(message))):
        yield from (mark_of(word) for word in _CAPITALS.finditer(text) if word[0] in arguments)
