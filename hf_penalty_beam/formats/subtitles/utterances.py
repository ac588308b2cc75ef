"""Gather the fragments of each sentence, over lines and cues, into one message."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import regex

from ...text.message import Kind, Message
from ...text.segmenting.sentences import ends_sentence
from ...utils.languages import UNSPACED
from .cues import Cue, CueToken, Fragment, fragments

_MAX_PAUSE = 1.5  # Seconds.
_MAX_CUES = 6
# Without punctuation the sentence ends are guesses, and longer passages drift more out of sync.
_MAX_UNPUNCTUATED_CUES = 3
_MAX_LINES = 18
_MAX_OVERLAP = 0.2  # Seconds. Cues that overlap for longer are taken to have different speakers.
_UNSPACED = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uffef]{{2}}")


class Utterance:
    """One sentence, as a message, with the fragments that it was gathered from.

    A pair of tags around only some of its words is part of the message, and moves with those words.
    Every other tag stays in its fragment.
    """

    def __init__(self, run: list[Fragment]) -> None:
        self.fragments = run
        self.moving_tags = set(_moving_tags(run))
        self.tags = [token for each in run for token in each.tokens if token in self.moving_tags]
        parts: list[str | tuple[str, Kind]] = []
        for index, fragment in enumerate(run):
            if index and not _UNSPACED.match(run[index - 1].text[-1] + fragment.text[0]):
                parts.append(" ")
            first, last = visible_range(fragment)
            for at, token in enumerate(fragment.tokens):
                if token in self.moving_tags and token.kind == "open":
                    parts.append((f"<{token.name}>", "open"))
                elif token in self.moving_tags:
                    parts.append((f"</{token.name}>", "close"))
                elif first <= at <= last:
                    parts.append(token.text)
        self.message = Message.join(parts, place=run[0].cue.place)


def visible_range(fragment: Fragment) -> tuple[int, int]:
    """The indices of a fragment's first and last tokens with visible text."""
    shown = [at for at, token in enumerate(fragment.tokens) if token.text.strip()]
    return shown[0], shown[-1]


def utterances(cues: Iterable[Cue], language: str | None) -> list[Utterance]:
    runs: list[list[Fragment]] = []
    latest: dict[str | Cue, list[Fragment]] = {}
    shown: dict[str | Cue, list[Fragment]] = {}
    for cue in cues:
        track, lines = cue if cue.track is None else cue.track, list(fragments(cue, language))
        rolled = _rolled_up(shown.get(track, []), lines)
        for fragment, repeat in zip(rolled, lines, strict=False):
            fragment.repeats.append(repeat)
        shown[track] = rolled + lines[len(rolled) :]
        for fragment in lines[len(rolled) :]:
            if not (run := latest.get(track)) or not _continues(run[-1], fragment, language):
                runs.append(run := [])
            run.append(fragment)
            latest[track] = run
    parts = (part for run in runs for part in _split_long_run(run, language))
    return [Utterance(_without_ellipses(part)) for part in parts]


def _rolled_up(before: list[Fragment], after: list[Fragment]) -> list[Fragment]:
    """The last fragments of one cue, if the next begins with them, as rolling captions do."""
    old, new = [each.text for each in before[-_MAX_LINES:]], [each.text for each in after]
    count = max(n for n in range(len(old) + 1) if old[len(old) - n :] == new[:n])
    return before[len(before) - count :]


def _continues(before: Fragment, after: Fragment, language: str | None) -> bool:
    if before.ends_turn or after.begins_turn or before.speaker != after.speaker:
        return False
    pause = after.cue.start - before.cue.end
    is_near = after.cue is before.cue or -_MAX_OVERLAP <= pause <= _MAX_PAUSE
    return is_near and not ends_sentence(before.text, after.text, language)


def _split_long_run(run: list[Fragment], language: str | None) -> Iterator[list[Fragment]]:
    """Split a run of fragments that has too many cues or lines for one utterance."""
    cues = [list(lines) for _, lines in groupby(run, lambda fragment: fragment.cue)]
    is_sentence = len(cues) <= _MAX_CUES and ends_sentence(run[-1].text, "", language)
    size = _MAX_CUES if is_sentence else _MAX_UNPUNCTUATED_CUES
    for start in range(0, len(cues), size):
        part = [fragment for lines in cues[start : start + size] for fragment in lines]
        yield from (part[at : at + _MAX_LINES] for at in range(0, len(part), _MAX_LINES))


def _without_ellipses(run: list[Fragment]) -> list[Fragment]:
    """Leave out the ellipses that only mark a sentence as continuing in the next cue."""
    trimmed = []
    for index, fragment in enumerate(run):
        (first, last), tokens = visible_range(fragment), fragment.tokens
        is_first = index > 0 and run[index - 1].cue is not fragment.cue
        is_last = index + 1 < len(run) and run[index + 1].cue is not fragment.cue
        end = last if is_last and tokens[last].text in ("...", "…") else None
        start = first + 1 if is_first and tokens[first].text in ("...", "…") else 0
        trimmed.append(replace(fragment, tokens=tokens[start:end]))
    return trimmed


def _moving_tags(run: list[Fragment]) -> Iterator[CueToken]:
    """The pairs of tags that have at least one end between a fragment's words."""
    for _, lines in groupby(run, lambda fragment: fragment.cue):
        opened: list[tuple[CueToken, bool]] = []
        for fragment in lines:
            first, last = visible_range(fragment)
            for at, token in enumerate(fragment.tokens):
                is_inside = first < at < last
                if token.kind == "open":
                    opened.append((token, is_inside))
                elif token.kind == "close" and opened and opened[-1][0].name == token.name:
                    partner, was_inside = opened.pop()
                    if is_inside or was_inside:
                        yield from (partner, token)
