"""A project's review: the rows that a person should read, and the corrections that come back in its CSV."""

import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal
from unicodedata import normalize

import regex
from babel import localedata
from babel.dates import get_month_names

from ...formats.registry import check_not_binary
from ...formats.tables.csv_document import escape_formula
from ...formats.tables.csv_rows import TableRows
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.reading import TextFile
from .plan import Correction, text_digest
from .problems import Problem

Corrections = dict[tuple[str, str], dict[str, Correction]]  # By file and language, and then by id.

_COLUMNS = ("file", "language", "translation", "approved", "id")
_ID = regex.compile(r"id-(?P<id>\w+)-(?P<digest>[0-9a-f]{8})(?:-(?P<witness>.*))?")
_SAVE_AS_UTF8 = 'Save the review as "CSV UTF-8".'
# A ticked box is saved as the spreadsheet's word for true. `x` is a tick to some, and a fault to others.
_TRUE = "true wahr vrai verdadero verdadeiro vero waar prawda истина"
_FALSE = "false falsch faux falso onwaar fałsz ложь"
_YES = {
    *f"{_TRUE} yes y 1 ok approved ✓ ✔ ✅ ☑ ja oui sí sì si sim tak да так 是 はい 예 네 نعم כן".split()
}
_NO = {"", *f"{_FALSE} no n 0 nein non não nie нет ні 否 いいえ".split()}
_LOST_CHARACTER = regex.compile(r"\ufffd|\?(?=[?\p{L}])|(?<!\S)(?<!\w\s)\?")
_BOOLEAN_OR_ERROR = regex.compile(
    "|".join([*f"{_TRUE} {_FALSE}".upper().split(), r"#[\p{Lu}\d/¡¿_]+[!?]|#N/A|#NV|#{3,}|Err:\d+"])
)
_VALUE_SIGNS = regex.compile(r"[\p{L}\d\s\p{Sc}.,:/%()'+-]+")
_WORDS_IN_VALUES = {"e", "t", "am", "pm", "年", "月", "日", "년", "월", "일"}
_MONTH_WIDTHS: tuple[Literal["abbreviated", "wide"], ...] = ("abbreviated", "wide")


def read_corrections(
    path: StrPath, encoding: str | None = None, problems: list[Problem] | None = None
) -> Corrections:
    """The rows that a person has corrected or approved. Those in doubt are added to `problems`."""
    check_not_binary(file := TextFile(path, encoding))
    try:
        lines = io.StringIO(content := file.text(), newline="").readlines()
    except PenaltyBeamError as error:
        raise PenaltyBeamError(f"{str(error).partition('. ')[0]}. {_SAVE_AS_UTF8}") from None
    table = TableRows(lines, str(path), tabs=False)
    if not (header := table.header(lambda cells: {*_COLUMNS} <= {*_column_names(cells)})):
        raise PenaltyBeamError(
            f"{path} is no CSV review from sync, which has the columns {', '.join(_COLUMNS)}."
        )
    is_unicode = file.bom or (file.encoding == "utf-8" and not content.isascii())
    corrections: Corrections = defaultdict(dict)
    names = _column_names(header.cells)
    for number, row in enumerate(table, 1):
        cells = defaultdict(str, zip(names, map(_unescape_formula, row.cells), strict=False))
        if row.line <= header.line or _column_names(row.cells) == names:
            continue
        try:
            if found := _read_row(cells, is_unicode):
                id, correction = found
                rows = corrections[cells["file"].strip(), cells["language"].strip()]
                if rows.setdefault(id, correction) != correction:
                    raise ValueError("An earlier row has another text for the same message.")
        except ValueError as cause:
            if problems is not None:
                where = f"Row {number} ({cells['file']}, {cells['place']})"
                message = f"{where} is not applied. {cause}"
                problems.append(Problem(str(path), row.line, "broken", message))
    return dict(corrections)


def _column_names(cells: list[str]) -> list[str]:
    """Only the letters count, since a spreadsheet may garble the BOM before the first name."""
    return [regex.sub("[^a-z_]", "", cell.lower()) for cell in cells]


def _read_row(cells: Mapping[str, str], is_unicode: bool) -> tuple[str, Correction] | None:
    """A row's id and correction, or None if it has none. Raises ValueError if that is in doubt."""
    text, source = cells["translation"].replace("\r\n", "\n"), cells["source"]
    answer = cells["approved"].strip().strip(".!。\ufe0f").lower()
    if not (id := _ID.fullmatch(cells["id"].strip())):
        if answer in _YES or cells["id"].strip():
            raise ValueError("Its `id` is missing or was changed.")
        return None
    if text_digest(text) != id["digest"]:
        text = normalize("NFC", text)  # Some editors take accents apart from their letters.
    if text_digest(text) == id["digest"]:
        if answer not in _YES | _NO:
            raise ValueError(f"{cells['approved']!r} is no clear yes. Write yes to approve it.")
        return (id["id"], Correction(id["digest"], text)) if answer in _YES else None
    if not text.strip():
        raise ValueError("Its translation is empty. To remove a text, edit its file.")
    if _is_retyped(text.strip(), source.strip(), cells["language"].strip()):
        raise ValueError(
            f"A spreadsheet may have retyped it as the number, date or value {text.strip()!r}. "
            "If that is what you mean, write it in the translated file."
        )
    if _is_garbled(text, source, normalize("NFC", id["witness"] or ""), is_unicode):
        raise ValueError(f"Its characters were garbled by another encoding. {_SAVE_AS_UTF8}")
    return id["id"], Correction(id["digest"], text)


def _is_garbled(text: str, source: str, witness: str, is_unicode: bool) -> bool:
    """Whether the text was saved or opened in an encoding that is not its own."""
    if (witness.isascii() or len(witness) > 1) and witness and witness in text:
        return True
    lost = _LOST_CHARACTER if is_unicode else regex.compile("[?\ufffd]")
    if len(lost.findall(text)) > len(lost.findall(source)):
        return True
    # Text that is valid UTF-8 when it is encoded as Western European was opened as that.
    text = text.replace("ß", "ss")  # `ß…` would be valid by chance.
    encoded = (c.encode("cp1252", "ignore") or c.encode("latin-1", "replace") for c in text)
    as_bytes = b"".join(encoded)
    return not as_bytes.isascii() and "\ufffd" not in as_bytes.decode("utf-8", "replace")


def _is_retyped(text: str, source: str, language: str) -> bool:
    """Whether the text is what a spreadsheet writes for a number, a date, a Boolean or an error."""
    words = regex.findall(r"\p{L}+", text.lower())
    if _BOOLEAN_OR_ERROR.fullmatch(text):
        return True
    if not (regex.search(r"\d", text) and _VALUE_SIGNS.fullmatch(text)):
        return False
    if len(words) == 1 and (source == text or not regex.search(r"\p{L}", source)):
        return True
    codes = filter(localedata.exists, ["en", regex.split("[-_@]", language)[0]])
    names = (get_month_names(width, locale=code) for code in codes for width in _MONTH_WIDTHS)
    months = {name.lower().strip(".") for by_number in names for name in by_number.values()}
    return all(word in months or word in _WORDS_IN_VALUES for word in words)


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that was added so that a spreadsheet would not run the cell."""
    return cell[1:] if cell[:1] == "'" and escape_formula(cell[1:]) == cell else cell
