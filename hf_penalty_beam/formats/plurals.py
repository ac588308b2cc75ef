"""The plural forms that CLDR gives a language, and which of a source's forms each is made from."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from babel import Locale, localedata

from ..text.edits import splice
from ..text.protecting import icu
from ..utils.languages import variety

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_ICU_HEAD = re.compile(r"\{\s*([\w.]+)\s*,\s*(\w+)\s*,(\s*offset\s*:\s*\d+)?")


class Form(NamedTuple):
    made_from: str  # A category of the source.
    samples: tuple[int, ...]  # Numbers to show the model in place of the count, best first.


class Branch(NamedTuple):
    """A range of a text that is one plural form."""

    start: int
    end: int
    variable: re.Pattern[str] | None  # Finds the count that chooses it.
    samples: tuple[int, ...]


@cache
def numbers_by_category(language: str, is_ordinal: bool = False) -> dict[str, tuple[int, ...]]:
    """The small whole numbers of each. Some have none, as French `many`, which is for millions."""
    found = variety(language)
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


def samples(numbers: tuple[int, ...]) -> tuple[int, ...]:
    """Models tend to write 0, 1 and 2 as words, so those come last."""
    return tuple(sorted(numbers, key=lambda number: (number == 0, number < 3, number))[:12])


def target_forms(
    has_count: Mapping[str, bool], language: str, is_ordinal: bool = False
) -> dict[str, Form]:
    """`has_count` says of each category of the source whether its text shows the number."""
    categories, forms = numbers_by_category(language, is_ordinal), {}
    for category, numbers in categories.items():
        # Russian's `one` also serves 21, so it cannot be made from "One file".
        serves_more = len(numbers) > 1 and numbers[-1] > 1
        is_own = category in has_count and (
            has_count[category] or not (serves_more and has_count["other"])
        )
        shown = () if is_ordinal else samples(numbers or categories["other"])
        forms[category] = Form(category if is_own else "other", shown)
    return forms


class _Argument(NamedTuple):
    """A plural or a select of ICU."""

    name: str
    kind: str
    variable: re.Pattern[str]
    has_offset: bool
    start: int  # Of the space before the first selector.
    branches: dict[str, tuple[int, int, int]]  # Where the space and the text start, and its end.

    def has_count(self, text: str) -> dict[str, bool]:
        return {
            name: bool(self.variable.search(text, start, end))
            for name, (_, start, end) in self.branches.items()
        }

    def needed(self, text: str, language: str) -> dict[str, Form]:
        """Less the forms whose every number has a branch such as `=1`."""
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


def _arguments(text: str) -> Iterator[_Argument]:
    """Those that lie in no other."""
    for mark in icu.arguments(text, counted=False):
        head = _ICU_HEAD.match(text, mark.start)
        assert head
        branches, at = {}, head.end()
        for start, end in ((mark.start + start, mark.start + end) for start, end in mark.branches):
            branches[text[at : start - 1].strip()], at = (at, start, end), end + 1
        count = re.compile(rf"(?<![&\w])#|\{{\s*{re.escape(head[1])}\s*(?:,\s*number\s*)?\}}")
        if branches:
            yield _Argument(head[1], head[2], count, bool(head[3]), head.end(), branches)


def with_icu_forms(text: str, language: str, depth: int = 3) -> str:
    """Each plural of ICU with the language's categories. Nested ones multiply, hence the `depth`."""
    edits = []
    for argument in _arguments(text) if depth else ():
        branches, forms = argument.branches, argument.needed(text, language)
        # Flutter reads `zero` as `=0` in any language.
        origins = {name: name for name in branches if not forms or name not in CATEGORIES[1:]}
        origins |= {category: form.made_from for category, form in forms.items()}
        spelled = []
        for name, origin in origins.items():
            space, start, end = branches[origin]
            inner = with_icu_forms(text[start:end], language, depth - 1)
            spelled.append(f"{text[space:start].replace(origin, name)}{inner}}}")
        edits.append(
            (argument.start, max(end for *_, end in branches.values()) + 1, "".join(spelled))
        )
    return splice(text, edits)


def icu_branches(text: str, language: str) -> dict[str, Branch]:
    """The innermost branches of its plurals, by a path that a translation of the text shares."""
    found, categories = {}, numbers_by_category(language)
    for number, argument in enumerate(_arguments(text)):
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
                found[path] = Branch(
                    start, end, argument.variable, samples(categories[name] or categories["other"])
                )
    return found


def missing_icu_forms(text: str, language: str) -> list[str]:
    """The categories that small numbers need, and that a plural of a translation lacks."""
    return [
        category
        for argument in _arguments(text)
        if argument.kind == "plural"
        for category in argument.needed(text, language)
        if category not in argument.branches and numbers_by_category(language)[category]
    ]
