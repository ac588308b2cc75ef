"""Term lists: tables, TMX and TBX."""

import logging
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import best_variety_indices, parse_variety
from ...utils.reading import TextFile
from ..language_labels import are_swapped
from ..tables.columns import Columns, normalized
from ..tables.csv_rows import TableRows
from ..xml.elements import XML_LANG, Element, parse_xml
from .pairs import open_corpus_file
from .tmx import tmx_pairs

logger = logging.getLogger(__name__)

_DO_NOT_TRANSLATE = re.compile(r"dnt|keep|do[ _-]?not[ _-]?translate|don['’]t translate|不翻译")
_YES = ("yes", "y", "true", "1", "x", "是")
_ALTERNATIVES = re.compile("[|｜]")
_NO = ("no", "n", "false", "0", "否")
_CASE = re.compile(r"(is[ _-]?)?case[ _-]?sensitive|match[ _-]?case|区分大小写")
_STATUS = re.compile(r"(\w+[ _-]?)?status|usage|flags|状态")
# Marks a forbidden term: as a status, or as the heading of a yes/no column or of terms to avoid.
_FORBIDDEN = re.compile(
    r"(?i)deprecated|superseded|not[ _-]?(recommended|allowed)|obsolete|forbidden|prohibited|banned"
    r"|rejected|avoid|do[ _-]?not[ _-]?use|禁用|禁止|弃用|废弃"
)
_NOTE = re.compile(r"pos|part of speech|description|definition|domain|example|说明|词性")


class TermEntry(NamedTuple):
    """A glossary term, with its allowed and forbidden translations."""

    term: str
    renderings: tuple[str, ...]  # Just the term itself, if it must not be translated.
    place: str  # Such as `line 12`.
    forbidden: tuple[str, ...] = ()
    is_case_sensitive: bool | None = None  # If None, only the term's capitals must match.


def read_terms(
    path: StrPath, source_lang: str | None, target_lang: str | None, encoding: str | None
) -> list[TermEntry]:
    """Read a term list. Entries with an empty side are left out, and a warning counts them."""
    suffix, columns = Path(path).suffix.lower(), Columns(None, source_lang, target_lang)
    file = open_corpus_file(path, encoding)
    if suffix == ".tmx":
        found = list(_read_tmx(file, columns))
    elif suffix in (".tbx", ".xml"):
        found = list(_read_tbx(file, columns))
    else:
        found = list(_read_table(TableRows(file, file.name, tabs=suffix != ".csv"), columns))
    entries = [entry for entry in found if entry.term and (entry.renderings or entry.forbidden)]
    if not entries:
        wanted = f" from {source_lang} into {target_lang}" if source_lang and target_lang else ""
        raise PenaltyBeamError(f"{file.name}: no term with a translation{wanted} was found.")
    translated = [(e.term, e.renderings[0]) for e in entries if e.renderings not in ((), (e.term,))]
    if are_swapped(translated, source_lang, target_lang):
        raise PenaltyBeamError(
            f"{file.name}: by their scripts, the terms are in {target_lang} and their translations "
            f"in {source_lang}. Swap them, or add the header row `{target_lang},{source_lang}`."
        )
    if len(entries) < len(found):
        counts = len(found) - len(entries), len(found)
        logger.warning("%s: left out %d of %d terms for an empty side.", file.name, *counts)
    return entries


def _clean_entry(term: str, allowed: list[str], line: int, banned: Iterable[str] = ()) -> TermEntry:
    renderings, forbidden = (tuple(filter(None, map(str.strip, one))) for one in (allowed, banned))
    return TermEntry(" ".join(term.split()), renderings, f"line {line}", forbidden)


def _normalize_heading(cell: str) -> str:
    """Map a term list's heading to one that `Columns` knows, such as `Source term` to `Source`."""
    name = normalized(cell)
    is_note = any(kind.fullmatch(name) for kind in (_DO_NOT_TRANSLATE, _CASE, _STATUS, _NOTE))
    if is_note or _FORBIDDEN.match(name):
        return "note"
    if not cell.strip():
        return ""
    return re.sub(r"(?i)(^|[ _])terms?$|^terms?[ _]|术语$", "", cell.strip()) or "source"


