"""Open a project: read each of its files, compare it with the lock, and follow those that have moved."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ...formats.registry import FORMATS, check_not_binary
from ...text.message import Message
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import parse_language
from ...utils.overwriting import FileSnapshot
from ...utils.reading import TextFile
from .config import config_path, read_config, resolve_inside
from .entries import LockEntry, LockRecord, text_digest
from .faults import ViolatesGlossary, glossary_check
from .keyed_plan import KeyedPlan
from .lock import Lock
from .moves import find_moves
from .pages.plan import PagePlan
from .plan import Correction, Plan
from .problems import Problem
from .reuse import reuse_translations
from .rules import Rules
from .targets import ProjectTargets, RecordKey, Target


@dataclass
class PlannedFile:
    """A translated file and its plan. If it has no `plan` it is left alone, and `failure` says why."""

    target: Target
    on_disk: FileSnapshot  # The file as it was when it was read.
    plan: Plan | None = None
    failure: Problem | None = None
    original_text: str | None = None
    encoded_like: TextFile | None = None  # The file whose encoding to write it in.
    source_deleted: bool = False
    renamed_to: Target | None = None  # If the deleted source only has a new name.
    moved_from: RecordKey | None = None  # Where the lock has its record, if that is elsewhere.

    @property
    def needs_writing(self) -> bool:
        has_changes = self.plan and (self.plan.changes_file or self.plan.applied_ids)
        return bool(has_changes or (self.plan and (self.source_deleted or not self.on_disk.digest)))

    def messages(self) -> list[Message]:
        return self.plan.messages_to_translate() if self.plan else []

    def changes(self) -> list[Problem]:
        """What is missing, out of date or unmatched."""
        path, source = self.target.path, self.target.source
        if self.failure or not self.plan:
            return []
        if self.source_deleted:
            status = f"is now {self.renamed_to.source}" if self.renamed_to else "is gone"
            return [Problem(path, 1, "stale", f"Its source, {source}, {status}.")]
        if self.on_disk.digest is None:
            return [Problem(source, 1, "missing", f"{path} does not exist.")]
        # The same problem on consecutive lines is reported once.
        problems = sorted(self.plan.problems)
        pairs = zip([None, *problems], problems, strict=False)
        return [each for above, each in pairs if above != each._replace(line=each.line - 1)]


def plans_of(files: Iterable[PlannedFile]) -> list[Plan]:
    return [file.plan for file in files if file.plan]


def read_file(root: Path, name: str, format: str, encoding: str | None) -> tuple[TextFile, str]:
    if not (root / name).is_file():
        raise PenaltyBeamError(f"{name} is not a file.")
    file = TextFile(root / name, encoding, FORMATS[format].declaration, name)
    check_not_binary(file)
    if "<<<<<<<" in (text := file.text()) and (found := re.search(r"(?m)^<{7}(?: .*)?\r?$", text)):
        line = text.count("\n", 0, found.start()) + 1
        raise PenaltyBeamError(f"{name}, line {line}: a merge conflict begins. Resolve it.")
    return file, text


def new_plan(target: Target, source_text: str, target_text: str | None, rules: Rules) -> Plan:
    return (KeyedPlan if target.has_keys else PagePlan)(target, source_text, target_text, rules)


def problem_from_error(target: Target, error: Exception) -> Problem:
    """A problem at the file and the line that the error's message names."""
    message = str(error)
    path = target.source if message.startswith(target.source) else target.path
    line = message.removeprefix(f"{path}, line ").partition(":")[0]
    return Problem(path, int(line) if line.isdecimal() else 1, "broken", message)


