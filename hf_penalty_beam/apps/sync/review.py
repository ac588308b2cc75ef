"""A project's review: the rows that a person should read, and the corrections that come back in its CSV."""

from collections import defaultdict
from collections.abc import Iterator

from ...formats.registry import FORMATS
from ...formats.tables.csv_document import escape_formula
from ...formats.tables.csv_rows import TableRows
from ...text.pair import Pair
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.reading import TextFile
from ..files.review import Finding
from .entries import UNREVIEWED_AUTHORS, LockEntry
from .keyed_plan import display_key
from .plan import Correction, entry_ids, text_digest
from .targets import Target

Corrections = dict[tuple[str, str], dict[str, Correction]]  # By file and language, and then by id.

_REQUIRED_COLUMNS = ("file", "language", "translation", "approved", "id")
_NOT_APPROVED = ("", "n", "no", "false", "0")
REPLACED_NOTE = "It replaces a person's translation."
REMOVED_NOTE = "A person's text is no longer in the file."


def review_rows(
    target: Target, entries: list[LockEntry], include_unreviewed: bool
) -> Iterator[tuple[LockEntry, Finding]]:
    """Rows for this run's translations, broken ones, and people's texts that were replaced or removed.

    `include_unreviewed` adds what earlier runs translated and nobody has approved.
    """
    if not any(_needs_review(entry, include_unreviewed) for entry in entries):
        return  # This saves computing the ids.
    for id, entry in zip(entry_ids(entries), entries, strict=True):
        if not _needs_review(entry, include_unreviewed):
            continue
        place = display_key(entry.key) if FORMATS[target.format].has_merge else f"line {entry.line}"
        blank = Finding(place, "", "", origin="person", file=target.path, language=target.language)
        is_unreviewed = entry.author in UNREVIEWED_AUTHORS
        previous = list(entry.previous_texts) if entry.needs_reporting or is_unreviewed else []
        if entry.target and entry.source and (is_unreviewed or entry.fault):
            # The latest of a person's texts is shown beside the translation that replaced it.
            replaced = [previous.pop()] if previous else []
            matches = [Pair(each.source.body, each.target.body) for each in replaced]
            matches += [m for m in entry.memory_matches if all(m != each.pair for each in replaced)]
            row = blank._replace(
                source=entry.source.body,
                translation=entry.target.body,
                flags=entry.flags,
                risk=entry.risk,
                origin=entry.author,
                matches=tuple(matches),
                note=f"{entry.fault} {REPLACED_NOTE}".lstrip() if replaced else entry.fault,
                id=f"id-{id}-{text_digest(entry.target.body)}",
            )
            yield entry, row
        if entry.needs_reporting:
            for old in previous:
                row = blank._replace(source=old.source.body, translation=old.target.body)
                yield entry, row._replace(note=REMOVED_NOTE)


def _needs_review(entry: LockEntry, include_unreviewed: bool) -> bool:
    if entry.is_newly_translated or entry.needs_reporting or entry.fault:
        return True
    return entry.author in UNREVIEWED_AUTHORS and (include_unreviewed or bool(entry.previous_texts))


def read_corrections(path: StrPath, encoding: str | None = None) -> Corrections:
    """The rows whose translation a person has changed, or that are marked in `approved`."""
    table = iter(TableRows(TextFile(path, encoding), str(path), tabs=False))
    header = [cell.strip().lower() for cell in next((row.cells for row in table if row.filled), [])]
    if missing := [name for name in _REQUIRED_COLUMNS if name not in header]:
        raise PenaltyBeamError(
            f"{path} has no column {missing[0]!r}, so it is no CSV review from sync."
        )
    corrections: Corrections = defaultdict(dict)
    for row in table:
        cells = defaultdict(str, zip(header, map(_unescape_formula, row.cells), strict=False))
        if not cells["id"].strip():
            continue
        id, _, original_digest = cells["id"].strip().removeprefix("id-").partition("-")
        text = cells["translation"].replace("\r\n", "\n")
        is_approved = cells["approved"].strip().lower() not in _NOT_APPROVED
        if text.strip() and (is_approved or text_digest(text) != original_digest):
            corrections[cells["file"], cells["language"]][id] = Correction(original_digest, text)
    return dict(corrections)


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that was added so that a spreadsheet would not run the cell."""
    return cell[1:] if cell[:1] == "'" and escape_formula(cell[1:]) == cell else cell
