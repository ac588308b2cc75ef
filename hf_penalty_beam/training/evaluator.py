"""`evaluate`'s translation evaluator, running this package's pipeline."""

from typing import Any

import evaluate
from transformers import PreTrainedTokenizerBase

from ..translation.pipelines.pipeline import pipeline
from . import metrics


class TranslationEvaluator(evaluate.TranslationEvaluator):
    """A replacement for `evaluate.evaluator("translation")`, which fails under Transformers 5.

    Args:
        task (`str`, *optional*, defaults to `"translation"`): The pipeline's task. It may name the
            languages, as `"translation_en_to_de"` does.
        default_metric_name (`str`, *optional*): The `evaluate` metric to load when `compute` is
            given none. Without it, that metric is `metrics.load("bleu")`.
    """

    def __init__(self, task: str = "translation", default_metric_name: str | None = None) -> None:
        super().__init__(task, default_metric_name)
        # `compute` adds its `generation_kwargs` to these, which the parent keeps on the class.
        self.PIPELINE_KWARGS: dict[str, Any] = {}

    def prepare_pipeline(
        self,
        model_or_pipeline: Any,
        tokenizer: PreTrainedTokenizerBase | None = None,
        feature_extractor: Any = None,
        device: int | None = None,
    ) -> Any:
        if hasattr(model_or_pipeline, "task"):
            return model_or_pipeline
        return pipeline(self.task, model_or_pipeline, tokenizer=tokenizer, device=device)

    def prepare_metric(
        self, metric: str | evaluate.EvaluationModule | None
    ) -> evaluate.EvaluationModule:
        """Load the metric. The default BLEU needs no download, and can tokenize Chinese."""
        if metric is None:
            metric = self.default_metric_name or metrics.load("bleu")
        return super().prepare_metric(metric)
