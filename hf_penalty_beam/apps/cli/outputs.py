"""Find a command's inputs and outputs among its options, and guard the outputs before any work."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...utils.files import check_folder
from ...utils.outputs import check_distinct, check_outputs, locking_outputs
from ...utils.overwriting import FileSnapshot

# Not imported from the profile's package: that loads torch, and a bad output must be refused at once.
_PROFILE_NAME = "penalty_profile.json"
_MODEL_FILES = ["*config.json", "*tokens*.json", "tokenizer*", "*vocab*", "*.spm", "*.model"]
_MODEL_FILES += ["*.safetensors*", "*.bin", "trainer_state.json"]
_INPUT_OPTIONS = ("hyp", "ref", "corpus", "dev", "train", "test", "glossary")


def is_first_process() -> bool:
    """Like `is_main_process`, without importing torch."""
    return os.environ.get("RANK", "0") == "0"


def _profile_file(location: str) -> Path:
    """The file that `Profile.save_pretrained` writes and `from_pretrained` reads."""
    path = Path(location)
    is_file = path.is_file() or (path.suffix == ".json" and not path.is_dir())
    return path if is_file else path / _PROFILE_NAME


def _inputs(given: dict[str, Any], saves_profile: bool) -> Iterator[str | Path]:
    """The files that the command reads and must not overwrite."""
    # `translate` checks its source itself, since some formats may be filled in place.
    for name in _INPUT_OPTIONS if given["command"] == "translate" else (*_INPUT_OPTIONS, "file"):
        yield from given[name] if isinstance(given.get(name), list) else [given.get(name) or ""]
    yield from (path for path in given.get("memory", ()) if [path] != given.get("file"))
    if given.get("profile"):
        yield _profile_file(given["profile"])
    # A profile that is learnt for a model's folder is meant to replace the one there.
    patterns = _MODEL_FILES if saves_profile else [*_MODEL_FILES, _PROFILE_NAME]
    for folder in filter(None, (given.get("model"), given.get("run"))):
        for pattern in patterns if os.path.isdir(folder) else ():
            yield from Path(folder).glob(pattern)
            yield from Path(folder).glob(f"checkpoint-*/{pattern}")


@contextmanager
def guarded_outputs(options: Namespace) -> Iterator[None]:
    """Check and lock the command's outputs. Sets `options.snapshots`, for writing them safely."""
    given, command = vars(options), options.command
    if not is_first_process() or command in ("score", "serve", "sync", "check"):
        yield
        return
    saves_profile, saves_folder = command in ("qtable", "tune"), command in ("train", "export")
    output = _profile_file(options.output) if saves_profile else options.output
    files = [given[name] for name in ("json", "review") if given.get(name)]
    folders = [given["save_average"]] if given.get("save_average") else []
    if output is not None:
        (folders if saves_folder else files).append(output)
    check_distinct([*files, *folders], _inputs(given, saves_profile))
    if command == "translate":  # Its plan checks and locks the rest, once it knows the sources.
        yield
        return
    check_outputs(files, create_parents=saves_profile)
    for folder in folders:
        check_folder(folder, new=command != "train")
    with locking_outputs(*files, *folders):
        if command in ("rerank", "compare"):
            options.snapshots = {file: FileSnapshot(file) for file in files}
            if not options.overwrite:
                for snapshot in options.snapshots.values():
                    snapshot.check_replaceable()
        yield
