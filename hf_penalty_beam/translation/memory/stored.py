"""Find the memory that `export(..., memory=True)` saved beside a model."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from ...utils.deferred import PreTrainedTokenizerBase
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath

MEMORY_FILE_NAME = "translation_memory.jsonl"
# A key in the tokenizer's config, so that a model without a memory needs no request to the Hub.
HAS_MEMORY_KEY = "has_translation_memory"


def stored_memory(
    model_name: StrPath, tokenizer: PreTrainedTokenizerBase, **origin: Any
) -> Path | None:
    if Path(model_name).is_dir():
        path = Path(model_name, origin.get("subfolder") or "", MEMORY_FILE_NAME)
        return path if path.is_file() else None
    if not tokenizer.init_kwargs.get(HAS_MEMORY_KEY):
        return None
    try:
        return Path(hf_hub_download(str(model_name), MEMORY_FILE_NAME, **origin))
    except RemoteEntryNotFoundError:  # A model fine-tuned from the export inherits the key.
        return None
    except OSError as error:
        raise PenaltyBeamError(f"Cannot fetch the memory of {model_name}: {error}") from error
