"""Load and call the compiled kernels. Each class mirrors a C structure, field for field."""

import ctypes
import math
import weakref
from contextlib import suppress
from ctypes import Structure, c_float, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..batches import available_threads, spare_memory
from .build import X86_FLAGS, library_path

_LARGE_BUFFER = 1 << 19  # In floats.


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class CLinear(Structure):
    _fields_ = _fields(c_int64, "outputs inputs is_bfloat16") + _fields(
        c_void_p, "weight bias centre spread scales sums int8_weight"
    )


class CNorm(Structure):
    _fields_ = _fields(c_void_p, "weight bias") + _fields(c_float, "epsilon")


class CAttention(Structure):
    _fields_ = (
        ("norm", CNorm),
        *_fields(CLinear, "query key value output"),
        *_fields(CNorm, "query_norm key_norm"),
    )


class CLayer(Structure):
    _fields_ = (
        *_fields(CAttention, "self_attn cross_attn"),
        ("norm", CNorm),
        *_fields(CLinear, "ffn_in ffn_multiplier ffn_out"),
        ("activation", c_int64),
    )


class CStack(Structure):
    _fields_ = (
        ("layers", ctypes.POINTER(CLayer)),
        *_fields(c_int64, "depth heads norm_first rotates_first"),
        ("scale", c_float),
        ("final_norm", CNorm),
    )


class CKeys(Structure):
    _fields_ = _fields(
        c_void_p,
        "pool lists list_of_row bias positions rotations ends head_weights columns alignment",
    ) + _fields(c_int64, "source_length layer_stride length max_distance")


class CEstimates(Structure):
    _fields_ = _fields(c_void_p, "linear x x_of_row corrected") + _fields(c_int64, "count")


class CBeams(Structure):
    _fields_ = _fields(c_void_p, "tokens sentences byte_lengths digits scores") + _fields(
        c_int64, "rows beams length size table_size source_length"
    )


# A signature has a letter for each argument: pointer, number, float, or the count of threads.
_TYPES = {"p": c_void_p, "n": c_int64, "f": c_float, "t": c_int}
_SIGNATURES = {
    "quantise": "pt",
    "project": "ppnppt",
    "refine": "ppnt",
    "run_stack": "ppnppppnt",
    "store_sources": "ppnpt",
    "log_sum_exp": "pnnppnt",
    "top_k": "pnnnppnnppt",
    "charge_ends": "ppppppnnffffffff",
    "charge_repeats": "pppppppnnfff",
    "add_values": "ppppppnpppp",
    "add_votes": "ppppppppppppnnn",
    "merge_ends": "ppnpnn",
    "keep_characters_whole": "pppnpn",
}


def load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))  # Its functions release Python's lock.
    for name, letters in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = [_TYPES[letter] for letter in letters], None
    return library


def runnable_builds() -> list[str]:
    """The builds that torch's own choice of instruction set allows, fastest first."""
    names, capabilities = list(X86_FLAGS), torch.cpu.get_capabilities()
    widest = torch.backends.cpu.get_cpu_capability().lower()
    if widest == "avx512" and capabilities.get("avx512_vnni") and capabilities.get("avx512_bf16"):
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
    """Whether the loaded kernels use AVX2 or AVX-512."""
    return "-avx" in Path(kernels()._name).name


def suits_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and kernels() is not None


def call(name: str, *arguments: Any) -> None:
    threads = (available_threads(),) if _SIGNATURES[name][-1] == "t" else ()
    getattr(kernels(), name)(*arguments, *threads)


def address(x: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> int:
    """The address of `x`, after checking its shape and layout, which the kernels take on trust."""
    if x.shape != shape or x.dtype != dtype or not (x.is_cpu and x.is_contiguous()):
        raise ValueError(
            f"Expected contiguous {dtype} of shape {shape} on the CPU, "
            f"not {x.dtype} of shape {tuple(x.shape)} and strides {x.stride()} on {x.device}."
        )
    return x.data_ptr()


def buffer(*shape: int) -> np.ndarray:
    """Float32 zeros, aligned to a cache line. NumPy asks for huge pages, which saves page faults."""
    size = math.prod(shape)
    return _aligned(np.zeros(size + 16, np.float32), size).reshape(shape)


def reused_buffer(*shape: int) -> np.ndarray:
    """Like `buffer`, but in the memory of an earlier batch if there is some, with its old values."""
    size, spare = math.prod(shape), spare_memory()
    fitting = [
        (len(floats), n) for n, floats in enumerate(spare) if size <= len(floats) - 16 <= 8 * size
    ]
    # A large array costs nothing until it is touched, so leave room for a larger batch.
    room = 3 * size if size > _LARGE_BUFFER else size
    floats = spare.pop(min(fitting)[1]) if fitting else np.zeros(room + 16, np.float32)
    weakref.finalize(aligned := _aligned(floats, size), spare.append, floats)
    return aligned.reshape(shape)


def _aligned(floats: np.ndarray, size: int) -> np.ndarray:
    """Unlike a slice of `floats`, this array lives as long as any view of it."""
    return np.frombuffer(floats.data, np.float32, size, -floats.ctypes.data % 64)
