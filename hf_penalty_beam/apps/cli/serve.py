"""`penalty-beam serve`: its own options, and the command."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..serve.settings import KEY_VARIABLE, ServerSettings
from . import endpoint

if TYPE_CHECKING:
    from ...translation.translator import Translator


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_options(add: Callable[..., Any], number: Callable[..., Any]) -> None:
    """`add` is the subcommand's `add_argument`, and `number` makes the type of a bounded number."""
    models = "a Hub name or a folder; repeat it for several (Helsinki-NLP/opus-mt-en-zh)"
    add("--model", "-m", dest="models", action="append", metavar="M", help=models)
    endpoint.add_options(add)
    languages = "offer the pairs of these (all that the models list)"
    add("--languages", type=_split, action="extend", default=[], metavar="L,L", help=languages)
    origin = "of web pages that may call it, such as https://example.org (none)"
    add("--origin", type=_split, action="extend", default=[], metavar="URL", help=origin)
    add("--host", default=ServerSettings.host, help="any other needs an API key (%(default)s)")
    for name, kind, meaning in (
        ("port", number(int, 0, 65535), "0 takes a free one"),
        ("max_bytes", number(int, 1), "in a request"),
        ("max_queue", number(int, 1), "requests that may wait"),
    ):
        option, default = f"--{name.replace('_', '-')}", getattr(ServerSettings, name)
        add(option, type=kind, default=default, metavar="N", help=f"{meaning} ({default})")
    add("--api-key", metavar="KEY", help=f"that clients must send (${KEY_VARIABLE})")


def run(options: Namespace, load: Callable[[Namespace], "Translator"]) -> None:
    key = options.api_key or os.environ.get(KEY_VARIABLE)
    origins = tuple(origin.lower().removesuffix("/") for origin in options.origin)
    limits = options.max_bytes, options.max_queue
    settings = ServerSettings(options.host, options.port, key, *limits, origins)
    # A port that is taken, or a missing extra, is refused before the model loads.
    with settings.bind() as server_socket:
        from ..serve.directions import ServedDirections
        from ..serve.server import listening

        directions = ServedDirections(
            list(map(load, _options_per_model(options))), options.languages
        )
        # After its last request, uvicorn re-raises the signal that stopped it.
        with listening(directions, settings, server_socket) as server, suppress(KeyboardInterrupt):
            server.run([server_socket])


def _options_per_model(options: Namespace) -> Iterator[Namespace]:
    """Each model's options. The languages, prompt, glossaries and memories apply only to the first."""
    from ...models.families.family import Languages, SupportedLanguages
    from ...models.loading import DEFAULT_MODEL
    from ...models.prompt_formats import prompt_format_for
    from ...training.reranking.checkpoints import model_folder
    from ..serve.directions import default_pair, first_pair

    shared, asked = vars(options), Languages(options.source_lang, options.target_lang)
    named = [*options.languages, *filter(None, asked)]
    for model in options.models or ["" if options.endpoint else DEFAULT_MODEL]:
        if options.endpoint:
            listed = prompt_format_for(model).languages.split() or None
            source, target = first_pair(asked, SupportedLanguages(listed, listed), named)
        else:
            source, target = default_pair(model_folder(model), asked, named)
        yield Namespace(**shared | {"model": model, "source_lang": source, "target_lang": target})
        shared, asked = shared | {"prompt": None, "glossary": [], "memory": []}, Languages()
