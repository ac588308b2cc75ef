"""`penalty-beam.toml`: its keys, and one line for each mistake in it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import regex
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.languages import parse_language
from ...utils.limits import MAX_BEAMS
from ...utils.reading import TextFile

CONFIG_NAME = "penalty-beam.toml"
OPTIONAL_FAILURES = ("terms", "unreviewed", "unmatched")

Texts = Annotated[
    list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        populate_by_name=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class Options(_Table):
    """How one language is translated. These are options of the `translate` command."""

    model: str | None = None
    prompt: str | None = None
    profile: str | None = None
    beams: int = Field(default=4, ge=1, le=MAX_BEAMS)
    device: str | None = None
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    int8: bool = False
    glossary: Texts = []
    memory: Texts = []
    exact_only: bool = False
    columns: list[str] | None = None
    keep: Texts = []

    @property
    def weights(self) -> tuple[str, ...]:
        """Languages that agree in this share one loaded model."""
        return tuple(map(str, (self.model, self.device, self.dtype, self.int8)))

    @property
    def order(self) -> tuple:
        """In this order, languages need the fewest loads."""
        return self.weights, self.prompt is not None, self.profile is not None


class Files(_Table):
    source: str
    target: str
    exclude: Texts = []
    names: dict[str, str] = {}  # How these paths spell a language.
    format: str | None = None
    column: str | None = None
    into: str = "{lang}"


class Config(Options):
    source_lang: str = Field(alias="from")
    to: Texts = Field(min_length=1)
    files: list[Files] = Field(min_length=1)
    languages: dict[str, Options] = {}
    encoding: str | None = None
    review: str | None = None
    fail_on: Texts = []

    def options(self, language: str) -> Options:
        own = self.languages.get(language, Options())
        return self.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})


def config_path(location: Location) -> Path:
    return Path(location, CONFIG_NAME) if Path(location).is_dir() else Path(location)


def mistake(key: str, reason: str) -> PenaltyBeamError:
    return PenaltyBeamError(f"{CONFIG_NAME}: `{key}` {reason}.")


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise PenaltyBeamError(
            f"There is no {path}. It names a project's model, languages and files."
        )
    try:
        config = Config.model_validate(tomllib.loads(TextFile(path).text()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PenaltyBeamError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        # A misspelled key is also a missing one, and the first says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explained(first) from None
    _check_languages(config)
    for where, options in {"": config, **config.languages}.items():
        _check_options(f"languages.{where}." * bool(where), options, path.parent)
    if unknown := set(config.fail_on) - set(OPTIONAL_FAILURES):
        raise mistake("fail-on", f"takes {', '.join(OPTIONAL_FAILURES)}, not {min(unknown)}")
    return config


def _explained(error: Any) -> PenaltyBeamError:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    reasons = {"extra_forbidden": "is not a key here", "missing": "is missing"}
    return mistake(key[1:], reasons.get(error["type"], f"is wrong: {error['msg']}"))


def _check_languages(config: Config) -> None:
    for key, languages in {"from": [config.source_lang], "to": config.to}.items():
        for language in languages:
            if not (re.fullmatch(r"[\w@ -]+", language) and parse_language(language)):
                raise mistake(key, f"has {language!r}, which is not a language")
    if len({config.source_lang, *config.to}) <= len(config.to):
        raise mistake("to", "has a language twice, or the source's own")
    tables = {f"files[{n}].names": files.names for n, files in enumerate(config.files, 1)}
    for key, table in ({"languages": config.languages} | tables).items():
        if unknown := table.keys() - config.to:
            raise mistake(f"{key}.{min(unknown)}", "is not one of the languages of `to`")


def _check_options(prefix: str, options: Options, root: Path) -> None:
    for key in ("glossary", "memory"):
        for name in getattr(options, key):
            if not (root / name).is_file():
                raise mistake(prefix + key, f"names {name}, which does not exist")
    for pattern in options.keep:
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise mistake(
                f"{prefix}keep", f"has {pattern!r}, which is no pattern: {error}"
            ) from None