def _read_table(rows: TableRows, columns: Columns) -> Iterator[TermEntry]:
    def is_header(cells: list[str]) -> bool:
        # In `English, keep`, the second cell is a term's rendering. In `English, status` it is not.
        filled = (cell for cell in cells if not _DO_NOT_TRANSLATE.fullmatch(normalized(cell)))
        headings = [_normalize_heading(cell) for cell in filled if cell]
        named = [heading for heading in headings if heading != "note"]
        return columns.is_header(named if len(named) > 1 else headings)

    if not (top := rows.first_rows()):
        return
    wide = [row for row in top if len(row.filled) > 1]
    first, header = (wide or top)[0], rows.header(is_header)
    # DeepL's lists have no header, but each row's two languages after the terms.
    has_languages = len(top) > 1 and all(
        len(row.cells) == 4 and all(map(parse_variety, row.cells[2:])) for row in top
    )
    # Further down, a row such as `input, output` is a term.
    if has_languages or (header and sum(row.line < header.line for row in wide) > 1):
        header = None
    used = header.filled if header else sorted({index for row in top for index in row.filled})
    names = [_normalize_heading(header.cells[index]) if header else "" for index in used]
    where, advice = f"{rows.name}, line {first.line}", "in a header row, such as `source,target`"
    found = columns.find(names[:2] if has_languages else names, where, advice)
    source, target = (used[index] for index in found)
    headings = {index: normalized(header.cells[index]) for index in used} if header else {}
    keep_columns = [at for at, name in headings.items() if _DO_NOT_TRANSLATE.fullmatch(name)]
    case_columns = [at for at, name in headings.items() if _CASE.fullmatch(name)]
    status_columns = [at for at, name in headings.items() if _STATUS.fullmatch(name)]
    avoid_columns = [at for at, name in headings.items() if _FORBIDDEN.match(name)]
    languages = (columns.source_lang, columns.target_lang)
    with_status: dict[str, TermEntry] = {}
    for row in rows:
        if not row.filled or (header and (row.line <= header.line or row.cells == header.cells)):
            continue
        if row.filled[-1] > used[-1]:
            raise PenaltyBeamError(
                f"{rows.name}, line {row.line}: more columns than line {first.line} has. "
                f"Quote a cell that holds {rows.delimiter!r}."
            )
        cells = row.cells + [""] * (used[-1] + 1)
        labels = (cells[n] for n in used[2:])
        if has_languages and not all(map(_matches_language, labels, languages)):
            continue
        values = [normalized(cell) for cell in cells]
        is_marked = any(values[n] in _YES for n in keep_columns)
        is_untranslated = is_marked or _DO_NOT_TRANSLATE.fullmatch(values[target])
        renderings = [cells[source]] if is_untranslated else _ALTERNATIVES.split(cells[target])
        listed = [cells[n] for n in avoid_columns if values[n] not in _YES + _NO]
        forbidden = [form for cell in listed for form in _ALTERNATIVES.split(cell)]
        is_avoided = any(values[n] in _YES for n in avoid_columns)
        if is_avoided or any(_FORBIDDEN.search(cells[n]) for n in status_columns):
            renderings, forbidden = [], forbidden + renderings
        entry = _clean_entry(cells[source], renderings, row.line, forbidden)
        for answer in (values[n] for n in case_columns if values[n] in _YES + _NO):
            entry = entry._replace(is_case_sensitive=answer in _YES)
        if entry.renderings and any(cells[n].strip() for n in status_columns):
            # Rows with a status, such as `preferred` and `admitted`, are alternatives, not conflicts.
            if earlier := with_status.get(entry.term):
                entry = earlier._replace(
                    renderings=earlier.renderings + entry.renderings,
                    forbidden=earlier.forbidden + entry.forbidden,
                )
            with_status[entry.term] = entry
        else:
            yield entry
    yield from with_status.values()


def _matches_language(label: str, language: str | None) -> bool:
    wanted = parse_variety(language)
    return not wanted or bool(best_variety_indices(wanted, [parse_variety(label)], is_source=True))


def _read_tmx(file: TextFile, columns: Columns) -> Iterator[TermEntry]:
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda match: "\n" * match[0].count("\n"), file.text())
    line_ends = [match.start() for match in re.finditer("\n", text)]
    lines = (1 + bisect(line_ends, tag.start()) for tag in re.finditer(r"<(?:\w+:)?tu[\s>/]", text))
    for term, target in tmx_pairs(file, columns):
        yield _clean_entry(term, [target], next(lines, 0))


def _read_tbx(file: TextFile, columns: Columns) -> Iterator[TermEntry]:
    root = parse_xml(file.text().encode(), file.name)
    if root.name not in ("martif", "tbx"):
        raise PenaltyBeamError(f"{file.name} is not TBX: its root is <{root.name}>.")
    source = parse_variety(columns.source_lang or root.get(XML_LANG))
    target = parse_variety(columns.target_lang)
    for concept in _descendants(root, "termEntry", "conceptEntry"):
        sections = list(_descendants(concept, "langSet", "langSec"))
        offered = [parse_variety(section.get(XML_LANG)) for section in sections]
        first_section = [0] if sections else []
        sources = best_variety_indices(source, offered, is_source=True) if source else first_section
        others = [index for index in range(len(sections)) if index not in sources]
        candidates = best_variety_indices(target, offered, is_source=False) if target else others
        targets = [index for index in candidates if index in others]
        if len({offered[index] for index in targets}) > 1:
            raise PenaltyBeamError(
                f"{file.name}, line {concept.line}: it has several languages. Choose one with --to."
            )
        renderings, forbidden = list[str](), list[str]()
        for index, group in product(targets, ("tig", "ntig", "termSec")):
            for term_group in _descendants(sections[index], group):
                destination = forbidden if _is_forbidden(term_group) else renderings
                destination += [term.text() for term in _descendants(term_group, "term")]
        for index in sources:
            for term in _descendants(sections[index], "term"):
                yield _clean_entry(term.text(), renderings, concept.line, forbidden)


def _is_forbidden(group: Element) -> bool:
    """Whether a status, or a note like `<termNote type="forbidden">true</termNote>`, forbids a term."""
    for note in _descendants(group, "termNote", "admin"):
        text = normalized(note.text())
        if _FORBIDDEN.match(note.get("type") if text in _YES else text):
            return True
    return False


def _descendants(element: Element, *names: str) -> Iterator[Element]:
    for child in element.children():
        yield from [child] if child.name in names else _descendants(child, *names)
