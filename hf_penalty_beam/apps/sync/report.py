"""What a sync did, or would do, and the rows of its review."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...text.pair import Pair
from ..files.review import Finding
from ..files.summary import Summary
from .entries import UNREVIEWED_AUTHORS, LockEntry, text_digest
from .plan import display_key, entry_id, number_copies, problem_for_people, review_text
from .problems import Problem
from .rules import Rules
from .targets import Target

REPLACED_NOTE = "It replaces a person's translation."
REMOVED_NOTE = "A person's text is no longer in the file."


@dataclass
class SyncReport:
    """What `sync` did or, in a dry run, would do. Print it for a summary.

    Args:
        summary (`Summary`, *optional*): How many messages were translated, flagged and skipped.
        changes (`list[Problem]`, *optional*): What was missing or stale before the run.
        written (`list[str]`, *optional*): The files written, relative to the project.
        removed (`list[str]`, *optional*): The files removed because their source is gone.
        displaced (`list[Finding]`, *optional*): A row for each person's text that was replaced or removed.
        problems (`list[Problem]`, *optional*): What only a person can fix: stale, broken and unmatched
            translations, files that were left alone, and rows of a review that could not be applied.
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
        if self.displaced and self.is_dry_run:
            lines.append("People's texts that would be replaced or taken out:")
        elif self.displaced:
            lines.append("People's texts that were replaced or taken out, and that the lock keeps:")
        for row in self.displaced:
            text = row.translation if row.note == REMOVED_NOTE else row.matches[0].target
            lines.append(f"  {row.where}: {' '.join(text.split())}")
        if self.problems:
            lines.append("Left as it is, for a person to mend:")
        return "\n".join([*lines, *(f"  {problem}" for problem in self.problems)])

    def _dry_run_lines(self) -> Iterator[str]:
        yield from map(str, self.changes)
        files = f"write {len(self.written):,} file(s) and remove {len(self.removed):,}"
        yield f"Would translate {self.messages:,} message(s), {files}."

    def _run_lines(self) -> Iterator[str]:
        if self.summary.translated or self.summary.skipped:
            yield str(self.summary)
        if self.applied:
            yield f"Applied {self.applied:,} row(s) of the review."
        if self.written:
            yield f"Wrote {len(self.written):,} file(s)."
        yield from (f"Removed {path}, whose source is gone." for path in self.removed)
        if not (self.written or self.removed):
            yield "No translated file needed a change."


def review_rows(
    target: Target, entries: list[LockEntry], rules: Rules, include_unreviewed: bool
) -> Iterator[tuple[LockEntry, Finding]]:
    """Rows for this run's translations, for what only a person can mend, and for people's removed texts.

    `include_unreviewed` adds what earlier runs translated and nobody has approved.
    """
    listed = [entry for entry in entries if _needs_review(entry, rules, include_unreviewed)]
    if listed:
        number_copies(entries)
    for entry in listed:
        place = display_key(entry.key) if target.has_keys else f"line {entry.line}"
        blank = Finding(place, "", "", origin="person", file=target.path, language=target.language)
        is_unreviewed = entry.author in UNREVIEWED_AUTHORS
        previous = list(entry.previous_texts) if entry.needs_reporting or is_unreviewed else []
        problem = problem_for_people(entry, rules)
        if entry.source and (problem or (entry.target and (is_unreviewed or entry.fault))):
            # The latest of a person's texts is shown beside the translation that replaced it.
            replaced = [previous.pop()] if previous and not entry.is_persons else []
            matches = [Pair(each.source.body, each.target.body) for each in replaced]
            matches += [m for m in entry.memory_matches if all(m != each.pair for each in replaced)]
            notes = problem and problem[1], entry.fault, replaced and REPLACED_NOTE
            translation = review_text(target, entry.key, entry.target)
            row = blank._replace(
                source=review_text(target, entry.key, entry.source, is_whole=True),
                earlier_source=review_text(target, entry.key, entry.written_for, is_whole=True),
                translation=translation,
                suggestion=entry.suggestion if problem else "",
                flags=entry.flags,
                risk=entry.risk,
                origin=entry.author,
                matches=tuple(matches),
                note=" ".join(note for note in notes if note),
                id=f"id-{entry_id(entry)}-{text_digest(translation)}",
            )
            yield entry, row
        if entry.needs_reporting:
            for old in previous:
                row = blank._replace(source=old.source.body, translation=old.target.body)
                yield entry, row._replace(note=REMOVED_NOTE)


def _needs_review(entry: LockEntry, rules: Rules, include_unreviewed: bool) -> bool:
    if entry.is_newly_translated or entry.needs_reporting or entry.fault:
        return True
    if entry.author in UNREVIEWED_AUTHORS and (include_unreviewed or entry.previous_texts):
        return True
    return entry.is_persons and problem_for_people(entry, rules) is not None
