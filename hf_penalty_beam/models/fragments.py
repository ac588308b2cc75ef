"""Tokens that hold only part of a UTF-8 character, which byte-level vocabularies have."""

from collections.abc import Sequence
from typing import NamedTuple

from ..utils.deferred import Tensor, torch

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_MAX_MISSING_BYTES = 3  # A character has up to four bytes in UTF-8.


class FragmentTables(NamedTuple):
    """Tables of which tokens keep a text valid, by the bytes that its last character is missing."""

    continuations: Tensor  # (K,): tokens that begin inside a character, or are invalid UTF-8.
    may_follow: Tensor  # (4, K): whether each of those may follow when 0 to 3 bytes are missing.
    missing_after: Tensor  # (4, tokens): how many bytes are still missing after each token.

    @classmethod
    def of(cls, pieces: Sequence[bytes]) -> "FragmentTables":
        after = torch.zeros(_MAX_MISSING_BYTES + 1, len(pieces), dtype=torch.long)
        fits: dict[int, list[bool]] = {}
        for token, piece in enumerate(pieces):
            if piece.decode(errors="ignore").encode() == piece:
                continue
            results = [_missing_after(missing, piece) for missing in range(len(after))]
            # If a token begins a character, what it leaves missing does not depend on the text before.
            fallback = max(n or 0 for n in results) if piece.lstrip(_CONTINUATION_BYTES) else 0
            after[:, token] = torch.tensor([fallback if n is None else n for n in results])
            if results[0] is None:
                fits[token] = [n is not None for n in results]
        may_follow = torch.tensor(list(fits.values()), dtype=torch.bool).view(-1, len(after)).T
        return cls(torch.tensor(list(fits), dtype=torch.long), may_follow.contiguous(), after)

    def to(self, device: "torch.device") -> "FragmentTables":
        return FragmentTables(*(part.to(device) for part in self))

    def missing_bytes(self, tokens: Tensor) -> Tensor:
        """How many bytes the last character of each row of `tokens` (..., length) is missing."""
        recent = tokens[..., -_MAX_MISSING_BYTES:].clamp_max(self.missing_after.shape[1] - 1)
        missing = tokens.new_zeros(tokens.shape[:-1])
        for token in recent.unbind(-1):
            missing = self.missing_after[missing, token]
        return missing


def _missing_after(missing: int, piece: bytes) -> int | None:
    """The bytes still missing after `piece`, or None if it cannot follow when `missing` bytes are."""
    for byte in piece:
        if (byte in _CONTINUATION_BYTES) != bool(missing) or byte in (0xC0, 0xC1) or byte > 0xF4:
            return None
        missing = missing - 1 if missing else (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
    return missing
