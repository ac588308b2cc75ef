"""Cross-entropy with the coverage penalty, scaled so that splitting a batch changes nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import torch
from accelerate import Accelerator
from accelerate.utils import extract_model_from_parallel
from torch import Tensor
from transformers import PreTrainedModel, TrainingArguments
from transformers.utils import ModelOutput

from ..generation.qtable.attention import mean_attention, source_from_ids
from ..generation.scorers.coverage import coverage_penalty
from ..models.alignment_heads import alignment_heads, last_layer_heads
from ..models.attention_recorder import AttentionRecorder, Heads, attention_heads
from ..models.prompts import IGNORE_INDEX, Prompting
from ..models.teacher_forcing import teacher_forced
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError


class CoverageHeads(NamedTuple):
    """The attention heads that the coverage loss reads, and how to find the source in the input."""

    heads: Heads
    prompting: Prompting | None = None  # Without it, the source is an encoder's whole input.

    @classmethod
    def for_model(cls, model: PreTrainedModel, translator: Translator | None) -> Self:
        """Use the alignment heads if they are known, or else the last layer's, as the paper does."""
        model = translator.model if translator else extract_model_from_parallel(model)
        prompting = translator.prompting if translator else None
        if prompting is None and not model.config.is_encoder_decoder:
            raise PenaltyBeamError(
                "The coverage loss must find the source in this model's prompt. Pass `translator`."
            )
        heads = alignment_heads(model, prompting) if prompting else None
        if not (heads := heads or last_layer_heads(attention_heads(model))):
            raise PenaltyBeamError("The coverage loss cannot read this model's attention.")
        return cls(heads, prompting)

    def source_mask(self, ids: Tensor, is_input: Tensor) -> Tensor:
        """A mask of the input positions that hold the source, with padding on either side."""
        if self.prompting is None:
            return is_input
        rows = [row[mask].tolist() for row, mask in zip(ids, is_input, strict=True)]
        source = source_from_ids(self.prompting, rows, ids.device)
        is_real = torch.arange(source.ids.shape[1], device=ids.device) < is_input.sum(1, True)
        return is_input.masked_scatter(is_input, source.alignment_mask(is_real)[is_real])


def translation_loss(
    model: PreTrainedModel,
    inputs: Mapping[str, Tensor],
    coverage: float = 0.0,
    label_smoothing: float = 0.0,
    tokens: Tensor | int | None = None,
    translator: Translator | None = None,
) -> tuple[Tensor, ModelOutput]:
    """Cross-entropy with a penalty for source tokens that get too little attention.

    `(Σ cross-entropy - coverage · Σ(source i) log min(Σ(target j) attention[j, i], 1)) / tokens`

    Args:
        model (`PreTrainedModel`): The model, which may be wrapped for distributed training.
        inputs (`Mapping[str, Tensor]`): A batch with `input_ids`, `attention_mask` and `labels`.
        coverage (`float`, *optional*, defaults to `0.0`): The weight of the coverage penalty.
        label_smoothing (`float`, *optional*, defaults to `0.0`): As in PyTorch's `cross_entropy`.
        tokens (`Tensor` or `int`, *optional*): The number of labels in the whole batch, if `inputs`
            is only a part of it. Without it, the labels in `inputs` are counted.
        translator (`Translator`, *optional*): A translator of the same model, which supplies the
            prompt and the alignment heads. Without it, the penalty reads the last layer's heads,
            and works only for an encoder-decoder.

    Returns:
        The loss, and the model's output.
    """
    coverage_heads = CoverageHeads.for_model(model, translator) if coverage else None
    return _loss(model, inputs, coverage, label_smoothing, tokens, coverage_heads)


