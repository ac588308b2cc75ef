"""Term lists: tables, TMX and TBX."""

import logging
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.languages import closest, variety
from ...utils.reading import XML_DECLARATION, TextFile
from ..language_labels import are_swapped
from ..signatures import check_not_binary
from ..tables.columns import Columns, plain
from ..tables.csv_rows import TableRows
from ..xml.elements import XML_LANG, Element, parse_xml
from .tmx import tmx_pairs

logger = logging.getLogger(__name__)

_KEEP = re.compile(r"dnt|keep|do[ _-]?not[ _-]?translate|don['’]t translate|不翻译")
_YES = ("yes", "y", "true", "1", "x", "是")
_ALTERNATIVES = re.compile("[|｜]")
_NO = ("no", "n", "false", "0", "否")
_CASE = re.compile(r"(is[ _-]?)?case[ _-]?sensitive|match[ _-]?case|区分大小写")
_STATUS = re.compile(r"(\w+[ _-]?)?status|usage|flags|状态")
# As a status, and as the heading of a column that says yes, or that lists the renderings to avoid.
_RETIRED = re.compile(
    r"(?i)deprecated|superseded|not[ _-]?(recommended|allowed)|obsolete|forbidden|prohibited|banned"
    r"|rejected|avoid|do[ _-]?not[ _-]?use|禁用|禁止|弃用|废弃"
)
_NOTE = re.compile(r"pos|part of speech|description|definition|domain|example|说明|词性")


class Entry(NamedTuple):
    term: str
    renderings: tuple[str, ...]  # The term alone, if it is to stay as it is.
    place: str
    forbidden: tuple[str, ...] = ()
    is_case_sensitive: bool | None = None  # If it does not say, only its capitals must match.


def read_terms(
    path: Location, source_lang: str | None, target_lang: str | None, encoding: str | None
) -> list[Entry]:
    """Entries with an empty side are left out and counted."""
    suffix, columns = Path(path).suffix.lower(), Columns(None, source_lang, target_lang)
    file = TextFile(path, encoding, XML_DECLARATION if suffix in (".tmx", ".tbx", ".xml") else None)
    check_not_binary(file)
    file.keep()
    if suffix == ".tmx":
        found = list(_tmx(file, columns))
    elif suffix in (".tbx", ".xml"):
        found = list(_tbx(file, columns))
    else:
        found = list(_table(TableRows(file, file.name, tabs=suffix != ".csv"), columns))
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
        logger.warning(
            "%s: left out %d of %d terms for an empty side.",
            file.name,
            len(found) - len(entries),
            len(found),
        )
    return entries


def _entry(term: str, renderings: Iterable[str], line: int, forbidden: Iterable[str] = ()) -> Entry:
    allowed, banned = (
        tuple(filter(None, map(str.strip, some))) for some in (renderings, forbidden)
    )
    return Entry(" ".join(term.split()), allowed, f"line {line}", banned)


def _heading(cell: str) -> str:
    """As a table of pairs would name the column."""
    is_note = any(kind.fullmatch(plain(cell)) for kind in (_KEEP, _CASE, _STATUS, _NOTE))
    if is_note or _RETIRED.match(plain(cell)):
        return "note"
    return re.sub(r"(?i)(^|[ _])terms?$|^terms?[ _]|术语$", "", cell.strip()) or "source" * bool(
        cell.strip()
    )


