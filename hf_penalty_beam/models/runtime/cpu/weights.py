"""A stack's weights as the kernels' structures. Floats are read in place, and int8 is a copy."""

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
# The number of each activation in layers.c, by the name of its module's class.
_ACTIVATIONS = {
    "ReLU": 0, "SiLU": 1, "SiLUActivation": 1, "GELUActivation": 2, "NewGELUActivation": 3,
    "GELUTanh": 3,
}  # fmt: skip
_CACHE_LINE_BYTES, _MAX_INPUTS = 64, 32768  # A row of weights must fill whole cache lines.
_LANES = 16  # The most that any build has, in vectors.h.
_PANEL = 32  # Likewise, in int8.c.
_MADV_PAGEOUT = 21
_SAMPLE_ROWS = 512  # For estimating each column's mean and spread.
_SMALL_WEIGHT = 50_000  # Up to this size, float is as fast as int8.


def fits_kernels(stack: Stack) -> bool:
    matrices = [
        linear.weight
        for layer in stack.layers
        for linear in (layer.self_attn.output, layer.ffn_out)
    ]
    return (
        bool(stack.layers)
        and all(type(layer.activation).__name__ in _ACTIVATIONS for layer in stack.layers)
        and (stack.rotary is None or stack.head_width % _LANES == 0)
        and all(
            weight.dtype in DTYPES
            and size * weight.itemsize % _CACHE_LINE_BYTES == 0
            and size <= _MAX_INPUTS
            for weight in matrices
            for size in weight.shape
        )
    )


