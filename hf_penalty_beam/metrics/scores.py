"""BLEU, chrF, the length ratio, and the shares of lines that loop or are short."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF

from ..base.errors import PenaltyBeamError
from ..base.languages import is_chinese, parse_language

DEV_SCORES = "dev_scores.json"  # In a run's folder: the `Scores` of its last checkpoint.
LOOP_GRAMS = 4
_BLEU_COLUMNS = 10  # Two lengths, then matches and totals for four orders.


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    length_ratio: float
    loops: float  # A share of the lines, from 0 to 1.
    short_lines: float
    bleu_signature: str
    chrf_signature: str

    def __str__(self) -> str:
        return (
            f"BLEU {self.bleu:.2f}  chrF {self.chrf:.2f}  length {self.length_ratio:.3f}  "
            f"loops {self.loops:.1%}  short {self.short_lines:.1%}"
        )


def four_grams(tokens: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False))


def loops(output: Sequence[str], reference: Sequence[str]) -> bool:
    allowed = four_grams(reference)
    extra = (count - max(1, allowed[gram]) for gram, count in four_grams(output).items())
    return sum(count for count in extra if count > 0) >= LOOP_GRAMS


def is_short(output: Sequence[str], reference: Sequence[str]) -> bool:
    return len(reference) >= 10 and 10 * len(output) < 7 * len(reference)


def tokenizer_name(texts: Sequence[str], language: str | None = None) -> str:
    """The sacrebleu tokenizer for a language, or else for the script that `texts` are in."""
    if language is not None:
        parsed = parse_language(language)
        if parsed is None:
            raise PenaltyBeamError(f"Unknown language {language!r}. Use a code such as zh or de.")
        unspaced = parsed.script in ("Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
        return "zh" if is_chinese(language) else "char" if unspaced else "13a"
    text = "".join(texts)
    han = len(regex.findall(r"\p{Han}", text))
    other = len(
        regex.findall(r"[\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]", text)
    )
    if 20 * (han + other) <= len(text):
        return "13a"
    return "char" if 5 * other > han else "zh"


class Scorer:
    """Scores many systems against the same references, counting each distinct line only once."""

    def __init__(self, references: Sequence[str], language: str | None = None) -> None:
        if not references:
            raise PenaltyBeamError("There are no lines to score.")
        self.references = references
        self.bleu = BLEU(tokenize=tokenizer_name(references, language), force=True)
        self.chrf = CHRF()
        self._smoothed = BLEU(effective_order=True)
        self._counted: dict[tuple[int, str], list[int]] = {}

    def counts(self, line: int, output: str) -> list[int]:
        """One line's sufficient statistics. Their sum over lines gives `from_counts` the scores."""
        if (line, output) not in self._counted:
            reference = self.references[line]
            tokens = [self.bleu.tokenizer(text).split() for text in (output, reference)]
            self._counted[line, output] = [
                *self.bleu._extract_corpus_statistics([output], [[reference]])[0],
                *self.chrf._extract_corpus_statistics([output], [[reference]])[0],
                loops(*tokens),
                is_short(*tokens),
                1,
            ]
        return self._counted[line, output]

    def table(self, outputs: Sequence[str]) -> NDArray[np.int64]:
        if len(outputs) != len(self.references):
            raise PenaltyBeamError(
                f"There are {len(outputs)} translations for {len(self.references)} references."
            )
        return np.array([self.counts(line, output) for line, output in enumerate(outputs)])

    def from_counts(self, totals: NDArray[np.int64]) -> Scores:
        *counts, looped, short, lines = totals.tolist()
        return Scores(
            bleu=self.bleu._compute_score_from_stats(counts[:_BLEU_COLUMNS]).score,
            chrf=self.chrf._compute_score_from_stats(counts[_BLEU_COLUMNS:]).score,
            length_ratio=counts[0] / max(1, counts[1]),
            loops=looped / lines,
            short_lines=short / lines,
            bleu_signature=str(self.bleu.get_signature()),
            chrf_signature=str(self.chrf.get_signature()),
        )

    def sentence_bleu(self, line: int, output: str) -> float:
        counts = self.counts(line, output)[:_BLEU_COLUMNS]
        return self._smoothed._compute_score_from_stats(counts).score

    def __call__(self, outputs: Sequence[str]) -> Scores:
        return self.from_counts(self.table(outputs).sum(0))


def score(outputs: Sequence[str], references: Sequence[str], language: str | None = None) -> Scores:
    """Without a `language`, the references' script chooses the tokenizer."""
    return Scorer(references, language)(outputs)
