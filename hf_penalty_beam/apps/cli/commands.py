"""Each subcommand: read its input, call the library, print.

Input is read and checked before torch is imported, so a bad file is refused at once.
"""

import dataclasses
import inspect
import json
import logging
import os
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...utils.errors import EndpointError, PenaltyBeamError
from ...utils.files import read_lines, write_text
from ...utils.progress import progress_bar
from . import endpoint, sync_commands
from .outputs import is_first_process

if TYPE_CHECKING:
    from ...formats.corpus.pairs import Corpus
    from ...text.pair import Pair
    from ...translation.translator import Translator
    from ..files.run_plan import RunPlan

logger = logging.getLogger(__name__)


def _search_options(options: Namespace) -> dict[str, Any]:
    from ...utils.processes import join_processes

    names = ("profile", "source_lang", "target_lang", "prompt", "dtype", "int8")
    process_device = join_processes()
    return {
        "device": options.device or process_device,
        "beams": options.beams or 4,
        **{name: getattr(options, name) for name in names},
    }


def _load_translator(options: Namespace, **extra_options: Any) -> "Translator":
    from ...models.loading import DEFAULT_MODEL
    from ...translation.translator import Translator
    from ...utils.processes import join_processes

    if "endpoint" in options:  # Only `translate` and `serve` have these options.
        extra_options["instructions"] = options.instructions
        if options.endpoint is not None:
            join_processes()
            return endpoint.served_translator(options, **extra_options)
    from ...training.reranking.checkpoints import model_folder

    model = model_folder(options.model or DEFAULT_MODEL)
    return Translator.from_pretrained(model, **_search_options(options), **extra_options)


def _read_pairs(
    corpus: "Corpus", options: Namespace, translator: "Translator | None" = None
) -> list["Pair"]:
    from ...formats.corpus.pairs import read_pairs

    named_languages = getattr(options, "source_lang", None), options.target_lang
    source_lang, target_lang = translator.languages if translator else named_languages
    return read_pairs(corpus, source_lang, target_lang, options.columns, options.encoding)


def _read_references(path: str, options: Namespace) -> list[str]:
    from ...formats.corpus.pairs import is_corpus_file

    if is_corpus_file(path):
        return [pair.target for pair in _read_pairs(path, options)]
    return list(read_lines(path, options.encoding))


def _write_output(options: Namespace, path: str | None, text: str) -> None:
    write_text(path, text, options.snapshots[path].before_replace if path else None)


def translate(options: Namespace) -> None:
    from ..files.run_plan import RunPlan

    if options.file == ["-"] and int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    names = "format encoding column into flags resume review overwrite jsonl alternatives explain"
    given = {name: getattr(options, name) for name in names.split()}
    plan = RunPlan(options.file, options.output, **given)
    with plan.guarded() if is_first_process() else nullcontext():
        from ..files.run import execute_plan

        translator = _load_translator_for(plan, options)
        plan.set_languages(*translator.languages)
        translator = _with_resources(translator, options)
        try:
            with progress_bar(plan.total, "message", is_first_process()) as progress:
                summary = execute_plan(translator, plan, progress)
        except (KeyboardInterrupt, EndpointError):
            if plan.journal and plan.journal.exists():
                logger.info("To continue, run the same command with --resume.")
            raise
    logger.info("%s", summary)


def _with_resources(translator: "Translator", options: Namespace) -> "Translator":
    from ..files.resources import with_glossaries_and_memories

    return with_glossaries_and_memories(
        translator,
        getattr(options, "glossary", ()),
        options.memory,
        getattr(options, "exact_only", False),
        options.columns,
        options.encoding,
        is_first_process(),
    )


def _load_translator_for(plan: "RunPlan", options: Namespace) -> "Translator":
    """Load the translator. Without --to, the target language is the one that a single file declares."""
    from ...utils.languages import parse_variety

    language = None if plan.is_folder else plan.jobs[0].document.target_language
    declared, source = parse_variety(language), parse_variety(options.source_lang or "en")
    # A catalogue that declares the source language is a template.
    if options.target_lang or not declared or (source and declared.language == source.language):
        return _load_translator(options, plain=options.plain, keep=options.keep)
    options.target_lang = declared.code
    try:
        return _load_translator(options, plain=options.plain, keep=options.keep)
    except PenaltyBeamError as error:
        raise PenaltyBeamError(f"{plan.jobs[0].file.name} is for {language}. {error}") from error


def serve(options: Namespace) -> None:
    from .serve import run

    def load(model_options: Namespace) -> "Translator":
        return _with_resources(
            _load_translator(model_options, keep=model_options.keep), model_options
        )

    run(options, load)


