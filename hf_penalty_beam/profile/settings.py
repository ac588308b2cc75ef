"""A set of settings that can be saved beside a model."""

import dataclasses
import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from ..base.errors import PenaltyBeamError
from ..base.files import Location, read_lines, write_text
from ..base.limits import MAX_PROFILE_BYTES, MAX_QTABLE_BYTES
from ..base.settings import STRICT, Weight
from ..qtable.table import QTable
from ..scorers.duplicate import SourceAwareDuplicates
from ..scorers.echoes import Echoes
from ..scorers.length import SourceAwareLength
from ..scorers.paper_duplicate import PaperDuplicates
from ..scorers.paper_length import PaperLength
from ..scorers.prior import LengthPrior
from ..scorers.rescoring import Rescoring
from ..scorers.selection import Selection
from ..scorers.survival import Survival

PROFILE_NAME = "penalty_profile.json"
FORMAT_VERSION = 3
# What a profile of each earlier format meant where it was silent.
_EARLIER = {1: {"echoes": None, "survival": None, "split_clauses": True}, 2: {"echoes": None}}

Duplicates = Annotated[SourceAwareDuplicates | PaperDuplicates, Field(discriminator="form")]
Length = Annotated[SourceAwareLength | PaperLength, Field(discriminator="form")]


@dataclass(frozen=True, config=ConfigDict(**STRICT, arbitrary_types_allowed=True))
class Profile:
    """Every setting of the penalties. None turns a part off."""

    duplicates: Duplicates | None = SourceAwareDuplicates()
    length: Length | None = SourceAwareLength()
    rescoring: Rescoring | None = Rescoring()
    selection: Selection = Selection()
    prior: LengthPrior | None = None  # None takes the languages' entry in the shipped table.
    qtable: Annotated[Any, Field(exclude=True)] = None
    qtable_weight: Weight = 0.0
    renormalize: bool = True  # In our own search, after the penalties.
    attention: bool = True  # Let our own search waive charges that attention shows to be unfair.
    split_sentences: bool = True
    split_clauses: bool = False  # Try again, in two halves, where rescoring finds a line short.
    protect: bool = True  # Carry placeholders, code, tags and unknown text around the model.
    protect_identifiers: bool = True  # Also `os.path`, `snake_case`, `CamelCase` and 15114.
    source_lang: str | None = None
    target_lang: str | None = None
    prompt: str | None = None
    survival: Survival | None = Survival()  # In our own search, if a penalty steers it.
    temperature: Annotated[float, Field(ge=0.1, le=10)] = 1.0  # In our own search.
    echoes: Echoes | None = Echoes()  # In `Translator`.

    def replace(self, **changes: Any) -> "Profile":
        return dataclasses.replace(self, **changes)

    @property
    def steers(self) -> bool:
        """Whether it changes any step of a search."""
        learned = self.qtable and self.qtable_weight
        return bool(self.duplicates or self.length or learned) or self.temperature != 1

    def speaking_like(self, own: "Profile") -> "Profile":
        """With the languages and prompt of a model's `own` profile, unless it names some itself."""
        if self.source_lang or self.target_lang or self.prompt is not None:
            return self
        return self.replace(
            source_lang=own.source_lang, target_lang=own.target_lang, prompt=own.prompt
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **_adapter().dump_python(self, mode="json")}

    def save_pretrained(self, location: Location) -> Path:
        """Write to a `.json` file, or into a folder. A Q-table goes beside it."""
        path = _profile_path(Path(location))
        path.parent.mkdir(parents=True, exist_ok=True)
        stored = self.to_dict()
        if self.qtable is not None:
            # Named by content, so that a profile never points at a table that another save wrote.
            stored["qtable"] = f"qtable-{self.qtable.digest()}.safetensors"
            self.qtable.save(path.with_name(stored["qtable"]))
        write_text(path, json.dumps(stored, indent=2) + "\n")
        return path

    @classmethod
    def from_pretrained(cls, name: Location) -> "Profile":
        """A built-in name (`default`, `paper`, `off`), a JSON file, a folder or a Hub repository."""
        if isinstance(name, str) and name in BUILT_IN:
            return BUILT_IN[name]
        profile = _read(Path(name)) if Path(name).is_file() else stored_profile(str(name))
        if profile is None:
            raise PenaltyBeamError(
                f"No profile at {name}. Name a JSON file, a folder with a {PROFILE_NAME}, "
                f"or one of {', '.join(BUILT_IN)}."
            )
        return profile


_OFF = Profile(
    duplicates=None,
    length=None,
    rescoring=None,
    renormalize=False,
    attention=False,
    split_sentences=False,
    survival=None,
    echoes=None,
    protect=False,
    protect_identifiers=False,
)
BUILT_IN = {
    "default": Profile(),
    "paper": _OFF.replace(duplicates=PaperDuplicates(), length=PaperLength()),
    "off": _OFF,
}


def resolve_profile(profile: Profile | Location | None, model_name: str) -> Profile:
    """The profile that was asked for, or else the model's own, or else the default."""
    if profile is None:
        return stored_profile(model_name) or Profile()
    return profile if isinstance(profile, Profile) else Profile.from_pretrained(profile)


def stored_profile(model_name: str) -> Profile | None:
    """The profile in a model's folder, run or Hub repository, if it has one."""
    if not model_name or Path(model_name).is_dir():
        path = Path(model_name, PROFILE_NAME)
        if not path.is_file() and Path(model_name).name.startswith("checkpoint-"):
            path = path.parent.with_name(PROFILE_NAME)  # The run's.
        return _read(path) if model_name and path.is_file() else None
    return _download(model_name)


@cache
def _download(repository: str) -> Profile | None:
    try:
        path = Path(hf_hub_download(repository, PROFILE_NAME))
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError):
        return None
    return _read(path, repository)


@cache
def _adapter() -> TypeAdapter[Profile]:
    return TypeAdapter(Profile)


def _profile_path(location: Path) -> Path:
    is_file = location.is_file() or (location.suffix == ".json" and not location.is_dir())
    return location if is_file else location / PROFILE_NAME


def _read(path: Path, repository: str | None = None) -> Profile:
    _check_size(path, MAX_PROFILE_BYTES)
    try:
        stored = json.loads("\n".join(read_lines(path)))
    except (json.JSONDecodeError, RecursionError) as error:
        raise PenaltyBeamError(f"{path} is not a profile: broken JSON ({error}).") from error
    version = stored.pop("format_version", None) if isinstance(stored, dict) else None
    if version not in (*_EARLIER, FORMAT_VERSION):
        newer = isinstance(version, int) and version > FORMAT_VERSION
        cause = "needs a newer hf-penalty-beam" if newer else "has no valid format_version"
        raise PenaltyBeamError(f"{path} {cause}.")
    if (name := stored.get("qtable")) is not None:
        if not isinstance(name, str) or Path(name).name != name:
            raise PenaltyBeamError(f"{path}: `qtable` must name a file beside the profile.")
        table = Path(hf_hub_download(repository, name)) if repository else path.parent / name
        if not table.is_file():
            raise PenaltyBeamError(f"{path} needs its Q-table {name} beside it.")
        _check_size(table, MAX_QTABLE_BYTES)
        stored["qtable"] = QTable.load(table)
    try:
        return _adapter().validate_python(_EARLIER.get(version, {}) | stored)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        raise PenaltyBeamError(f"{path}: `{setting}`: {first['msg']}.") from error


def _check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise PenaltyBeamError(f"{path} is larger than the limit of {limit >> 20:,} MiB.")
