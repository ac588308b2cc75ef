"""Translate with the last checkpoints of a run."""

import gc
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...generation.profile.settings import (
    OFF,
    Profile,
    ProfileLike,
    resolve_profile,
    stored_profile,
)
from ...models.loading import load_model, load_tokenizer
from ...text.chunks import chunks
from ...translation.nbest import NBest
from ...translation.rescoring import Rescorer
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, new_folder
from ...utils.processes import is_main_process, share
from ...utils.progress import Progress
from ..metrics.scores import Grader
from .candidates import Candidates
from .checkpoints import average, last_checkpoints
from .choice import CHOOSING_METHODS, LIST_SIZE, Reranking, check_method, choose, with_features
from .store import write_nbest

MERGING_METHODS = ("average", "ensemble")


def rerank(
    run: Location,
    sources: Sequence[str],
    references: Sequence[str] | None = None,
    *,
    last: int = 7,
    method: str = "auto",
    plain: bool = False,
    profile: ProfileLike = None,
    save_average: Location | None = None,
    device: str | None = None,
    dtype: str | None = None,
    rescorer: Rescorer | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Reranking:
    """Translate `sources` with the `last` checkpoints in `run`, and give one translation for each.

    `plain` searches with no penalties or splitting. A `rescorer` has the last word among the
    translations that have no fault. `progress` hears each further share of the work, and `options`
    go to `Translator`. Only `ensemble` holds several models in memory.
    """
    check_method(method, CHOOSING_METHODS + MERGING_METHODS, references is not None)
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
    own = stored_profile(run) or stored_profile(folders[-1]) or Profile()
    chosen = own if profile is None else resolve_profile(profile, tokenizer)
    searching = (OFF if plain else chosen).speaking_like(own)

    def translator(model: Any, **more: Any) -> Translator:
        settings = with_features(searching) if method == "auto" else searching
        return Translator(model, tokenizer, settings, **options, **more)

    def tell(lines: float) -> None:
        if progress:
            progress(lines / len(sources) / (1 if method in MERGING_METHODS else len(folders)))

    if method in MERGING_METHODS:
        if method == "average":
            merged = translator(average(folders, device, dtype), rescorer=rescorer)
        else:
            models = [load_model(folder, device, dtype) for folder in folders]
            merged = translator(models[-1], ensemble=models[:-1], rescorer=rescorer)
        if save_average and is_main_process():
            with new_folder(save_average) as folder:
                for part in (merged.model, tokenizer, chosen):
                    part.save_pretrained(folder)
        texts = translations_of(merged, sources, tell)
        grader = Grader(references, merged.languages[1]) if references else None
        return Reranking(texts, {"reranked": grader(texts)} if grader else {})

    size, alone = LIST_SIZE if method == "auto" or rescorer else 1, None
    candidates = Candidates(sources)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, folder.name) for folder in folders]
        for folder, file in zip(folders, files, strict=True):
            one = translator(load_model(folder, device, dtype))
            lines = nbest_of(one, sources, size, tell)
            write_nbest(file, candidates.gather(lines, one.check) if rescorer else lines)
            if references and size > 1 and folder == folders[-1]:
                alone = translations_of(one.variant(searching), sources)
            language = one.languages[1]
            del one, lines
            gc.collect()  # Before the next model is loaded.
        grader = Grader(references, language) if references else None
        result = choose(files, method, chosen, grader, alone)
    if rescorer is None:
        return result
    texts = candidates.choose(rescorer, result.translations)
    return Reranking(texts, result.scores | {"reranked": grader(texts)} if grader else {})


def nbest_of(
    translator: Translator, sources: Sequence[str], size: int, progress: Progress | None = None
) -> Iterator[NBest]:
    for chunk in chunks(sources):
        yield from share(chunk, lambda texts: translator.nbest(texts, size, progress))


def translations_of(
    translator: Translator, sources: Sequence[str], progress: Progress | None = None
) -> list[str]:
    return share(sources, lambda texts: translator.translate(texts, progress))
