"""The Q-table of Lin et al. (2020): the worth of each token, given a state that is one token."""

import hashlib
from collections.abc import Callable, Sequence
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
from .source import Source
from .vocabulary import Vocabulary, vocabulary_of

_FORMAT_VERSIONS = ("1", "2")  # The second adds the `source_` tensors.
_PARTS = ("starts", "actions", "values")


def attended_tokens(attention: Tensor, ids: Tensor, is_text: Tensor) -> Tensor:
    """The token of the text in `ids` (S, N) that each row of `attention` (S, rows, N) is most on."""
    return ids.gather(1, (attention * is_text[:, None]).argmax(2))


@dataclass(frozen=True, eq=False)
class QTable:
    """A sparse matrix by rows: state `s` has the entries `starts[s]:starts[s + 1]`. The rest are 0.

    Its state is the previous token. That of `source` is the source token that the decoder attends to.
    """

    starts: Tensor
    actions: Tensor
    values: Tensor
    vocabulary: str  # The fingerprint of the tokenizer whose ids these are.
    source: "QTable | None" = None

    @classmethod
    def from_matrix(cls, matrix: Any, tokenizer: Any, source: Any = None) -> "QTable":
        """From square `scipy.sparse` CSR arrays."""
        return cls(
            torch.from_numpy(matrix.indptr.astype(np.int64)),
            torch.from_numpy(matrix.indices.astype(np.int32)),
            torch.from_numpy(matrix.data.astype(np.float32)),
            vocabulary_of(tokenizer).fingerprint,
            cls.from_matrix(source, tokenizer) if source is not None and source.nnz else None,
        )

    def _tensors(self) -> dict[str, Tensor]:
        own = dict(zip(_PARTS, (self.starts, self.actions, self.values), strict=True))
        more = self.source._tensors() if self.source else {}
        return own | {f"source_{name}": tensor for name, tensor in more.items()}

    def digest(self) -> str:
        digest = hashlib.sha256(self.vocabulary.encode())
        for tensor in self._tensors().values():
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()[:12]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QTable) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())

    def save(self, path: Location) -> None:
        metadata = {"format_version": _FORMAT_VERSIONS[-1], "vocabulary": self.vocabulary}
        with replacing(path) as draft:
            draft.write_bytes(safetensors.torch.save(self._tensors(), metadata))

    @classmethod
    def load(cls, path: Location) -> "QTable":
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata, table = file.metadata() or {}, None
                vocabulary = metadata.get("vocabulary", "")
                for prefix in ("source_", "") if len(file.keys()) > len(_PARTS) else ("",):
                    starts, actions, values = (file.get_tensor(prefix + name) for name in _PARTS)
                    table = cls(starts, actions, values, vocabulary, table)
        except safetensors.SafetensorError as error:
            raise PenaltyBeamError(f"{path} is not a whole Q-table: {error}") from error
        if metadata.get("format_version") not in _FORMAT_VERSIONS:
            raise PenaltyBeamError(f"{path} is not a Q-table that this release can read.")
        if table is None or not table._is_sound():
            raise PenaltyBeamError(f"{path} is damaged: its entries do not fit together.")
        return table

    def _is_sound(self) -> bool:
        starts, actions, values = self.starts, self.actions, self.values
        return bool(
            (starts.dtype, actions.dtype, values.dtype) == (torch.int64, torch.int32, torch.float32)
            and starts.ndim == actions.ndim == values.ndim == 1
            and len(starts) > 1
            and starts[0] == 0
            and starts[-1] == len(actions) == len(values)
            and (starts.diff() >= 0).all()
            and ((actions >= 0) & (actions < len(starts) - 1)).all()
            and values.isfinite().all()
            and (self.source is None or self.source._is_sound())
        )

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

    def bind(
        self,
        vocabulary: Vocabulary,
        weight: float,
        device: torch.device,
        batch: Source | None = None,
        normalised: bool = False,
    ) -> Charge:
        """Adds `weight · (Q(state, ·) - max Q(state, ·))` for each state, so that no score rises.

        The source's state needs the `batch` and attention. Rows that will be `normalised` keep their maximum.
        """
        self.check(vocabulary)
        after = self._adder(weight, device, normalised)
        reading = self.source._adder(weight, device, normalised) if self.source and batch else None

        def charge(prefixes: Prefixes, scores: Tensor) -> None:
            after(prefixes.tokens[..., -1], scores)
            if reading and batch and prefixes.trace is not None:
                ids, is_text = batch.ids[prefixes.sentences], batch.is_text[prefixes.sentences]
                reading(attended_tokens(prefixes.trace.attention, ids, is_text), scores)

        return charge

    def _adder(
        self, weight: float, device: torch.device, normalised: bool
    ) -> Callable[[Tensor, Tensor], None]:
        starts, actions, values = (t.to(device) for t in (self.starts, self.actions, self.values))
        sizes = torch.nn.functional.pad(starts.diff(), (0, 1))  # An empty row for ids past the end.

        def add(states: Tensor, scores: Tensor) -> None:
            states = states.flatten().clamp_max(len(sizes) - 1)
            counts, table = sizes[states], scores.view(len(states), -1)
            rows = torch.repeat_interleave(counts)
            entries = (starts[states] - counts.cumsum(0) + counts).index_select(0, rows)
            entries += torch.arange(len(rows), device=device)
            amounts = weight * values.index_select(0, entries)
            places = rows * table.shape[1] + actions.index_select(0, entries)
            table.view(-1).scatter_add_(0, places, amounts.to(table.dtype))
            if not normalised:
                # Unseen actions are worth 0, and count towards the maximum if the row has any.
                floor = torch.where(counts < len(sizes) - 1, 0.0, -torch.inf)
                table -= floor.scatter_reduce(0, rows, amounts, "amax")[:, None].to(table.dtype)

        return add
