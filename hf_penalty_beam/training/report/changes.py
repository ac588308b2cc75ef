"""The lines that the penalties changed, with their faults marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import torch

from ...generation.scorers.coverage import attention_lacking
from ...models.vocabulary import vocabulary_of
from ...text.measures import WORD, Original, byte_length, repeated_spans
from ...text.message import Message
from ...text.segmenting.sentences import sentence_starts
from ...translation.nbest import NBest
from ...translation.translator import Translator
from ..metrics.scores import Grader
from ..reranking.choice import with_features

Marked = list[tuple[str, bool]]  # Runs of text, each with whether it is at fault.
_UNREAD = 0.8  # The share of a step's attention that a word lacks before it is marked.
_DROPPED = 0.45  # The same, for the mean of a sentence.
SHOWN = 25  # Lines at each end of the ranking.


@dataclass(frozen=True)
class Reading:
    """One system's translation of a line."""

    source: Marked  # Words that its attention passed over.
    output: Marked  # Repeats that the source does not have.
    flags: list[str]


@dataclass(frozen=True)
class Change:
    line: int
    gain: float  # In sentence BLEU or, without references, in flags cleared.
    plain: Reading
    ours: Reading
    reference: str | None


def readings(
    translator: Translator, sources: Sequence[str], outputs: Sequence[str]
) -> list[Reading]:
    """Mark `outputs`. The sources are searched again, to see where the attention went."""
    watching = translator.variant(with_features(translator.profile.replace(prior=translator.prior)))
    lines = (
        watching.nbest(sources)
        if translator.prior
        else [NBest(Message(one), [], False) for one in sources]
    )
    return [
        Reading(
            _runs(line.source.text, list(_unread(translator, line))),
            _runs(
                output,
                repeated_spans(output) if Original(line.source.text).extra_repeats(output) else [],
            ),
            translator.check.of_text(line.source, output, len(line.lists) > 1),
        )
        for line, output in zip(lines, outputs, strict=True)
    ]


def _unread(translator: Translator, line: NBest) -> Iterator[tuple[int, int]]:
    """The source's sentences that lack most of their attention, and its words that lack nearly all."""
    table = vocabulary_of(translator.prompting.tokenizer).source
    for request, best in zip(line.requests, line.best, strict=True):
        if best.coverage is None or not (segment := request.segment):
            continue
        text, ids, done = request.text, request.ids, segment.start
        offsets = table.offsets(ids, text, translator.prompting.span(ids))
        lacking = np.full(len(text), np.nan)
        is_text = torch.tensor([start < end for start, end in offsets])
        by_token = attention_lacking(torch.from_numpy(best.coverage[: len(ids)]), is_text).tolist()
        for (start, end), lack in zip(offsets, by_token, strict=True):
            lacking[start:end] = lack
        starts = sentence_starts(text, "en")
        sentences = list(pairwise([*starts, len(text)]))
        lacks = [
            np.nansum(lacking[start:end]) / max(1, len(text[start:end].strip()))
            for start, end in sentences
        ]
        # If the text shows that a sentence is missing, it is the one that was read least.
        is_missing = "dropped" in translator.check.of_text(Message(text), best.output)
        least = min(_DROPPED, max(lacks)) if is_missing else _DROPPED
        for (start, end), lack in zip(sentences, lacks, strict=True):
            is_dropped = len(starts) > 1 and lack >= least
            for word in WORD.finditer(text, start, end):
                at = line.source.text.find(
                    word[0], done, segment.end
                )  # A placeholder's name is not there.
                done = done if at < 0 else at + len(word[0])
                # Short words, such as `the`, always lack attention.
                is_unread = (
                    byte_length(word[0]) > 3 and lacking[slice(*word.span())].min() > _UNREAD
                )
                if at >= 0 and (is_dropped or is_unread):
                    yield at, done


def _runs(text: str, spans: Sequence[tuple[int, int]]) -> Marked:
    marked = {place for start, end in spans for place in range(start, end)}
    runs = groupby(enumerate(text), lambda item: item[0] in marked)
    return [("".join(character for _, character in run), is_marked) for is_marked, run in runs]


def find_changes(
    translator: Translator,
    sources: Sequence[str],
    plain: Sequence[str],
    ours: Sequence[str],
    grader: Grader | None,
) -> list[Change]:
    """The best and the worst changes, in that order."""

    def worth(line: int, text: str) -> float:
        if grader is not None:
            return grader.sentence_bleu(line, text)
        return -len(translator.check.of_text(Message(sources[line]), text))

    changed = [line for line in range(len(sources)) if plain[line] != ours[line]]
    gains = {line: worth(line, ours[line]) - worth(line, plain[line]) for line in changed}
    ranked = sorted(changed, key=lambda line: -gains[line])
    lines = ranked[:SHOWN] + ranked[SHOWN:][-SHOWN:]
    texts = [sources[line] for line in lines]
    before = readings(translator.variant(plain=True), texts, [plain[line] for line in lines])
    after = readings(translator, texts, [ours[line] for line in lines])
    return [
        Change(line + 1, gains[line], old, new, grader.references[line] if grader else None)
        for line, old, new in zip(lines, before, after, strict=True)
    ]
