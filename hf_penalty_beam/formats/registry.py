"""The supported file formats, and how to detect and open each."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from ..utils.errors import PenaltyBeamError
from ..utils.languages import languages_conflict
from ..utils.limits import MAX_DOCUMENT_BYTES
from ..utils.reading import XML_DECLARATION, Declaration, TextFile
from .document import Document, Merge
from .keyed.file import KeyedFile
from .keyed.merge import KeyedDocument
from .lines import Lines
from .po.parser import PO_DECLARATION
from .tables.csv_document import CsvDocument
from .tables.fields import ColumnChoice, as_names
from .tables.jsonl_document import JsonlDocument

_HTML_DECLARATION = Declaration(
    re.compile(
        r"""(?i)(?:\A<\?xml[^>]{0,99}?\sencoding|<meta\s[^<>]{0,200}?\bcharset)\s*=\s*["']?([\w.:-]+)"""
    ),
    # The HTML standard tells browsers to decode these as their Windows supersets.
    {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"},
)
_MAGIC_BYTES = {
    rb"PK\x03\x04": "a ZIP archive, such as a DOCX, XLSX, ODT or EPUB file",
    rb"\xd0\xcf\x11\xe0": "an old Microsoft Office file",
    rb"%PDF-\d": "a PDF file",
    rb"\{\\rtf\d": "an RTF file",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "a compressed file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "a compiled gettext catalogue (MO)",
    rb"PAR1\x15": "a Parquet file",
    rb"SQLite format 3\0": "an SQLite database",
}


@dataclass(frozen=True)
class Format:
    """A file format's suffixes, classes and capabilities."""

    suffixes: str
    reader: str = ""  # `module.Class`, imported on first use. Empty for a file read line by line.
    declaration: Declaration | None = None  # How a file declares its encoding.
    fills_in_place: bool = False  # Translations are only added, so the input may be overwritten.
    needs_bom: bool = False  # Without a BOM, programs assume the system's encoding.
    merger: str = ""  # What builds the format's `Merge`, named like `reader`.
    multilingual: bool = False  # One file holds the source and all of its translations.

    @property
    def has_merge(self) -> bool:
        return bool(self.merger)


_keyed = partial(Format, merger="keyed.merge.KeyedDocument.merge")
_bilingual = partial(Format, fills_in_place=True)
_multilingual = partial(_bilingual, multilingual=True)
_table = partial(_multilingual, merger="tables.document.RowsMerge")

FORMATS = {
    "text": Format(".txt .text"),
    "markdown": Format(".md .markdown .mdown .mkd .qmd .rmd", "pages.markdown.Markdown"),
    "mdx": Format(".mdx", "pages.markdown.Mdx"),
    "html": Format(".html .htm .xhtml", "pages.html.Html", _HTML_DECLARATION, needs_bom=True),
    "xliff": _bilingual(
        ".xlf .xliff",
        "xliff.document.XliffDocument",
        XML_DECLARATION,
        merger="xliff.merge.XliffMerge",
    ),
    "json": _keyed(".json .arb", "keyed.json_file.JsonFile"),
    "android": _keyed(".xml", "keyed.android.Android", XML_DECLARATION),
    "strings": _keyed(".strings", "keyed.apple_strings.AppleStrings"),
    "xcstrings": _multilingual(
        ".xcstrings",
        "keyed.xcstrings.StringCatalogue",
        merger="keyed.xcstrings.StringCatalogue.merge",
    ),
    "properties": _keyed(".properties", "keyed.properties.Properties"),
    "yaml": _keyed(".yml .yaml", "keyed.yaml_file.YamlFile"),
    "srt": Format(".srt", "subtitles.srt.Srt", needs_bom=True),
    "vtt": Format(".vtt", "subtitles.webvtt.WebVtt"),
    "ass": Format(".ass .ssa", "subtitles.ass.Ass", needs_bom=True),
    "po": _bilingual(
        ".po .pot", "po.document.PoDocument", PO_DECLARATION, merger="po.merge.PoMerge"
    ),
    "csv": _table(".csv", needs_bom=True),
    "tsv": _table(".tsv .tab", needs_bom=True),
    "jsonl": _table(".jsonl .ndjson"),
}
SUFFIXES = {suffix: key for key, each in FORMATS.items() for suffix in each.suffixes.split()}
TABLE_FORMATS = ("csv", "tsv", "jsonl")

