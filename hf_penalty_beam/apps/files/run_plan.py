"""What one run translates: a file, or the files of a folder, with one journal and one review file."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...formats.document import Skipped
from ...formats.registry import SUFFIXES
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, check_folder, is_stream, remove_temporary_files
from ...utils.outputs import check_distinct, locking_outputs
from .job import FileJob
from .journal import journal_path
from .review import checked_review
from .sources import ARROW_SUFFIXES, TABLE_SUFFIXES, find_sources, suffix_of


class RunPlan:
    """The `FileJob`s of a run, all read and checked before a model is needed.

    The arguments are those of `translate_file`, and `options` are passed on to each `FileJob`.
    """

    def __init__(
        self,
        source: StrPath | Sequence[StrPath],
        output: StrPath | None = None,
        *,
        resume: bool = False,
        review: StrPath | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        self.source, shards = find_sources(source, output, bool(options.get("column")))
        self.output, self.resume, self.overwrite = output, resume, overwrite
        self.is_folder, self.options = shards is not None, options
        self.journal = None if is_stream(output) else journal_path(str(output))
        self.skipped_files: list[Skipped] = []
        if resume and not self.journal:
            raise PenaltyBeamError("--resume needs an output file: pass -o.")
        self.review = checked_review(review, [self.source])
        self.jobs = (
            [FileJob(self.source, output, **options)]
            if shards is None
            else self._folder_jobs(shards)
        )
        check_distinct([self.journal, review], [job.source for job in self.jobs])
        check_distinct([self.journal, review, *(job.output or "-" for job in self.jobs)], [])

    def _folder_jobs(self, files: dict[Path, Path]) -> list[FileJob]:
        source, output, options = Path(self.source), Path(str(self.output)), self.options
        if is_stream(self.output) or (suffix_of(output) in TABLE_SUFFIXES and not output.is_dir()):
            raise PenaltyBeamError(
                f"{source} has {len(files):,} file(s). Name a folder to write to, with -o."
            )
        if output.resolve() == source.resolve():
            raise PenaltyBeamError(f"Writing to {output} would destroy it. Name another folder.")
        if any(options.get(name) for name in ("format", "jsonl", "alternatives", "explain")):
            raise PenaltyBeamError(
                "A folder's files keep the formats of their suffixes, "
                "so it takes no --format, --jsonl, --alternatives or --explain."
            )
        check_folder(output)
        tables = [path for path in files if suffix_of(path) in (*TABLE_SUFFIXES, *ARROW_SUFFIXES)]
        found: dict[Path, FileJob] = {}

        def read(paths: Iterable[Path], options: dict[str, Any]) -> list[PenaltyBeamError]:
            errors = []
            for path in paths:
                try:
                    found[path] = FileJob(
                        path, output / files[path], create_parents=True, **options
                    )
                except PenaltyBeamError as error:
                    errors.append(error)
                    self.skipped_files.append(Skipped(str(path), str(error)))
            return errors

        errors = read(tables, options)
        # A dataset is translated whole or not at all. Its card would describe the old columns.
        is_dataset = any(job.reports_rows or not job.file_format for job in found.values())
        if errors and options.get("column") and (is_dataset or not found):
            raise errors[0]
        others = sorted(files.keys() - tables)
        documents = [] if is_dataset else [path for path in others if suffix_of(path) in SUFFIXES]
        read(documents, options | {"column": None, "flags": None})
        jobs = [found[path] for path in files if path in found]
        if unsupported := set(others) - set(documents):
            suffixes = ", ".join(sorted({path.suffix or path.name for path in unsupported}))
            reason = f"{len(unsupported):,} file(s) of other kinds are not copied: {suffixes}."
            self.skipped_files.append(Skipped(str(source), reason))
        if not jobs:
            causes = " ".join(each.reason for each in self.skipped_files[:1])
            raise PenaltyBeamError(f"{source} has no file that can be translated. {causes}".strip())
        check_distinct([job.output for job in jobs], [job.source for job in jobs])
        return jobs

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> None:
        """A file in other languages than the model's is an error, or is skipped if there are others."""
        for job in list(self.jobs):
            try:
                job.set_languages(source_lang, target_lang)
            except PenaltyBeamError as error:
                if len(self.jobs) == 1:
                    raise
                self.jobs.remove(job)
                self.skipped_files.append(Skipped(str(job.source), str(error)))

    @property
    def total(self) -> int | None:
        """The number of messages, or None if they come from a pipe."""
        totals = [job.total for job in self.jobs]
        return None if None in totals else sum(filter(None, totals))

    def recipe(self, job: FileJob, settings: dict[str, Any]) -> str:
        """A digest of all that a job's output depends on. `settings` are the translator's."""
        parts = [job.source_snapshot.digest, settings, self.options]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()

    def is_finished(self, job: FileJob, settings: dict[str, Any]) -> bool:
        """Whether a resumed run can leave this output as it is. A review needs all the results."""
        may_skip = self.resume and job.source_snapshot.digest and self.review.path is None
        return bool(may_skip) and job.output_snapshot.was_made_by(self.recipe(job, settings))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Lock the outputs, and refuse to overwrite a person's edits or an interrupted run's journal."""
        with locking_outputs(self.output, self.review.path):
            if self.journal and self.journal.exists() and not self.resume:
                raise PenaltyBeamError(
                    f"{self.journal} holds the work of an interrupted run. "
                    "Pass --resume to go on from there, or delete it to start again."
                )
            if not self.overwrite:
                self.review.check_replaceable()
                for job in self.jobs:
                    if not job.is_in_place:
                        job.output_snapshot.check_replaceable()
            if self.is_folder:
                remove_temporary_files(*(str(job.output) for job in self.jobs))
            yield
