"""What a run did, and the few places that a person should look at first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...formats.document import Skipped
from ...text.message import Message
from ...text.translation import Translation
from .review import Finding, worst_first

_WORST_SHOWN = 5  # How many flagged translations the printed summary names.


@dataclass
class Summary:
    """What `translate_file` did. `str(summary)` is the text that the command prints.

    Args:
        translated (`int`, *optional*, defaults to `0`): How many messages were translated.
        flagged (`int`, *optional*, defaults to `0`): How many of them have at least one flag.
        flags (`Counter[str]`, *optional*): How often each flag was given.
        from_memory (`int`, *optional*, defaults to `0`): How many translations are exact matches
            from a translation memory.
        skipped (`list[Skipped]`, *optional*): The passages that stay in the source language, each
            with a `place` and a `reason`.
        skipped_files (`list[Skipped]`, *optional*): The files of a folder that were not translated,
            each with a `place` and a `reason`.
        keeps_all_findings (`bool`, *optional*, defaults to `False`): Whether `findings` has every
            translation, as a review needs, or only the five worst flagged ones.
    """

    translated: int = 0
    flagged: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    from_memory: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    skipped_files: list[Skipped] = field(default_factory=list)
    keeps_all_findings: bool = field(default=False, repr=False)
    _findings: list[Finding] = field(default_factory=list, init=False, repr=False)

    def add(self, message: Message, result: Translation, prefix: str = "") -> None:
        """Count a message's translation, unless the message is blank.

        Args:
            message (`Message`): The source message.
            result (`Translation`): Its translation.
            prefix (`str`, *optional*, defaults to `""`): Put before the message's place, to name its file.
        """
        if message.text.strip():
            self.add_finding(
                Finding.from_results(prefix + message.place, message.text, result.text, [result])
            )

    def add_finding(self, finding: Finding) -> None:
        """Count a translation.

        Args:
            finding (`Finding`): The translation, as a row of the review.
        """
        self.translated += 1
        self.from_memory += finding.origin == "memory"
        self.flagged += bool(finding.flags)
        self.flags.update(finding.flags)
        if self.keeps_all_findings:
            self._findings.append(finding)
        elif finding.flags:
            self._findings = worst_first([*self._findings, finding])[:_WORST_SHOWN]

    def skip(self, skipped: Iterable[Skipped], prefix: str = "") -> None:
        """List passages that stay in the source language.

        Args:
            skipped (`Iterable[Skipped]`): Each passage's place, and why it is not translated.
            prefix (`str`, *optional*, defaults to `""`): Put before each place, to name its file.
        """
        self.skipped += [Skipped(prefix + place, reason) for place, reason in skipped]

    @property
    def findings(self) -> list[Finding]:
        """The translations, worst first: all if a review was asked for, or else the five worst flagged."""
        return worst_first(self._findings)

    def __str__(self) -> str:
        from_memory = f", {self.from_memory:,} from memory" if self.from_memory else ""
        counts = ", ".join(f"{count:,} {flag}" for flag, count in self.flags.most_common())
        start = f"Translated {self.translated:,} message(s){from_memory}."
        worst = [finding for finding in self.findings if finding.flags][:_WORST_SHOWN]
        lines = [f"{start} Worth checking: {counts or 'none'}."]
        lines += [f"  {finding.where}: {finding.reason}" for finding in worst]
        if self.flagged > len(worst):
            lister = "The review" if self.keeps_all_findings else "--review FILE"
            lines.append(f"  and {self.flagged - len(worst):,} more. {lister} lists them all.")
        lines += _section(f"Left untranslated: {len(self.skipped):,} passage(s).", self.skipped)
        lines += _section("Passed over:", self.skipped_files)
        return "\n".join(lines)


def _section(heading: str, skipped: Sequence[Skipped]) -> Iterator[str]:
    if skipped:
        yield heading
    for place, reason in skipped:
        yield f"  {reason}" if reason.startswith(place) else f"  {place}: {reason}"
