"""`evaluate`'s translation evaluator, for our pipeline."""

from typing import Any

import evaluate

from ..translation.pipelines.pipeline import pipeline
from .metrics.modules import load_module


class TranslationEvaluator(evaluate.TranslationEvaluator):
    """In place of `evaluate.evaluator("translation")`, which Transformers 5 has broken."""

    def __init__(self, task: str = "translation", default_metric_name: str | None = None) -> None:
        super().__init__(task, default_metric_name)
        # `compute` adds its `generation_kwargs` to these, which the parent keeps on the class.
        self.PIPELINE_KWARGS: dict[str, Any] = {}

    def prepare_pipeline(
        self,
        model_or_pipeline: Any,
        tokenizer: Any = None,
        feature_extractor: Any = None,
        device: int | None = None,
    ) -> Any:
        if hasattr(model_or_pipeline, "task"):
            return model_or_pipeline
        return pipeline(self.task, model_or_pipeline, tokenizer=tokenizer, device=device)

    def prepare_metric(self, metric: Any) -> Any:
        """The default is our BLEU, which needs no download and can count Chinese."""
        return super().prepare_metric(
            self.default_metric_name or load_module("bleu") if metric is None else metric
        )
