"""What the subtitle formats share: writing an utterance's translation back into its lines."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import TextIO

from ...text.edits import splice
from ...text.message import Message
from ...text.restoring.projection import Span
from ...text.translation import Translation
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ..document import Block, Document
from .cues import Cue, Fragment, Token
from .cuts import cuts, share
from .utterances import Utterance, spoken, utterances

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1b\x7f]")
_BLANK = re.compile(r"[^\S\xa0\u202f\u3000]+")


class Subtitles(Document, ABC):
    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self._cues = list(self.cues([match.span(1) for match in _LINE.finditer(text)]))
        self._language: str | None = None

    def settle(self, source_lang: str | None, target_lang: str | None) -> None:
        self._language = source_lang
        vars(self).pop("utterances", None)

    @cached_property
    def utterances(self) -> list[Utterance]:
        return utterances(self._cues, self._language)

    @abstractmethod
    def cues(self, lines: list[Span]) -> Iterator[Cue]:
        """From the range of each of the file's lines."""

    @abstractmethod
    def escape(self, text: str) -> str:
        """Text that a player will show, and take for nothing else."""

    def error(self, index: int, reason: str) -> PenaltyBeamError:
        return PenaltyBeamError(f"{self.name}, line {index + 1}: {reason}.")

    def messages(self) -> Iterator[Message]:
        return (utterance.message for utterance in self.utterances)

    def blocks(self) -> Iterator[Block]:
        needs: dict[Cue, dict[int, None]] = defaultdict(dict)
        for number, utterance in enumerate(self.utterances):
            for fragment in utterance.fragments:
                needs[fragment.cue][number] = None
        for cue in self._cues:
            if shown := [token for token in cue.tokens if token.kind != "newline"]:
                words = "".join(" " if one.kind == "newline" else one.text for one in cue.tokens)
                message = Message(words.strip(), markup=False, place=cue.place)
                yield Block(shown[0].start, shown[-1].end, "cue", message, tuple(needs[cue]))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        changes = []
        for utterance in self.utterances:
            result = next(results)
            if (result.text, result.codes) != (utterance.message.text, utterance.message.codes):
                changes += self._changes(utterance, result.message)
        changes.sort()
        for place, ((_, last, before), (start, end, text)) in enumerate(pairwise(changes), 1):
            if start == last and before.endswith(("。", "！", "？")):  # These hold their own space.
                changes[place] = start, end, text.lstrip(" ")
        out.write(splice(self.text, changes))

    def _changes(self, utterance: Utterance, translation: Message) -> list[tuple[int, int, str]]:
        text, tags = _bare(translation, utterance.tags)
        if not text.strip():  # No cue is left empty.
            return []
        cues = [list(lines) for _, lines in groupby(utterance.fragments, lambda each: each.cue)]
        places, changes = cuts(text), []
        lengths = [[len(fragment.text) for fragment in lines] for lines in cues]
        spans = share(text, (0, len(text)), places, list(map(sum, lengths)))
        for index, lines in enumerate(cues):
            # With fewer words than cues, the last word stays on the screen.
            shares = share(text, spans[min(index, len(spans) - 1)], places, lengths[index])
            for number, fragment in enumerate(lines):
                start, end = shares[number] if number < len(shares) else (0, 0)
                if start == end and fragment.newline:
                    changes.append((fragment.newline.start, fragment.newline.end, ""))
                span = start, start + len(text[start:end].rstrip())
                line = self._line(fragment, utterance, text, span, tags, places)
                changes.append((fragment.tokens[0].start, fragment.tokens[-1].end, line))
        return changes

    def _line(
        self,
        fragment: Fragment,
        utterance: Utterance,
        text: str,
        span: Span,
        tags: list[tuple[int, Span, Token]],
        places: list[int],
    ) -> str:
        (start, end), (first, last) = span, spoken(fragment)
        # A pair that runs over a cut is closed before it and opened again after it.
        moved = [
            (min(max(at, start), end), token)
            for at, wrapped, token in tags
            if max(wrapped[0], start) < min(wrapped[1], end)
        ]
        # A tag that stays, such as a karaoke time, keeps its place in proportion.
        stops = [start, *places[bisect_left(places, start + 1) : bisect_left(places, end)], end]
        staying, read, length = [], 0, len(fragment.text)
        for token in fragment.tokens[first:last]:
            read += len(token.text)
            if not token.text and token not in utterance.moving:
                ideal = start + (end - start) * min(1, read / length)
                staying.append((stops[_nearest(stops, ideal)], token))
        texts, at = [], start
        for place, token in _merged(moved, staying):
            texts += [self.escape(text[at:place]), self._written([token])]
            at = max(at, place)
        before, after = (
            self._written([token for token in edge if token not in utterance.moving])
            for edge in (fragment.tokens[:first], fragment.tokens[last + 1 :])
        )
        return before + "".join(texts) + self.escape(text[at:end]) + after

    def _written(self, tokens: list[Token]) -> str:
        return "".join(self.text[token.start : token.end] for token in tokens)


def _bare(translation: Message, tags: list[Token]) -> tuple[str, list[tuple[int, Span, Token]]]:
    """Its text on one line, and for each tag its place and the span that its pair wraps."""
    texts: list[str] = []
    found: list[tuple[int, Span, Token]] = []
    opened, length = [], 0
    for part in translation.parts():
        if isinstance(part, str):
            part = _BLANK.sub(" ", _CONTROL.sub("", part))
            if part := part if texts and texts[-1][-1] != " " else part.lstrip():
                texts.append(part)
                length += len(part)
        elif tags[part].kind == "open":
            opened.append(len(found))
            found.append((length, (0, 0), tags[part]))
        else:
            start, _, token = found[index := opened.pop()]
            found[index] = (start, (start, length), token)
            found.append((length, (start, length), tags[part]))
    return "".join(texts).rstrip(), found


def _nearest(stops: list[int], ideal: float) -> int:
    after = min(bisect_left(stops, ideal), len(stops) - 1)
    return after - (after > 0 and ideal - stops[after - 1] <= stops[after] - ideal)


def _merged(
    moved: list[tuple[int, Token]], staying: list[tuple[int, Token]]
) -> Iterator[tuple[int, Token]]:
    """A tag that stays waits until the pairs have closed, so that it crosses none."""
    depth, waiting = 0, staying[::-1]
    for place, token in moved:
        while not depth and waiting and waiting[-1][0] <= place:
            yield waiting.pop()
        depth += 1 if token.kind == "open" else -1
        yield place, token
    yield from reversed(waiting)
