"""Write a model with its penalties as a Hub repository, and upload it."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from huggingface_hub import HfApi

from ...models.lora import merge_adapter
from ...text.pair import Pair
from ...translation.memory.stored import HAS_MEMORY_KEY, MEMORY_FILE_NAME
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_folder
from .card import model_card

_GENERATE_SCRIPT = "custom_generate/generate.py"


def export(
    translator: Translator,
    folder: StrPath,
    test: Sequence[Pair] | None = None,
    *,
    memory: bool = False,
) -> Path:
    """Save a translator as a folder that is ready for the Hub.

    The folder has the weights, tokenizer, profile, Q-table, `custom_generate` code and a model card.
    Each file is written anew and none is copied from a run, so no training text or optimiser state
    is included. A LoRA adapter is merged into the weights.

    Args:
        translator (`Translator`): The model and settings to save.
        folder (`str` or `Path`): The folder to create.
        test (`Sequence[Pair]`, *optional*): The pairs on which the card's scores are measured. Without
            them, the card shows the dev scores that `train` recorded, if there are any.
        memory (`bool`, *optional*, defaults to `False`): Also save the translation memory, which
            shows its text to anyone who has the folder.

    Returns:
        The folder.
    """
    if memory and translator.memory is None:
        raise PenaltyBeamError("The translator has no memory to export.")
    translator = translator if memory else translator.variant(memory=())
    source_lang, target_lang = translator.languages
    prompting = translator.prompting
    profile = translator.profile.replace(
        source_lang=source_lang, target_lang=target_lang, prompt=prompting.prompt
    )
    with atomic_folder(folder) as staging:
        model = merge_adapter(translator.model)
        for part in (model, prompting.tokenizer, profile):
            part.save_pretrained(staging)
        _clean_tokenizer_config(staging, {HAS_MEMORY_KEY: True} if memory else {})
        if memory and translator.memory:
            translator.memory.save(staging / MEMORY_FILE_NAME)
        (staging / "custom_generate").mkdir()
        script = (files(__package__) / _GENERATE_SCRIPT).read_bytes()
        (staging / _GENERATE_SCRIPT).write_bytes(script)
        # An older release may not support this profile format or this kind of model.
        requirement = f"hf-penalty-beam>={version('hf-penalty-beam')}\n"
        (staging / "custom_generate/requirements.txt").write_text(requirement, encoding="utf-8")
        (staging / "README.md").write_text(model_card(translator, model, test), encoding="utf-8")
    return Path(folder)


def _clean_tokenizer_config(folder: Path, extra_keys: dict[str, bool]) -> None:
    """Remove the local paths that some tokenizers save, and add `extra_keys`."""
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes())
    dropped = ("name_or_path", HAS_MEMORY_KEY, "_file", "_spm")
    kept = {key: value for key, value in config.items() if not key.endswith(dropped)}
    file.write_text(json.dumps(kept | extra_keys, indent=2), encoding="utf-8")


def push(folder: StrPath, repository: str, *, public: bool = False) -> str:
    """Upload a folder that `export` wrote, and return its address."""
    api = HfApi()
    try:
        address = api.create_repo(repository, private=not public, exist_ok=True)
        # `create_repo` does not change the visibility of an existing repository.
        if not public and not api.model_info(address.repo_id).private:
            raise PenaltyBeamError(f"{repository} is public. Pass --public to upload there.")
        api.upload_folder(repo_id=address.repo_id, folder_path=str(folder))
    except PenaltyBeamError:
        raise
    except Exception as error:  # The HTTP library, and so its errors, varies with huggingface_hub.
        raise PenaltyBeamError(f"{folder} is written, but the upload failed: {error}") from error
    return str(address)
