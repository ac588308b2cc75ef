"""Bring every translation of a project up to date."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ...formats.registry import FORMATS
from ...text.message import Message
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, check_writable, remove_drafts
from ...utils.outputs import check_distinct, claiming
from ...utils.overwriting import Watched, digest_of
from ...utils.progress import progress_bar
from ..files.review import PROJECT_COLUMNS, Finding, check_review_name, worst_first, write_review
from ..files.saving import saving
from .config import config_path
from .entries import Earlier, Record
from .lock import Lock
from .plan import Problem
from .project import File, Project, memory_of, refusal, reuse
from .report import Report
from .review import REPLACED, TAKEN_OUT, read_corrections, rows
from .targets import LOCK_NAME, Target

if TYPE_CHECKING:
    from ...translation.translator import Translator
    from .translators import Translators


def sync(
    config: Location = ".",
    *,
    to: Sequence[str] = (),
    dry_run: bool = False,
    review: Location | None = None,
    unreviewed: bool = False,
    apply: Location | None = None,
    overwrite: bool = False,
    translator: "Translator | None" = None,
    progress: bool = False,
) -> Report:
    """Translate what is new or changed, keep what people wrote, and record both in the lock.

    `config` is a `penalty-beam.toml`, or its folder. `to` picks some of its languages. `review` is
    a .csv or .html file for the rows that need reading; with `unreviewed`, those of earlier runs too.
    `apply` is such a CSV with a person's corrections. `overwrite` lets a review be replaced though a
    person has changed it. `translator` is used in place of the configuration's models.
    """
    path = config_path(config)
    with nullcontext() if dry_run or not path.is_file() else claiming(path.with_name(LOCK_NAME)):
        run = _Run(Project(config), [to] if isinstance(to, str) else to, apply, unreviewed)
        if dry_run:
            return run.rehearse()
        written = run.review_file(review, overwrite)
        try:
            run.translate(translator, progress)
        except BaseException:
            with suppress(OSError):  # The log then stays, for the next run.
                if run.lock.log.exists():
                    Lock(run.project.root).save()
            raise
        return run.close(written)


class _Run:
    def __init__(
        self, project: Project, to: Sequence[str], apply: Location | None, unreviewed: bool
    ) -> None:
        self.project, self.lock, self.report = project, project.lock, Report()
        self.unreviewed, self.apply = unreviewed, apply
        if apply is not None:
            project.corrections = read_corrections(apply, project.config.encoding)
        languages = sorted(
            project.languages(to), key=lambda each: project.config.options(each).order
        )
        self.files = {language: project.files(language) for language in languages}
        self.done: list[Target] = []
        self.translators: Translators | None = None
        for file in self._all():
            self.report.changes += file.problems()
            self.report.messages += len(_messages(file))
            self.report.applied += len(file.plan.applied) if file.plan else 0
            if file.refusal:
                self._leave(file.refusal)
        self.unapplied = list(self._unapplied())
        self.report.problems += self.unapplied

    def _all(self) -> Iterator[File]:
        return (file for files in self.files.values() for file in files)

    def _leave(self, problem: Problem) -> None:
        self.report.problems += [problem] * (problem not in self.report.problems)
        self.report.is_complete &= problem.kind == "unmatched"

    def _unapplied(self) -> Iterator[Problem]:
        applied = {
            (file.target.path, id) for file in self._all() if file.plan for id in file.plan.applied
        }
        for (path, _), own in self.project.corrections.items():
            for id, row in own.items():
                if (path, id) not in applied:
                    said = f"A row of {self.apply} is not applied, as its message has changed: {row.text}"
                    yield Problem(path, 1, "stale", said)

    def rehearse(self) -> Report:
        report = self.report
        report.is_dry = True
        for file in self._all():
            if file.plan and (file.problems() or file.plan.applied):
                (report.removed if file.is_gone else report.written).append(file.target.path)
        reused = {gap.reused for file in self._all() if file.plan for gap in file.plan.gaps}
        for file in self._all():
            for entry in file.plan.leaving if file.plan and not file.heir else ():
                if (earlier := entry.earlier) and earlier not in reused:
                    place = f"line {entry.line}"
                    row = Finding(place, earlier.source.body, earlier.target.body, note=TAKEN_OUT)
                    report.displaced.append(row._replace(file=file.target.path))
        return report

    def review_file(self, named: Location | None, overwrite: bool) -> Watched | None:
        """The review, if this run is to write one. It is checked before any work is done."""
        project, configured = self.project, self.project.config.review
        path = named or (configured and project.targets.inside(configured, "review"))
        if not path:
            return None
        check_review_name(path)
        check_writable(path)
        options = [project.config.options(language) for language in project.config.to]
        inputs = [name for own in options for name in (*own.glossary, *own.memory)]
        inputs += [name for each in project.targets.all for name in (each.source, each.path)]
        check_distinct([path], [project.root / name for name in inputs])
        review = Watched(path)
        is_unlisted = any(
            e.is_unlisted for file in self._all() if file.plan for e in file.plan.entries
        )
        has_news = self.report.changes or self.report.applied or is_unlisted or self.unreviewed
        if review.digest and not has_news:
            return None
        if self.apply is not None and digest_of(self.apply) == review.digest:
            return review if overwrite or not self.unapplied else None
        if review.digest and not (overwrite or review.is_ours()):
            try:
                is_corrected = read_corrections(path, project.config.encoding)
            except PenaltyBeamError:
                review.check_ours()
            else:
                if is_corrected:
                    raise PenaltyBeamError(
                        f"{path} has corrections. Pass --apply {path}, or --overwrite to drop them."
                    )
        return review

    def translate(self, given: "Translator | None", shows_progress: bool) -> None:
        if (
            self.lock.log.exists()
        ):  # Its last note is judged by a draft, so that must stay until now.
            self.lock.save()
        remove_drafts(*(self.project.root / file.target.path for file in self._all()))
        total = self.report.messages
        with progress_bar(total, "message", shows_progress and total > 0) as progress:
            for language, files in self.files.items():
                messages = [message for file in files for message in _messages(file)]
                results: Iterator[Translation] = iter(())
                if messages:  # Only then is torch imported.
                    translator = self._translator(language, given, shows_progress)
                    if pairs := memory_of(files):
                        translator = translator.with_finished(
                            pairs, (each.text for each in messages)
                        )
                    results = translator.stream(messages, progress)
                    del translator
                for file in files:
                    own = list(islice(results, len(_messages(file))))
                    try:
                        self._finish(self._current(file, files), own)
                    except PenaltyBeamError as error:
                        self._leave(refusal(file.target, error))

    def _translator(
        self, language: str, given: "Translator | None", shows_progress: bool
    ) -> "Translator":
        from .translators import Translators

        if self.translators is None:
            self.translators = Translators(
                self.project.root, self.project.config, given, shows_progress
            )
        return self.translators(language)

    def _current(self, file: File, files: list[File]) -> File:
        """A file that holds every language may have been written since, for another one."""
        if (
            file.target.path != file.target.source
            or digest_of(file.watched.path) == file.watched.digest
        ):
            return file
        again = self.project.open(file.target)
        reuse([again], files)
        return again if again.plan and _messages(again) == _messages(file) else file

    def _finish(self, file: File, results: list[Translation]) -> None:
        if not file.plan or (file.heir and file.heir not in self.done):
            return
        target, path = file.target, Path(str(file.watched.path))
        if file.is_gone:
            left = [] if file.heir else [entry.successor() for entry in file.plan.entries]
            record = Record(target.source, [entry for entry in left if entry.was])
            if file.watched.digest:
                file.watched.check_unchanged()
                self.lock.note(target.name, record)
                path.unlink()
                self.report.removed.append(target.path)
        else:
            text, entries = file.plan.finish(iter(results))
            record = Record(target.source, entries)
            if text != file.text or not file.watched.digest:
                self._write(file, text, record)
                self.report.summary.skip(file.plan.skipped, f"{target.source}, ")
        self.lock.records[target.name] = record
        self.done.append(target)

    def _write(self, file: File, text: str, record: Record) -> None:
        def ready(draft: Path) -> None:
            if digest_of(path) != file.watched.digest:
                raise PenaltyBeamError("It was saved during the run. Run sync again.")
            self.lock.note(file.target.name, record, draft)

        assert file.like
        path = Path(str(file.watched.path))
        path.parent.mkdir(parents=True, exist_ok=True)
        with saving(path, file.like, FORMATS[file.target.format], ready) as out:
            out.write(text)
        self.report.written += [file.target.path] * (
            file.target.path not in self.report.written[-1:]
        )

    def close(self, review: Watched | None) -> Report:
        """Tell what became of people's texts, and only then mark that as told."""
        report, findings = self.report, []
        for language in self.files:
            _forget_restored(
                [r for name, r in self.lock.records.items() if name.language == language]
            )
        for target in [*self.done, *self._silent()]:
            for entry, row in rows(target, self.lock.records[target.name].entries, self.unreviewed):
                if entry.is_new and row.id:
                    report.summary.count(row._replace(note=""))
                if entry.is_unlisted and (REPLACED in row.note or row.note == TAKEN_OUT):
                    report.displaced.append(row)
                if entry.fault and row.id:
                    report.problems.append(Problem(target.path, entry.line, "broken", entry.fault))
                # An exact match of a person's text with no flag needs no reading.
                findings += [row] * bool(row.origin != "memory" or row.reason or self.unreviewed)
        if review:
            languages = self.project.config.source_lang, None
            write_review(
                review,
                worst_first(findings),
                self.project.root.name,
                languages,
                columns=PROJECT_COLUMNS,
            )
            report.summary.keeps_all = True
        elif self.apply is not None and not self.unapplied:
            Watched(self.apply).ready(Path(self.apply))  # Nothing in it would be lost any more.
        for record in self.lock.records.values():
            for entry in record.entries:
                entry.is_unlisted = False
        self.lock.save()
        return report

    def _silent(self) -> Iterator[Target]:
        """The files that this run did not finish, of which an earlier one had more to tell."""
        done = {target.name for target in self.done}
        for name, record in self.lock.records.items():
            if name not in done and any(entry.is_unlisted for entry in record.entries):
                yield Target(name.path, name.language, record.source, "text", name.column)


def _messages(file: File) -> list[Message]:
    return file.plan.messages() if file.plan and not file.is_gone else []


def _forget_restored(records: list[Record]) -> None:
    """A person's text that is back in some file, for the same source, was only moved."""
    keepers = [entry for record in records for entry in record.entries if entry.was]
    live = {
        _wording(each)
        for record in records
        for e in record.entries
        if keepers and (each := e.earlier)
    }
    for entry in keepers:
        last, entry.was = (
            entry.was[-1],
            tuple(each for each in entry.was if _wording(each) not in live),
        )
        entry.is_unlisted &= last in entry.was
    for record in records:
        record.entries = [
            entry for entry in record.entries if entry.source or entry.target or entry.was
        ]


def _wording(earlier: Earlier) -> tuple[str, str]:
    return earlier.source.unwrapped, earlier.target.unwrapped
