"""What one run translates: a file, or the files of a folder, with one journal and one review file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...formats.document import Skipped
from ...formats.registry import FORMATS
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, check_folder, is_stream, remove_temporary_files
from ...utils.outputs import check_distinct, locking_outputs
from .job import FileJob
from .journal import journal_path
from .review import checked_review

_TABLE_FORMATS = ("csv", "tsv", "jsonl")


class RunPlan:
    """The `FileJob`s of a run, all read and checked before a model is needed.

    The arguments are those of `translate_file`, and `options` are passed on to each `FileJob`.
    """

    def __init__(
        self,
        source: StrPath,
        output: StrPath | None = None,
        *,
        resume: bool = False,
        review: StrPath | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        self.source, self.output, self.resume, self.overwrite = source, output, resume, overwrite
        self.is_folder = os.path.isdir(source)
        self.journal = None if is_stream(output) else journal_path(str(output))
        self.skipped_files: list[Skipped] = []
        if resume and not self.journal:
            raise PenaltyBeamError("--resume needs an output file: pass -o.")
        self.review = checked_review(review, [source])
        self.jobs = (
            self._folder_jobs(options) if self.is_folder else [FileJob(source, output, **options)]
        )
        check_distinct([self.journal, review], [job.source for job in self.jobs])
        check_distinct([self.journal, review, *(job.output or "-" for job in self.jobs)], [])

    def _folder_jobs(self, options: dict[str, Any]) -> list[FileJob]:
        if is_stream(self.output):
            raise PenaltyBeamError(f"{self.source} is a folder. Name one to write to, with -o.")
        source, output = Path(self.source), Path(str(self.output))
        if output.resolve() == source.resolve():
            raise PenaltyBeamError(f"Writing to {output} would destroy it. Name another folder.")
        if any(options.get(name) for name in ("format", "jsonl", "alternatives", "explain")):
            raise PenaltyBeamError(
                "A folder's files keep the formats of their suffixes, "
                "so it takes no --format, --jsonl, --alternatives or --explain."
            )
        check_folder(output)
        formats = {suffix: key for key, each in FORMATS.items() for suffix in each.suffixes.split()}
        jobs, unsupported = [], list[Path]()
        for path in _source_files(source, output.resolve()):
            if (format := formats.get(path.suffix.lower())) is None:
                unsupported.append(path)
                continue
            job_options = options if format in _TABLE_FORMATS else options | {"column": None}
            try:
                jobs.append(
                    FileJob(
                        path, output / path.relative_to(source), create_parents=True, **job_options
                    )
                )
            except PenaltyBeamError as error:
                self.skipped_files.append(Skipped(str(path), str(error)))
        if unsupported:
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


def _source_files(folder: Path, output: Path) -> Iterator[Path]:
    """The files under `folder`, sorted, except hidden ones, `node_modules` and the output folder."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "node_modules" or path.resolve() == output:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _source_files(path, output)