# Suffixes that are also languages, as in `news.cs` and `news.pl`, are left out.
_UNSUPPORTED_SUFFIXES = {
    "an office document": ".doc .docx .odt .rtf .pages .xls .xlsx .xlsm .ods .ppt .pptx .odp",
    "a PDF file": ".pdf",
    "an e-book": ".epub .mobi",
    "XML of another kind": ".resx .resw .svg .plist .stringsdict .dita .tmx .tbx .ttml .idml",
    "a file of keys and values": ".toml .ini .cfg .ftl .json5",
    "markup other than Markdown or HTML": ".rst .adoc .asciidoc .tex .org .ipynb .sbv",
    "source code": ".py .js .mjs .jsx .ts .tsx .vue .css .c .h .cpp .java .go .rs .rb .php .swift .sql",
    "a binary file": ".mo .qm .parquet .arrow .zip .gz .zst",
}
# A pattern for the start of a structured file, its description, and the format that reads it.
_STRUCTURED_OPENINGS = [
    (r"(?:<\?xml[^>]*>\s*)?(?i:<!doctype html|<html[\s>])", "HTML", "html"),
    (r"(?:<\?xml[^>]*>\s*)?<xliff\s", "XLIFF", "xliff"),
    (r"(?:<\?xml[^>]*>\s*)?<resources[\s>]", "Android's strings", "android"),
    (r"<\?xml\s|<!DOCTYPE\s|<[\w:-]+\s+xmlns\b|<tmx[\s>]", "XML", None),
    (r"%YAML |---[ \t]*\r?\n[\w-]+:", "YAML, or Markdown with front matter", "markdown"),
    (r'\{[ \t]*"[^"\n]*"\s*:.*\}[ \t]*\r?\n\{', "JSON Lines", "jsonl"),
    (r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:', "JSON", "json"),
    (r"WEBVTT\b", "WebVTT subtitles", "vtt"),
    (r"\d+[ \t]*\r?\n\d+:\d\d:\d\d[,.]\d+ *-->", "SRT subtitles", "srt"),
    (r"\[Script Info\]", "ASS subtitles", "ass"),
    (r'(?:#.*\n\s*+)*+msg(?:id|ctxt) "', "a PO file", "po"),
]


def format_of(name: str, format: str | None, column: str | None) -> str:
    """The requested format, or else the one for the file's suffix. An unknown suffix means `text`."""
    if format is not None:
        return _require_known(format)
    suffix = PurePath(name).suffix.lower()
    for kind, suffixes in _UNSUPPORTED_SUFFIXES.items():
        if suffix in suffixes.split():
            raise PenaltyBeamError(
                f"{name} is {kind} ({suffix}), which cannot be translated. "
                f"Convert it to one of {', '.join(FORMATS)}, or name its format with --format."
            )
    found = SUFFIXES.get(suffix, "text")
    # Excel saves a table as "Unicode text", with tabs.
    return "tsv" if found == "text" and column is not None else found


def names_a_format(suffix: str) -> bool:
    """Whether a suffix stands for some kind of file other than plain text."""
    unsupported = " ".join(_UNSUPPORTED_SUFFIXES.values()).split()
    return suffix in unsupported or SUFFIXES.get(suffix, "text") != "text"


def check_not_binary(file: TextFile) -> None:
    for signature, kind in _MAGIC_BYTES.items():
        if re.match(signature, file.head):
            raise PenaltyBeamError(
                f"{file.name} is {kind}, which cannot be read here. Save its text in another format."
            )


def check_is_prose(opening: str, name: str) -> None:
    """Raise if the file looks structured, since translating it line by line would break it."""
    for pattern, kind, format in _STRUCTURED_OPENINGS:
        if re.match(pattern, opening.removeprefix("\ufeff").lstrip()):
            advice = f"Pass --format {format}" if format else "Convert it to XLIFF"
            raise PenaltyBeamError(
                f"{name} looks like {kind}. {advice}, or pass --format text to translate it as lines."
            )


def _require_known(format: str) -> str:
    if format not in FORMATS:
        raise PenaltyBeamError(f"There is no format {format!r}. Use one of {', '.join(FORMATS)}.")
    return format


def read(
    format: str, name: str, text: Callable[[], str], lines: Iterable[str], choice: ColumnChoice
) -> Document:
    """Open a document from its whole `text`, or from `lines` if the format is read line by line."""
    if format == "jsonl":
        return JsonlDocument(lines, name, choice)
    if format in TABLE_FORMATS:
        if not choice.columns:
            raise PenaltyBeamError(f"Say which column of {name} to translate, with --column.")
        return CsvDocument(lines, name, choice, tabs=format == "tsv")
    if choice.columns or choice.flags:
        raise PenaltyBeamError(f"--column and --flags are for tables, not for {format}.")
    if format == "text":
        return Lines(lines)
    document = _import_object(FORMATS[format].reader)(text(), name)
    return KeyedDocument(document) if isinstance(document, KeyedFile) else document


def _import_object(name: str) -> Any:
    module, attributes = re.split(r"\.(?=[A-Z])", name, maxsplit=1)
    return attrgetter(attributes)(import_module(f".{module}", __package__))


def merge(
    format: str,
    source: str,
    target: str | None,
    source_lang: str | None,
    target_lang: str,
    *,
    source_name: str = "the source",
    target_name: str = "the translation",
    column: str | None = None,
    into: str = "translation",
) -> Merge:
    """Pair a source file with its translation, if there is one. Neither text may have a BOM."""
    document = parse(source, format, source_name, column=column, into=into)
    if languages_conflict(declared := document.source_language, source_lang, is_source=True):
        raise PenaltyBeamError(
            f"{source_name} says that it is in {declared}, not in {source_lang}."
        )
    target = target or (source if FORMATS[format].multilingual else target)
    merger = _import_object(FORMATS[format].merger)
    return merger(document, target, target_name, source_lang, target_lang)


def parse(
    text: str,
    format: str,
    name: str = "the text",
    *,
    column: str | None = None,
    into: str = "translation",
) -> Document:
    """Open a document from a string. `name` is used in error messages."""
    if len(text) > MAX_DOCUMENT_BYTES:
        raise PenaltyBeamError(f"{name} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB. Split it.")
    text, is_read_whole = text.removeprefix("\ufeff"), FORMATS[_require_known(format)].reader
    lines = () if is_read_whole else io.StringIO(text, newline="").readlines()
    choice = ColumnChoice(as_names(column), [into] if column else [], False)
    return read(format, name, lambda: text, lines, choice)
