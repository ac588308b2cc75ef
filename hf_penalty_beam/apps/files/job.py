"""One file to translate and its output path, read and checked before any model is loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...formats import registry
from ...formats.binary_files import check_not_binary
from ...formats.driver import Driver
from ...formats.lines import ScoredLines
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_write, is_stream
from ...utils.outputs import check_distinct, check_outputs
from ...utils.overwriting import FileSnapshot
from ...utils.reading import TextFile
from .saving import writing_document

RESUME_ADVICE = "The translations are kept: run the same command with --resume."


@dataclass
class FileJob:
    """A parsed source file and its output. The fields without a comment are `translate`'s options."""

    source: StrPath
    output: StrPath | None = None
    format: str | None = None
    encoding: str | None = None
    column: str | None = None
    into: str = "translation"
    jsonl: bool = False
    alternatives: int = 0
    explain: bool = False
    name: str | None = None  # The original file name, if `source` is a temporary copy of an upload.
    create_parents: bool = False  # Create the output's folder if it is missing.

    def __post_init__(self) -> None:
        format_name = registry.format_of(self.name or str(self.source), self.format, self.column)
        self.jsonl = self.jsonl or self.explain or self.alternatives > 0
        if self.jsonl and format_name != "text":
            raise PenaltyBeamError(
                "--jsonl, --alternatives and --explain are for lines of text. Other files keep their format."
            )
        self.file_format = registry.FORMATS[format_name]
        may_be_source = self.file_format.fills_in_place and not is_stream(self.output)
        check_outputs(
            ["-" if self.output is None else self.output],
            [] if may_be_source else [self.source],
            self.create_parents,
        )
        self.source_snapshot, self.output_snapshot = (
            FileSnapshot(self.source),
            FileSnapshot(self.output),
        )
        self.file = file = TextFile(
            self.source, self.encoding, self.file_format.declaration, self.name
        )
        check_not_binary(file)
        if format_name != "text":
            file.buffer_pipe()
        elif self.format is None:
            registry.check_is_prose(file.head.decode(file.encoding, "ignore"), file.name)
        self.is_streamed = format_name == "text" and file.is_pipe
        lines = iter(file) if self.is_streamed else file
        self.document = (
            ScoredLines(lines)
            if self.jsonl
            else registry.read(format_name, file.name, file.text, lines, self.column, self.into)
        )
        self.total = self._count_messages()

    def _count_messages(self) -> int | None:
        """Counting reads the whole file, so even an error on its last line is found before any work."""
        return None if self.is_streamed else sum(1 for _ in self.document.messages())

    @property
    def is_in_place(self) -> bool:
        """Whether the output is the source, or a copy of it, so that replacing it loses nothing."""
        digest = self.output_snapshot.digest
        return digest is not None and digest == self.source_snapshot.digest

    def set_languages(self, source_lang: str | None, target_lang: str | None) -> Driver:
        """Give the document the model's languages. Raises if the file declares other ones."""
        self.driver = Driver(self.document, self.file.name, source_lang, target_lang)
        if self.document.is_template:
            check_distinct([self.output], [self.source])
        self.total = self._count_messages()
        return self.driver

    def write(self, results: Iterable[Translation]) -> None:
        """Write the output. Lines and tables are read again for this, so the source must be unchanged."""

        def before_replace(temporary: Path) -> None:
            self.source_snapshot.check_unchanged(RESUME_ADVICE)
            self.output_snapshot.check_unchanged(RESUME_ADVICE)
            if self.name is None:  # An upload's translation is temporary, so no digest is recorded.
                self.output_snapshot.before_replace(temporary)

        if self.create_parents:
            Path(str(self.output)).parent.mkdir(parents=True, exist_ok=True)
        opened = (
            atomic_write(self.output, before_replace=before_replace)
            if self.jsonl
            else writing_document(self.output, self.file, self.file_format, before_replace)
        )
        try:
            with opened as out:
                self.driver.write(results, out)
        except Exception:
            self.source_snapshot.check_unchanged("" if is_stream(self.output) else RESUME_ADVICE)
            raise
