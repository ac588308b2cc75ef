"""The interface between beam search and a model.

Shapes: S sentences, B beams, N source tokens, V vocabulary.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Share memory on a CPU. Copy asynchronously only to CUDA, which reads the array before returning."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=device.type == "cuda")


class Survivors:
    """The unfinished sentences of a batch. The last ones move into the finished ones' rows."""

    def __init__(self, done: list[bool], device: torch.device) -> None:
        self.count = done.count(False)
        freed_rows = [row for row in range(self.count) if done[row]]
        moved_rows = [row for row in range(self.count, len(done)) if not done[row]]
        order = list(range(self.count))
        for freed, moved in zip(freed_rows, moved_rows, strict=True):
            order[freed] = moved
        indices = np.array(order + freed_rows + moved_rows, np.int64)
        self.host_order = indices[: self.count]  # `order`, on the host.
        parts = to_device(indices, device).split([self.count, len(freed_rows), len(freed_rows)])
        self.order, self.freed_rows, self.moved_rows = parts

    def compact(self, cache: Tensor, used: int | None = None) -> Tensor:
        """Drop finished sentences from (layers, S, heads, slots, ...) in place, moving `used` slots."""
        if len(self.freed_rows):
            cache[:, self.freed_rows, :, :used] = cache[:, self.moved_rows, :, :used]
        return cache[:, : self.count]


class AttentionRequest(NamedTuple):
    """Asks a decoder for attention: the mean of `heads`, each normalised over the `columns`."""

    heads: Sequence[tuple[int, int]]  # Pairs of a decoder layer and a head in it.
    columns: Tensor | None = None  # (S, N), true at the source's text. By default, all but padding.

    def column_mask(self, is_token: Tensor) -> Tensor:
        """(S, N): 1 where both `is_token` and `columns` are true, and 0 elsewhere."""
        return (is_token if self.columns is None else is_token & self.columns.bool()).float()

    def by_layer(self) -> dict[int, list[int]]:
        layers: dict[int, list[int]] = {}
        for layer, head in self.heads:
            layers.setdefault(layer, []).append(head)
        return layers


def normalise_over_columns(weights: Tensor, columns: Tensor) -> Tensor:
    """`weights` (..., N), scaled so that they add up to 1 over the `columns`."""
    weights = weights * columns
    return weights / weights.sum(-1, keepdim=True).clamp_min(1e-30)


def last_tokens(ids: Tensor, mask: Tensor) -> Tensor:
    """(S, 1): the last token of each prompt."""
    return ids.gather(1, mask.cumsum(1).argmax(1, keepdim=True))


def without_last(mask: Tensor) -> Tensor:
    """A prompt's `mask` (S, N) without its last token, which is left for the first step."""
    is_token = mask.bool()
    return is_token & (is_token.cumsum(1) < is_token.sum(1, keepdim=True))


class Estimates(Protocol):
    """Corrects a step's highest scores for the error in their estimated logits, each at most once."""

    def refine(self, scores: Tensor) -> None:
        """Correct the highest of each row of `scores` (S, B, V)."""

    def for_kernels(self, scores: Tensor) -> int:
        """The address with which the top-k kernel refines `scores` itself."""


class Prediction(NamedTuple):
    logits: Tensor  # (S, B, V). The caller may modify or keep them.
    attention: Tensor | None  # (S, B, N), if an `AttentionRequest` asked for it.
    states: Tensor | None = None  # (S, B, width): the output layer's input, if available.
    estimates: Estimates | None = None  # Unless the logits are exact.


class Decoder(Protocol):
    """The decoding state of one batch."""

    def step(self, tokens: Tensor) -> Prediction:
        """Feed in the latest tokens (S, B), and predict the next."""

    def follow(self, parents: Tensor) -> None:
        """Make beam `b` of sentence `s` continue what was beam `parents[s, b]`."""

    def keep(self, survivors: Survivors) -> None:
        """Drop the sentences that have finished."""

    def skip(self, idle: np.ndarray) -> None:
        """Allow arbitrary predictions for the beams where `idle` (S, B) is true, to save work.

        Call it after `follow` and `keep`. It holds until the next call of either.
        """


class Network(Protocol):
    """A model's weights, ready to decode any number of batches."""

    @property
    def model(self) -> PreTrainedModel:
        """The model that the weights belong to."""

    @property
    def heads(self) -> Sequence[tuple[int, int]]:
        """The attention heads that an `AttentionRequest` may name, in order. Empty if none can be read."""

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may decode at once. They may not through a model's own `forward`."""

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: AttentionRequest | None,
        exact_top_k: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        """Encode `ids` (S, N), unless the encoder's output is given, and begin to decode.

        A language model's first step ignores its tokens and reads the last token of each prompt.
        Logits may be estimates, of which the `exact_top_k` highest in each row can be corrected. With
        `exact_top_k=None`, all logits are exact.
        """


class Ensemble:
    """Several decoders as one: the geometric mean of their distributions."""

    def __init__(self, members: Sequence[Decoder]) -> None:
        self.members = members

    def step(self, tokens: Tensor) -> Prediction:
        steps = [member.step(tokens) for member in self.members]
        logits = torch.stack([step.logits for step in steps]).mean(0)
        attentions = [step.attention for step in steps if step.attention is not None]
        attention = torch.stack(attentions).mean(0) if attentions else None
        return Prediction(logits, attention, steps[0].states)

    def follow(self, parents: Tensor) -> None:
        for member in self.members:
            member.follow(parents)

    def keep(self, survivors: Survivors) -> None:
        for member in self.members:
            member.keep(survivors)

    def skip(self, idle: np.ndarray) -> None:
        for member in self.members:
            member.skip(idle)


def gather_beams(state: Tensor, beams: Tensor) -> Tensor:
    """Gather the rows `beams` (S, K) from each sentence's `state` (S, B, length)."""
    return state.gather(1, beams[..., None].expand(-1, -1, state.shape[2]))
