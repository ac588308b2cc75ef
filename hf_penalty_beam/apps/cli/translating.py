"""`translate` and `serve`, and the translator that a command's options ask for."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from ...models.families.family import SupportedLanguages
from ...models.loading import DEFAULT_MODEL
from ...models.prompt_formats import prompt_format_for
from ...translation.translator import Translator
from ...utils.errors import EndpointError, PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import Languages, parse_variety
from ...utils.processes import join_processes
from ...utils.progress import progress_bar
from ..files.resources import with_glossaries_and_memories
from ..files.run import execute_plan
from ..files.run_plan import RunPlan
from ..serve.settings import KEY_VARIABLE, ServerSettings
from .outputs import is_first_process

logger = logging.getLogger(__name__)


def given_options(options: Namespace, names: str) -> dict[str, Any]:
    """Those of the options with these names that the command has, and that have a value."""
    return {name: value for name in names.split() if (value := vars(options).get(name)) is not None}


def search_options(options: Namespace) -> dict[str, Any]:
    names = "profile source_lang target_lang prompt beams device dtype int8 plain keep instructions"
    return given_options(options, names)


def load_translator(options: Namespace) -> Translator:
    settings, process_device = search_options(options), join_processes()
    if vars(options).get("endpoint") is None:
        settings.setdefault("device", process_device)
        return Translator.from_pretrained(_model_folder(options.model), **settings)
    settings |= given_options(options, "concurrency timeout")
    return Translator.from_endpoint(options.endpoint, options.model, **settings)


def _model_folder(name: str | None) -> StrPath:
    from ...training.reranking.checkpoints import model_folder  # It loads torch.

    return model_folder(name or DEFAULT_MODEL)


def with_resources(translator: Translator, options: Namespace) -> Translator:
    return with_glossaries_and_memories(
        translator,
        vars(options).get("glossary", ()),
        options.memory,
        progress=is_first_process(),
        **given_options(options, "exact_only columns encoding"),
    )


def translate(options: Namespace) -> None:
    if options.file == ["-"] and int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    names = "format encoding column into flags resume review overwrite jsonl alternatives explain"
    plan = RunPlan(options.file, options.output, **given_options(options, names))
    with plan.guarded() if is_first_process() else nullcontext():
        translator = _load_translator_for(plan, options)
        plan.set_languages(*translator.languages)
        translator = with_resources(translator, options)
        try:
            with progress_bar(plan.total, "message", is_first_process()) as progress:
                summary = execute_plan(translator, plan, progress)
        except (KeyboardInterrupt, EndpointError):
            if plan.journal and plan.journal.exists():
                logger.info("To continue, run the same command with --resume.")
            raise
    logger.info("%s", summary)


def _load_translator_for(plan: RunPlan, options: Namespace) -> Translator:
    """Load the translator. Without --to, the target language is the one that a single file declares."""
    language = None if plan.is_folder else plan.jobs[0].document.target_language
    declared, source = parse_variety(language), parse_variety(options.source_lang or "en")
    # A catalogue that declares the source language is a template.
    if options.target_lang or not declared or (source and declared.language == source.language):
        return load_translator(options)
    options.target_lang = declared.code
    try:
        return load_translator(options)
    except PenaltyBeamError as error:
        raise PenaltyBeamError(f"{plan.jobs[0].file.name} is for {language}. {error}") from error


def serve(options: Namespace) -> None:
    key = options.api_key or os.environ.get(KEY_VARIABLE)
    origins = tuple(origin.lower().removesuffix("/") for origin in options.origin)
    limits = options.max_bytes, options.max_queue
    settings = ServerSettings(options.host, options.port, key, *limits, origins)
    # A port that is taken, or a missing extra, is refused before the model loads.
    with settings.bind() as server_socket:
        from ..serve.directions import ServedDirections
        from ..serve.server import listening

        loaded = [with_resources(load_translator(own), own) for own in _options_per_model(options)]
        directions = ServedDirections(loaded, options.languages)
        # After its last request, uvicorn re-raises the signal that stopped it.
        with listening(directions, settings, server_socket) as server, suppress(KeyboardInterrupt):
            server.run([server_socket])


def _options_per_model(options: Namespace) -> Iterator[Namespace]:
    """Each model's options. The languages, prompt, glossaries and memories apply only to the first."""
    from ..serve.directions import default_pair, first_pair

    shared, asked = vars(options), Languages(options.source_lang, options.target_lang)
    named = [*options.languages, *filter(None, asked)]
    for model in options.models or ["" if options.endpoint else DEFAULT_MODEL]:
        if options.endpoint:
            listed = prompt_format_for(model).languages.split() or None
            source, target = first_pair(asked, SupportedLanguages(listed, listed), named)
        else:
            source, target = default_pair(_model_folder(model), asked, named)
        yield Namespace(**shared | {"model": model, "source_lang": source, "target_lang": target})
        shared, asked = shared | {"prompt": None, "glossary": [], "memory": []}, Languages()
