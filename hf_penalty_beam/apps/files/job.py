"""A file to translate and where it goes, read and checked before any model is loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...formats import registry
from ...formats.driver import Driver
from ...formats.lines import ScoredLines
from ...formats.signatures import check_not_binary
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location, is_stream, writing
from ...utils.outputs import check_distinct, check_outputs
from ...utils.overwriting import Watched
from ...utils.reading import TextFile
from .saving import saving

RESUME = "The translations are kept: run the same command with --resume."


@dataclass
class Job:
    """The first arguments are those of `translate_file`."""

    source: Location
    output: Location | None = None
    format: str | None = None
    encoding: str | None = None
    column: str | None = None
    into: str = "translation"
    jsonl: bool = False
    alternatives: int = 0
    explain: bool = False
    name: str | None = None  # What its owner calls the source, if it is a copy under another name.
    makes_folder: bool = False  # The output's folder need not exist yet.

    def __post_init__(self) -> None:
        kind = registry.format_of(self.name or str(self.source), self.format, self.column)
        self.jsonl = self.jsonl or self.explain or self.alternatives > 0
        if self.jsonl and kind != "text":
            raise PenaltyBeamError(
                "--jsonl, --alternatives and --explain are for lines of text. Other files keep their format."
            )
        self.traits = registry.FORMATS[kind]
        may_be_source = self.traits.fills and not is_stream(self.output)
        check_outputs(
            ["-" if self.output is None else self.output],
            [] if may_be_source else [self.source],
            self.makes_folder,
        )
        self.read, self.written = Watched(self.source), Watched(self.output)
        self.file = file = TextFile(self.source, self.encoding, self.traits.declaration, self.name)
        check_not_binary(file)
        if kind != "text":
            file.keep()
        elif self.format is None:
            registry.check_is_prose(file.head.decode(file.encoding, "ignore"), file.name)
        self.is_streamed = kind == "text" and file.is_pipe
        lines = iter(file) if self.is_streamed else file
        self.document = (
            ScoredLines(lines)
            if self.jsonl
            else registry.read(kind, file.name, file.text, lines, self.column, self.into)
        )
        self.total = self._count()

    def _count(self) -> int | None:
        """Reading every message also finds a fault on the last line before any work is done."""
        return None if self.is_streamed else sum(1 for _ in self.document.messages())

    @property
    def is_in_place(self) -> bool:
        return self.written.digest is not None and self.written.digest == self.read.digest

    def settle(self, source_lang: str | None, target_lang: str | None) -> Driver:
        """Go on with the model's languages, or refuse them."""
        self.driver = Driver(self.document, self.file.name, source_lang, target_lang)
        if self.document.is_template:
            check_distinct([self.output], [self.source])
        self.total = self._count()
        return self.driver

    def write(self, results: Iterable[Translation]) -> None:
        """Lines and tables are read again as they are written, so the source must not have changed."""

        def ready(draft: Path) -> None:
            self.read.check_unchanged(RESUME)
            self.written.check_unchanged(RESUME)
            if self.name is None:  # A copy's translation is not kept, and needs no receipt.
                self.written.ready(draft)

        if self.makes_folder:
            Path(str(self.output)).parent.mkdir(parents=True, exist_ok=True)
        opened = (
            writing(self.output, ready=ready)
            if self.jsonl
            else saving(self.output, self.file, self.traits, ready)
        )
        try:
            with opened as out:
                self.driver.write(results, out)
        except Exception:
            self.read.check_unchanged("" if is_stream(self.output) else RESUME)
            raise
