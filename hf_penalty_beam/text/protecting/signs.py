"""The fallback rule: any sign that is not ordinary punctuation is hidden from the model and restored.

These finders run after those for known syntax, on the text that remains.
"""

from collections.abc import Iterator

import regex

from ...utils.languages import UNSPACED
from ..marks import WORD, Mark, PatternFinder, mark_of, pair

ASCII_SIGNS = "#*+<=>@[\\]^`{|}~"
# Currencies and degrees belong to their numbers, and some scripts spell with joiners.
_SYMBOL = r"(?![\0-\x7f\p{Sc}°℃℉´\u200c\u200d]|[−±]\d)[\p{S}\p{Cf}\p{Co}§¶†‡•‣◦※‹›①-⓿]"
# Emoji, arrows, `©` and direction marks, without the words that they touch.
symbols = PatternFinder(
    rf"(?:[\d#*](?=\ufe0f)|{_SYMBOL}|[\2-\x08\x0e-\x1b\x7f])(?:{_SYMBOL}|[\p{{M}}\u200d])*+"
    r"(?:(?<=[⌘⌥⇧⌃])\w\b)?"
    r"|(?<!\S)(?:·|_++)(?!\S)|-?>(?<=\p{Ll}-?>)(?=\p{Lu}\p{Ll})"  # The last is `File>Open`.
    r"|^[«»] |(?<!«.{0,200}) [»«]$"  # Arrows, where they quote nothing.
    # Models miscount long runs of signs.
    r"|([-_.])\1{3,}+|[^\p{L}\p{N}\s\0\1]{12,}+",
    "decoration",
    hint=r"[^ -~\0\1‘’“”–—\p{L}]|>|_(?<!\S.)|[-_.]{4}|[!-/:-@\[-`{-~‘’“”–—]{12}",
)
_SKIP_PLAIN_WORDS = r"(?<![A-Za-z])(?:[A-Za-z][a-z]++,? )++(*SKIP)(*FAIL)"
# A run of characters between spaces, with its arguments as in `f(a, b=1)` and `a[i, j]`.
_WORD = regex.compile(
    rf"{_SKIP_PLAIN_WORDS}|(?:(?<=[{WORD}])(?:\([^()\0\1]{{1,80}}+\)|\[[^\[\]\0\1]{{1,80}}+\])"
    rf"|[^\s\0\1{UNSPACED}\u2013-\u2026\u3000-\u303f\uff00-\uffef])++"
)
_ANY_SIGN = regex.compile(f"[{regex.escape(ASCII_SIGNS)}]")
_PROSE_START = regex.compile(r"""["'(«¿¡]*+""")
_PROSE_END = regex.compile(r"""(?r)["')».,;:!?]*+""")
_SIGNS_FIRST, _SIGNS_LAST = regex.compile(r"[\W_]*+"), regex.compile(r"(?r)[\W_]*+")
_SIGIL = regex.compile(r"\W*?[@#\\]\W?\w|\*++(?:[a-z]|\.\w)\w*+(?!\*)")
_SUFFIX = regex.compile(r"\w(?:#|\+\+|\[\])")
_BRACKET = regex.compile(r"\^?\[|[\]{}]")
_VARIABLE = regex.compile(r"\[[a-z_][\w.]*+(?:[!:][\w.]++)?\]|\[[A-Z]\d?\d?\]")  # Or `[F1]`.
# Colour codes of Minecraft, Quake, GTA, Warcraft and terminals. Each touches the coloured word.
_COLOUR = regex.compile(
    r"§[0-9a-fk-or](?!\d)|(?<!\w)&[0-9a-fk-or](?=\p{Lu}|&\w|\0)|(?<!\w)&\d(?=\p{L})|(?<!\S)\^\d(?=\p{L})"
    r"|&(?<=(?<!\w)&[0-9a-fk-o][^&]{1,200}&)[0-9a-fk-or]\b"  # One that follows a coloured word.
    r"|~[a-z]~|\|c[0-9a-fA-F]{8}|(?<=\|c[0-9a-fA-F]{8}[^|]{0,200})\|r"
    r"|(?:\x1b|\\(?:e|033|x1[bB]|u001[bB]))\[[\d;]*+m"
)
# A file dialog's filter with its brackets, as in `Images (*.png *.jpg)`.
wildcards = PatternFinder(r"\((?:\*[\w.*]*+[ ;,]*+)++\)", "decoration")
INVISIBLE = regex.compile("[\xad\u200b\u2060\ufeff]")
_LETTER = rf"[^\W{UNSPACED}]"
# Soft hyphens and the like only say where a source word may break.
inside_words, inside_words_with_tags = (
    PatternFinder(rf"(?<={_LETTER})(?:{INVISIBLE.pattern}{tag})++(?={_LETTER})", "letter")
    for tag in ("", "|<wbr ?/?>")
)
_COUNTED_SIGN = regex.compile(rf"[*<>@\[\\\]^`{{|}}]|;;|(?![\p{{Cf}}\p{{Sm}}]){_SYMBOL}|[≤≥≠±←-⇿]")
_UNUSUAL_CHARACTER = regex.compile(r"[^ -)+-:a-z\w，。：（）‘’“”„]")
_ESCAPE = regex.compile(r"""\\['"nNrthux]|<w?br ?/?>""")
_WIDE_AS_ASCII = str.maketrans("【】［］＊", "[][]*")


