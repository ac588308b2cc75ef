"""Write a translation as Markdown, with the least escaping that still parses back to it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import NamedTuple

from .blocks import MarkdownBlock
from .dialects import WITH_JSX
from .inlines import PageParser
from .passages import CopyCode, Parts, Passage
from .pieces import Piece
from .spacing import InlineSequence, Spacing, emphasis_delimiters, fix_spacing, is_emphasis
from .templates import unmask

_BACKSLASH = r"\\(?=[!-/:-@\[-`{-~]|$)"
_SYNTAX = r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\{(?=[{%#:. ])|^[(:]|!$|#(?=\s*$)"
_SYNTAX += r"|[=^+%](?=[=^+%\[])|\^$|(?<![A-Za-z0-9]):(?=[\w+-]+:)"
_BACKTICK = "&#96;"  # A backslash-escaped backtick could still end a code span.
_BLOCK_START = re.compile(
    r"[#>+*=|-]|:(?=[-:\s])|\[(?=[ xX]\]|!)|([!?/])(?=\1\1)|\d{1,9}[.)](?=\s|$)"
)
# Before any other character, Python-Markdown and kramdown show the backslash.
_ESCAPABLE = "\\`*_{}[]()>#+-.!"


class _Style(NamedTuple):
    """One way to write a passage. `_STYLES` are tried in order, from plainest to safest."""

    escapes: str  # A pattern for the characters to escape.
    spacing: Spacing = "needed"
    alternate: bool = False  # Nested emphasis alternates between `*` and `_`.
    as_html: bool = False  # Write emphasis as tags, and escapes as entities.


_STYLES = (
    _Style(_BACKSLASH),
    _Style(_SYNTAX),
    _Style(_SYNTAX, "words"),
    _Style(_SYNTAX, "words", alternate=True),
    _Style(_SYNTAX, "all"),
    _Style(_SYNTAX, "all", alternate=True),
    _Style(r"[!-/:-@\[-`{-~]", "all", as_html=True),
)


@dataclass
class Serializer:
    """Writes one block's passages or, with `is_nested`, the passages nested in its codes."""

    block: MarkdownBlock
    parser: PageParser
    is_nested: bool = False
    add_anchors: Callable[[str], str] = str  # For a heading.

    def write(self, passage: Passage, parts: Parts, copy: CopyCode) -> str | None:
        line = InlineSequence([""], [])
        for part in parts:
            if isinstance(part, str):
                line.texts[-1] += part
            else:
                line.codes.append(part)
                line.texts.append("")
        # A nested passage is checked without its context, so always escape its syntax characters.
        for style in _STYLES[1:] if self.is_nested else _STYLES:
            arranged = fix_spacing(line, style.spacing)
            output = list(self._escaped_parts(passage, arranged, style))
            pairs = zip_longest(arranged.texts, (c.parsed_text for c in line.codes), fillvalue="")
            expected = _without_spaces(chain(*pairs))
            text = "".join(p if isinstance(p, str) else passage.view.source(p) for p in output)
            if self._reparse(text) == expected:
                text = "".join(p if isinstance(p, str) else copy(p) for p in output)
                text = text and self.add_anchors(text)
                # Even a doubled backslash would escape the `|` that ends the cell.
                return text + " " if self.block.kind == "cell" and text.endswith("\\") else text
        return None

    def write_description(self, passage: Passage, parts: Parts, copy: CopyCode) -> str | None:
        """Write an image's description. `![label]` becomes `![translation][label]`."""
        last = parts[-1]
        if isinstance(last, str) or last.kind != "break" or not last.label:
            return self.write(passage, parts, copy)
        text = self.write(passage, parts[:-1], copy)
        return text and f"{text}][{last.label}]"

    def write_title(self, passage: Passage, parts: Parts, copy: CopyCode) -> str:
        quote = passage.view.text[passage.run.body[-1].end]
        special = re.escape("()" if quote == ")" else quote)
        if self.block.kind == "cell":
            special += "|"
        text = re.sub(rf"[\\{special}]|&(?=#?\w+;)", r"\\\g<0>", "".join(map(str, parts)))
        return text.replace("`", _BACKTICK)

    def _escaped_parts(
        self, passage: Passage, line: InlineSequence, style: _Style
    ) -> Iterator[str | Piece]:
        """Yield the escaped text, and the pieces that are to be copied from the source."""
        escapes = passage.source_escapes()
        if self.block.kind == "cell":
            escapes.setdefault("|", "\\|")
        elif self.block.precedes_dashes or self.parser.dialect == "pandoc":  # It has verses.
            escapes["|"] = "&#124;"  # A backslash is not enough.
        if self.is_nested or self.block.kind == "title":
            escapes["`"] = _BACKTICK
        if self.block.in_brackets:
            escapes |= {"[": "\\[", "]": "\\]"}
        if self.parser.dialect in WITH_JSX:
            escapes = {"{": "\\{", "<": "&lt;"} | escapes
        special = re.compile("|".join([style.escapes, *map(re.escape, escapes)]))
        delimiters = emphasis_delimiters(line, passage.view.text, style.alternate)
        starts_line = self.block.starts_line and not self.is_nested
        line.texts[0] = line.texts[0].lstrip(" ")
        for text, code in zip(line.texts, [*line.codes, None], strict=True):
            source = passage.view.source(code) if code else ""
            text = text.lstrip(" ") if starts_line else text
            text = text.rstrip(" ") if code is None or source[:1].isspace() else text
            text = special.sub(lambda m: escapes.get(m[0]) or _escape(m[0], style.as_html), text)
            yield self._escape_line_start(text) if starts_line else text
            if code is None:
                break
            if starts_line and not text and self._may_begin_html(code, source, style):
                yield "&#32;"
            if is_emphasis(code) and style.as_html:
                yield f"</{code.name}>" if code.kind == "close" else f"<{code.name}>"
            elif is_emphasis(code):
                yield delimiters[code]
            else:
                yield f"][{code.label}]" if code.label else code
            if code.attribute_list and (is_emphasis(code) or code.label):
                yield code.attribute_list
            starts_line = source.rstrip(" \t").endswith("\n")

    def _may_begin_html(self, code: Piece, source: str, style: _Style) -> bool:
        """Whether `code` would start an HTML block at a line's start: a comment, or a Vue component."""
        if code.is_component and self.parser.dialect not in WITH_JSX:
            began_line = self.block.view.text[code.start - 1 : code.start] in "\n"
            return code.kind != "break" and not began_line
        return code.kind == "placeholder" and source.startswith("<") and style.spacing != "needed"

    def _escape_line_start(self, text: str) -> str:
        if match := _BLOCK_START.match(text):
            return match[0][:-1] + _escape(match[0][-1]) + text[match.end() :]
        is_title = self.block.follows_definition and text.startswith(('"', "'", "("))
        return _escape(text[0]) + text[1:] if is_title else text

    def _reparse(self, text: str) -> str | None:
        """What `text` parses as, or None if it would no longer be one block of the same kind."""
        if not self.is_nested:
            frame = "{}" if self.block.starts_line else "# {} #"
            frame = {"heading": "# {}", "underlined": "{}\n---"}.get(self.block.kind, frame)
            tokens = replace(self.parser, references={}).blocks(frame.format(text))
            is_one_block = len(tokens) == 3 and unmask(tokens[1].content) == text
            if not is_one_block or (tokens[0].tag == "p") != (frame == "{}"):
                return None
        return _without_spaces(piece.parsed_text for piece in self.parser.inline(text).pieces)


def _escape(character: str, as_entity: bool = False) -> str:
    if character in _ESCAPABLE and not as_entity:
        return "\\" + character
    return {"<": "&lt;", "&": "&amp;", '"': "&quot;"}.get(character, f"&#{ord(character)};")


def _without_spaces(texts: Iterable[str]) -> str:
    return "".join("".join(texts).split())
