"""A project's files, each read and compared with the lock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...formats.registry import FORMATS
from ...formats.signatures import check_not_binary
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.overwriting import Watched
from ...utils.reading import TextFile
from .config import config_path, read_config
from .entries import Earlier, Entry, Record
from .keyed_plan import KeyedPlan
from .lock import Lock
from .matching import closest, similarity
from .pages.plan import PagePlan, Unmatched, source_of
from .plan import Correction, Plan, Problem, is_heading
from .targets import Target, Targets

_RENAMED = 0.6  # The similarity at which a new source is taken for one that is gone.


@dataclass
class File:
    """A translation. If it has no `plan` it is left alone, and `refusal` says why."""

    target: Target
    watched: Watched
    plan: Plan | None = None
    refusal: Problem | None = None
    text: str | None = None
    like: TextFile | None = None  # The file whose encoding it is written in.
    is_gone: bool = False  # Its source is.
    heir: Target | None = None  # Of one whose source has been renamed.

    def problems(self) -> list[Problem]:
        """What `sync` would change."""
        path, source = self.target.path, self.target.source
        if self.refusal or not self.plan:
            return []
        if self.is_gone:
            fate = f"is now {self.heir.source}" if self.heir else "is gone"
            return [Problem(path, 1, "stale", f"Its source, {source}, {fate}.")]
        if self.watched.digest is None:
            return [Problem(source, 1, "missing", f"{path} does not exist.")]
        # A run of changed lines is one problem.
        found = sorted(self.plan.problems)
        return [
            b
            for a, b in zip([None, *found], found, strict=False)
            if a != b._replace(line=b.line - 1)
        ]


def read(root: Path, name: str, format: str, encoding: str | None) -> tuple[TextFile, str]:
    if not (root / name).is_file():
        raise PenaltyBeamError(f"{name} is not a file.")
    file = TextFile(root / name, encoding, FORMATS[format].declaration, name)
    check_not_binary(file)
    return file, file.text()


def new_plan(
    target: Target, source: str, text: str | None, language: str | None, keep: Sequence[str]
) -> Plan:
    kind = KeyedPlan if FORMATS[target.format].merges else PagePlan
    return kind(target, source, text, language, keep)


def refusal(target: Target, error: Exception) -> Problem:
    """At the file and the line that the error names."""
    said = str(error)
    path = target.source if said.startswith(target.source) else target.path
    line = said.removeprefix(f"{path}, line ").partition(":")[0]
    kind = "unmatched" if isinstance(error, Unmatched) else "broken"
    return Problem(path, int(line) if line.isdecimal() else 1, kind, said)


class Project:
    def __init__(self, location: Location) -> None:
        path = config_path(location)
        self.config, self.root = read_config(path), path.parent.resolve()
        self.lock = Lock(self.root)
        translations = {
            name.path for name, own in self.lock.records.items() if name.path != own.source
        }
        self.targets = Targets(self.root, self.config, translations)
        self.corrections: Mapping[tuple[str, str], Mapping[str, Correction]] = {}

    def languages(self, asked: Sequence[str]) -> list[str]:
        if unknown := set(asked) - set(self.config.to):
            raise PenaltyBeamError(
                f"The project is translated into {', '.join(self.config.to)}, not {min(unknown)}."
            )
        return [language for language in self.config.to if language in asked or not asked]

    def files(self, language: str, only: Iterable[Target] | None = None) -> list[File]:
        """Its translations into a language, and then those whose source is gone."""
        targets = [
            each
            for each in (self.targets.all if only is None else only)
            if each.language == language
        ]
        names = {each.name for each in self.targets.all}
        gone = [
            former
            for name, record in self.lock.records.items()
            if only is None and name.language == language and name not in names
            if self._is_live(record) and (former := self.targets.former(name, record.source))
        ]
        formers = self._renamed(gone, targets)
        heirs = {former: heir for heir, former in formers.items()}
        files = [self.open(each, formers.get(each)) for each in targets]
        files += [self._open_gone(each, heirs.get(each)) for each in gone]
        reuse(files, files)
        return files

    @staticmethod
    def _is_live(record: Record | None) -> bool:
        return record is not None and any(entry.target for entry in record.entries)

    def _renamed(self, gone: list[Target], targets: list[Target]) -> dict[Target, Target]:
        """For each target whose source has a new name, the one that it was."""
        new = [
            each for each in targets if gone and not self._is_live(self.lock.records.get(each.name))
        ]
        texts = [(self.root / each.source).read_text("utf-8", "replace") for each in new]
        olds = [self._former_source(each) for each in gone]

        def score(i: int, j: int) -> float:
            are_both_there = all((self.root / each.path).exists() for each in (gone[i], new[j]))
            return (
                0
                if gone[i].format != new[j].format or are_both_there
                else similarity(olds[i], texts[j])
            )

        groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, own in enumerate((olds, texts)):
            for place, text in enumerate(own):
                groups[text][side].append(place)
        found: dict[int, int] = {}
        for left, right in groups.values():
            found |= closest(left, right, score, _RENAMED)
        left = sorted(set(range(len(gone))) - set(found.values()))
        found |= closest(left, [j for j in range(len(new)) if j not in found], score, _RENAMED)
        return {new[j]: gone[i] for j, i in found.items()}

    def _former_source(self, target: Target) -> str:
        """A page as it was. Of keyed messages, only the words."""
        entries = self.lock.records[target.name].entries
        if FORMATS[target.format].merges:
            return " ".join(f"{each.key} {each.source.body}" for each in entries if each.source)
        return source_of(entries)

    def open(self, target: Target, former: Target | None = None) -> File:
        file = File(target, Watched(self.root / target.path))
        record = self.lock.records.get((former or target).name)
        held = next(
            (each for each in (target, former) if each and (self.root / each.path).exists()), None
        )
        try:
            file.like, source = read(self.root, target.source, target.format, self.config.encoding)
            if held:
                file.like, file.text = read(
                    self.root, held.path, target.format, self.config.encoding
                )
            keep = self.config.options(target.language).keep
            plan = new_plan(target, source, file.text, self.config.source_lang, keep)
            plan.open(record, self.corrections.get((target.path, target.language), {}))
            file.plan = plan
        except (PenaltyBeamError, PermissionError) as error:
            file.refusal = refusal(target, error)
        return file

    def _open_gone(self, target: Target, heir: Target | None) -> File:
        """Its plan only tells what people have written in it."""
        file = File(target, Watched(self.root / target.path), is_gone=True, heir=heir)
        record = self.lock.records[target.name]
        plan = new_plan(target, "", None, None, ())
        try:
            plan.entries = record.entries
            if file.watched.digest:
                _, plan.text = read(self.root, target.path, target.format, self.config.encoding)
                plan.source = (
                    plan.text if FORMATS[target.format].merges else source_of(record.entries)
                )
                plan.open(record, {})
            plan.gaps, plan.leaving, file.plan = [], plan.entries, plan
        except (PenaltyBeamError, PermissionError) as error:
            file.refusal = refusal(target, error)
        return file


def _people(files: Iterable[File]) -> Iterable[tuple[str, str, Earlier]]:
    """Each sound text of a person's, with its format and key. The more fitting come later."""
    plans = [file.plan for file in files if file.plan]
    groups: list[list[tuple[str, Entry, Earlier | None]]] = [[], [], []]
    for plan in plans:
        format = plan.target.format
        groups[0] += [(format, entry, each) for entry in plan.entries for each in entry.was]
        groups[1] += [
            (format, entry, entry.earlier) for entry in plan.entries if entry.by == "person"
        ]
        groups[2] += [(format, entry, entry.earlier) for entry in plan.leaving]
    return (
        (format, entry.key, each)
        for group in groups
        for format, entry, each in group
        if each and each.is_sound
    )


