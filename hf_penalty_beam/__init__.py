"""Translation with Transformers that neither loops nor drops text."""

import ast
import inspect
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .apps.datasets.mapping import translate_dataset as translate_dataset
    from .apps.files.run import translate_file as translate_file
    from .apps.sync.check import check as check
    from .apps.sync.sync import sync as sync
    from .formats.corpus.pairs import read_pairs as read_pairs
    from .generation.custom_generate import PenaltyBeamSearch as PenaltyBeamSearch
    from .generation.glossary.terms import Glossary as Glossary
    from .generation.hub_generate import hub_generate as hub_generate
    from .generation.logits_processors import (
        DuplicatePenaltyLogitsProcessor as DuplicatePenaltyLogitsProcessor,
    )
    from .generation.logits_processors import GlossaryLogitsProcessor as GlossaryLogitsProcessor
    from .generation.logits_processors import (
        LengthRatioLogitsProcessor as LengthRatioLogitsProcessor,
    )
    from .generation.logits_processors import QTableLogitsProcessor as QTableLogitsProcessor
    from .generation.logits_processors import penalty_processors as penalty_processors
    from .generation.profile.settings import Profile as Profile
    from .generation.qtable.table import QTable as QTable
    from .generation.scorers.duplicate import SourceAwareDuplicates as SourceAwareDuplicates
    from .generation.scorers.length import SourceAwareLength as SourceAwareLength
    from .generation.scorers.paper_duplicate import PaperDuplicates as PaperDuplicates
    from .generation.scorers.paper_length import PaperLength as PaperLength
    from .generation.scorers.rescoring import Rescoring as Rescoring
    from .generation.scorers.selection import Selection as Selection
    from .generation.scorers.source import Scorer as Scorer
    from .generation.scorers.survival import Survival as Survival
    from .text.checks.faults import find_faults as find_faults
    from .text.length_prior import LengthPrior as LengthPrior
    from .training import metrics as metrics
    from .training.callback import CheckpointRerankCallback as CheckpointRerankCallback
    from .training.evaluator import TranslationEvaluator as TranslationEvaluator
    from .training.finetune import train as train
    from .training.hub import export as export
    from .training.loss import CoverageLossMixin as CoverageLossMixin
    from .training.loss import translation_loss as translation_loss
    from .training.metrics.scores import score as score
    from .training.report.compare import compare as compare
    from .training.reranking.rerank import rerank as rerank
    from .training.trainer import PenaltyBeamTrainer as PenaltyBeamTrainer
    from .training.tuning.qlearning import learn_qtable as learn_qtable
    from .training.tuning.tune import tune as tune
    from .translation.memory.memory import Memory as Memory
    from .translation.pipelines.pipeline import TranslationPipeline as TranslationPipeline
    from .translation.pipelines.pipeline import pipeline as pipeline
    from .translation.translator import Translator as Translator
    from .utils.errors import PenaltyBeamError as PenaltyBeamError

# The imports above are made on first use, so that `--help` and the metrics do not wait for torch.
_HOMES = {
    alias.name: node.module
    for node in ast.walk(ast.parse(inspect.getsource(import_module(__name__))))
    if isinstance(node, ast.ImportFrom) and node.level
    for alias in node.names
}
__all__ = sorted(_HOMES.keys() - {"metrics"})


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module(".training.metrics", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
