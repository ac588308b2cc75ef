"""A stack's weights as the kernels take them. Floats are read in place, and int8 is a copy."""

import sys
from ctypes import CDLL, byref, c_size_t, c_void_p
from mmap import PAGESIZE
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..stack import Attention, Layer, Linear, Norm, Stack, SummedEmbedding
from . import library
from .library import address, call

DTYPES = torch.float32, torch.bfloat16
# By the name of the module's class.
_ACTIVATIONS = {
    "ReLU": 0, "SiLU": 1, "SiLUActivation": 1, "GELUActivation": 2, "NewGELUActivation": 3,
    "GELUTanh": 3,
}  # fmt: skip
_LINE, _MOST_INPUTS = 64, 32768  # A row of weights is whole cache lines, of this many bytes.
_LANES = 16
_PANEL = 32
_MADV_PAGEOUT = 21
_SAMPLE = 512  # Rows from which a weight's columns are measured.
_SMALL_WEIGHT = 50_000  # Up to this size, float is as fast as int8.


def fits_kernels(stack: Stack) -> bool:
    matrices = [one.weight for layer in stack.layers for one in (layer.own.output, layer.narrow)]
    return (
        bool(stack.layers)
        and all(type(layer.activation).__name__ in _ACTIVATIONS for layer in stack.layers)
        and (stack.rotary is None or stack.head_width % _LANES == 0)
        and all(
            weight.dtype in DTYPES and size * weight.itemsize % _LINE == 0 and size <= _MOST_INPUTS
            for weight in matrices
            for size in weight.shape
        )
    )


def _page_out(weight: Tensor) -> None:
    """Tell Linux that it need not keep `weight` in memory. It still reads as before.

    Transformers maps weights from their file, so an int8 copy then takes their place.
    """
    if sys.platform == "linux":
        start, end = (
            -(-weight.data_ptr() // PAGESIZE),
            (weight.data_ptr() + weight.nbytes) // PAGESIZE,
        )
        pages = c_void_p(start * PAGESIZE), c_size_t(max(0, end - start) * PAGESIZE)
        CDLL(None).madvise(*pages, _MADV_PAGEOUT)


class Weights:
    """Makes the kernels' structures, and holds on to the memory that they point into."""

    def __init__(self) -> None:
        self.held: list[Any] = []

    def hold(self, x: Tensor | None, *shape: int) -> int | None:
        if x is None:
            return None
        self.held.append(x := x.detach().float().contiguous())
        return address(x, *shape)

    def floats(self, linear: Linear, outputs: int, inputs: int) -> library.Linear:
        self.held.append(weight := linear.weight.detach().contiguous())
        is_bfloat16 = weight.dtype == torch.bfloat16
        start = address(weight, outputs, inputs, dtype=DTYPES[is_bfloat16])
        return library.Linear(outputs, inputs, is_bfloat16, start, self.hold(linear.bias, outputs))

    def levels(
        self, linear: Linear, outputs: int, inputs: int, centred: bool = False
    ) -> library.Linear:
        """`centred` takes the weight's mean row off every row, which a softmax does not notice."""
        made, padded = self.floats(linear, outputs, inputs), -(-outputs // _PANEL) * _PANEL
        sample = linear.weight.detach()[:: max(1, outputs // _SAMPLE)].float().numpy()
        centre = sample.mean(0) * np.float32(centred)
        # A few columns of T5 are far larger than the rest, and would take up all the levels.
        spread = np.sqrt(np.square(sample - centre).mean(0))
        spread += spread.mean() / 10 + 1e-12
        by_output, levels = (
            np.zeros((2, padded), np.float32),
            np.empty(padded * inputs + 64, np.int8),
        )
        self.held += centre, spread, by_output, levels
        made.centre, made.spread = centre.ctypes.data, spread.ctypes.data
        made.scales, made.sums = (row.ctypes.data for row in by_output)
        made.levels = -(-levels.ctypes.data // 64) * 64  # At the start of a cache line.
        call("quantise", byref(made))
        return made


class Layers(Weights):
    def __init__(self, stack: Stack, int8: bool) -> None:
        super().__init__()
        self.stack, self.int8, self.depth = stack, int8, len(stack.layers)
        self.width, self.inner = stack.layers[0].own.output.weight.shape
        widest = max(2 * len(one.widen.weight) for one in stack.layers)
        # What a row takes of a pool, and of the scratch space.
        self.keys = stack.key_heads * stack.head_width
        self.row_widths = 2 * self.keys, self.width + max(widest, self.inner)
        self.tables = None
        if isinstance(own := stack.embed, SummedEmbedding) and own.tokens.dtype == torch.float32:
            positions = None if own.positions is None else own.positions.numpy(force=True)
            self.tables = own.tokens.numpy(force=True), positions, own.scale
        layers = (library.Layer * self.depth)(*map(self._layer, stack.layers))
        order = stack.norm_first, bool(stack.rotary and stack.rotary.comes_first)
        last = self._norm(stack.final_norm, self.width)
        self.pointer = byref(
            library.Stack(layers, self.depth, stack.heads, *order, stack.scale, last)
        )

    def embed(self, ids: np.ndarray, position: int) -> np.ndarray:
        """As the stack does. Torch's calls would take a twentieth of a small model's step."""
        if self.tables is None:
            return self.stack.embed(torch.from_numpy(ids), position).float().numpy(force=True)
        tokens, positions, scale = self.tables
        if positions is None:
            return tokens.take(ids, 0)
        return tokens.take(ids, 0) * scale + positions.take(
            range(position, position + ids.shape[1]), 0
        )

    def bias_within(self, reach: int) -> Tensor | None:
        """(heads, 2 * reach + 1): the bias for each distance from a query to a key."""
        if self.stack.position_bias is None:
            return None
        with torch.no_grad():
            return self.stack.position_bias(1, 2 * reach + 1, reach)[0, :, 0].float().contiguous()

    def rotations_within(self, reach: int) -> Tensor | None:
        """(reach, head width): each position's cosines and sines."""
        rotary = self.stack.rotary
        return torch.cat(rotary.at(torch.arange(reach)), 1) if rotary else None

    def _linear(self, linear: Linear, outputs: int, inputs: int) -> library.Linear:
        rounded = self.int8 and outputs * inputs > _SMALL_WEIGHT
        if not rounded:
            return self.floats(linear, outputs, inputs)
        made = self.levels(linear, outputs, inputs)
        _page_out(linear.weight)
        return made

    def _norm(self, norm: Norm | None, width: int) -> library.Norm:
        if norm is None:
            return library.Norm()
        return library.Norm(
            self.hold(norm.weight, width), self.hold(norm.bias, width), norm.epsilon
        )

    def _attention(self, attention: Attention) -> library.Attention:
        return library.Attention(
            self._norm(attention.norm, self.width),
            self._linear(attention.query, self.inner, self.width),
            self._linear(attention.key, self.keys, self.width),
            self._linear(attention.value, self.keys, self.width),
            self._linear(attention.output, self.width, self.inner),
            self._norm(attention.query_norm, self.stack.head_width),
            self._norm(attention.key_norm, self.stack.head_width),
        )

    def _layer(self, layer: Layer) -> library.Layer:
        wide = len(layer.widen.weight)
        return library.Layer(
            self._attention(layer.own),
            self._attention(layer.cross) if layer.cross else library.Attention(),
            self._norm(layer.norm, self.width),
            self._linear(layer.widen, wide, self.width),
            self._linear(layer.gated, wide, self.width) if layer.gated else library.Linear(),
            self._linear(layer.narrow, self.width, wide),
            _ACTIVATIONS[type(layer.activation).__name__],
        )
