"""A set of settings that can be saved beside a model."""

import dataclasses
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

from pydantic import Field, InstanceOf, TypeAdapter

from ...models.families.family import Languages
from ...models.loading import hub_arguments_of
from ...models.template import Prompt
from ...text.length_prior import LengthPrior
from ...utils.deferred import PreTrainedTokenizerBase
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, write_text
from ...utils.languages import parse_language
from ...utils.settings import Weight, settings
from ..qtable.table import QTable
from ..scorers.duplicate import SourceAwareDuplicates
from ..scorers.length import SourceAwareLength
from ..scorers.paper_duplicate import PaperDuplicates
from ..scorers.paper_length import PaperLength
from ..scorers.rescoring import Rescoring
from ..scorers.selection import Selection
from ..scorers.survival import Survival
from .migrations import StoredSettings, version_for
from .storage import PROFILE_NAME, find_stored_settings, read_settings

Duplicates = Annotated[SourceAwareDuplicates | PaperDuplicates, Field(discriminator="form")]
Length = Annotated[SourceAwareLength | PaperLength, Field(discriminator="form")]


class ProfileChanges(TypedDict, total=False):
    """The fields of `Profile`, as keyword arguments of `Profile.replace`."""

    duplicates: Duplicates | None
    length: Length | None
    rescoring: Rescoring | None
    selection: Selection
    prior: LengthPrior | None
    qtable: QTable | None
    qtable_weight: float
    renormalize: bool
    attention: bool
    split_sentences: bool
    split_clauses: bool
    protect: bool
    protect_identifiers: bool
    source_lang: str | None
    target_lang: str | None
    prompt: Prompt | None
    survival: Survival | None
    temperature: float
    retry_factor: int
    pruning: float | None


@settings
class Profile:
    """All the settings of a search, which can be saved beside a model. `None` turns a part off.

    Args:
        duplicates (`SourceAwareDuplicates` or `PaperDuplicates`, *optional*, defaults to
            `SourceAwareDuplicates()`): The penalty on repeats.
        length (`SourceAwareLength` or `PaperLength`, *optional*, defaults to `SourceAwareLength()`): The
            penalty on ending too early.
        rescoring (`Rescoring`, *optional*, defaults to `Rescoring()`): How our search ranks its finished
            hypotheses.
        selection (`Selection`, *optional*, defaults to `Selection()`): How `rerank` chooses among the
            hypotheses of several checkpoints.
        prior (`LengthPrior`, *optional*): The expected length ratio. Without one, it is looked up by
            language.
        qtable (`QTable`, *optional*): Learned values to add to the scores. It needs a `qtable_weight`.
        qtable_weight (`float`, *optional*, defaults to `0.0`): The factor on the Q-table's values.
        renormalize (`bool`, *optional*, defaults to `True`): Normalise the scores after the penalties.
        attention (`bool`, *optional*, defaults to `True`): Let our search waive a penalty where attention
            shows that a repeat or an early end is right.
        split_sentences (`bool`, *optional*, defaults to `True`): In `Translator`, translate each sentence
            separately.
        split_clauses (`bool`, *optional*, defaults to `False`): In `Translator`, retry a sentence whose
            translation is too short as two halves.
        protect (`bool`, *optional*, defaults to `True`): In `Translator`, replace variables, code, tags
            and text that the tokenizer cannot read with placeholders, and restore them afterwards.
        protect_identifiers (`bool`, *optional*, defaults to `True`): Also protect words like `os.path`,
            `snake_case`, `CamelCase` and 15114.
        source_lang (`str`, *optional*): The source language that the model was trained or tuned for.
        target_lang (`str`, *optional*): The target language that the model was trained or tuned for.
        prompt (`str` or `list[dict]`, *optional*): The template or the chat messages that the model was
            trained or tuned with.
        survival (`Survival`, *optional*, defaults to `Survival()`): How our search ranks candidates for
            the beam, while any penalty is on.
        temperature (`float`, *optional*, defaults to `1.0`): Our search divides the logits by this.
        retry_factor (`int`, *optional*, defaults to `2`): `Translator` retries a faulty sentence with this
            many times the beams. At 1, a sentence that loops is not retried.
        pruning (`float`, *optional*, defaults to `2.5`): Our search drops a beam that ranks this far below
            its sentence's best.
    """

    duplicates: Duplicates | None = SourceAwareDuplicates()
    length: Length | None = SourceAwareLength()
    rescoring: Rescoring | None = Rescoring()
    selection: Selection = Selection()
    prior: LengthPrior | None = None
    qtable: Annotated[InstanceOf[QTable] | None, Field(exclude=True)] = None
    qtable_weight: Weight = 0.0
    renormalize: bool = True
    attention: bool = True
    split_sentences: bool = True
    split_clauses: bool = False
    protect: bool = True
    protect_identifiers: bool = True
    source_lang: str | None = None
    target_lang: str | None = None
    prompt: Prompt | None = dataclasses.field(default=None, hash=False)
    survival: Survival | None = Survival()
    temperature: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    retry_factor: Annotated[int, Field(ge=1, le=8)] = 2
    pruning: Weight | None = 2.5

    def replace(self, **changes: Unpack[ProfileChanges]) -> "Profile":
        """A copy with some fields changed.

        Args:
            **changes (`ProfileChanges`): New values for any of the fields that the class describes.
        """
        return dataclasses.replace(self, **changes)

    @property
    def steers(self) -> bool:
        """Whether the profile changes the scores at any step of a search."""
        learned = self.qtable and self.qtable_weight
        return bool(self.duplicates or self.length or learned) or self.temperature != 1

    @property
    def languages(self) -> Languages:
        """The source and the target language, as a pair."""
        return Languages(self.source_lang, self.target_lang)

    @property
    def has_languages_or_prompt(self) -> bool:
        """Whether the profile sets a language or a prompt."""
        return any(self.languages) or self.prompt is not None

    def with_languages_of(self, other: "Profile") -> "Profile":
        """A copy with the languages and prompt of `other`, unless this profile sets any of them itself.

        Args:
            other (`Profile`): Usually the profile that is stored with the model.
        """
        chosen = self if self.has_languages_or_prompt else other
        return self.replace(
            source_lang=chosen.source_lang, target_lang=chosen.target_lang, prompt=chosen.prompt
        )

    def subclasses(self) -> list[str]:
        """The names of the user-defined classes among the fields, which cannot be saved."""
        kinds = (type(part) for part in vars(self).values() if dataclasses.is_dataclass(part))
        return [k.__qualname__ for k in kinds if not k.__module__.startswith("hf_penalty_beam.")]

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON values, with the format's version and without the Q-table."""
        values = _adapter().dump_python(self, mode="json")
        return {"format_version": version_for(values), **values}

    def save_pretrained(self, location: StrPath) -> Path:
        """Save the profile as JSON, with its Q-table in a file beside it.

        Args:
            location (`str` or `os.PathLike`): A `.json` file, or a folder to put `penalty_profile.json` in.

        Returns:
            The path of the JSON file.
        """
        if names := self.subclasses():
            raise PenaltyBeamError(
                f"A profile holds no code, so {names[0]} would load as its base class. "
                "Leave it out, and pass it in `scorers`."
            )
        path, stored = Path(location), self.to_dict()
        if path.is_dir() or not (path.is_file() or path.suffix == ".json"):
            path /= PROFILE_NAME
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.qtable is not None:
            # Named by content, so that a profile never points at a table that another save wrote.
            stored["qtable"] = f"qtable-{self.qtable.digest()}.safetensors"
            self.qtable.save(path.with_name(stored["qtable"]))
        write_text(path, json.dumps(stored, indent=2) + "\n")
        return path

    @classmethod
    def from_pretrained(
        cls,
        name: StrPath,
        *,
        revision: str | None = None,
        subfolder: str | None = None,
        token: str | bool | None = None,
        cache_dir: StrPath | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
    ) -> "Profile":
        """Load a built-in or a saved profile.

        Args:
            name (`str` or `os.PathLike`): `"default"`, `"paper"`, `"off"`, a JSON file, a folder or a Hub
                repository.
            revision (`str`, *optional*): The repository's branch, tag or commit. Without one, `main`.
            subfolder (`str`, *optional*): Where the profile lies inside the folder or repository.
            token (`str` or `bool`, *optional*): The Hub token. Without one, the saved login is used.
            cache_dir (`str` or `os.PathLike`, *optional*): Another cache folder than the Hub's default.
            local_files_only (`bool`, *optional*, defaults to `False`): Read only the cache.
            force_download (`bool`, *optional*, defaults to `False`): Download even a cached profile.
        """
        if isinstance(name, str) and name in BUILT_IN:
            return BUILT_IN[name]
        path = Path(name)
        if path.is_file():
            return _validated(read_settings(path), name)
        stored = find_stored_settings(
            str(name),
            is_loaded=False,
            revision=revision,
            subfolder=subfolder,
            token=token,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
            force_download=force_download,
        )
        if stored is None:
            raise PenaltyBeamError(
                f"No profile at {name}. Name a JSON file, a folder with a {PROFILE_NAME}, "
                f"or one of {', '.join(BUILT_IN)}."
            )
        return _validated(stored, name)


