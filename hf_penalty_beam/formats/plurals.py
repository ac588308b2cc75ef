"""A language's CLDR plural forms, and which form of the source each one is translated from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from babel import Locale, localedata

from ..text.edits import splice
from ..text.protecting import icu
from ..utils.languages import parse_variety

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_ICU_HEAD = re.compile(r"\{\s*([\w.]+)\s*,\s*(\w+)\s*,(\s*offset\s*:\s*\d+)?")
# Symfony picks among `one file|%count% files` by position. These are a number for each position,
# by language. For any other language it takes the first form.
_SYMFONY_NUMBERS = {
    "af am bg bh bn ca da de el en eo es et eu fa fi fil fo fr fur fy gl gu gun ha he hi hu hy is it "
    "ku lb ln mg mk ml mn mr nah nb ne nl nn no nso oc om or pa pap ps pt so sq sv sw ta te ti tk tl "
    "ur wa zu": (1, 5),
    "be bs cs ga hr pl ru sh sk sr uk": (1, 2, 5),
    "lt ro": (1, 2, 20),
    "lv": (0, 1, 2),
    "sl": (1, 2, 3, 5),
    "mt": (1, 3, 11, 20),
    "cy": (1, 2, 8, 5),
    "ar": (0, 1, 2, 3, 11, 100),
}
_SYMFONY_COUNT = re.compile(r"%count%|\{\{ \w+ \}\}")
_SYMFONY_FORM = re.compile(r"(?:\|\||\{\{[^{}]*+\}\}|[^|])++")
_SYMFONY_INTERVAL = re.compile(r"\s*+(?:\{\s*+-?\d|[\[\]]\s*+-?(?:\d|Inf))")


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


def needs_count(numbers: Sequence[int]) -> bool:
    """Whether a form serves so many numbers that it must show which. The limit is `msgfmt`'s."""
    return len(numbers) >= 5 or max(numbers, default=0) > 100


def target_forms(
    has_count: Mapping[str, bool], language: str, is_ordinal: bool = False
) -> dict[str, PluralForm]:
    """The forms that `language` needs. `has_count` tells which source forms show the number."""
    categories, forms = numbers_by_category(language, is_ordinal), {}
    for category, numbers in categories.items():
        # Russian's `one` also serves 21, so it cannot be made from "One file".
        uses_same_category = category in has_count and (
            has_count[category] or not (needs_count(numbers) and has_count["other"])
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
    branches: dict[str, tuple[int, int, int]]  # By selector: whitespace start, text start and end.

    def needed_forms(self, text: str, language: str) -> dict[str, PluralForm]:
        """The forms that `language` needs, except those fully covered by branches such as `=1`."""
        if self.kind == "select" or "other" not in self.branches:
            return {}
        is_ordinal = self.kind == "selectordinal"
        numbers = numbers_by_category(language, is_ordinal)
        has_count = {
            name: bool(self.variable.search(text, start, end))
            for name, (_, start, end) in self.branches.items()
        }
        return {
            category: form
            for category, form in target_forms(has_count, language, is_ordinal).items()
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
        last = max(end for *_, end in branches.values())
        edits.append((argument.start, last + 1, "".join(new_branches)))
    return splice(text, edits)


def icu_branches(text: str, language: str) -> dict[str, PluralBranch]:
    """The innermost plural branches, keyed by a path that is the same in a translation of the text."""
    found, categories = {}, numbers_by_category(language)
    for number, argument in enumerate(_icu_arguments(text)):
        for name, (_, start, end) in argument.branches.items():
            path = f"{number} {argument.name} {name}"
            inner = icu_branches(text[start:end], language)
            for rest, (first, last, count, samples) in inner.items():
                found[f"{path} {rest}"] = PluralBranch(start + first, start + last, count, samples)
            if not inner and argument.kind == "plural" and name in categories:
                samples = sample_numbers(categories[name] or categories["other"])
                found[path] = PluralBranch(start, end, argument.variable, samples)
    return found


def missing_icu_forms(text: str, language: str) -> list[str]:
    """The categories that small numbers need but that an ICU plural in `text` lacks."""
    missing = []
    for argument in _icu_arguments(text):
        forms = argument.needed_forms(text, language) if argument.kind == "plural" else {}
        needed = [each for each in forms if numbers_by_category(language)[each] and each != "other"]
        missing += [each for each in [*needed, "other"] if each not in argument.branches]
    return missing


def _positional_forms(text: str) -> list[re.Match[str]]:
    """Symfony's forms, apart from those that name their own numbers, as `{0} No files` does."""
    return [form for form in _SYMFONY_FORM.finditer(text) if not _SYMFONY_INTERVAL.match(form[0])]


def is_symfony_plural(text: str) -> bool:
    """Whether a source has Symfony's forms. Its validators count with a variable such as `{{ limit }}`."""
    if "|" not in text or len(forms := _positional_forms(text)) < 2:
        return False
    counts = {tuple(_SYMFONY_COUNT.findall(form[0])) for form in forms}
    return "%count%" in text or (len(counts) == 1 and any(counts) and " | " not in text)


def _symfony_positions(language: str) -> list[tuple[int, ...]]:
    """For each of Symfony's positions, the numbers of the CLDR category that it stands for."""
    found = parse_variety(language)
    code, categories = found.language.code if found else "", numbers_by_category(language).values()
    listed = (each for codes, each in _SYMFONY_NUMBERS.items() if code in codes.split())
    numbers = next(listed, (5,))
    return [next((each for each in categories if n in each), (n,)) for n in numbers]


def with_symfony_forms(text: str, language: str) -> str:
    """Give a Symfony plural one form for each of the language's positions."""
    singular, *_, plural = (form[0] for form in _positional_forms(text))
    forms = [form for form in _SYMFONY_FORM.findall(text) if _SYMFONY_INTERVAL.match(form)]
    positions = _symfony_positions(language)
    for numbers in positions:
        can_serve = _SYMFONY_COUNT.search(singular) or not needs_count(numbers)
        forms.append(singular if 1 in numbers and len(positions) > 1 and can_serve else plural)
    return "|".join(forms)


def symfony_branches(text: str, language: str) -> dict[str, PluralBranch]:
    forms = zip(_positional_forms(text), _symfony_positions(language), strict=False)
    return {
        str(position): PluralBranch(*form.span(), _SYMFONY_COUNT, sample_numbers(numbers))
        for position, (form, numbers) in enumerate(forms)
    }


def symfony_fault(text: str, language: str) -> str:
    """Symfony throws for a number whose position has no form, unless the text is a single form."""
    found, needed = len(_positional_forms(text)), len(_symfony_positions(language))
    is_short = 0 < found < needed and len(_SYMFONY_FORM.findall(text)) > 1
    return f"It has {found} plural form(s), and Symfony needs {needed}." if is_short else ""