def _page_out(weight: Tensor) -> None:
    """Let Linux drop `weight` from memory. It stays readable.

    Transformers memory-maps weights from their file, so the int8 copy then takes their place.
    """
    if sys.platform == "linux":
        start = -(-weight.data_ptr() // PAGESIZE)
        end = (weight.data_ptr() + weight.nbytes) // PAGESIZE
        pages = c_void_p(start * PAGESIZE), c_size_t(max(0, end - start) * PAGESIZE)
        CDLL(None).madvise(*pages, _MADV_PAGEOUT)


class Weights:
    """Builds the kernels' structures, and keeps alive the memory that they point into."""

    def __init__(self) -> None:
        self.held: list[Any] = []

    def hold(self, x: Tensor | None, *shape: int) -> int | None:
        if x is None:
            return None
        self.held.append(x := x.detach().float().contiguous())
        return address(x, *shape)

    def floats(self, linear: Linear, outputs: int, inputs: int) -> library.CLinear:
        self.held.append(weight := linear.weight.detach().contiguous())
        is_bfloat16 = weight.dtype == torch.bfloat16
        dtype = torch.bfloat16 if is_bfloat16 else torch.float32
        start = address(weight, outputs, inputs, dtype=dtype)
        return library.CLinear(outputs, inputs, is_bfloat16, start, self.hold(linear.bias, outputs))

    def quantised(
        self, linear: Linear, outputs: int, inputs: int, centred: bool = False
    ) -> library.CLinear:
        """An int8 copy. `centred` subtracts the mean row from every row, which leaves a softmax unchanged."""
        result = self.floats(linear, outputs, inputs)
        padded_outputs = -(-outputs // _PANEL) * _PANEL
        sample = linear.weight.detach()[:: max(1, outputs // _SAMPLE_ROWS)].float().numpy()
        centre = sample.mean(0) if centred else np.zeros(inputs, np.float32)
        # Scale by column: a few of T5's are far larger than the rest, and would use up int8's range.
        spread = np.sqrt(np.square(sample - centre).mean(0))
        spread += spread.mean() / 10 + 1e-12
        by_output = np.zeros((2, padded_outputs), np.float32)
        int8_weight = np.empty(padded_outputs * inputs + 64, np.int8)
        self.held += centre, spread, by_output, int8_weight
        result.centre, result.spread = centre.ctypes.data, spread.ctypes.data
        result.scales, result.sums = (row.ctypes.data for row in by_output)
        result.int8_weight = -(-int8_weight.ctypes.data // 64) * 64  # Aligned to a cache line.
        call("quantise", byref(result))
        return result


class Layers(Weights):
    """A `Stack` in the form that the kernels take."""

    def __init__(self, stack: Stack, int8: bool) -> None:
        super().__init__()
        self.stack, self.int8, self.depth = stack, int8, len(stack.layers)
        self.width, self.inner = stack.layers[0].self_attn.output.weight.shape
        widest = max(2 * len(layer.ffn_in.weight) for layer in stack.layers)
        self.keys = stack.key_heads * stack.head_width
        # The floats that one row needs in the key-value pool, and in the scratch space.
        self.row_widths = 2 * self.keys, self.width + max(widest, self.inner)
        self.tables, embed = None, stack.embed
        if isinstance(embed, SummedEmbedding) and embed.tokens.dtype == torch.float32:
            positions = None if embed.positions is None else embed.positions.numpy(force=True)
            self.tables = embed.tokens.numpy(force=True), positions, embed.scale
        layers = (library.CLayer * self.depth)(*map(self._layer, stack.layers))
        order = stack.norm_first, bool(stack.rotary and stack.rotary.before_norm)
        final_norm = self._norm(stack.final_norm, self.width)
        self.pointer = byref(
            library.CStack(layers, self.depth, stack.heads, *order, stack.scale, final_norm)
        )

    def embed(self, ids: np.ndarray, position: int) -> np.ndarray:
        """`Stack.embed` in NumPy, since torch's overhead would be a twentieth of a small model's step."""
        if self.tables is None:
            return self.stack.embed(torch.from_numpy(ids), position).float().numpy(force=True)
        tokens, positions, scale = self.tables
        if positions is None:
            return tokens.take(ids, 0)
        return tokens.take(ids, 0) * scale + positions.take(
            range(position, position + ids.shape[1]), 0
        )

    def bias_within(self, max_distance: int) -> Tensor | None:
        """(heads, 2 * max_distance + 1): the bias for each distance from a query to a key."""
        if self.stack.position_bias is None:
            return None
        with torch.no_grad():
            bias = self.stack.position_bias(1, 2 * max_distance + 1, max_distance)
            return bias[0, :, 0].float().contiguous()

    def rotations_within(self, length: int) -> Tensor | None:
        """(length, head width): each position's cosines and sines."""
        rotary = self.stack.rotary
        return torch.cat(rotary.at(torch.arange(length)), 1) if rotary else None

    def _linear(self, linear: Linear, outputs: int, inputs: int) -> library.CLinear:
        if not self.int8 or outputs * inputs <= _SMALL_WEIGHT:
            return self.floats(linear, outputs, inputs)
        result = self.quantised(linear, outputs, inputs)
        _page_out(linear.weight)
        return result

    def _norm(self, norm: Norm | None, width: int) -> library.CNorm:
        if norm is None:
            return library.CNorm()
        return library.CNorm(
            self.hold(norm.weight, width), self.hold(norm.bias, width), norm.epsilon
        )

    def _attention(self, attention: Attention) -> library.CAttention:
        return library.CAttention(
            self._norm(attention.norm, self.width),
            self._linear(attention.query, self.inner, self.width),
            self._linear(attention.key, self.keys, self.width),
            self._linear(attention.value, self.keys, self.width),
            self._linear(attention.output, self.width, self.inner),
            self._norm(attention.query_norm, self.stack.head_width),
            self._norm(attention.key_norm, self.stack.head_width),
        )

    def _layer(self, layer: Layer) -> library.CLayer:
        ffn_width, multiplier = len(layer.ffn_in.weight), layer.ffn_multiplier
        return library.CLayer(
            self._attention(layer.self_attn),
            self._attention(layer.cross_attn) if layer.cross_attn else library.CAttention(),
            self._norm(layer.norm, self.width),
            self._linear(layer.ffn_in, ffn_width, self.width),
            self._linear(multiplier, ffn_width, self.width) if multiplier else library.CLinear(),
            self._linear(layer.ffn_out, self.width, ffn_width),
            _ACTIVATIONS[type(layer.activation).__name__],
        )
