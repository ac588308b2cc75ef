"""Write a translation as Markdown, in the plainest spelling that parses back to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from .blocks import Block
from .dialects import WITH_JSX
from .inlines import Syntax
from .passages import Copy, Parts, Passage
from .pieces import Piece
from .spacing import Line, Spacing, arrange, is_emphasis, marks
from .templates import unmask

_BACKSLASH = r"\\(?=[!-/:-@\[-`{-~]|$)"
_SYNTAX = r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\{(?=[{%#:. ])|^[(:]|!$|#(?=\s*$)"
_SYNTAX += r"|[=^+%](?=[=^+%\[])|\^$|(?<![A-Za-z0-9]):(?=[\w+-]+:)"
_BACKTICK = "&#96;"  # Behind a backslash, it could still end a code span.
_BLOCK_START = re.compile(
    r"[#>+*=|-]|:(?=[-:\s])|\[(?=[ xX]\]|!)|([!?/])(?=\1\1)|\d{1,9}[.)](?=\s|$)"
)
# Python-Markdown and kramdown show a backslash that stands before any other sign.
_ESCAPABLE = "\\`*_{}[]()>#+-.!"


class _Style(NamedTuple):
    escapes: str
    spacing: Spacing = "needed"
    alternate: bool = False
    as_html: bool = False  # With tags for emphasis, and entities for signs.


_STYLES = (
    _Style(_BACKSLASH),
    _Style(_SYNTAX),
    _Style(_SYNTAX, "words"),
    _Style(_SYNTAX, "words", alternate=True),
    _Style(_SYNTAX, "all"),
    _Style(_SYNTAX, "all", alternate=True),
    _Style(r"[!-/:-@\[-`{-~]", "all", as_html=True),
)


@dataclass(frozen=True)
class Serializer:
    """For the passages of one block. With `is_inner`, for those that lie inside its codes."""

    block: Block
    syntax: Syntax
    is_inner: bool = False

    def write(self, passage: Passage, parts: Parts, copy: Copy) -> str | None:
        line = Line([""], [])
        for part in parts:
            if isinstance(part, str):
                line.texts[-1] += part
            else:
                line.codes.append(part)
                line.texts.append("")
        # An inner passage is checked alone, so nothing in it may pair with what is around it.
        for style in _STYLES[self.is_inner :]:
            arranged = arrange(line, style.spacing)
            draft = list(self._draft(passage, arranged, style))
            wanted = _bare("".join(_readings(arranged)))
            text = "".join(p if isinstance(p, str) else passage.view.source(p) for p in draft)
            if self._reading(text) == wanted:
                text = "".join(p if isinstance(p, str) else copy(p) for p in draft)
                # Even a doubled backslash hides the `|` that ends a cell.
                return text + " " * (self.block.kind == "cell" and text.endswith("\\"))
        return None

    def write_description(self, passage: Passage, parts: Parts, copy: Copy) -> str | None:
        """Of an image, which may end with the bracket of a label."""
        last = parts[-1]
        if isinstance(last, str) or last.kind != "break" or not last.label:
            return self.write(passage, parts, copy)
        text = self.write(passage, parts[:-1], copy)
        return text and f"{text}][{last.label}]"

    def write_title(self, passage: Passage, parts: Parts, copy: Copy) -> str:
        quote = passage.view.text[passage.run.body[-1].end]
        special = re.escape("()" if quote == ")" else quote) + "|" * (self.block.kind == "cell")
        text = re.sub(rf"[\\{special}]|&(?=#?\w+;)", r"\\\g<0>", "".join(map(str, parts)))
        return text.replace("`", _BACKTICK)

    def _draft(self, passage: Passage, line: Line, style: _Style) -> Iterator[str | Piece]:
        spellings = passage.spellings()
        if self.block.kind == "cell":
            spellings.setdefault("|", "\\|")
        elif self.block.precedes_rule:
            spellings["|"] = "&#124;"  # A backslash is not enough.
        if self.is_inner:
            spellings["`"] = _BACKTICK
        if self.block.in_brackets:
            spellings |= {"[": "\\[", "]": "\\]"}
        if self.syntax.dialect in WITH_JSX:
            spellings = {"{": "\\{", "<": "&lt;"} | spellings
        special = re.compile("|".join([style.escapes, *map(re.escape, spellings)]))
        chosen = marks(line, passage.view.text, style.alternate)
        starts_line = self.block.starts_line and not self.is_inner
        line.texts[0] = line.texts[0].lstrip(" ")
        for text, code in zip(line.texts, [*line.codes, None], strict=True):
            source = passage.view.source(code) if code else ""
            text = text.lstrip(" ") if starts_line else text
            text = text.rstrip(" ") if code is None or source[:1].isspace() else text
            text = special.sub(lambda m: spellings.get(m[0]) or _escaped(m[0], style.as_html), text)
            yield self._at_line_start(text) if starts_line else text
            if code is None:
                break
            if starts_line and not text and self._may_begin_html(code, source, style):
                yield "&#32;"
            if is_emphasis(code):
                yield (
                    f"<{'/' * (code.kind == 'close')}{code.name}>"
                    if style.as_html
                    else chosen[code]
                )
            else:
                yield f"][{code.label}]" if code.label else code
            if code.tail and (is_emphasis(code) or code.label):
                yield code.tail
            starts_line = source.rstrip(" \t").endswith("\n")

    def _may_begin_html(self, code: Piece, source: str, style: _Style) -> bool:
        """A comment does that at the start of a line, and in VitePress so does a component."""
        if code.is_component and self.syntax.dialect not in WITH_JSX:
            return (
                code.kind != "break"
                and self.block.view.text[code.start - 1 : code.start] not in "\n"
            )
        return code.kind == "placeholder" and source.startswith("<") and style.spacing != "needed"

    def _at_line_start(self, text: str) -> str:
        if match := _BLOCK_START.match(text):
            return match[0][:-1] + _escaped(match[0][-1]) + text[match.end() :]
        is_title = self.block.follows_definition and text.startswith(('"', "'", "("))
        return _escaped(text[0]) + text[1:] if is_title else text

    def _reading(self, text: str) -> str | None:
        """What `text` parses as, if it stays one block of its kind."""
        if not self.is_inner:
            frame = "{}" if self.block.starts_line else "# {} #"
            frame = {"heading": "# {}", "underlined": "{}\n---"}.get(self.block.kind, frame)
            tokens = replace(self.syntax, references={}).blocks(frame.format(text))
            if (
                len(tokens) != 3
                or unmask(tokens[1].content) != text
                or (tokens[0].tag == "p") != (frame == "{}")
            ):
                return None
        return _bare("".join(piece.reading for piece in self.syntax.inline(text).pieces))


def _escaped(sign: str, as_entity: bool = False) -> str:
    if sign in _ESCAPABLE and not as_entity:
        return "\\" + sign
    return {"<": "&lt;", "&": "&amp;", '"': "&quot;"}.get(sign, f"&#{ord(sign)};")


def _readings(line: Line) -> Iterator[str]:
    yield line.texts[0]
    for code, text in zip(line.codes, line.texts[1:], strict=True):
        yield code.reading + text


def _bare(text: str) -> str:
    return "".join(text.split())
