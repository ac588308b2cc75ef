"""The states of a Q-table: the last output tokens, and the source tokens that the decoder attends to.

A state is one or two tokens and their kind, packed into an integer. Shapes: S sentences, R rows
(beams, or the steps of one reference), N source tokens.
"""

from enum import IntEnum
from typing import Any

from ...utils.deferred import Tensor, functional, torch

TOKEN_BITS = 21


class StateKind(IntEnum):
    """The kinds of state. Their numbers are part of the file format."""

    PREVIOUS = 0  # The paper's state.
    PREVIOUS_TWO = 1
    SOURCE = 2  # The source token with the most attention.
    SOURCE_AND_NEXT = 3
    SOURCE_AND_PREVIOUS = 4
    SOURCE_SECOND = 5  # The source token with the second most.


def state(kind: StateKind, first: Any, second: Any = 0) -> Any:
    """Pack a kind and its tokens, which may be integers, arrays or tensors."""
    return (int(kind) << 2 * TOKEN_BITS) + (second << TOKEN_BITS) + first


def kind_of(states: Any) -> Any:
    return states >> 2 * TOKEN_BITS


def output_states(tokens: Tensor) -> Tensor:
    """(..., T, 2): the states after each of `tokens` (..., T). The start token precedes itself."""
    before = torch.cat([tokens[..., :1], tokens[..., :-1]], -1)
    return torch.stack(
        [state(StateKind.PREVIOUS, tokens), state(StateKind.PREVIOUS_TWO, tokens, before)], -1
    )


class SourceStates:
    """The states that depend on the source (S, N). A neighbour that is not text counts as token 0."""

    def __init__(self, ids: Tensor, is_text: Tensor) -> None:
        text = functional.pad(ids * is_text, (1, 1))
        self.is_text = is_text
        self.states = torch.stack(
            [
                state(StateKind.SOURCE, ids),
                state(StateKind.SOURCE_AND_NEXT, ids, text[:, 2:]),
                state(StateKind.SOURCE_AND_PREVIOUS, ids, text[:, :-2]),
                state(StateKind.SOURCE_SECOND, ids),
            ],
            2,
        )

    def __call__(self, attention: Tensor, sentences: Tensor) -> Tensor:
        """The four source states (S, R, 4), given the `attention` (S, R, N) of these `sentences`."""
        on_text = attention * self.is_text[sentences, None]
        first = on_text.argmax(2, keepdim=True)
        # If the text is a single token, that token is the second too.
        second = on_text.scatter_(2, first, torch.finfo(on_text.dtype).tiny).argmax(2, keepdim=True)
        return self.states[sentences].gather(1, torch.cat([first, first, first, second], 2))
