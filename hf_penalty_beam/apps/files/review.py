"""The translations that a person should read, worst first, as a CSV file or an HTML page."""

import csv
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import regex

from ...formats.reasons import reasons
from ...formats.tables.csv_document import escape_formula
from ...text.pair import Pair
from ...text.translation import Translation
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath, atomic_write
from ...utils.languages import UNSPACED, language_tag
from ...utils.outputs import check_outputs
from ...utils.overwriting import FileSnapshot

_COLUMNS = "place source translation risk flags reason origin stored_source stored_translation"
PROJECT_COLUMNS = (
    "file language place source translation approved suggestion source_change risk flags reason "
    "origin stored_source stored_translation id"
)
_WORD = regex.compile(rf"[^\W{UNSPACED}]++|\s++|.")
_DIFF = {
    "kept": "{}",
    "removed": "[-{}-]",
    "added": "{{+{}+}}",
}  # As `git diff --word-diff` has it.


class Finding(NamedTuple):
    """One row of a review: a translation, where it is, and why it may need checking."""

    place: str  # Such as `line 3`.
    source: str
    translation: str
    flags: tuple[str, ...] = ()
    risk: float = 0.0
    origin: str = "model"  # Or `memory`, or `person`.
    matches: tuple[Pair, ...] = ()  # The memory's pairs that supplied or steered the translation.
    # Only `sync` sets the rest. `note` says what happened to a translation that a person wrote.
    note: str = ""
    file: str = ""
    language: str = ""
    id: str = ""
    # Of a stale translation: the source that it was written for, and ours of the source as it is now.
    earlier_source: str = ""
    suggestion: str = ""

    @classmethod
    def from_results(
        cls, place: str, source: str, text: str, results: Sequence[Translation]
    ) -> "Finding":
        """The row for `text`, a translation that was assembled from one or more `results`."""
        return cls(
            place,
            source,
            text,
            tuple(dict.fromkeys(flag for result in results for flag in result.flags)),
            max(result.risk for result in results),
            "memory" if all(result.origin == "memory" for result in results) else "model",
            tuple(dict.fromkeys(pair for result in results for pair in result.matches)),
        )

    @property
    def reason(self) -> str:
        return f"{self.note} {reasons(self.flags)}".strip()

    @property
    def where(self) -> str:
        return ", ".join(filter(None, (self.file, self.place)))

    @property
    def source_change(self) -> list[tuple[str, str]]:
        """The source in runs of words, each "removed" from `earlier_source`, "added", or "kept"."""
        if not self.earlier_source:
            return []
        old, new = _WORD.findall(self.earlier_source), _WORD.findall(self.source)
        runs = []
        for change, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
            if change != "equal":
                runs.append(("removed", "".join(old[i:i_end])))
            runs.append(("kept" if change == "equal" else "added", "".join(new[j:j_end])))
        return [(change, text) for change, text in runs if text]

    def cells(self) -> dict[str, str]:
        """The row's CSV cells, by column name."""
        # The id ends in the translation's rarest character, as a witness to a change of encoding.
        witness = max(self.translation.strip(), default="")
        return self._asdict() | {
            "id": f"{self.id}-{witness}" if self.id and not witness.isascii() else self.id,
            "approved": "",
            "source_change": "".join(_DIFF[how].format(text) for how, text in self.source_change),
            "risk": f"{self.risk:.2f}",
            "flags": " ".join(self.flags),
            "reason": self.reason,
            "stored_source": "\n".join(pair.source for pair in self.matches),
            "stored_translation": "\n".join(pair.target for pair in self.matches),
        }


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda finding: (not finding.note, -finding.risk, -len(finding.flags))
    )


def check_review_name(path: StrPath) -> None:
    if Path(path).suffix.lower() not in (".csv", ".html", ".htm"):
        raise PenaltyBeamError(f"A review is a .csv or an .html file, and {path} is neither.")


def checked_review(path: StrPath | None, inputs: Iterable[StrPath | None]) -> FileSnapshot:
    """Refuse a review path that cannot be used. Returns the snapshot that `write_review` takes."""
    if path is not None:
        check_review_name(path)
    check_outputs([path], inputs)
    return FileSnapshot(path)


def write_review(
    review: FileSnapshot,
    findings: Sequence[Finding],
    name: str,
    languages: Sequence[str | None],
    advice: str = "",
    columns: str = _COLUMNS,
) -> None:
    """`name` titles the page. `advice` ends the error if the file was edited during the run."""
    before_replace = partial(review.before_replace, advice=advice)
    if Path(str(review.path)).suffix.lower() == ".csv":
        with atomic_write(review.path, "utf-8-sig", before_replace) as file:  # Excel needs the BOM.
            table = csv.writer(file, quoting=csv.QUOTE_ALL)
            table.writerow(columns.split())
            for cells in map(Finding.cells, findings):
                table.writerow(escape_formula(cells[column]) for column in columns.split())
        return
    from jinja2 import Template

    page = Template(files(__package__).joinpath("review.html").read_text("utf-8"), autoescape=True)
    source, target = (language_tag(language) or "" for language in languages)
    with atomic_write(review.path, before_replace=before_replace) as file:
        file.write(
            page.render(
                findings=findings,
                name=Path(name).name,
                source=source,
                target=target,
                tag=language_tag,
            )
        )
