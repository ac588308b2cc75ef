"""Find a profile's file, in a folder or on the Hub, and read it."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from ...models.loading import DEFAULT_MODEL
from ...utils.errors import PenaltyBeamError
from ...utils.files import read_lines
from ...utils.limits import MAX_PROFILE_BYTES, MAX_QTABLE_BYTES
from ..qtable.table import QTable
from .migrations import FORMAT_VERSION, Stored, upgraded

logger = logging.getLogger(__name__)

PROFILE_NAME = "penalty_profile.json"
_PATIENCE = 5  # Seconds.
_absent: set[str] = set()  # Addresses that were asked for in vain, which the cache may not note.


class Unreachable(PenaltyBeamError):
    """The Hub would not say whether a repository has a profile."""


def find_settings(name: str, is_loaded: bool, **origin: Any) -> Stored | None:
    """Those in a folder, run or repository. If its model `is_loaded`, the cache is up to date."""
    subfolder = origin.pop("subfolder", None) or ""
    if not name or Path(name).is_dir():
        path = Path(name, subfolder, PROFILE_NAME)
        if not path.is_file() and path.parent.name.startswith("checkpoint-"):
            path = path.parent.with_name(PROFILE_NAME)  # The run's.
        return read_settings(path) if name and path.is_file() else None

    def fetch(file: str) -> Path:
        file = Path(subfolder, file).as_posix()
        return Path((is_loaded and _cached(name, file, origin)) or download(file))

    download: Any = partial(hub.hf_hub_download, name, **origin)
    try:
        if is_loaded and _is_absent(name, Path(subfolder, PROFILE_NAME).as_posix(), origin):
            return None
        path = fetch(PROFILE_NAME)
    except HFValidationError:  # It was a folder's name.
        return None
    except OSError as error:
        if _is_no_such_file(error):
            return None
        raise Unreachable(
            f"No profile could be fetched from {name} ({str(error).splitlines()[0]}). "
            "Try again, pass a token, or name a profile, such as `default`."
        ) from error
    return read_settings(path, fetch)


def _cached(name: str, file: str, origin: dict[str, Any]) -> Any:
    """A path; False if the Hub has said that there is no such file; or None if it was not asked."""
    found = hub.try_to_load_from_cache(name, file, origin.get("cache_dir"), origin.get("revision"))
    return found if found is None or isinstance(found, str) else False


def _is_absent(name: str, file: str, origin: dict[str, Any]) -> bool:
    """Without the retries of a download, which take half a minute where there is no network."""
    if (cached := _cached(name, file, origin)) is not None:
        return not cached
    if name == DEFAULT_MODEL or origin.get("local_files_only") or hub.is_offline_mode():
        return True
    address = hub.hf_hub_url(name, file, revision=origin.get("revision"))
    try:
        if address not in _absent:
            hub.get_hf_file_metadata(address, origin.get("token"), _PATIENCE)
    except EntryNotFoundError:
        pass  # The download notes that in the cache.
    except HfHubHTTPError as error:
        if not _is_no_such_file(error):
            raise
        _absent.add(address)
    except Exception as error:  # The Hub's HTTP client, whose errors these are, varies by release.
        logger.warning("%s has no cached profile, and the Hub is out of reach (%s).", name, error)
        _absent.add(address)
    return address in _absent


def _is_no_such_file(error: OSError) -> bool:
    """A mirror's 404 does not say what is missing."""
    return isinstance(error, HfHubHTTPError) and error.response.status_code == 404


def read_settings(path: Path, fetch: Callable[[str], Path] | None = None) -> Stored:
    """In today's format, with the Q-table loaded."""
    try:
        stored = json.loads("\n".join(read_lines(_within(path, MAX_PROFILE_BYTES))))
    except (json.JSONDecodeError, RecursionError) as error:
        raise PenaltyBeamError(f"{path} is not a profile: broken JSON ({error}).") from error
    version = stored.pop("format_version", None) if isinstance(stored, dict) else None
    if not isinstance(version, int) or version not in range(1, FORMAT_VERSION + 1):
        newer = isinstance(version, int) and version > FORMAT_VERSION
        cause = "needs a newer hf-penalty-beam" if newer else "has no valid format_version"
        raise PenaltyBeamError(f"{path} {cause}.")
    if (name := stored.get("qtable")) is not None:
        if not isinstance(name, str) or Path(name).name != name:
            raise PenaltyBeamError(f"{path}: `qtable` must name a file beside the profile.")
        try:
            stored["qtable"] = QTable.load(
                _within((fetch or path.with_name)(name), MAX_QTABLE_BYTES)
            )
        except OSError as error:
            raise PenaltyBeamError(f"{path} needs its Q-table {name} beside it.") from error
    return upgraded(stored, version)


def _within(path: Path, limit: int) -> Path:
    if path.stat().st_size > limit:
        raise PenaltyBeamError(f"{path} is larger than the limit of {limit >> 20:,} MiB.")
    return path
