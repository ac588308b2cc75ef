"""The Q-table of Lin et al. (2020): the value of each next token in each state."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...models.vocabulary import Vocabulary, vocabulary_of
from ...utils.cached import cached_property
from ...utils.deferred import PreTrainedTokenizerBase, Tensor, torch
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ..scorers.source import Source
from ..search.state import Beams, Charge
from .states import SourceStates, StateKind, kind_of, output_states, state
from .storage import is_consistent, read_table, write_table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# States in ascending order, and an action and a value for each.
Entries = tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]


def matrix_entries(matrix: "csr_array") -> Entries:
    """The entries of a `scipy.sparse` CSR array whose rows are previous tokens."""
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))
    return state(StateKind.PREVIOUS, rows), matrix.indices, matrix.data


@dataclass(frozen=True, eq=False)
class QTable:
    """A learned value for each next token (the action) in each state. `learn_qtable` makes one.

    It is a sparse matrix in CSR form, whose missing entries are 0.

    Args:
        states (`torch.Tensor`): Each row's state, in ascending order. A state is
            `kind << 42 | neighbour << 21 | token`.
        starts (`torch.Tensor`): Row `i` has the entries `starts[i]:starts[i + 1]`.
        actions (`torch.Tensor`): Each entry's token id.
        values (`torch.Tensor`): Each entry's value.
        vocabulary (`str`): The fingerprint of the tokenizer that the ids belong to.
    """

    states: Tensor
    starts: Tensor
    actions: Tensor
    values: Tensor
    vocabulary: str
    _on_device: dict[object, list[Tensor]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_entries(cls, parts: Sequence[Entries], tokenizer: PreTrainedTokenizerBase) -> "QTable":
        """Build a table from arrays of entries.

        Args:
            parts (`Sequence[Entries]`): For each kind of state in order, its states, actions and values.
            tokenizer (`PreTrainedTokenizerBase`): The tokenizer that the ids belong to.
        """
        states, actions, values = (
            torch.from_numpy(np.concatenate(p)) for p in zip(*parts, strict=True)
        )
        distinct, sizes = states.unique_consecutive(return_counts=True)
        starts = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
        fingerprint = vocabulary_of(tokenizer).fingerprint
        return cls(distinct, starts, actions.int(), values.float(), fingerprint)

    @classmethod
    def from_matrix(cls, matrix: "csr_array", tokenizer: PreTrainedTokenizerBase) -> "QTable":
        """Build a table whose state is the previous token.

        Args:
            matrix (`scipy.sparse.csr_array`): The values, by previous token and next token.
            tokenizer (`PreTrainedTokenizerBase`): The tokenizer that the ids belong to.
        """
        return cls.from_entries([matrix_entries(matrix)], tokenizer)

    @property
    def _tensors(self) -> list[Tensor]:
        return [self.states, self.starts, self.actions, self.values]

    @cached_property
    def has_source_states(self) -> bool:
        """Whether any state depends on the source, and so needs attention."""
        return bool((kind_of(self.states[-1:]) >= StateKind.SOURCE).any())

    @cached_property
    def _highest_action(self) -> int:
        return int(self.actions.numpy().max(initial=0))

    @cached_property
    def _suits_kernels(self) -> bool:
        """The kernels take their inputs on trust."""
        return all(one.is_cpu for one in self._tensors) and is_consistent(*self._tensors)

    def digest(self) -> str:
        """A short hash of the table's contents."""
        digest = hashlib.sha256(self.vocabulary.encode())
        for tensor in self._tensors:
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()[:12]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QTable) and self.digest() == other.digest()

    def __hash__(self) -> int:
        return hash(self.digest())

    def save(self, path: StrPath) -> None:
        """Write the table as safetensors.

        Args:
            path (`str` or `os.PathLike`): The file to write.
        """
        write_table(path, self._tensors, self.vocabulary)

    @classmethod
    def load(cls, path: StrPath) -> "QTable":
        """Read a table that this or an earlier release saved.

        Args:
            path (`str` or `os.PathLike`): The safetensors file.
        """
        return cls(*read_table(path))

    def check(self, vocabulary: Vocabulary) -> None:
        """Raise a `PenaltyBeamError` if the table was learned with another tokenizer.

        Args:
            vocabulary (`Vocabulary`): The vocabulary of the tokenizer in use.
        """
        if vocabulary.fingerprint != self.vocabulary:
            raise PenaltyBeamError(
                "This Q-table was learned with another tokenizer. Learn one for this model."
            )

    def score(self, tokens: Sequence[int]) -> float:
        """`Σ Q(state, next token)` over one sentence. States that depend on the source do not count.

        Args:
            tokens (`Sequence[int]`): The sentence's ids, from the start token to the end token.
        """
        ids = torch.tensor(tokens, dtype=torch.long)
        states = output_states(ids[:-1])
        state_index, actions, values, _ = self._look_up(states.flatten())
        return float(values[actions == ids[1:][state_index // states.shape[1]]].double().sum())

    def bind(self, source: Source, weight: float | Tensor = 1.0) -> Charge:
        """Prepare the table as a scorer for one batch.

        Args:
            source (`Source`): The batch's sources.
            weight (`float` or `torch.Tensor`, *optional*, defaults to `1.0`): The factor on the values,
                or one factor for each sentence.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
        from ..scorers.compiled import ScorerKernel

        self.check(source.vocabulary)
        own = SourceStates(source.ids, source.is_text)
        weights = (
            torch.ones(len(source.ids), dtype=torch.float32, device=source.ids.device) * weight
        )
        by_source = weights.float(), own.is_text, own.states
        kernel = ScorerKernel("add_values", source, *by_source, len(self.states), *self._tensors)

        def charge(beams: Beams, scores: Tensor) -> None:
            fits = self._suits_kernels and self._highest_action < scores.shape[2]
            is_done = (
                fits and beams.renormalized and kernel(beams, scores, beams.attention, beams.totals)
            )
            if not is_done:
                self.charge(weight, own if self.has_source_states else None, beams, scores)

        return charge

    def charge(
        self,
        weight: float | Tensor,
        source_states: SourceStates | None,
        beams: Beams,
        scores: Tensor,
    ) -> None:
        """Add `weight · (Q(state, ·) - max Q(state, ·))` for each current state, so that no score rises.

        The maximum is not subtracted if the rows will be renormalised anyway.

        Args:
            weight (`float` or `torch.Tensor`): The factor on the values, or one for each sentence.
            source_states (`SourceStates` or `None`): The batch's source states, which need attention.
            beams (`Beams`): The hypotheses that are being extended.
            scores (`torch.Tensor`): The scores to change, of shape (sentences, beams, vocabulary).
        """
        from ...models.runtime.top_k import DEAD_SCORE

        size = scores.shape[-1]
        if self._highest_action >= size:
            raise PenaltyBeamError("This Q-table has tokens that the model lacks.")
        states = output_states(beams.tokens[..., -2:])[..., -1, :]
        if source_states and beams.attention is not None:
            states = torch.cat([states, source_states(beams.attention, beams.sentences)], 2)
        if beams.totals is not None:
            states = states.masked_fill((beams.totals <= DEAD_SCORE)[..., None], -1)
        state_index, actions, values, sizes = self._look_up(states.flatten())
        if isinstance(weight, Tensor):
            weight = weight[beams.sentences].repeat_interleave(states[0].numel())[state_index]
        amounts = (weight * values).to(scores.dtype)
        scores.view(-1).index_add_(0, state_index // states.shape[2] * size + actions, amounts)
        if not beams.renormalized:
            # Unseen actions are worth 0, and count towards the maximum if the row has any.
            floor = torch.where(sizes < size, 0.0, -torch.inf).to(scores.dtype)
            maximum = floor.scatter_reduce(0, state_index, amounts, "amax")
            scores -= maximum.view_as(states).sum(2, keepdim=True)

    def _look_up(self, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The `wanted` states' entries (index in `wanted`, action, value), and each state's entry count."""
        if wanted.device not in self._on_device:
            # A last, empty row stands for the states that lie past the end.
            ends = [self.states.new_tensor([-1]), self.starts[-1:]]
            padded = [
                torch.cat(pair) for pair in zip((self.states, self.starts), ends, strict=True)
            ]
            tensors = [*padded, self.actions, self.values]
            self._on_device[wanted.device] = [tensor.to(wanted.device) for tensor in tensors]
        states, starts, actions, values = self._on_device[wanted.device]
        rows = torch.searchsorted(states[:-1], wanted)
        sizes = (starts[rows + 1] - starts[rows]) * (states[rows] == wanted)
        state_index = torch.repeat_interleave(sizes)
        entries = (starts[rows] - sizes.cumsum(0) + sizes).index_select(0, state_index)
        entries += torch.arange(len(state_index), device=wanted.device)
        return state_index, actions.index_select(0, entries), values.index_select(0, entries), sizes
