"""Translate files: in chunks, resumably, and shared among processes."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import compress, groupby, islice
from typing import Any

from ...formats.tables.fields import Names
from ...text.chunks import chunks
from ...text.message import Message
from ...text.translation import Translation
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.processes import (
    broadcast_from_main,
    is_main_process,
    map_across_processes,
    process_count,
)
from ...utils.progress import ProgressCallback
from .failures import translate_rows
from .job import RESUME_ADVICE, FileJob
from .journal import Journal
from .review import write_review
from .run_plan import RunPlan
from .summary import Summary

logger = logging.getLogger(__name__)

# Messages in a chunk, which is the most that an interruption loses. A dataset's batch best in more.
_CPU_CHUNK, _TABLE_CHUNK, _GPU_CHUNK = 512, 2048, 8192
_SMALL_SHARD = 256
_CHARACTERS_PER_MESSAGE = 400  # A chunk of longer messages than this ends sooner.

TranslatedMessages = Iterator[tuple[Message, Translation]]


def translate_file(
    translator: Translator,
    source: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    *,
    format: str | None = None,
    encoding: str | None = None,
    column: Names = None,
    into: Names = None,
    flags: bool | None = None,
    resume: bool = False,
    review: StrPath | None = None,
    overwrite: bool = False,
    jsonl: bool = False,
    progress: ProgressCallback | None = None,
) -> Summary:
    """Translate a file, the files of a folder, or a dataset, and keep their format.

    An output file is written only once all of it is translated. A file's entries that are
    translated already serve as a translation memory for its other entries.

    Args:
        translator (`Translator`): The translator to use.
        source (`str`, `os.PathLike` or `Sequence`): A file, several, a folder, a pattern such as
            `"data/*.parquet"`, a `datasets` name, or `"-"` for standard input.
        output (`str` or `os.PathLike`, *optional*): The file to write, or the folder for several.
            A table is written in the format that this name says. Without it, standard output.
        format (`str`, *optional*): The file's format, such as `"text"`, `"po"` or `"html"`. Without
            it, the suffix decides.
        encoding (`str`, *optional*): The encoding of a file that declares none. UTF-8 without it.
        column (`str` or `Sequence[str]`, *optional*): The columns of a table to translate: names,
            paths such as `"messages.*.content"`, or for CSV numbers from 1. Tables require it.
        into (`str` or `Sequence[str]`, *optional*): The column that each flat column fills, which
            may be itself. Without it, `translation`, or `NAME_translation` for each of several.
        flags (`bool`, *optional*): Whether a table gets columns of `flags` and `risk`. Without it,
            all do but CSV, TSV and JSON Lines in which one column fills another.
        resume (`bool`, *optional*, defaults to `False`): Whether to continue an earlier run: its
            finished files stay, and the rest goes on from the `.partial` file beside `output`.
        review (`str` or `os.PathLike`, *optional*): A .csv or .html file in which to list the
            translations, worst first.
        overwrite (`bool`, *optional*, defaults to `False`): Whether to replace an output or a review
            that is not what this package last wrote there. Otherwise such a file is an error.
        jsonl (`bool`, *optional*, defaults to `False`): For lines of text, whether to write JSON
            Lines with each translation's score, flags and risk.
        progress (`Callable[[float], None]`, *optional*): Called with the number of messages that
            were done since the last call, which may be a fraction.

    Returns:
        `Summary`: What was translated, flagged and skipped.
    """
    plan = RunPlan(
        source,
        output,
        resume=resume,
        review=review,
        overwrite=overwrite,
        format=format,
        encoding=encoding,
        column=column,
        into=into,
        flags=flags,
        jsonl=jsonl,
    )
    plan.set_languages(*translator.languages)
    with plan.guarded() if is_main_process() else nullcontext():
        return execute_plan(translator, plan, progress)


def execute_plan(
    translator: Translator, plan: RunPlan, progress: ProgressCallback | None = None
) -> Summary:
    """Carry out a plan whose languages are set. The main process must be inside `plan.guarded()`."""
    first = plan.jobs[0]
    if first.file.is_pipe and process_count() > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    stream_options: dict[str, Any] = {"alternatives": first.alternatives, "explain": first.explain}
    settings = translator.signature() | stream_options
    journal = Journal(plan.output if is_main_process() and plan.journal else None, settings)
    finished = broadcast_from_main([plan.is_finished(job, settings) for job in plan.jobs])
    unfinished = [job for job, is_done in zip(plan.jobs, finished, strict=True) if not is_done]
    if any(finished):
        logger.info("%d of %d file(s) are finished already.", sum(finished), len(finished))
        if progress:
            progress(sum(job.total or 0 for job in compress(plan.jobs, finished)))
    may_fail = all(job.reports_rows for job in plan.jobs)
    cpu_chunk = _TABLE_CHUNK if first.is_table else _CPU_CHUNK
    chunk_size = (cpu_chunk if translator.on_cpu else _GPU_CHUNK) * process_count()
    summary = Summary(
        keeps_all_findings=plan.review.path is not None, skipped_files=plan.skipped_files
    )
    # A process sees only its own part of the work, so its progress is scaled to the whole.
    scaled_progress = (lambda count: progress(count * process_count())) if progress else None

    def translate_in_chunks(
        file_translator: Translator, messages: Iterable[Message], scope: str
    ) -> TranslatedMessages:
        stream = partial(file_translator.stream, progress=scaled_progress, **stream_options)
        work = partial(translate_rows, stream, may_fail)

        def translate(chunk_size: int, missing: list[Message]) -> Iterable[Translation]:
            if progress and len(missing) < chunk_size:
                progress(chunk_size - len(missing))
            if process_count() == 1 or not missing:
                return work(missing)
            return map_across_processes(missing, lambda part: list(work(part)))

        max_messages = 1 if first.file.is_terminal else chunk_size
        for chunk in chunks(messages, max_messages, chunk_size * _CHARACTERS_PER_MESSAGE):
            known = broadcast_from_main([journal.get(message, scope) for message in chunk])
            results = journal.complete(chunk, known, partial(translate, len(chunk)), scope)
            yield from zip(chunk, results, strict=True)

    def summarized(job: FileJob, done: TranslatedMessages) -> Iterator[Translation]:
        for message, result in done:
            summary.add(message, job.driver.with_context_flag(result), _place_prefix(plan, job))
            yield result

    def batch_group(job: FileJob) -> tuple[Translator, FileJob | None]:
        """Files share batches, except one with a memory of its own, or a shard that fills them."""
        is_alone = job.is_table and (job.total or 0) > _SMALL_SHARD
        return job.driver.adapt_translator(translator), job if is_alone else None

    for (file_translator, _), group in groupby(unfinished, batch_group):
        jobs = list(group)
        messages = (message for job in jobs for message in job.driver.messages())
        scope = "" if file_translator is translator else _place_prefix(plan, jobs[0])
        done = translate_in_chunks(file_translator, messages, scope)
        for job in jobs:
            results = summarized(job, islice(done, job.total) if len(jobs) > 1 else done)
            if is_main_process():
                job.write(results, plan.recipe(job, settings))
                summary.skip(job.document.skipped(), _place_prefix(plan, job))
            deque(results, maxlen=0)  # The other processes translate by consuming their results.

    if is_main_process() and plan.review.path is not None:
        name = str(plan.source) if plan.is_folder else first.file.name
        advice = RESUME_ADVICE if plan.journal else ""
        write_review(plan.review, summary.findings, name, translator.languages, advice)
    journal.remove()
    return summary


def _place_prefix(plan: RunPlan, job: FileJob) -> str:
    """The text before a place such as `line 3` that names its file, when a folder is translated."""
    return f"{job.source}, " if plan.is_folder else ""
