"""Gather the fragments of each sentence, over lines and cues, into one message."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import regex

from ...text.message import Kind, Message
from ...text.segmenting.sentences import ends_sentence
from ...utils.languages import UNSPACED
from .cues import Cue, Fragment, Token, fragments

LONGEST_PAUSE = 1.5  # Seconds.
MOST_CUES = 6
CUES_IF_UNPUNCTUATED = 3  # A cut is a guess there, and words drift further in a longer passage.
_MOST_LINES = 18
_OVERLAP = 0.2  # Cues that are shown together for longer have different speakers.
_UNSPACED = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]{{2}}")


class Utterance:
    """A pair of tags around some of its words is in the message, and moves with them.

    Every other tag stays in its own fragment.
    """

    def __init__(self, run: list[Fragment]) -> None:
        self.fragments = run
        self.moving = set(_moving_tags(run))
        self.tags = [token for each in run for token in each.tokens if token in self.moving]
        parts: list[str | tuple[str, Kind]] = []
        for index, fragment in enumerate(run):
            if index and not _UNSPACED.match(run[index - 1].text[-1] + fragment.text[0]):
                parts.append(" ")
            first, last = spoken(fragment)
            for at, token in enumerate(fragment.tokens):
                if token in self.moving and token.kind == "open":
                    parts.append((f"<{token.name}>", "open"))
                elif token in self.moving:
                    parts.append((f"</{token.name}>", "close"))
                elif first <= at <= last:
                    parts.append(token.text)
        self.message = Message.join(parts, place=run[0].cue.place)


def spoken(fragment: Fragment) -> tuple[int, int]:
    """The indices of its first and last tokens that show."""
    shown = [at for at, token in enumerate(fragment.tokens) if token.text.strip()]
    return shown[0], shown[-1]


def utterances(cues: Iterable[Cue], language: str | None) -> list[Utterance]:
    runs: list[list[Fragment]] = []
    latest: dict[str | Cue, list[Fragment]] = {}
    for cue in cues:
        for fragment in fragments(cue, language):
            track = cue if cue.track is None else cue.track
            if not (run := latest.get(track)) or not _continues(run[-1], fragment, language):
                runs.append(run := [])
            run.append(fragment)
            latest[track] = run
    return [Utterance(_without_ellipses(part)) for run in runs for part in _bounded(run, language)]


def _continues(before: Fragment, after: Fragment, language: str | None) -> bool:
    if before.ends_turn or after.begins_turn or before.speaker != after.speaker:
        return False
    pause = after.cue.start - before.cue.end
    is_near = after.cue is before.cue or -_OVERLAP <= pause <= LONGEST_PAUSE
    return is_near and not ends_sentence(before.text, after.text, language)


def _bounded(run: list[Fragment], language: str | None) -> Iterator[list[Fragment]]:
    cues = [list(lines) for _, lines in groupby(run, lambda fragment: fragment.cue)]
    is_sentence = len(cues) <= MOST_CUES and ends_sentence(run[-1].text, "", language)
    size = MOST_CUES if is_sentence else CUES_IF_UNPUNCTUATED
    for start in range(0, len(cues), size):
        part = [fragment for lines in cues[start : start + size] for fragment in lines]
        yield from (part[at : at + _MOST_LINES] for at in range(0, len(part), _MOST_LINES))


def _without_ellipses(run: list[Fragment]) -> list[Fragment]:
    """Dots that only say that a sentence runs over two cues stay there, and are not translated."""
    trimmed = []
    for index, fragment in enumerate(run):
        (first, last), tokens = spoken(fragment), fragment.tokens
        is_first = index > 0 and run[index - 1].cue is not fragment.cue
        is_last = index + 1 < len(run) and run[index + 1].cue is not fragment.cue
        end = last if is_last and tokens[last].text in ("...", "…") else None
        start = first + 1 if is_first and tokens[first].text in ("...", "…") else 0
        trimmed.append(replace(fragment, tokens=tokens[start:end]))
    return trimmed


def _moving_tags(run: list[Fragment]) -> Iterator[Token]:
    for _, lines in groupby(run, lambda fragment: fragment.cue):
        opened: list[tuple[Token, bool]] = []
        for fragment in lines:
            first, last = spoken(fragment)
            for at, token in enumerate(fragment.tokens):
                is_inside = first < at < last
                if token.kind == "open":
                    opened.append((token, is_inside))
                elif token.kind == "close" and opened and opened[-1][0].name == token.name:
                    partner, was_inside = opened.pop()
                    yield from (partner, token) if is_inside or was_inside else ()
