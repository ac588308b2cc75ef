"""Cues, and the parts of their lines that are spoken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, dropwhile, groupby
from typing import Literal, NamedTuple

import regex

from ...text.segmenting.sentences import ends_sentence
from ...utils.languages import UNSPACED

CLOCK = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,:]\d{1,6})?"
# The last alternatives of each format's token pattern: the text between tags.
WORD = r"\s|\.+|\w+|."
_SOUND = r"(?:\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|【[^【】]*】):?"
_BRACKETS = set("[]()（）【】")
# A speaker's turn opens with a dash, `>>` or a music note, or with a name in capitals (or like
# `McCOY`). The dash of `-5` does not count.
_TURN_MARK = regex.compile(r"(?:[-‐–—]++(?!\d)|>>+|[♪♫♬]+|#(?=\s))\s*")
_SPEAKER_NAME = regex.compile(
    r"\p{Lu}(?:\p{Ll}{1,2}(?=\p{Lu}{2}))?[\p{Lu}\d .'#-]{0,30}(?: ?\([^()]{1,30}\))?:(?:\s+(?=.*?\p{Ll})|$)"
)
_NEW_TURN = regex.compile(
    rf"\p{{Lu}}[\w.'-]*(?: [\p{{Lu}}\d][\w.'-]*)?:\s|[{UNSPACED}]{{1,4}}[:：]"
)


class CueToken(NamedTuple):
    """A range of the file. `text` is unescaped. `name` is that of a paired tag or of a voice."""

    start: int
    end: int
    kind: Literal["text", "newline", "open", "close", "voice", "tag"]
    text: str = ""
    name: str = ""


@dataclass(eq=False)
class Cue:
    """One timed subtitle, in seconds. A sentence can continue only within a `track`, and not in None."""

    place: str
    start: float
    end: float
    tokens: list[CueToken]
    speaker: str = ""
    track: str | None = ""


@dataclass(eq=False)
class Fragment:
    """The part of one sentence that is on one line: its words, and the tags in and around them."""

    cue: Cue
    tokens: list[CueToken]
    speaker: str
    begins_turn: bool
    ends_turn: bool
    newline: CueToken | None  # The line break before it, if it begins a line of its cue.
    repeats: "list[Fragment]" = field(default_factory=list)  # As it rolls up in the next cues.

    @property
    def text(self) -> str:
        return _text(self.tokens).strip()


def parse_seconds(clock: str) -> float:
    whole, fraction = re.findall(r"((?:\d+:){1,2}\d+)\D?(\d*)", clock)[0]
    units = reversed(whole.split(":"))
    return sum(int(unit) * 60**power for power, unit in enumerate(units)) + float(f"0.{fraction}0")


def fragments(cue: Cue, language: str | None) -> Iterator[Fragment]:
    """The fragments of a cue.

    Dashes, speakers' names, music notes and the brackets of a sound belong to no fragment, and so are
    copied unchanged.
    """
    speaker, newline, begins_turn = cue.speaker, None, False
    for is_newline, line in groupby(cue.tokens, lambda token: token.kind == "newline"):
        if is_newline:
            *_, newline = line
            continue
        for tokens in _sentences(list(line), language):
            speaker = next((token.name for token in tokens if token.kind == "voice"), speaker)
            for label in (_TURN_MARK, _SPEAKER_NAME):
                if found := label.match(_text(tokens).lstrip()):
                    tokens, begins_turn = _without_label(tokens, found[0]), True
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


def _text(tokens: list[CueToken]) -> str:
    return "".join(token.text for token in tokens)


def _without_label(tokens: list[CueToken], label: str) -> list[CueToken]:
    """The tokens that follow `label`."""
    tokens = list(dropwhile(lambda token: not token.text.strip(), tokens))
    ends = accumulate(len(token.text) for token in tokens)
    return tokens[next(at for at, end in enumerate(ends, 1) if end >= len(label)) :]


def _sentences(line: list[CueToken], language: str | None) -> Iterator[list[CueToken]]:
    """Split a line after each sentence, after a leading sound such as `[music]`, and before a voice."""
    text, start, sentence_start, at = _text(line), 0, 0, 0
    for index, token in enumerate(line):
        before = text[max(sentence_start, at - 60) : at]
        is_boundary = token.kind == "voice" and bool(before.strip())
        if before and (token.text == " " or (token.text.isalnum() and before[-1] in "。！？")):
            is_sound = at - sentence_start <= 60 and regex.fullmatch(rf"\W*?{_SOUND}", before)
            # A dash ends a sentence only at the end of a line.
            is_aside = before.endswith(("—", "--"))
            ends = not is_aside and ends_sentence(before, text[at : at + 40], language)
            is_boundary = bool(is_sound) or ends
        if is_boundary:
            yield line[start:index]
            start, sentence_start = index, at
        at += len(token.text)
    yield line[start:]
