"""Translate with the last checkpoints of a run."""

import gc
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Unpack

from transformers import PreTrainedModel

from ...generation.profile.settings import (
    OFF,
    Profile,
    ProfileLike,
    resolve_profile,
    stored_profile,
)
from ...generation.search.hypothesis import Features, Hypothesis
from ...models.loading import load_model, load_tokenizer
from ...text.chunks import chunks
from ...text.message import Message
from ...translation.check import FlagChecker
from ...translation.nbest import NBest
from ...translation.options import CommonOptions
from ...translation.rescoring import MAX_RESCORED, Rescorer, rescore
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_folder
from ...utils.processes import is_main_process, map_across_processes
from ...utils.progress import ProgressCallback
from ..metrics.scores import Grader
from .checkpoints import average_checkpoints, last_checkpoints
from .choice import LIST_SIZE, METHODS, Reranking, check_method, choose, with_recorded_features
from .store import write_nbest

MERGING_METHODS = ("average", "ensemble")


def rerank(
    run: StrPath,
    sources: Sequence[str],
    references: Sequence[str] | None = None,
    *,
    last: int = 7,
    method: str = "auto",
    plain: bool = False,
    profile: ProfileLike = None,
    save_average: StrPath | None = None,
    device: str | None = None,
    dtype: str | None = None,
    rescorer: Rescorer | None = None,
    progress: ProgressCallback | None = None,
    int8: bool = False,
    **options: Unpack[CommonOptions],
) -> Reranking:
    """Translate with the last checkpoints of a run, and return one translation for each line.

    Args:
        run (`str` or `Path`): A folder with `checkpoint-N` folders in it.
        sources (`Sequence[str]`): The lines to translate.
        references (`Sequence[str]`, *optional*): One reference for each line. Without them, nothing
            is scored.
        last (`int`, *optional*, defaults to `7`): How many of the newest checkpoints to use.
        method (`str`, *optional*, defaults to `"auto"`): How to combine the checkpoints.
            - `"auto"` pools their n-best lists, and ranks by score, agreement and age.
            - `"distinct"` picks the translation with the most distinct words and fewest repeats.
            - `"consensus"` picks the one with the highest chrF against the others.
            - `"oracle"` picks the one with the highest BLEU against the reference.
            - `"last"` uses only the newest checkpoint.
            - `"average"` translates with the mean of their weights.
            - `"ensemble"` decodes with all of them at once, and so holds them all in memory.
        plain (`bool`, *optional*, defaults to `False`): Search without penalties or sentence splitting.
        profile (`Profile`, `str` or `Path`, *optional*): The search settings. Without it, the run's.
        save_average (`str` or `Path`, *optional*): A new folder in which `"average"` saves its model.
        device, dtype: As for `Translator.from_pretrained`.
        rescorer (`Callable`, *optional*): Scores whole translations, as in `Translator`, and makes the
            final choice among those without faults. `"distinct"`, `"consensus"` and `"oracle"` refuse it.
        progress (`Callable[[float], None]`, *optional*): Called with each further fraction of the
            work that is done. The fractions add up to 1.
        int8: As for `Translator`.
        **options: The other keyword arguments of `Translator`.

    Returns:
        `translations`, and `scores`. Given references, `scores` has `"reranked"` and, unless the method
        is `"average"` or `"ensemble"`, `"last"` and `"oracle"`.
    """
    check_method(method, METHODS + MERGING_METHODS, references is not None)
    if references is not None and len(references) != len(sources):
        raise PenaltyBeamError(f"There are {len(sources)} lines and {len(references)} references.")
    if save_average and method != "average":
        raise PenaltyBeamError("Only the method `average` has a model to save.")
    if rescorer and method not in ("auto", "last", *MERGING_METHODS):
        raise PenaltyBeamError(f"The method `{method}` chooses by itself, and takes no rescorer.")
    if plain and profile is not None:
        raise PenaltyBeamError("Plain search takes no profile.")
    folders = last_checkpoints(run, 1 if method == "last" else last)
    has_tokenizer = (folders[-1] / "tokenizer_config.json").exists()
    tokenizer = load_tokenizer(folders[-1] if has_tokenizer else run)
    run_profile = stored_profile(run) or stored_profile(folders[-1]) or Profile()
    chosen = run_profile if profile is None else resolve_profile(profile, tokenizer)
    search_profile = (OFF if plain else chosen).with_languages_of(run_profile)

    def make_translator(model: PreTrainedModel, **extra: Any) -> Translator:
        settings = with_recorded_features(search_profile) if method == "auto" else search_profile
        return Translator(model, tokenizer, settings, int8=int8, **options, **extra)

    def report_progress(lines: float) -> None:
        if progress:
            progress(lines / len(sources) / (1 if method in MERGING_METHODS else len(folders)))

    if method in MERGING_METHODS:
        if method == "average":
            merged = make_translator(average_checkpoints(folders, device, dtype), rescorer=rescorer)
        else:
            models = [load_model(folder, device, dtype) for folder in folders]
            merged = make_translator(models[-1], ensemble=models[:-1], rescorer=rescorer)
        if save_average and is_main_process():
            with atomic_folder(save_average) as folder:
                for part in (merged.model, tokenizer, chosen):
                    part.save_pretrained(folder)
        texts = distributed_translations(merged, sources, report_progress)
        grader = Grader(references, merged.languages[1]) if references else None
        return Reranking(texts, {"reranked": grader(texts)} if grader else {})

    size = LIST_SIZE if method == "auto" or rescorer else 1
    single_best = None
    candidates = _RescorerCandidates(sources)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, folder.name) for folder in folders]
        for folder, file in zip(folders, files, strict=True):
            checkpoint = make_translator(load_model(folder, device, dtype))
            lines = distributed_nbest(checkpoint, sources, size, report_progress)
            write_nbest(file, candidates.record(lines, checkpoint.check) if rescorer else lines)
            if references and size > 1 and folder == folders[-1]:
                single_best = distributed_translations(checkpoint.variant(search_profile), sources)
            language = checkpoint.languages[1]
            del checkpoint, lines
            gc.collect()  # Free this model before the next is loaded.
        grader = Grader(references, language) if references else None
        result = choose(files, method, chosen, grader, single_best)
    if rescorer is None:
        return result
    texts = candidates.choose(rescorer, result.translations)
    return Reranking(texts, result.scores | {"reranked": grader(texts)} if grader else {})


