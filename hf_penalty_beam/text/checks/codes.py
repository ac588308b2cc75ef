"""The one comparison of a translation's variables, tags and other codes with its source's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import regex

from ..html_elements import CODE
from ..message import Message
from ..pair import Pair
from ..protecting import icu
from ..protecting.scanner import ScannedText, Scanner
from ..protecting.verbatim import TAG, VARIABLE, positional

_DOCUMENT_CODE = "{_}"  # Replaces each code that the document's parser has marked.
_CODE_START = regex.compile(r"[%{}$<@\[\\]|[:#][A-Za-z]")  # Most texts have none.
_NAMED_IN_PERCENTS = regex.compile(r"%[A-Za-z_][\w.-]++%(?!\w)")  # `%count%` is no `%c`.
_PERCENTAGE = regex.compile(r"%\d++(?![$a-z])")  # In Turkish. Qt writes its variables so too.
_ARGUMENT_NUMBER = regex.compile(r"(?<=^%)\d++\$")
# A line break is layout, and a translator may add or drop one.
LINE_BREAK = regex.compile(r"(?i:<w?br *+/?>)")
_TAG = regex.compile(rf"(?!{LINE_BREAK.pattern})(?:{TAG}|\[/?[a-z]++[=\]]|\{{[{{%\\/a-z])")
_XML_TAG = regex.compile(TAG)
# Each language has its own quotation marks and brackets.
_QUOTE = regex.compile(r"""&.*|\\['"].*|[\[\]]""")
# The value of an attribute that holds prose or an address, unless the value has a variable.
_LOCALISED_VALUE = regex.compile(
    r"""(?i)\s(?:alt|title|label|placeholder|aria-\w++|href|src)=\K(?:"[^"{%$]*+"|'[^'{%$]*+')"""
)
_OPTIONAL_SPACE = regex.compile(r"(?<=\{\{) ++|(?<! ) ++(?=\}\}|/?>$)")
_IN_BRACES = regex.compile(r"(?<![%$#])\{[^{}\n]*+\}")  # Ruby's `%{name}` allows no space.
_SPACE_IN_BRACES = regex.compile(r"(?<=^\{|[,|= ]) ++| ++(?=[,|=}])")
_TEMPLATE_EDGE = regex.compile(r"(?<=\{%-?)(?=\w[^{}\n]*%\})|(?<=\{%[^{}\n]{0,200}[^\s-])(?=-?%\})")
# With no spaces between words, the signs in `用<、>比较` look like a `<name>`.
_ANGLE_SIGNS = regex.compile(r"<(?:[^<>]*[、，。；][^<>]*|\W+|\p{Han})>")
_CODE_ELEMENT = regex.compile(
    rf"(?P<open><(?P<name>{'|'.join(sorted(CODE))})\b[^<>]*+>)"
    r"(?P<content>(?:(?!</?(?P=name)\b).)*+)(?P<close></(?P=name)>)"
)
# Where a template engine, a format string or a browser would begin to execute text.
_EXECUTABLE = regex.compile(
    r"""\{[{%#]|[$#%]\{|<[%?]|(?i:<script|javascript:|\bon[a-z]++ ?= ?['"])"""
)


class Difference(NamedTuple):
    """A code that a translation lacks or adds."""

    text: str
    is_added: bool
    is_markup: bool
    is_fatal: bool  # It may break a program. A changed address or emphasis only looks wrong.


@cache
def cached_scanner(language: str | None, keep: tuple[str, ...]) -> Scanner:
    return Scanner(language, keep=keep)


def compare(
    source: Message, translation: str, scanner: Scanner
) -> tuple[list[Difference], ScannedText, ScannedText]:
    """Every difference, followed by the scanned source and the scanned translation."""
    differences, *messages = _compare_document_codes(source, translation)
    before, after = map(scanner.read, messages)
    return [*differences, *_compare_scanned_codes(before, after, scanner)], before, after


def differing_codes(
    source: Message, translation: str, keep: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """The codes that `translation` lacks, and those that it adds, where that may break a program."""
    if not (source.codes or keep or _CODE_START.search(source.text + translation)):
        return [], []
    scanner = cached_scanner(None, tuple(keep))
    differences, *messages = _compare_document_codes(source, translation)
    before, after = (scanner.read(_normalised(message)) for message in messages)
    differences += _compare_scanned_codes(before, after, scanner)
    lacking = [one.text for one in differences if one.is_fatal and not one.is_added]
    added = [one.text for one in differences if one.is_fatal and one.is_added]
    # Syntax that is left open, such as `{{ config`, is no code to the scanner.
    known = {*_EXECUTABLE.findall(source.text), *_EXECUTABLE.findall(" ".join(added))}
    return lacking, added + sorted(set(_EXECUTABLE.findall(translation)) - known)


def keeps_codes(pair: Pair) -> bool:
    """Whether a stored translation has its source's variables and tags, and no others."""
    return not any(differing_codes(Message(pair.source), pair.target))


def are_swapped(source: str, translation: str) -> bool:
    """Whether variables that take their values by position have changed places."""
    before, after = _positional(source), _positional(translation)
    return before != after and sorted(before) == sorted(after)


def _positional(text: str) -> list[str]:
    return positional(_NAMED_IN_PERCENTS.sub("", text) if "%" in text else text)


def _normalised(message: Message) -> Message:
    """Remove what a translator may change within a code: spacing, and some attributes' values."""

    def normalise_tag(tag: regex.Match[str]) -> str:
        return _OPTIONAL_SPACE.sub("", _LOCALISED_VALUE.sub('""', tag[0]).replace("'", '"'))

    text = _XML_TAG.sub(normalise_tag, _open_code_spans(message.text))
    text = _IN_BRACES.sub(lambda code: _SPACE_IN_BRACES.sub("", code[0]), text)
    text = _TEMPLATE_EDGE.sub(" ", text) if "{%" in text else text
    return replace(message, text=_OPTIONAL_SPACE.sub("", text))


def _open_code_spans(text: str) -> str:
    """Move text out of backticks and `<code>`: `<kbd>Ctrl</kbd>` may be translated, `%s` may not."""
    return _CODE_ELEMENT.sub(
        lambda span: f"{span['open']}{span['close']} {_open_code_spans(span['content'])} ",
        text.replace("`", " "),
    )


def _compare_document_codes(
    source: Message, translation: str
) -> tuple[list[Difference], Message, Message]:
    """The differences in `source.codes`, and both texts with `_DOCUMENT_CODE` in place of those."""
    if not source.codes:
        return [], source, Message(translation, (), source.markup)
    text, differences = source.text, list[Difference]()
    codes = Counter((text[start:end], kind) for start, end, kind in source.codes)
    for (code, kind), count in sorted(codes.items(), key=lambda item: -len(item[0][0])):
        before, after = text.count(code), translation.count(code)
        is_markup = kind not in ("placeholder", "ordered")
        # A code that is a plain word or one character may also occur in the prose.
        is_unique = len(code.strip()) > 1 and not code.isalnum()
        if after < min(before, count) or (after > before and is_unique):
            is_fatal = (after == 0 or kind != "placeholder") and not LINE_BREAK.fullmatch(code)
            differences.append(Difference(code, after > before, is_markup, is_fatal))
        text, translation = (one.replace(code, _DOCUMENT_CODE) for one in (text, translation))
    return differences, Message(text, (), source.markup), Message(translation, (), source.markup)


def _compare_scanned_codes(
    source: ScannedText, translation: ScannedText, scanner: Scanner
) -> Iterator[Difference]:
    if not (source.marks or translation.marks):
        return
    expected, written = Counter(_codes(source)), Counter(_codes(translation))
    if icu.has_argument(source.text):  # A language may have more plural forms, or fewer.
        expected, written = Counter(expected.keys()), Counter(written.keys())
    for is_added, codes in ((False, expected - written), (True, written - expected)):
        for text, is_markup in codes:
            before, after = source.text.count(text), translation.text.count(text)
            # Spacing differs between languages, so the scanner may see a code in only one text.
            if before == after > 0 and (is_added or not is_markup or text[0] == "{"):
                continue
            if is_added and _PERCENTAGE.fullmatch(text) and not _PERCENTAGE.search(source.text):
                continue
            is_syntax = _TAG.match(text) or VARIABLE.match(text) or text.startswith("{")
            is_syntax = is_syntax or scanner.is_kept(text)
            # A named variable may be repeated, as long as both texts have it.
            count_matters = is_markup or _positional(text) or not (before and after)
            if is_syntax or is_markup or not is_added:
                yield Difference(text, is_added, is_markup, bool(is_syntax and count_matters))


def _codes(scanned: ScannedText) -> Iterator[tuple[str, bool]]:
    """Each code's text, and whether the code is markup."""
    for mark, text in scanned.marks:
        if mark.branches:
            yield icu.head(text), False
        elif _ANGLE_SIGNS.fullmatch(text):
            continue
        elif mark.role == "placeholder" and text != _DOCUMENT_CODE:
            yield _ARGUMENT_NUMBER.sub("", text), False  # A person may number a `%s` to move it.
        elif not _QUOTE.fullmatch(text) if mark.partner >= 0 else _TAG.match(text):
            yield text, True
