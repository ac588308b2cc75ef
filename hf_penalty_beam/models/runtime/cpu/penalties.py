"""The kernels of the default scorers, whose formulas are in `generation/scorers/`.

Shapes: S unfinished sentences, B beams, T tokens, V vocabulary, R sources, N source tokens.
"""

from ctypes import byref, c_float
from typing import NamedTuple

import torch
from torch import Tensor

from . import library
from .library import address, call, suits_kernels


class PenaltyStep(NamedTuple):
    """The inputs that the kernels share at a step. Each method changes `scores` in place."""

    tokens: Tensor  # (S, B, T)
    sentences: Tensor  # (S,): each sentence's index among the R sources.
    scores: Tensor  # (S, B, V)
    byte_lengths: Tensor  # By token.
    digits: Tensor  # By token.

    def suits_kernels(self, *others: Tensor | None) -> bool:
        """False on another device, in another precision or with gradients, where torch must be used."""
        tokens = self.tokens
        if not (suits_kernels(self.scores) and tokens.dtype == torch.long):
            return False
        return tokens.is_contiguous() and all(
            x is None or (x.dtype == torch.float32 and x.is_contiguous() and not x.requires_grad)
            for x in (self.scores, *others)
        )

    def charge_ends(
        self,
        end: int,
        marks: Tensor,
        stops: Tensor,
        endings: Tensor,
        coverage: Tensor | None,
        source_lengths: Tensor,
        omission: tuple[float, float, float],
        *settings: float,
    ) -> None:
        """Penalise early ends. `endings` is (R, 4), `coverage` (S, B, N), `source_lengths` (R, N) bytes."""
        sources, columns = source_lengths.shape
        covered = None if coverage is None else address(coverage, *self.scores.shape[:2], columns)
        tables = address(endings, sources, 4), address(source_lengths, sources, columns)
        arguments = self._beams(columns), covered, *tables, (c_float * 3)(*omission)
        by_token = address(marks, *self.digits.shape, dtype=torch.long)
        tokens = address(stops, *stops.shape, dtype=torch.long), stops.numel(), end
        call("charge_ends", *arguments, by_token, *tokens, *settings)

    def charge_repeats(
        self,
        attention: Tensor | None,
        focus: Tensor | None,
        allowed: Tensor,
        digit_budget: Tensor,
        letters: Tensor,
        context: int,
        weight: float,
        free: float,
        near: float,
    ) -> Tensor | None:
        """Penalise repeats. `allowed` is (R, occurrences), `digit_budget` (R,), `attention` (S, B, N).

        `focus` (S, B, T) is the source column that each token attended to most. If it is given, it
        is returned with one more column, for this step.
        """
        *rows, length = self.tokens.shape
        next_focus, columns, pointers = None, 0, [None, None, None]
        if attention is not None and focus is not None:
            next_focus, columns = focus.new_empty(*rows, length + 1), attention.shape[2]
            earlier = address(focus, *rows, length, dtype=torch.long)
            pointers = [address(attention, *rows, columns), earlier, next_focus.data_ptr()]  # type: ignore[list-item]
        tables = address(allowed, *allowed.shape), address(digit_budget, len(allowed))
        limits = address(letters, *self.digits.shape), allowed.shape[1], context, weight, free, near
        call("charge_repeats", self._beams(columns), *pointers, *tables, *limits)
        return next_focus

    def merge_ends(self, moves: Tensor, merge_targets: Tensor, ends: int) -> None:
        """Move the probability of end tokens and line breaks to their `merge_targets`.

        `moves` is (3, K): each token, its target's index in `merge_targets`, and whether it is a line break.
        """
        count, target_count = moves.shape[1], merge_targets.shape[0]
        table = address(moves, 3, count, dtype=torch.long)
        tokens = address(merge_targets, target_count, dtype=torch.long)
        call("merge_ends", self._beams(0), table, count, tokens, target_count, ends)

    def keep_characters_whole(self, continuing: Tensor, may_follow: Tensor, after: Tensor) -> None:
        """Ban tokens that would break a character, given `FragmentTables` whose ids are below V."""
        count, known = continuing.shape[0], after.shape[1]
        tokens = address(continuing, count, dtype=torch.long)
        fits = address(may_follow, 4, count, dtype=torch.bool)
        missing_after = address(after, 4, known, dtype=torch.long)
        call("keep_characters_whole", self._beams(0), tokens, fits, count, missing_after, known)

    def _beams(self, columns: int) -> object:
        (sentences, beams, length), size = self.tokens.shape, self.scores.shape[2]
        known = self.byte_lengths.shape[0]
        return byref(
            library.CBeams(
                address(self.tokens, sentences, beams, length, dtype=torch.long),
                address(self.sentences, sentences, dtype=torch.long),
                address(self.byte_lengths, known),
                address(self.digits, known),
                address(self.scores, sentences, beams, size),
                *(sentences * beams, beams, length, size, known, columns),
            )
        )
