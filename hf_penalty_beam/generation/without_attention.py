"""A profile's penalties for a search without attention, which cannot tell an honest repeat from a loop."""

from dataclasses import replace

import torch
from torch import Tensor

from .profile.settings import Profile
from .scorers.duplicate import SourceAwareDuplicates
from .scorers.length import SourceAwareLength
from .scorers.source import Source
from .search.state import Beams, Charge

# Repeats are charged sooner, and more gently.
_ALLOWANCE, _WEIGHT = 0.6, 0.55
# Times the weight. Once the row is normalised again, a model that is sure of its end still ends.
_MOST_FOR_AN_END = 3.0


class _CappedLength(SourceAwareLength):
    def bind(self, source: Source) -> Charge:
        uncapped, eos = super().bind(source), source.vocabulary.eos

        def charge(beams: Beams, scores: Tensor) -> None:
            least = scores[..., eos] - _MOST_FOR_AN_END * self.weight
            uncapped(beams, scores)
            scores[..., eos] = torch.maximum(scores[..., eos], least)

        return charge


def without_attention(profile: Profile) -> Profile:
    if not profile.attention:
        return profile
    duplicates, length = profile.duplicates, profile.length
    if type(duplicates) is SourceAwareDuplicates:
        allowance, weight = _ALLOWANCE * duplicates.allowance, _WEIGHT * duplicates.weight
        duplicates = replace(duplicates, allowance=allowance, weight=weight)
    if type(length) is SourceAwareLength:
        length = _CappedLength(**vars(length))
    return profile.replace(duplicates=duplicates, length=length, attention=False)
