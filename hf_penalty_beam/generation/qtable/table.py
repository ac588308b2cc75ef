"""The Q-table of Lin et al. (2020): the worth of each token in each state."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...models.runtime.top_k import DEAD
from ...models.vocabulary import Vocabulary, vocabulary_of
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ..scorers.source import Source
from ..search.state import Beams, Charge
from .states import Kind, Reading, kind_of, state, written_states
from .storage import read_table, write_table

# States in ascending order, and an action and a value for each.
Entries = tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]


def matrix_entries(matrix: Any) -> Entries:
    """Those of a `scipy.sparse` CSR array whose rows are previous tokens."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))
    return state(Kind.PREVIOUS, rows), matrix.indices, matrix.data


@dataclass(frozen=True, eq=False)
class QTable:
    """A sparse matrix by rows: `states[i]` has the entries `starts[i]:starts[i + 1]`. The rest are 0."""

    states: Tensor  # Ascending. `states.py` says what they stand for.
    starts: Tensor
    actions: Tensor
    values: Tensor
    vocabulary: str  # The fingerprint of the tokenizer whose ids these are.
    _copies: dict[torch.device, list[Tensor]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_entries(cls, parts: Sequence[Entries], tokenizer: Any) -> "QTable":
        """From the entries of each kind of state in turn."""
        states, actions, values = (
            torch.from_numpy(np.concatenate(p)) for p in zip(*parts, strict=True)
        )
        distinct, sizes = states.unique_consecutive(return_counts=True)
        starts = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
        fingerprint = vocabulary_of(tokenizer).fingerprint
        return cls(distinct, starts, actions.int(), values.float(), fingerprint)

    @classmethod
    def from_matrix(cls, matrix: Any, tokenizer: Any) -> "QTable":
        """From a `scipy.sparse` CSR array with the previous token as the state."""
        return cls.from_entries([matrix_entries(matrix)], tokenizer)

    @property
    def _tensors(self) -> list[Tensor]:
        return [self.states, self.starts, self.actions, self.values]

    @cached_property
    def reads_source(self) -> bool:
        return bool((kind_of(self.states[-1:]) >= Kind.READ).any())

    @cached_property
    def _highest_action(self) -> int:
        return int(self.actions.numpy().max(initial=0))

    def digest(self) -> str:
        digest = hashlib.sha256(self.vocabulary.encode())
        for tensor in self._tensors:
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()[:12]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QTable) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())

    def save(self, path: Location) -> None:
        write_table(path, self._tensors, self.vocabulary)

    @classmethod
    def load(cls, path: Location) -> "QTable":
        return cls(*read_table(path))

    def check(self, vocabulary: Vocabulary) -> None:
        if vocabulary.fingerprint != self.vocabulary:
            raise PenaltyBeamError(
                "This Q-table was learned with another tokenizer. Learn one for this model."
            )

    def score(self, tokens: Sequence[int]) -> float:
        """`Σ Q(state, next token)` over a sentence's ids, from the start token to the end token.

        It knows no source, so only the states of what was written count.
        """
        ids = torch.tensor(tokens, dtype=torch.long)
        states = written_states(ids[:-1])
        owners, actions, values, _ = self._look_up(states.flatten())
        return float(values[actions == ids[1:][owners // states.shape[1]]].double().sum())

    def bind(self, source: Source, weight: float | Tensor = 1.0) -> Charge:
        """`weight` may be one for each sentence."""
        self.check(source.vocabulary)
        return partial(
            self.charge, weight, Reading(source.ids, source.is_text) if self.reads_source else None
        )

    def charge(
        self, weight: float | Tensor, reading: Reading | None, beams: Beams, scores: Tensor
    ) -> None:
        """Adds `weight · (Q(state, ·) - max Q(state, ·))` for each state, so that no score rises.

        The source's states need attention. Rows that will be renormalised keep their maximum.
        """
        size = scores.shape[-1]
        if self._highest_action >= size:
            raise PenaltyBeamError("This Q-table has tokens that the model lacks.")
        states = written_states(beams.tokens[..., -2:])[..., -1, :]
        if reading and beams.attention is not None:
            states = torch.cat([states, reading(beams.attention, beams.sentences)], 2)
        if beams.totals is not None:
            states = states.masked_fill((beams.totals <= DEAD)[..., None], -1)
        owners, actions, values, sizes = self._look_up(states.flatten())
        if isinstance(weight, Tensor):
            weight = weight[beams.sentences].repeat_interleave(states[0].numel())[owners]
        amounts = (weight * values).to(scores.dtype)
        scores.view(-1).index_add_(0, owners // states.shape[2] * size + actions, amounts)
        if not beams.renormalized:
            # Unseen actions are worth 0, and count towards the maximum if the row has any.
            floor = torch.where(sizes < size, 0.0, -torch.inf).to(scores.dtype)
            most = floor.scatter_reduce(0, owners, amounts, "amax")
            scores -= most.view_as(states).sum(2, keepdim=True)

    def _look_up(self, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each entry's place in `wanted`, action and value; and how many entries each state has."""
        if wanted.device not in self._copies:
            # A last, empty row stands for the states that lie past the end.
            ends = [self.states.new_tensor([-1]), self.starts[-1:]]
            rows = [torch.cat(pair) for pair in zip((self.states, self.starts), ends, strict=True)]
            tensors = [*rows, self.actions, self.values]
            self._copies[wanted.device] = [tensor.to(wanted.device) for tensor in tensors]
        states, starts, actions, values = self._copies[wanted.device]
        places = torch.searchsorted(states[:-1], wanted)
        sizes = (starts[places + 1] - starts[places]) * (states[places] == wanted)
        owners = torch.repeat_interleave(sizes)
        entries = (starts[places] - sizes.cumsum(0) + sizes).index_select(0, owners)
        entries += torch.arange(len(owners), device=wanted.device)
        return owners, actions.index_select(0, entries), values.index_select(0, entries), sizes
