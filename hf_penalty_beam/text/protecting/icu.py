"""Find ICU's plural and select arguments, whose branches are messages of their own."""

import re
from collections.abc import Iterator

import regex

from ..marks import Mark, PatternFinder

MAX_DEPTH = 32  # An argument whose braces nest deeper is copied as it is.
counts = PatternFinder(r"""(?<![&\w"'/=])#(?!\{)""")
_HEAD = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset\s*:\s*\d+)?")
_FORM = r"(?P<form>(?:[^{}|]|\{[^{}|]*+\})++)"
_CHOICE = regex.compile(
    rf"\{{\{{(?i:plural|gender):[^{{}}|]*+(?:\|(?:\d++=)?{_FORM})++\}}\}}"
    rf"|\{{ *+\d++ *+, *+choice *+,(?: *+[\d.-]++[#<]{_FORM}\|?)++\}}"
)
_SELECTOR = re.compile(r"\s*=?[\w.-]+\s*(?=\{)")
_SPACE = re.compile(r"\s*+")
_BRACE = re.compile(r"'[{}]'|[{}]")


def arguments(text: str, in_plural: bool) -> Iterator[Mark]:
    """Mark each outermost argument. `in_plural` says that `text` is itself a branch of a plural."""
    closing, done = _closing_braces(text) if "," in text else {}, 0
    for head in _HEAD.finditer(text) if closing else ():
        start, at, branches = head.start(), head.end(), []
        if start < done or start not in closing:
            continue
        end, depth = closing[start]
        while selector := _SELECTOR.match(text, at, end):
            at = closing[selector.end()][0] + 1
            branches.append((selector.end() + 1 - start, at - 1 - start))
        if branches and _SPACE.fullmatch(text, at, end):
            done, inner = end + 1, tuple(branches) if depth <= MAX_DEPTH else ()
            yield Mark(start, done, branches=inner, in_plural=in_plural or head[1] != "select")


def choices(text: str) -> Iterator[Mark]:
    """MediaWiki's `{{PLURAL:$1|file|files}}` and Java's `{0,choice,0#no files|1#a file}`."""
    for match in _CHOICE.finditer(text):
        branches = tuple((a - match.start(), b - match.start()) for a, b in match.spans("form"))
        yield Mark(match.start(), match.end(), branches=branches)


def has_argument(text: str) -> bool:
    return "{" in text and bool(_HEAD.search(text) or _CHOICE.search(text))


def head(argument: str) -> str:
    """An argument's name and type, as in `{n,plural,`."""
    found = _HEAD.match(argument)
    return "".join((found[0] if found else re.split("[|#<]", argument)[0]).split())


def ends_sentence(mark: Mark, text: str) -> bool:
    """Whether every branch of the argument ends as a sentence does."""
    ends = (mark.start + end for _, end in mark.branches)
    return bool(mark.branches) and all(text[end - 1] in ".!?。！？" for end in ends)


def _closing_braces(text: str) -> dict[int, tuple[int, int]]:
    """For each opening brace, where it closes and how deep its contents nest."""
    closing, opened = {}, list[list[int]]()
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append([brace.start(), 1])
        elif brace[0] == "}" and opened:
            start, depth = opened.pop()
            closing[start] = brace.start(), depth
            if opened:
                opened[-1][1] = max(opened[-1][1], depth + 1)
    return closing
