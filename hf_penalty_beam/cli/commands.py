"""Each subcommand: read its input, call the library, print.

Input is read and checked before torch is imported, so a bad file is refused at once.
"""

import dataclasses
import json
import logging
import os
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.errors import PenaltyBeamError
from ..base.files import read_lines, write_text
from ..base.progress import progress_bar
from .outputs import is_first_process

if TYPE_CHECKING:
    from ..corpus import Corpus, Pair
    from ..files.job import Job
    from ..translate.translator import Translator

logger = logging.getLogger(__name__)


def _search_options(options: Namespace) -> dict[str, Any]:
    from ..base.processes import join_processes

    names = ("profile", "source_lang", "target_lang", "prompt", "beams", "dtype", "int8")
    own_device = join_processes()
    return {
        "device": options.device or own_device,
        **{name: getattr(options, name) for name in names},
    }


def _translator(options: Namespace, **more: Any) -> "Translator":
    from ..models.loading import DEFAULT_MODEL
    from ..reranking.checkpoints import model_folder
    from ..translate.translator import Translator

    model = model_folder(options.model or DEFAULT_MODEL)
    return Translator.from_pretrained(model, **_search_options(options), **more)


def _pairs(
    corpus: "Corpus", options: Namespace, translator: "Translator | None" = None
) -> list["Pair"]:
    from ..corpus import read_pairs

    asked = getattr(options, "source_lang", None), options.target_lang
    source_lang, target_lang = translator.languages if translator else asked
    return read_pairs(corpus, source_lang, target_lang, options.columns, options.encoding)


def _references(path: str, options: Namespace) -> list[str]:
    from ..corpus import is_corpus_file

    if is_corpus_file(path):
        return [pair.target for pair in _pairs(path, options)]
    return list(read_lines(path, options.encoding))


def translate(options: Namespace) -> None:
    from ..files.job import Job
    from ..files.journal import journal_path

    if options.file == "-" and int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    names = (
        "format",
        "encoding",
        "column",
        "into",
        "resume",
        "review",
        "jsonl",
        "alternatives",
        "explain",
    )
    job = Job(options.file, options.output, **{name: getattr(options, name) for name in names})
    with job.claimed() if is_first_process() else nullcontext():
        from ..files.run import run

        translator = _translator_for(job, options)
        job.settle(*translator.languages)
        _add_glossary(translator, options)
        translator = _with_memory(translator, options)
        try:
            with progress_bar(job.total, "message", is_first_process()) as progress:
                summary = run(translator, job, progress)
        except KeyboardInterrupt:
            if options.output and journal_path(options.output).exists():
                logger.info("To continue, run the same command with --resume.")
            raise
    logger.info("%s", summary)


def _add_glossary(translator: "Translator", options: Namespace) -> None:
    from ..glossary.terms import Glossary

    if options.glossary and translator.plain:
        raise PenaltyBeamError("Plain search takes no glossary.")
    if options.glossary:
        translator.glossary = Glossary.from_file(
            options.glossary, *translator.languages, options.encoding
        )


def _with_memory(translator: "Translator", options: Namespace) -> "Translator":
    from ..memory.memory import Memory

    if options.memory is None:
        return translator
    pairs = _pairs(options.memory, options, translator)
    return translator.variant(memory=Memory(pairs, progress=is_first_process()))


def _translator_for(job: "Job", options: Namespace) -> "Translator":
    """Without --to, the model is asked for the language that the file declares."""
    from ..base.languages import variety

    declared, source = variety(job.document.target_language), variety(options.source_lang or "en")
    # A catalogue that declares the source language is a template.
    if options.target_lang or not declared or (source and declared.language == source.language):
        return _translator(options, plain=options.plain)
    options.target_lang = declared.code
    try:
        return _translator(options, plain=options.plain)
    except PenaltyBeamError as error:
        raise PenaltyBeamError(
            f"{job.file.name} is for {job.document.target_language}. {error}"
        ) from error


def serve(options: Namespace) -> None:
    from .serve import run

    def load() -> "Translator":
        translator = _translator(options)
        _add_glossary(translator, options)
        return _with_memory(translator, options)

    run(options, load)


