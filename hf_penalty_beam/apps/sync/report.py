"""What a sync did, or would do."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..files.review import Finding
from ..files.summary import Summary
from .problems import Problem
from .review import REMOVED_NOTE


@dataclass
class SyncReport:
    """What `sync` did or, in a dry run, would do. Print it for a summary.

    Args:
        summary (`Summary`, *optional*): How many messages were translated, flagged and skipped.
        changes (`list[Problem]`, *optional*): What was missing or stale before the run.
        written (`list[str]`, *optional*): The files written, relative to the project.
        removed (`list[str]`, *optional*): The files removed because their source is gone.
        displaced (`list[Finding]`, *optional*): A row for each person's text that was replaced or removed.
        problems (`list[Problem]`, *optional*): What only a person can fix: broken translations, files
            that were left alone, and rows of a review that could not be applied.
        applied (`int`, *optional*, defaults to `0`): How many rows of a review were applied.
        is_complete (`bool`, *optional*, defaults to `True`): False if a file could not be read, or if
            someone saved it during the run.
        is_dry_run (`bool`, *optional*, defaults to `False`): Whether this was a dry run.
        messages (`int`, *optional*, defaults to `0`): How many messages needed the translator.
    """

    summary: Summary = field(default_factory=Summary)
    changes: list[Problem] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    displaced: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    applied: int = 0
    is_complete: bool = True
    is_dry_run: bool = False
    messages: int = 0

    def __str__(self) -> str:
        lines = list(self._dry_run_lines() if self.is_dry_run else self._run_lines())
        if self.problems:
            lines.append("Left as it is, for a person to mend:")
            lines += [f"  {problem}" for problem in self.problems]
        return "\n".join(lines)

    def _dry_run_lines(self) -> Iterator[str]:
        yield from map(str, self.changes)
        yield (
            f"Would translate {self.messages:,} message(s), write {len(self.written):,} file(s) "
            f"and remove {len(self.removed):,}."
        )
        yield from self._displaced_lines("People's texts that would be replaced or taken out:")

    def _run_lines(self) -> Iterator[str]:
        if self.summary.translated or self.summary.skipped:
            yield str(self.summary)
        if self.applied:
            yield f"Applied {self.applied:,} row(s) of the review."
        if self.written:
            yield f"Wrote {len(self.written):,} file(s)."
        yield from (f"Removed {path}, whose source is gone." for path in self.removed)
        if not (self.written or self.removed):
            yield "No translation has changed."
        yield from self._displaced_lines(
            "People's texts that were replaced or taken out, and that the lock keeps:"
        )

    def _displaced_lines(self, heading: str) -> Iterator[str]:
        if self.displaced:
            yield heading
        for row in self.displaced:
            text = row.translation if row.note == REMOVED_NOTE else row.matches[0].target
            yield f"  {row.where}: {' '.join(text.split())}"
