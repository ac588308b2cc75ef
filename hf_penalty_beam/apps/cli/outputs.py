"""Check and claim what a command will write, before it does any work."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...utils.files import check_folder, check_writable
from ...utils.outputs import check_distinct, claiming
from ...utils.overwriting import Watched

# The profile's own package imports torch, and a bad output is to be refused at once.
_PROFILE_NAME = "penalty_profile.json"
_MODEL_FILES = ["*config.json", "*tokens*.json", "tokenizer*", "*vocab*", "*.spm", "*.model"]
_MODEL_FILES += ["*.safetensors*", "*.bin", "trainer_state.json"]
_READ = ("hyp", "ref", "corpus", "dev", "train", "test", "glossary")


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _profile_file(location: str) -> Path:
    """Where `Profile.save_pretrained` writes, and `from_pretrained` reads."""
    path = Path(location)
    is_file = path.is_file() or (path.suffix == ".json" and not path.is_dir())
    return path if is_file else path / _PROFILE_NAME


def _inputs(given: dict, saves_profile: bool) -> Iterator[str | Path]:
    # `translate` checks its own file, which some formats allow to be filled in place.
    for name in _READ if given["command"] == "translate" else (*_READ, "file"):
        yield from given[name] if isinstance(given.get(name), list) else [given.get(name) or ""]
    yield from (path for path in given.get("memory", ()) if path != given.get("file"))
    if given.get("profile"):
        yield _profile_file(given["profile"])
    # Learning a profile for a model's folder is meant to replace the one that is there.
    patterns = _MODEL_FILES if saves_profile else [*_MODEL_FILES, _PROFILE_NAME]
    for folder in filter(None, (given.get("model"), given.get("run"))):
        for pattern in patterns if os.path.isdir(folder) else ():
            yield from Path(folder).glob(pattern)
            yield from Path(folder).glob(f"checkpoint-*/{pattern}")


@contextmanager
def guarded_outputs(options: Namespace) -> Iterator[None]:
    given, command = vars(options), options.command
    if not is_first_process() or command in ("score", "serve", "sync", "check"):
        yield
        return
    saves_profile, saves_folder = command in ("qtable", "tune"), command in ("train", "export")
    output = _profile_file(options.output) if saves_profile else options.output
    files = [given[name] for name in ("json", "review") if given.get(name)]
    folders = [given["save_average"]] if given.get("save_average") else []
    saves_folder = saves_folder or (command == "translate" and os.path.isdir(options.file))
    if output is not None:
        (folders if saves_folder else files).append(output)
    check_distinct([*files, *folders], _inputs(given, saves_profile))
    for file in files:
        if saves_profile and not file.parent.is_dir():
            check_folder(file.parent)
        else:
            check_writable(file)
    for folder in folders:
        check_folder(folder, new=command not in ("train", "translate"))
    with ExitStack() as claims:
        for path in (*files, *folders):
            claims.enter_context(claiming(path))
        if command in ("rerank", "compare"):
            options.watched = {file: Watched(file) for file in files}
            for watched in () if options.overwrite else options.watched.values():
                watched.check_ours()
        yield