def _loss(
    model: Any,  # A `PreTrainedModel`, or the Trainer's wrapper around one.
    inputs: Mapping[str, Tensor],
    coverage: float,
    label_smoothing: float,
    tokens: Tensor | int | None,
    coverage_heads: CoverageHeads | None,
) -> tuple[Tensor, ModelOutput]:
    if coverage_heads and isinstance(model, torch.nn.DataParallel):
        raise PenaltyBeamError(
            "The coverage loss needs a process per GPU: use `accelerate launch`."
        )
    heads = coverage_heads.heads if coverage_heads else []
    unwrapped = extract_model_from_parallel(model)
    with AttentionRecorder(unwrapped, {layer for layer, _ in heads}) as recorder:
        forced = teacher_forced(model, inputs)
    loss = torch.nn.functional.cross_entropy(
        forced.logits.flatten(0, 1).float(),
        forced.labels.flatten(),
        ignore_index=IGNORE_INDEX,
        reduction="sum",
        label_smoothing=label_smoothing,
    )
    is_label = forced.labels != IGNORE_INDEX
    heads = [head for head in heads if head[0] in recorder.weights]  # LayerDrop skips layers.
    if coverage_heads and heads:
        is_source = coverage_heads.source_mask(inputs["input_ids"], forced.source_mask)
        attended = (mean_attention(forced, recorder, heads, is_source) * is_label[..., None]).sum(1)
        loss = loss - coverage * coverage_penalty(attended, is_source).sum()
    return loss / (is_label.sum() if tokens is None else tokens), forced.output


class CoverageLossMixin:
    """Makes a `Trainer` train with `translation_loss`.

    ```python
    class MyTrainer(CoverageLossMixin, Seq2SeqTrainer):
        pass
    ```

    It helps even at `coverage=0`: the stock Trainer treats Marian's mean loss as a sum, so the
    gradient grows with the number of accumulation steps and of processes.

    Args:
        *args (`tuple`): The Trainer's own positional arguments.
        coverage (`float`, *optional*, defaults to `0.0`): The weight of the coverage penalty.
        translator: As for `translation_loss`. It is read once, before training.
        **kwargs (`dict`): The Trainer's own keyword arguments.
    """

    args: TrainingArguments
    accelerator: Accelerator
    model: Any

    def __init__(
        self, *args: Any, coverage: float = 0.0, translator: Translator | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.coverage = coverage
        self._heads = CoverageHeads.for_model(self.model, translator) if coverage else None
        self.model_accepts_loss_kwargs = True  # So that the Trainer counts the batch's tokens.

    def compute_loss(
        self,
        model: torch.nn.Module,
        inputs: Mapping[str, Tensor],
        return_outputs: bool = False,
        num_items_in_batch: Tensor | int | None = None,
    ) -> Tensor | tuple[Tensor, ModelOutput]:
        """Override `Trainer.compute_loss` with `translation_loss`.

        Args:
            model (`torch.nn.Module`): The model, as the Trainer has wrapped it.
            inputs (`Mapping[str, Tensor]`): A batch with `labels`.
            return_outputs (`bool`, *optional*, defaults to `False`): Also return the model's output.
            num_items_in_batch (`Tensor` or `int`, *optional*): The number of labels in all accumulation
                steps. Without it, the labels in `inputs` are counted.
        """
        tokens = num_items_in_batch
        if tokens is not None:
            tokens = torch.as_tensor(tokens).flatten()[0]
            if self.args.average_tokens_across_devices:  # Processes' gradients are averaged.
                tokens = tokens / self.accelerator.num_processes
        # Evaluation reports the cross-entropy alone, so that runs can be compared.
        coverage_heads = self._heads if model.training else None
        smoothing = self.args.label_smoothing_factor
        loss, output = _loss(model, inputs, self.coverage, smoothing, tokens, coverage_heads)
        if not return_outputs:
            return loss
        # The prompt's logits were not computed, but `compute_metrics` expects one for each label.
        if skipped := inputs["labels"].shape[1] - output["logits"].shape[1]:
            output["logits"] = torch.nn.functional.pad(output["logits"], (0, 0, skipped, 0))
        return loss, output
