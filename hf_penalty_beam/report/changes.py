"""The lines that the penalties changed, with their faults marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch

from ..metrics import Grader
from ..metrics.faults import WORD, Original, repeated_spans, width
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..reranking.choice import with_features
from ..scorers.coverage import attention_lacking
from ..translate.flags import find_flags
from ..translate.nbest import NBest
from ..translate.translator import Translator

Marked = list[tuple[str, bool]]  # Runs of text, each with whether it is at fault.
_UNREAD = 0.8  # The share of a step's attention that a word lacks before it is marked.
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
    lines = watching.nbest(sources) if translator.prior else ()
    unread = [set(_unread(translator.prompting, line)) for line in lines] or [
        set() for _ in sources
    ]
    return [
        Reading(
            _runs(source, [word.span() for word in WORD.finditer(source) if word[0] in words]),
            _runs(output, repeated_spans(output) if Original(source).extra_repeats(output) else []),
            find_flags(source, output, translator.prior),
        )
        for source, output, words in zip(sources, outputs, unread, strict=True)
    ]


def _unread(prompting: Prompting, line: NBest) -> Iterator[str]:
    """The source words of which every token lacks attention. Short ones such as `the` always do."""
    table = vocabulary_of(prompting.tokenizer).source
    for segment, best in zip(line.segments, line.best, strict=True):
        if best.coverage is not None:
            (ids,) = prompting.encode([segment.text])
            coverage, is_text = (
                torch.from_numpy(best.coverage[: len(ids)]),
                table.is_text(torch.tensor(ids)),
            )
            pairs = zip(ids, attention_lacking(coverage, is_text).tolist(), strict=True)
            lacking = [lack for token, lack in pairs for _ in table.join([token])]
            for word in WORD.finditer(table.join(ids)):
                if (
                    word[0].isalnum()
                    and width(word[0]) > 3
                    and min(lacking[slice(*word.span())]) > _UNREAD
                ):
                    yield word[0]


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
        return -len(find_flags(sources[line], text, translator.prior))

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
