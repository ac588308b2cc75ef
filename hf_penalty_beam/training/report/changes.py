"""The lines that the penalties changed, with their faults marked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import torch

from ...generation.scorers.coverage import missing_attention
from ...models.vocabulary import vocabulary_of
from ...text.measures import WORD, byte_length, extra_repeats, repeated_spans
from ...text.message import Message
from ...text.segmenting.sentences import sentence_starts
from ...translation.nbest import NBest
from ...translation.translator import Translator
from ..metrics.scores import Grader
from ..reranking.choice import with_recorded_features

# Consecutive pieces of a text, each with whether it is highlighted.
Highlighted = list[tuple[str, bool]]
_WORD_DEFICIT = 0.8  # A word that lacks this share of one step's attention is highlighted.
_SENTENCE_DEFICIT = 0.45  # The same threshold for the mean over a sentence.
_CHANGES_SHOWN = 25  # How many of the best changes, and of the worst, the report shows.


@dataclass(frozen=True)
class MarkedTranslation:
    """One system's translation of a line, with its faults highlighted."""

    source: Highlighted  # Highlights the words that got too little attention.
    output: Highlighted  # Highlights the repeats that the source does not have.
    flags: list[str]


@dataclass(frozen=True)
class ChangedLine:
    """A line that plain search and the penalised search translate differently."""

    line: int
    gain: float  # In sentence BLEU or, without references, in flags cleared.
    plain: MarkedTranslation
    ours: MarkedTranslation
    reference: str | None


def mark_translations(
    translator: Translator, sources: Sequence[str], outputs: Sequence[str]
) -> list[MarkedTranslation]:
    """Highlight the faults of `outputs`. The sources are decoded again to record attention."""
    lines = [NBest(Message(source), [], False) for source in sources]
    if translator.prior:
        recording = with_recorded_features(translator.profile.replace(prior=translator.prior))
        lines = translator.variant(recording).nbest(sources)
    marked = []
    for line, output in zip(lines, outputs, strict=True):
        source = _highlight(line.source.text, _unattended_spans(translator, line))
        has_repeats = extra_repeats(line.source.text, output)
        repeats = _highlight(output, repeated_spans(output) if has_repeats else [])
        flags = translator.check.text_flags(line.source, output, len(line.hypothesis_lists) > 1)
        marked.append(MarkedTranslation(source, repeats, flags))
    return marked


def _unattended_spans(translator: Translator, line: NBest) -> Iterator[tuple[int, int]]:
    """The spans of source words that got almost no attention, or whose sentence got little."""
    table = vocabulary_of(translator.prompting.tokenizer).source
    for request, best in zip(line.requests, line.best, strict=True):
        if best.coverage is None or not (segment := request.segment):
            continue
        text, ids, cursor = request.text, request.ids, segment.start
        offsets = table.offsets(ids, text, translator.prompting.span(ids))
        deficits = np.full(len(text), np.nan)
        is_text = torch.tensor([start < end for start, end in offsets])
        by_token = missing_attention(torch.from_numpy(best.coverage[: len(ids)]), is_text).tolist()
        for (start, end), deficit in zip(offsets, by_token, strict=True):
            deficits[start:end] = deficit
        starts = sentence_starts(text, "en")
        sentences = list(pairwise([*starts, len(text)]))
        sentence_deficits = [
            np.nansum(deficits[start:end]) / max(1, len(text[start:end].strip()))
            for start, end in sentences
        ]
        # If the output is missing a sentence, mark the one that got the least attention.
        threshold = _SENTENCE_DEFICIT
        if "dropped" in translator.check.text_flags(Message(text), best.output):
            threshold = min(threshold, max(sentence_deficits))
        for (start, end), deficit in zip(sentences, sentence_deficits, strict=True):
            is_dropped = len(starts) > 1 and deficit >= threshold
            for word in WORD.finditer(text, start, end):
                # A placeholder's name is not in the original text, and gives -1.
                at = line.source.text.find(word[0], cursor, segment.end)
                cursor = cursor if at < 0 else at + len(word[0])
                is_long = byte_length(word[0]) > 3  # A word such as `the` always lacks attention.
                is_unattended = is_long and deficits[slice(*word.span())].min() > _WORD_DEFICIT
                if at >= 0 and (is_dropped or is_unattended):
                    yield at, cursor


def _highlight(text: str, spans: Iterable[tuple[int, int]]) -> Highlighted:
    marked = {offset for start, end in spans for offset in range(start, end)}
    runs = groupby(enumerate(text), lambda item: item[0] in marked)
    return [("".join(character for _, character in run), is_marked) for is_marked, run in runs]


def find_changes(
    translator: Translator,
    sources: Sequence[str],
    plain: Sequence[str],
    ours: Sequence[str],
    grader: Grader | None,
) -> list[ChangedLine]:
    """The best and the worst changes, in that order."""

    def quality(line: int, text: str) -> float:
        if grader is not None:
            return grader.sentence_bleu(line, text)
        return -len(translator.check.text_flags(Message(sources[line]), text))

    changed = [line for line in range(len(sources)) if plain[line] != ours[line]]
    gains = {line: quality(line, ours[line]) - quality(line, plain[line]) for line in changed}
    ranked = sorted(changed, key=lambda line: -gains[line])
    lines = ranked[:_CHANGES_SHOWN] + ranked[_CHANGES_SHOWN:][-_CHANGES_SHOWN:]
    texts = [sources[line] for line in lines]
    stock = translator.variant(plain=True)
    before = mark_translations(stock, texts, [plain[line] for line in lines])
    after = mark_translations(translator, texts, [ours[line] for line in lines])
    return [
        ChangedLine(line + 1, gains[line], old, new, grader.references[line] if grader else None)
        for line, old, new in zip(lines, before, after, strict=True)
    ]
