"""One checkpoint's drafts on disk, as JSON Lines: a header, then a line for each source."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..base.errors import PenaltyBeamError
from ..base.files import writing
from ..scorers.rescoring import Evidence
from ..translate.drafts import Candidate, Draft, Piece

FORMAT_VERSION = 1
_ADDED_AFTER = {2: ("echoes",), 1: ("survival", "temperature", "fullness")}  # By profile format.


def write_drafts(path: Path, drafts: Iterable[Draft], fingerprint: str = "") -> None:
    with writing(path) as file:
        file.write(
            json.dumps({"format_version": FORMAT_VERSION, "fingerprint": fingerprint}) + "\n"
        )
        for draft in drafts:
            parts = [
                part if isinstance(part, str) else [_stored(one) for one in part.candidates]
                for part in draft.parts
            ]
            line = {"source": draft.source, "parts": parts, "unspaced": draft.unspaced}
            file.write(json.dumps(line) + "\n")


def _stored(candidate: Candidate) -> dict[str, Any]:
    return {**asdict(candidate), "evidence": candidate.evidence._asdict()}


def fingerprints(sources: Sequence[str], signature: dict[str, Any]) -> list[str]:
    """That of these sources and settings, and then those that they had under earlier profile formats."""
    profiles = [signature["profile"]]
    for version, names in _ADDED_AFTER.items():
        profiles.append(_without(profiles[-1], names) | {"format_version": version})
    return [
        hashlib.sha256(
            json.dumps([sources, signature | {"weights": None, "profile": one}]).encode()
        ).hexdigest()
        for one in (*profiles, profiles[-1] | {"split_clauses": True})
    ]


def _without(settings: Any, names: Sequence[str]) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {name: _without(value, names) for name, value in settings.items() if name not in names}


def read_fingerprint(path: Path) -> str:
    """Tells which sources and settings the drafts are of."""
    with path.open("rb") as file:
        try:
            header = json.loads(file.readline())
            version, fingerprint = header["format_version"], header["fingerprint"]
        except (ValueError, KeyError, TypeError) as error:
            raise PenaltyBeamError(f"{path} is damaged. Remove it.") from error
    if version != FORMAT_VERSION:
        raise PenaltyBeamError(f"{path} needs a newer hf-penalty-beam.")
    return fingerprint


def read_drafts(path: Path) -> Iterator[Draft]:
    read_fingerprint(path)
    with path.open("rb") as file:
        file.readline()
        for line in file:
            try:
                stored = json.loads(line)
                parts = [
                    part if isinstance(part, str) else _piece(part) for part in stored["parts"]
                ]
                yield Draft(stored["source"], parts, stored["unspaced"])
            except (ValueError, KeyError, TypeError) as error:
                raise PenaltyBeamError(f"{path} is damaged. Remove it.") from error


def _piece(candidates: list[dict[str, Any]]) -> Piece:
    return Piece([
        Candidate(one["text"], one["score"], Evidence(**one["evidence"]), tuple(one["flags"]))
        for one in candidates
    ])  # fmt: skip
