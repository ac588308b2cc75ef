"""The beam loop. Without a guide it makes the same choices as stock `generate`.

Shapes: S unfinished sentences, B beams, K candidates, T tokens, N source tokens, V vocabulary.
"""

import math
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..runtime.decoder import Decoder, Survivors, of_beams
from ..runtime.top_k import log_sums, top_candidates
from ..scorers.survival import Standing
from .finished import Finished, Hypothesis
from .rules import Rules
from .scorer import Prefixes, Trace


class Guide(Protocol):
    """Steers the search by lowering scores."""

    @property
    def renormalize(self) -> bool: ...

    @property
    def standing(self) -> Standing | None:
        """What to rank candidates by, if not by their totals."""

    def charge(self, prefixes: Prefixes, scores: Tensor) -> None: ...


@dataclass
class Record:
    """Every step's tables (S * B, V), when `generate` was asked to return them."""

    logits: list[Tensor] = field(default_factory=list)
    scores: list[Tensor] = field(default_factory=list)


def beam_search(
    decoder: Decoder,
    prompt: Tensor,
    rules: Rules,
    guide: Guide | None = None,
    cancelled: Event | None = None,
) -> tuple[list[list[Hypothesis]], Record]:
    """Extend `prompt` (S, length). Returns each sentence's finished hypotheses, best first."""
    (count, start), device, beams = prompt.shape, prompt.device, rules.beams
    renormalize = rules.renormalize or (guide is not None and guide.renormalize)
    standing = guide.standing if guide is not None and beams > 1 else None
    candidates = rules.candidates + (beams if standing else 0)
    finished, record = Finished(count, rules, device), Record()

    # All beams begin alike, so one row stands for them unless outside code counts rows.
    sentences = torch.arange(count, device=device)
    tokens = prompt[:, None].expand(-1, beams if rules.keeps_rows else 1, -1)
    totals = torch.full(tokens.shape[:2], -1e9, device=device)
    totals[:, 0] = 0
    lineage = tokens[..., :0]  # The beam that each generated token was added to.
    focus, coverage = torch.zeros_like(tokens), torch.zeros(count, 1, 1, device=device)
    for position in range(start - 1):
        decoder.step(tokens[..., position])

    for length in range(start + 1, rules.max_length + 1):
        if cancelled is not None and cancelled.is_set():
            raise CancelledError

        # Score every next token.
        logits, attention, _ = decoder.step(tokens[..., -1])
        if rules.keeps_rows:  # Outside code may hold on to them.
            logits = logits.clone()
        if rules.records:
            record.logits.append(logits.flatten(0, 1).clone())
        scores, excess = rules.apply(tokens, logits, renormalize)
        trace = None
        if attention is not None:
            coverage = coverage + attention
            trace = Trace(attention, coverage, focus)
        if guide is not None:
            guide.charge(Prefixes(tokens, sentences, trace), scores)
        decoder.refine(scores)
        if rules.records:
            scores = scores.log_softmax(-1) if renormalize else scores
            record.scores.append(scores.flatten(0, 1))
        elif renormalize or beams == 1:  # Greedy search has raw logits.
            excess = log_sums(scores)

        # Take the best candidates of all beams, and set aside those that end.
        totals = totals if excess is None else totals - excess
        best, parents, words = top_candidates(scores, totals, candidates)
        tokens = torch.cat([of_beams(tokens, parents), words[..., None]], 2)
        ranks = best
        if standing:
            ranks = standing(Prefixes(tokens, sentences), best)
            ranks, order = ranks.sort(descending=True, stable=True)
            best, parents = best.gather(1, order), parents.gather(1, order)
            tokens = of_beams(tokens, order)
        if rules.traces_beams:
            lineage = torch.cat([of_beams(lineage, parents), parents[..., None]], 2)
        ends = (tokens[..., -1:] == rules.eos).any(2) | (length == rules.max_length)
        if rules.criteria:
            ends |= rules.criteria(tokens.flatten(0, 1), record.scores or None).view_as(ends)
        finished.add(sentences, ends, best, length - start, tokens, parents, coverage, lineage)

        # The best B that did not end go on.
        chosen = ranks.masked_fill(ends, -math.inf).topk(beams).indices
        totals = best.masked_fill(ends, -math.inf).gather(1, chosen)
        done = finished.settle(totals.amax(1), length - start, rules.max_length - start)
        if all(done):
            break
        tokens, parents = of_beams(tokens, chosen), parents.gather(1, chosen)
        decoder.follow(parents)
        if rules.traces_beams:
            lineage = of_beams(lineage, chosen)
        if attention is not None:
            focus = pad(focus, (0, 1))
            focus[..., -1] = attention.argmax(2)
            focus, coverage = of_beams(focus, parents), of_beams(coverage, parents)

        if any(done) and not rules.keeps_rows:
            survivors = Survivors(done, device)
            decoder.keep(survivors)
            finished.keep(survivors)
            sentences, tokens, totals, focus, coverage = (
                state[survivors.order] for state in (sentences, tokens, totals, focus, coverage)
            )
    return finished.ranked(), record
