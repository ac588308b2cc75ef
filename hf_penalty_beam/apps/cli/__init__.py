"""The `penalty-beam` command. Each subcommand imports what it needs, so `--help` is instant."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NoReturn

from ...utils.errors import PenaltyBeamError
from .outputs import guarded_outputs, is_first_process
from .parser import build_parser

# For each optional module, the extra that installs it.
_EXTRAS = {"accelerate": "train", "datasets": "datasets", "pyarrow": "datasets"}
_EXTRAS |= {"optuna": "tune", "matplotlib": "tune"}
_EXTRAS |= dict.fromkeys(["fastapi", "python_multipart", "starlette", "uvicorn"], "serve")


def run() -> NoReturn:
    """The entry point of the `penalty-beam` process."""
    # Importing torch creates a million long-lived objects. Scanning them for garbage takes two seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.exit(main())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = build_parser().parse_args(argv)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    handler, logger = logging.StreamHandler(), logging.getLogger("hf_penalty_beam")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    # SIGTERM raises KeyboardInterrupt, so that it cleans up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with guarded_outputs(options):
            return resolve_name(f"{__name__}.{options.handler}")(options) or 0
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    except BrokenPipeError:  # The reader, such as `head`, has closed the pipe.
        return 141
    except PenaltyBeamError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        return _fail(f"this needs {error.name}. Install the package with its [{extra}] extra.")
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.removeHandler(handler)


def _fail(message: str, status: int = 1) -> int:
    print("penalty-beam:", " ".join(message.split()), file=sys.stderr)
    return status
