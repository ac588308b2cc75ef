"""The blocks that site generators add to CommonMark, as rules for markdown-it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt, rules_block
from markdown_it.ruler import RuleOptionsType
from markdown_it.rules_block import StateBlock

from ...text.html_elements import BLOCKS, PREFORMATTED, word_set
from .dialects import WITH_JSX
from .tags import TAG
from .templates import BRACES, ENCLOSED

BlockRule = Callable[[StateBlock, int, int, bool], bool]

_ATTRIBUTES = r"(?:[ ]*+\{[^{}]*+\})?"
# Lines that are all syntax except for a title. After a `nests` marker comes an indented body.
_MARKERS = [
    re.compile(rf"(?:{pattern})[ \t]*+", re.X)
    for pattern in (
        r"""(?P<nests>!!!|\?\?\?\+?|===[!+]*+(?=[ ]++"))[ ]?[\w -]*+(?:"(?P<title>.*)")?""",
        r"(?P<nests>!!!|\?\?\?\+?)[ ][\w-]++[ ]++(?P<title>.*\S)",
        rf":{{2,}}+[ ]?[\w-]++\[(?P<title>.*)\]{_ATTRIBUTES}",
        rf":{{3,}}+[ ]*+[\w-]++[ ]++(?P<title>[^{{:].*?)(?<![ ]){_ATTRIBUTES}",
        r"/{3,}+[ ]*+(?:[\w-]++[ ]*+(?:\|[ ]*+(?:[<^\#].*|(?P<title>.*\S))?)?)?",
        r"\[![\w-]++\][-+]?(?:[ ]++(?P<title>.*\S))?",
        r"\*\[(?P<abbreviation>[^\]]++)\][ ]?:[ ]*+(?P<title>.*\S)?",
        r":{3,}+[ ]*+(?P<attributes>(?P<title>\{[^{}]*=[^{}]*+\}))[ :]*+",
        # Closing fences, includes, tables of contents, block attributes, and MyST's targets.
        rf":::.* | ::(?:[\w-]++{_ATTRIBUTES})? | <<<[ ].++ | ;*+-+8<-+[ ].++ | \[TOC\] | \([\w.:-]++\)=",
        r"\{(?:[ ]?[:.]|[ ]?\#\w|[ ]?[\w-]++=)[^{}]*+\}",
    )
]
_MARKERS_BY_DIALECT = {
    # A comment, a break between cells, the border of a card's header, and a field.
    "myst": [re.compile(r"(?:%.*|\+\+\+.*|\^\^\^|:\w[\w ]*+: ++(?P<title>.*\S))\s*+")],
    "pandoc": [re.compile(r"\| ++(?P<title>[^|]*[^|\s])\s*+|\\[a-z]++\s*+")],  # A verse, or LaTeX.
}
_GRID_TABLE = re.compile(r"\+[-=:][-=:+]{3,}+ *+(?:\n *+[|+].*+)++")
_ENCLOSED = re.compile(
    rf"(?:{ENCLOSED} | -+8<-+[ ]*+\n(?:[^\n]++\n)*?[ ]*+-+8<-+) [ ]*+(?:\{{[^{{}}\n]*+\}}|\(\w++\))?[ ]*+$",
    re.M | re.S | re.X,
)
_BLANK_LINE = re.compile(r"\n[ \t>]*+\n")
# An MDX import or export ends at a blank line, unless what follows is indented or a closing bracket.
_MODULE = re.compile(
    rf"(?:import|export)[\s{{*](?:[^\n{{`]++|{BRACES}|`[^`]*+`|[{{`]"
    r"|\n(?![ \t]*+\n)|\n\s*+(?<=[ \t])|\n\s*+(?=[)\]]))*+",
    re.S,
)
_TAGS = re.compile(rf"(?:(?:{TAG}|<!--(?:(?!<!--).)*?-->|{BRACES})[ \t]*+)++$", re.M | re.S)
_HOLDS_MARKDOWN = re.compile(r"""<\w++\s(?:[^<>]*?\s)?markdown(?!=["']?(?:0|off))\b""")
_OPENING = re.compile(r"<(\w++)")
_RAW_TEXT_TAG = re.compile(r"<(?:script|pre|style|textarea)[\s>]")
_OPTIONS_BORDER = re.compile(r"-{3,}+\s*+")
_DESCRIPTION = re.compile(r":[ \t]++(?=\S)")
# MyST's directives. The argument of these is a title, or the first words of the body.
_TITLED = word_set(
    "admonition attention caution danger error hint important note seealso tip todo warning"
    " aside margin sidebar topic rubric table list-table dropdown toggle card grid-item-card"
    " tab tab-item exercise proof theorem lemma corollary definition example remark"
)
# A directive that is not known to hold prose is kept whole, as code is.
_WITH_PROSE = _TITLED | word_set(
    "figure figure-md epigraph highlights pull-quote blockquote container div only grid grid-item"
    " tab-set card-carousel solution versionadded versionchanged versionremoved deprecated"
)
_DIRECTIVE = re.compile(
    r"(?P<fence>`{3,}+(?!.*`)|~{3,}+|:{3,}+) ?\{(?:prf:)?(?P<name>\w[\w:-]*+)\}"
    r"[ \t]*+(?P<title>.*\S)?[ \t]*+"
)
# An option, as `:name: value` or as Quarto's `#| name: value`. Readers see those with a `title`.
_OPTION = re.compile(
    r"""(?: (?::(?:alt|caption) | \#\|[ ](?:fig|tbl|lst)-(?:alt|cap)):[ ]++
            (?P<title>"(?!")(?:[^"\\]|\\["\\bfnrt]|\\u00[\da-fA-F]{2})*+" | \w(?:.*\S)?(?<!:))
        | :[\w-]++:.* | :[ ].* | \#\|.* )\s*+""",
    re.X,
)