def _table(rows: TableRows, columns: Columns) -> Iterator[Entry]:
    def is_header(cells: list[str]) -> bool:
        return sum(_heading(cell) != "note" for cell in cells if cell) > 1 and columns.is_header(
            [_heading(cell) for cell in cells if _heading(cell) != "note"]
        )

    top = rows.top()
    # Further down, a row such as `input, output` is a term.
    first = next((row for row in top if len(row.filled) > 1), top[0] if top else None)
    header = rows.header(is_header)
    if first is None:
        return
    # DeepL's lists have no header, but each row's two languages after the terms.
    has_languages = (
        len(first.cells) == 4
        and len(top) > 1
        and all(len(row.cells) == 4 and all(map(variety, row.cells[2:])) for row in top)
    )
    if has_languages or (
        header and sum(r.line < header.line and len(r.filled) > 1 for r in top) > 1
    ):
        header = None
    used = header.filled if header else sorted({place for row in top for place in row.filled})
    names = [_heading(header.cells[place]) if header else "" for place in used]
    source, target = (
        used[n]
        for n in columns.find(
            names[: 2 if has_languages else None],
            f"{rows.name}, line {first.line}",
            "in a header row, such as `source,target`",
        )
    )
    headings = {place: plain(header.cells[place]) for place in used} if header else {}
    keep, case, status = (
        [place for place, name in headings.items() if kind.fullmatch(name)]
        for kind in (_KEEP, _CASE, _STATUS)
    )
    avoid = [place for place, name in headings.items() if _RETIRED.match(name)]
    graded: dict[str, Entry] = {}
    for row in rows:
        if not row.filled or (header and (row.line <= header.line or row.cells == header.cells)):
            continue
        if row.filled[-1] > used[-1]:
            raise PenaltyBeamError(
                f"{rows.name}, line {row.line}: more columns than line {first.line} has. "
                f"Quote a cell that holds {rows.delimiter!r}."
            )
        cells = row.cells + [""] * (used[-1] + 1)
        if has_languages and not all(
            map(_is_in, (cells[n] for n in used[2:]), (columns.source_lang, columns.target_lang))
        ):
            continue
        stays = _KEEP.fullmatch(plain(cells[target])) or any(plain(cells[n]) in _YES for n in keep)
        renderings = [cells[source]] if stays else _ALTERNATIVES.split(cells[target])
        listed = [cells[n] for n in avoid if plain(cells[n]) not in _YES + _NO]
        forbidden = [form for cell in listed for form in _ALTERNATIVES.split(cell)]
        if any(_RETIRED.search(cells[n]) for n in status) or any(
            plain(cells[n]) in _YES for n in avoid
        ):
            renderings, forbidden = [], forbidden + renderings
        entry = _entry(cells[source], renderings, row.line, forbidden)
        for said in (plain(cells[n]) for n in case if plain(cells[n]) in _YES + _NO):
            entry = entry._replace(is_case_sensitive=said in _YES)
        if entry.renderings and any(cells[n].strip() for n in status):
            # TableRows that are graded, as `preferred` and `admitted`, are alternatives and not a conflict.
            if earlier := graded.get(entry.term):
                entry = earlier._replace(
                    renderings=earlier.renderings + entry.renderings,
                    forbidden=earlier.forbidden + entry.forbidden,
                )
            graded[entry.term] = entry
        else:
            yield entry
    yield from graded.values()


def _is_in(label: str, language: str | None) -> bool:
    wanted = variety(language)
    return wanted is None or bool(closest(wanted, [variety(label)], is_source=True))


def _tmx(file: TextFile, columns: Columns) -> Iterator[Entry]:
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda match: "\n" * match[0].count("\n"), file.text())
    ends = [match.start() for match in re.finditer("\n", text)]
    lines = (1 + bisect(ends, match.start()) for match in re.finditer(r"<(?:\w+:)?tu[\s>/]", text))
    return (_entry(term, [target], next(lines, 0)) for term, target in tmx_pairs(file, columns))


def _tbx(file: TextFile, columns: Columns) -> Iterator[Entry]:
    data = file.text().encode()
    root, ends = parse_xml(data, file.name), [match.start() for match in re.finditer(b"\n", data)]
    if root.name not in ("martif", "tbx"):
        raise PenaltyBeamError(f"{file.name} is not TBX: its root is <{root.name}>.")
    source = variety(columns.source_lang or root.get(XML_LANG))
    target = variety(columns.target_lang)
    for concept in _within(root, "termEntry", "conceptEntry"):
        sections = list(_within(concept, "langSet", "langSec"))
        offered = [variety(section.get(XML_LANG)) for section in sections]
        sources = closest(source, offered, is_source=True) if source else [0][: len(sections)]
        others = [place for place in range(len(sections)) if place not in sources]
        targets = (
            [n for n in closest(target, offered, is_source=False) if n in others]
            if target
            else others
        )
        line = 1 + bisect(ends, concept.opening.start)
        if len({offered[place] for place in targets}) > 1:
            raise PenaltyBeamError(
                f"{file.name}, line {line}: it has several languages. Choose one with --to."
            )
        renderings, forbidden = list[str](), list[str]()
        for place, group in product(targets, ("tig", "ntig", "termSec")):
            for one in _within(sections[place], group):
                kept = forbidden if _is_retired(one) else renderings
                kept += [term.text() for term in _within(one, "term")]
        yield from (
            _entry(term.text(), renderings, line, forbidden)
            for place in sources
            for term in _within(sections[place], "term")
        )


def _is_retired(group: Element) -> bool:
    """By its status, or by a note such as `<termNote type="forbidden">true</termNote>`."""
    return any(
        _RETIRED.match(note.get("type") or "" if plain(note.text()) in _YES else plain(note.text()))
        for note in _within(group, "termNote", "admin")
    )


def _within(element: Element, *names: str) -> Iterator[Element]:
    for child in element.children():
        yield from [child] if child.name in names else _within(child, *names)
