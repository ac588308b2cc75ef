"""The files that a source stands for: a folder, a pattern, a list, or a `datasets` name."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ...formats.registry import SUFFIXES, TABLE_FORMATS
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, is_stream

ARROW_SUFFIXES = (".parquet", ".arrow")
# The tables that can be written, with their formats.
TABLE_SUFFIXES = {key: name for key, name in SUFFIXES.items() if name in TABLE_FORMATS}
TABLE_SUFFIXES[".parquet"] = "parquet"


def suffix_of(path: StrPath) -> str:
    return Path(path).suffix.lower()


def find_sources(
    source: StrPath | Sequence[StrPath], output: StrPath | None, has_columns: bool
) -> tuple[StrPath, dict[Path, Path] | None]:
    """One file and None; or else a name for several, with each one's place in the output folder."""
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    name, skipped = paths[0], Path(output or "-").resolve()
    if len(paths) > 1:
        name = os.path.relpath(os.path.commonpath([Path(one).absolute().parent for one in paths]))
        files = {Path(one): _output_name(one, name) for one in paths}
    elif os.path.isdir(name):
        return name, {one: _output_name(one, name) for one in _files_under(Path(name), skipped)}
    elif str(name) == "-" or os.path.exists(name):
        return name, None
    elif {"*", "?"} & set(str(name)) or glob.glob(str(name)):
        base = Path(*takewhile(lambda part: part == glob.escape(part), Path(name).parts))
        found = map(Path, sorted(glob.glob(str(name), recursive=True)))
        files = {
            one: _output_name(one, base)
            for one in found
            if one.is_file() and skipped not in one.resolve().parents
        }
    elif has_columns and suffix_of(name) not in (*SUFFIXES, *ARROW_SUFFIXES):
        files = _dataset_files(str(name))
    else:
        return name, None
    if not files:
        raise PenaltyBeamError(f"No file matches {name}.")
    if len(files) == 1 and (is_stream(output) or suffix_of(skipped) in TABLE_SUFFIXES):
        return next(iter(files)), None
    return name, files


def _output_name(path: StrPath, base: StrPath) -> Path:
    name = Path(os.path.relpath(path, base))
    return name.with_suffix(".parquet") if suffix_of(name) == ".arrow" else name


def _files_under(folder: Path, output: Path) -> Iterator[Path]:
    """The files under `folder`, sorted, except hidden ones, `node_modules` and the output folder."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "node_modules" or path.resolve() == output:
            continue
        if path.is_file() and not path.match("cache-*.arrow"):  # `Dataset.map` leaves those.
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files_under(path, output)


def _dataset_files(spec: str) -> dict[Path, Path]:
    """The shards that `datasets` keeps in its cache, named as the Hub would name them."""
    from ...formats.corpus.pairs import load_named_dataset

    name, config, wanted = [*spec.split(":", 2), "", ""][:3]
    splits = load_named_dataset(f"{name}:{config}" if config else name)
    if wanted and wanted not in splits:
        raise PenaltyBeamError(f"{name} has no split {wanted!r}. It has {', '.join(splits)}.")
    return {
        Path(file["filename"]): Path(f"data/{split}-{number:05}-of-{len(files):05}.parquet")
        for split, files in splits.cache_files.items()
        if split == wanted or not wanted
        for number, file in enumerate(files)
    }
