"""Cues, and the parts of their lines that are spoken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, dropwhile, groupby
from typing import Literal, NamedTuple

import regex

from ...text.segmenting.sentences import ends_sentence
from ...utils.languages import UNSPACED

CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,:]\d{1,6})?"
# What a format's pattern ends with, to read the text between its tags.
WORD = r"\s|\.+|\w+|."
_SOUND = r"(?:\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|【[^【】]*】):?"
_BRACKETS = set("[]()（）【】")
# A dash, `>>` or a note, or else a name in capitals, as `McCOY` is too. `-5` is a number.
_OPENER = regex.compile(r"(?:[-‐–—]++(?!\d)|>>+|[♪♫♬]+|#(?=\s))\s*")
_NAME = regex.compile(
    r"\p{Lu}(?:\p{Ll}{1,2}(?=\p{Lu}{2}))?[\p{Lu}\d .'#-]{0,30}(?: ?\([^()]{1,30}\))?:(?:\s+(?=.*?\p{Ll})|$)"
)
_NEW_TURN = regex.compile(
    rf"\p{{Lu}}[\w.'-]*(?: [\p{{Lu}}\d][\w.'-]*)?:\s|[{UNSPACED}]{{1,4}}[:：]"
)


class Token(NamedTuple):
    """A range of the file. `text` is unescaped. A pair's tags and a voice have a `name`."""

    start: int
    end: int
    kind: Literal["text", "newline", "open", "close", "voice", "tag"]
    text: str = ""
    name: str = ""


@dataclass(eq=False)
class Cue:
    """Times are in seconds. A sentence runs on only within a `track`, and None stands alone."""

    place: str
    start: float
    end: float
    tokens: list[Token]
    speaker: str = ""
    track: str | None = ""


@dataclass(eq=False)
class Fragment:
    """What one line holds of one sentence: its words, and the tags in and around them."""

    cue: Cue
    tokens: list[Token]
    speaker: str
    begins_turn: bool
    ends_turn: bool
    newline: Token | None  # The line break before it, if it begins a line of its cue.

    @property
    def text(self) -> str:
        return _text(self.tokens).strip()


def seconds(clock: str) -> float:
    whole, fraction = re.findall(r"((?:\d+:){1,2}\d+)\D?(\d*)", clock)[0]
    units = reversed(whole.split(":"))
    return sum(int(unit) * 60**power for power, unit in enumerate(units)) + float(f"0.{fraction}0")


def fragments(cue: Cue, language: str | None) -> Iterator[Fragment]:
    """Dashes, speakers' names, notes of music and a sound's brackets are in none, so they stay."""
    speaker, newline, begins_turn = cue.speaker, None, False
    for is_newline, line in groupby(cue.tokens, lambda token: token.kind == "newline"):
        if is_newline:
            *_, newline = line
            continue
        for tokens in _sentences(list(line), language):
            speaker = next((token.name for token in tokens if token.kind == "voice"), speaker)
            for label in (_OPENER, _NAME):
                if found := label.match(_text(tokens).lstrip()):
                    tokens, begins_turn = _after(tokens, found[0]), True
            notes = [at for at, token in enumerate(tokens) if token.text in ("♪", "♫", "♬")]
            is_sung = bool(notes) and not _text(tokens[notes[0] :]).strip("♪♫♬ ")
            tokens = tokens[: notes[0]] if is_sung else tokens
            if any(map(str.isalnum, text := _text(tokens).strip())):
                if is_sound := bool(regex.fullmatch(_SOUND, text)):
                    ends = [at for at, token in enumerate(tokens) if token.text in _BRACKETS]
                    tokens = tokens[ends[0] + 1 : ends[-1]]
                begins_turn = begins_turn or is_sound or bool(_NEW_TURN.match(text))
                yield Fragment(cue, tokens, speaker, begins_turn, is_sound or is_sung, newline)
                begins_turn = False
            newline = None


def _text(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


def _after(tokens: list[Token], label: str) -> list[Token]:
    tokens = list(dropwhile(lambda token: not token.text.strip(), tokens))
    ends = accumulate(len(token.text) for token in tokens)
    return tokens[next(at for at, end in enumerate(ends, 1) if end >= len(label)) :]


def _sentences(line: list[Token], language: str | None) -> Iterator[list[Token]]:
    """A line, cut after each sentence, after a sound that opens it, and before each voice."""
    text, start, begun, at = _text(line), 0, 0, 0
    for index, token in enumerate(line):
        before = text[max(begun, at - 60) : at]
        is_cut = token.kind == "voice" and bool(before.strip())
        if before and (token.text == " " or (token.text.isalnum() and before[-1] in "。！？")):
            is_sound = at - begun <= 60 and regex.fullmatch(rf"\W*?{_SOUND}", before)
            is_aside = before.endswith(("—", "--"))  # Only at a line's end does a dash break off.
            ends = not is_aside and ends_sentence(before, text[at : at + 40], language)
            is_cut = bool(is_sound) or ends
        if is_cut:
            yield line[start:index]
            start, begun = index, at
        at += len(token.text)
    yield line[start:]
