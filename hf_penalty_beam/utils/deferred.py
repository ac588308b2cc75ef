"""torch and transformers, imported at their first use. That takes seconds, and an endpoint needs neither.

Modules that `Translator` imports take these names from here. They must not use them at import time,
so an annotation such as `torch.device` is quoted. tests/test_layers.py checks that.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _DeferredModule:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # What `inspect` or `pickle` looks for is no use of it.
            raise AttributeError(attribute)
        value = vars(self)[attribute] = getattr(import_module(self.__name__), attribute)
        return value


class _DeferredClass(type):
    """Stands for a class in annotations and in `isinstance`."""

    module: _DeferredModule

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, getattr(cls.module, cls.__name__))


if TYPE_CHECKING:
    import torch as torch
    import transformers as transformers
    from torch import Tensor as Tensor
    from torch.nn import functional as functional
    from transformers import PreTrainedModel as PreTrainedModel
    from transformers import PreTrainedTokenizerBase as PreTrainedTokenizerBase
else:
    torch, transformers = _DeferredModule("torch"), _DeferredModule("transformers")
    functional = _DeferredModule("torch.nn.functional")
    Tensor = _DeferredClass("Tensor", (), {"module": torch})
    PreTrainedModel, PreTrainedTokenizerBase = (
        _DeferredClass(name, (), {"module": transformers})
        for name in ("PreTrainedModel", "PreTrainedTokenizerBase")
    )