def colour_codes(text: str) -> Iterator[Mark]:
    """A change of colour after a colon ends a label, which is translated by itself."""
    for match in _COLOUR.finditer(text):
        ends_label = text.endswith(": ", 0, match.start())
        yield mark_of(match, "break" if ends_label else "decoration", ordered=True)


def brackets(text: str, has_variables: bool) -> Iterator[Mark]:
    """Mark brackets as pairs. With `has_variables`, `[player]` is a variable instead."""
    opened: list[regex.Match[str]] = []
    for match in _BRACKET.finditer(text):
        if match[0] not in "]}":
            opened.append(match)
        elif opened and (opened[-1][0] == "{") == (match[0] == "}"):
            first = opened.pop()
            before = text[max(0, first.start() - 1) : first.start()]
            if before.isascii() and before.isalnum() and first[0] == "[":
                continue  # An index, as in `a[i]`.
            if has_variables and _VARIABLE.fullmatch(text, first.start(), match.end()):
                yield Mark(first.start(), match.end())
            else:
                yield from pair(first.span(), match.span())


def words_with_signs(text: str) -> Iterator[Mark]:
    """Mark words that a sign turns into code: `a=b`, `@name`, `C#`.

    Any other sign is marked alone, so that the word in `Password*` or `<< Back` is translated.
    """
    for word in _WORD.finditer(text):
        if not _ANY_SIGN.search(word[0]):
            continue
        start, end = _without_punctuation(text, *word.span())
        first = _SIGNS_FIRST.match(text, start, end).end()
        last = _SIGNS_LAST.match(text, first, end).start()
        has_suffix = first == start and _SUFFIX.match(text, last - 1, end)
        is_named = has_suffix or _SIGIL.match(text, start, end)
        if _ANY_SIGN.search(text, first, last) or is_named or text[first:last][:1].isdigit():
            yield Mark(start, end)
        else:
            ends = [span for span in ((start, first), (last, end)) if _ANY_SIGN.search(text, *span)]
            # Signs that touch words may be a pair in an unknown syntax, so they keep their order.
            yield from (Mark(a, b, "decoration", ordered=first < last) for a, b in ends)


def _without_punctuation(text: str, start: int, end: int) -> tuple[int, int]:
    """A word's range without the punctuation around it. Its own closing quotes and brackets stay."""
    start = _PROSE_START.match(text, start, end).end()
    last = _PROSE_END.match(text, start, end).start()
    word = text[start:last]
    quotes = (quote for quote in "'\"" if word.count(quote) % 2 and "=" + quote in word)
    unclosed = min(8, word.count("(") - word.count(")"))
    for closing in [*quotes, *[")"] * unclosed]:
        last = max(last, text.find(closing, last, end) + 1)
    return start, last


def kept_signs(text: str) -> list[str]:
    """The signs that a translation must keep, sorted. `+` and `#` may become words, so are left out."""
    if not _UNUSUAL_CHARACTER.search(text):
        return []
    return sorted(_COUNTED_SIGN.findall(_ESCAPE.sub("", text).translate(_WIDE_AS_ASCII)))
