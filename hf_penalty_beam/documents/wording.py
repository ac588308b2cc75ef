"""A string of a program: the messages to translate for it, and the string that their results make."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..text.message import Code, Message
from ..text.translation import Translation
from .directives import FormatString
from .plurals import Count, icu_counts, missing_icu_forms, with_icu_forms

BROKEN = "The translation broke its format string."
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")


class Wording:
    """A model cannot inflect "X1 files" for a number that it does not see. So a plural form is also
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
        counts = list(icu_counts(own.text, language)) if language else []
        found = list(count.finditer(own.text)) if count and not counts else []
        if len(found) == 1:
            counts = [Count(*found[0].span(), samples)]
        self._numbers = _chosen(own, counts)
        sampled = _with_numbers(own, self._numbers)
        self.messages = (sampled, own) if self._numbers else (own,)

    def written(self, results: Sequence[Translation]) -> Message | None:
        """With its prose escaped. None if the translation broke the format string."""
        own = results[-1]
        if own.text == self.messages[-1].text:
            return self.format.as_written(self.text)
        if self._numbers and set(results[0].flags) <= set(own.flags):
            restored = self._restored(results[0].text)
            if restored and (written := self.format.written(self.format.found_in(restored))):
                return written
        # A translator that knows no codes leaves the directives to be found again.
        return self.format.written(own.message if own.codes else self.format.found_in(own.text))

    def _restored(self, text: str) -> str | None:
        """None unless each number came back once, in digits."""
        found = [match[0] for match in _NUMBER.finditer(text) if match[0] in self._numbers]
        if sorted(found) != sorted(self._numbers):
            return None
        source = self.messages[-1].text
        variables = {number: source[start:end] for number, (start, end) in self._numbers.items()}
        return _NUMBER.sub(lambda match: variables.get(match[0], match[0]), text)

    def fault(self, text: str) -> str:
        """Why a translation, as the file has it, would fail in the program."""
        if self.language and (missing := missing_icu_forms(text, self.language)):
            return f"It lacks the plural form {', '.join(missing)}."
        return self.format.fault(text)


def _chosen(message: Message, counts: Iterable[Count]) -> dict[str, tuple[int, int]]:
    """For each count, a number that the text has nowhere else, and the range that it replaces."""
    taken, chosen = set(_NUMBER.findall(message.text)), {}
    for start, end, samples in counts:
        if number := next((str(each) for each in samples if str(each) not in taken), None):
            taken.add(number)
            around = (code[:2] for code in message.codes if code.start <= start < code.end)
            chosen[number] = next(around, (start, end))
    return chosen


def _with_numbers(message: Message, numbers: Mapping[str, tuple[int, int]]) -> Message:
    ranges = set(numbers.values())
    codes: tuple[Code, ...] = tuple(code for code in message.codes if code[:2] not in ranges)
    edits = [(start, end, number) for number, (start, end) in numbers.items()]
    return Message(message.text, codes, message.markup, message.place).spliced(edits)
