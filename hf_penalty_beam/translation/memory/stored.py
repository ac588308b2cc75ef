"""The memory that `export` leaves beside a model, if it is asked to."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from ...utils.errors import PenaltyBeamError
from ...utils.files import Location

MEMORY_NAME = "translation_memory.jsonl"
# Set in the tokenizer's config, so that no other model costs a request to the Hub.
MEMORY_MARK = "has_translation_memory"


def stored_memory(model_name: Location, tokenizer: Any, **origin: Any) -> Path | None:
    if Path(model_name).is_dir():
        path = Path(model_name, origin.get("subfolder") or "", MEMORY_NAME)
        return path if path.is_file() else None
    if not tokenizer.init_kwargs.get(MEMORY_MARK):
        return None
    try:
        return Path(hf_hub_download(str(model_name), MEMORY_NAME, **origin))
    except RemoteEntryNotFoundError:  # A model that was trained from the export inherits the mark.
        return None
    except OSError as error:
        raise PenaltyBeamError(f"Cannot fetch the memory of {model_name}: {error}") from error
