"""Find formulas that have no delimiters, such as `3 x 15 + 10 / 2 = 50`."""

from collections.abc import Iterator

import regex

from ..marks import Mark

# Numbers, single letters, functions and TeX commands, with the signs that touch them.
_TERM = (
    r"(?:\d++(?:[.,]\d++)*+|\.\d++|\\[A-Za-z]++|(?:sqrt|sin|cos|tan|log|ln|exp|max|min)(?=\()"
    r"|(?<![A-Za-z])(?:[A-Za-z]|(?<=\d)[a-z]{2}(?<!st|nd|rd|th))(?![\p{Latin}'’])"
    r"|[-+*/^=<>)|%$€£_√π°²³\0]|\((?!\p{L}{2}+[^(]{2}|[aI] \p{L})|!(?=[ )]++[-+*/=])"
    r"|,(?<=\([^()]{1,40}) ?(?=[-\d\\\0])|(?<=[\d(\0]) (?=\0)|(?<=[(\0]) (?=\d))++"
)
_OPERATOR = r"(?:[-+*/=<>x×÷·−±≈≠≤≥∩∪]|[<=>!]=|\*\*)"
_FORMULA = regex.compile(rf"(?<![\p{{Latin}}\d'’])(?:{_TERM})(?: {_OPERATOR} {_TERM})*+")
# A dash, a slash or an `x` alone is prose: `2 - 3 hours`.
SIGNS = "+*=<>^×÷≈≠≤≥∩∪"
_SIGN = regex.compile(f"[{SIGNS}]")
_TEX = regex.compile(r"\\(?:frac|dfrac|sqrt|left|pi|cdot|times|boxed|text|infty|circ|pm|le|ge)\b")
_CONTENT = regex.compile(r"[^\s\0](?:[^\0]*[^\s\0])?")


def find(text: str, message: str) -> Iterator[Mark]:
    """Mark each formula in `text`. The TeX commands of `message` are marked, and merge with it."""
    for match in _FORMULA.finditer(text):
        start, end = match.span()
        if not ((" " in match[0] and _SIGN.search(match[0])) or _TEX.search(message, start, end)):
            continue
        # A bracket that closes or opens outside the formula belongs to the sentence.
        unclosed = match[0].count("(") - match[0].count(")")
        start += unclosed > 0 and text[start] == "("
        end -= unclosed < 0 and text[end - 1] == ")"
        yield from (Mark(*part.span()) for part in _CONTENT.finditer(text, start, end))
