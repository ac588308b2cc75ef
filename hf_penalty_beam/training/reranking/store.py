"""One checkpoint's n-best lists on disk, as JSON Lines: a header, then a line for each source."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...generation.profile.migrations import in_earlier_formats
from ...generation.profile.settings import Profile
from ...generation.search.hypothesis import Features, Hypothesis
from ...text.message import Message
from ...translation.nbest import NBest
from ...utils.errors import PenaltyBeamError
from ...utils.files import atomic_write

FORMAT_VERSION = 1


def write_nbest(path: Path, lines: Iterable[NBest], fingerprint: str = "") -> None:
    with atomic_write(path) as file:
        print(json.dumps({"format_version": FORMAT_VERSION, "fingerprint": fingerprint}), file=file)
        for line in lines:
            parts = list(map(_part_to_json, line.parts))
            record = {"source": line.source.text, "parts": parts, "unspaced": line.unspaced}
            print(json.dumps(record), file=file)


def _part_to_json(part: Message | list[Hypothesis]) -> str | list[dict[str, Any]]:
    if isinstance(part, Message):
        return part.text
    return [
        {"text": h.text, "score": h.score, "evidence": h.features._asdict(), "flags": h.flags}
        for h in part
    ]


def _hypothesis(text: str, score: float, evidence: dict[str, Any], flags: list[str]) -> Hypothesis:
    return Hypothesis(score, Features(**evidence), message=Message(text), flags=tuple(flags))


def fingerprints(sources: Sequence[str], signature: dict[str, Any]) -> list[str]:
    """Hashes of the sources and settings: this release's first, then those of earlier releases."""
    current = signature | {"weights": None}
    earlier = {name: value for name, value in current.items() if name != "config"}
    profiles = in_earlier_formats(signature["profile"], Profile().to_dict())
    return [
        hashlib.sha256(json.dumps([sources, settings]).encode()).hexdigest()
        for settings in (current, *(earlier | {"profile": profile} for profile in profiles))
    ]


@contextmanager
def _open_nbest(path: Path) -> Iterator[tuple[str, Iterator[Any]]]:
    """Yield the file's fingerprint, and an iterator over its parsed lines."""
    with path.open("rb") as file:
        try:
            header = json.loads(file.readline())
            if header["format_version"] == FORMAT_VERSION:
                yield header["fingerprint"], map(json.loads, file)
                return
        except (ValueError, KeyError, TypeError) as error:
            raise PenaltyBeamError(f"{path} is damaged. Remove it.") from error
    raise PenaltyBeamError(f"{path} needs a newer hf-penalty-beam.")


def read_fingerprint(path: Path) -> str:
    """The hash of the sources and settings that the file was made from."""
    with _open_nbest(path) as (fingerprint, _):
        return fingerprint


def read_nbest(path: Path) -> Iterator[NBest]:
    with _open_nbest(path) as (_, lines):
        for line in lines:
            parts: list[Message | list[Hypothesis]] = [
                Message(part) if isinstance(part, str) else [_hypothesis(**one) for one in part]
                for part in line["parts"]
            ]
            yield NBest(Message(line["source"]), parts, line["unspaced"])
