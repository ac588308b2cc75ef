"""How long a translation is expected to be."""

import csv
import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from statistics import median
from typing import Annotated

import regex
from babel.core import get_global
from pydantic import Field

from ..utils.errors import PenaltyBeamError
from ..utils.languages import best_language_match, how_to_set_language, script_of
from ..utils.settings import LogRatio, settings
from .measures import byte_length, log_ratio

_MIN_SPREAD = 0.05


@settings
class LengthPrior:
    """The expected distribution of the log length ratio, `ln((target bytes + 4) / (source bytes + 4))`.

    Args:
        mean (`float`): The centre of the distribution.
        spread (`float`): Its standard deviation, or a robust estimate of that.
    """

    mean: LogRatio
    spread: Annotated[float, Field(ge=0, le=5)]

    def floor(self, source_bytes: float, caution: float) -> float:
        """The log ratio below which a translation looks too short. It is lower for short sources.

        Args:
            source_bytes (`float`): The source's length in UTF-8 bytes, without white space.
            caution (`float`): How many spreads below the mean to allow.
        """
        leeway = 5 / max(1, source_bytes - 6)  # About one word, or the whole of a one-word source.
        return self.mean - math.hypot(caution * self.spread, leeway)

    @classmethod
    def fit(cls, pairs: Iterable[tuple[str, str]]) -> "LengthPrior":
        """Fit a prior by the median and the median absolute deviation, which resist misaligned pairs.

        Args:
            pairs (`Iterable[tuple[str, str]]`): Sources and their translations.
        """
        ratios = [log_ratio(byte_length(target), byte_length(source)) for source, target in pairs]
        if not ratios:
            raise PenaltyBeamError("A length prior needs at least one pair.")
        centre = median(ratios)
        return cls(centre, max(_MIN_SPREAD, 1.4826 * median(abs(one - centre) for one in ratios)))

    @classmethod
    def for_languages(
        cls, source_lang: str | None, target_lang: str | None
    ) -> "LengthPrior | None":
        """Look a prior up in the built-in table of 128 languages.

        Args:
            source_lang (`str` or `None`): The source language. `None` raises an error that asks for it.
            target_lang (`str` or `None`): The target language. `None` raises an error that asks for it.

        Returns:
            The prior, or `None` for a language group or for a script that the table lacks.
        """
        target = _ratio_to_english(target_lang, "target")
        source = _ratio_to_english(source_lang, "source")
        if source is None or target is None:
            return None
        return cls(target[0] - source[0], max(_MIN_SPREAD, math.hypot(source[1], target[1])))


def likely_language(text: str) -> str:
    """The commonest language of the text's main script, which is enough to estimate a length."""
    if text.isascii():
        return "en"
    sizes = {
        language: byte_length("".join(script.findall(text)))
        for language, script in _script_patterns()
    }
    if sizes["ja"]:  # Japanese writes Han characters too.
        sizes["ja"] += sizes.pop("zh")
    return max(sizes, key=sizes.__getitem__)


@cache
def _script_patterns() -> list[tuple[str, regex.Pattern[str]]]:
    scripts = {"en": "Latn", "zh": "Hani", "ja": "Hira", "ko": "Hang"}
    likely = get_global("likely_subtags")
    for script in sorted({script_of(name) or "Latn" for name in _ratio_table()}):
        scripts.setdefault(likely.get(f"und_{script}", "en").partition("_")[0], script)
    return [(language, regex.compile(rf"\p{{{script}}}+")) for language, script in scripts.items()]


@cache
def _ratio_table() -> dict[str, tuple[float, float]]:
    lines = (files(__package__) / "length_ratios.tsv").read_text("utf-8").splitlines()
    _, *rows = csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {name: (float(ratio), float(spread)) for name, ratio, spread in rows}


@cache
def _ratio_to_english(language: str | None, side: str) -> tuple[float, float] | None:
    """A language's log length ratio to English, and its spread."""
    if language is None:
        raise PenaltyBeamError(
            f"The tokenizer does not say the {side} language. {how_to_set_language(side)}."
        )
    if name := best_language_match(language, _ratio_table()):
        return _ratio_table()[name]
    # An unlisted language takes the entry of its script that predicts the shortest translation.
    script = script_of(language)
    same_script = [
        row for name, row in _ratio_table().items() if script and script_of(name) == script
    ]
    return (max if side == "source" else min)(same_script, default=None)
