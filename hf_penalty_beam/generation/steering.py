"""A profile and a user's scorers, applied to one batch. Every way into the search comes through here."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from torch import Tensor

from ..models.families.family import Languages
from ..models.heads import last_layer
from ..models.recorder import Heads
from ..models.runtime.batches import Pause, no_pause
from ..models.runtime.decoder import Alignment, Decoder, Ensemble, Network
from ..utils.errors import PenaltyBeamError
from ..utils.languages import parse_language
from ..utils.limits import check_beams
from .profile.settings import Profile
from .scorers.ending import OneEnd, WholeCharacters
from .scorers.prior import LengthPrior
from .scorers.source import Scorer, Source
from .search.beam import Search
from .search.hypothesis import Hypothesis
from .search.settings import GenerationSettings
from .search.state import Beams, Charge, SearchOptions
from .without_attention import without_attention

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


def _without_attention(charge: Charge, beams: Beams, scores: Tensor) -> None:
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
    heads: Sequence[Heads] = ()  # For each network, those whose attention it shows.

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
                    else partial(_without_attention, part.bind(source))
                )
        for scorer in self.scorers:
            name = type(scorer).__name__
            charges[f"{name} {len(charges)}" if name in charges else name] = scorer.bind(source)
        if not (charges and source.ends):
            return charges
        ending, characters = OneEnd(profile.steers).bind(source), WholeCharacters().bind(source)
        return {"ending": ending, "characters": characters} | charges

    def with_heads(self, find: Callable[[Any], Heads], aligned: bool = False) -> "Steering":
        """With the heads that `find` gives for each model, if anything will read their attention.

        If a model has none, the penalties take the forms that need no attention.
        """
        profile, rescoring = self.profile, self.profile.rescoring
        if not (aligned or profile.steers or rescoring or self.scorers or self.memory):
            return self
        heads = [network.heads and find(network.model) for network in self.networks]
        if all(heads):
            return replace(self, heads=heads)
        if not (rescoring and rescoring.coverage):
            return replace(self, profile=without_attention(profile))
        # The published penalty is asked for by name, whether or not the attention is good.
        if not all(heads := [last_layer(network.heads) for network in self.networks]):
            raise PenaltyBeamError("`rescoring.coverage` needs attention that this model hides.")
        return replace(self, heads=heads)

    def start(
        self, source: Source, mask: Tensor, exact: int | None = None, encoded: Tensor | None = None
    ) -> Decoder:
        """`encoded` is the first network's encoder output, if that is at hand."""
        decoders = []
        for network, heads in zip_longest(self.networks, self.heads):
            alignment = Alignment(heads, source.attended(mask)) if heads else None
            decoders.append(network.start(source.ids, mask, alignment, exact, encoded))
            encoded = None
        return decoders[0] if len(decoders) == 1 else Ensemble(decoders)

    def search(
        self,
        source: Source,
        mask: Tensor,
        prompt: Tensor,
        settings: GenerationSettings,
        aligned: bool = False,
        pause: Pause = no_pause,
        encoded: Tensor | None = None,
        limits: Sequence[int] | None = None,
    ) -> tuple[list[list[Hypothesis]], Search]:
        """Each sentence's hypotheses, best first. `limits` has the most tokens that each may generate."""
        check_beams(settings.beams)
        if source.ends:
            source = replace(source, ends=[*source.ends, *settings.end_tokens])
        profile, rescoring, options = self.profile, self.profile.rescoring, self._options(source)
        if source.ends and options.charges:
            settings = copy.copy(settings)
            settings.end_tokens, settings.candidates = [source.vocabulary.eos], 2 * settings.beams
        options = options._replace(limits=None if limits is None else np.array(limits))
        exact = self._exact_logits(settings, options, source.vocabulary.size)
        search = Search(self.start(source, mask, exact, encoded), prompt, settings, options)
        search.run(pause)
        found = search.finished.hypotheses(aligned)
        if not all(found):
            raise PenaltyBeamError("No hypothesis finished: every token was ruled out, or is NaN.")
        if rescoring:
            read = source.attended(mask)
            rescoring.rank(found, source, read, settings.length_penalty, profile.attention)
        return found, search

    def _exact_logits(
        self, settings: GenerationSettings, options: SearchOptions, vocabulary: int
    ) -> int | None:
        """How many of a row's logits must be exact, or None if none may be an estimate."""
        if len(self.networks) > 1 or self.profile.temperature != 1 or settings.records:
            return None
        if options.charges:
            # Unless rows are renormalised, their sums come before a scorer raises any token.
            return settings.deciding_logits if options.renormalize or settings.renormalize else None
        spare = vocabulary // _TOKENS_PER_EXACT_LOGIT
        return settings.deciding_logits + spare if settings.only_bans_a_few else None

    def _options(self, source: Source) -> SearchOptions:
        profile, charges = self.profile, list(self.charges(source).values())
        if is_tempered := profile.temperature != 1:
            charges.insert(0, partial(_temper, profile.temperature))
        return SearchOptions(
            tuple(charges),
            renormalize=is_tempered or (profile.renormalize and bool(charges)),
            ranking=profile.survival.bind(source) if profile.survival and profile.steers else None,
            pruning=profile.pruning if profile.steers and self.prunes else None,
        )
