"""Bring every translation of a project up to date."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ...formats.registry import FORMATS
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, remove_temporary_files
from ...utils.outputs import locking_outputs
from ...utils.overwriting import FileSnapshot, digest_of
from ...utils.progress import progress_bar
from ..files.review import PROJECT_COLUMNS, Finding, checked_review, worst_first, write_review
from ..files.saving import writing_document
from .config import config_path, resolve_inside
from .entries import LockRecord, PreviousText, without_empty
from .lock import Lock
from .plan import NeedsPersonError, number_copies
from .problems import Problem
from .project import PlannedFile, Project, plans_of, problem_from_error
from .report import REMOVED_NOTE, REPLACED_NOTE, SyncReport, review_rows
from .reuse import memory_pairs, reuse_translations
from .review import read_corrections
from .rules import Rules
from .targets import LOCK_NAME, Target

if TYPE_CHECKING:
    from ...translation.translator import Translator


def sync(
    config: StrPath = ".",
    *,
    to: Sequence[str] = (),
    dry_run: bool = False,
    review: StrPath | None = None,
    unreviewed: bool = False,
    apply: StrPath | None = None,
    overwrite: bool = False,
    translator: "Translator | None" = None,
    progress: bool = False,
) -> SyncReport:
    """Translate what is new or changed in a project, keep what people wrote, and record both in the lock.

    Args:
        config (`str` or `os.PathLike`, *optional*, defaults to `"."`): A `penalty-beam.toml`, or its folder.
        to (`Sequence[str]`, *optional*, defaults to `()`): Only these of its languages. Empty means all.
        dry_run (`bool`, *optional*, defaults to `False`): Report what would be done, and write nothing.
        review (`str` or `os.PathLike`, *optional*): A .csv or .html file in which to list what a person
            should read. Without it, the configuration's `review` is used, if there is one.
        unreviewed (`bool`, *optional*, defaults to `False`): Also list in the review what earlier runs
            translated and nobody has approved.
        apply (`str` or `os.PathLike`, *optional*): A CSV review whose corrections and approvals to apply.
        overwrite (`bool`, *optional*, defaults to `False`): Replace a review that a person has changed.
        translator (`Translator`, *optional*): Used for every language, in place of the configured models.
        progress (`bool`, *optional*, defaults to `False`): Show a progress bar.

    Returns:
        `SyncReport`: What was written and removed, and what a person must still fix.
    """
    path = config_path(config)
    is_writing = path.is_file() and not dry_run
    with locking_outputs(path.with_name(LOCK_NAME)) if is_writing else nullcontext():
        project = Project(config)
        project.suggests, project.enforces_glossary = bool(review or project.config.review), True
        run = _SyncRun(project, [to] if isinstance(to, str) else to, apply)
        if dry_run:
            return run.dry_run_report()
        review_file = run.prepare_review(review, unreviewed, overwrite)
        try:
            run.translate_and_write(translator, progress)
        except BaseException:
            # Move the finished files' records into the lock. If that fails, the next run replays the log.
            with suppress(OSError):
                if run.lock.log.exists():
                    Lock(run.project.root).save()
            raise
        return run.report_and_save(review_file, unreviewed)


class _SyncRun:
    """The steps of one call of `sync`. The constructor plans every file, and writes nothing."""

    def __init__(self, project: Project, to: Sequence[str], apply: StrPath | None) -> None:
        self.project, self.lock, self.report = project, project.lock, SyncReport()
        self.corrections_path = apply
        self.unapplied: list[Problem] = []
        if apply is not None:
            project.corrections = read_corrections(apply, project.config.encoding, self.unapplied)
        languages = project.select_languages(to)
        languages.sort(key=lambda each: project.config.options_for(each).load_order)
        self.files_by_language = {language: project.plan_files(language) for language in languages}
        self.all_files = [file for files in self.files_by_language.values() for file in files]
        self.synced: list[Target] = []
        for file in self.all_files:
            self.report.changes += [each for each in file.changes() if each.kind != "unmatched"]
            self.report.messages += len(file.messages())
            self.report.applied += len(file.plan.applied_ids) if file.plan else 0
            if file.failure:
                self._report_failure(file.failure)
        self.unapplied += self._unapplied_corrections()
        self.report.problems += self.unapplied

    def _report_failure(self, problem: Problem) -> None:
        if problem not in self.report.problems:
            self.report.problems.append(problem)
        self.report.is_complete = False

    def _unapplied_corrections(self) -> Iterator[Problem]:
        plans = plans_of(self.all_files)
        applied = {(plan.target.path, id) for plan in plans for id in plan.applied_ids}
        reason = f"A row of {self.corrections_path} does not fit, or its message has changed"
        for (path, _), rows in self.project.corrections.items():
            for id, row in rows.items():
                if (path, id) not in applied:
                    yield Problem(path, 1, "stale", f"{reason}: {row.text}")

    def dry_run_report(self) -> SyncReport:
        report = self.report
        report.is_dry_run = True
        pending = [each for plan in plans_of(self.all_files) for each in plan.pending]
        reused = {each.reused.target for each in pending if each.reused}
        for file in self.all_files:
            if file.needs_writing:
                (report.removed if file.source_deleted else report.written).append(file.target.path)
            if not file.plan or file.renamed_to:
                continue
            for entry in file.plan.outdated:
                if (old := entry.as_previous_text()) and old.target not in reused:
                    row = Finding(f"line {entry.line}", old.source.body, old.target.body)
                    report.displaced.append(row._replace(note=REMOVED_NOTE, file=file.target.path))
        return report

    def prepare_review(
        self, requested: StrPath | None, unreviewed: bool, overwrite: bool
    ) -> FileSnapshot | None:
        """The review file, if this run is to write one. It is refused here, before any work is done."""
        project, configured = self.project, self.project.config.review
        path = requested or (configured and resolve_inside(project.root, configured, "review"))
        if not path:
            return None
        options = [project.config.options_for(language) for language in project.config.to]
        inputs = [name for each in options for name in (*each.glossary, *each.memory)]
        inputs += [name for each in project.targets.all for name in (each.source, each.path)]
        review = checked_review(path, [project.root / name for name in inputs])
        entries = (entry for plan in plans_of(self.all_files) for entry in plan.entries)
        has_news = unreviewed or self.report.messages
        has_news = has_news or any(file.needs_writing for file in self.all_files)
        if review.digest and not (has_news or any(entry.needs_reporting for entry in entries)):
            return None
        if self.corrections_path is not None and digest_of(self.corrections_path) == review.digest:
            # The review being applied is kept if it has rows that could not be applied.
            return review if overwrite or not self.unapplied else None
        if review.digest and not (overwrite or review.is_our_output()):
            unclear: list[Problem] = []
            try:
                corrections = read_corrections(path, project.config.encoding, unclear)
            except PenaltyBeamError:
                review.check_replaceable()
            else:
                if corrections or unclear:
                    advice = f"Pass --apply {path}, or --overwrite to drop them."
                    raise PenaltyBeamError(f"{path} has corrections. {advice}")
        return review

    def translate_and_write(self, given: "Translator | None", show_progress: bool) -> None:
        # Save a killed run's log before deleting its temporary files, which tell if its last write happened.
        if self.lock.log.exists():
            self.lock.save()
        remove_temporary_files(*(self.project.root / file.target.path for file in self.all_files))
        total, loader = self.report.messages, None
        with progress_bar(total, "message", show_progress and total > 0) as progress:
            for language, files in self.files_by_language.items():
                messages = [message for file in files for message in file.messages()]
                results: Iterator[Translation] = iter(())
                if messages:
                    from .translators import TranslatorLoader  # Only now is torch needed.

                    loader = loader or TranslatorLoader(self.project, given, show_progress)
                    translator = loader.for_language(language)
                    if pairs := memory_pairs(plans_of(files)):
                        translator = translator.with_finished(pairs, (m.text for m in messages))
                    results = translator.stream(messages, progress)
                    del translator  # So that its model can be freed before the next is loaded.
                for file in files:
                    translations = list(islice(results, len(file.messages())))
                    try:
                        self._sync_file(self._replanned_if_rewritten(file, files), translations)
                    except NeedsPersonError as error:
                        stale = Problem(file.target.path, 1, "stale", str(error))
                        self.report.problems.append(stale)
                    except PenaltyBeamError as error:
                        self._report_failure(problem_from_error(file.target, error))

    def _replanned_if_rewritten(self, file: PlannedFile, files: list[PlannedFile]) -> PlannedFile:
        """A file that holds every language may have been written for another one since it was planned."""
        if not (file.target.is_own_source and file.on_disk.has_changed()):
            return file
        new = self.project.plan_file(file.target, file.moved_from)
        reuse_translations(plans_of([new]), donors=plans_of(files))
        has_same_messages = new.messages() == file.messages()
        return new if new.plan and has_same_messages else file

    def _sync_file(self, file: PlannedFile, translations: list[Translation]) -> None:
        # The translation of a renamed source is removed only once it exists under its new name.
        if not file.plan or (file.renamed_to and file.renamed_to not in self.synced):
            return
        target = file.target
        if file.source_deleted:
            history = [] if file.renamed_to else [each.replacement() for each in file.plan.entries]
            record = LockRecord(target.source, without_empty(history))
            if target.has_keys and not file.renamed_to:  # Its comments are people's work too.
                record.removed_text = file.plan.target_text or ""
            if file.on_disk.digest:
                file.on_disk.check_unchanged()
                self.lock.log_write(target.record_key, record)
                (self.project.root / target.path).unlink()
                self.report.removed.append(target.path)
        else:
            text, entries = file.plan.build_file(iter(translations))
            if not all(entry.copy_number for entry in entries):
                number_copies(entries)
            glossary = self.project.glossary_digest(target.language)
            record = LockRecord(target.source, entries, glossary)
            if text != file.original_text or not file.on_disk.digest:
                self._write(file, text, record)
                self.report.summary.skip(file.plan.skipped, f"{target.source}, ")
            self.report.problems += file.plan.problems_for_people(entries)
            old = file.moved_from
            if old and (old.path == target.path or not (self.project.root / old.path).exists()):
                self.lock.records.pop(old, None)
        self.lock.records[target.record_key] = record
        self.synced.append(target)

    def _write(self, file: PlannedFile, text: str, record: LockRecord) -> None:
        def before_replacing(temporary: Path) -> None:
            if file.on_disk.has_changed():
                raise PenaltyBeamError("It was saved during the run. Run sync again.")
            self.lock.log_write(file.target.record_key, record, temporary)

        assert file.encoded_like
        path, format = self.project.root / file.target.path, FORMATS[file.target.format]
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_document(path, file.encoded_like, format, before_replacing) as out:
            out.write(text)
        if file.target.path not in self.report.written[-1:]:
            self.report.written.append(file.target.path)

    def report_and_save(self, review: FileSnapshot | None, unreviewed: bool) -> SyncReport:
        """Write the review, and only then mark people's previous texts as reported in the lock."""
        report, records, findings = self.report, self.lock.records, []
        for language in self.files_by_language:
            synced = [records[each.record_key] for each in self.synced if each.language == language]
            _forget_restored_texts([records[k] for k in records if k.language == language], synced)
        for target in [*self.synced, *self._unreported_targets()]:
            entries = records[target.record_key].entries
            rules = Rules(self.project.config.source_lang, target.language)
            for entry, row in review_rows(target, entries, rules, unreviewed):
                if entry.is_newly_translated and row.id:
                    report.summary.add_finding(row._replace(note=""))
                is_displaced = REPLACED_NOTE in row.note or row.note == REMOVED_NOTE
                if is_displaced and entry.needs_reporting:
                    report.displaced.append(row)
                if entry.fault and row.id:
                    report.problems.append(Problem(target.path, entry.line, "broken", entry.fault))
                # An exact match from the memory needs no reading unless it is flagged.
                if row.origin != "memory" or row.reason or unreviewed:
                    findings.append(row)
        if review:
            title, languages = self.project.root.name, (self.project.config.source_lang, None)
            write_review(review, worst_first(findings), title, languages, columns=PROJECT_COLUMNS)
            report.summary.keeps_all_findings = True
        elif self.corrections_path is not None and not self.unapplied:
            # All of its corrections are applied, so a later run may replace it.
            FileSnapshot(self.corrections_path).before_replace(Path(self.corrections_path))
        for record in records.values():
            for entry in record.entries:
                entry.needs_reporting = False
        self.lock.save()
        return report

    def _unreported_targets(self) -> Iterator[Target]:
        """The files that this run did not sync, and that an interrupted run did not report on."""
        synced = {target.record_key for target in self.synced}
        for key, record in self.lock.records.items():
            if key not in synced and any(entry.needs_reporting for entry in record.entries):
                yield Target(key.path, key.language, record.source_path, "text", key.column)


def _forget_restored_texts(records: list[LockRecord], synced: list[LockRecord]) -> None:
    """Drop each previous text that is new in a `synced` file, for the same source: it was only moved."""
    entries = [entry for record in records for entry in record.entries]
    if with_history := [entry for entry in entries if entry.previous_texts]:
        texts = (e.as_previous_text() for record in synced for e in record.entries if e.is_edited)
        in_files = {_unwrapped(text) for text in texts if text}
        for entry in with_history:
            kept = tuple(each for each in entry.previous_texts if _unwrapped(each) not in in_files)
            entry.needs_reporting = entry.needs_reporting and entry.previous_texts[-1] in kept
            entry.previous_texts = kept
    for record in records:
        record.entries = without_empty(record.entries)


def _unwrapped(text: PreviousText) -> tuple[str, str]:
    return text.source.unwrapped, text.target.unwrapped
