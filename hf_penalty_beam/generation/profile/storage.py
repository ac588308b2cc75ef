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
from .migrations import FORMAT_VERSION, StoredSettings, migrate

logger = logging.getLogger(__name__)

PROFILE_NAME = "penalty_profile.json"
_TIMEOUT = 5  # Seconds.
_missing_urls: set[str] = set()  # Kept here, since the Hub's cache does not record every 404.


class HubUnreachableError(PenaltyBeamError):
    """The Hub could not be asked whether a repository has a profile."""


def find_stored_settings(name: str, is_loaded: bool, **hub_options: Any) -> StoredSettings | None:
    """The settings stored in a folder, training run or Hub repository, or None if it has none.

    If the model `is_loaded` from there already, the Hub's cache is taken to be up to date.
    """
    subfolder = hub_options.pop("subfolder", None) or ""
    if not name or Path(name).is_dir():
        path = Path(name, subfolder, PROFILE_NAME)
        if not path.is_file() and path.parent.name.startswith("checkpoint-"):
            path = path.parent.with_name(PROFILE_NAME)  # The training run's profile.
        return read_settings(path) if name and path.is_file() else None

    def fetch(file: str) -> Path:
        file = Path(subfolder, file).as_posix()
        cached = _cached(name, file, hub_options) if is_loaded else None
        return Path(cached or download(file))

    download: Any = partial(hub.hf_hub_download, name, **hub_options)
    try:
        if is_loaded and _is_absent(name, Path(subfolder, PROFILE_NAME).as_posix(), hub_options):
            return None
        path = fetch(PROFILE_NAME)
    except HFValidationError:  # Not a repository's name, so a folder that does not exist.
        return None
    except OSError as error:
        if _is_no_such_file(error):
            return None
        raise HubUnreachableError(
            f"No profile could be fetched from {name} ({str(error).splitlines()[0]}). "
            "Try again, pass a token, or name a profile, such as `default`."
        ) from error
    return read_settings(path, fetch)


def _cached(name: str, file: str, hub_options: dict[str, Any]) -> Any:
    """The cached file's path, False if the cache records that there is no such file, or None if unknown."""
    found = hub.try_to_load_from_cache(
        name, file, hub_options.get("cache_dir"), hub_options.get("revision")
    )
    return found if found is None or isinstance(found, str) else False


def _is_absent(name: str, file: str, hub_options: dict[str, Any]) -> bool:
    """Whether the file is missing. Unlike a download, this does not retry for half a minute if offline."""
    if (cached := _cached(name, file, hub_options)) is not None:
        return not cached
    if name == DEFAULT_MODEL or hub_options.get("local_files_only") or hub.is_offline_mode():
        return True
    url = hub.hf_hub_url(name, file, revision=hub_options.get("revision"))
    try:
        if url not in _missing_urls:
            hub.get_hf_file_metadata(url, hub_options.get("token"), _TIMEOUT)
    except EntryNotFoundError:
        pass  # The download that follows records this in the cache.
    except HfHubHTTPError as error:
        if not _is_no_such_file(error):
            raise
        _missing_urls.add(url)
    except Exception as error:  # The HTTP client's exception types vary by release.
        logger.warning("%s has no cached profile, and the Hub is out of reach (%s).", name, error)
        _missing_urls.add(url)
    return url in _missing_urls


def _is_no_such_file(error: OSError) -> bool:
    """Any 404 counts, since a mirror does not say whether the file or the repository is missing."""
    return isinstance(error, HfHubHTTPError) and error.response.status_code == 404


def read_settings(path: Path, fetch: Callable[[str], Path] | None = None) -> StoredSettings:
    """A profile file's settings, migrated to the current format, with the Q-table loaded."""
    try:
        stored = json.loads("\n".join(read_lines(_require_size_within(path, MAX_PROFILE_BYTES))))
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
                _require_size_within((fetch or path.with_name)(name), MAX_QTABLE_BYTES)
            )
        except OSError as error:
            raise PenaltyBeamError(f"{path} needs its Q-table {name} beside it.") from error
    return migrate(stored, version)


def _require_size_within(path: Path, limit: int) -> Path:
    if path.stat().st_size > limit:
        raise PenaltyBeamError(f"{path} is larger than the limit of {limit >> 20:,} MiB.")
    return path
