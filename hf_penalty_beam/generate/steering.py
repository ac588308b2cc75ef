"""A profile and a user's scorers, applied to one batch. Every way into the search comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

from torch import Tensor

from ..base.errors import PenaltyBeamError
from ..base.languages import parse_language
from ..base.limits import check_beams
from ..models.family import Languages
from ..profile.settings import Profile
from ..runtime.decoder import Ensemble, Network
from ..scorers.prior import LengthPrior
from ..scorers.source import Scorer, Source
from ..search.beam import Search
from ..search.hypothesis import Hypothesis
from ..search.rules import Rules
from ..search.state import Beams, Charge, Guide

# With the penalties off the search must match stock, so the softmax's sum must be closer.
_TOKENS_PER_EXACT_LOGIT = 128


def fitted_prior(profile: Profile, pairs: Sequence[Languages]) -> LengthPrior | None:
    """The profile's prior, unless it was fitted for other languages than these."""
    for pair in set(pairs):
        for fitted, asked in zip(profile.languages, pair, strict=True):
            languages = {parse_language(name) for name in (fitted, asked) if name}
            if len({language.code for language in languages if language}) > 1:
                return None
    return profile.prior


def _unwatched(charge: Charge, beams: Beams, scores: Tensor) -> None:
    charge(replace(beams, attention=None), scores)


def _temper(temperature: float, beams: Beams, scores: Tensor) -> None:
    scores /= temperature


@dataclass(frozen=True)
class Steering:
    profile: Profile
    networks: Sequence[Network] = ()  # Several decode as an ensemble.
    scorers: Sequence[Scorer] = ()
    memory: Scorer | None = None  # It acts before the penalties, so that it cannot undo them.
    prunes: bool = True  # If the profile does. That suits a search for the best hypothesis alone.

    def __post_init__(self) -> None:
        if not all(isinstance(scorer, Scorer) for scorer in self.scorers):
            raise PenaltyBeamError("Each of `scorers` needs a method `bind(source)`.")

    def charges(self, source: Source) -> dict[str, Charge]:
        """In the order in which they act, by the name of the profile's field or the scorer's class."""
        profile, charges = self.profile, {}
        if profile.qtable and profile.qtable_weight:
            charges["qtable"] = profile.qtable.bind(source, profile.qtable_weight)
        if self.memory:
            charges["memory"] = self.memory.bind(source)
        for name, part in (("duplicates", profile.duplicates), ("length", profile.length)):
            if part:
                charges[name] = (
                    part.bind(source)
                    if profile.attention
                    else partial(_unwatched, part.bind(source))
                )
        for scorer in self.scorers:
            name = type(scorer).__name__
            charges[f"{name} {len(charges)}" if name in charges else name] = scorer.bind(source)
        return charges

    def search(
        self,
        source: Source,
        mask: Tensor,
        memories: Sequence[Tensor],
        prompt: Tensor,
        rules: Rules,
        aligned: bool = False,
        cancelled: Event | None = None,
    ) -> tuple[list[list[Hypothesis]], Search]:
        """Each sentence's hypotheses, best first. `memories` are what each network's encoder gave."""
        check_beams(rules.beams)
        profile, rescoring, guide = self.profile, self.profile.rescoring, self._guide(source)
        shown = all(network.shows_attention for network in self.networks)
        if rescoring and rescoring.coverage and not shown:
            raise PenaltyBeamError("`rescoring.coverage` needs attention that this model hides.")
        watch = shown and bool(guide.charges or rescoring or aligned)
        exact = self._exact_logits(rules, guide, source.vocabulary.size)
        decoders = [
            network.start(memory, mask, watch, exact)
            for network, memory in zip(self.networks, memories, strict=True)
        ]
        search = Search(
            decoders[0] if len(decoders) == 1 else Ensemble(decoders), prompt, rules, guide
        )
        search.run(cancelled)
        found = search.finished.hypotheses(aligned)
        if not all(found):
            raise PenaltyBeamError("No hypothesis finished: every token was ruled out, or is NaN.")
        if rescoring:
            rescoring.rank(found, source, mask, rules.length_penalty, profile.attention)
        return found, search

    def _exact_logits(self, rules: Rules, guide: Guide, vocabulary: int) -> int | None:
        """How many of a row's logits must be exact, or None if none may be an estimate."""
        if len(self.networks) > 1 or self.profile.temperature != 1 or rules.records:
            return None
        if guide.charges:
            # Unless rows are renormalised, their sums come before a scorer raises any token.
            return rules.deciding_logits if guide.renormalize or rules.renormalize else None
        spare = vocabulary // _TOKENS_PER_EXACT_LOGIT
        return rules.deciding_logits + spare if rules.only_bans_a_few else None

    def _guide(self, source: Source) -> Guide:
        profile, charges = self.profile, list(self.charges(source).values())
        if is_tempered := profile.temperature != 1:
            charges.insert(0, partial(_temper, profile.temperature))
        return Guide(
            tuple(charges),
            renormalize=is_tempered or (profile.renormalize and bool(charges)),
            standing=profile.survival.bind(source) if profile.survival and profile.steers else None,
            pruning=profile.pruning if profile.steers and self.prunes else None,
        )
