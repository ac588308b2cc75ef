"""One file to translate and its output path, read and checked before any model is loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...formats import registry
from ...formats.document import Document
from ...formats.driver import Driver
from ...formats.keyed.merge import KeyedDocument
from ...formats.lines import Lines, ScoredLines
from ...formats.registry import check_not_binary
from ...formats.tables.document import RowDocument
from ...formats.tables.fields import ColumnChoice, Names, as_names
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_write, is_stream
from ...utils.limits import MAX_DOCUMENT_BYTES
from ...utils.outputs import check_distinct, check_outputs
from ...utils.overwriting import FileSnapshot
from ...utils.reading import TextFile
from .saving import writing_document
from .sources import ARROW_SUFFIXES, TABLE_SUFFIXES, suffix_of

RESUME_ADVICE = "The translations are kept: run the same command with --resume."


@dataclass
class FileJob:
    """A parsed source file and its output. The fields without a comment are `translate`'s options."""

    source: StrPath
    output: StrPath | None = None
    format: str | None = None
    encoding: str | None = None
    column: Names = None
    into: Names = None
    flags: bool | None = None
    jsonl: bool = False
    alternatives: int = 0
    explain: bool = False
    name: str | None = None  # The original file name, if `source` is a temporary copy of an upload.
    create_parents: bool = False  # Create the output's folder if it is missing.

    def __post_init__(self) -> None:
        choice = ColumnChoice(as_names(self.column), as_names(self.into), self.flags)
        is_arrow = self.name is None and suffix_of(self.source) in ARROW_SUFFIXES
        name, column = self.name or str(self.source), next(iter(choice.columns), None)
        format_name = "parquet" if is_arrow else registry.format_of(name, self.format, column)
        self.jsonl = self.jsonl or self.explain or self.alternatives > 0
        if self.jsonl and format_name != "text":
            raise PenaltyBeamError(
                "--jsonl, --alternatives and --explain are for lines of text. Other files keep their format."
            )
        output_format = self._output_format("jsonl" if self.jsonl else format_name)
        is_converted = output_format != format_name
        # None if the output is not an edited copy of the source's text.
        self.file_format = None if is_arrow or is_converted else registry.FORMATS[format_name]
        may_be_source = (
            self.file_format and self.file_format.fills_in_place and not is_stream(self.output)
        )
        check_outputs(
            ["-" if self.output is None else self.output],
            [] if may_be_source else [self.source],
            self.create_parents,
        )
        self.source_snapshot = FileSnapshot(self.source)
        self.output_snapshot = FileSnapshot(self.output)
        declaration = self.file_format.declaration if self.file_format else None
        self.file = TextFile(self.source, self.encoding, declaration, self.name)
        self.is_streamed = format_name == "text" and self.file.is_pipe
        self.document: Document
        if is_arrow:
            from ...formats.tables.arrow_document import ArrowDocument

            self.document = ArrowDocument.from_file(self.source, choice, output_format)
        else:
            self.document = self._read_text(format_name, choice)
            if is_converted and isinstance(self.document, RowDocument):
                from ...formats.tables.arrow_document import ArrowDocument

                self.document = ArrowDocument.converted(self.document, self.flags, output_format)
        if isinstance(self.document, KeyedDocument) and not is_stream(self.output):
            self.document.output_name = str(self.output)
        if self.document.is_template:
            check_distinct([self.output], [self.source])
        self.total = self._count_messages()

    def _output_format(self, own: str) -> str:
        """The format that the output's name says. Only a table can change its format."""
        if is_stream(self.output):
            return "jsonl" if own == "parquet" else own
        suffix = suffix_of(str(self.output))
        named = TABLE_SUFFIXES.get(suffix)
        is_table = own in TABLE_SUFFIXES.values() and not self.jsonl
        if named == own or (suffix == suffix_of(self.source) and own != "parquet"):
            return own
        if named and is_table:
            return named
        if named or (is_table and registry.names_a_format(suffix)):
            others = f", or end it in one of {', '.join(TABLE_SUFFIXES)}" if is_table else ""
            raise PenaltyBeamError(
                f"The translation of {self.source} is {own}, and {self.output} names another "
                f"format. Name it as {own}{others}."
            )
        return own

    def _read_text(self, format_name: str, choice: ColumnChoice) -> Document:
        file = self.file
        check_not_binary(file)
        if format_name != "text":
            file.buffer_pipe()
        elif self.format is None:
            registry.check_is_prose(file.head.decode(file.encoding, "ignore"), file.name)
        if format_name == "jsonl":  # A row may hold many texts, and each has the limit of a line.
            file.max_line_characters = MAX_DOCUMENT_BYTES
        lines = iter(file) if self.is_streamed else file
        if self.jsonl:
            return ScoredLines(lines)
        return registry.read(format_name, file.name, file.text, lines, choice)

    @property
    def is_table(self) -> bool:
        return isinstance(self.document, RowDocument)

    @property
    def reports_rows(self) -> bool:
        """Whether the output has columns of flags and risk, in which a row can fail."""
        return isinstance(self.document, RowDocument) and bool(self.document.fields.report_columns)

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
        if not isinstance(
            self.document, RowDocument | Lines
        ):  # Plural forms depend on the language.
            self.total = self._count_messages()
        return self.driver

    def write(self, results: Iterable[Translation], recipe: str = "") -> None:
        """Write the output. Lines and tables are read again for this, so the source must be unchanged.

        `recipe` is recorded with the output: see `FileSnapshot.was_made_by`.
        """

        def before_replace(temporary: Path) -> None:
            self.source_snapshot.check_unchanged(RESUME_ADVICE)
            self.output_snapshot.check_unchanged(RESUME_ADVICE)
            if self.name is None:  # An upload's translation is temporary, so no digest is recorded.
                self.output_snapshot.before_replace(temporary, recipe=recipe)

        if self.create_parents:
            Path(str(self.output)).parent.mkdir(parents=True, exist_ok=True)
        opened = (
            atomic_write(self.output, before_replace=before_replace)
            if self.file_format is None
            else writing_document(self.output, self.file, self.file_format, before_replace)
        )
        try:
            with opened as out:
                self.driver.write(results, out)
        except Exception:
            self.source_snapshot.check_unchanged("" if is_stream(self.output) else RESUME_ADVICE)
            raise
