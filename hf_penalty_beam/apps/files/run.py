"""Translate files: in chunks, resumably, and shared among processes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby, islice
from typing import Any

from ...text.chunks import chunks
from ...text.message import Message
from ...text.translation import Translation
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.processes import from_main_process, is_main_process, process_count, share
from ...utils.progress import Progress
from .job import RESUME, Job
from .jobs import Jobs
from .journal import Journal
from .review import write_review
from .summary import Summary

# The work that an interruption can lose, in messages. Long messages make a chunk end sooner.
_CPU_CHUNK, _GPU_CHUNK, _CHARACTERS_EACH = 512, 8192, 400

Done = Iterator[tuple[Message, Translation]]


def translate_file(
    translator: Translator,
    source: Location,
    output: Location | None = None,
    *,
    format: str | None = None,
    encoding: str | None = None,
    column: str | None = None,
    into: str = "translation",
    resume: bool = False,
    review: Location | None = None,
    overwrite: bool = False,
    jsonl: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Translate the file or folder `source` into `output`. A file changes only once it is all done.

    Entries that are translated already serve as a memory for the others.

    `-` is standard input, and None is standard output. `format` is told by the suffix unless given.
    `encoding` is for a file that declares none. Of a table or JSON Lines, `column` is translated
    `into` another. `resume` goes on from an interrupted run. `review` is a .csv or .html file that
    lists the translations, worst first. An output or a review that is not what we last wrote there
    is replaced only with `overwrite`. `jsonl` writes plain lines with their scores and flags.
    """
    reading: dict[str, Any] = {
        "format": format,
        "encoding": encoding,
        "column": column,
        "into": into,
    }
    jobs = Jobs(
        source, output, resume=resume, review=review, overwrite=overwrite, jsonl=jsonl, **reading
    )
    jobs.settle(*translator.languages)
    with jobs.claimed() if is_main_process() else nullcontext():
        return run(translator, jobs, progress)


def run(translator: Translator, jobs: Jobs, progress: Progress | None = None) -> Summary:
    """The jobs are settled, and the main process has claimed them."""
    first = jobs.jobs[0]
    if first.file.is_pipe and process_count() > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    asked: dict[str, Any] = {"alternatives": first.alternatives, "explain": first.explain}
    is_kept = is_main_process() and jobs.journal
    journal = Journal(str(jobs.output), translator.signature() | asked) if is_kept else None
    size = (_CPU_CHUNK if translator.model.device.type == "cpu" else _GPU_CHUNK) * process_count()
    summary = Summary(keeps_all=jobs.review.path is not None, passed_over=jobs.passed_over)
    heard = progress and (lambda count: progress(count * process_count()))

    def translated(own: Translator, messages: Iterable[Message], scope: str) -> Done:
        def work(part: Sequence[Message]) -> list[Translation]:
            return list(own.stream(part, heard, **asked))

        for chunk in chunks(
            messages, 1 if first.file.is_terminal else size, size * _CHARACTERS_EACH
        ):
            known = from_main_process([journal and journal.recall(one, scope) for one in chunk])
            missing = [message for message, old in zip(chunk, known, strict=True) if not old]
            if progress and len(missing) < len(chunk):
                progress(len(chunk) - len(missing))
            made = share(missing, work) if missing else []
            if journal and made:
                journal.record(missing, made, scope)
            new = iter(made)
            yield from zip(chunk, [old or next(new) for old in known], strict=True)

    def counted(job: Job, done: Done) -> Iterator[Translation]:
        for message, result in done:
            summary.add(message, job.driver.checked(result), _prefix(jobs, job))
            yield result

    # Files share batches, except one whose finished entries are a memory for it alone.
    for own, group in groupby(jobs.jobs, lambda job: job.driver.translator(translator)):
        sharing = list(group)
        messages = (message for job in sharing for message in job.driver.messages())
        done = translated(own, messages, "" if own is translator else _prefix(jobs, sharing[0]))
        for job in sharing:
            results = counted(job, islice(done, job.total) if len(sharing) > 1 else done)
            if is_main_process():
                job.write(results)
                summary.skip(job.document.skipped(), _prefix(jobs, job))
            deque(results, maxlen=0)

    if is_main_process() and jobs.review.path is not None:
        name = str(jobs.source) if jobs.is_folder else first.file.name
        write_review(
            jobs.review, summary.findings, name, translator.languages, RESUME * bool(journal)
        )
    if journal:
        journal.remove()
    return summary


def _prefix(jobs: Jobs, job: Job) -> str:
    """What goes before a place, to say which file it is in."""
    return f"{job.source}, " if jobs.is_folder else ""
