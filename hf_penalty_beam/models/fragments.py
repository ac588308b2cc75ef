"""Tokens that hold part of a character, as byte-level vocabularies have them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_CONTINUATIONS = bytes(range(0x80, 0xC0))
_MOST_LACKING = 3  # A character has up to four bytes in UTF-8.


class Fragments(NamedTuple):
    continuing: Tensor  # (K,): the tokens that begin inside a character, or are no UTF-8 at all.
    may_follow: Tensor  # (4, K): whether each fits after a text that lacks this many bytes.
    lacking_after: Tensor  # (4, tokens): what such a text lacks after each token.

    @classmethod
    def of(cls, pieces: Sequence[bytes]) -> "Fragments":
        after = torch.zeros(_MOST_LACKING + 1, len(pieces), dtype=torch.long)
        fits: dict[int, list[bool]] = {}
        for token, piece in enumerate(pieces):
            if piece.decode(errors="ignore").encode() == piece:
                continue
            ends = [_lacking_after(lacking, piece) for lacking in range(len(after))]
            # One that begins a character tells what is lacking, whatever came before it.
            own = max(end or 0 for end in ends) if piece.lstrip(_CONTINUATIONS) else 0
            after[:, token] = torch.tensor([own if end is None else end for end in ends])
            if ends[0] is None:
                fits[token] = [end is not None for end in ends]
        may_follow = torch.tensor(list(fits.values()), dtype=torch.bool).view(-1, len(after)).T
        return cls(torch.tensor(list(fits), dtype=torch.long), may_follow.contiguous(), after)

    def to(self, device: torch.device) -> "Fragments":
        return Fragments(*(part.to(device) for part in self))

    def lacking(self, tokens: Tensor) -> Tensor:
        """The bytes that the last character of each row of `tokens` (..., length) still needs."""
        recent = tokens[..., -_MOST_LACKING:].clamp_max(self.lacking_after.shape[1] - 1)
        lacking = tokens.new_zeros(tokens.shape[:-1])
        for token in recent.unbind(-1):
            lacking = self.lacking_after[lacking, token]
        return lacking


def _lacking_after(lacking: int, piece: bytes) -> int | None:
    """None if `piece` cannot follow a text whose last character lacks that many bytes."""
    for byte in piece:
        if (byte in _CONTINUATIONS) != bool(lacking) or byte in (0xC0, 0xC1) or byte > 0xF4:
            return None
        lacking = lacking - 1 if lacking else (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
    return lacking
