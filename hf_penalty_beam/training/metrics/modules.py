"""The scores as `evaluate` metrics."""

from dataclasses import asdict
from typing import Any, ClassVar

import datasets
import evaluate

from ...utils.errors import PenaltyBeamError
from .scores import score


class _ScoreMetric(evaluate.Metric):
    """Reports the fields of `Scores` whose names start with `field`."""

    field: ClassVar[str]

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            features=[
                datasets.Features({"predictions": text, "references": references})
                for references in (datasets.Sequence(text), text)
            ],
        )

    def _compute(
        self, predictions: list[str], references: list[Any], language: str | None = None
    ) -> dict[str, Any]:
        if any(isinstance(texts, list) and len(texts) != 1 for texts in references):
            raise PenaltyBeamError("These metrics take one reference for each prediction.")
        flat = [texts[0] if isinstance(texts, list) else texts for texts in references]
        scores = asdict(score(predictions, flat, language))
        return {name: value for name, value in scores.items() if name.startswith(self.field)}


class Bleu(_ScoreMetric):
    """sacrebleu's BLEU, with the tokenizer that suits the language."""

    field = "bleu"


class Chrf(_ScoreMetric):
    """sacrebleu's chrF."""

    field = "chrf"


class LengthRatio(_ScoreMetric):
    """Output tokens over reference tokens."""

    field = "length_ratio"


class Loops(_ScoreMetric):
    """The share of lines with four or more repeated 4-grams that the reference lacks."""

    field = "loops"


class ShortLines(_ScoreMetric):
    """The share of lines under 0.7 times the length of a reference of ten tokens or more."""

    field = "short_lines"


def load_module(name: str) -> evaluate.Metric:
    modules = {module.field: module for module in _ScoreMetric.__subclasses__()}
    if name not in modules:
        raise PenaltyBeamError(f"No metric {name!r}. Choose from {', '.join(modules)}.")
    return modules[name](keep_in_memory=True)
