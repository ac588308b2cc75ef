"""Gentler penalties for a search without attention, which cannot tell a valid repeat from a loop."""

from dataclasses import replace

from .profile.settings import Profile
from .scorers.duplicate import SourceAwareDuplicates
from .scorers.length import SourceAwareLength

# Factors on the duplicate penalty's settings: it starts at shorter repeats, with a lower weight.
_ALLOWANCE_FACTOR, _WEIGHT_FACTOR = 0.45, 0.8


class _CappedLength(SourceAwareLength):
    # As a multiple of the weight. After renormalisation, a model that is sure of the end still ends.
    _max_end_penalty = 2.25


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
