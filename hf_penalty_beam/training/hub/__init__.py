"""Write a model with its penalties as a Hub repository, and upload it."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from huggingface_hub import HfApi

from ...models.lora import merged
from ...text.pair import Pair
from ...translation.memory.stored import MEMORY_MARK, MEMORY_NAME
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, new_folder
from .card import model_card

_CODE = "custom_generate/generate.py"


def export(
    translator: Translator,
    folder: Location,
    test: Sequence[Pair] | None = None,
    *,
    memory: bool = False,
) -> Path:
    """Save the weights, tokenizer, profile, Q-table, search code and a card, into a new folder.

    Each part is written afresh and none is copied from a run, so no training text or optimiser
    state comes along. A LoRA adapter is merged into the weights. The card's scores are measured on
    `test`, or else are those that `train` recorded. The translator's memory is private, and comes
    along only with `memory`.
    """
    if memory and translator.memory is None:
        raise PenaltyBeamError("The translator has no memory to export.")
    translator = translator if memory else translator.variant(memory=())
    source_lang, target_lang = translator.languages
    prompting = translator.prompting
    profile = translator.profile.replace(
        source_lang=source_lang, target_lang=target_lang, prompt=prompting.prompt
    )
    with new_folder(folder) as draft:
        model = merged(translator.model)
        for part in (model, prompting.tokenizer, profile):
            part.save_pretrained(draft)
        _rewrite_config(draft, {MEMORY_MARK: True} if memory else {})
        if memory and translator.memory:
            translator.memory.save(draft / MEMORY_NAME)
        (draft / "custom_generate").mkdir()
        (draft / _CODE).write_bytes((files(__package__) / _CODE).read_bytes())
        # An older release may not know this profile's format, or this kind of model.
        needed = f"hf-penalty-beam>={version('hf-penalty-beam')}\n"
        (draft / "custom_generate/requirements.txt").write_text(needed, encoding="utf-8")
        (draft / "README.md").write_text(
            model_card(translator, model, test, memory), encoding="utf-8"
        )
    return Path(folder)


def _rewrite_config(folder: Path, marks: dict[str, bool]) -> None:
    """Some tokenizers save the local paths that they were loaded from."""
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes())
    kept = {
        k: v
        for k, v in config.items()
        if k not in ("name_or_path", MEMORY_MARK) and not k.endswith(("_file", "_spm"))
    }
    file.write_text(json.dumps(kept | marks, indent=2), encoding="utf-8")


def push(folder: Location, repository: str, *, public: bool = False) -> str:
    """Upload a folder that `export` wrote, and return its address."""
    api = HfApi()
    try:
        address = api.create_repo(repository, private=not public, exist_ok=True)
        # A repository that exists keeps its visibility.
        if not public and not api.model_info(address.repo_id).private:
            raise PenaltyBeamError(
                f"{repository} exists and is public. Pass --public to upload there."
            )
        api.upload_folder(repo_id=address.repo_id, folder_path=str(folder))
    except PenaltyBeamError:
        raise
    except (
        Exception
    ) as error:  # The Hub's HTTP client, whose errors come through, varies by release.
        raise PenaltyBeamError(f"{folder} is written, but the upload failed: {error}") from error
    return str(address)
