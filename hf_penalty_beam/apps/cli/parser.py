"""The command line's options."""

import argparse
import json
import math
import re
from collections.abc import Callable
from typing import Any, NoReturn

from ...formats.registry import FORMATS
from ...utils.limits import MAX_BEAMS
from ..serve.settings import KEY_VARIABLE, ServerSettings
from . import sync_commands

Add = Callable[..., Any]  # A subcommand's `add_argument`.

# The module and function of each subcommand that is not in commands.py. Only one is imported.
_HANDLERS = {"translate": "translating:translate", "serve": "translating:serve"}
_HANDLERS |= {"sync": "sync_commands:run_sync", "check": "sync_commands:run_check"}
_CORPUS_HELP = (
    "a TSV, CSV, JSON Lines, Parquet, PO, TMX or XLIFF file, two aligned files, or a dataset's name"
)


class _Parser(argparse.ArgumentParser):
    """Reports a bad argument in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for a finite `int` or `float` from `low` to `high`."""

    def number(text: str) -> Any:
        if not (low <= kind(text) <= high and math.isfinite(kind(text))):
            wanted = f"{low} or more" if high == math.inf else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return kind(text)

    return number


_COUNT, _AMOUNT, _BEAMS = _number(int, 1), _number(float, 0), _number(int, 1, MAX_BEAMS)


def _add_model(add: Add) -> None:
    add("--model", "-m", metavar="M", help="a Hub name or a folder (Helsinki-NLP/opus-mt-en-zh)")


def _add_languages(add: Add) -> None:
    add(
        "--from", dest="source_lang", metavar="L", help="the source language, if the model needs it"
    )
    add("--to", dest="target_lang", metavar="L", help="the target language, if the model needs it")
    add(
        "--prompt",
        type=_prompt,
        help="a prefix, a template with {text}, or chat messages as JSON (the model's own)",
    )


def _prompt(text: str) -> Any:
    try:
        return json.loads(text) if re.match(r"\s*\[\s*\{\s*[\"']", text) else text
    except json.JSONDecodeError as error:
        raise argparse.ArgumentTypeError(f"the messages are not valid JSON ({error})") from error


def _add_search(add: Add) -> None:
    _add_languages(add)
    add("--beams", type=_BEAMS, metavar="N", help="the beam size (4)")
    add("--profile", metavar="P", help="default, paper, off, a file or a folder (the model's own)")
    add("--device", help="such as cpu or cuda:1 (a GPU if there is one)")
    add("--dtype", choices=["float32", "float16", "bfloat16"], help="(by model and device)")
    add("--int8", action="store_true", help="quantise the weights, on the CPU")


def _add_encoding(add: Add) -> None:
    add("--encoding", metavar="E", help="of files that declare none, such as gb18030 (UTF-8)")


def _add_corpus(add: Add, name: str | None) -> None:
    _add_encoding(add)
    if name:
        add("corpus", nargs="+", metavar=name, help=_CORPUS_HELP)
    _add_columns(add, "names, or numbers from 1")


def _add_columns(add: Add, summary: str) -> None:
    add("--columns", type=lambda text: text.split(","), metavar="S,T", help=summary)


def _add_list(add: Add, name: str, metavar: str, summary: str) -> None:
    add(name, action="append", default=[], metavar=metavar, help=f"{summary}; may be repeated")


def _add_resources(add: Add) -> None:
    _add_list(add, "--glossary", "FILE", "terms to follow, in a TSV, CSV, TMX or TBX file")
    _add_list(add, "--memory", "FILE", "past translations to follow: PO, TMX, XLIFF, a table, ...")
    add("--exact-only", action="store_true", help="use a memory's exact matches, and no near ones")
    _add_columns(add, "the memory's two, by name or number")
    _add_list(add, "--keep", "REGEX", "text that must come back as it is")


def _add_overwrite(add: Add) -> None:
    add(
        "--overwrite",
        action="store_true",
        help="replace a file that is not what we last wrote there",
    )


def _add_learning(add: Add) -> None:
    """For the commands that learn a profile."""
    add("--output", "-o", required=True, metavar="PROFILE", help="a .json file or a folder")
    _add_model(add)
    _add_search(add)
    add("--seed", type=_number(int, 0), default=0, metavar="N")


