"""The parts of `Translator.signature`, by which saved work is known to fit a translator."""

from collections.abc import Iterable
from typing import Any

from transformers import PreTrainedModel

from ..generation.profile.settings import Profile
from ..models.loading import identifying_weights

# Prefixes of the entries of a generation config that our search ignores.
_IGNORED = ("_", "transformers_", "use_cache", "output_", "max_", "num_", "pad_", "bos_", "eos_")


def weights_checksum(model: PreTrainedModel) -> str:
    sample = (weight.flatten()[:64].cpu() for weight in identifying_weights(model))
    return f"{sum(float(part.double().sum()) for part in sample):.6g}"


def generation_config_signature(model: PreTrainedModel) -> dict[str, str]:
    config = model.generation_config.to_diff_dict()
    return {name: repr(config[name]) for name in sorted(config) if not name.startswith(_IGNORED)}


def profile_signature(profile: Profile) -> dict[str, Any]:
    signature: dict[str, Any] = {"profile": profile.to_dict()}
    if profile.qtable:
        signature["qtable"] = float(profile.qtable.values.cpu().double().sum())
    return signature


def scorer_names(profile: Profile, scorers: Iterable[object]) -> list[str]:
    """A user's code has no checksum, so its classes and functions are identified by name."""
    names = [getattr(one, "__qualname__", type(one).__qualname__) for one in scorers if one]
    return [*profile.subclasses(), *names]
