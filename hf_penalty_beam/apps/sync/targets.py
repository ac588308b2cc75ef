"""Which files a project has, and where the translation of each goes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from ...formats.registry import FORMATS, format_of
from ...utils.errors import PenaltyBeamError
from .config import CONFIG_NAME, Config, Files, mistake

LOCK_NAME = "penalty-beam.lock"
_WILDCARD = re.compile(r"(\*\*/|\*)")
# As in a shell, a wildcard matches nothing hidden.
_MATCHES = {"**/": r"((?:(?!\.|node_modules/)[^/]+/)*)", "*": r"((?!(?<![^/])\.)[^/]*)"}


class Name(NamedTuple):
    """What the lock calls a translation."""

    path: str
    language: str
    column: str = ""


class Target(NamedTuple):
    """The translation of one source into one language. Paths are relative to the project."""

    path: str
    language: str
    source: str
    format: str
    column: str | None = None
    into: str = "translation"

    @property
    def name(self) -> Name:
        return Name(self.path, self.language, self.column or "")


class Rule:
    """An entry of `files`. The target's wildcards stand for what the source's have matched."""

    def __init__(self, files: Files, key: str, languages: list[str]) -> None:
        self.files, self.key = files, key
        self.names = {language: files.names.get(language, language) for language in languages}
        self.source = _relative(files.source, f"{key}.source")
        self.targets = {
            language: _relative(files.target.replace("{lang}", name), f"{key}.target")
            for language, name in self.names.items()
        }
        self._matches = _regex(self.source)
        self.excluded = [_regex(_relative(each, f"{key}.exclude")) for each in files.exclude]
        self.outputs = [_regex(each) for each in self.targets.values() if each != self.source]
        for target in self.targets.values():
            if unknown := re.search(r"\{[^/]*\}", target):
                raise mistake(f"{key}.target", f"has {unknown[0]}, and only {{lang}} is known")
            if _WILDCARD.findall(target) != _WILDCARD.findall(self.source):
                raise mistake(f"{key}.target", "needs the same `*` and `**` as its source")

    def sources(self, root: Path) -> Iterator[str]:
        fixed = _WILDCARD.split(self.source)[0]
        if fixed == self.source:
            yield from [fixed] * (root / fixed).is_file()
            return
        for folder, folders, names in os.walk(root / fixed.rpartition("/")[0]):
            folders[:] = [name for name in folders if name not in (".git", "node_modules")]
            relative = Path(folder).relative_to(root)
            yield from filter(self.has, ((relative / name).as_posix() for name in names))

    def has(self, source: str) -> bool:
        is_excluded = any(each.fullmatch(source) for each in self.excluded)
        return bool(self._matches.fullmatch(source)) and not is_excluded

    def target(self, source: str, language: str) -> Target:
        found = self._matches.fullmatch(source)
        assert found
        matched, files = iter(found.groups()), self.files
        path = _WILDCARD.sub(lambda _: next(matched), self.targets[language])
        try:
            format = format_of(source, files.format, files.column)
        except PenaltyBeamError as error:
            said = str(error).replace("--format", "`format`").rstrip(".")
            raise mistake(
                f"{self.key}.{'format' if files.format else 'source'}", f"is wrong: {said}"
            ) from None
        if FORMATS[format].multilingual != (path == source):
            cure = (
                "differ from the source"
                if path == source
                else "be the source, which holds every language"
            )
            raise mistake(f"{self.key}.target", f"must {cure}")
        if bool(files.column) != (format in ("csv", "tsv", "jsonl")):
            raise mistake(f"{self.key}.column", "is needed for a table, and for nothing else")
        into = files.into.replace("{lang}", self.names[language])
        return Target(path, language, source, format, files.column, into)


class Targets:
    """`translations` are the files that the lock knows as such. None is ever taken for a source."""

    def __init__(self, root: Path, config: Config, translations: set[str]) -> None:
        self.root = root
        self.rules = [
            Rule(each, f"files[{n}]", config.to) for n, each in enumerate(config.files, 1)
        ]
        self._keys: dict[Target, str] = {}  # Of the rule that gives each.
        outputs = [output for rule in self.rules for output in rule.outputs]
        for rule in self.rules:
            sources = [
                source
                for source in sorted(rule.sources(root))
                if source == rule.source  # Named outright, as `en/a.md` is beside `{lang}/*.md`.
                or not (source in translations or any(each.fullmatch(source) for each in outputs))
            ]
            if not sources:  # Or a mistyped path would remove every translation.
                raise mistake(f"{rule.key}.source", f"matches no file: {rule.source}")
            for target in (rule.target(source, to) for source in sources for to in config.to):
                self._keys.setdefault(target, rule.key)
        self._check()
        self.all = list(self._keys)

    def _check(self) -> None:
        """Links are followed, so that no name leads out of the project or to a file with another job."""
        keys = {target.source: key for target, key in self._keys.items()}
        sources = {self.inside(name, f"{key}.source") for name, key in keys.items()}
        own = {self.root / CONFIG_NAME, self.root / LOCK_NAME}
        seen: dict[tuple[Path, str], Target] = {}
        for target, key in self._keys.items():
            path, is_shared = (
                self.inside(target.path, f"{key}.target"),
                target.path == target.source,
            )
            if path in own or (path in sources and not is_shared):
                raise mistake(f"{key}.target", f"would write over {target.path}")
            other = seen.setdefault((path, target.into if is_shared else ""), target)
            if other != target:
                raise mistake(
                    f"{key}.target",
                    f"gives {target.path} to both {other.source} in {other.language} and "
                    f"{target.source} in {target.language}. Tell them apart with {{lang}}",
                )

    def inside(self, name: str, key: str) -> Path:
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root) or ".git" in path.relative_to(self.root).parts:
            raise mistake(key, f"leads outside the project's own files, through {name}")
        return path

    def former(self, name: Name, source: str) -> Target | None:
        """The target of a source that is gone, if a rule would have given it this name."""
        path, language, _ = name
        for rule in () if os.path.lexists(self.root / source) else self.rules:
            if language in rule.targets and rule.has(source) and path != source:
                target = rule.target(source, language)
                if target.name == name:
                    self.inside(path, f"{rule.key}.target")
                    return target
        return None


def _relative(pattern: str, key: str) -> str:
    path = PurePosixPath(pattern)
    if PureWindowsPath(pattern).anchor or ".." in PureWindowsPath(pattern).parts:
        raise mistake(key, f"leads outside the project: {pattern}")
    # `docs/**` means every file below.
    return str(path / "*" if path.name == "**" else path)


def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(
        "".join(_MATCHES.get(part, re.escape(part)) for part in _WILDCARD.split(pattern))
    )
