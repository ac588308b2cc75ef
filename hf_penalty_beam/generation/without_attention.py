"""Gentler penalties for a search without attention, which cannot tell a valid repeat from a loop."""

from dataclasses import replace

import torch
from torch import Tensor

from .profile.settings import Profile
from .scorers.duplicate import SourceAwareDuplicates
from .scorers.length import SourceAwareLength
from .scorers.source import Source
from .search.state import Beams, Charge

# Factors on the duplicate penalty's settings: it starts at shorter repeats, with a lower weight.
_ALLOWANCE_FACTOR, _WEIGHT_FACTOR = 0.6, 0.55
# The cap on the end token's penalty, as a multiple of the weight. After renormalisation, a model
# that is sure of the end still ends.
_MAX_END_PENALTY = 3.0


class _CappedLength(SourceAwareLength):
    def bind(self, source: Source) -> Charge:
        uncapped, eos = super().bind(source), source.vocabulary.eos

        def charge(beams: Beams, scores: Tensor) -> None:
            lowest_score = scores[..., eos] - _MAX_END_PENALTY * self.weight
            uncapped(beams, scores)
            scores[..., eos] = torch.maximum(scores[..., eos], lowest_score)

        return charge


def without_attention(profile: Profile) -> Profile:
    """The profile with its default penalties adjusted, unless it has `attention=False` already."""
    if not profile.attention:
        return profile
    duplicates, length = profile.duplicates, profile.length
    if type(duplicates) is SourceAwareDuplicates:
        allowance, weight = (
            _ALLOWANCE_FACTOR * duplicates.allowance,
            _WEIGHT_FACTOR * duplicates.weight,
        )
        duplicates = replace(duplicates, allowance=allowance, weight=weight)
    if type(length) is SourceAwareLength:
        length = _CappedLength(**vars(length))
    return profile.replace(duplicates=duplicates, length=length, attention=False)
