"""A `Seq2SeqTrainer` that generates with `PenaltyBeamSearch`."""

from typing import Any

from transformers import Seq2SeqTrainer
from transformers.trainer_utils import PredictionOutput

from ..generation.custom_generate import PenaltyBeamSearch
from ..utils.errors import PenaltyBeamError


class PenaltyBeamTrainer(Seq2SeqTrainer):
    """A `Seq2SeqTrainer` that generates with `PenaltyBeamSearch`.

    `evaluate`, `predict` and the evaluations inside `train` use the search. Training is unchanged.

    Args:
        *args (`tuple`): `Seq2SeqTrainer`'s own positional arguments. The training arguments must have
            `predict_with_generate=True`.
        search (`PenaltyBeamSearch`, *optional*): The search to generate with. Without it, that is
            `PenaltyBeamSearch(processing_class)`.
        **kwargs (`dict`): `Seq2SeqTrainer`'s own keyword arguments.
    """

    def __init__(self, *args: Any, search: PenaltyBeamSearch | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not getattr(self.args, "predict_with_generate", False):
            raise PenaltyBeamError(
                "The search would never run. Set `predict_with_generate=True` in the arguments."
            )
        if search is None and self.processing_class is None:
            raise PenaltyBeamError("Give the Trainer its tokenizer, as `processing_class`.")
        tokenizer: Any = self.processing_class  # The Trainer's own type allows image processors.
        self.search = search or PenaltyBeamSearch(tokenizer)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(*args, **{"custom_generate": self.search, **kwargs})

    def predict(self, *args: Any, **kwargs: Any) -> PredictionOutput:
        return super().predict(*args, **{"custom_generate": self.search, **kwargs})
