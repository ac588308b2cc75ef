"""What the beam loop asks of a model. Shapes: S sentences, B beams, N source tokens, V tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """On a CPU they share their memory. Only CUDA is sure to have read the array when it returns early."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=device.type == "cuda")


class Survivors:
    """The sentences that go on, ordered so that only as many move as have finished."""

    def __init__(self, done: list[bool], device: torch.device) -> None:
        self.count = done.count(False)
        holes = [place for place in range(self.count) if done[place]]
        movers = [place for place in range(self.count, len(done)) if not done[place]]
        order = list(range(self.count))
        for hole, mover in zip(holes, movers, strict=True):
            order[hole] = mover
        indices = np.array(order + holes + movers, np.int64)
        self.places = indices[: self.count]  # `order`, on the host.
        parts = to_device(indices, device).split([self.count, len(holes), len(holes)])
        self.order, self.holes, self.movers = parts

    def compact(self, cache: Tensor, used: int | None = None) -> Tensor:
        """Drop finished sentences from (layers, S, heads, slots, ...) in place, moving `used` slots."""
        if len(self.holes):
            cache[:, self.holes, :, :used] = cache[:, self.movers, :, :used]
        return cache[:, : self.count]


class Alignment(NamedTuple):
    """Which attention to show: each head's share among the `columns`, averaged over the `heads`."""

    heads: Sequence[tuple[int, int]]  # Each a decoder layer, and a head in it.
    columns: Tensor | None = None  # (S, N), true at the source's text. By default, all but padding.

    def among(self, shown: Tensor) -> Tensor:
        """(S, N): 1 in those of the `shown` columns that count, and else 0."""
        return (shown if self.columns is None else shown & self.columns.bool()).float()

    def by_layer(self) -> dict[int, list[int]]:
        layers: dict[int, list[int]] = {}
        for layer, head in self.heads:
            layers.setdefault(layer, []).append(head)
        return layers


def share_of_columns(weights: Tensor, columns: Tensor) -> Tensor:
    """`weights` (..., N), scaled so that they add up to 1 over the `columns`."""
    weights = weights * columns
    return weights / weights.sum(-1, keepdim=True).clamp_min(1e-30)


def last_tokens(ids: Tensor, mask: Tensor) -> Tensor:
    """(S, 1): the end of each prompt."""
    return ids.gather(1, mask.cumsum(1).argmax(1, keepdim=True))


def without_last(mask: Tensor) -> Tensor:
    """A prompt's `mask` (S, N) less its last token, which the first step reads."""
    shown = mask.bool()
    return shown & (shown.cumsum(1) < shown.sum(1, keepdim=True))


class Prediction(NamedTuple):
    logits: Tensor  # (S, B, V). The caller may change them, and keep them.
    attention: Tensor | None  # (S, B, N), if an `Alignment` asked for it.
    states: Tensor | None = None  # (S, B, width): what the output layer read, if that shows.


class Decoder(Protocol):
    """The decoding state of one batch."""

    def step(self, tokens: Tensor) -> Prediction:
        """Read the latest tokens (S, B)."""

    def refine(self, scores: Tensor) -> None:
        """Correct each row's highest `scores` (S, B, V) for the error in their estimated logits.

        It comes after the scorers, so a token that they raised gets its exact logit too. It may
        also come before them: no token is corrected twice.
        """

    def follow(self, parents: Tensor) -> None:
        """Make beam `b` of sentence `s` continue what was beam `parents[s, b]`."""

    def keep(self, survivors: Survivors) -> None:
        """Forget the sentences that have finished."""

    def skip(self, idle: np.ndarray) -> None:
        """The beams where `idle` (S, B) is true are given up: their predictions may be anything.

        It comes after `follow` and `keep`, and holds until the next of those.
        """


class Network(Protocol):
    """A model's weights, ready to decode any number of batches."""

    @property
    def model(self) -> Any:
        """The model whose weights they are."""

    @property
    def heads(self) -> Sequence[tuple[int, int]]:
        """Those that an `Alignment` may name, in order. There are none if attention is hidden."""

    @property
    def is_shareable(self) -> bool:
        """Whether several threads may decode with it at once. A model's own `forward` may not."""

    def start(
        self,
        ids: Tensor,
        mask: Tensor,
        alignment: Alignment | None,
        exact: int | None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        """Encode `ids` (S, N), unless the encoder's output is given, and begin to decode.

        A language model's first step reads the last token of each prompt, whatever it is given.
        Logits may be estimates, of which `refine` corrects `exact` in a row. With None, none may.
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

    def refine(self, scores: Tensor) -> None:
        """Members estimate nothing."""

    def follow(self, parents: Tensor) -> None:
        for member in self.members:
            member.follow(parents)

    def keep(self, survivors: Survivors) -> None:
        for member in self.members:
            member.keep(survivors)

    def skip(self, idle: np.ndarray) -> None:
        for member in self.members:
            member.skip(idle)


def of_beams(state: Tensor, beams: Tensor) -> Tensor:
    """Rows `beams` (S, K) of each sentence's `state` (S, B, length)."""
    return state.gather(1, beams[..., None].expand(-1, -1, state.shape[2]))
