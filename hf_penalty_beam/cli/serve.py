"""`penalty-beam serve`: its own options, and the command."""

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..serve.settings import KEY_VARIABLE, Settings

if TYPE_CHECKING:
    from ..translate.translator import Translator


def add_options(add: Callable[..., Any], number: Callable[..., Any]) -> None:
    add("--host", default=Settings.host, help="any other needs an API key (%(default)s)")
    for name, kind, meaning in (
        ("port", number(int, 0, 65535), "0 takes a free one"),
        ("max_bytes", number(int, 1), "in a request"),
        ("max_queue", number(int, 1), "requests that may wait"),
    ):
        option, default = f"--{name.replace('_', '-')}", getattr(Settings, name)
        add(option, type=kind, default=default, metavar="N", help=f"{meaning} ({default})")
    add("--api-key", metavar="KEY", help=f"that clients must send (${KEY_VARIABLE})")


def run(options: Namespace, load: Callable[[], "Translator"]) -> None:
    key = options.api_key or os.environ.get(KEY_VARIABLE)
    settings = Settings(options.host, options.port, key, options.max_bytes, options.max_queue)
    # A port that is taken, or a missing extra, is refused before the model loads.
    with settings.bind() as bound:
        from ..serve.server import listening

        # Having finished its requests, uvicorn raises the signal that stopped it again.
        with listening(load(), settings, bound) as server, suppress(KeyboardInterrupt):
            server.run([bound])
