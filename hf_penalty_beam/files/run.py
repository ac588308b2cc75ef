"""Translate a file: in chunks, resumably, and shared among processes."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from ..base.errors import PenaltyBeamError
from ..base.files import Location, is_stream
from ..base.processes import from_main_process, is_main_process, process_count, share
from ..base.progress import Progress
from ..text.chunks import chunks
from ..text.message import Message
from ..text.translation import Translation
from ..translate.translator import Translator
from .job import Job
from .journal import Journal
from .review import Summary, write_review

# The work that an interruption can lose, in messages. Long messages make a chunk end sooner.
_CPU_CHUNK, _GPU_CHUNK, _CHARACTERS_EACH = 512, 8192, 400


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
    jsonl: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Translate `source` into `output`, which changes only once all is translated.

    Entries that are translated already serve as a memory for the others.

    `-` is standard input, and None is standard output. `format` is told by the suffix unless given.
    `encoding` is for a file that declares none. Of a table or JSON Lines, `column` is translated
    `into` another. `resume` goes on from an interrupted run. `review` is a .csv or .html file that
    lists the translations, worst first. `jsonl` writes plain lines with their scores and flags.
    """
    job = Job(source, output, format, encoding, column, into, resume, review, jsonl)
    job.settle(*translator.languages)
    with job.claimed() if is_main_process() else nullcontext():
        return run(translator, job, progress)


def run(translator: Translator, job: Job, progress: Progress | None = None) -> Summary:
    """The job is settled, and the main process has claimed it."""
    if job.file.is_pipe and process_count() > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    is_kept = is_main_process() and not is_stream(job.output)
    asked: dict[str, Any] = {"alternatives": job.alternatives, "explain": job.explain}
    journal = Journal(str(job.output), translator.signature() | asked) if is_kept else None
    size = (_CPU_CHUNK if translator.model.device.type == "cpu" else _GPU_CHUNK) * process_count()
    summary = Summary(keeps_all=job.review is not None)

    translator = job.driver.translator(translator) if job.total != 0 else translator

    def work(messages: Sequence[Message]) -> list[Translation]:
        heard = progress and (lambda count: progress(count * process_count()))
        return list(translator.stream(messages, heard, **asked))

    def results() -> Iterator[Translation]:
        for chunk in chunks(
            job.driver.messages(), 1 if job.file.is_terminal else size, size * _CHARACTERS_EACH
        ):
            known = from_main_process([journal and journal.recall(message) for message in chunk])
            missing = [message for message, old in zip(chunk, known, strict=True) if not old]
            if progress and len(missing) < len(chunk):
                progress(len(chunk) - len(missing))
            made = share(missing, work) if missing else []
            if journal and made:
                journal.record(missing, made)
            new = iter(made)
            done = [old or next(new) for old in known]
            summary.add(chunk, map(job.driver.checked, done))
            yield from done

    if not is_main_process():
        deque(results(), maxlen=0)
        return summary
    job.write(results())
    if job.review is not None:
        write_review(job.review, summary, job.file.name, translator.languages)
    if journal:
        journal.remove()
    return summary
