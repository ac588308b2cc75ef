"""The kernels of the default scorers, whose formulas are in `scorers/`.

Shapes: S unfinished sentences, B beams, T tokens, V vocabulary, R sources, N source tokens.
"""

from collections.abc import Sequence
from ctypes import byref, c_float
from typing import NamedTuple

import torch
from torch import Tensor

from . import library
from .library import address, call, suits_kernels


class PenaltyStep(NamedTuple):
    """What they read at a step. They change `scores` in place."""

    tokens: Tensor  # (S, B, T)
    sentences: Tensor  # (S,): each one's source.
    scores: Tensor  # (S, B, V)
    byte_lengths: Tensor  # By token.
    digits: Tensor  # By token.

    def suits_kernels(self, *others: Tensor | None) -> bool:
        """Not on another device, in another precision, or for a gradient: torch must do those."""
        tokens = self.tokens
        if not (suits_kernels(self.scores) and tokens.dtype == torch.long):
            return False
        return tokens.is_contiguous() and all(
            x is None or (x.dtype == torch.float32 and x.is_contiguous() and not x.requires_grad)
            for x in (self.scores, *others)
        )

    def charge_ends(
        self,
        ends: Sequence[int],
        enough: Tensor,
        coverage: Tensor | None,
        source_lengths: Tensor,
        omission: tuple[float, float, float],
        weight: float,
        slack: float,
        softness: float,
    ) -> None:
        """`enough` is (R,), `coverage` (S, B, N), and `source_lengths` (R, N), in bytes."""
        sources, columns = source_lengths.shape
        read = None if coverage is None else address(coverage, *self.scores.shape[:2], columns)
        tables = address(enough, sources), address(source_lengths, sources, columns)
        arguments = self._beams(columns), read, *tables, (c_float * 3)(*omission)
        for end in ends:
            call("charge_ends", *arguments, end, weight, slack, softness)

    def charge_repeats(
        self,
        attention: Tensor | None,
        focus: Tensor | None,
        allowed: Tensor,
        digit_budget: Tensor,
        context: int,
        weight: float,
        free: float,
    ) -> Tensor | None:
        """`allowed` is (R, occurrences), `digit_budget` (R,), and `attention` (S, B, N).

        With `focus` (S, B, T), the source column that each token attended to most, it returns that
        with a column for this step.
        """
        *rows, length = self.tokens.shape
        later, columns, pointers = None, 0, [None, None, None]
        if attention is not None and focus is not None:
            later, columns = focus.new_empty(*rows, length + 1), attention.shape[2]
            earlier = address(focus, *rows, length, dtype=torch.long)
            pointers = [address(attention, *rows, columns), earlier, later.data_ptr()]  # type: ignore[list-item]
        tables = address(allowed, *allowed.shape), address(digit_budget, len(allowed))
        limits = allowed.shape[1], context, weight, free
        call("charge_repeats", self._beams(columns), *pointers, *tables, *limits)
        return later

    def merge_ends(self, moves: Tensor, heirs: Tensor, ends: int) -> None:
        """`moves` is (3, K): tokens below V, their heirs' places in `heirs`, and which are breaks."""
        count, places = moves.shape[1], heirs.shape[0]
        table = address(moves, 3, count, dtype=torch.long)
        tokens = address(heirs, places, dtype=torch.long)
        call("merge_ends", self._beams(0), table, count, tokens, places, ends)

    def keep_characters_whole(self, continuing: Tensor, may_follow: Tensor, after: Tensor) -> None:
        """With the tables of `Fragments`, whose tokens are below V."""
        count, known = continuing.shape[0], after.shape[1]
        tokens = address(continuing, count, dtype=torch.long)
        fits = address(may_follow, 4, count, dtype=torch.bool)
        lacking = address(after, 4, known, dtype=torch.long)
        call("keep_characters_whole", self._beams(0), tokens, fits, count, lacking, known)

    def _beams(self, columns: int) -> object:
        (sentences, beams, length), size = self.tokens.shape, self.scores.shape[2]
        known = self.byte_lengths.shape[0]
        return byref(
            library.Beams(
                address(self.tokens, sentences, beams, length, dtype=torch.long),
                address(self.sentences, sentences, dtype=torch.long),
                address(self.byte_lengths, known),
                address(self.digits, known),
                address(self.scores, sentences, beams, size),
                *(sentences * beams, beams, length, size, known, columns),
            )
        )
