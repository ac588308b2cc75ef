"""Cross-entropy with the coverage penalty, scaled so that splitting a batch changes nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from accelerate.utils import extract_model_from_parallel
from torch import Tensor

from ..generation.qtable.attention import mean_attention, source_of
from ..generation.scorers.coverage import coverage_penalty
from ..models.forcing import teacher_forced
from ..models.heads import alignment_heads, last_layer
from ..models.prompts import IGNORED, Prompting
from ..models.recorder import AttentionRecorder, Heads, attention_heads
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError


class Attending(NamedTuple):
    """Whose attention must cover the source, and how to find the source in a model's input."""

    heads: Heads
    prompting: Prompting | None = None  # Without it, the source is an encoder's whole input.

    @classmethod
    def of(cls, model: Any, prompting: Prompting | None = None) -> "Attending":
        """The alignment heads, or the last layer's, as in the paper, where none are known."""
        if prompting is None and not model.config.is_encoder_decoder:
            raise PenaltyBeamError(
                "The coverage loss must find the source in this model's prompt. Pass `translator`."
            )
        heads = prompting and alignment_heads(model, prompting)
        if not (heads := heads or last_layer(attention_heads(model))):
            raise PenaltyBeamError("The coverage loss cannot read this model's attention.")
        return cls(heads, prompting)

    def columns(self, ids: Tensor, is_input: Tensor) -> Tensor:
        """Those of each row's input that are its source, whichever side its padding is on."""
        if self.prompting is None:
            return is_input
        rows = [row[mask].tolist() for row, mask in zip(ids, is_input, strict=True)]
        source = source_of(self.prompting, rows, ids.device)
        is_real = torch.arange(source.ids.shape[1], device=ids.device) < is_input.sum(1, True)
        return is_input.masked_scatter(is_input, source.attended(is_real)[is_real])


def translation_loss(
    model: Any,
    inputs: Mapping[str, Tensor],
    coverage: float = 0.0,
    label_smoothing: float = 0.0,
    tokens: Tensor | int | None = None,
    translator: Translator | None = None,
) -> tuple[Tensor, Any]:
    """`(Σ cross-entropy - coverage · Σ(source i) log min(Σ(target j) attention[j, i], 1)) / tokens`.

    `tokens` counts the labels of the whole batch, if `inputs` is only a part of it. The `translator`
    tells the prompt and the alignment heads. Returns the loss and the model's output.
    """
    attending = _attending(model, translator) if coverage else None
    return _loss(model, inputs, coverage, label_smoothing, tokens, attending)


def _attending(model: Any, translator: Translator | None) -> Attending:
    if translator is None:
        return Attending.of(extract_model_from_parallel(model))
    return Attending.of(translator.model, translator.prompting)


def _loss(
    model: Any,
    inputs: Mapping[str, Tensor],
    coverage: float,
    label_smoothing: float,
    tokens: Tensor | int | None,
    attending: Attending | None,
) -> tuple[Tensor, Any]:
    if attending and isinstance(model, torch.nn.DataParallel):
        raise PenaltyBeamError(
            "The coverage loss needs a process per GPU: use `accelerate launch`."
        )
    heads = attending.heads if attending else []
    inner = extract_model_from_parallel(model)
    with AttentionRecorder(inner, {layer for layer, _ in heads}) as recorder:
        forced = teacher_forced(model, inputs)
    loss = torch.nn.functional.cross_entropy(
        forced.logits.flatten(0, 1).float(),
        forced.labels.flatten(),
        ignore_index=IGNORED,
        reduction="sum",
        label_smoothing=label_smoothing,
    )
    is_label = forced.labels != IGNORED
    heads = [head for head in heads if head[0] in recorder.weights]  # LayerDrop skips layers.
    if attending and heads:
        columns = attending.columns(inputs["input_ids"], forced.source_mask)
        attended = (mean_attention(forced, recorder, heads, columns) * is_label[..., None]).sum(1)
        loss = loss - coverage * coverage_penalty(attended, columns).sum()
    return loss / (is_label.sum() if tokens is None else tokens), forced.output


class CoverageLossMixin:
    """`class MyTrainer(CoverageLossMixin, Seq2SeqTrainer)`, then `MyTrainer(..., coverage=0.1)`.

    It is worth having at `coverage=0` too: the stock Trainer takes Marian's mean loss for a sum, so
    its gradient grows with the number of accumulation steps and of processes. A `translator` of the
    same model tells its prompt and its alignment heads, which are chosen once.
    """

    args: Any
    accelerator: Any
    model: Any

    def __init__(
        self, *args: Any, coverage: float = 0.0, translator: Translator | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.coverage = coverage
        self._attending = _attending(self.model, translator) if coverage else None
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
        attending = self._attending if model.training else None
        smoothing = self.args.label_smoothing_factor
        loss, output = _loss(model, inputs, self.coverage, smoothing, tokens, attending)
        if not return_outputs:
            return loss
        # Logits that a prompt has no use for were never computed, and `compute_metrics` expects all.
        if skipped := inputs["labels"].shape[1] - output["logits"].shape[1]:
            output["logits"] = torch.nn.functional.pad(output["logits"], (0, 0, skipped, 0))
        return loss, output
