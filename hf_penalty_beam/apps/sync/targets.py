"""Find a project's source files, and the path of each one's translation into each language."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

import regex

from ...formats.registry import FORMATS, TABLE_FORMATS, format_of
from ...utils.errors import PenaltyBeamError
from .config import CONFIG_NAME, FileRuleConfig, ProjectConfig, config_error, resolve_inside

LOCK_NAME = "penalty-beam.lock"
_WILDCARD = re.compile(r"(\*\*/|\*)")
# As in a shell, a wildcard matches nothing hidden.
_WILDCARD_PATTERNS = {"**/": r"((?:(?!\.|node_modules/)[^/]+/)*)", "*": r"((?!(?<![^/])\.)[^/]*)"}


class RecordKey(NamedTuple):
    """Identifies a translation in the lock. One file may hold several languages or columns."""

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
    into: str = "translation"  # In a table, the column that gets the translation of `column`.

    @property
    def record_key(self) -> RecordKey:
        return RecordKey(self.path, self.language, self.column or "")

    @property
    def has_keys(self) -> bool:
        return FORMATS[self.format].has_merge

    @property
    def is_own_source(self) -> bool:
        """Whether one file holds both the source and the translation, as a table does."""
        return self.path == self.source


class FileRule:
    """Applies a `[[files]]` table. The target's wildcards stand for what the source's wildcards matched."""

    def __init__(self, files: FileRuleConfig, key: str, languages: list[str]) -> None:
        self.files, self.key = files, key  # The key is for errors, such as `files[1]`.
        self.names = {language: files.names.get(language, language) for language in languages}
        self.source = _relative(files.source, f"{key}.source")
        self.targets = {
            language: _relative(files.target.replace("{lang}", name), f"{key}.target")
            for language, name in self.names.items()
        }
        self._source_pattern = _glob_regex(self.source)
        self.excluded = [_glob_regex(_relative(each, f"{key}.exclude")) for each in files.exclude]
        self.outputs = [_glob_regex(each) for each in self.targets.values() if each != self.source]
        for target in self.targets.values():
            if unknown := re.search(r"\{[^/]*\}", target):
                raise config_error(f"{key}.target", f"has {unknown[0]}, and only {{lang}} is known")
            if _WILDCARD.findall(target) != _WILDCARD.findall(self.source):
                raise config_error(f"{key}.target", "needs the same `*` and `**` as its source")

    def find_sources(self, root: Path) -> Iterator[str]:
        """To skip a folder in silence would be to take its sources for deleted."""
        fixed = _WILDCARD.split(self.source)[0]
        if fixed == self.source:
            yield from [fixed] if _exists(root / fixed) and (root / fixed).is_file() else ()
            return
        top = root / fixed.rpartition("/")[0]
        for folder, folders, names in os.walk(top, onerror=_refuse_unreadable):
            prefix = f"{Path(folder).relative_to(root).as_posix()}/".removeprefix("./")
            yield from filter(self.covers, (prefix + name for name in names))
            folders[:] = [name for name in folders if self._may_cover(f"{prefix}{name}/")]
            for link in filter(Path.is_symlink, (Path(folder, name) for name in folders)):
                if any(self.covers(path.relative_to(root).as_posix()) for path in link.rglob("*")):
                    raise config_error(
                        f"{self.key}.source",
                        f"matches files in {prefix}{link.name}, which is a link to a folder. "
                        "Name the real folder, or list the link under `exclude`",
                    )

    def _may_cover(self, folder: str) -> bool:
        """Whether a source can be in the folder. An `exclude` that matches any name there rules it out."""
        is_excluded = any(each.fullmatch(f"{folder}\0/\0") for each in self.excluded)
        return bool(self._source_pattern.fullmatch(folder, partial=True)) and not is_excluded

    def covers(self, source: str) -> bool:
        is_excluded = any(each.fullmatch(source) for each in self.excluded)
        return bool(self._source_pattern.fullmatch(source)) and not is_excluded

    def target_for(self, source: str, language: str) -> Target:
        found = self._source_pattern.fullmatch(source)
        assert found
        matched, files = iter(found.groups()), self.files
        path = _WILDCARD.sub(lambda _: next(matched), self.targets[language])
        try:
            format = format_of(source, files.format, files.column)
        except PenaltyBeamError as error:
            reason = str(error).replace("--format", "`format`").rstrip(".")
            key = "format" if files.format else "source"
            raise config_error(f"{self.key}.{key}", f"is wrong: {reason}") from None
        if FORMATS[format].multilingual != (path == source):
            same, other = "be the source, which holds every language", "differ from the source"
            raise config_error(f"{self.key}.target", f"must {other if path == source else same}")
        if bool(files.column) != (format in TABLE_FORMATS):
            raise config_error(f"{self.key}.column", "is needed for a table, and for nothing else")
        into = files.into.replace("{lang}", self.names[language])
        return Target(path, language, source, format, files.column, into)


class ProjectTargets:
    """Every target of a project. `translations` are the lock's translated files, which are never sources."""

    def __init__(self, root: Path, config: ProjectConfig, translations: set[str]) -> None:
        self.root, tables = root, enumerate(config.files, 1)
        self.rules = [FileRule(files, f"files[{n}]", config.to) for n, files in tables]
        self._rule_keys: dict[Target, str] = {}  # The key of the rule that made each target.
        outputs = [output for rule in self.rules for output in rule.outputs]
        for rule in self.rules:
            sources = [
                source
                for source in sorted(rule.find_sources(root))
                if source == rule.source  # A path with no wildcard is always a source.
                or not (source in translations or any(each.fullmatch(source) for each in outputs))
            ]
            if not sources:  # Otherwise a mistyped path would remove every translation.
                raise config_error(f"{rule.key}.source", f"matches no file: {rule.source}")
            for target in (rule.target_for(source, to) for source in sources for to in config.to):
                self._rule_keys.setdefault(target, rule.key)
        self._check_paths()
        self.all = list(self._rule_keys)

    def _check_paths(self) -> None:
        """Refuse a path that leaves the project or would overwrite another of its files, even by a link."""
        keys = {target.source: key for target, key in self._rule_keys.items()}
        sources = {resolve_inside(self.root, name, f"{key}.source") for name, key in keys.items()}
        reserved = {self.root / CONFIG_NAME, resolve_inside(self.root, LOCK_NAME, "files")}
        seen: dict[tuple[Path, str], Target] = {}
        for target, key in self._rule_keys.items():
            path = resolve_inside(self.root, target.path, f"{key}.target")
            _exists(path)  # Raises if its folder cannot be read.
            if path in reserved or (path in sources and not target.is_own_source):
                raise config_error(f"{key}.target", f"would write over {target.path}")
            other = seen.setdefault((path, target.into if target.is_own_source else ""), target)
            if other != target:
                raise config_error(
                    f"{key}.target",
                    f"gives {target.path} to both {other.source} in {other.language} and "
                    f"{target.source} in {target.language}. Tell them apart with {{lang}}",
                )

    def orphan(self, record_key: RecordKey, source: str) -> Target | None:
        """The target of a deleted source. A rule must give it, so that a lock cannot get any file removed."""
        if _exists(self.root / source):
            return None
        path, language, _ = record_key
        for rule in self.rules:
            if language in rule.targets and rule.covers(source) and path != source:
                target = rule.target_for(source, language)
                if target.record_key == record_key:
                    resolve_inside(self.root, path, f"{rule.key}.target")
                    for folder in (self.root / each for each in PurePosixPath(source).parents):
                        if folder.is_symlink() and not folder.exists():
                            raise PenaltyBeamError(f"{folder} is a link that leads nowhere.")
                    return target
        return None


def _refuse_unreadable(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise PenaltyBeamError(f"{error.filename} cannot be read: {error.strerror}.")


def _exists(path: Path) -> bool:
    """Unlike `os.path.lexists`, this does not take a file in an unreadable folder for deleted."""
    try:
        return bool(path.lstat())
    except OSError as error:
        _refuse_unreadable(error)
        return False


def _relative(pattern: str, key: str) -> str:
    """The pattern, normalized. It must be relative, and stay inside the project."""
    path = PurePosixPath(pattern)
    if PureWindowsPath(pattern).anchor or ".." in PureWindowsPath(pattern).parts:
        raise config_error(key, f"leads outside the project: {pattern}")
    # `docs/**` means every file below.
    return str(path / "*" if path.name == "**" else path)


def _glob_regex(pattern: str) -> regex.Pattern[str]:
    parts = (_WILDCARD_PATTERNS.get(part, re.escape(part)) for part in _WILDCARD.split(pattern))
    return regex.compile("".join(parts))
