"""Write a document in its source's encoding, or in UTF-8 where that cannot hold the translation."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from ...formats.registry import Format
from ...utils.files import BeforeReplace, StrPath, atomic_write, is_stream
from ...utils.reading import HEAD_SIZE, TextFile, codec

logger = logging.getLogger(__name__)


@contextmanager
def writing_document(
    path: StrPath | None,
    source: TextFile,
    format: Format,
    before_replace: BeforeReplace | None = None,
) -> Iterator[TextIO]:
    """Like `atomic_write`, with the encoding and the BOM of `source`.

    Standard output is always UTF-8, and has a BOM only where a reader of the format needs one.
    """
    encoding = "utf-8" if is_stream(path) else source.encoding
    bom = source.bom and (format.needs_bom or not is_stream(path))
    is_unicode = encoding.startswith(("utf-8", "utf-16", "utf-32"))
    if is_unicode and (encoding == source.encoding or not format.declaration):
        with atomic_write(path, encoding, before_replace) as file:
            if bom:
                file.write("\ufeff")
            yield file
        return
    # The encoding and its declaration depend on the whole text, so that is buffered first.
    buffer = io.StringIO(newline="")
    yield buffer
    text = buffer.getvalue()
    declared = format.declaration.pattern.search(text, 0, HEAD_SIZE) if format.declaration else None
    if not is_unicode and (
        (declared and codec(declared[1]) == "utf-8") or not _can_encode(encoding, text)
    ):
        logger.info("%s is written in UTF-8, in place of %s.", path, encoding.upper())
        encoding, bom = "utf-8", format.needs_bom and not declared
    if encoding == "utf-8" and format.declaration and declared:
        text = text[: declared.start(1)] + "UTF-8" + text[declared.end(1) :]
    with atomic_write(path, encoding, before_replace) as file:
        file.write("\ufeff" + text if bom else text)


def _can_encode(encoding: str, text: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True