def reuse(needy: Iterable[File], files: Iterable[File]) -> None:
    """Give each gap what a person wrote for the same key and source, here or in another file."""
    gaps = [(file.target.format, gap) for file in needy if file.plan for gap in file.plan.gaps]
    known = {
        (format, key, each.source.unwrapped): each
        for format, key, each in _people(files if gaps else ())
    }
    for format, gap in gaps:
        entry = gap.entry
        # A heading's text holds an anchor, which is of one page. The memory gives it its words.
        if entry.source and not (is_heading(format, entry) or entry.context):
            gap.reused = known.get((format, entry.key, entry.source.unwrapped))


def memory_of(files: Iterable[File]) -> list[Pair]:
    """What people wrote or approved. Their earlier wording serves only a source that has no other."""
    files = list(files)
    live = [
        each.pair
        for file in files
        for entry in (file.plan.entries if file.plan else ())
        if entry.by == "person" and (each := entry.earlier) and each.is_sound
    ]
    earlier = {each.source.message: each.target.message for _, _, each in _people(files)}
    sources = {pair.source for pair in live}
    pairs = [*(Pair(*each) for each in earlier.items() if each[0] not in sources), *live]
    # A text that was left as it is would teach the model not to translate.
    return [pair for pair in pairs if pair.source != pair.target]
