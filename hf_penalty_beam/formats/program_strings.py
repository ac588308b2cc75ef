"""A string of a program: the messages to translate for it, and the string that their results make."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from ..text.edits import Edit, splice
from ..text.message import Message
from ..text.translation import Translation
from .format_strings import FormatString
from .plurals import (
    Branch,
    has_several_plurals,
    icu_branches,
    missing_icu_forms,
    numbers_by_category,
    with_icu_forms,
)

BROKEN = "The translation broke its format string."
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")


class Wording:
    """A model cannot inflect "X1 files" for a number that it does not see, and may take X1 for a name.
    So a plural form is also
    translated with a sample number, as "20 files", and the variable then takes the number's place.

    `string` reads a text in its format. Plurals of ICU get the forms of `language`.
    `samples` stand for the one variable that `count` finds.
    """

    def __init__(
        self,
        text: str,
        string: Callable[[str], FormatString],
        language: str | None = None,
        count: re.Pattern[str] | None = None,
        samples: tuple[int, ...] = (),
    ) -> None:
        self.language = language
        self.count = ""  # Of a plural form: the variable that a translation may add or leave out.
        self.text = with_icu_forms(text, language) if language else text
        self.format = string(self.text)
        own = self.format.message
        self._whole = Branch(0, 0, count, samples)
        is_inflected = len(numbers_by_category(language or "")) > 1
        self._samples = {
            path: sample
            for path, branch in self._branches(own.text).items()
            if is_inflected and (sample := _sample(own, branch))
        }
        self.messages = (
            (_with_numbers(own, self._samples.values()), own) if self._samples else (own,)
        )

    def _branches(self, text: str) -> dict[str, Branch]:
        found = icu_branches(text, self.language) if self.language else {}
        return found or {"": self._whole._replace(end=len(text))}

    def written(self, results: Sequence[Translation]) -> Message | None:
        """With its prose escaped. None if the translation broke the format string."""
        own = results[-1]
        if own.text == self.messages[-1].text:
            return self.format.as_written(self.text)
        # A person's wording is better, unless it may have been written for other numbers.
        is_trusted = own.origin == "memory" and not has_several_plurals(self.language or "")
        if self._samples and not is_trusted and set(results[0].flags) <= set(own.flags):
            text = splice(own.text, self._restored(results[0].text, own.text))
            if text != own.text and (written := self.format.written(self.format.found_in(text))):
                return written
        # A translator that knows no codes leaves the directives to be found again.
        return self.format.written(own.message if own.codes else self.format.found_in(own.text))

    def _restored(self, sampled: str, own: str) -> Iterator[Edit]:
        """The forms of `sampled` in which the number came back once, in digits, to go into `own`."""
        theirs, ours = self._branches(sampled), self._branches(own)
        for path, (start, end, number) in self._samples.items():
            if path in theirs and path in ours:
                form = sampled[theirs[path].start : theirs[path].end]
                found = [each.span() for each in _NUMBER.finditer(form) if each[0] == number]
                if len(found) == 1:
                    variable = self.messages[-1].text[start:end]
                    yield ours[path].start, ours[path].end, splice(form, [(*found[0], variable)])

    def fault(self, text: str) -> str:
        """Why a translation, as the file has it, would fail in the program."""
        if self.language and (missing := missing_icu_forms(text, self.language)):
            return f"It lacks the plural form {', '.join(missing)}."
        return self.format.fault(text)


def _sample(message: Message, branch: Branch) -> Edit | None:
    """The branch's count, if it has just one, and a number that it does not have."""
    start, end, count, samples = branch
    found = list(count.finditer(message.text, start, end)) if count else []
    taken = set(_NUMBER.findall(message.text, start, end))
    number = next((str(each) for each in samples if str(each) not in taken), None)
    if len(found) != 1 or not number:
        return None
    around = (code[:2] for code in message.codes if code.start <= found[0].start() < code.end)
    return (*next(around, found[0].span()), number)


def _with_numbers(message: Message, samples: Collection[Edit]) -> Message:
    ranges = {sample[:2] for sample in samples}
    codes = tuple(code for code in message.codes if code[:2] not in ranges)
    return replace(message, codes=codes).spliced(samples)
