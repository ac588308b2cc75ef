"""What a run did, and the few places that a person should look at first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...formats.document import Skipped
from ...text.message import Message
from ...text.translation import Translation
from .review import Finding, worst_first

_NAMED = 5  # Places that the summary names.


@dataclass
class Summary:
    """How many messages were `translated` and `flagged`, and how often each flag was given.

    `skipped` is the prose that stays in the source language, and `passed_over` the files of a folder
    that were not translated. Each has a `place` and a `reason`.
    """

    translated: int = 0
    flagged: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    recalled: int = 0  # Exact matches of a memory.
    skipped: list[Skipped] = field(default_factory=list)
    passed_over: list[Skipped] = field(default_factory=list)
    keeps_all: bool = field(default=False, repr=False)
    _findings: list[Finding] = field(default_factory=list, repr=False)

    def add(self, message: Message, result: Translation, prefix: str = "") -> None:
        if message.text.strip():
            self.count(Finding.of(prefix + message.place, message.text, result.text, [result]))

    def count(self, finding: Finding) -> None:
        self.translated += 1
        self.recalled += finding.origin == "memory"
        self.flagged += bool(finding.flags)
        self.flags.update(finding.flags)
        if self.keeps_all:
            self._findings.append(finding)
        elif finding.flags:
            self._findings = worst_first([*self._findings, finding])[:_NAMED]

    def skip(self, skipped: Iterable[Skipped], prefix: str = "") -> None:
        self.skipped += [Skipped(prefix + place, reason) for place, reason in skipped]

    @property
    def findings(self) -> list[Finding]:
        """Worst first: every message if a review was asked for, or else the worst flagged few."""
        return worst_first(self._findings)

    def __str__(self) -> str:
        recalled = f", {self.recalled:,} from memory" if self.recalled else ""
        counts = ", ".join(f"{count:,} {flag}" for flag, count in self.flags.most_common())
        start = f"Translated {self.translated:,} message(s){recalled}."
        worst = [finding for finding in self.findings if finding.flags][:_NAMED]
        lines = [f"{start} Worth checking: {counts or 'none'}."]
        lines += [f"  {finding.where}: {finding.reason}" for finding in worst]
        if self.flagged > len(worst):
            lister = "The review" if self.keeps_all else "--review FILE"
            lines.append(f"  and {self.flagged - len(worst):,} more. {lister} lists them all.")
        lines += _listed(f"Left untranslated: {len(self.skipped):,} passage(s).", self.skipped)
        lines += _listed("Passed over:", self.passed_over)
        return "\n".join(lines)


def _listed(heading: str, skipped: Sequence[Skipped]) -> Iterator[str]:
    if skipped:
        yield heading
    for place, reason in skipped:
        yield f"  {reason}" if reason.startswith(place) else f"  {place}: {reason}"
