"""The beam loop. With no options it makes the same choices as stock `generate`.

The model and the scorers work on the device. Only each sentence's best candidates come to the host,
where NumPy chooses among them, at a fraction of the cost of torch's calls.

Shapes: S unfinished sentences, B beams, K candidates, T tokens, V vocabulary.
"""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from ...models.runtime.decoder import Decoder, Survivors, to_device
from ...models.runtime.top_k import DEAD, top_candidates
from .finished import Finished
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
        # All beams begin alike, so one row stands for them unless outside code counts rows.
        shape = len(prompt), settings.beams if settings.keeps_rows else 1
        self.tokens = prompt.numpy(force=True)[:, None].repeat(shape[1], 1)
        self.totals = np.full(shape, 10 * DEAD, np.float32)
        self.totals[:, 0] = 0
        self.each = np.arange(len(prompt))[:, None]
        self.finished = Finished(len(prompt), prompt.shape[1], settings)
        self.beams = Beams(
            to_device(self.tokens, self.device),
            to_device(self.finished.sentences, self.device),
            prompt.shape[1],
            settings.renormalize or options.renormalize,
        )
        # Every step's tables (S * B, V), when `generate` was asked to return them.
        self.logits: list[Tensor] = []
        self.scores: list[Tensor] = []
        for position in range(prompt.shape[1] - 1):
            decoder.step(self.beams.tokens[..., position])
        self._skip()

    def run(self, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called between steps, and may raise to end the search."""
        while self.tokens.shape[2] < self.settings.max_length and self.step():
            pause()

    def step(self) -> bool:
        """Whether any sentence goes on."""
        finished = self.finished
        totals, parents, words = self._candidates()
        tokens = np.concatenate([self.tokens[self.each, parents], words[..., None]], 2)
        ranks = self.ranking(tokens, finished.sentences, totals) if self.ranking else totals
        best, ends = self._best(ranks), self._ends(tokens)
        if ends.any():
            # As in stock search, only the best B may end. The best B of the others go on.
            for place, rank in np.argwhere(ends[best]).tolist():
                one = place, best[1][place, rank]
                finished.add(place, parents[one], tokens[one], totals[one])
            ranks[ends] = totals[ends] = -math.inf
            best = self._best(ranks)
        self.tokens, self.totals = tokens[best], totals[best]
        if self.pruning is not None:
            self._prune(ranks[best], self.pruning)
        done = finished.settle(self.totals.max(1))
        if all(done):
            return False
        self._follow(parents[best], done)
        return True

    def _candidates(self) -> tuple[np.ndarray, ...]:
        """Score every next token, and give the best K of each sentence: totals, parents and tokens."""
        settings, beams = self.settings, self.beams
        logits, beams.attention, beams.states = self.decoder.step(beams.tokens.select(2, -1))
        if beams.attention is not None:
            beams.carried["coverage"] = beams.attention + beams.carried.get("coverage", 0)
        self.finished.note(self.totals, beams.carried.get("coverage"))
        beams.totals = to_device(self.totals, self.device)
        if settings.records:
            self.logits.append(logits.flatten(0, 1).clone())
        banned, others = settings.plan(self.tokens.shape[2])
        if others or not beams.renormalized:  # Rows are read before the scorers act.
            self.decoder.refine(logits)
        scores, excess = settings.apply(beams, logits, banned, others)
        for charge in self.options.charges:
            charge(beams, scores)
        if beams.renormalized:
            self.decoder.refine(scores)
        if settings.records:
            scores = scores.log_softmax(-1) if beams.renormalized else scores
            self.scores.append(scores.flatten(0, 1))
        # Greedy search has raw logits.
        normalise = not settings.records and (beams.renormalized or settings.beams == 1)
        offsets = beams.totals if excess is None else beams.totals - excess
        count = settings.candidates + (settings.beams if self.ranking else 0)
        return top_candidates(scores, offsets, count, normalise)

    def _best(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An index of each sentence's best B candidates, in order."""
        return self.each, (-ranks).argsort(kind="stable")[:, : self.settings.beams]

    def _ends(self, tokens: np.ndarray) -> np.ndarray:
        settings, (*shape, length) = self.settings, tokens.shape
        ends = np.full(shape, length == settings.max_length)
        if (limits := self.options.limits) is not None:
            ends |= length - self.beams.start >= limits[self.finished.sentences, None]
        for token in settings.end_tokens:
            ends |= tokens[..., -1] == token
        if settings.criteria:
            met = settings.criteria(
                to_device(tokens, self.device).flatten(0, 1), self.scores or None
            )
            ends |= met.numpy(force=True).reshape(shape)
        return ends

    def _prune(self, ranks: np.ndarray, gap: float) -> None:
        """Give up beams that are `gap` behind the best one, whether that goes on or has ended."""
        behind = (ranks < ranks[:, :1] - gap) | (self.totals < self.finished.par() - gap)
        # Outside code expects that every row goes on with tokens that it allows.
        self.totals[behind] = 10 * DEAD if self.settings.keeps_rows else -math.inf

    def _follow(self, parents: np.ndarray, done: list[bool]) -> None:
        """Reorder all that a beam has, and drop the sentences that are `done`."""
        settings, beams, finished = self.settings, self.beams, self.finished
        beams.follow(on_device := to_device(parents, self.device))
        self.decoder.follow(on_device)
        finished.follow(parents)
        if any(done) and not settings.keeps_rows:
            survivors = Survivors(done, self.device)
            self.decoder.keep(survivors)
            beams.keep(survivors.order)
            finished.keep(survivors.places)
            self.tokens, self.totals = self.tokens[survivors.places], self.totals[survivors.places]
            self.each = self.each[: survivors.count]
        beams.tokens = to_device(self.tokens, self.device)
        self._skip()

    def _skip(self) -> None:
        if not self.settings.records:
            if self.settings.keeps_rows:
                self.totals[~self.finished.open] = 10 * DEAD
            self.decoder.skip(self.totals <= DEAD)
