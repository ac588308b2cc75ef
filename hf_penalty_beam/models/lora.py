"""Merge a PEFT adapter, such as LoRA, into a model that needs neither PEFT nor the base model."""

import copy
from typing import Any

import torch
from transformers import PreTrainedModel

from ..utils.errors import PenaltyBeamError


def merge_adapter(model: PreTrainedModel) -> PreTrainedModel:
    """A copy with the adapter added into the weights, or `model` itself if it has none."""
    if not getattr(model, "peft_config", None):
        return model
    from peft import PeftModel
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils.other import AuxiliaryTrainingWrapper

    if any(config.is_prompt_learning for config in model.peft_config.values()):
        raise PenaltyBeamError("A learned prompt cannot be merged into the model's weights.")
    base = copy.deepcopy(model.get_base_model() if isinstance(model, PeftModel) else model)

    def unwrap(parent: torch.nn.Module) -> None:
        for name, module in parent.named_children():
            if isinstance(module, AuxiliaryTrainingWrapper):  # One of `modules_to_save`.
                setattr(parent, name, module.unload_and_optionally_merge_module(True, False, None))
            elif isinstance(module, BaseTunerLayer):
                layer: Any = module.get_base_layer()
                # Its weight may be tied to another layer's, which the adapter does not change.
                layer.weight = torch.nn.Parameter(layer.weight.detach().clone())
                module.merge()
                setattr(parent, name, layer)
            else:
                unwrap(module)

    unwrap(base)
    # A new instance, since `base` would still save its weights under the adapter's names.
    model_class: Any = type(base)
    fresh = model_class.from_pretrained(
        None, config=base.config, state_dict=base.state_dict(), dtype=base.dtype
    )
    fresh.generation_config = base.generation_config
    return fresh.to(base.device)
