"""A text file, in the encoding that it declares or that the user names. Nothing is guessed."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TextIO

from .errors import PenaltyBeamError
from .limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARACTERS

HEAD_SIZE = 1 << 16  # An encoding must be declared within this many bytes of the file's start.
# UTF-32's byte order mark begins with UTF-16's, so UTF-32 is tried first.
_BOMS = {
    "\ufeff".encode(name): name
    for name in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
# Undecodable bytes arrive as surrogates. NULs are the high bytes of UTF-16.
_UNDECODED = re.compile("[\0\ud800-\udfff]")


class Declaration(NamedTuple):
    """How a format declares its encoding inside the file."""

    pattern: re.Pattern[str]  # Its first group is the encoding's name.
    aliases: Mapping[str, str] = {}  # Declared codecs that the format reads as another codec.


XML_DECLARATION = Declaration(re.compile(r"""\A<\?xml[^>]{0,99}?\sencoding\s*=\s*["']([\w.:-]+)"""))


def codec(name: str) -> str | None:
    """Python's canonical name for a text encoding, or None if there is no such encoding."""
    try:
        "a".encode(name).decode(name, "surrogateescape")  # Codecs such as `idna` raise here.
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name.removesuffix("-sig")


class TextFile:
    """An iterable of a file's lines, with their line endings and without a BOM. `-` is standard input.

    The encoding comes from a BOM; or else from the format's `declaration`; or else from `encoding`,
    which is UTF-8 by default. A pipe can be read only once, unless `buffer_pipe` has been called.
    """

    max_line_characters = MAX_LINE_CHARACTERS

    def __init__(
        self,
        path: str | PathLike[str],
        encoding: str | None = None,
        declaration: Declaration | None = None,
        name: str | None = None,
    ) -> None:
        self.path, self.name = path, name or ("standard input" if str(path) == "-" else str(path))
        if encoding and not codec(encoding):
            raise PenaltyBeamError(f"There is no encoding {encoding!r}. Try one such as gb18030.")
        self._buffered: bytes | None = None
        self._pipe: io.BufferedReader | None = None
        if str(path) == "-" or not Path(path).is_file():
            self._pipe = open(os.dup(sys.stdin.fileno()) if str(path) == "-" else path, "rb")  # noqa: SIM115
        self.is_pipe = self._pipe is not None
        self.is_terminal = self._pipe is not None and self._pipe.isatty()
        if declaration:
            self.buffer_pipe()
        self.head = self._read_head()
        self.declared = next((_BOMS[bom] for bom in _BOMS if self.head.startswith(bom)), None)
        self.bom = self.declared is not None
        if declaration and not self.bom:
            self.declared = self._declared_encoding(declaration, encoding)
        self.encoding = self.declared or codec(encoding or "utf-8") or "utf-8"

    def _read_head(self) -> bytes:
        if self._pipe:
            return b"" if self.is_terminal else self._pipe.peek(HEAD_SIZE)
        if self._buffered is not None:
            return self._buffered[:HEAD_SIZE]
        with open(self.path, "rb") as file:
            return file.read(HEAD_SIZE)

    def _declared_encoding(self, declaration: Declaration, fallback: str | None) -> str | None:
        found = declaration.pattern.search(self.head.decode("latin-1"))
        name = codec(found[1]) if found else None
        if found and not name and not fallback:
            raise PenaltyBeamError(
                f"{self.name} declares the unknown encoding {found[1]!r}. "
                "Name the right one with --encoding."
            )
        # The declaration was readable as Latin-1, so a claim of UTF-16 or UTF-32 is wrong.
        if not name or name.startswith(("utf-16", "utf-32")):
            return None
        return declaration.aliases.get(name, name)

    def buffer_pipe(self) -> None:
        """If the file is a pipe, read it into memory, so that it can be read more than once."""
        if self._pipe:
            with self._pipe as pipe:
                self._buffered, self._pipe = pipe.read(MAX_DOCUMENT_BYTES + 1), None
            self._check_size()

    def _check_size(self) -> None:
        size = os.path.getsize(self.path) if self._buffered is None else len(self._buffered)
        if size > MAX_DOCUMENT_BYTES:
            raise PenaltyBeamError(
                f"{self.name} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, "
                "the limit for a document that is read whole. Split it."
            )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        buffered = None if self._buffered is None else io.BytesIO(self._buffered)
        with self._pipe or buffered or open(self.path, "rb") as binary:
            binary.read(len("\ufeff".encode(self.encoding)) if self.bom else 0)
            try:
                with io.TextIOWrapper(binary, self.encoding, "surrogateescape", "") as file:
                    yield file
            except UnicodeError as error:
                raise self._decoding_error("") from error

    def _decoding_error(self, where: str, character: str = "") -> PenaltyBeamError:
        nul = ", since it has a NUL character" if character == "\0" else ""
        advice = "Name its encoding with --encoding, such as gb18030 or cp1252."
        if self.declared:
            advice = "It declares that encoding, so correct the file."
        fault = f"not {self.encoding.upper()} text{nul}"
        return PenaltyBeamError(f"{self.name}{where}: {fault}. {advice}")

    def __iter__(self) -> Iterator[str]:
        limit = self.max_line_characters
        with self._open() as file:
            for number, line in enumerate(iter(lambda: file.readline(limit + 2), ""), 1):
                if found := _UNDECODED.search(line):
                    raise self._decoding_error(f", line {number}", found[0])
                if len(line.rstrip("\r\n")) > limit:
                    raise PenaltyBeamError(
                        f"{self.name}, line {number}: longer than {limit:,} characters."
                    )
                yield line

    def blocks(self) -> Iterator[str]:
        """The text in blocks of a fixed size, for formats whose lines may have any length."""
        line = 1
        with self._open() as file:
            while block := file.read(HEAD_SIZE):
                if found := _UNDECODED.search(block):
                    line += block.count("\n", 0, found.start())
                    raise self._decoding_error(f", line {line}", found[0])
                line += block.count("\n")
                yield block

    def text(self) -> str:
        self.buffer_pipe()
        self._check_size()
        return "".join(self.blocks())
