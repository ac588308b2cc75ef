"""The base class of subtitle formats, which writes each utterance's translation back into its lines."""

import html
import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import ClassVar, TextIO

from ...text.edits import splice
from ...text.message import Message, in_sequence
from ...text.restoring.projection import Span
from ...text.translation import Translation
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ..document import Block, Document
from .cues import Cue, CueToken, Fragment, parse_seconds
from .line_breaks import break_points, split_in_proportion
from .utterances import Utterance, utterances, visible_range

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1b\x7f]")
_BLANK = re.compile(r"[^\S\xa0\u202f\u3000]+")


class Subtitles(Document, ABC):
    # Matches a cue's tokens. Its groups are `newline`, `voice`, the `name` of a paired tag, the
    # `close` of such a tag that ends its pair, and any other `tag`. The rest is text.
    token_pattern: ClassVar[re.Pattern[str]]

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name = text, name
        self.lines = [match.span(1) for match in _LINE.finditer(text)]
        self._cues = list(self.cues([text[start:end] for start, end in self.lines]))
        self._language: str | None = None

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        self._language = source_lang
        vars(self).pop("utterances", None)

    @cached_property
    def utterances(self) -> list[Utterance]:
        return utterances(self._cues, self._language)

    @abstractmethod
    def cues(self, texts: list[str]) -> Iterator[Cue]:
        """Parse the cues, given the text of each line of the file."""

    def unescape(self, token: str) -> str:
        return html.unescape(token)

    @abstractmethod
    def escape(self, text: str) -> str:
        """Escape `text`, so that a player shows it and does not read it as markup."""

    def tokens(self, start: int, end: int) -> Iterator[CueToken]:
        for match in self.token_pattern.finditer(self.text, start, end):
            if match["newline"]:
                yield CueToken(*match.span(), "newline")
            elif (voice := match.groupdict().get("voice")) is not None:
                yield CueToken(*match.span(), "voice", name=voice.strip())
            elif name := match["name"]:
                is_opening = match["close"] is None
                yield CueToken(*match.span(), "open" if is_opening else "close", name=name.lower())
            elif match["tag"]:
                yield CueToken(*match.span(), "tag")
            else:
                yield CueToken(*match.span(), "text", self.unescape(match[0]))

    def timed_cue(self, number: int | str, timing: re.Match[str], at: int, last: int) -> Cue:
        """The cue whose `timing` is on the line `at`, and whose text ends on the line `last`."""
        tokens = list(self.tokens(self.lines[at + 1][0], self.lines[last][1])) if last > at else []
        return Cue(f"cue {number}", parse_seconds(timing[1]), parse_seconds(timing[2]), tokens)

    def error(self, index: int, reason: str) -> PenaltyBeamError:
        return PenaltyBeamError(f"{self.name}, line {index + 1}: {reason}.")

    def messages(self) -> Iterator[Message]:
        return in_sequence(utterance.message for utterance in self.utterances)

    def blocks(self) -> Iterator[Block]:
        needs: dict[Cue, dict[int, None]] = defaultdict(dict)
        for number, utterance in enumerate(self.utterances):
            for fragment in utterance.fragments:
                for each in (fragment, *fragment.repeats):
                    needs[each.cue][number] = None
        for cue in self._cues:
            if shown := [token for token in cue.tokens if token.kind != "newline"]:
                words = "".join(" " if one.kind == "newline" else one.text for one in cue.tokens)
                message = Message(words.strip(), markup=False, place=cue.place)
                yield Block(shown[0].start, shown[-1].end, "cue", message, tuple(needs[cue]))

    def write(self, results: Iterator[Translation], out: TextIO, language: str | None) -> None:
        edits = []
        for utterance in self.utterances:
            result = next(results)
            if (result.text, result.codes) != (utterance.message.text, utterance.message.codes):
                edits += self._edits(utterance, result.message)
        edits.sort()
        for position, ((_, last, before), (start, end, text)) in enumerate(pairwise(edits), 1):
            # Full-width punctuation needs no space after it.
            if start == last and before.endswith(("。", "！", "？")):
                edits[position] = start, end, text.lstrip(" ")
        out.write(splice(self.text, edits))

    def _edits(self, utterance: Utterance, translation: Message) -> list[tuple[int, int, str]]:
        """The edits that put `translation` into the utterance's lines."""
        text, tags = _split_text_and_tags(translation, utterance.tags)
        if not text.strip():  # Keep the source rather than leave a cue empty.
            return []
        cues = [list(lines) for _, lines in groupby(utterance.fragments, lambda each: each.cue)]
        breaks, edits = break_points(text), []
        lengths = [[len(fragment.text) for fragment in lines] for lines in cues]
        cue_spans = split_in_proportion(text, (0, len(text)), breaks, list(map(sum, lengths)))
        for index, lines in enumerate(cues):
            # With fewer words than cues, the last word stays on the screen.
            cue_span = cue_spans[min(index, len(cue_spans) - 1)]
            line_spans = split_in_proportion(text, cue_span, breaks, lengths[index])
            for number, fragment in enumerate(lines):
                start, end = line_spans[number] if number < len(line_spans) else (0, 0)
                if start == end and fragment.newline:
                    edits.append((fragment.newline.start, fragment.newline.end, ""))
                span = start, start + len(text[start:end].rstrip())
                line = self._write_fragment(fragment, utterance, text, span, tags, breaks)
                edits.append((fragment.tokens[0].start, fragment.tokens[-1].end, line))
                for repeat in fragment.repeats:  # It may begin its cue, so it is never empty.
                    span = span if start < end else line_spans[-1]
                    line = self._write_fragment(repeat, utterance, text, span, [], breaks)
                    edits.append((repeat.tokens[0].start, repeat.tokens[-1].end, line))
        return edits

    def _write_fragment(
        self,
        fragment: Fragment,
        utterance: Utterance,
        text: str,
        span: Span,
        tags: list[tuple[int, Span, CueToken]],
        breaks: list[int],
    ) -> str:
        """A fragment's new source text: `span` of the translation, with the tags put back."""
        (start, end), (first, last) = span, visible_range(fragment)
        # A pair of tags that spans a line break is closed before it and opened again after it.
        moved = [
            (min(max(at, start), end), token)
            for at, wrapped, token in tags
            if max(wrapped[0], start) < min(wrapped[1], end)
        ]
        # A fixed tag, such as a karaoke time, keeps its relative position in the line.
        stops = [start, *breaks[bisect_left(breaks, start + 1) : bisect_left(breaks, end)], end]
        fixed, consumed, length = [], 0, len(fragment.text)
        for token in fragment.tokens[first:last]:
            consumed += len(token.text)
            if not token.text and token not in utterance.moving_tags:
                ideal = start + (end - start) * min(1, consumed / length)
                fixed.append((_nearest(stops, ideal), token))
        texts, at = [], start
        for position, token in _interleave_tags(moved, fixed):
            texts += [self.escape(text[at:position]), self._source_of([token])]
            at = max(at, position)
        before, after = (
            self._source_of([token for token in edge if token not in utterance.moving_tags])
            for edge in (fragment.tokens[:first], fragment.tokens[last + 1 :])
        )
        return before + "".join(texts) + self.escape(text[at:end]) + after

    def _source_of(self, tokens: list[CueToken]) -> str:
        return "".join(self.text[token.start : token.end] for token in tokens)


def _split_text_and_tags(
    translation: Message, tags: list[CueToken]
) -> tuple[str, list[tuple[int, Span, CueToken]]]:
    """The translation's text on one line and, for each tag, its offset and the span that its pair wraps."""
    texts: list[str] = []
    found: list[tuple[int, Span, CueToken]] = []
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
    """The stop that is nearest to `ideal`. A tie goes to the earlier one."""
    after = bisect_left(stops, ideal)
    return min(stops[max(0, after - 1) : after + 1], key=lambda stop: abs(stop - ideal))


def _interleave_tags(
    moved: list[tuple[int, CueToken]], fixed: list[tuple[int, CueToken]]
) -> Iterator[tuple[int, CueToken]]:
    """Interleave both lists of tags. A fixed tag is delayed until no pair is open around it."""
    depth, waiting = 0, fixed[::-1]
    for position, token in moved:
        while not depth and waiting and waiting[-1][0] <= position:
            yield waiting.pop()
        depth += 1 if token.kind == "open" else -1
        yield position, token
    yield from reversed(waiting)
