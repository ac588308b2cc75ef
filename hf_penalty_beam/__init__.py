"""Translation with Transformers that neither loops nor drops text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base.errors import PenaltyBeamError as PenaltyBeamError
    from .corpus.pairs import read_pairs as read_pairs
    from .files.run import translate_file as translate_file
    from .generate.processors import (
        DuplicatePenaltyLogitsProcessor as DuplicatePenaltyLogitsProcessor,
    )
    from .generate.processors import GlossaryLogitsProcessor as GlossaryLogitsProcessor
    from .generate.processors import LengthRatioLogitsProcessor as LengthRatioLogitsProcessor
    from .generate.processors import QTableLogitsProcessor as QTableLogitsProcessor
    from .generate.processors import penalty_processors as penalty_processors
    from .generate.remote import hub_generate as hub_generate
    from .generate.search import PenaltyBeamSearch as PenaltyBeamSearch
    from .glossary.terms import Glossary as Glossary
    from .hub import export as export
    from .memory.memory import Memory as Memory
    from .metrics.scores import score as score
    from .pipelines.evaluator import TranslationEvaluator as TranslationEvaluator
    from .pipelines.pipeline import TranslationPipeline as TranslationPipeline
    from .pipelines.pipeline import pipeline as pipeline
    from .profile.settings import Profile as Profile
    from .project.check import check as check
    from .project.sync import sync as sync
    from .qtable.table import QTable as QTable
    from .report.compare import compare as compare
    from .reranking.rerank import rerank as rerank
    from .scorers.duplicate import SourceAwareDuplicates as SourceAwareDuplicates
    from .scorers.length import SourceAwareLength as SourceAwareLength
    from .scorers.paper_duplicate import PaperDuplicates as PaperDuplicates
    from .scorers.paper_length import PaperLength as PaperLength
    from .scorers.prior import LengthPrior as LengthPrior
    from .scorers.rescoring import Rescoring as Rescoring
    from .scorers.selection import Selection as Selection
    from .scorers.source import Scorer as Scorer
    from .scorers.survival import Survival as Survival
    from .training.callback import CheckpointRerankCallback as CheckpointRerankCallback
    from .training.finetune import train as train
    from .training.loss import CoverageLossMixin as CoverageLossMixin
    from .training.loss import translation_loss as translation_loss
    from .training.trainer import PenaltyBeamTrainer as PenaltyBeamTrainer
    from .translate.translator import Translator as Translator
    from .tuning.qlearning import learn_qtable as learn_qtable
    from .tuning.tune import tune as tune

# Loaded on first use, so that `--help` and the metrics do not wait for torch.
_HOMES = {
    "CheckpointRerankCallback": "training.callback",
    "CoverageLossMixin": "training.loss",
    "DuplicatePenaltyLogitsProcessor": "generate.processors",
    "Glossary": "glossary.terms",
    "GlossaryLogitsProcessor": "generate.processors",
    "LengthPrior": "scorers.prior",
    "LengthRatioLogitsProcessor": "generate.processors",
    "Memory": "memory.memory",
    "PaperDuplicates": "scorers.paper_duplicate",
    "PaperLength": "scorers.paper_length",
    "PenaltyBeamError": "base.errors",
    "PenaltyBeamSearch": "generate.search",
    "PenaltyBeamTrainer": "training.trainer",
    "Profile": "profile.settings",
    "QTable": "qtable.table",
    "QTableLogitsProcessor": "generate.processors",
    "Rescoring": "scorers.rescoring",
    "Scorer": "scorers.source",
    "Selection": "scorers.selection",
    "SourceAwareDuplicates": "scorers.duplicate",
    "SourceAwareLength": "scorers.length",
    "Survival": "scorers.survival",
    "TranslationEvaluator": "pipelines.evaluator",
    "TranslationPipeline": "pipelines.pipeline",
    "Translator": "translate.translator",
    "check": "project.check",
    "compare": "report.compare",
    "export": "hub",
    "hub_generate": "generate.remote",
    "learn_qtable": "tuning.qlearning",
    "penalty_processors": "generate.processors",
    "pipeline": "pipelines.pipeline",
    "read_pairs": "corpus.pairs",
    "rerank": "reranking.rerank",
    "score": "metrics.scores",
    "sync": "project.sync",
    "train": "training.finetune",
    "translate_file": "files.run",
    "translation_loss": "training.loss",
    "tune": "tuning.tune",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
