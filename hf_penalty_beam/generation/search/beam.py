"""The beam loop. With no options it makes the same choices as stock `generate`.

The model and the scorers work on the device. Only each sentence's best candidates are copied to the host,
where NumPy chooses among them with much less overhead than torch.

Shapes: S unfinished sentences, B beams, K candidates, T tokens, V vocabulary.
"""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from ...models.runtime.decoder import Decoder, Survivors, to_device
from ...models.runtime.top_k import DEAD_SCORE, top_candidates
from .finished import FinishedHypotheses
from .settings import GenerationSettings
from .state import Beams, SearchOptions


class Search:
    """Extends `prompt` (S, length) by a token at each `step`, until every sentence is done."""

    def __init__(
        self,
        decoder: Decoder,
        prompt: Tensor,
        settings: GenerationSettings,
        options: SearchOptions,
    ) -> None:
        self.decoder, self.settings, self.options = decoder, settings, options
        self.device = prompt.device
        self.ranking = options.ranking if settings.beams > 1 else None
        self.pruning = options.pruning if settings.beams > 1 else None
        # All beams start identical, so one row is enough, unless a user's processor expects B rows.
        shape = len(prompt), settings.beams if settings.fixed_rows else 1
        self.tokens = prompt.numpy(force=True)[:, None].repeat(shape[1], 1)
        self.totals = np.full(shape, 10 * DEAD_SCORE, np.float32)
        self.totals[:, 0] = 0
        self.row_index = np.arange(len(prompt))[:, None]
        self.finished = FinishedHypotheses(len(prompt), prompt.shape[1], settings)
        self.beams = Beams(
            to_device(self.tokens, self.device),
            to_device(self.finished.sentences, self.device),
            prompt.shape[1],
            settings.renormalize or options.renormalize,
        )
        # Every step's logits and scores (S * B, V), if `generate` was asked to return them.
        self.logits: list[Tensor] = []
        self.scores: list[Tensor] = []
        for position in range(prompt.shape[1] - 1):
            decoder.step(self.beams.tokens[..., position])
        self._skip_dead_beams()

    def run(self, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called between steps, and may raise to end the search."""
        while self.tokens.shape[2] < self.settings.max_length and self.step():
            pause()

    def step(self) -> bool:
        """Extend every beam by one token. Returns whether any sentence is unfinished."""
        finished = self.finished
        totals, parents, next_tokens = self._candidates()
        tokens = np.concatenate([self.tokens[self.row_index, parents], next_tokens[..., None]], 2)
        ranks = self.ranking(tokens, finished.sentences, totals) if self.ranking else totals
        best, ends = self._top_beams(ranks), self._is_ending(tokens)
        if np.count_nonzero(ends):
            # As in stock search, only the top B may finish. The top B unfinished ones continue.
            for flat in best[ends.take(best)].tolist():
                index = divmod(flat, totals.shape[1])
                finished.add(index[0], parents[index], tokens[index], totals[index])
            ranks[ends] = totals[ends] = -math.inf
            best = self._top_beams(ranks)
        self.tokens, self.totals = tokens.reshape(ends.size, -1).take(best, 0), totals.take(best)
        if self.pruning is not None:
            self._prune(ranks.take(best), self.pruning)
        done = finished.update_done(self.totals.max(1))
        if all(done):
            return False
        self._reorder(parents.take(best), done)
        return True

    def _candidates(self) -> tuple[np.ndarray, ...]:
        """Score every next token. Returns each sentence's top K: totals, parent beams and token ids."""
        settings, beams = self.settings, self.beams
        prediction = self.decoder.step(beams.tokens.select(2, -1))
        logits, beams.attention, beams.states, estimates = prediction
        if beams.attention is not None:
            beams.carried["coverage"] = beams.attention + beams.carried.get("coverage", 0)
        self.finished.record_step(self.totals, beams.carried.get("coverage"))
        beams.totals = to_device(self.totals, self.device)
        if settings.records_scores:
            self.logits.append(logits.flatten(0, 1).clone())
        banned, other_processors = settings.split_processors(self.tokens.shape[2])
        # The top-k refines few logits, and late: too little for a processor, or to match stock search.
        if estimates and (other_processors or not (beams.renormalized and self.options.charges)):
            estimates.refine(logits)
        scores, log_normalizer = settings.apply(beams, logits, banned, other_processors)
        for charge in self.options.charges:
            charge(beams, scores)
        if settings.records_scores:
            scores = scores.log_softmax(-1) if beams.renormalized else scores
            self.scores.append(scores.flatten(0, 1))
        # In greedy search the scores are still raw logits.
        normalise = not settings.records_scores and (beams.renormalized or settings.beams == 1)
        offsets = beams.totals if log_normalizer is None else beams.totals - log_normalizer
        count = settings.candidates + (settings.beams if self.ranking else 0)
        # Refining after the scorers also corrects a token whose score they raised.
        refined = estimates if beams.renormalized else None
        return top_candidates(scores, offsets, count, normalise, refined)

    def _top_beams(self, ranks: np.ndarray) -> np.ndarray:
        """(S, B): the flat indices of each sentence's best B candidates, in order."""
        order = (-ranks).argsort(kind="stable")[:, : self.settings.beams]
        return order + self.row_index * ranks.shape[1]

    def _is_ending(self, tokens: np.ndarray) -> np.ndarray:
        """(S, K): which candidates end here, by an end token, a length limit or a stopping criterion."""
        settings, (*shape, length) = self.settings, tokens.shape
        ends = np.full(shape, length == settings.max_length)
        if (limits := self.options.limits) is not None:
            ends |= length - self.beams.start >= limits[self.finished.sentences, None]
        for token in settings.end_tokens:
            ends |= tokens[..., -1] == token
        if settings.criteria:
            should_stop = settings.criteria(
                to_device(tokens, self.device).flatten(0, 1), self.scores or None
            )
            ends |= should_stop.numpy(force=True).reshape(shape)
        return ends

    def _prune(self, ranks: np.ndarray, gap: float) -> None:
        """Drop beams that are more than `gap` behind the best running or finished hypothesis."""
        behind = (ranks < ranks[:, :1] - gap) | (
            self.totals < self.finished.total_to_match_best() - gap
        )
        # A user's processor expects every row to continue with tokens that it allows, so stay finite.
        self.totals[behind] = 10 * DEAD_SCORE if self.settings.fixed_rows else -math.inf

    def _reorder(self, parents: np.ndarray, done: list[bool]) -> None:
        """Reorder all per-beam state by `parents`, and drop the sentences that are `done`."""
        settings, beams, finished = self.settings, self.beams, self.finished
        beams.follow(on_device := to_device(parents, self.device))
        self.decoder.follow(on_device)
        finished.follow(parents)
        if any(done) and not settings.fixed_rows:
            survivors = Survivors(done, self.device)
            self.decoder.keep(survivors)
            beams.keep(survivors.order)
            finished.keep(survivors.host_order)
            self.tokens, self.totals = (
                self.tokens[survivors.host_order],
                self.totals[survivors.host_order],
            )
            self.row_index = self.row_index[: survivors.count]
        beams.tokens = to_device(self.tokens, self.device)
        self._skip_dead_beams()

    def _skip_dead_beams(self) -> None:
        if not self.settings.records_scores:
            if self.settings.fixed_rows:
                self.totals[~self.finished.is_running] = 10 * DEAD_SCORE
            self.decoder.skip(self.totals <= DEAD_SCORE)
