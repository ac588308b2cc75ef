"""Converts between the profile formats of earlier releases and the current one."""

from collections.abc import Iterator
from typing import Any

FORMAT_VERSION = 5
StoredSettings = dict[str, Any]


def version_for(settings: StoredSettings) -> int:
    """Format 5 only lets `prompt` be chat messages. Other profiles stay in 4, which more releases open."""
    return FORMAT_VERSION if isinstance(settings["prompt"], list) else 4


def migrate(stored: StoredSettings, version: int) -> StoredSettings:
    """In the current format. A setting that `version` lacked gets the value that its release behaved as."""
    if version < 2:
        stored = {"survival": None, "split_clauses": True} | stored
    if version < 4:
        echoes = stored.pop("echoes", None)
        searched_again = isinstance(echoes, dict) and echoes.get("search_again")
        stored = {"retry_factor": 3 if searched_again else 1, "pruning": None} | stored
    return stored


def in_earlier_formats(
    current: StoredSettings, default: StoredSettings
) -> Iterator[StoredSettings]:
    """Yield these settings as each earlier release stored them, to recognise its reranking state.

    Stops at the first format that cannot express them: it lacks a setting that is neither `default` nor off.
    """
    stored: StoredSettings = current | {"format_version": 3}

    def cannot_drop(name: str, *earlier: Any) -> bool:
        return stored.pop(name) not in (default[name], *earlier)

    search_again = stored["retry_factor"] == 3
    if cannot_drop("retry_factor", 1, 3) or cannot_drop("pruning", None):
        return
    yield stored | {"echoes": {"weight": 1.5, "search_again": search_again}}
    if search_again:
        return
    yield stored | {"echoes": None}
    yield stored | {"format_version": 2}
    if rescoring := stored["rescoring"]:
        stored["rescoring"] = {name: rescoring[name] for name in rescoring if name != "fullness"}
    if not (
        cannot_drop("survival", None)
        or cannot_drop("temperature")
        or (rescoring and rescoring["fullness"])
    ):
        yield stored | {"format_version": 1}
        yield stored | {"format_version": 1, "split_clauses": True}  # That release's default.
