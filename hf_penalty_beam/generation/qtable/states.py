"""The states of a Q-table: what the decoder has just written, and where it is reading.

A state is one or two tokens and their kind, packed into an integer. Shapes: S sentences, R rows
(beams, or the steps of one reference), N source tokens.
"""

from enum import IntEnum
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

TOKEN_BITS = 21


class Kind(IntEnum):
    """The numbers are part of the file format."""

    PREVIOUS = 0  # The paper's state.
    PREVIOUS_TWO = 1
    READ = 2  # The source token with the most attention.
    READ_AND_NEXT = 3
    READ_AND_BEFORE = 4
    READ_SECOND = 5  # The one with the second most.


def state(kind: Kind, first: Any, second: Any = 0) -> Any:
    return (int(kind) << 2 * TOKEN_BITS) + (second << TOKEN_BITS) + first


def kind_of(states: Any) -> Any:
    return states >> 2 * TOKEN_BITS


def written_states(tokens: Tensor) -> Tensor:
    """(..., T, 2): the states after each of `tokens` (..., T). The start token precedes itself."""
    before = torch.cat([tokens[..., :1], tokens[..., :-1]], -1)
    return torch.stack([state(Kind.PREVIOUS, tokens), state(Kind.PREVIOUS_TWO, tokens, before)], -1)


class Reading:
    def __init__(self, ids: Tensor, is_text: Tensor) -> None:
        """Of a source batch (S, N). A neighbour that is not text counts as token 0."""
        text = pad(ids * is_text, (1, 1))
        self.is_text = is_text
        self.states = torch.stack(
            [
                state(Kind.READ, ids),
                state(Kind.READ_AND_NEXT, ids, text[:, 2:]),
                state(Kind.READ_AND_BEFORE, ids, text[:, :-2]),
                state(Kind.READ_SECOND, ids),
            ],
            2,
        )

    def __call__(self, attention: Tensor, sentences: Tensor) -> Tensor:
        """(S, R, 4), from the `attention` (S, R, N) of these `sentences`."""
        on_text = attention * self.is_text[sentences, None]
        most = on_text.argmax(2, keepdim=True)
        # Where the text is one token, the second place is its own too.
        second = on_text.scatter_(2, most, torch.finfo(on_text.dtype).tiny).argmax(2, keepdim=True)
        return self.states[sentences].gather(1, torch.cat([most, most, most, second], 2))
