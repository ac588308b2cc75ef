"""Find blocks of code in a text, with or without a fence around them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import regex

from ..marks import BLANK, WALL, Mark, mark_of, outermost, overwrite
from ..message import Code
from .code_score import CODE, PROSE, code_score
from .verbatim import DISPLAY_MATH

_TO_CLOSING_TAG = r"(?:(?!</?(?P=name)\b).)*+</(?P=name)>"
_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_JSON_TOKEN = (
    rf"(?>[\s,:]*+(?:{_STRING}|[-\d\0][-+\d.eE\0]*+|(?i:true|false|null|none)\b|[{{}}\[\]]))"
)
_BARE_LINE = r"(?: {4}|\t)[ \t]*+[a-z][\w-]*+(?: [\w-]++){0,3}"
_DELIMITED = regex.compile(
    "|".join(
        [
            # A fence. One that is never closed surely holds the lines up to the first empty one.
            r"(?<![`~])(?P<fence>```++|(?<=^[ \t>]*)~~~++)(?:[^`\n]*+\n(?:(?!(?P=fence))."
            r"|(?<!^[ \t>]*)(?P=fence)(?![ \t\r]*+$))*+(?P=fence)[`~]*+|[^`\n]++(?P=fence)"
            r"|(?P<unclosed>(?<=^[ \t>]*```+|~~~|: ```)[\w+#{}-]*+[ \t\r]*+(?:\n[ \t]*+\S[^\n]*+)++))",
            r"\[(?P<name>asy|code|tikz)(?:=\w++)?\](?:(?!\[/?(?P=name)\b).)*+\[/(?P=name)\]",
            r"<(?P<name>(?:tool|function)(?:_\w++)?|pre|script|style)\b[^<>]*+>" + _TO_CLOSING_TAG,
            r"(?P<page>(?:(?i:<!doctype html>)\s*+)?<(?P<name>html)\b[^<>]*+>\r?\n"
            + _TO_CLOSING_TAG
            + ")",
            r"^(?:GET|POST|PUT|PATCH|DELETE) \S++ HTTP/[\d.]++(?:\r?\n[\w-]++: [^\r\n]++)*+",
            # JSON, up to its last closing bracket.
            rf"(?:\[\s*+)?\{{(?=\s*+(?:{_STRING}) ?:)"
            rf"(?:{_JSON_TOKEN}+(?<=[\]}}])|{_JSON_TOKEN}++(*SKIP)(*FAIL))",
            # Bare words have no signs, but a colon, an empty line and an indent set them off.
            rf":(?:\r?\n){{2}}\K(?P<bare>{_BARE_LINE}(?:\r?\n{_BARE_LINE})*+)(?=\s*\Z|(?:\r?\n){{2}}\S)",
            f"(?P<math>{DISPLAY_MATH})",
        ]
    ),
    regex.DOTALL | regex.MULTILINE,
)
_LINE = regex.compile(r"^(?P<indent>[ \t]*+)(?P<text>[^\n]*\S)", regex.MULTILINE)
# Docstrings, comments and tags, whose lines are neither code nor prose by themselves.
_REMARK = regex.compile(
    r'''(?s:"""(?:(?!""").)*+"""|\'\'\'(?:(?!\'\'\').)*+\'\'\'|/\*(?:(?!/\*|\*/).)*+\*/)'''
    r"|(?s:<!--(?:(?!<!--|-->).)*+-->|<code\b(?:(?!</?code\b).)*+</code>)"
    r"""|<\w++(?:\s++[\w:@.-]++(?:="[^"<]*+")?)++\s*+/?>"""
    r"|(?m:^[ \t]*+\K(?:#(?![!#]|include|define|ifn?def|pragma)|//|-- |;;|% )[^\r\n]*+)"
)
_HEADING = regex.compile(r"(?:\A|\n\r?\n)\K#++ \p{Lu}[^\r\n]*+(?=\r?\n\r?\n\S)")
_SENTENCE_LINE = regex.compile(r"(?m)^\p{Lu}\p{Ll}*+(?: \p{L}++){3}[^\n\\]*+$")
_WORDS = regex.compile(r"\p{L}{2}[,:]? \p{L}{2}")
_SIGN = regex.compile(r"[^\w\s]")
_LEAD_IN = regex.compile(r"(?:[-*] |\d++\. )?\p{Lu}[\p{L}\d ,'’-]*+[:?] ++(?=\S++ )")
# Most texts are one line that begins as prose does, and has none of the signs of code.
_PLAIN = regex.compile(
    r"""["“]?(?:\p{Lu}\p{Ll}*+\b(?![-.(]|(?<=Select|Traceback|Dim|Sub) )|\p{Lo})"""
    r"""(?:[^\n`{\[<\\$=;:?]++|[:?](?! (?:[a-z]|[A-Z]{3})))*+"""
)


class _Line(NamedTuple):
    start: int
    end: int
    indent: int
    score: int


def find(text: str, has_plurals: bool = False) -> list[Mark]:
    """Mark each block as a break. The lines of an ICU plural look like code, and are not."""
    if _PLAIN.fullmatch(text):
        return []
    marks = list(_delimited(text))
    if has_plurals:
        return marks
    bare = overwrite(text, [(mark.start, mark.end, BLANK) for mark in marks])
    blocks, headings = _blocks(bare), [each.span() for each in _HEADING.finditer(bare)]
    # A `# Title` alone between lines of code is a heading if the text has others, or else in doubt.
    inside = [len(_HEADING.findall(bare, each.start, each.end)) for each in blocks]
    if 0 < sum(inside) < len(headings):
        return outermost(marks + _blocks(overwrite(bare, [(a, b, WALL) for a, b in headings])))
    pairs = zip(blocks, inside, strict=True)
    return outermost(marks + [one._replace(in_doubt=one.in_doubt or n > 0) for one, n in pairs])


def _blocks(text: str) -> list[Mark]:
    bare = _REMARK.sub(lambda remark: remark[0][:2].ljust(len(remark[0]), BLANK), text)
    return [mark for run in _runs(bare) if run for mark in _block(bare, run)]


def codes_by_line(lines: Sequence[str]) -> list[tuple[Code, ...]]:
    """For each line, its part of the blocks that span several lines."""
    text, starts = "\n".join(lines), [0, *accumulate(len(line) + 1 for line in lines)]
    codes: list[tuple[Code, ...]] = [() for _ in lines]
    for mark in find(text):
        first, last = bisect_right(starts, mark.start) - 1, bisect_left(starts, mark.end)
        for at in range(first, last) if last > first + 1 else ():
            start, end = max(0, mark.start - starts[at]), min(len(lines[at]), mark.end - starts[at])
            if start < end:
                codes[at] += (Code(start, end, "doubtful" if mark.in_doubt else "break"),)
    return codes


def _delimited(text: str) -> Iterator[Mark]:
    """Mark fences, tool calls, JSON and displayed formulas. Within a line, each is a placeholder."""
    for match in _DELIMITED.finditer(text):
        start = match.start()
        if match["math"] and _SENTENCE_LINE.search(match[0]):
            continue  # Two stray `$$`, far apart.
        is_inline = "\n" not in match[0] and text[start - 1 : start] != "\n"
        # A whole web page may be an example, or a page to translate.
        in_doubt = bool(match["page"] or match["bare"]) or _has_prose(match["unclosed"] or "")
        yield mark_of(match, "placeholder" if is_inline else "break")._replace(in_doubt=in_doubt)


def _has_prose(text: str) -> bool:
    return any(code_score(line) <= PROSE for line in _REMARK.sub("", text).split("\n"))


def _runs(text: str) -> Iterator[list[_Line]]:
    """The runs of lines between lines of prose."""
    run, margin = list[_Line](), len(text)
    for line in _lines(text):
        if line.score < 0 and line.indent > margin:  # It is indented under a line of code.
            run.append(line._replace(score=0))
        elif line.score > PROSE:
            run.append(line)
            margin = min(margin, line.indent) if line.score > 0 else margin
        else:
            yield run
            run, margin = [], len(text)
    yield run


def _lines(text: str) -> Iterator[_Line]:
    """The lines that are not empty. `Run this: ls -l` is a line of prose and a line of code."""
    for match in _LINE.finditer(text):
        line, start, indent = match["text"], match.start("text"), len(match["indent"])
        if WALL in line:
            yield _Line(start, match.end(), 0, PROSE)
        elif (lead_in := _LEAD_IN.match(text, match.start(), match.end())) and (
            score := code_score(text[lead_in.end() : match.end()])
        ) >= CODE:
            yield _Line(start, lead_in.end(), 0, PROSE)
            yield _Line(lead_in.end(), match.end(), 0, score)
        else:
            yield _Line(start, match.end(), indent, code_score(line))


def _block(text: str, run: list[_Line]) -> Iterator[Mark]:
    """The part of a run from its first paragraph with a sign of code to its last."""
    signs = [place for place, line in enumerate(run) if line.score > 0]
    total = sum(run[place].score for place in signs)
    # Two weak signs are enough if no line is without one: `name: John`, then `age: 3`.
    if total < CODE and not len(run) == len(signs) > 1:
        return
    first, last = signs[0], signs[-1]
    while first > 0 and _is_attached(text, run[first - 1], run[first]):
        first -= 1
    while last + 1 < len(run) and _is_attached(text, run[last], run[last + 1]):
        last += 1
    # Without a clear sign of code, words side by side may be prose.
    is_weak = total < 2 * CODE or not _SIGN.search(text, run[first].start, run[last].end)
    is_weak = is_weak and max(line.score for line in run) <= CODE
    lines = run[first : last + 1]
    unsure = (line for line in lines if is_weak or (line.score <= 0 and not line.indent))
    in_doubt = any(_WORDS.search(text, line.start, line.end) for line in unsure)
    yield Mark(run[first].start, run[last].end, "break", is_code=True, in_doubt=in_doubt)


def _is_attached(text: str, line: _Line, following: _Line) -> bool:
    return text.count("\n", line.end, following.start) == 1 or following.indent > 0
