"""BLEU, chrF, the length ratio, and the shares of lines that loop or are short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams

from ...text.measures import LOOP_REPEATS, repeats
from ...utils.errors import PenaltyBeamError
from ...utils.languages import is_chinese, parse_language

DEV_SCORES = "dev_scores.json"  # In a run's folder: the `Scores` of its last checkpoint.
_OTHER_UNSPACED = r"[\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_BLEU_COLUMNS = 10  # Two lengths, then matches and totals for four orders.


@dataclass(frozen=True)
class Scores:
    """The corpus-level measures of one system, with the signatures that reproduce them."""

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


def _faults(output: Sequence[str], reference: Sequence[str]) -> tuple[bool, bool]:
    """Whether the output's tokens repeat enough n-grams beyond the reference's, and are too few."""
    loops = (repeats(output) - repeats(reference)).total() >= LOOP_REPEATS
    return loops, len(reference) >= 10 and 10 * len(output) < 7 * len(reference)


def _chrf_counts(output: str, reference: str) -> Iterator[int]:
    """For each order: the output's character n-grams, the reference's, and those that match."""
    both = (extract_all_char_ngrams(text, CHRF.CHAR_ORDER) for text in (output, reference))
    for output_grams, reference_grams in zip(*both, strict=True):
        yield output_grams.total() if reference_grams else 0
        yield reference_grams.total()
        yield (output_grams & reference_grams).total()


def _chrf(counts: list[int]) -> float:
    """chrF from n-gram counts. sacrebleu's public interface computes it only from texts."""
    orders = [row for row in zip(counts[::3], counts[1::3], counts[2::3], strict=True) if row[0]]
    precision, recall = (
        sum(row[2] / row[side] for row in orders) / max(1, len(orders)) for side in (0, 1)
    )
    return 100 * (5 * precision * recall / (4 * precision + recall)) if precision else 0.0


def _bleu(counts: list[int], effective_order: bool = False) -> float:
    return BLEU.compute_bleu(
        counts[2:6], counts[6:10], counts[0], counts[1], "exp", effective_order=effective_order
    ).score


def _tokenizer_name(texts: Sequence[str], language: str | None = None) -> str:
    """The sacrebleu tokenizer for `language` or, without one, for the script of `texts`."""
    if language is not None:
        parsed = parse_language(language)
        if parsed is None:
            raise PenaltyBeamError(f"Unknown language {language!r}. Use a code such as zh or de.")
        unspaced = parsed.script in ("Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
        return "zh" if is_chinese(language) else "char" if unspaced else "13a"
    text = "".join(texts)
    han, other = (len(regex.findall(script, text)) for script in (r"\p{Han}", _OTHER_UNSPACED))
    if 20 * (han + other) <= len(text):
        return "13a"
    return "char" if 5 * other > han else "zh"


class Grader:
    """Scores many systems against the same references, counting each distinct line only once."""

    def __init__(self, references: Sequence[str], language: str | None = None) -> None:
        if not references:
            raise PenaltyBeamError("There are no lines to score.")
        self.references = references
        self.bleu = BLEU(tokenize=_tokenizer_name(references, language), force=True)
        self.chrf = CHRF()
        # `get_signature` fails until the metric has been used once.
        for metric in (self.bleu, self.chrf):
            metric.corpus_score([""], [[""]])
        self._cached_counts: dict[tuple[int, str], list[int]] = {}

    def counts(self, line: int, output: str) -> list[int]:
        """One line's sufficient statistics. `from_counts` turns their sum over lines into scores."""
        if (line, output) not in self._cached_counts:
            reference = self.references[line]
            tokens = [self.bleu.tokenizer(text).split() for text in (output, reference)]
            bleu = self.bleu.corpus_score([output], [[reference]])
            self._cached_counts[line, output] = [
                *(bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals),
                *_chrf_counts(output, reference),
                *_faults(*tokens),
                1,
            ]
        return self._cached_counts[line, output]

    def counts_by_line(self, outputs: Sequence[str]) -> NDArray[np.int64]:
        """The `counts` of every line, as rows."""
        if len(outputs) != len(self.references):
            raise PenaltyBeamError(
                f"There are {len(outputs)} translations for {len(self.references)} references."
            )
        return np.array([self.counts(line, output) for line, output in enumerate(outputs)])

    def from_counts(self, totals: NDArray[np.int64]) -> Scores:
        *counts, looped, short, lines = totals.tolist()
        return Scores(
            bleu=_bleu(counts),
            chrf=_chrf(counts[_BLEU_COLUMNS:]),
            length_ratio=counts[0] / max(1, counts[1]),
            loops=looped / lines,
            short_lines=short / lines,
            bleu_signature=str(self.bleu.get_signature()),
            chrf_signature=str(self.chrf.get_signature()),
        )

    def sentence_bleu(self, line: int, output: str) -> float:
        return _bleu(self.counts(line, output), effective_order=True)

    def __call__(self, outputs: Sequence[str]) -> Scores:
        return self.from_counts(self.counts_by_line(outputs).sum(0))


def score(outputs: Sequence[str], references: Sequence[str], language: str | None = None) -> Scores:
    """Score translations against references.

    Args:
        outputs (`Sequence[str]`): The translations.
        references (`Sequence[str]`): One reference for each translation.
        language (`str`, *optional*): The target language, which selects BLEU's tokenizer. Without
            it, the script of the references does.

    Returns:
        `bleu`, `chrf`, `length_ratio`, `loops`, `short_lines`, and sacrebleu's `bleu_signature` and
        `chrf_signature`. `loops` and `short_lines` are shares of the lines, from 0 to 1.
    """
    return Grader(references, language)(outputs)
