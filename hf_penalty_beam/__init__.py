"""Translation with Transformers that neither loops nor drops text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .corpus import read_pairs as read_pairs
    from .errors import PenaltyBeamError as PenaltyBeamError
    from .generation import PenaltyBeamSearch as PenaltyBeamSearch
    from .hub import export as export
    from .metrics import score as score
    from .penalties.duplicate import SourceAwareDuplicates as SourceAwareDuplicates
    from .penalties.echoes import Echoes as Echoes
    from .penalties.length import SourceAwareLength as SourceAwareLength
    from .penalties.paper_duplicate import PaperDuplicates as PaperDuplicates
    from .penalties.paper_length import PaperLength as PaperLength
    from .penalties.prior import LengthPrior as LengthPrior
    from .penalties.qtable import QTable as QTable
    from .penalties.rescoring import Rescoring as Rescoring
    from .penalties.selection import Selection as Selection
    from .penalties.survival import Survival as Survival
    from .processors import DuplicatePenaltyLogitsProcessor as DuplicatePenaltyLogitsProcessor
    from .processors import LengthRatioLogitsProcessor as LengthRatioLogitsProcessor
    from .processors import QTableLogitsProcessor as QTableLogitsProcessor
    from .processors import penalty_processors as penalty_processors
    from .profile import Profile as Profile
    from .remote import hub_generate as hub_generate
    from .reranking.rerank import rerank as rerank
    from .training.callback import CheckpointRerankCallback as CheckpointRerankCallback
    from .training.finetune import train as train
    from .training.loss import CoverageLossMixin as CoverageLossMixin
    from .training.loss import translation_loss as translation_loss
    from .translation.translator import Translator as Translator
    from .tuning.compare import compare as compare
    from .tuning.qlearning import learn_qtable as learn_qtable
    from .tuning.tune import tune as tune

# Loaded on first use, so that `--help` and the metrics do not wait for torch.
_HOMES = {
    "CheckpointRerankCallback": "training.callback",
    "CoverageLossMixin": "training.loss",
    "DuplicatePenaltyLogitsProcessor": "processors",
    "Echoes": "penalties.echoes",
    "LengthPrior": "penalties.prior",
    "LengthRatioLogitsProcessor": "processors",
    "PaperDuplicates": "penalties.paper_duplicate",
    "PaperLength": "penalties.paper_length",
    "PenaltyBeamError": "errors",
    "PenaltyBeamSearch": "generation",
    "Profile": "profile",
    "QTable": "penalties.qtable",
    "QTableLogitsProcessor": "processors",
    "Rescoring": "penalties.rescoring",
    "Selection": "penalties.selection",
    "SourceAwareDuplicates": "penalties.duplicate",
    "SourceAwareLength": "penalties.length",
    "Survival": "penalties.survival",
    "Translator": "translation.translator",
    "compare": "tuning.compare",
    "export": "hub",
    "hub_generate": "remote",
    "learn_qtable": "tuning.qlearning",
    "penalty_processors": "processors",
    "read_pairs": "corpus",
    "rerank": "reranking.rerank",
    "score": "metrics",
    "train": "training.finetune",
    "translation_loss": "training.loss",
    "tune": "tuning.tune",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
