"""Read and validate `penalty-beam.toml`. Each error is one line that names the key."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import regex
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import parse_language
from ...utils.limits import MAX_BEAMS
from ...utils.reading import TextFile
from .problems import OPTIONAL_FAILURES

CONFIG_NAME = "penalty-beam.toml"

OneOrMoreStrings = Annotated[
    list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class _TomlTable(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        frozen=True,
        populate_by_name=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class LanguageOptions(_TomlTable):
    """How one language is translated. All but the last are options of the `translate` command."""

    model: str | None = None
    endpoint: str | None = None
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout: float = Field(default=120, gt=0, le=86400)
    prompt: str | list[dict[str, str]] | None = None
    instructions: str | None = None
    profile: str | None = None
    beams: int = Field(default=4, ge=1, le=MAX_BEAMS)
    device: str | None = None
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    int8: bool = False
    glossary: OneOrMoreStrings = []
    memory: OneOrMoreStrings = []
    exact_only: bool = False
    columns: list[str] | None = None
    keep: OneOrMoreStrings = []
    replace_stale: bool = False  # Translate again where the source of a person's text has changed.

    @property
    def weights_key(self) -> tuple[str, ...]:
        """Languages with the same key share one loaded model."""
        remote = self.endpoint, self.concurrency, self.timeout
        return tuple(map(str, (self.model, self.device, self.dtype, self.int8, *remote)))

    @property
    def load_order(self) -> tuple:
        """Sorting languages by this gives the fewest model loads."""
        return self.weights_key, self.prompt is not None, self.profile is not None


class FileRuleConfig(_TomlTable):
    """One `[[files]]` table."""

    source: str
    target: str
    exclude: OneOrMoreStrings = []
    names: dict[str, str] = {}  # What `{lang}` stands for, where it is not the language's own tag.
    format: str | None = None
    column: str | None = None
    into: str = "{lang}"


class ProjectConfig(LanguageOptions):
    """The whole file. Its own options are the defaults for every language."""

    source_lang: str = Field(alias="from")
    to: OneOrMoreStrings = Field(min_length=1)
    files: list[FileRuleConfig] = Field(min_length=1)
    languages: dict[str, LanguageOptions] = {}
    encoding: str | None = None
    review: str | None = None
    fail_on: OneOrMoreStrings = []

    def options_for(self, language: str) -> LanguageOptions:
        table = self.languages.get(language, LanguageOptions())
        return self.model_copy(update={key: getattr(table, key) for key in table.model_fields_set})


def config_path(location: StrPath) -> Path:
    return Path(location, CONFIG_NAME) if Path(location).is_dir() else Path(location)


def config_error(key: str, reason: str) -> PenaltyBeamError:
    return PenaltyBeamError(f"{CONFIG_NAME}: `{key}` {reason}.")


def resolve_inside(root: Path, name: str, key: str) -> Path:
    """The real path of `name`, which must be in the project and outside `.git`."""
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
        raise config_error(key, f"leads outside the project's own files, through {name}")
    return path


def read_config(path: Path) -> ProjectConfig:
    if not path.is_file():
        raise PenaltyBeamError(
            f"There is no {path}. It names a project's model, languages and files."
        )
    try:
        config = ProjectConfig.model_validate(tomllib.loads(TextFile(path).text()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PenaltyBeamError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        # A misspelled key is reported as both unknown and missing. The first is more helpful.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = "".join(f"[{n + 1}]" if isinstance(n, int) else f".{n}" for n in first["loc"])
        reasons = {"extra_forbidden": "is not a key here", "missing": "is missing"}
        reason = reasons.get(first["type"], f"is wrong: {first['msg']}")
        raise config_error(key[1:], reason) from None
    _check_languages(config)
    _check_options("", config, path.parent)
    for language, options in config.languages.items():
        _check_options(f"languages.{language}.", options, path.parent)
    if unknown := set(config.fail_on) - set(OPTIONAL_FAILURES):
        raise config_error("fail-on", f"takes {', '.join(OPTIONAL_FAILURES)}, not {min(unknown)}")
    return config


def _check_languages(config: ProjectConfig) -> None:
    for key, languages in {"from": [config.source_lang], "to": config.to}.items():
        for language in languages:
            if not (re.fullmatch(r"[\w@ -]+", language) and parse_language(language)):
                raise config_error(key, f"has {language!r}, which is not a language")
    if len({config.source_lang, *config.to}) <= len(config.to):
        raise config_error("to", "has a language twice, or the source's own")
    tables = {f"files[{n}].names": files.names for n, files in enumerate(config.files, 1)}
    for key, table in ({"languages": config.languages} | tables).items():
        if unknown := table.keys() - config.to:
            raise config_error(f"{key}.{min(unknown)}", "is not one of the languages of `to`")


def _check_options(prefix: str, options: LanguageOptions, root: Path) -> None:
    for key in ("glossary", "memory"):
        for name in getattr(options, key):
            if not resolve_inside(root.resolve(), name, prefix + key).is_file():
                raise config_error(prefix + key, f"names {name}, which does not exist")
    for pattern in options.keep:
        try:
            regex.compile(pattern)
        except regex.error as error:
            reason = f"has {pattern!r}, which is no pattern: {error}"
            raise config_error(f"{prefix}keep", reason) from None
