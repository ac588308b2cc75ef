"""Applies a profile and a user's scorers to one batch, for our search and for the logits processors."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np
from torch import Tensor

from ..models.alignment_heads import last_layer_heads
from ..models.attention_recorder import Heads
from ..models.runtime.batches import Pause, no_pause
from ..models.runtime.decoder import AttentionRequest, Decoder, Ensemble, Network
from ..utils.errors import PenaltyBeamError
from ..utils.limits import check_beams
from .profile.settings import Profile
from .scorers.ending import EndAfterMergedBreak, MergeEndTokens, ValidUtf8
from .scorers.source import Scorer, Source
from .scorers.thinking import SkipThinking
from .search.beam import Search
from .search.hypothesis import Hypothesis
from .search.settings import GenerationSettings
from .search.state import Beams, Charge, SearchOptions
from .without_attention import without_attention

# With the penalties off, the search must match stock, so the softmax's sum needs more exact logits.
_TOKENS_PER_EXACT_LOGIT = 128


def _charge_without_attention(charge: Charge, beams: Beams, scores: Tensor) -> None:
    charge(replace(beams, attention=None), scores)


def _apply_temperature(temperature: float, beams: Beams, scores: Tensor) -> None:
    scores /= temperature


@dataclass(frozen=True)
class Steering:
    """Everything that steers a search: the profile, extra scorers and a translation memory."""

    profile: Profile
    networks: Sequence[Network] = ()  # Several decode as an ensemble.
    scorers: Sequence[Scorer] = ()
    memory: Scorer | None = None  # Runs before the penalties, so that it cannot undo them.
    prunes: bool = True  # Allow the profile's pruning, which would thin out an n-best list.
    heads: Sequence[Heads] = ()  # Each network's alignment heads.

    def __post_init__(self) -> None:
        if not all(isinstance(scorer, Scorer) for scorer in self.scorers):
            raise PenaltyBeamError("Each of `scorers` needs a method `bind(source)`.")

    def charges(self, source: Source) -> dict[str, Charge]:
        """The scorers bound to `source`, in running order, keyed by profile field or class name."""
        profile, charges = self.profile, {}
        if profile.qtable and profile.qtable_weight:
            charges["qtable"] = profile.qtable.bind(source, profile.qtable_weight)
        if self.memory:
            charges["memory"] = self.memory.bind(source)
        for name, penalty in (("duplicates", profile.duplicates), ("length", profile.length)):
            if penalty:
                charges[name] = (
                    penalty.bind(source)
                    if profile.attention
                    else partial(_charge_without_attention, penalty.bind(source))
                )
        for scorer in self.scorers:
            name = type(scorer).__name__
            charges[f"{name} {len(charges)}" if name in charges else name] = scorer.bind(source)
        if not (charges and source.ends):
            return charges
        ending, characters = MergeEndTokens(profile.steers).bind(source), ValidUtf8().bind(source)
        charges = {"ending": ending, "characters": characters} | charges
        if profile.steers and source.vocabulary.target.whole_stems:
            charges = {"line break": EndAfterMergedBreak().bind(source)} | charges
        if profile.steers and source.vocabulary.thought_tags:
            charges["thinking"] = SkipThinking().bind(source)
        return charges

    def with_heads(self, find: Callable[[Network], Heads], aligned: bool = False) -> "Steering":
        """A copy with the alignment heads that `find` gives for each network, if attention is needed.

        If a model has none, the penalties switch to their forms that need no attention.
        """
        profile, rescoring = self.profile, self.profile.rescoring
        if not (aligned or profile.steers or rescoring or self.scorers or self.memory):
            return self
        heads = [network.heads and find(network) for network in self.networks]
        if all(heads):
            return replace(self, heads=heads)
        if not (rescoring and rescoring.coverage):
            return replace(self, profile=without_attention(profile))
        # The coverage penalty was asked for explicitly, so fall back to the last layer's heads.
        if not all(heads := [last_layer_heads(network.heads) for network in self.networks]):
            raise PenaltyBeamError("`rescoring.coverage` needs attention that this model hides.")
        return replace(self, heads=heads)

    def start(
        self,
        source: Source,
        mask: Tensor,
        exact_logits: int | None = None,
        encoded: Tensor | None = None,
    ) -> Decoder:
        """A decoder for the batch. `encoded` is the first network's encoder output, if already known."""
        decoders = []
        for network, heads in zip_longest(self.networks, self.heads):
            alignment = AttentionRequest(heads, source.alignment_mask(mask)) if heads else None
            decoders.append(network.start(source.ids, mask, alignment, exact_logits, encoded))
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
        """Each sentence's hypotheses, best first. `limits` is each sentence's `max_new_tokens`."""
        check_beams(settings.beams)
        if source.ends:
            source = replace(source, ends=[*source.ends, *settings.end_tokens])
        profile, rescoring, options = self.profile, self.profile.rescoring, self._options(source)
        if source.ends and options.charges:
            settings = copy.copy(settings)
            settings.end_tokens, settings.candidates = [source.vocabulary.eos], 2 * settings.beams
        options = options._replace(limits=None if limits is None else np.array(limits))
        exact_logits = self._exact_logits(settings, options, source.vocabulary.size)
        search = Search(self.start(source, mask, exact_logits, encoded), prompt, settings, options)
        search.run(pause)
        found = search.finished.hypotheses(aligned)
        if not all(found):
            raise PenaltyBeamError("No hypothesis finished: every token was ruled out, or is NaN.")
        if rescoring:
            alignment_mask = source.alignment_mask(mask)
            rescoring.rank(
                found, source, alignment_mask, settings.length_penalty, profile.attention
            )
        return found, search

    def _exact_logits(
        self, settings: GenerationSettings, options: SearchOptions, vocabulary: int
    ) -> int | None:
        """How many of each row's top logits must be computed exactly, or None if all must be."""
        if len(self.networks) > 1 or self.profile.temperature != 1 or settings.records_scores:
            return None
        if options.charges:
            # Without renormalisation, the softmax's sum is taken before a scorer can raise a token.
            return (
                settings.exact_logits_needed
                if options.renormalize or settings.renormalize
                else None
            )
        spare = vocabulary // _TOKENS_PER_EXACT_LOGIT
        return settings.exact_logits_needed + spare if settings.only_bans_few_tokens else None

    def _options(self, source: Source) -> SearchOptions:
        profile, charges = self.profile, list(self.charges(source).values())
        if has_temperature := profile.temperature != 1:
            charges.insert(0, partial(_apply_temperature, profile.temperature))
        return SearchOptions(
            tuple(charges),
            renormalize=has_temperature or (profile.renormalize and bool(charges)),
            ranking=profile.survival.bind(source) if profile.survival and profile.steers else None,
            pruning=profile.pruning if profile.steers and self.prunes else None,
        )
