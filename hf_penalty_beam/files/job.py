"""A file to translate and where it goes, read and checked before any model is loaded."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..base.errors import PenaltyBeamError
from ..base.files import Location, check_writable, is_stream, writing
from ..base.outputs import check_distinct, claiming
from ..base.reading import TextFile
from ..corpus.signatures import check_not_binary
from ..documents import formats
from ..documents.driver import Driver
from ..documents.lines import ScoredLines
from ..text.translation import Translation
from .journal import journal_path
from .review import check_review_name
from .saving import saving


@dataclass
class Job:
    """The arguments are those of `translate_file`."""

    source: Location
    output: Location | None = None
    format: str | None = None
    encoding: str | None = None
    column: str | None = None
    into: str = "translation"
    resume: bool = False
    review: Location | None = None
    jsonl: bool = False
    alternatives: int = 0
    explain: bool = False
    name: str | None = None  # What its owner calls the source, if it is a copy under another name.

    def __post_init__(self) -> None:
        kind = formats.format_of(self.name or str(self.source), self.format, self.column)
        self.jsonl = self.jsonl or self.explain or self.alternatives > 0
        if self.jsonl and kind != "text":
            raise PenaltyBeamError(
                "--jsonl, --alternatives and --explain are for lines of text. Other files keep their format."
            )
        self.traits = formats.FORMATS[kind]
        self._check_outputs()
        self.file = file = TextFile(self.source, self.encoding, self.traits.declaration, self.name)
        check_not_binary(file)
        if kind != "text":
            file.keep()
        elif self.format is None:
            formats.check_is_prose(file.head.decode(file.encoding, "ignore"), file.name)
        self.is_streamed = kind == "text" and file.is_pipe
        lines = iter(file) if self.is_streamed else file
        self.document = (
            ScoredLines(lines)
            if self.jsonl
            else formats.read(kind, file.name, file.text, lines, self.column, self.into)
        )
        self.total = self._count()

    def _count(self) -> int | None:
        """Reading every message also finds a fault on the last line before any work is done."""
        return None if self.is_streamed else sum(1 for _ in self.document.messages())

    def _check_outputs(self) -> None:
        if self.resume and is_stream(self.output):
            raise PenaltyBeamError("--resume needs an output file: pass -o.")
        if self.review is not None:
            check_review_name(self.review)
        for path in (self.output, self.review):
            if path is not None:
                check_writable(path)
        journal = None if is_stream(self.output) else journal_path(str(self.output))
        check_distinct([self.output or "-", journal, self.review], [])
        may_be_source = self.traits.fills and not is_stream(self.output)
        others = [journal, self.review, None if may_be_source else self.output or "-"]
        check_distinct(others, [self.source])

    def settle(self, source_lang: str | None, target_lang: str | None) -> Driver:
        """Go on with the model's languages, or refuse them."""
        self.driver = Driver(self.document, self.file.name, source_lang, target_lang)
        if self.document.is_template:
            check_distinct([self.output], [self.source])
        self.total = self._count()
        return self.driver

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs from the outputs, and this run from an earlier one's unfinished work."""
        with claiming(self.output), claiming(self.review):
            journal = journal_path(str(self.output))
            if not (self.resume or is_stream(self.output)) and journal.exists():
                raise PenaltyBeamError(
                    f"{journal} holds the work of an interrupted run. "
                    "Pass --resume to go on from there, or delete it to start again."
                )
            yield

    def write(self, results: Iterable[Translation]) -> None:
        opened = writing(self.output) if self.jsonl else saving(self.output, self.file, self.traits)
        with opened as out:
            self.driver.write(results, out)
