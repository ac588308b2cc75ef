"""What the beam loop asks of a model. Shapes: S sentences, B beams, N source tokens, V tokens."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor


def sent(array: np.ndarray, device: torch.device) -> Tensor:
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
        parts = sent(indices, device).split([self.count, len(holes), len(holes)])
        self.order, self.holes, self.movers = parts

    def compact(self, cache: Tensor, used: int | None = None) -> Tensor:
        """Drop finished sentences from (layers, S, heads, slots, ...) in place, moving `used` slots."""
        if len(self.holes):
            cache[:, self.holes, :, :used] = cache[:, self.movers, :, :used]
        return cache[:, : self.count]


class Prediction(NamedTuple):
    logits: Tensor  # (S, B, V). The caller may change them, and keep them.
    attention: Tensor | None  # (S, B, N), if it is watched: the last layer's, averaged over heads.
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
    def shows_attention(self) -> bool: ...

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        """The encoder's output (S, N, width)."""

    def start(self, memory: Tensor, mask: Tensor, watch: bool, exact: int | None) -> Decoder:
        """Begin decoding against the encoder's output. `watch` asks for attention.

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
