"""Write placeholders, tags, line breaks and access keys into a translation of the bare text."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import regex

from ...utils.languages import UNSPACED
from ..marks import PlacedMark
from ..masking import PLACEHOLDER_NAME
from ..message import Code, Message, concatenate
from .projection import split_words

_WIDE_MARKS = tuple("，。、；：！？（）")  # Full-width marks include their own spacing.
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")
# A line should end at a space or between Chinese words, so that the next starts with a word.
_GAPS = [
    regex.compile(rf"(?<=\S) (?=[\p{{L}}(\"“„])|(?<=[{UNSPACED}，。、；：])(?=[{UNSPACED}])"),
    regex.compile(rf"(?<=\S) (?=\S)|(?<=[{UNSPACED}，。、；：])(?=\w)|(?<=\w)(?=[{UNSPACED}])"),
]
_NO_ALPHABET = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_UNSPACED_PAIR = regex.compile(f"[{UNSPACED}]{{2}}")
# Codes that would absorb a following letter: `$name`, `@name`, an address.
_OPEN_ENDED = regex.compile(r"(?:[$@#:\\](?!\d)|[a-z]++://).*\w")
_LABEL_END = regex.compile(r"(?r)[\s.…:：。?？!！]*+")
_SPACE = Message(" ")


class MarkText(NamedTuple):
    """A mark, with the text to write for it in the translation."""

    placed: PlacedMark
    content: Message


class Assembly:
    """A translation under construction. Each character has a cell, so edits do not shift offsets."""

    def __init__(self, text: str, escapes: dict[str, str]) -> None:
        self.text, self.cells = text, [*(map(escapes.get, text, text) if escapes else text), ""]
        self.inserted: dict[int, list[MarkText]] = defaultdict(list)  # By the cell they precede.

    def add_tags(self, tags: Sequence[tuple[int, MarkText]]) -> None:
        for at, (placed, content) in tags:
            opens = placed.mark.role == "open"
            before, after = self.text[at - 1 : at], self.text[at : at + 1]
            inside, outside = (after, before) if opens else (before, after)
            # Markdown does not treat these as emphasis if a letter touches them from outside.
            needs_boundary = content.text[0] == "_" or _PUNCTUATION.match(inside)
            if needs_boundary and outside.isalnum() and not content.text.strip("*_~"):
                content = concatenate([_SPACE, content] if opens else [content, _SPACE])
            self.inserted[at].append(MarkText(placed, content))

    def add_placeholders(self, by_name: dict[str, MarkText]) -> None:
        text, cells = self.text, self.cells
        for name in PLACEHOLDER_NAME.finditer(text) if by_name else ():
            (start, end), one = name.span(), by_name[name[0]]
            self.inserted[start].append(one)
            cells[start:end] = [""] * (end - start)
            # Remove the spaces that surround a name only because it looks like an English word.
            word = one.content.text
            before, after = text[max(0, start - 2) : start], text[end : end + 2]
            if before[-1:] == " " and (one.placed.joined_left or _is_tight(before[:-1], word[:1])):
                cells[start - 1] = ""
            if after[:1] == " " and (one.placed.joined_right or _is_tight(after[1:], word[-1:])):
                cells[end] = ""

    def separate_codes_from_words(self, source: str) -> None:
        """Keep the translation's own characters from joining a code, or from quoting it."""
        text, cells = self.text, self.cells
        for at, written in self.inserted.items():
            first, (placed, last) = written[0].content.text, written[-1]
            # In ICU's and Java's messages, `d'{name}` would show the braces and no name.
            if text[at - 1 : at] == "'" and first.startswith(("{", "<", "#")):
                is_elision = text[at - 2 : at - 1].isalpha()
                if is_elision or "'" + first not in source:
                    cells[at - 1] = "’" if is_elision else "‘"
                    if not is_elision and (closing := text.find("'", at)) > 0:
                        cells[closing] = "’"
            name = PLACEHOLDER_NAME.match(text, at) if placed.mark.role == "placeholder" else None
            if name and not placed.joined_right and _OPEN_ENDED.fullmatch(last.text):
                following = "".join(cells[name.end() : name.end() + 2])[:1]
                # Vue's `@:key` would absorb even a comma.
                is_link = (
                    last.text[:2] in ("@:", "@.") and not source[placed.mark.end :][:1].strip()
                )
                if following.isalnum() or (is_link and following.strip()):
                    cells[at] = " "

    def add_spaces(self, spaces: Sequence[MarkText], source: str) -> None:
        """Put each line break or no-break space beside its number, or at the same relative position."""
        text, places = self.text, list[int]()
        ends = {end for _, end in split_words(text)}
        for pattern in _GAPS:
            if len(places) < len(spaces):
                places = [gap.start() for gap in pattern.finditer(text) if gap.start() in ends]
        for left, one in zip(range(len(spaces) - 1, -1, -1), spaces, strict=True):
            if places:
                wanted = _counterpart(one, source, text)
                at = min(places[: max(1, len(places) - left)], key=lambda at: abs(at - wanted))
                places = places[places.index(at) + 1 :]
                if text[at] == " ":
                    self.cells[at] = ""
                closing = sum(other.placed.mark.role == "close" for other in self.inserted[at])
                self.inserted[at].insert(closing, one)
            elif not one.content.text.isspace():
                self.inserted[len(text)].append(one)

    def add_access_key(self, sign: str, key: str) -> None:
        """Put `sign` before the same letter, or else before the first. Chinese gets `(&O)`."""
        text = PLACEHOLDER_NAME.sub(lambda name: "0" * len(name[0]), self.text)
        letter = regex.escape(key)
        patterns = [rf"(?i)\b{letter}", f"(?i){letter}", "[A-Za-z]", r"\p{L}"]
        for pattern in patterns if not _NO_ALPHABET.search(text) else ():
            if (found := regex.search(pattern, text)) and self.cells[found.start()]:
                self.cells[found.start()] = sign + found[0]
                return
        at = _LABEL_END.match(text).start()
        self.cells[at] = f"({sign}{key.upper()}){self.cells[at]}"

    def message(self) -> Message:
        """The finished translation, with its codes in the order of the source's codes."""
        parts, codes, done, size = [], [], 0, 0
        for at in sorted(self.inserted):
            parts.append("".join(self.cells[done:at]))
            done, size = at, size + len(parts[-1])
            for placed, content in self.inserted[at]:
                for start, end, kind in content.codes:
                    codes.append((placed.mark.start, Code(size + start, size + end, kind)))
                parts.append(content.text)
                size += len(content.text)
        codes.sort(key=itemgetter(0))
        return Message("".join(parts + self.cells[done:]), tuple(map(itemgetter(1), codes)))


def _is_tight(neighbour: str, edge: str) -> bool:
    """Whether no space belongs between a character and the `edge` of a placeholder's text."""
    return neighbour in _WIDE_MARKS or bool(_UNSPACED_PAIR.match(neighbour + edge))


def _counterpart(space: MarkText, source: str, text: str) -> float:
    """The position in `text` that corresponds to a space in `source`."""
    at = space.placed.start
    if space.content.text.startswith("&"):
        before, after = source[:at].rpartition(" ")[2], source[at + 1 :].partition(" ")[0]
        for word, offset in ((before, len(before)), (after.rstrip(".,"), -1)):
            if len(word) > 0 and not word.islower() and (found := text.find(word)) >= 0:
                return found + offset
    return at / len(source) * len(text)