def score(options: Namespace) -> None:
    from ..metrics import scores as metrics

    outputs = list(read_lines(options.hyp, options.encoding))
    scores = metrics.score(outputs, _references(options.ref, options), options.target_lang)
    signatures = f"BLEU: {scores.bleu_signature}\nchrF: {scores.chrf_signature}"
    print(json.dumps(dataclasses.asdict(scores)) if options.json else f"{scores}\n{signatures}")


def train(options: Namespace) -> None:
    if options.from_scratch and options.model:
        raise PenaltyBeamError("--from-scratch makes a new model, so it takes no --model.")
    from ..models import family_of
    from ..models.loading import DEFAULT_MODEL, load_tokenizer
    from ..training import finetune

    model = None if options.from_scratch else options.model or DEFAULT_MODEL
    said = family_of(load_tokenizer(model)).languages() if model else (None, None)
    options.source_lang = options.source_lang or said[0]
    options.target_lang = options.target_lang or said[1]
    names = [field.name for field in dataclasses.fields(finetune.Recipe)]
    names += ["source_lang", "target_lang", "prompt", "resume"]
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    pairs, dev = _pairs(options.corpus, options), _pairs(options.dev, options)
    finetune.train(pairs, dev, options.output, model, **given)


def rerank(options: Namespace) -> None:
    from ..corpus import is_corpus_file

    references = _references(options.ref, options) if options.ref else None
    if is_corpus_file(options.file):
        pairs = _pairs(options.file, options)
        sources = [pair.source for pair in pairs]
        references = references or [pair.target for pair in pairs]
    else:
        sources = list(read_lines(options.file, options.encoding))

    from ..reranking.rerank import rerank

    with progress_bar(100, "%", is_first_process()) as advance:
        result = rerank(
            options.run,
            sources,
            references,
            last=options.last,
            method=options.method,
            plain=options.plain,
            save_average=options.save_average,
            progress=lambda share: advance(100 * share),
            **_search_options(options),
        )
    if is_first_process():
        write_text(options.output, "".join(f"{text}\n" for text in result.translations))
    for name, scores in result.scores.items():
        logger.info("%-9s %s", name, scores)


def qtable(options: Namespace) -> None:
    from ..tuning.qlearning import learn_qtable

    translator = _translator(options)
    result = learn_qtable(
        translator,
        _pairs(options.corpus, options, translator),
        form=options.form,
        gamma=options.gamma,
        seed=options.seed,
        progress=is_first_process(),
    )
    if is_first_process():
        logger.info("Wrote %s.", result.profile.save_pretrained(options.output))


def tune(options: Namespace) -> None:
    from ..reranking.checkpoints import is_run
    from ..tuning.tune import tune

    translator = _translator(options)
    result = tune(
        translator,
        _pairs(options.corpus, options, translator),
        train=_pairs(options.train, options, translator) if options.train else None,
        run=options.run or (options.model if options.model and is_run(options.model) else None),
        budget=options.budget,
        seed=options.seed,
        progress=True,
    )
    print(result)
    logger.info("Wrote %s.", result.profile.save_pretrained(options.output))


def compare(options: Namespace) -> None:
    from ..corpus import is_corpus_file
    from ..report.compare import compare
    from ..report.page import render

    translator, (first, *others) = _translator(options), options.corpus
    if others or is_corpus_file(first) or not Path(first).is_file():
        pairs = _pairs(options.corpus, options, translator)
        sources, references = [pair.source for pair in pairs], [pair.target for pair in pairs]
    else:
        sources, references = list(read_lines(first, options.encoding)), None
    sizes = options.beam_sizes if options.output or options.json else ()
    result = compare(translator, sources, references, beam_sizes=sizes, progress=True)
    write_text(None, f"{result}\n")
    if options.json:
        write_text(options.json, json.dumps(result.to_dict(), indent=2) + "\n")
    if options.output:
        write_text(options.output, render(result))


def export(options: Namespace) -> None:
    from ..hub import export, push

    if options.public and not options.push:
        raise PenaltyBeamError("--public goes with --push.")
    translator = _with_memory(_translator(options), options)
    test = _pairs(options.test, options, translator) if options.test else None
    folder = export(translator, options.output, test, memory=options.memory is not None)
    logger.info("Wrote %s.", folder)
    if options.push:
        logger.info("Uploaded to %s.", push(options.output, options.push, public=options.public))
