"""Make a search write given phrases: placeholders, numbers and terms.

- A hypothesis cannot end while it lacks one, or write a placeholder twice or out of order.
- A phrase's next token gets a share of the probability, by how much the decoder attends to its source.
- A hypothesis that has passed a phrase's source by is charged, until it has written the phrase.

The share of attention that a phrase's source gets is its *pull*.
Shapes: S sentences, B beams, N source tokens, P phrases, M moves.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor

from ...models.runtime.top_k import DEAD, log_sums
from ...models.vocabulary import Vocabulary
from ...text.segmenting.segment import Phrase
from .phrases import Automaton, Progress
from .state import Beams

# A phrase's first token gains `_SHARE · pull²` of probability, and each further one `√pull`.
_SHARE = 0.5
_LATE = 0.1  # The pull where a hypothesis would end.
_OVERDUE = 3.0
# These add to the model's own liking of a phrase's token: times the pull, or where no attention shows.
_BONUS, _BLIND_BONUS = 1.0, 2.0
_LEAST_ON_TEXT = 0.3
# A step that scores below this wrote a phrase for want of a better place.
OUT_OF_PLACE = math.log(_SHARE * _LATE**2)
_OPEN, _NEEDED, _BEGUN, _TOKENS = range(4)  # The columns of a plan.
_NO_TOKENS = np.zeros(0, np.int64)


class Constraint:
    """A bound scorer. Each sentence's `phrases` have offsets in source tokens, of which `is_text` (S, N)."""

    def __init__(
        self,
        phrases: Sequence[Sequence[Phrase]],
        is_text: Tensor,
        vocabulary: Vocabulary,
        forbidden: Sequence[Sequence[str]] = (),
    ) -> None:
        self.is_text, self.eos, self.table = is_text, vocabulary.eos, vocabulary.target
        count = max(1, *map(len, phrases))
        forms = max((len(one.forms) for some in phrases for one in some), default=1)
        spans = np.zeros((*is_text.shape, count), np.float32)
        alike = np.zeros((len(phrases), count, count), np.float32)
        for row, some in enumerate(phrases):
            for index, phrase in enumerate(some):
                spans[row, phrase.start : phrase.end, index] = 1
                alike[row, index, : len(some)] = [phrase.forms == other.forms for other in some]
        self.alike = torch.from_numpy(alike).to(is_text.device)
        self.longest = 2 * is_text.sum(1) + 12
        self.spans = torch.from_numpy(spans).to(is_text.device)
        # States are numbered as they are first reached. State 0 has nothing left to do.
        self.states: list[tuple[Automaton, Progress] | None] = [None]
        self.numbers: dict[tuple[Automaton, Progress], int] = {}
        self.following: dict[tuple[int, int], int] = {}
        self.plans = np.full((64, count, _TOKENS + 2 * forms), -1)  # (states, P, 3 + M)
        self.bans: dict[int, np.ndarray] = {}
        self.first = [
            self._number(Automaton(some, self.table, banned), Progress())
            for some, banned in zip_longest(phrases, forbidden, fillvalue=())
        ]

    def __call__(self, beams: Beams, scores: Tensor) -> None:
        states = self._advance(beams)
        owed = beams.carried.get((self, "owed"))
        if not states.any() and owed is None:
            return
        plans = torch.from_numpy(self.plans[states]).to(scores.device)
        is_open, begun, tokens = plans[..., _OPEN] > 0, plans[..., _BEGUN] > 0, plans[..., _TOKENS:]
        needed = plans[..., _NEEDED] > 0
        table = scores.float()
        # Rows with nothing left to do stay as they are, and need not be summed.
        summed = (beams.carried[self] == 0).float() * DEAD
        before = log_sums(table, summed)
        ending = (table[..., self.eos] - before).clamp_max(0).exp()[..., None]

        pull, overdue = self._attention(beams)
        pull = (pull @ self.alike[beams.sentences]).clamp_max(1)
        # A hypothesis that would end here, or has run on too long, must write what is left.
        overrun = (beams.tokens.shape[2] > self.longest[beams.sentences, None, None]).float()
        pull = torch.maximum(pull, (_LATE * ending + overrun) * needed)
        overdue = torch.maximum(overdue, overrun)
        pull = torch.where(
            begun, torch.maximum(pull, beams.carried.get((self, "pull"), pull)), pull
        )
        share = torch.where(begun, pull.log() / 2, 2 * pull.log() + math.log(_SHARE))
        places = tokens.clamp_min(0).flatten(2)
        own = table.gather(2, places).view_as(tokens).masked_fill(tokens < 0, -math.inf)
        floor = (
            own.log_softmax(3).nan_to_num(-math.inf, neginf=-math.inf)
            + (before[..., None] + share)[..., None]
        )
        bonus = _BLIND_BONUS if beams.attention is None else _BONUS * pull[..., None]
        scores.scatter_reduce_(
            2, places, torch.logaddexp(own + bonus, floor).flatten(2).to(scores.dtype), "amax"
        )

        # At the length limit, `generate` has ruled out all but the end.
        must = (own.isfinite().any(3) & needed).any(2)
        scores[..., self.eos].masked_fill_(must, -math.inf)
        if self.bans:
            self._ban(states, scores)

        owes = _OVERDUE * (overdue * is_open).sum(2)
        beams.carried |= {(self, "pull"): pull, (self, "owed"): owes}
        if beams.totals is not None:
            # Else normalising would hand what is ruled out to the other tokens.
            change = log_sums(scores.float(), summed) - before if beams.renormalized else 0
            beams.totals = beams.totals + change - owes + (0 if owed is None else owed)

    def _ban(self, states: np.ndarray, scores: Tensor) -> None:
        lists = [self.bans.get(state, _NO_TOKENS) for state in states.ravel().tolist()]
        rows = np.arange(states.size).repeat([len(tokens) for tokens in lists])
        places = np.stack([*np.divmod(rows, states.shape[1]), np.concatenate(lists)])
        scores[tuple(torch.from_numpy(places).to(scores.device))] = -math.inf

    def _attention(self, beams: Beams) -> tuple[Tensor, Tensor]:
        """(S, B, P), from 0 to 1: how much each phrase's source is read now, and has been before."""
        spans = self.spans[beams.sentences]
        if beams.attention is None:
            return (spans.new_zeros(*beams.tokens.shape[:2], spans.shape[2]),) * 2
        # Models park attention on the prompt and the end token.
        on_text = (beams.attention * self.is_text[beams.sentences, None]).sum(2, keepdim=True)
        now = beams.attention @ spans / on_text.clamp_min(_LEAST_ON_TEXT)
        read = beams.carried.get((self, "read"), torch.zeros_like(now))
        beams.carried[self, "read"] = read + now
        return now, read.clamp_max(1)

    def _advance(self, beams: Beams) -> np.ndarray:
        """Each beam's state (S, B), after its latest token."""
        shape, earlier = beams.tokens.shape[:2], beams.carried.get(self)
        if earlier is None:
            states = np.repeat([self.first[row] for row in beams.sentences.tolist()], shape[1])
        else:
            earlier = earlier if beams.totals is None else earlier * (beams.totals > DEAD)
            steps = zip(
                *torch.stack([earlier, beams.tokens[..., -1]]).flatten(1).tolist(), strict=True
            )
            states = np.array(
                [step[0] and (self.following.get(step) or self._follow(*step)) for step in steps]
            )
        beams.carried[self] = torch.from_numpy(states).view(shape).to(beams.tokens.device)
        return states.reshape(shape)

    def _follow(self, state: int, token: int) -> int:
        automaton, progress = self.states[state]  # type: ignore[misc]
        self.following[state, token] = self._number(
            automaton,
            automaton.advance(
                progress, self.table.pieces[token] if token < len(self.table.pieces) else b""
            ),
        )
        return self.following[state, token]

    def _number(self, automaton: Automaton, progress: Progress) -> int:
        if len(progress.met) == len(automaton.phrases) and not automaton.has_bans:
            return 0
        if (automaton, progress) not in self.numbers:
            state = self.numbers[automaton, progress] = len(self.states)
            self.states.append((automaton, progress))
            if state == len(self.plans):
                self.plans = np.concatenate([self.plans, np.full_like(self.plans, -1)])
            moves, banned = automaton.moves(progress)
            for plan, one, optional in zip(
                self.plans[state], moves, automaton.optional, strict=False
            ):
                if one is not None:
                    plan[: _TOKENS + len(one.tokens)] = 1, not optional, one.begun, *one.tokens
            if banned:
                self.bans[state] = np.array(banned)
        return self.numbers[automaton, progress]
