"""The options that `translate` and `serve` have for a model behind a server."""

from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...translation.translator import Translator


def add_options(add: Callable[..., Any]) -> None:
    add("--endpoint", metavar="URL", help="an OpenAI-compatible server that runs --model")
    add("--concurrency", type=int, default=8, metavar="N", help="its requests at a time (8)")
    add("--timeout", type=float, default=120, metavar="S", help="seconds for its answer (120)")
    add("--instructions", metavar="TEXT", help="such as the formality, for a model that takes them")


def served_translator(options: Namespace, **extra_options: Any) -> "Translator":
    from ...translation.translator import Translator

    names = "profile source_lang target_lang prompt concurrency timeout beams device dtype int8"
    given = {name: getattr(options, name) for name in names.split()}
    return Translator.from_endpoint(options.endpoint, options.model, **given, **extra_options)
