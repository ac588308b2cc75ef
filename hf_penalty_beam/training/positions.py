"""Marian's sinusoidal positions are trainable once loaded, and yet are left out of every save."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers.models.marian.modeling_marian import MarianSinusoidalPositionalEmbedding


def _tables(model: Any) -> list[Any]:
    return [m for m in model.modules() if isinstance(m, MarianSinusoidalPositionalEmbedding)]


def freeze_positions(model: Any) -> None:
    """So that the model that is saved is the model that was trained."""
    for table in _tables(model):
        table.requires_grad_(False)


@contextmanager
def positions_as_saved(model: Any) -> Iterator[None]:
    """Within the block, a model in training has the positions that its checkpoint will load with."""
    trained = {table: table.weight.data for table in _tables(model)}
    try:
        for table, values in trained.items():
            table.weight.data = table.create_weight().to(values)
        yield
    finally:
        for table, values in trained.items():
            table.weight.data = values
