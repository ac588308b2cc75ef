"""Makes a search write given phrases: placeholders, numbers and glossary terms.

- A hypothesis cannot end while a phrase is missing, or write a placeholder twice or out of order.
- A phrase's next token gains probability by its *focus*: the share of attention on the phrase's source.
- A hypothesis that has attended to a phrase's source is penalised until it writes the phrase.

Shapes: S sentences, B beams, N source tokens, P phrases, M tokens that could continue a phrase.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor

from ...models.runtime.top_k import DEAD_SCORE, log_sum_exp
from ...models.vocabulary import Vocabulary
from ...text.segmenting.segment import Phrase
from .phrases import MatchState, PhraseMatcher
from .state import Beams

# A phrase's first token gains `_FIRST_TOKEN_SHARE · focus²` of probability, and each later one `√focus`.
_FIRST_TOKEN_SHARE = 0.5
_FOCUS_AT_END = 0.1  # The focus given to missing phrases where a hypothesis would end.
_OVERDUE_PENALTY = 3.0
# Added to the score of a phrase's token: the first times the focus, the second if there is no attention.
_BONUS, _BONUS_WITHOUT_ATTENTION = 1.0, 2.0
_MIN_TEXT_ATTENTION = 0.3
# A token that scores below this was forced in, because the search found no better place for its phrase.
OUT_OF_PLACE = math.log(_FIRST_TOKEN_SHARE * _FOCUS_AT_END**2)
_MISSING, _REQUIRED, _BEGUN, _TOKENS = range(4)  # The columns of `state_table`.
_NO_TOKENS = np.zeros(0, np.int64)


class ConstraintScorer:
    """A bound scorer. The `phrases` of each sentence have offsets in source tokens; `is_text` is (S, N)."""

    def __init__(
        self,
        phrases: Sequence[Sequence[Phrase]],
        is_text: Tensor,
        vocabulary: Vocabulary,
        forbidden: Sequence[Sequence[str]] = (),
    ) -> None:
        self.is_text, self.eos, self.table = is_text, vocabulary.eos, vocabulary.target
        count = max(1, *map(len, phrases))
        forms = max((len(one.forms) for wanted in phrases for one in wanted), default=1)
        spans = np.zeros((*is_text.shape, count), np.float32)
        same_forms = np.zeros((len(phrases), count, count), np.float32)
        for row, wanted in enumerate(phrases):
            for index, phrase in enumerate(wanted):
                spans[row, phrase.start : phrase.end, index] = 1
                same_forms[row, index, : len(wanted)] = [
                    phrase.forms == other.forms for other in wanted
                ]
        self.same_forms = torch.from_numpy(same_forms).to(is_text.device)
        self.max_tokens = 2 * is_text.sum(1) + 12
        self.spans = torch.from_numpy(spans).to(is_text.device)
        # Matcher states are numbered as they are first reached. State 0 means that nothing is left to do.
        self.states: list[tuple[PhraseMatcher, MatchState] | None] = [None]
        self.state_numbers: dict[tuple[PhraseMatcher, MatchState], int] = {}
        self.transitions: dict[tuple[int, int], int] = {}
        self.state_table = np.full((64, count, _TOKENS + 2 * forms), -1)  # (states, P, 3 + M)
        self.bans: dict[int, np.ndarray] = {}
        self.initial_states = [
            self._state_number(PhraseMatcher(wanted, self.table, banned), MatchState())
            for wanted, banned in zip_longest(phrases, forbidden, fillvalue=())
        ]

    def __call__(self, beams: Beams, scores: Tensor) -> None:
        states = self._advance(beams)
        previous_penalty = beams.carried.get((self, "penalty"))
        if not states.any() and previous_penalty is None:
            return
        entries = torch.from_numpy(self.state_table[states]).to(scores.device)
        is_missing, is_required = entries[..., _MISSING] > 0, entries[..., _REQUIRED] > 0
        begun, tokens = entries[..., _BEGUN] > 0, entries[..., _TOKENS:]
        float_scores = scores.float()
        # Rows in state 0 do not change, so mark them as dead to skip their sums.
        skip_mask = (beams.carried[self] == 0).float() * DEAD_SCORE
        log_sum = log_sum_exp(float_scores, skip_mask)
        end_probability = (float_scores[..., self.eos] - log_sum).clamp_max(0).exp()[..., None]

        focus, overdue = self._attention(beams)
        focus = (focus @ self.same_forms[beams.sentences]).clamp_max(1)
        # A hypothesis that would end here, or has grown too long, must write its missing phrases.
        overrun = (beams.tokens.shape[2] > self.max_tokens[beams.sentences, None, None]).float()
        focus = torch.maximum(focus, (_FOCUS_AT_END * end_probability + overrun) * is_required)
        overdue = torch.maximum(overdue, overrun)
        focus = torch.where(
            begun, torch.maximum(focus, beams.carried.get((self, "focus"), focus)), focus
        )
        share = torch.where(begun, focus.log() / 2, 2 * focus.log() + math.log(_FIRST_TOKEN_SHARE))
        token_ids = tokens.clamp_min(0).flatten(2)
        model_scores = (
            float_scores.gather(2, token_ids).view_as(tokens).masked_fill(tokens < 0, -math.inf)
        )
        floor = (
            model_scores.log_softmax(3).nan_to_num(-math.inf, neginf=-math.inf)
            + (log_sum[..., None] + share)[..., None]
        )
        bonus = _BONUS_WITHOUT_ATTENTION if beams.attention is None else _BONUS * focus[..., None]
        boosted = torch.logaddexp(model_scores + bonus, floor).flatten(2)
        scores.scatter_reduce_(2, token_ids, boosted.to(scores.dtype), "amax")

        # Ban the end only if a phrase can still be written: the length limit forces the end token.
        cannot_end = (model_scores.isfinite().any(3) & is_required).any(2)
        scores[..., self.eos].masked_fill_(cannot_end, -math.inf)
        if self.bans:
            self._ban(states, scores)

        penalty = _OVERDUE_PENALTY * (overdue * is_missing).sum(2)
        beams.carried |= {(self, "focus"): focus, (self, "penalty"): penalty}
        if beams.totals is not None:
            # Keep renormalisation from handing the banned tokens' probability to the others.
            change = log_sum_exp(scores.float(), skip_mask) - log_sum if beams.renormalized else 0
            refund = 0 if previous_penalty is None else previous_penalty
            beams.totals = beams.totals + change - penalty + refund
        else:
            # A logits processor cannot charge the total, so an overlong row pays for other tokens.
            others = torch.ones_like(scores).scatter_(2, token_ids, 0)
            scores -= _OVERDUE_PENALTY * overrun * cannot_end[..., None] * others

    def _ban(self, states: np.ndarray, scores: Tensor) -> None:
        lists = [self.bans.get(state, _NO_TOKENS) for state in states.ravel().tolist()]
        rows = np.arange(states.size).repeat([len(tokens) for tokens in lists])
        index = np.stack([*np.divmod(rows, states.shape[1]), np.concatenate(lists)])
        scores[tuple(torch.from_numpy(index).to(scores.device))] = -math.inf

    def _attention(self, beams: Beams) -> tuple[Tensor, Tensor]:
        """(S, B, P) twice, from 0 to 1: the attention on each phrase's source now, and at earlier steps."""
        spans = self.spans[beams.sentences]
        if beams.attention is None:
            return (spans.new_zeros(*beams.tokens.shape[:2], spans.shape[2]),) * 2
        # Models put much attention on the prompt and the end token, so count only that on the text.
        on_text = (beams.attention * self.is_text[beams.sentences, None]).sum(2, keepdim=True)
        now = beams.attention @ spans / on_text.clamp_min(_MIN_TEXT_ATTENTION)
        attended = beams.carried.get((self, "attended"), torch.zeros_like(now))
        beams.carried[self, "attended"] = attended + now
        return now, attended.clamp_max(1)

    def _advance(self, beams: Beams) -> np.ndarray:
        """Each beam's state (S, B), after its latest token."""
        shape, earlier = beams.tokens.shape[:2], beams.carried.get(self)
        if earlier is None:
            states = np.repeat(
                [self.initial_states[row] for row in beams.sentences.tolist()], shape[1]
            )
        else:
            earlier = earlier if beams.totals is None else earlier * (beams.totals > DEAD_SCORE)
            steps = zip(
                *torch.stack([earlier, beams.tokens[..., -1]]).flatten(1).tolist(), strict=True
            )
            states = np.array(
                [
                    (self.transitions.get(step) or self._next_state(*step)) if step[0] else 0
                    for step in steps
                ]
            )
        beams.carried[self] = torch.from_numpy(states).view(shape).to(beams.tokens.device)
        return states.reshape(shape)

    def _next_state(self, state: int, token: int) -> int:
        """Compute and cache the state that `token` leads to."""
        matcher, match_state = self.states[state]  # type: ignore[misc]
        piece = self.table.pieces[token] if token < len(self.table.pieces) else b""
        advanced = matcher.advance(match_state, piece)
        self.transitions[state, token] = self._state_number(matcher, advanced)
        return self.transitions[state, token]

    def _state_number(self, matcher: PhraseMatcher, match_state: MatchState) -> int:
        """The number of a matcher state. A new state gets its row of `state_table` and its banned tokens."""
        if len(match_state.met) == len(matcher.phrases) and not matcher.has_bans:
            return 0
        if (matcher, match_state) not in self.state_numbers:
            state = self.state_numbers[matcher, match_state] = len(self.states)
            self.states.append((matcher, match_state))
            if state == len(self.state_table):
                self.state_table = np.concatenate(
                    [self.state_table, np.full_like(self.state_table, -1)]
                )
            continuations, banned = matcher.continuations(match_state)
            for entry, one, optional in zip(
                self.state_table[state], continuations, matcher.optional, strict=False
            ):
                if one is not None:
                    entry[: _TOKENS + len(one.tokens)] = 1, not optional, one.begun, *one.tokens
            if banned:
                self.bans[state] = np.array(banned)
        return self.state_numbers[matcher, match_state]
