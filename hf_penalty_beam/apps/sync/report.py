"""What a sync did, or would do."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..files.review import Finding
from ..files.summary import Summary
from .plan import Problem
from .review import TAKEN_OUT


@dataclass
class Report:
    """`changes` are what was out of date. In a dry run, `written` and `removed` are what would be.

    `displaced` has a row for each text of a person's that was replaced or taken out. `problems` are
    what only a person can mend: broken translations, and files that were left alone.
    """

    summary: Summary = field(default_factory=Summary)
    changes: list[Problem] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    displaced: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    applied: int = 0  # Rows of a review.
    is_complete: bool = True  # No file was unreadable, or saved by someone during the run.
    is_dry: bool = False
    messages: int = 0  # That needed the model.

    def __str__(self) -> str:
        return "\n".join([*(self._planned() if self.is_dry else self._done()), *self._left()])

    def _planned(self) -> Iterator[str]:
        yield from map(str, self.changes)
        yield (
            f"Would translate {self.messages:,} message(s), write {len(self.written):,} file(s) "
            f"and remove {len(self.removed):,}."
        )
        yield from self._displaced("People's texts that would be replaced or taken out:")

    def _done(self) -> Iterator[str]:
        if self.summary.translated or self.summary.skipped:
            yield str(self.summary)
        if self.applied:
            yield f"Applied {self.applied:,} row(s) of the review."
        if self.written:
            yield f"Wrote {len(self.written):,} file(s)."
        yield from (f"Removed {path}, whose source is gone." for path in self.removed)
        if not (self.written or self.removed):
            yield "No translation has changed."
        yield from self._displaced(
            "People's texts that were replaced or taken out, and that the lock keeps:"
        )

    def _displaced(self, heading: str) -> Iterator[str]:
        if self.displaced:
            yield heading
        for row in self.displaced:
            text = row.translation if row.note == TAKEN_OUT else row.matches[0].target
            yield f"  {row.where}: {' '.join(text.split())}"

    def _left(self) -> Iterator[str]:
        if self.problems:
            yield "Left as it is, for a person to mend:"
        yield from (f"  {problem}" for problem in self.problems)
