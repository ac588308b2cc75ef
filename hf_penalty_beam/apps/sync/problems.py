"""The problems that `check` and `sync` report. `--help` imports this module, so it imports little."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ALWAYS_FAILURES = ("missing", "stale", "broken", "untranslated")
OPTIONAL_FAILURES = ("terms", "unreviewed", "unmatched", "changed")  # What `--fail-on` takes.


class Problem(NamedTuple):
    """Something that is wrong with a translation. It prints as `file:line: kind: message`.

    Args:
        file (`str`): The translated file, or the source file if the translation is missing.
        line (`int`): The line in that file, counted from 1.
        kind (`str`): `missing`, `stale`, `broken`, `untranslated`, `terms`, `unreviewed`, `unmatched`
            or `changed`.
        message (`str`): The reason, as a sentence.
    """

    file: str
    line: int
    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.message}"


class Problems(list[Problem]):
    """The problems that fail a check.

    Its attribute `warnings` has those that do not, such as a changed figure or link.
    Paths are relative to its attribute `root`.
    """

    warnings: Sequence[Problem] = ()
    root: Path = Path()
