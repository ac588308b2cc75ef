"""Which of a sentence's required phrases a hypothesis has written, and which tokens would go on with one.

It reads text and not ids, so a phrase counts however it is cut into tokens, and inside a compound too.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from ..models.vocabulary import TokenTable
from ..text.segments import Phrase

_SOME_DIGIT = "\u0660"  # Stands for the end of a number that is part of no phrase.


class Progress(NamedTuple):
    met: frozenset[int] = frozenset()
    tail: str = ""  # The end of the text, as far as a phrase may have begun there.


class Moves(NamedTuple):
    """What is left to do for one phrase."""

    tokens: tuple[int, ...] = ()  # Each begins it, or goes on with it.
    begun: bool = False


def as_tokenized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


class Automaton:
    def __init__(self, phrases: Sequence[Phrase], table: TokenTable) -> None:
        self.phrases, self.table = phrases, table
        self.forms = [[as_tokenized(form) for form in phrase.forms] for phrase in phrases]
        self.patterns = [
            _pattern(forms, one.once) for one, forms in zip(phrases, self.forms, strict=True)
        ]
        self.openings = {
            form[:end].lower()
            for forms in self.forms
            for form in forms
            for end in range(1, len(form) + 1)
        }
        self.longest = max(map(len, self.openings))
        # Placeholders take their matches first, so that the 1 of X1 is no number.
        self.order = sorted(range(len(phrases)), key=lambda index: not phrases[index].once)

    def advance(self, progress: Progress, written: str) -> Progress:
        text, met, taken = progress.tail + written, set(progress.met), set[object]()
        for index in self.order:
            phrase = self.phrases[index]
            if index in met and not phrase.once:
                continue
            for match in self.patterns[index].finditer(text):
                # A number is whole only once something follows it.
                end = match.end() + match[0][-1].isdigit()
                keys = {(end, None), (end, phrase.forms)}
                if len(progress.tail) < end <= len(text) and taken.isdisjoint(keys):
                    met.add(index)
                    taken.add((end, None if phrase.once else phrase.forms))
                    break
        for start in range(max(0, len(text) - self.longest), len(text)):
            inside_number = start and text[start - 1 : start + 1].isdigit()
            if text[start:].lower() in self.openings and not inside_number:
                return Progress(frozenset(met), text[start:])
        return Progress(frozenset(met), _SOME_DIGIT * text[-1:].isdigit())

    def moves(self, progress: Progress) -> tuple[list[Moves | None], list[int]]:
        """For each phrase its moves, or None if it is met; and the tokens that would spoil one."""
        met, tail = self.advance(progress, " ").met, progress.tail.lower()
        found: list[Moves | None] = []
        banned: set[int] = set()
        for index, (phrase, forms) in enumerate(zip(self.phrases, self.forms, strict=True)):
            rests = [form[len(tail) :] for form in forms if tail and form.lower().startswith(tail)]
            is_due = index not in met and (phrase.after < 0 or phrase.after in met)
            if (phrase.once and rests and progress.tail == forms[0][: len(tail)]) or (
                index in met - progress.met
            ):
                banned.update(self.table.numerals)  # They would make another name or number of it.
            if phrase.once and not is_due:
                banned.update(self.table.ids.get(space + forms[0], -1) for space in ("", " "))
            if not is_due:
                found.append(None if index in met else Moves())
                continue
            rests = [rest for rest in rests if rest]
            after_digit = tail[-1:].isdigit()
            starts = [f" {form}" for form in forms] + [
                f for f in forms if not (after_digit and f[0].isdigit())
            ]
            tokens = {self.table.first_token(text) for text in rests or starts}
            tokens -= set() if rests else {self.table.ids.get(" ")}  # A space begins nothing.
            found.append(Moves(tuple(sorted(t for t in tokens if t is not None)), bool(rests)))
        allowed = {token for one in found if one and one.begun for token in one.tokens}
        return found, sorted(banned - allowed - {-1})


def _pattern(forms: Sequence[str], exact: bool) -> re.Pattern[str]:
    return re.compile(
        "|".join(
            r"(?<!\d)" * f[0].isdigit() + re.escape(f) + r"(?!\d)" * f[-1].isdigit() for f in forms
        ),
        0 if exact else re.IGNORECASE,
    )