def _add_endpoint(add: Add) -> None:
    add("--endpoint", metavar="URL", help="an OpenAI-compatible server that runs --model")
    add("--concurrency", type=int, default=8, metavar="N", help="its requests at a time (8)")
    add("--timeout", type=float, default=120, metavar="S", help="seconds for its answer (120)")
    add("--instructions", metavar="TEXT", help="such as the formality, for a model that takes them")


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _add_server(add: Add) -> None:
    models = "a Hub name or a folder; repeat it for several (Helsinki-NLP/opus-mt-en-zh)"
    add("--model", "-m", dest="models", action="append", metavar="M", help=models)
    _add_endpoint(add)
    languages = "offer the pairs of these (all that the models list)"
    add("--languages", type=_split, action="extend", default=[], metavar="L,L", help=languages)
    origin = "of web pages that may call it, such as https://example.org (none)"
    add("--origin", type=_split, action="extend", default=[], metavar="URL", help=origin)
    add("--host", default=ServerSettings.host, help="any other needs an API key (%(default)s)")
    for name, kind, meaning in (
        ("port", _number(int, 0, 65535), "0 takes a free one"),
        ("max_bytes", _COUNT, "in a request"),
        ("max_queue", _COUNT, "requests that may wait"),
    ):
        option, default = f"--{name.replace('_', '-')}", getattr(ServerSettings, name)
        add(option, type=kind, default=default, metavar="N", help=f"{meaning} ({default})")
    add("--api-key", metavar="KEY", help=f"that clients must send (${KEY_VARIABLE})")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="penalty-beam", description="Translate without loops or dropped text.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> Add:
        own = commands.add_parser(name, help=summary, description=summary)
        own.set_defaults(handler=_HANDLERS.get(name, f"commands:{name}"))
        return own.add_argument

    add = command("translate", "translate text, a document, messages, subtitles or a dataset")
    add(
        "file",
        nargs="*",
        default=["-"],
        metavar="FILE",
        help="or a folder, a pattern or a dataset's NAME[:CONFIG[:SPLIT]] (standard input)",
    )
    add("--output", "-o", metavar="OUT", help="a file, or a folder for several (standard output)")
    _add_overwrite(add)
    _add_model(add)
    _add_endpoint(add)
    _add_search(add)
    add("--format", choices=FORMATS, metavar="F", help=f"{', '.join(FORMATS)} (by suffix)")
    _add_encoding(add)
    _add_resources(add)
    add("--review", metavar="FILE", help="list the translations, worst first, in a .csv or .html")
    add("--plain", action="store_true", help="stock generate on whole lines")
    add("--jsonl", action="store_true", help="write each line with its score, flags and risk")
    add(
        "--alternatives",
        type=_BEAMS,
        default=0,
        metavar="N",
        help="write JSON Lines with the N best",
    )
    add("--explain", action="store_true", help="write JSON Lines with token scores and alignment")
    _add_list(add, "--column", "C", "a column to translate, such as text or 'messages.*.content'")
    _add_list(add, "--into", "C", "the column that each flat one fills (translation)")
    add(
        "--flags",
        action=argparse.BooleanOptionalAction,
        help="add columns of flags and risk (yes, unless one column of a text table fills another)",
    )
    add("--resume", action="store_true", help="continue an interrupted run into OUT")

    sync_commands.add_sync_options(command("sync", "bring a project's translations up to date"))
    sync_commands.add_check_options(
        command("check", "fail on missing, stale or broken translations")
    )

    add = command("serve", "translate over HTTP, in LibreTranslate's protocol")
    _add_search(add)
    _add_encoding(add)
    _add_resources(add)
    _add_server(add)

    add = command("score", "BLEU, chrF, length, loops and short lines")
    add("--hyp", required=True, metavar="H", help="translations, one a line")
    add("--ref", required=True, metavar="R", help="references, one a line, or a corpus file")
    add("--to", dest="target_lang", metavar="L", help="their language (told from their script)")
    add("--json", action="store_true")
    _add_corpus(add, None)

    add = command("train", "fine-tune a model, or train a small one")
    _add_corpus(add, "TRAIN")
    add("--dev", nargs="+", required=True, metavar="DEV", help="pairs to evaluate on")
    add("--output", "-o", required=True, metavar="RUN")
    _add_model(add)
    add("--from-scratch", action="store_true", help="a new vocabulary and a small Marian model")
    _add_languages(add)
    add("--epochs", type=_number(float, 0.001), metavar="N", help="(3)")
    add("--max-steps", type=_COUNT, metavar="N", help="in place of --epochs")
    add("--save-steps", type=_COUNT, metavar="N", help="(ten saves in the run)")
    add("--keep", type=_COUNT, metavar="K", help="checkpoints to keep and rerank (7)")
    add("--batch-size", type=_COUNT, metavar="N", help="pairs in a step, for each process (32)")
    add("--accumulate", type=_COUNT, metavar="N", help="steps in an update (1)")
    add("--learning-rate", type=_AMOUNT, metavar="R", help="(by the model's size)")
    add("--coverage", type=_AMOUNT, metavar="W", help="the weight of the coverage loss (0)")
    add("--seed", type=_number(int, 0), metavar="N")
    add(
        "--no-rerank", dest="rerank", action="store_false", help="do not translate DEV at each save"
    )
    add("--qtable", action="store_true", help="learn a Q-table as the last step")
    add("--resume", action="store_true", help="continue from RUN's last whole checkpoint")

    add = command("rerank", "translate with a run's last checkpoints, and choose among them")
    add("run", metavar="RUN", help="a folder of checkpoint-N")
    add("file", metavar="FILE", help="lines of text, or a corpus file with its references")
    add("--last", type=_COUNT, default=7, metavar="K", help="(7)")
    methods = ["auto", "distinct", "consensus", "average", "ensemble", "oracle", "last"]
    add("--method", choices=methods, default="auto", help="(auto)")
    add("--ref", metavar="R", help="references, for scores and the oracle")
    add("--plain", action="store_true", help="search with no penalties or splitting")
    add("--output", "-o", metavar="OUT", help="(standard output)")
    _add_overwrite(add)
    add("--save-average", metavar="DIR", help="with --method average, keep the averaged model")
    _add_search(add)
    _add_corpus(add, None)

    add = command("qtable", "learn a Q-table from the model's mistakes")
    _add_corpus(add, "PAIRS")
    _add_learning(add)
    add(
        "--form",
        choices=["contrast", "published", "inverse"],
        default="contrast",
        help="(contrast)",
    )
    add("--gamma", type=_number(float, 0, 0.999), help="the discount (0, or 0.5 for the paper's)")

    add = command("tune", "fit the length prior and choose the weights on a dev set")
    _add_corpus(add, "DEV")
    _add_learning(add)
    add("--train", metavar="PAIRS", help="learn the Q-table from this corpus, and not from DEV")
    add("--run", metavar="RUN", help="tune the reranker too (the model's folder, if it is a run)")
    add("--budget", type=_AMOUNT, default=240, metavar="SECONDS", help="(240)")

    add = command("compare", "plain search, the stock cures and the penalties, side by side")
    _add_corpus(add, "TEST")
    add("--output", "-o", metavar="HTML", help="write a self-contained page")
    add("--json", metavar="FILE", help="write the figures")
    _add_overwrite(add)
    _add_model(add)
    _add_search(add)
    add(
        "--beam-sizes",
        nargs="*",
        type=_BEAMS,
        default=[1, 4, 8, 16],
        metavar="N",
        help="for the plot",
    )

    add = command("export", "write a folder that is ready for the Hub")
    add("model", metavar="RUN_OR_MODEL")
    add("--output", "-o", required=True, metavar="DIR")
    add("--test", nargs="+", metavar="TEST", help="pairs on which to measure the card's scores")
    _add_list(add, "--memory", "FILE", "include these past translations, for anyone to read")
    add("--push", metavar="REPO", help="upload it, to a private repository")
    add("--public", action="store_true", help="let the upload be public")
    _add_search(add)
    _add_corpus(add, None)
    return parser
