"""The beam loop. With an empty guide it makes the same choices as stock `generate`.

Shapes: S unfinished sentences, B beams, K candidates, T tokens, V vocabulary.
"""

import math
from concurrent.futures import CancelledError
from threading import Event

import torch
from torch import Tensor

from ..runtime.decoder import Decoder, Survivors
from ..runtime.top_k import log_sums, top_candidates
from .finished import DEAD, Finished
from .rules import Rules
from .state import Beams, Guide, of_parents


class Search:
    """Extends `prompt` (S, length) by a token at each `step`, until every sentence is done."""

    def __init__(self, decoder: Decoder, prompt: Tensor, rules: Rules, guide: Guide) -> None:
        self.decoder, self.rules, self.guide = decoder, rules, guide
        self.standing = guide.standing if rules.beams > 1 else None
        self.pruning = guide.pruning if rules.beams > 1 else None
        # All beams begin alike, so one row stands for them unless outside code counts rows.
        tokens = prompt[:, None].expand(-1, rules.beams if rules.keeps_rows else 1, -1)
        sentences = torch.arange(len(prompt), device=prompt.device)
        self.beams = Beams(
            tokens, sentences, prompt.shape[1], rules.renormalize or guide.renormalize
        )
        self.totals = torch.full(tokens.shape[:2], 10 * DEAD, device=prompt.device)
        self.totals[:, 0] = 0
        self.finished = Finished(prompt, rules)
        # Every step's tables (S * B, V), when `generate` was asked to return them.
        self.logits: list[Tensor] = []
        self.scores: list[Tensor] = []
        for position in range(prompt.shape[1] - 1):
            decoder.step(tokens[..., position])

    def run(self, cancelled: Event | None = None) -> None:
        while self.beams.tokens.shape[2] < self.rules.max_length and self.step():
            if cancelled is not None and cancelled.is_set():
                raise CancelledError

    def step(self) -> bool:
        """Whether any sentence goes on."""
        rules, beams, finished = self.rules, self.beams, self.finished
        ranks, totals, parents, tokens = self._candidates(*self._score())
        ends = (tokens[..., -1:] == rules.eos).any(2) | (tokens.shape[2] == rules.max_length)
        if rules.criteria:
            ends |= rules.criteria(tokens.flatten(0, 1), self.scores or None).view_as(ends)
        finished.add(beams, ends, totals, parents, tokens[..., -1])

        # The best B that did not end go on.
        ranks, chosen = ranks.masked_fill(ends, -math.inf).topk(rules.beams)
        self.totals = totals.masked_fill(ends, -math.inf).gather(1, chosen)
        if self.pruning is not None:
            self._prune(ranks, self.pruning)
        done = finished.settle(self.totals.amax(1))
        if all(done):
            return False
        beams.tokens, parents = of_parents(tokens, chosen), parents.gather(1, chosen)
        beams.follow(parents)
        self.decoder.follow(parents)
        if any(done) and not rules.keeps_rows:
            survivors = Survivors(done, tokens.device)
            self.decoder.keep(survivors)
            finished.keep(survivors.order)
            beams.keep(survivors.order)
            self.totals = self.totals[survivors.order]
        if not rules.records:
            idle = self.totals <= DEAD
            self.decoder.skip(idle | ~finished.open[:, None] if rules.keeps_rows else idle)
        return True

    def _prune(self, ranks: Tensor, gap: float) -> None:
        """Give up beams that are `gap` behind the best one, whether that goes on or has ended."""
        behind = (ranks < ranks[:, :1] - gap) | (self.totals < self.finished.par() - gap)
        # Outside code expects that every row goes on with tokens that it allows.
        self.totals.masked_fill_(behind, 10 * DEAD if self.rules.keeps_rows else -math.inf)

    def _score(self) -> tuple[Tensor, Tensor]:
        """Every next token's score (S, B, V), and what to add to each row (S, B) for its totals."""
        rules, beams = self.rules, self.beams
        logits, beams.attention, beams.states = self.decoder.step(beams.tokens[..., -1])
        if beams.attention is not None:
            beams.carried["coverage"] = beams.carried.get("coverage", 0) + beams.attention
        self.finished.note(beams, self.totals)
        beams.totals = self.totals
        if rules.records:
            self.logits.append(logits.flatten(0, 1).clone())
        banned, others = rules.plan(beams.tokens.shape[2])
        if others or not beams.renormalized:  # Rows are read before the scorers act.
            self.decoder.refine(logits)
        scores, excess = rules.apply(beams, logits, banned, others)
        for charge in self.guide.charges:
            charge(beams, scores)
        self.totals = beams.totals
        if beams.renormalized:
            self.decoder.refine(scores)
        if rules.records:
            scores = scores.log_softmax(-1) if beams.renormalized else scores
            self.scores.append(scores.flatten(0, 1))
        elif beams.renormalized or rules.beams == 1:  # Greedy search has raw logits.
            excess = log_sums(scores, self.totals)
        return scores, self.totals if excess is None else self.totals - excess

    def _candidates(self, scores: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The best K of each sentence, in order: their ranks, totals, parents and tokens (S, K, T)."""
        count = self.rules.candidates + (self.rules.beams if self.standing else 0)
        totals, parents, words = top_candidates(scores, offsets, count)
        tokens = torch.cat([of_parents(self.beams.tokens, parents), words[..., None]], 2)
        if self.standing is None:
            return totals, totals, parents, tokens
        ranks = self.standing(Beams(tokens, self.beams.sentences, self.beams.start), totals)
        ranks, order = ranks.sort(descending=True, stable=True)
        return ranks, totals.gather(1, order), parents.gather(1, order), of_parents(tokens, order)
