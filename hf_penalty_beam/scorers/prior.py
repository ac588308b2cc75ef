"""How long a translation is expected to be."""

import csv
import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from ..base.errors import PenaltyBeamError
from ..base.languages import best_match
from ..base.settings import STRICT, LogRatio
from ..metrics.faults import log_ratio, width

_MIN_SPREAD = 0.05


@dataclass(frozen=True, config=STRICT)
class LengthPrior:
    """The centre and the spread of `ln((target width + 4) / (source width + 4))`."""

    mean: LogRatio
    spread: Annotated[float, Field(ge=0, le=5)]

    def floor(self, source_width: float, caution: float) -> float:
        """The ratio below which a translation is in doubt. Short sources vary more."""
        leeway = 5 / max(1, source_width - 6)  # About one word, and all of a one-word source.
        return self.mean - math.hypot(caution * self.spread, leeway)

    @classmethod
    def fit(cls, pairs: Iterable[tuple[str, str]]) -> "LengthPrior":
        """The median and the scaled median absolute deviation, which misaligned pairs do not move."""
        ratios = np.array([log_ratio(width(target), width(source)) for source, target in pairs])
        if not len(ratios):
            raise PenaltyBeamError("A length prior needs at least one pair.")
        median = float(np.median(ratios))
        return cls(median, max(_MIN_SPREAD, 1.4826 * float(np.median(abs(ratios - median)))))

    @classmethod
    def for_languages(cls, source_lang: str | None, target_lang: str | None) -> "LengthPrior":
        """From the shipped table of 128 languages."""
        source, target = _entry(source_lang, "source"), _entry(target_lang, "target")
        return cls(target[0] - source[0], max(_MIN_SPREAD, math.hypot(source[1], target[1])))


@cache
def _table() -> dict[str, tuple[float, float]]:
    lines = (files(__package__) / "length_ratios.tsv").read_text("utf-8").splitlines()
    _, *rows = csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {name: (float(ratio), float(spread)) for name, ratio, spread in rows}


@cache
def _entry(language: str | None, side: str) -> tuple[float, float]:
    argument = f"`{side}_lang` ({'--from' if side == 'source' else '--to'} on the command line)"
    if language is None:
        raise PenaltyBeamError(f"The tokenizer does not say the {side} language. Pass {argument}.")
    name = best_match(language, _table())
    if name is None:
        raise PenaltyBeamError(
            f"No length ratio is known for the {side} language {language!r}. Pass {argument}, "
            "or a profile with a fitted prior, which `penalty-beam tune` writes."
        )
    return _table()[name]
