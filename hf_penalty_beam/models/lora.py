"""A model with a PEFT adapter, such as LoRA, as one that needs neither PEFT nor its base."""

import copy
from typing import Any

import torch

from ..utils.errors import PenaltyBeamError


def merged(model: Any) -> Any:
    """A copy with the adapter added into the weights, or `model` itself if it has none."""
    if not getattr(model, "peft_config", None):
        return model
    from peft import PeftModel
    from peft.tuners.tuners_utils import BaseTunerLayer
    from peft.utils.other import AuxiliaryTrainingWrapper

    if any(config.is_prompt_learning for config in model.peft_config.values()):
        raise PenaltyBeamError("A learned prompt cannot be merged into the model's weights.")
    alone = copy.deepcopy(model.get_base_model() if isinstance(model, PeftModel) else model)

    def unwrap(parent: torch.nn.Module) -> None:
        for name, module in parent.named_children():
            if isinstance(module, AuxiliaryTrainingWrapper):  # A layer that was trained whole.
                setattr(parent, name, module.unload_and_optionally_merge_module(True, False, None))
            elif isinstance(module, BaseTunerLayer):
                layer: Any = module.get_base_layer()
                # Its weight may be tied to another layer's, which the adapter does not change.
                layer.weight = torch.nn.Parameter(layer.weight.detach().clone())
                module.merge()
                setattr(parent, name, layer)
            else:
                unwrap(module)

    unwrap(alone)
    # A new instance, since this one would still save its weights under the adapter's names.
    kind: Any = type(alone)
    fresh = kind.from_pretrained(
        None, config=alone.config, state_dict=alone.state_dict(), dtype=alone.dtype
    )
    fresh.generation_config = alone.generation_config
    return fresh.to(alone.device)
