"""A step's beams and scores, as the kernels of the two default penalties take them."""

from ctypes import byref
from typing import Any

import torch
from torch import Tensor

from ..runtime.cpu import library
from ..runtime.cpu.library import address, suits_kernels
from ..search.state import Beams
from .source import Source


def for_kernels(source: Source, beams: Beams, scores: Tensor) -> Any:
    """None if torch must do the work: on another device, in another precision, or for a gradient."""
    tokens, table, size = beams.tokens, source.vocabulary.target, scores.shape[2]
    if not (suits_kernels(scores) and tokens.dtype == torch.long and tokens.is_contiguous()):
        return None
    for x in (scores, beams.attention, beams.carried.get("coverage")):
        if x is not None and (x.dtype != torch.float32 or x.requires_grad or not x.is_contiguous()):
            return None
    sentences, count, length = tokens.shape
    return byref(
        library.Beams(
            address(tokens, sentences, count, length, dtype=torch.int64),
            address(beams.sentences, sentences, dtype=torch.int64),
            table.host_widths.data_ptr(),
            table.host_digits.data_ptr(),
            address(scores, sentences, count, size),
            *(sentences * count, count, length, size, len(table.texts), source.ids.shape[1]),
        )
    )
