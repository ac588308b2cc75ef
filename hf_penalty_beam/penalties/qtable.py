"""The Q-table of Lin et al. (2020): the worth of each token after each other token."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import PenaltyBeamError
from ..files import Location, replacing
from .prefixes import Charge, Prefixes
from .vocabulary import Vocabulary, vocabulary_of

_FORMAT_VERSION = "1"


@dataclass(frozen=True, eq=False)
class QTable:
    """A sparse matrix by rows: state `s` has the entries `starts[s]:starts[s + 1]`. The rest are 0."""

    starts: Tensor
    actions: Tensor
    values: Tensor
    vocabulary: str  # The fingerprint of the tokenizer whose ids these are.

    @classmethod
    def from_matrix(cls, matrix: Any, tokenizer: Any) -> "QTable":
        """From a square `scipy.sparse` CSR array."""
        return cls(
            torch.from_numpy(matrix.indptr.astype(np.int64)),
            torch.from_numpy(matrix.indices.astype(np.int32)),
            torch.from_numpy(matrix.data.astype(np.float32)),
            vocabulary_of(tokenizer).fingerprint,
        )

    def save(self, path: Location) -> None:
        tensors = {"starts": self.starts, "actions": self.actions, "values": self.values}
        metadata = {"format_version": _FORMAT_VERSION, "vocabulary": self.vocabulary}
        with replacing(path) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, metadata))

    @classmethod
    def load(cls, path: Location) -> "QTable":
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                starts, actions, values = map(file.get_tensor, ("starts", "actions", "values"))
        except safetensors.SafetensorError as error:
            raise PenaltyBeamError(f"{path} is not a whole Q-table: {error}") from error
        if metadata.get("format_version") != _FORMAT_VERSION:
            raise PenaltyBeamError(f"{path} is not a Q-table that this release can read.")
        if not (
            (starts.dtype, actions.dtype, values.dtype) == (torch.int64, torch.int32, torch.float32)
            and starts.ndim == actions.ndim == values.ndim == 1
            and len(starts) > 1
            and starts[0] == 0
            and starts[-1] == len(actions) == len(values)
            and (starts.diff() >= 0).all()
            and ((actions >= 0) & (actions < len(starts) - 1)).all()
            and values.isfinite().all()
        ):
            raise PenaltyBeamError(f"{path} is damaged: its entries do not fit together.")
        return cls(starts, actions, values, metadata.get("vocabulary", ""))

    def check(self, vocabulary: Vocabulary) -> None:
        if vocabulary.fingerprint != self.vocabulary:
            raise PenaltyBeamError(
                "This Q-table was learned with another tokenizer. Learn one for this model."
            )

    def score(self, tokens: Sequence[int]) -> float:
        """`Σ Q(y[t-1], y[t])` over a sentence's ids, from the start token to the end token."""
        total = 0.0
        for state, action in pairwise(tokens):
            if state < len(self.starts) - 1:
                row = slice(int(self.starts[state]), int(self.starts[state + 1]))
                total += float(self.values[row][self.actions[row] == action].sum())
        return total

    def bind(self, vocabulary: Vocabulary, weight: float, device: torch.device) -> Charge:
        """Adds `weight · (Q(previous, ·) - max Q(previous, ·))`, so that no score rises."""
        self.check(vocabulary)
        starts, actions, values = (t.to(device) for t in (self.starts, self.actions, self.values))
        sizes = torch.nn.functional.pad(starts.diff(), (0, 1))  # An empty row for ids past the end.

        def charge(prefixes: Prefixes, scores: Tensor) -> None:
            states = prefixes.tokens[..., -1].flatten().clamp_max(len(sizes) - 1)
            counts = sizes[states]
            rows = torch.repeat_interleave(counts)
            entries = (starts[states] - counts.cumsum(0) + counts)[rows]
            entries += torch.arange(len(rows), device=device)
            amounts = weight * values[entries]
            # Unseen actions are worth 0, and count towards the maximum if the row has any.
            floor = torch.where(counts < len(sizes) - 1, 0.0, -torch.inf)
            highest = floor.scatter_reduce(0, rows, amounts, "amax")
            table = scores.view(len(states), -1)
            table.index_put_(
                (rows, actions[entries].long()), amounts.to(table.dtype), accumulate=True
            )
            table -= highest[:, None].to(table.dtype)

        return charge
