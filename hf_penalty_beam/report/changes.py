"""The lines that the penalties changed, with their faults marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ..metrics import Scorer
from ..metrics.faults import WORD, Original, repeated_spans
from ..profile.settings import BUILT_IN
from ..reranking.choice import with_evidence
from ..translate.drafts import find_flags
from ..translate.translator import Translator

Marked = list[tuple[str, bool]]  # Runs of text, each with whether it is at fault.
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
    unread: list[set[str]] = [set() for _ in sources]
    if translator.prior is not None:
        profile = (
            BUILT_IN["off"].replace(prior=translator.prior)
            if translator.plain
            else translator.profile
        )
        drafts = translator.variant(with_evidence(profile)).draft(sources, 2)
        unread = [{word for piece in draft.pieces for word in piece.unread} for draft in drafts]
    return [
        Reading(
            _runs(source, [word.span() for word in WORD.finditer(source) if word[0] in words]),
            _runs(output, repeated_spans(output) if Original(source).extra_repeats(output) else []),
            find_flags(source, output, translator.prior),
        )
        for source, output, words in zip(sources, outputs, unread, strict=True)
    ]


def _runs(text: str, spans: Sequence[tuple[int, int]]) -> Marked:
    marked = {place for start, end in spans for place in range(start, end)}
    runs = groupby(enumerate(text), lambda item: item[0] in marked)
    return [("".join(character for _, character in run), is_marked) for is_marked, run in runs]


def find_changes(
    translator: Translator,
    sources: Sequence[str],
    plain: Sequence[str],
    ours: Sequence[str],
    scorer: Scorer | None,
) -> list[Change]:
    """The best and the worst changes, in that order."""

    def worth(line: int, text: str) -> float:
        if scorer is not None:
            return scorer.sentence_bleu(line, text)
        return -len(find_flags(sources[line], text, translator.prior))

    changed = [line for line in range(len(sources)) if plain[line] != ours[line]]
    gains = {line: worth(line, ours[line]) - worth(line, plain[line]) for line in changed}
    ranked = sorted(changed, key=lambda line: -gains[line])
    lines = ranked[:SHOWN] + ranked[SHOWN:][-SHOWN:]
    texts = [sources[line] for line in lines]
    before = readings(translator.variant(plain=True), texts, [plain[line] for line in lines])
    after = readings(translator, texts, [ours[line] for line in lines])
    return [
        Change(line + 1, gains[line], old, new, scorer.references[line] if scorer else None)
        for line, old, new in zip(lines, before, after, strict=True)
    ]
