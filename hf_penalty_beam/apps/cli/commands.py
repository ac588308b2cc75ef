"""The subcommands that score, train and tune: each reads its input, calls the library, and prints.

Input is read and checked before torch is imported, so a bad file is refused at once.
"""

import dataclasses
import inspect
import json
import logging
from argparse import Namespace
from pathlib import Path

from ...formats.corpus.pairs import Corpus, is_corpus_file, read_pairs
from ...models.families import family_of
from ...models.loading import DEFAULT_MODEL, load_tokenizer
from ...text.pair import Pair
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import read_lines, write_text
from ...utils.processes import join_processes
from ...utils.progress import progress_bar
from .outputs import is_first_process
from .translating import given_options, load_translator, search_options, with_resources

logger = logging.getLogger(__name__)


def _read_pairs(
    corpus: Corpus, options: Namespace, translator: Translator | None = None
) -> list[Pair]:
    named_languages = getattr(options, "source_lang", None), options.target_lang
    source_lang, target_lang = translator.languages if translator else named_languages
    return read_pairs(corpus, source_lang, target_lang, options.columns, options.encoding)


def _read_references(path: str, options: Namespace) -> list[str]:
    if is_corpus_file(path):
        return [pair.target for pair in _read_pairs(path, options)]
    return list(read_lines(path, options.encoding))


def _write_output(options: Namespace, path: str | None, text: str) -> None:
    write_text(path, text, options.snapshots[path].before_replace if path else None)


def score(options: Namespace) -> None:
    from ...training.metrics import scores as metrics

    outputs = list(read_lines(options.hyp, options.encoding))
    scores = metrics.score(outputs, _read_references(options.ref, options), options.target_lang)
    signatures = f"BLEU: {scores.bleu_signature}\nchrF: {scores.chrf_signature}"
    print(json.dumps(dataclasses.asdict(scores)) if options.json else f"{scores}\n{signatures}")


def train(options: Namespace) -> None:
    if options.from_scratch and options.model:
        raise PenaltyBeamError("--from-scratch makes a new model, so it takes no --model.")
    from ...training import finetune

    model = None if options.from_scratch else options.model or DEFAULT_MODEL
    model_languages = family_of(load_tokenizer(model)).languages() if model else (None, None)
    options.source_lang = options.source_lang or model_languages[0]
    options.target_lang = options.target_lang or model_languages[1]
    parameters = inspect.signature(finetune.train).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    given = given_options(options, " ".join(names))
    pairs, dev = _read_pairs(options.corpus, options), _read_pairs(options.dev, options)
    finetune.train(pairs, dev, options.output, model, **given)


def rerank(options: Namespace) -> None:
    references = _read_references(options.ref, options) if options.ref else None
    if is_corpus_file(options.file):
        pairs = _read_pairs(options.file, options)
        sources = [pair.source for pair in pairs]
        references = references or [pair.target for pair in pairs]
    else:
        sources = list(read_lines(options.file, options.encoding))

    from ...training.reranking.rerank import rerank

    given = search_options(options) | given_options(options, "last method save_average")
    given.setdefault("device", join_processes())
    with progress_bar(100, "%", is_first_process()) as advance:
        result = rerank(
            options.run, sources, references, progress=lambda share: advance(100 * share), **given
        )
    if is_first_process():
        _write_output(options, options.output, "".join(f"{text}\n" for text in result.translations))
    for name, scores in result.scores.items():
        logger.info("%-9s %s", name, scores)


def qtable(options: Namespace) -> None:
    from ...training.tuning.qlearning import learn_qtable

    translator = load_translator(options)
    pairs = _read_pairs(options.corpus, options, translator)
    given = given_options(options, "form gamma seed")
    result = learn_qtable(translator, pairs, progress=is_first_process(), **given)
    if is_first_process():
        logger.info("Wrote %s.", result.profile.save_pretrained(options.output))


def tune(options: Namespace) -> None:
    from ...training.reranking.checkpoints import has_checkpoints
    from ...training.tuning.tune import tune

    translator = load_translator(options)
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
    from ...training.report.compare import compare
    from ...training.report.page import render

    translator, (first, *others) = load_translator(options), options.corpus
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
    translator = with_resources(load_translator(options), options)
    test = _read_pairs(options.test, options, translator) if options.test else None
    folder = export(translator, options.output, test, memory=bool(options.memory))
    logger.info("Wrote %s.", folder)
    if options.push:
        logger.info("Uploaded to %s.", push(options.output, options.push, public=options.public))
