"""Translate a document: in chunks, resumably, and shared among processes."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from ..base.errors import PenaltyBeamError
from ..base.files import Location, writing
from ..base.processes import from_main_process, is_main_process, process_count, share
from ..base.progress import Progress
from ..documents import Document
from ..documents.lines import Lines
from ..text.translation import Translation
from ..translate.translator import Translator, chunks
from .journal import journal

logger = logging.getLogger(__name__)

# The work that an interruption can lose.
_CPU_CHUNK, _GPU_CHUNK = 512, 8192


def translate_document(
    translator: Translator,
    document: Document,
    output: Location | None = None,
    *,
    resume: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write to `output`, which changes only once all is translated, or else to standard output."""
    piped = isinstance(document, Lines) and str(document.path) == "-"
    if piped and process_count() > 1:
        raise PenaltyBeamError("Several processes cannot share standard input. Name a file.")
    to_file = str(output or "-") != "-" and (
        Path(output or "").is_file() or not Path(output or "").exists()
    )
    if resume and not to_file:
        raise PenaltyBeamError("--resume needs an output file: pass -o.")
    size = (_CPU_CHUNK if translator.model.device.type == "cpu" else _GPU_CHUNK) * process_count()
    size = 1 if piped and sys.stdin.isatty() else size
    flags: Counter[str] = Counter()
    sizes: list[int] = []

    def work(texts: Sequence[str]) -> list[Translation]:
        return list(
            translator.stream(texts, progress and (lambda n: progress(n * process_count())))
        )

    def translate(texts: Iterable[str]) -> Iterator[Translation]:
        for chunk in chunks(texts, size):
            results = from_main_process(kept.recall(chunk) if kept else None)
            if results is None:
                results = share(chunk, work)
                if kept:
                    kept.record(results)
            elif progress:
                progress(len(chunk))
            sizes.append(len(chunk))
            flags.update(flag for result in results for flag in result.flags)
            yield from results

    with ExitStack() as stack:
        kept = None
        if output and to_file and is_main_process():
            kept = stack.enter_context(journal(output, translator.signature(), resume))
        out = stack.enter_context(writing(output if is_main_process() else os.devnull))
        document.write(translate, out, translator.prompting.target_lang)
    flagged = ", ".join(f"{count} {flag}" for flag, count in flags.most_common())
    logger.info("Translated %d line(s). Worth checking: %s.", sum(sizes), flagged or "none")