class Project:
    """A `penalty-beam.toml`, with its lock and the files that it names."""

    def __init__(self, location: StrPath) -> None:
        path = config_path(location)
        self.config, self.root = read_config(path), path.parent.resolve()
        self.lock = Lock(self.root)
        records = self.lock.records
        translations = {key.path for key in records if key.path != records[key].source_path}
        self.targets = ProjectTargets(self.root, self.config, translations)
        self.corrections: Mapping[tuple[str, str], Mapping[str, Correction]] = {}
        self.suggests = self.enforces_glossary = False  # Only `sync` sets these.
        self.glossary_digest = cache(self._glossary_digest)
        self._glossary_check = cache(self.glossary_check)
        self._unapproved = cache(self._unapproved_texts)

    def select_languages(self, requested: Sequence[str]) -> list[str]:
        """The requested languages in the configuration's order, or all if none is requested."""
        if unknown := set(requested) - set(self.config.to):
            raise PenaltyBeamError(
                f"The project is translated into {', '.join(self.config.to)}, not {min(unknown)}."
            )
        return [language for language in self.config.to if language in requested or not requested]

    def plan_files(self, language: str, only: Iterable[Target] | None = None) -> list[PlannedFile]:
        """Plan the translations into a language, and then the *orphans*: those whose source is deleted."""
        candidates = self.targets.all if only is None else only
        targets = [each for each in candidates if each.language == language]
        current = {each.record_key for each in self.targets.all}
        strays = {
            key: record
            for key, record in self.lock.records.items()
            if key not in current and self._is_translated(key) and self._is_spelling(key, language)
        }
        orphans = [
            orphan
            for key, record in strays.items()
            if only is None and key.language == language
            if (orphan := self.targets.orphan(key, record.source_path))
        ]
        new = [each for each in targets if strays and not self._is_translated(each.record_key)]
        moved_from = find_moves(self.root, strays, new) if new else {}
        moved_to = {old: target for target, old in moved_from.items()}
        files = [self.plan_file(each, moved_from.get(each)) for each in targets]
        files += [self._plan_orphan(each, moved_to.get(each.record_key)) for each in orphans]
        reuse_translations(plans_of(files), donors=plans_of(files))
        return files

    def _is_translated(self, key: RecordKey) -> bool:
        record = self.lock.records.get(key)
        return record is not None and any(entry.target for entry in record.entries)

    def _is_spelling(self, key: RecordKey, language: str) -> bool:
        """Whether the record is of this language, or of a spelling of it that is no longer in use."""
        if key.language in self.config.to:
            return key.language == language
        return parse_language(key.language) == parse_language(language)

    def plan_file(self, target: Target, moved_from: RecordKey | None = None) -> PlannedFile:
        file = PlannedFile(target, FileSnapshot(self.root / target.path), moved_from=moved_from)
        record = self.lock.records.get(moved_from or target.record_key)
        paths = [each.path for each in (target, moved_from) if each]
        try:
            file.encoded_like, source = self._read(target.source, target.format)
            if existing := next((path for path in paths if (self.root / path).exists()), None):
                if existing != target.path:  # Only the lock names it.
                    resolve_inside(self.root, existing, "files")
                file.encoded_like, file.original_text = self._read(existing, target.format)
            text = file.original_text if existing else (record and record.removed_text) or None
            plan = new_plan(target, source, text, self.rules_for(target.language, record))
            plan.compare(record, self.corrections.get((target.path, target.language), {}))
            file.plan = plan
        except (PenaltyBeamError, PermissionError) as error:
            file.failure = problem_from_error(target, error)
        return file

    def rules_for(self, language: str, record: LockRecord | None = None) -> Rules:
        options, entries = self.config.options_for(language), record.entries if record else []
        is_adopting = not any(entry.target for entry in entries)
        glossary = self.glossary_digest(language) if self.enforces_glossary else ""
        has_new_glossary = record and glossary not in ("", record.glossary_digest)
        return Rules(
            self.config.source_lang,
            language,
            options.keep,
            options.replace_stale,
            self.suggests,
            (lambda *texts: self._glossary_check(language)(*texts)) if has_new_glossary else None,
            partial(self._unapproved, language),
            is_adopting,
            [text for entry in entries for text in entry.earlier_texts] if is_adopting else (),
        )

    def glossary_check(self, language: str, *others: StrPath) -> ViolatesGlossary:
        config = self.config
        paths = [*others, *(self.root / name for name in config.options_for(language).glossary)]
        return glossary_check(paths, config.source_lang, language, config.encoding)

    def _glossary_digest(self, language: str) -> str:
        names = self.config.options_for(language).glossary
        text = "".join((self.root / name).read_text("utf-8", "replace") for name in names)
        return text_digest(text) if names else ""

    def _unapproved_texts(self, language: str) -> dict[tuple[str, str], LockEntry]:
        """What the lock knows to be unapproved or stale, by the digests of a source and its translation."""
        known, code = {}, parse_language(language)
        for key, record in self.lock.records.items():
            for entry in record.entries if parse_language(key.language) == code else ():
                for digest, author, source in entry.earlier_texts:
                    if author in ("model", "memory"):
                        known[source, digest] = LockEntry(author=author)
                if entry.source and entry.target and (entry.author != "person" or entry.is_stale):
                    known[entry.source.digest, entry.target.digest] = entry
        return known

    def _plan_orphan(self, target: Target, renamed_to: Target | None) -> PlannedFile:
        """The file will be removed. Its plan serves only to find what people wrote in it."""
        on_disk = FileSnapshot(self.root / target.path)
        file = PlannedFile(target, on_disk, source_deleted=True, renamed_to=renamed_to)
        record = self.lock.records[target.record_key]
        plan = new_plan(target, "", None, Rules(None, target.language))
        try:
            plan.entries = record.entries
            if on_disk.digest:
                _, plan.target_text = self._read(target.path, target.format)
                plan.read_translation(record)
            plan.outdated, file.plan = [] if renamed_to else plan.entries, plan
        except (PenaltyBeamError, PermissionError) as error:
            file.failure = problem_from_error(target, error)
        return file

    def _read(self, name: str, format: str) -> tuple[TextFile, str]:
        return read_file(self.root, name, format, self.config.encoding)
