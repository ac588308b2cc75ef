"""Runs a default scorer's formula in C, where it can. Shapes: S sentences, B beams, N source tokens."""

from ctypes import byref

import torch
from torch import Tensor

from ...models.runtime.cpu.library import CBeams, call, kernels
from ..search.state import Beams
from .source import Source


class ScorerKernel:
    """The C function `name`, bound to a batch. It takes a step's own tensors, and then the `arguments`."""

    def __init__(self, name: str, source: Source, *arguments: Tensor | float) -> None:
        self.name, self.table, self.columns = name, source.vocabulary.target, source.ids.shape[1]
        self.is_available = source.ids.is_cpu and kernels() is not None
        self.held = [x.contiguous() if isinstance(x, Tensor) else x for x in arguments]
        self.arguments = [x.data_ptr() if isinstance(x, Tensor) else x for x in self.held]
        self.by_token = self.table.host_byte_lengths.data_ptr(), self.table.host_digits.data_ptr()

    def __call__(self, beams: Beams, scores: Tensor, *inputs: Tensor | None) -> bool:
        """Change `scores` in place, or return False if torch must: on a GPU, say, or with gradients.

        The first of `inputs` is (S, B, N), and any others are the scorer's own.
        """
        tokens, (sentences, width, size) = beams.tokens, scores.shape
        length = tokens.shape[2]
        if not (
            self.is_available
            and _is_plain(scores, torch.float32, (sentences, width, size))
            and _is_plain(tokens, torch.long, (sentences, width, length))
            and _is_plain(beams.sentences, torch.long, (sentences,))
        ):
            return False
        if inputs and not _is_plain(inputs[0], torch.float32, (sentences, width, self.columns)):
            return False
        step = CBeams(
            *(tokens.data_ptr(), beams.sentences.data_ptr(), *self.by_token, scores.data_ptr()),
            *(sentences * width, width, length, size, len(self.table.texts), self.columns),
        )
        addresses = [None if x is None else x.data_ptr() for x in inputs]
        call(self.name, byref(step), *addresses, *self.arguments)
        return True


def _is_plain(x: Tensor | None, dtype: torch.dtype, shape: tuple[int, ...]) -> bool:
    """Whether the kernels, which take all this on trust, may be given the address of `x`."""
    return x is None or (
        x.shape == shape
        and x.dtype is dtype
        and x.is_cpu
        and x.is_contiguous()
        and not x.requires_grad
    )
