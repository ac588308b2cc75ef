"""Which translations a person should read first, as a summary, a table or a page."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ..base.errors import PenaltyBeamError
from ..base.files import Location, write_text, writing
from ..base.languages import language_tag
from ..documents.reasons import reasons
from ..documents.table import as_text
from ..text.message import Message
from ..text.translation import Translation

_NAMED = 5  # Places that the summary names.


class Finding(NamedTuple):
    place: str
    source: str
    translation: str
    flags: tuple[str, ...]
    risk: float

    @property
    def reason(self) -> str:
        return reasons(self.flags)


def _worst_first(finding: Finding) -> tuple[float, int]:
    return -finding.risk, -len(finding.flags)


@dataclass
class Summary:
    """How many messages were `translated` and `flagged`, and how often each flag was given."""

    translated: int = 0
    flagged: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    recalled: int = 0  # Exact matches of a memory.
    keeps_all: bool = field(default=False, repr=False)
    _findings: list[Finding] = field(default_factory=list, repr=False)

    def add(self, messages: Sequence[Message], results: Iterable[Translation]) -> None:
        for message, result in zip(messages, results, strict=True):
            if message.text.strip():
                self.translated += 1
                self.recalled += result.origin == "memory"
                self.flagged += bool(result.flags)
                self.flags.update(result.flags)
                if result.flags or self.keeps_all:
                    found = Finding(
                        message.place, message.text, result.text, result.flags, result.risk
                    )
                    self._findings.append(found)
        if not self.keeps_all:
            self._findings = self.findings[:_NAMED]

    @property
    def findings(self) -> list[Finding]:
        """Worst first: every message if a review was asked for, or else the worst flagged few."""
        return sorted(self._findings, key=_worst_first)

    def __str__(self) -> str:
        recalled = f", {self.recalled:,} from memory" if self.recalled else ""
        start = f"Translated {self.translated:,} message(s){recalled}. Worth checking:"
        if not self.flagged:
            return f"{start} none."
        counts = ", ".join(f"{count:,} {flag}" for flag, count in self.flags.most_common())
        worst = [finding for finding in self.findings if finding.flags][:_NAMED]
        lines = [f"  {finding.place}: {finding.reason}" for finding in worst]
        if self.flagged > len(worst):
            lister = "The review" if self.keeps_all else "--review FILE"
            lines.append(f"  and {self.flagged - len(worst):,} more. {lister} lists them all.")
        return "\n".join([f"{start} {counts}.", *lines])


def check_review_name(path: Location) -> None:
    if Path(path).suffix.lower() not in (".csv", ".html", ".htm"):
        raise PenaltyBeamError(f"A review is a .csv or an .html file, and {path} is neither.")


def write_review(
    path: Location, summary: Summary, name: str, languages: Sequence[str | None]
) -> None:
    if Path(path).suffix.lower() == ".csv":
        with writing(path, "utf-8-sig") as file:  # Excel needs the BOM.
            table = csv.writer(file, quoting=csv.QUOTE_ALL)
            table.writerow(["place", "source", "translation", "risk", "flags", "reason"])
            for each in summary.findings:
                cells = [*each[:3], f"{each.risk:.2f}", " ".join(each.flags), each.reason]
                table.writerow(map(as_text, cells))
        return
    from jinja2 import Template

    page = Template(files(__package__).joinpath("review.html").read_text("utf-8"), autoescape=True)
    source, target = (language_tag(language) or "" for language in languages)
    write_text(
        path, page.render(summary=summary, name=Path(name).name, source=source, target=target)
    )
