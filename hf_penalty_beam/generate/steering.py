"""A profile applied to one batch: its charges at each step, and its ranking at the finish."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..base.errors import PenaltyBeamError
from ..base.languages import parse_language
from ..metrics.faults import Original, log_ratio, width
from ..profile.settings import Profile
from ..scorers.coverage import coverage_penalty, omission
from ..scorers.prior import LengthPrior
from ..scorers.rescoring import Evidence, Rescoring
from ..search.finished import Hypothesis
from ..search.scorer import Charge, Prefixes
from ..search.source import Source


class Ranked(NamedTuple):
    hypothesis: Hypothesis
    score: float
    evidence: Evidence


def read_source(
    profile: Profile,
    tokenizer: Any,
    input_ids: Tensor,
    source_lang: str | None,
    target_lang: str | None,
    prompt: str | None,
) -> Source:
    """The profile's languages stand in where neither the caller nor the tokenizer names one."""
    source = Source(tokenizer, input_ids, source_lang, target_lang, prompt or profile.prompt)
    source.languages = [
        (source or profile.source_lang, target or profile.target_lang)
        for source, target in source.languages
    ]
    return source


def fitted_prior(
    profile: Profile, pairs: Sequence[tuple[str | None, str | None]]
) -> LengthPrior | None:
    """The profile's prior, unless it was fitted for other languages than these."""
    own = (profile.source_lang, profile.target_lang)
    for pair in set(pairs):
        for fitted, asked in zip(own, pair, strict=True):
            languages = {parse_language(name) for name in (fitted, asked) if name}
            if len({language.code for language in languages if language}) > 1:
                return None
    return profile.prior


def expected_growth(source: Source, prior: LengthPrior | None) -> Tensor:
    """Target bytes for each source byte (S,). The duplicate penalty can do without languages."""
    try:
        return source.width.new_tensor([math.exp(entry.mean) for entry in source.priors(prior)])
    except PenaltyBeamError:
        return torch.ones_like(source.width)


class Steering:
    def __init__(self, profile: Profile, source: Source) -> None:
        self.profile, self.source = profile, source
        self.prior = fitted_prior(profile, source.languages)
        self.renormalize = (profile.renormalize and profile.steers) or profile.temperature != 1
        growth = expected_growth(source, self.prior)
        self.charges: list[Charge] = []
        if profile.duplicates:
            self.charges.append(profile.duplicates.bind(source, growth))
        if profile.length:
            self.charges.append(profile.length.bind(source, self.prior))
        self.learned: Charge | None = None
        if profile.qtable and profile.qtable_weight:
            self.learned = profile.qtable.bind(
                source.vocabulary, profile.qtable_weight, source, self.renormalize
            )
        self.standing = None
        if profile.survival and profile.steers:
            self.standing = profile.survival.bind(source, growth)

    def charge(self, prefixes: Prefixes, scores: Tensor) -> None:
        if self.profile.temperature != 1:
            scores /= self.profile.temperature
        if self.learned:
            self.learned(prefixes, scores)
        if not self.profile.attention:
            prefixes = Prefixes(prefixes.tokens, prefixes.sentences)
        for charge in self.charges:
            charge(prefixes, scores)

    def rank(
        self,
        found: list[list[Hypothesis]],
        mask: Tensor,
        rescoring: Rescoring,
        length_penalty: float,
    ) -> list[list[Ranked]]:
        """Each sentence's hypotheses, best first."""
        source, attended = self.source, iter(self._attended(found, mask))
        lists = []
        for text, prior, some in zip(source.texts, source.priors(self.prior), found, strict=True):
            original, ranked = Original(text), []
            for hypothesis in some:
                output = source.vocabulary.target.join(hypothesis.tokens)
                coverage, omitted = next(attended)
                evidence = Evidence(
                    total=hypothesis.total,
                    length=hypothesis.length,
                    coverage=coverage,
                    omission=omitted if self.profile.attention else 1.0,
                    ratio=log_ratio(width(output), original.width) - prior.floor(original.width, 0),
                    repeats=original.extra_repeats(output),
                    lost=original.lost_numbers(output),
                )
                score = float(rescoring.score(evidence, length_penalty))
                ranked.append(Ranked(hypothesis, score, evidence))
            lists.append(sorted(ranked, key=lambda entry: -entry.score))
        return lists

    def _attended(self, found: list[list[Hypothesis]], mask: Tensor) -> list[list[float]]:
        """The coverage penalty and the omission of every hypothesis in turn."""
        rows = [row for row, some in enumerate(found) for _ in some]
        coverage = self.source.widths.new_tensor([h.coverage for some in found for h in some])
        if not coverage.numel():
            return [[0.0, 1.0]] * len(rows)
        both = coverage_penalty(coverage, mask[rows]), omission(coverage, self.source.widths[rows])
        return torch.stack(both, 1).tolist()
