"""Cross-entropy with the coverage penalty, scaled so that splitting a batch changes nothing."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel
from torch import Tensor

from ..base.errors import PenaltyBeamError
from ..models.attention import CrossAttention, can_record
from ..scorers.coverage import coverage_penalty

IGNORED = -100


def translation_loss(
    model: Any,
    inputs: Mapping[str, Tensor],
    coverage: float = 0.0,
    label_smoothing: float = 0.0,
    tokens: Tensor | int | None = None,
) -> tuple[Tensor, Any]:
    """`(Σ cross-entropy - coverage · Σ(source i) log min(Σ(target j) attention[j, i], 1)) / tokens`.

    `tokens` counts the labels of the whole batch, if `inputs` is only a part of it. Returns the loss
    and the model's output.
    """
    labels, inner = inputs["labels"], extract_model_from_parallel(model)
    if coverage and not can_record(inner):
        raise PenaltyBeamError(
            f"The coverage loss cannot read {inner.config.model_type} attention."
        )
    if coverage and isinstance(model, torch.nn.DataParallel):
        raise PenaltyBeamError(
            "The coverage loss needs a process per GPU: use `accelerate launch`."
        )
    attention = CrossAttention(inner) if coverage else None
    # Given labels, a model computes a loss of its own, at the cost of a second softmax.
    has_prefix = "decoder_input_ids" in inputs
    with attention.recording() if attention else nullcontext():
        output = model(**{k: v for k, v in inputs.items() if k != "labels" or not has_prefix})
    loss = torch.nn.functional.cross_entropy(
        output["logits"].flatten(0, 1).float(),
        labels.flatten(),
        ignore_index=IGNORED,
        reduction="sum",
        label_smoothing=label_smoothing,
    )
    is_label = labels != IGNORED
    if attention and attention.seen:  # LayerDrop may have skipped the layer.
        mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
        attended = (attention.weights(mask) * is_label[..., None]).sum(1)
        loss = loss - coverage * coverage_penalty(attended, mask).sum()
    return loss / (is_label.sum() if tokens is None else tokens), output


class CoverageLossMixin:
    """`class MyTrainer(CoverageLossMixin, Seq2SeqTrainer)`, then `MyTrainer(..., coverage=0.1)`.

    It is worth having at `coverage=0` too: the stock Trainer takes Marian's mean loss for a sum, so
    its gradient grows with the number of accumulation steps and of processes.
    """

    args: Any
    accelerator: Any

    def __init__(self, *args: Any, coverage: float = 0.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.coverage = coverage
        self.model_accepts_loss_kwargs = True  # So that the Trainer counts the batch's tokens.

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        tokens = num_items_in_batch
        if tokens is not None:
            tokens = torch.as_tensor(tokens).flatten()[0]
            if self.args.average_tokens_across_devices:  # Processes' gradients are averaged.
                tokens = tokens / self.accelerator.num_processes
        # Evaluation reports the cross-entropy alone, so that runs can be compared.
        coverage = self.coverage if model.training else 0.0
        loss, output = translation_loss(
            model, inputs, coverage, self.args.label_smoothing_factor, tokens
        )
        return (loss, output) if return_outputs else loss
