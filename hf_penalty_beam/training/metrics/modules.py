"""The scores as `evaluate` metrics."""

from dataclasses import asdict
from typing import Any

import datasets
import evaluate

from ...utils.errors import PenaltyBeamError
from .scores import score

_DESCRIPTIONS = {
    "bleu": "sacrebleu's BLEU, with the tokenizer that suits the language.",
    "chrf": "sacrebleu's chrF.",
    "length_ratio": "Output tokens over reference tokens.",
    "loops": "The share of lines with four or more repeated 4-grams that the reference lacks.",
    "short_lines": "The share of lines under 0.7 times as long as a reference of ten tokens or more.",
}


class ScoreMetric(evaluate.Metric):
    """Reports the fields of `Scores` whose names start with `field`."""

    def __init__(self, field: str) -> None:
        if field not in _DESCRIPTIONS:
            raise PenaltyBeamError(f"No metric {field!r}. Choose from {', '.join(_DESCRIPTIONS)}.")
        self.field = field
        super().__init__(keep_in_memory=True)
        self.info.module_name = field

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description=_DESCRIPTIONS[self.field],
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
