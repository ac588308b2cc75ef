"""From the profiles that earlier releases wrote to today's format, and back."""

from collections.abc import Iterator
from typing import Any

FORMAT_VERSION = 4
Stored = dict[str, Any]


def upgraded(stored: Stored, version: int) -> Stored:
    """Settings that a format lacked get the value with which its release searched."""
    if version < 2:
        stored = {"survival": None, "split_clauses": True} | stored
    if version < 4:
        echoes = stored.pop("echoes", None)
        searched_again = isinstance(echoes, dict) and echoes.get("search_again")
        stored = {"retry_factor": 3 if searched_again else 1, "pruning": None} | stored
    return stored


def as_earlier(current: Stored, default: Stored) -> Iterator[Stored]:
    """What earlier releases wrote for these settings, to know the state that they left.

    It stops at a format that lacks a setting which is neither at its `default` nor off.
    """
    stored: Stored = current | {"format_version": 3}

    def lacks(name: str, *earlier: Any) -> bool:
        return stored.pop(name) not in (default[name], *earlier)

    search_again = stored["retry_factor"] == 3
    if lacks("retry_factor", 1, 3) or lacks("pruning", None):
        return
    yield stored | {"echoes": {"weight": 1.5, "search_again": search_again}}
    if search_again:
        return
    yield stored | {"echoes": None}
    yield stored | {"format_version": 2}
    if rescoring := stored["rescoring"]:
        stored["rescoring"] = {name: rescoring[name] for name in rescoring if name != "fullness"}
    if not (
        lacks("survival", None) or lacks("temperature") or (rescoring and rescoring["fullness"])
    ):
        yield stored | {"format_version": 1}
        yield stored | {"format_version": 1, "split_clauses": True}  # That release's default.
