"""A set of settings that can be saved beside a model."""

import dataclasses
import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, InstanceOf, TypeAdapter

from ...models.families.family import Languages
from ...models.loading import origin_of
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, write_text
from ...utils.settings import Weight, settings
from ..qtable.table import QTable
from ..scorers.duplicate import SourceAwareDuplicates
from ..scorers.length import SourceAwareLength
from ..scorers.paper_duplicate import PaperDuplicates
from ..scorers.paper_length import PaperLength
from ..scorers.prior import LengthPrior
from ..scorers.rescoring import Rescoring
from ..scorers.selection import Selection
from ..scorers.survival import Survival
from .migrations import FORMAT_VERSION, Stored
from .storage import PROFILE_NAME, find_settings, read_settings

Duplicates = Annotated[SourceAwareDuplicates | PaperDuplicates, Field(discriminator="form")]
Length = Annotated[SourceAwareLength | PaperLength, Field(discriminator="form")]


@settings
class Profile:
    """Every setting of the search. None turns a part off."""

    duplicates: Duplicates | None = SourceAwareDuplicates()
    length: Length | None = SourceAwareLength()
    rescoring: Rescoring | None = Rescoring()
    selection: Selection = Selection()
    prior: LengthPrior | None = None  # None takes the languages' entry in the shipped table.
    qtable: Annotated[InstanceOf[QTable] | None, Field(exclude=True)] = None
    qtable_weight: Weight = 0.0
    renormalize: bool = True  # After the penalties.
    attention: bool = True  # Let our own search waive charges that attention shows to be unfair.
    split_sentences: bool = True
    split_clauses: bool = False  # Retry a short segment, in two halves.
    protect: bool = True  # Carry placeholders, code, tags and unknown text around the model.
    protect_identifiers: bool = True  # Also `os.path`, `snake_case`, `CamelCase` and 15114.
    source_lang: str | None = None
    target_lang: str | None = None
    prompt: str | None = None
    survival: Survival | None = Survival()  # In our own search, if a penalty steers it.
    temperature: Annotated[float, Field(ge=0.1, le=10)] = 1.0  # In our own search.
    retry_factor: Annotated[int, Field(ge=1, le=8)] = 2  # Above 1, looped segments are retried too.
    pruning: Weight | None = 2.5  # Drop a beam that ranks this far below its sentence's best.

    def replace(self, **changes: Any) -> "Profile":
        return dataclasses.replace(self, **changes)

    @property
    def steers(self) -> bool:
        """Whether it changes any step of a search."""
        learned = self.qtable and self.qtable_weight
        return bool(self.duplicates or self.length or learned) or self.temperature != 1

    @property
    def languages(self) -> Languages:
        return Languages(self.source_lang, self.target_lang)

    @property
    def names_task(self) -> bool:
        return any(self.languages) or self.prompt is not None

    def speaking_like(self, own: "Profile") -> "Profile":
        """With the languages and prompt of a model's `own` profile, unless it names some itself."""
        names = () if self.names_task else ("source_lang", "target_lang", "prompt")
        return self.replace(**{name: getattr(own, name) for name in names})

    def subclasses(self) -> list[str]:
        """The user's own classes among its parts, which a file cannot hold."""
        kinds = (type(part) for part in vars(self).values() if dataclasses.is_dataclass(part))
        return [k.__qualname__ for k in kinds if not k.__module__.startswith("hf_penalty_beam.")]

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **_adapter().dump_python(self, mode="json")}

    def save_pretrained(self, location: Location) -> Path:
        """Write to a `.json` file, or into a folder. A Q-table goes beside it."""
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
    def from_pretrained(cls, name: Location, **origin: Any) -> "Profile":
        """A built-in name (`default`, `paper`, `off`), a JSON file, a folder or a Hub repository."""
        if isinstance(name, str) and name in BUILT_IN:
            return BUILT_IN[name]
        path = Path(name)
        stored = (
            read_settings(path) if path.is_file() else find_settings(str(name), False, **origin)
        )
        if stored is None:
            raise PenaltyBeamError(
                f"No profile at {name}. Name a JSON file, a folder with a {PROFILE_NAME}, "
                f"or one of {', '.join(BUILT_IN)}."
            )
        return _validated(stored, name)


ProfileLike = Profile | Location | None
_PARTS = ("duplicates", "length", "rescoring", "survival", "pruning")
_SWITCHES = ("renormalize", "attention", "split_sentences", "protect", "protect_identifiers")
OFF = Profile(retry_factor=1).replace(**dict.fromkeys(_PARTS), **dict.fromkeys(_SWITCHES, False))
BUILT_IN = {
    "default": Profile(),
    "paper": OFF.replace(duplicates=PaperDuplicates(), length=PaperLength()),
    "off": OFF,
}


def stored_profile(model_name: Location, **origin: Any) -> Profile | None:
    """The profile of a model that has been loaded from this folder, run or repository."""
    stored = find_settings(str(model_name), True, **origin)
    return None if stored is None else _validated(stored, model_name)


def resolve_profile(profile: ProfileLike, tokenizer: Any) -> Profile:
    """The profile that was asked for, or else the one beside the tokenizer, or else the default."""
    if profile is None:
        return stored_profile(tokenizer.name_or_path, **origin_of(tokenizer)) or Profile()
    return profile if isinstance(profile, Profile) else Profile.from_pretrained(profile)


@cache
def _adapter() -> TypeAdapter[Profile]:
    return TypeAdapter(Profile)


def _validated(stored: Stored, name: Location) -> Profile:
    try:
        return Profile(**stored)
    except PenaltyBeamError as error:
        raise PenaltyBeamError(f"{name}: {error}") from None
