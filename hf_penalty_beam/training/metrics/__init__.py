"""Score translations against references, also as `evaluate` metrics."""

from typing import Any


def load(name: str) -> Any:
    """An `evaluate` metric that needs no network: bleu, chrf, length_ratio, loops or short_lines."""
    from .modules import load_module

    return load_module(name)
