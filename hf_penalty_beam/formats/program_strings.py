"""A program's UI string: the messages to translate for it, and how to rebuild it from the results."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from ..text.edits import Edit, splice
from ..text.message import NO_CONTEXT, Context, Message
from ..text.translation import Translation
from . import plurals
from .format_strings import FormatString
from .plurals import PluralBranch, needs_count

BROKEN_FORMAT_STRING = "The translation broke its format string."
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")


class ProgramString:
    """One UI string, or one plural form of it.

    A model cannot inflect "X1 files" for a number that it does not see, and may take X1 for a name.
    So a plural form is also translated with a sample number, as "20 files", and the variable then
    replaces the number.

    `parse` reads a text in the string's format. ICU's and Symfony's plurals get the forms of `language`.
    `samples` are the numbers to try in place of the variable that `count` matches.
    """

    def __init__(
        self,
        text: str,
        parse: Callable[[str], FormatString],
        language: str | None = None,
        count: re.Pattern[str] | None = None,
        samples: tuple[int, ...] = (),
        context: Context = NO_CONTEXT,
    ) -> None:
        self.language = language
        self.count_variable = ""  # Matches a count that a translation may add or omit.
        self._is_symfony = plurals.is_symfony_plural(text)
        with_forms = plurals.with_symfony_forms if self._is_symfony else plurals.with_icu_forms
        self.text = with_forms(text, language) if language else text
        self.format = parse(self.text)
        self._plural = self.format  # The format whose arguments the program passes.
        self._optional: list[str] = []  # The directives that a translation may leave out.
        message = replace(self.format.message, context=context)
        self._whole_text_branch = PluralBranch(0, 0, count, samples)
        is_inflected = len(plurals.numbers_by_category(language or "")) > 1
        self._sample_edits = {
            path: sample
            for path, branch in self._branches(message.text).items()
            if is_inflected and (sample := _sample_edit(message, branch))
        }
        edits = self._sample_edits.values()
        self.messages = (_with_sample_numbers(message, edits), message) if edits else (message,)

    @property
    def has_arguments(self) -> bool:
        return bool(self.format.arguments or self._plural.arguments)

    def set_plural(
        self, plural: FormatString, count: re.Pattern[str], numbers: Sequence[int]
    ) -> None:
        """Make this the form of `plural` for `numbers`. If they are few, it need not show the count."""
        self._plural, found = plural, count.search(plural.message.text)
        if not (found and needs_count(numbers)):
            self.count_variable = re.escape(found[0].replace(" ", "")) if found else count.pattern
        if not needs_count(numbers):
            # The form for 0 may say just "nothing". If the count is unknown, it may be any argument.
            directives = [each.directive for each in plural.arguments]
            self._optional = [found[0]] if found and numbers != (0,) else directives

    def _branches(self, text: str) -> dict[str, PluralBranch]:
        find = plurals.symfony_branches if self._is_symfony else plurals.icu_branches
        found = find(text, self.language) if self.language else {}
        return found or {"": self._whole_text_branch._replace(end=len(text))}

    def build_translation(self, results: Sequence[Translation]) -> Message | None:
        """The escaped translation, given one result per message. None if it broke the format string."""
        result = results[-1]
        if result.text == self.messages[-1].text:
            return self.format.parse_escaped(self.text)
        # Prefer a translation from the memory, unless it may be the form for other numbers.
        is_ambiguous = plurals.has_several_plurals(self.language or "")
        is_trusted = result.origin == "memory" and not is_ambiguous
        if self._sample_edits and not is_trusted and set(results[0].flags) <= set(result.flags):
            text = splice(result.text, self._edits_from_samples(results[0].text, result.text))
            escaped = self.format.escape_translation(self.format.locate_directives(text))
            if escaped and text != result.text:
                return escaped
        # If the result has no code offsets, search for the directives in its text.
        located = result.message if result.codes else self.format.locate_directives(result.text)
        return self.format.escape_translation(located)

    def _edits_from_samples(self, sampled: str, translation: str) -> Iterator[Edit]:
        """Edits that copy forms from `sampled` into `translation`, with the variable put back.

        A form is copied only if its sample number came back exactly once, in digits.
        """
        sampled_branches, branches = self._branches(sampled), self._branches(translation)
        for path, (start, end, number) in self._sample_edits.items():
            if path in sampled_branches and path in branches:
                form = sampled[sampled_branches[path].start : sampled_branches[path].end]
                found = [each.span() for each in _NUMBER.finditer(form) if each[0] == number]
                if len(found) == 1:
                    variable = self.messages[-1].text[start:end]
                    form = splice(form, [(*found[0], variable)])
                    yield branches[path].start, branches[path].end, form

    def fault(self, text: str) -> str:
        """Why the program would fail on this escaped translation, or an empty string."""
        if self.language and (missing := plurals.missing_icu_forms(text, self.language)):
            return f"It lacks the plural form {', '.join(missing)}."
        for path, (start, end, count, samples) in self._branches(text).items():
            is_counted = path and path in self._sample_edits and needs_count(samples)
            if is_counted and count and not count.search(text, start, end):
                return f"Its form {text[start:end]!r} serves many numbers, and does not show which."
        return (
            (plurals.symfony_fault(text, self.language or "") if self._is_symfony else "")
            or self.format.fault(text)
            or self.format.argument_fault(text, self._plural, self._optional)
        )


def count_pattern(singular: FormatString, plural: FormatString, usual: str) -> re.Pattern[str]:
    """Matches a plural's count: the `usual` variable, or else a directive such as a lone `%s`."""
    if not re.search(usual, plural.message.text):
        codes = [each.directive for each in plural.arguments]
        codes = codes or [code for code, _ in plural.directives if code not in plural.tags]
        codes = [code for code in codes if code not in singular.message.text] or codes
        usual = re.escape(codes[0]) if len(codes) == 1 else usual
    return re.compile(usual)


def _sample_edit(message: Message, branch: PluralBranch) -> Edit | None:
    """An edit that replaces the branch's only count variable with a number not yet in the branch."""
    start, end, count, samples = branch
    found = list(count.finditer(message.text, start, end)) if count else []
    taken = set(_NUMBER.findall(message.text, start, end))
    number = next((str(each) for each in samples if str(each) not in taken), None)
    if len(found) != 1 or not number:
        return None
    enclosing = (code[:2] for code in message.codes if code.start <= found[0].start() < code.end)
    return (*next(enclosing, found[0].span()), number)


def _with_sample_numbers(message: Message, samples: Collection[Edit]) -> Message:
    ranges = {sample[:2] for sample in samples}
    codes = tuple(code for code in message.codes if code[:2] not in ranges)
    return replace(message, codes=codes).spliced(samples)