class _RescorerCandidates:
    """Collects each line's fault-free translations from all checkpoints, for a user's rescorer."""

    def __init__(self, sources: Sequence[str]) -> None:
        self.sources = sources
        self._by_line: list[list[list[str]]] = [[] for _ in sources]

    def record(self, lines: Iterable[NBest], check: FlagChecker) -> Iterator[NBest]:
        """Record one checkpoint's candidates, and yield its lines unchanged. Call it oldest first."""
        for line, by_checkpoint in zip(lines, self._by_line, strict=True):
            texts = [choice.text() for choice in line.choices(MAX_RESCORED) if not check(choice)]
            by_checkpoint.insert(0, texts)
            yield line

    def choose(self, rescorer: Rescorer, defaults: Sequence[str]) -> list[str]:
        """The rescorer's choice for each line. `defaults` wins ties, and is used if nothing was recorded."""
        lines = []
        for source, found, default in zip(self.sources, self._by_line, defaults, strict=True):
            # The rescorer sees a limited number, so put every checkpoint's best before any second best.
            texts = dict.fromkeys(filter(None, chain(*zip_longest(*found)))) or [default]
            ranked = sorted(texts, key=lambda text: text != default)
            hypotheses = [Hypothesis(0, Features(0, 1), message=Message(text)) for text in ranked]
            lines.append(NBest(Message(source), [hypotheses], False))
        return [line.text() for line in rescore(lines, rescorer, lambda _: ())]


def distributed_nbest(
    translator: Translator,
    sources: Sequence[str],
    size: int,
    progress: ProgressCallback | None = None,
) -> Iterator[NBest]:
    """Each source's n-best lists. The work is divided among the processes."""
    for chunk in chunks(sources):
        yield from map_across_processes(chunk, lambda part: translator.nbest(part, size, progress))


def distributed_translations(
    translator: Translator, sources: Sequence[str], progress: ProgressCallback | None = None
) -> list[str]:
    return map_across_processes(sources, lambda texts: translator.translate(texts, progress))