def site_blocks(md: MarkdownIt) -> None:
    """A markdown-it plugin that adds these rules. They read the dialect from `env["dialect"]`."""
    ends_paragraph: RuleOptionsType = {"alt": ["paragraph", "reference"]}
    ends_quote: RuleOptionsType = {"alt": ["paragraph", "reference", "blockquote"]}
    ruler = md.block.ruler
    ruler.before("table", "enclosed", _enclosed_rule, ends_paragraph)
    ruler.before("table", "directive", _directive_rule, ends_paragraph)
    ruler.before("table", "marker", _marker_rule, ends_paragraph)
    ruler.before("table", "module", _module_rule)
    ruler.before("html_block", "description", _description_rule, ends_paragraph)
    ruler.at("html_block", _html_rule, ends_quote)
    ruler.at("list", _at_any_indent(rules_block.list_block), ends_quote)
    ruler.at("lheading", _at_any_indent(rules_block.lheading))
    ruler.at("paragraph", _at_any_indent(rules_block.paragraph))


def _text_start(state: StateBlock, line: int) -> int:
    return state.bMarks[line] + state.tShift[line]


def _match_line(state: StateBlock, line: int, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.fullmatch(state.src, _text_start(state, line), state.eMarks[line])


def _push_match(
    state: StateBlock, kind: str, line: int, end: int, match: re.Match[str] | None
) -> bool:
    """Push a token for the lines that `match` covers. False if there is no match, or it passes `end`."""
    after = line + 1 + match[0].rstrip().count("\n") if match else end + 1
    if after <= end:
        _push_lines(state, kind, line, after)
    return after <= end


def _push_lines(state: StateBlock, kind: str, line: int, after: int) -> None:
    token = state.push(kind, "", 0)
    token.map, token.content = [line, after], state.getLines(line, after, state.blkIndent, False)
    state.line = after


@contextmanager
def _container(state: StateBlock, kind: str, indent: int) -> Iterator[None]:
    outer = state.blkIndent, state.lineMax
    state.push(f"{kind}_open", "", 1)
    state.blkIndent = indent
    yield
    state.blkIndent, state.lineMax = outer
    state.push(f"{kind}_close", "", -1)


def _marker_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for a line that opens or closes an admonition, a tab or a similar container."""
    if state.src[_text_start(state, line)] not in "!?=:/[*<;-({%+^|\\" or state.is_code_block(line):
        return False
    markers = _MARKERS + _MARKERS_BY_DIALECT.get(state.env["dialect"], [])
    match = next(filter(None, (_match_line(state, line, each) for each in markers)), None)
    if not match or silent:
        return bool(match)
    groups = match.groupdict()
    kind = "tags" if groups.get("attributes") else "title"
    _push_marker(state, line, match, "abbreviation" if groups.get("abbreviation") else kind)
    if groups.get("nests"):
        _read_body(state, state.sCount[line] + 4, end)
    return True


def _push_marker(state: StateBlock, line: int, match: re.Match[str], kind: str) -> None:
    """Push a token for a line of syntax. Its `title` group, if any, is a block of that `kind`."""
    token, groups = state.push("marker", kind, 0), match.groupdict()
    token.map, token.content = [line, line + 1], groups.get("title") or ""
    token.info = groups.get("abbreviation") or ""
    token.markup = state.src[match.end("title") : match.end()] if token.content else ""
    state.line = line + 1


def _directive_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for a MyST directive: its argument, its options, and a body of prose or of code."""
    opening = None if state.is_code_block(line) else _match_line(state, line, _DIRECTIVE)
    if not opening or silent:
        return bool(opening)
    closing = re.compile(rf"{opening['fence']}+\s*+")
    for last in range(line + 1, end + 1):
        if last == end or (state.sCount[last] < state.blkIndent and not state.isEmpty(last)):
            end = last  # It is not closed, and ends with the block that holds it.
            break
        if _match_line(state, last, closing) and not state.is_code_block(last):
            break
    _push_marker(state, line, opening, "title" if opening["name"] in _TITLED else "source_code")
    if state.line < last and _match_line(state, state.line, _OPTIONS_BORDER):
        borders = (n for n in range(line + 2, last) if _match_line(state, n, _OPTIONS_BORDER))
        _push_lines(state, "code_block", line + 1, next(borders, last - 1) + 1)
    while state.line < last and (option := _match_line(state, state.line, _OPTION)):
        _push_marker(state, state.line, option, "option")
    if opening["name"] in _WITH_PROSE:
        _read_body(state, state.blkIndent, last)
    elif state.line < last:
        _push_lines(state, "code_block", state.line, last)
    state.line = min(last + 1, end)
    return True


def _read_body(state: StateBlock, indent: int, end: int) -> None:
    """Parse the next lines as a container's body, for as long as they are indented."""
    after = first = state.line
    while after < end and (state.isEmpty(after) or state.sCount[after] >= indent):
        after += 1
    with _container(state, "body", indent):
        state.lineMax = after  # No line continues a paragraph from outside the body.
        state.md.block.tokenize(state, first, after)
    state.line = after


def _description_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for a definition list's `: text` line."""
    match = _DESCRIPTION.match(state.src, _text_start(state, line), state.eMarks[line])
    if not match or state.is_code_block(line):
        return False
    if not silent:
        shift, count = state.tShift[line], state.sCount[line]
        indent = count + min(len(match[0].expandtabs(4)), 4)
        state.tShift[line], state.sCount[line] = shift + len(match[0]), indent
        with _container(state, "description", indent):
            state.md.block.tokenize(state, line, end)
        state.tShift[line], state.sCount[line] = shift, count
    return True


def _enclosed_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for a block of mathematics or code between an opening and a closing delimiter."""
    start = _text_start(state, line)
    match = None if state.is_code_block(line) else _ENCLOSED.match(state.src, start)
    if match and silent:
        # Inside a paragraph, `$$` may be the end of a formula rather than the start of one.
        is_whole = not (match[0][0] == "$" and _BLANK_LINE.search(match[0]))
        return is_whole and not match[0].lstrip("\\").startswith(("(", "{% raw"))
    if not silent and (table := _GRID_TABLE.match(state.src, start)):
        return _push_match(state, "code_block", line, end, table)  # Its cells have fixed widths.
    return _push_match(state, "enclosed", line, end, match)


def _module_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for MDX's `import` and `export`."""
    if state.env["dialect"] not in WITH_JSX or state.level:
        return False
    return _push_match(state, "module", line, end, _MODULE.match(state.src, state.bMarks[line]))


def _html_rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The rule for HTML. If an element may hold Markdown, only its line of tags is the block."""
    start, dialect = _text_start(state, line), state.env["dialect"]
    if state.src[start] not in "<{" or state.is_code_block(line):
        return False
    # After a tag that is not block-level, Python-Markdown still reads Markdown.
    tag = _OPENING.match(state.src, start)
    holds_markdown = (
        (dialect in WITH_JSX and not _RAW_TEXT_TAG.match(state.src, start))
        or (dialect == "mkdocs" and not (tag and tag[1].lower() in BLOCKS | PREFORMATTED))
        or _HOLDS_MARKDOWN.match(state.src, start)
    )
    if not holds_markdown:
        return rules_block.html_block(state, line, end, silent)
    is_expression = state.src[start] == "{" and dialect not in WITH_JSX
    match = None if is_expression else _TAGS.match(state.src, start)
    if silent or not _push_match(state, "tags", line, end, match):
        return silent and bool(match)
    if state.line < end and not state.isEmpty(state.line) and state.is_code_block(state.line):
        _read_body(state, state.sCount[state.line], end)  # Indented for layout, not as code.
    return True


def _at_any_indent(rule: BlockRule) -> BlockRule:
    """Run `rule` relative to the line's own indent in MDX, which has no indented code blocks."""

    def shifted(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        outer = state.blkIndent
        if state.env["dialect"] in WITH_JSX and not silent:
            state.blkIndent = state.sCount[line]
        found = rule(state, line, end, silent)
        state.blkIndent = outer
        return found

    return shifted
