"""Load the compiled kernels. Their structures are mirrored here, field for field."""

import ctypes
import math
from contextlib import suppress
from ctypes import Structure, c_float, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..batches import share_of_threads
from .build import X86_FLAGS, library_path


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Linear(Structure):
    _fields_ = _fields(c_int64, "outputs inputs is_bfloat16") + _fields(
        c_void_p, "weight bias centre spread scales sums levels"
    )


class Norm(Structure):
    _fields_ = _fields(c_void_p, "weight bias") + _fields(c_float, "epsilon")


class Attention(Structure):
    _fields_ = (
        ("norm", Norm),
        *_fields(Linear, "query key value output"),
        *_fields(Norm, "query_norm key_norm"),
    )


class Layer(Structure):
    _fields_ = (
        *_fields(Attention, "own cross"),
        ("norm", Norm),
        *_fields(Linear, "widen gated narrow"),
        ("activation", c_int64),
    )


class Stack(Structure):
    _fields_ = (
        ("layers", ctypes.POINTER(Layer)),
        *_fields(c_int64, "depth heads norm_first rotates_first"),
        ("scale", c_float),
        ("last", Norm),
    )


class Keys(Structure):
    _fields_ = _fields(
        c_void_p, "pool lists list_of bias positions rotations ends shares columns alignment"
    ) + _fields(c_int64, "shown layer_stride length reach")


class Beams(Structure):
    _fields_ = _fields(c_void_p, "tokens sentences widths digits scores") + _fields(
        c_int64, "rows beams length size known_tokens source_length"
    )


_TYPES = {"p": c_void_p, "n": c_int64, "f": c_float, "t": c_int}  # `t` is a number of threads.
_ARGUMENTS = {
    "quantise": "pt",
    "project": "ppnppt",
    "refine": "ppnppnpt",
    "transform": "ppnppppnt",
    "remember": "ppnpt",
    "log_sums": "pnnppnt",
    "top_k": "pnnnpnnppt",
    "charge_ends": "pppppnfff",
    "charge_repeats": "ppppppnnff",
    "merge_ends": "ppnpnn",
    "keep_characters_whole": "pppnpn",
}


def load(path: Path) -> Any:
    library = ctypes.CDLL(str(path))  # Its functions release Python's lock.
    for name, letters in _ARGUMENTS.items():
        function = getattr(library, name)
        function.argtypes, function.restype = [_TYPES[letter] for letter in letters], None
    return library


def runnable_builds() -> list[str]:
    """Those that torch's own choice of instructions allows, the quickest first."""
    names, has = list(X86_FLAGS), torch.cpu.get_capabilities()
    widest = torch.backends.cpu.get_cpu_capability().lower()
    if widest == "avx512" and has.get("avx512_vnni") and has.get("avx512_bf16"):
        widest = "avx512bf16"
    return names[names.index(widest) if widest in names else 0 :: -1]


@cache
def kernels() -> Any:
    """The library for the widest vectors that torch uses here, or None if none was built."""
    for name in runnable_builds():
        with suppress(OSError):
            return load(library_path(name))
    return None


def has_avx2() -> bool:
    """Whether the loaded kernels use it, or AVX-512."""
    return "-avx" in Path(kernels()._name).name


def suits_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and kernels() is not None


def call(name: str, *arguments: Any) -> None:
    threads = (share_of_threads(),) if _ARGUMENTS[name][-1] == "t" else ()
    getattr(kernels(), name)(*arguments, *threads)


def address(x: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> int:
    """Where `x` lies. The kernels would read past the end of anything that this refuses."""
    if x.shape != shape or x.dtype != dtype or not (x.is_cpu and x.is_contiguous()):
        raise ValueError(
            f"Expected contiguous {dtype} of shape {shape} on the CPU, "
            f"not {x.dtype} of shape {tuple(x.shape)} and strides {x.stride()} on {x.device}."
        )
    return x.data_ptr()


def buffer(*shape: int) -> np.ndarray:
    """Zeros, from the start of a cache line. NumPy asks for huge pages, which spares page faults."""
    size = math.prod(shape)
    floats = np.zeros(size + 16, np.float32)
    start = -floats.ctypes.data % 64 // 4
    return floats[start : start + size].reshape(shape)