def sync(options: Namespace) -> int:
    return sync_commands.run_sync(options)


def check(options: Namespace) -> int:
    return sync_commands.run_check(options)


def score(options: Namespace) -> None:
    from ...training.metrics import scores as metrics

    outputs = list(read_lines(options.hyp, options.encoding))
    scores = metrics.score(outputs, _read_references(options.ref, options), options.target_lang)
    signatures = f"BLEU: {scores.bleu_signature}\nchrF: {scores.chrf_signature}"
    print(json.dumps(dataclasses.asdict(scores)) if options.json else f"{scores}\n{signatures}")


def train(options: Namespace) -> None:
    if options.from_scratch and options.model:
        raise PenaltyBeamError("--from-scratch makes a new model, so it takes no --model.")
    from ...models.families import family_of
    from ...models.loading import DEFAULT_MODEL, load_tokenizer
    from ...training import finetune

    model = None if options.from_scratch else options.model or DEFAULT_MODEL
    model_languages = family_of(load_tokenizer(model)).languages() if model else (None, None)
    options.source_lang = options.source_lang or model_languages[0]
    options.target_lang = options.target_lang or model_languages[1]
    parameters = inspect.signature(finetune.train).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    pairs, dev = _read_pairs(options.corpus, options), _read_pairs(options.dev, options)
    finetune.train(pairs, dev, options.output, model, **given)


def rerank(options: Namespace) -> None:
    from ...formats.corpus.pairs import is_corpus_file

    references = _read_references(options.ref, options) if options.ref else None
    if is_corpus_file(options.file):
        pairs = _read_pairs(options.file, options)
        sources = [pair.source for pair in pairs]
        references = references or [pair.target for pair in pairs]
    else:
        sources = list(read_lines(options.file, options.encoding))

    from ...training.reranking.rerank import rerank

    with progress_bar(100, "%", is_first_process()) as advance:
        result = rerank(
            options.run,
            sources,
            references,
            last=options.last,
            method=options.method,
            plain=options.plain,
            save_average=options.save_average,
            progress=lambda fraction: advance(100 * fraction),
            **_search_options(options),
        )
    if is_first_process():
        _write_output(options, options.output, "".join(f"{text}\n" for text in result.translations))
    for name, scores in result.scores.items():
        logger.info("%-9s %s", name, scores)


def qtable(options: Namespace) -> None:
    from ...training.tuning.qlearning import learn_qtable

    translator = _load_translator(options)
    result = learn_qtable(
        translator,
        _read_pairs(options.corpus, options, translator),
        form=options.form,
        gamma=options.gamma,
        seed=options.seed,
        progress=is_first_process(),
    )
    if is_first_process():
        logger.info("Wrote %s.", result.profile.save_pretrained(options.output))


def tune(options: Namespace) -> None:
    from ...training.reranking.checkpoints import has_checkpoints
    from ...training.tuning.tune import tune

    translator = _load_translator(options)
    result = tune(
        translator,
        _read_pairs(options.corpus, options, translator),
        train=_read_pairs(options.train, options, translator) if options.train else None,
        run=options.run
        or (options.model if options.model and has_checkpoints(options.model) else None),
        budget=options.budget,
        seed=options.seed,
        progress=True,
    )
    print(result)
    logger.info("Wrote %s.", result.profile.save_pretrained(options.output))


def compare(options: Namespace) -> None:
    from ...formats.corpus.pairs import is_corpus_file
    from ...training.report.compare import compare
    from ...training.report.page import render

    translator, (first, *others) = _load_translator(options), options.corpus
    if others or is_corpus_file(first) or not Path(first).is_file():
        pairs = _read_pairs(options.corpus, options, translator)
        sources, references = [pair.source for pair in pairs], [pair.target for pair in pairs]
    else:
        sources, references = list(read_lines(first, options.encoding)), None
    sizes = options.beam_sizes if options.output or options.json else ()
    result = compare(translator, sources, references, beam_sizes=sizes, progress=True)
    write_text(None, f"{result}\n")
    if options.json:
        _write_output(options, options.json, json.dumps(result.to_dict(), indent=2) + "\n")
    if options.output:
        _write_output(options, options.output, render(result))


def export(options: Namespace) -> None:
    from ...training.hub import export, push

    if options.public and not options.push:
        raise PenaltyBeamError("--public goes with --push.")
    translator = _with_resources(_load_translator(options), options)
    test = _read_pairs(options.test, options, translator) if options.test else None
    folder = export(translator, options.output, test, memory=bool(options.memory))
    logger.info("Wrote %s.", folder)
    if options.push:
        logger.info("Uploaded to %s.", push(options.output, options.push, public=options.public))
