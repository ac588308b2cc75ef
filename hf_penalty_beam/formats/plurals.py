"""A language's CLDR plural forms, and which form of the source each one is translated from."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from babel import Locale, localedata

from ..text.edits import splice
from ..text.protecting import icu
from ..utils.languages import parse_variety

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_ICU_HEAD = re.compile(r"\{\s*([\w.]+)\s*,\s*(\w+)\s*,(\s*offset\s*:\s*\d+)?")


class PluralForm(NamedTuple):
    """How to produce one plural form of the target language."""

    source_category: str
    samples: tuple[int, ...]  # Numbers to show the model in place of the count, best first.


class PluralBranch(NamedTuple):
    """A range of a text that is one plural form."""

    start: int
    end: int
    variable: re.Pattern[str] | None  # Matches the variable that selects the form.
    samples: tuple[int, ...]


@cache
def numbers_by_category(language: str, is_ordinal: bool = False) -> dict[str, tuple[int, ...]]:
    """The integers below 200 in each plural category. French `many`, for millions, has none."""
    found = parse_variety(language)
    codes = [f"{found.language.code}_{found.region}", found.language.code] if found else []
    if not (code := next(filter(localedata.exists, codes), None)):
        return {}
    rule = Locale.parse(code).ordinal_form if is_ordinal else Locale.parse(code).plural_form
    return {
        category: tuple(number for number in range(200) if rule(number) == category)
        for category in CATEGORIES
        if category in rule.tags or category == "other"
    }


def has_several_plurals(language: str) -> bool:
    numbers = numbers_by_category(language)
    return sum(bool(numbers[category]) for category in numbers if category != "one") > 1


def sample_numbers(numbers: tuple[int, ...]) -> tuple[int, ...]:
    """Example counts to show the model. 0, 1 and 2 come last: models tend to write them as words."""
    return tuple(sorted(numbers, key=lambda number: (number == 0, number < 3, number))[:12])


def target_forms(
    has_count: Mapping[str, bool], language: str, is_ordinal: bool = False
) -> dict[str, PluralForm]:
    """The forms that `language` needs. `has_count` tells which source forms show the number."""
    categories, forms = numbers_by_category(language, is_ordinal), {}
    for category, numbers in categories.items():
        # Russian's `one` also serves 21, so it cannot be made from "One file".
        covers_larger_numbers = len(numbers) > 1 and numbers[-1] > 1
        uses_same_category = category in has_count and (
            has_count[category] or not (covers_larger_numbers and has_count["other"])
        )
        shown = () if is_ordinal else sample_numbers(numbers or categories["other"])
        forms[category] = PluralForm(category if uses_same_category else "other", shown)
    return forms


class _IcuArgument(NamedTuple):
    """An ICU `plural`, `selectordinal` or `select` argument."""

    name: str
    kind: str
    variable: re.Pattern[str]
    has_offset: bool
    start: int  # Where the whitespace before the first selector begins.
    branches: dict[
        str, tuple[int, int, int]
    ]  # By selector: whitespace start, text start, text end.

    def has_count(self, text: str) -> dict[str, bool]:
        return {
            name: bool(self.variable.search(text, start, end))
            for name, (_, start, end) in self.branches.items()
        }

    def needed_forms(self, text: str, language: str) -> dict[str, PluralForm]:
        """The forms that `language` needs, except those fully covered by branches such as `=1`."""
        if self.kind == "select" or "other" not in self.branches:
            return {}
        is_ordinal = self.kind == "selectordinal"
        numbers = numbers_by_category(language, is_ordinal)
        return {
            category: form
            for category, form in target_forms(self.has_count(text), language, is_ordinal).items()
            if category in self.branches
            or self.has_offset
            or not numbers[category]
            or any(f"={number}" not in self.branches for number in numbers[category])
        }


def _icu_arguments(text: str) -> Iterator[_IcuArgument]:
    """The outermost ICU arguments that have branches."""
    for mark in icu.arguments(text, in_plural=False):
        head = _ICU_HEAD.match(text, mark.start)
        assert head
        branches, pos = {}, head.end()
        for start, end in ((mark.start + start, mark.start + end) for start, end in mark.branches):
            branches[text[pos : start - 1].strip()], pos = (pos, start, end), end + 1
        count = re.compile(rf"(?<![&\w])#|\{{\s*{re.escape(head[1])}\s*(?:,\s*number\s*)?\}}")
        if branches:
            yield _IcuArgument(head[1], head[2], count, bool(head[3]), head.end(), branches)


def with_icu_forms(text: str, language: str, depth: int = 3) -> str:
    """Give each ICU plural the language's categories. Nested plurals multiply, so `depth` is capped."""
    edits = []
    for argument in _icu_arguments(text) if depth else ():
        branches, forms = argument.branches, argument.needed_forms(text, language)
        # Flutter reads `zero` as `=0` in any language.
        origins = {name: name for name in branches if not forms or name not in CATEGORIES[1:]}
        origins |= {category: form.source_category for category, form in forms.items()}
        new_branches = []
        for name, origin in origins.items():
            space, start, end = branches[origin]
            inner = with_icu_forms(text[start:end], language, depth - 1)
            new_branches.append(f"{text[space:start].replace(origin, name)}{inner}}}")
        edits.append(
            (argument.start, max(end for *_, end in branches.values()) + 1, "".join(new_branches))
        )
    return splice(text, edits)


def icu_branches(text: str, language: str) -> dict[str, PluralBranch]:
    """The innermost plural branches, keyed by a path that is the same in a translation of the text."""
    found, categories = {}, numbers_by_category(language)
    for number, argument in enumerate(_icu_arguments(text)):
        for name, (_, start, end) in argument.branches.items():
            path, inner = (
                f"{number} {argument.name} {name}",
                icu_branches(text[start:end], language),
            )
            for rest, branch in inner.items():
                found[f"{path} {rest}"] = branch._replace(
                    start=start + branch.start, end=start + branch.end
                )
            if not inner and argument.kind == "plural" and name in categories:
                found[path] = PluralBranch(
                    start,
                    end,
                    argument.variable,
                    sample_numbers(categories[name] or categories["other"]),
                )
    return found


def missing_icu_forms(text: str, language: str) -> list[str]:
    """The categories that small numbers need but that an ICU plural in `text` lacks."""
    return [
        category
        for argument in _icu_arguments(text)
        if argument.kind == "plural"
        for category in argument.needed_forms(text, language)
        if category not in argument.branches and numbers_by_category(language)[category]
    ]
