"""Open a project: read each of its files, compare it with the lock, and detect renamed sources."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...formats.binary_files import check_not_binary
from ...formats.registry import FORMATS
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.overwriting import FileSnapshot
from ...utils.reading import TextFile
from .config import config_path, read_config
from .keyed_plan import KeyedPlan
from .lock import Lock
from .matching import match_greedily, word_similarity
from .pages.plan import PagePlan, UnmatchedPageError, join_sources
from .plan import Correction, Plan
from .problems import Problem
from .reuse import reuse_translations
from .targets import ProjectTargets, RecordKey, Target

_MIN_RENAME_SIMILARITY = 0.6  # At which a new source file counts as a deleted one, renamed.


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

    def changes(self) -> list[Problem]:
        """What `sync` would change."""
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
    return file, file.text()


def plan_class(target: Target) -> type[KeyedPlan | PagePlan]:
    return KeyedPlan if FORMATS[target.format].has_merge else PagePlan


def problem_from_error(target: Target, error: Exception) -> Problem:
    """A problem at the file and the line that the error's message names."""
    message = str(error)
    path = target.source if message.startswith(target.source) else target.path
    line = message.removeprefix(f"{path}, line ").partition(":")[0]
    kind = "unmatched" if isinstance(error, UnmatchedPageError) else "broken"
    return Problem(path, int(line) if line.isdecimal() else 1, kind, message)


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
        orphans = [
            orphan
            for key, record in self.lock.records.items()
            if only is None and key.language == language and key not in current
            if self._is_translated(key) and (orphan := self.targets.orphan(key, record.source_path))
        ]
        renamed_from = self._find_renames(orphans, targets)
        renamed_to = {old: new for new, old in renamed_from.items()}
        files = [self.plan_file(each, renamed_from.get(each)) for each in targets]
        files += [self._plan_orphan(each, renamed_to.get(each)) for each in orphans]
        reuse_translations(plans_of(files), donors=plans_of(files))
        return files

    def _is_translated(self, key: RecordKey) -> bool:
        record = self.lock.records.get(key)
        return record is not None and any(entry.target for entry in record.entries)

    def _find_renames(self, orphans: list[Target], targets: list[Target]) -> dict[Target, Target]:
        """Map each new target whose source was only renamed to the orphan that has its translation."""
        if not orphans:
            return {}
        new = [each for each in targets if not self._is_translated(each.record_key)]
        new_texts = [(self.root / each.source).read_text("utf-8", "replace") for each in new]
        old_texts = [self._locked_source(each) for each in orphans]

        def score(i: int, j: int) -> float:
            both_exist = all((self.root / each.path).exists() for each in (orphans[i], new[j]))
            if both_exist or orphans[i].format != new[j].format:
                return 0
            return word_similarity(old_texts[i], new_texts[j])

        # Identical sources are matched first, which leaves few pairs to score.
        by_text: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, texts in enumerate((old_texts, new_texts)):
            for index, text in enumerate(texts):
                by_text[text][side].append(index)
        matches: dict[int, int] = {}
        for olds, news in by_text.values():
            matches |= match_greedily(olds, news, score, _MIN_RENAME_SIMILARITY)
        olds = sorted(set(range(len(orphans))) - set(matches.values()))
        news = [j for j in range(len(new)) if j not in matches]
        matches |= match_greedily(olds, news, score, _MIN_RENAME_SIMILARITY)
        return {new[j]: orphans[i] for j, i in matches.items()}

    def _locked_source(self, target: Target) -> str:
        """The source as the lock has it: a whole page, or just the keys and texts of keyed messages."""
        entries = self.lock.records[target.record_key].entries
        if FORMATS[target.format].has_merge:
            return " ".join(f"{each.key} {each.source.body}" for each in entries if each.source)
        return join_sources(entries)

    def plan_file(self, target: Target, renamed_from: Target | None = None) -> PlannedFile:
        file = PlannedFile(target, FileSnapshot(self.root / target.path))
        record = self.lock.records.get((renamed_from or target).record_key)
        paths = [each.path for each in (target, renamed_from) if each]
        existing = next((path for path in paths if (self.root / path).exists()), None)
        try:
            file.encoded_like, source = self._read(target.source, target.format)
            if existing:
                file.encoded_like, file.original_text = self._read(existing, target.format)
            source_lang = self.config.source_lang
            keep = self.config.options_for(target.language).keep
            plan = plan_class(target)(target, source, file.original_text, source_lang, keep)
            plan.compare(record, self.corrections.get((target.path, target.language), {}))
            file.plan = plan
        except (PenaltyBeamError, PermissionError) as error:
            file.failure = problem_from_error(target, error)
        return file

    def _plan_orphan(self, target: Target, renamed_to: Target | None) -> PlannedFile:
        """The file will be removed. Its plan serves only to find what people wrote in it."""
        on_disk = FileSnapshot(self.root / target.path)
        file = PlannedFile(target, on_disk, source_deleted=True, renamed_to=renamed_to)
        record = self.lock.records[target.record_key]
        plan = plan_class(target)(target, "", None, None, ())
        try:
            plan.entries = record.entries
            if on_disk.digest:
                _, text = self._read(target.path, target.format)
                source = text if FORMATS[target.format].has_merge else join_sources(record.entries)
                plan.source_text, plan.target_text = source, text
                plan.compare(record, {})
            plan.pending, plan.outdated, file.plan = [], plan.entries, plan
        except (PenaltyBeamError, PermissionError) as error:
            file.failure = problem_from_error(target, error)
        return file

    def _read(self, name: str, format: str) -> tuple[TextFile, str]:
        return read_file(self.root, name, format, self.config.encoding)