ProfileLike = Profile | StrPath | None
OFF = Profile(
    duplicates=None,
    length=None,
    rescoring=None,
    renormalize=False,
    attention=False,
    split_sentences=False,
    protect=False,
    protect_identifiers=False,
    survival=None,
    retry_factor=1,
    pruning=None,
)
BUILT_IN = {
    "default": Profile(),
    "paper": OFF.replace(duplicates=PaperDuplicates(), length=PaperLength()),
    "off": OFF,
}


def stored_profile(model_name: StrPath, **hub_options: Any) -> Profile | None:
    """The profile of a model that has been loaded from this folder, run or repository."""
    stored = find_stored_settings(str(model_name), is_loaded=True, **hub_options)
    return None if stored is None else _validated(stored, model_name)


def resolve_profile(profile: ProfileLike, tokenizer: PreTrainedTokenizerBase) -> Profile:
    """The profile that was asked for, or else the one beside the tokenizer, or else the default."""
    if profile is None:
        return stored_profile(tokenizer.name_or_path, **hub_arguments_of(tokenizer)) or Profile()
    return profile if isinstance(profile, Profile) else Profile.from_pretrained(profile)


def fitted_prior(profile: Profile, pairs: Sequence[Languages]) -> LengthPrior | None:
    """The profile's length prior, or None if it was fitted for other languages than `pairs`."""
    for pair in set(pairs):
        for fitted, asked in zip(profile.languages, pair, strict=True):
            languages = {parse_language(name) for name in (fitted, asked) if name}
            if len({language.code for language in languages if language}) > 1:
                return None
    return profile.prior


@cache
def _adapter() -> TypeAdapter[Profile]:
    return TypeAdapter(Profile)


def _validated(stored: StoredSettings, name: StrPath) -> Profile:
    try:
        return Profile(**stored)
    except PenaltyBeamError as error:
        raise PenaltyBeamError(f"{name}: {error}") from None
