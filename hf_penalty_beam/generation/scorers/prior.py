"""How long a translation is expected to be."""

import csv
import math
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated

import numpy as np
import regex
from babel.core import get_global
from pydantic import Field

from ...text.measures import byte_length, log_ratio
from ...utils.errors import PenaltyBeamError
from ...utils.languages import ask_for, best_match, parse_language, script_of
from ...utils.settings import LogRatio, settings

_MIN_SPREAD = 0.05


@settings
class LengthPrior:
    """The centre and the spread of `ln((target bytes + 4) / (source bytes + 4))`."""

    mean: LogRatio
    spread: Annotated[float, Field(ge=0, le=5)]

    def floor(self, source_bytes: float, caution: float) -> float:
        """The ratio below which a translation is in doubt. Short sources vary more."""
        leeway = 5 / max(1, source_bytes - 6)  # About one word, and all of a one-word source.
        return self.mean - math.hypot(caution * self.spread, leeway)

    @classmethod
    def fit(cls, pairs: Iterable[tuple[str, str]]) -> "LengthPrior":
        """The median and the scaled median absolute deviation, which misaligned pairs do not move."""
        ratios = np.array(
            [log_ratio(byte_length(target), byte_length(source)) for source, target in pairs]
        )
        if not len(ratios):
            raise PenaltyBeamError("A length prior needs at least one pair.")
        median = float(np.median(ratios))
        return cls(median, max(_MIN_SPREAD, 1.4826 * float(np.median(abs(ratios - median)))))

    @classmethod
    def for_languages(
        cls, source_lang: str | None, target_lang: str | None
    ) -> "LengthPrior | None":
        """From the shipped table of 128 languages. None for a group, or for a script that it lacks."""
        target, source = _entry(target_lang, "target"), _entry(source_lang, "source")
        if source is None or target is None:
            return None
        return cls(target[0] - source[0], max(_MIN_SPREAD, math.hypot(source[1], target[1])))


def likely_language(text: str) -> str:
    """The commonest language of the script that has most of its bytes: enough to expect a length."""
    if text.isascii():
        return "en"
    sizes = {
        language: byte_length("".join(script.findall(text))) for language, script in _scripts()
    }
    if sizes["ja"]:  # Japanese writes Han characters too.
        sizes["ja"] += sizes.pop("zh")
    return max(sizes, key=sizes.__getitem__)


@cache
def _scripts() -> list[tuple[str, regex.Pattern[str]]]:
    written = {"en": "Latn", "zh": "Hani", "ja": "Hira", "ko": "Hang"}
    likely = get_global("likely_subtags")
    for script in sorted({script_of(name) or "Latn" for name in _table()}):
        written.setdefault(likely.get(f"und_{script}", "en").partition("_")[0], script)
    return [(language, regex.compile(rf"\p{{{script}}}+")) for language, script in written.items()]


@cache
def _table() -> dict[str, tuple[float, float]]:
    lines = (files(__package__) / "length_ratios.tsv").read_text("utf-8").splitlines()
    _, *rows = csv.reader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {name: (float(ratio), float(spread)) for name, ratio, spread in rows}


@cache
def _entry(language: str | None, side: str) -> tuple[float, float] | None:
    if language is None:
        raise PenaltyBeamError(f"The tokenizer does not say the {side} language. {ask_for(side)}.")
    if name := best_match(language, _table()):
        return _table()[name]
    # A language that is not listed goes by its script, and errs towards a short translation.
    parsed = parse_language(language)
    scripts = {name: known.script for name in _table() if (known := parse_language(name))}
    kin = [_table()[name] for name, script in scripts.items() if parsed and script == parsed.script]
    return (max if side == "source" else min)(kin, default=None)
