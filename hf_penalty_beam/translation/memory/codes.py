"""Whether a stored translation is safe to reuse: it has its source's variables and tags, and no others."""

import re
from collections import Counter

from ...text.pair import Pair
from ...text.protecting import icu
from ...text.protecting.verbatim import VERBATIM, is_positional

_SIGN = re.compile(r"[%{}$<@\[\\]|[:#][A-Za-z]")
# Where a template engine, a format string or a browser would begin to act on text.
_LIVE = re.compile(r"\{\{|\{%|\{#|[$#%]\{|<[%?]|(?i:<script|javascript:|\bon[a-z]+ ?= ?['\"])")
# A translator may localise an address or write an entity.
_INERT = re.compile(r"&|[\w.+-]+[:@.]")
# They may also translate a tag's attributes, and number the arguments in order to swap them.
_FREE = re.compile(r"(?<=^<\w)(\w*)\s[^{%$]*(?=>$)|(?<=%)\d+\$|\s+|/(?=>$)")


def keeps_codes(pair: Pair) -> bool:
    if not any(map(_SIGN.search, pair)):
        return True
    source, target = map(_codes, pair)
    # A named variable may come twice, and languages differ in their number of plural forms.
    return source.keys() == target.keys() and all(
        target[code] == count for code, count in source.items() if is_positional(code)
    )


def _codes(text: str) -> Counter[str]:
    codes, rest = Counter[str](), text.replace("`", " ")
    while arguments := list(icu.arguments(rest, counted=False)):
        for mark in reversed(arguments):
            argument = rest[mark.start : mark.end]
            codes[argument.partition(",")[0].strip("{ ") if mark.branches else argument] += 1
            branches = (argument[start:end] for start, end in mark.branches)
            rest = " ".join([rest[: mark.start], *branches, rest[mark.end :]])
    found = (match[0] for match in VERBATIM.finditer(rest) if not _INERT.match(match[0]))
    codes.update(_FREE.sub(r"\1", code) for code in found)
    codes.update(_LIVE.findall(rest))
    return codes
