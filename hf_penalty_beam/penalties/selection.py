"""The weights with which `auto` reranking chooses among several checkpoints' hypotheses."""

from pydantic.dataclasses import dataclass

from ..settings import STRICT, Weight


@dataclass(frozen=True, config=STRICT)
class Selection:
    agreement: Weight = 1.0
