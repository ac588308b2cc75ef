"""A local model's part of `Translator.signature`, by which saved work is known to fit it."""

from transformers import PreTrainedModel

from ..models.loading import identifying_weights

# Prefixes of the entries of a generation config that our search ignores.
_IGNORED = ("_", "transformers_", "use_cache", "output_", "max_", "num_", "pad_", "bos_", "eos_")


def weights_checksum(model: PreTrainedModel) -> str:
    sample = (weight.flatten()[:64].cpu() for weight in identifying_weights(model))
    return f"{sum(float(part.double().sum()) for part in sample):.6g}"


def generation_config_signature(model: PreTrainedModel) -> dict[str, str]:
    config = model.generation_config.to_diff_dict()
    return {name: repr(config[name]) for name in sorted(config) if not name.startswith(_IGNORED)}
