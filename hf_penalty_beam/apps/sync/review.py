"""A project's review: the rows that need reading, and the corrections that come back in its CSV."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...formats.registry import FORMATS
from ...formats.tables.csv_document import as_text
from ...formats.tables.csv_rows import TableRows
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.reading import TextFile
from ..files.review import Finding
from .entries import UNREVIEWED, Entry
from .keyed_plan import shown
from .plan import Correction, digest, ids
from .targets import Target

Corrections = dict[tuple[str, str], dict[str, Correction]]  # By file and language, and then by id.

_NEEDED = ("file", "language", "translation", "approved", "id")
_NO = ("", "n", "no", "false", "0")
REPLACED = "It replaces a person's translation."
TAKEN_OUT = "A person's text is no longer in the file."


def rows(target: Target, entries: list[Entry], unreviewed: bool) -> Iterator[tuple[Entry, Finding]]:
    """This run's translations, what is broken, and what has become of people's texts.

    With `unreviewed`, also all that earlier runs translated and nobody has approved.
    """
    is_keyed = FORMATS[target.format].merges
    wanted = [
        e.is_new or e.is_unlisted or e.fault or (e.by in UNREVIEWED and (unreviewed or e.was))
        for e in entries
    ]
    for id, entry, is_wanted in zip(
        ids(entries) if any(wanted) else (), entries, wanted, strict=False
    ):
        if not is_wanted:
            continue
        place = shown(entry.key) if is_keyed else f"line {entry.line}"
        row = Finding(place, "", "", origin="person", file=target.path, language=target.language)
        earlier = list(entry.was if entry.is_unlisted or entry.by in UNREVIEWED else ())
        if entry.target and entry.source and (entry.by in UNREVIEWED or entry.fault):
            old = [Pair(each.source.body, each.target.body) for each in earlier[-1:]]
            seen = [each.pair for each in earlier[-1:]]
            del earlier[-1:]
            yield (
                entry,
                row._replace(
                    source=entry.source.body,
                    translation=entry.target.body,
                    flags=entry.flags,
                    risk=entry.risk,
                    origin=entry.by,
                    matches=(*old, *(pair for pair in entry.matches if pair not in seen)),
                    note=" ".join(filter(None, [entry.fault, REPLACED * bool(old)])),
                    id=f"id-{id}-{digest(entry.target.body)}",
                ),
            )
        for each in earlier if entry.is_unlisted else ():
            yield (
                entry,
                row._replace(source=each.source.body, translation=each.target.body, note=TAKEN_OUT),
            )


def read_corrections(path: Location, encoding: str | None = None) -> Corrections:
    """The rows whose translation a person has changed, or that are marked in `approved`."""
    table = iter(TableRows(TextFile(path, encoding), str(path), tabs=False))
    header = [cell.strip().lower() for cell in next((row.cells for row in table if row.filled), [])]
    if missing := [name for name in _NEEDED if name not in header]:
        raise PenaltyBeamError(
            f"{path} has no column {missing[0]!r}, so it is no CSV review from sync."
        )
    found: Corrections = defaultdict(dict)
    for row in table:
        cells: dict[str, Any] = defaultdict(
            str, zip(header, map(_unguarded, row.cells), strict=False)
        )
        if not cells["id"].strip():
            continue
        id, _, shown_digest = cells["id"].strip().removeprefix("id-").partition("-")
        text = cells["translation"].replace("\r\n", "\n")
        if text.strip() and (
            digest(text) != shown_digest or cells["approved"].strip().lower() not in _NO
        ):
            found[cells["file"], cells["language"]][id] = Correction(shown_digest, text)
    return dict(found)


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell[:1] == "'" and as_text(cell[1:]) == cell else cell
