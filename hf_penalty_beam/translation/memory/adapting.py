"""Adapt a stored translation to a message that has other numbers, placeholders or tags."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from ...text.message import Code, Message
from ...text.pair import Pair
from ...text.protecting.verbatim import VERBATIM, positional
from ...utils.languages import cldr_locale, parse_language

# Separators stay in the prose, so `1,000` becomes `2.500` where the translator wrote `1.000`.
_DIGITS = re.compile(r"[0-9]+")
# Skipping plain words, and text that has only ordinary punctuation, makes the scan six times as fast.
_SIGN = re.compile(r"[^\w\s,.;:!?'\"()-]|[.:]\w")
_VARIABLE = regex.compile(
    rf"(?<![A-Za-z])(?:[A-Za-z][a-z]*+,? )++(*SKIP)(*FAIL)|{VERBATIM.pattern}"
)
_TAG = re.compile(r"<(/?)[\w:.-]+(?:\s[^<>]*)?(?<!/)>")
# Stand-ins for the kinds of variable in a key. A variable is replaced only by one of its own kind.
_NUMBER, _PLACEHOLDER, _OPEN, _CLOSE = "\ufdd0\ufdd1\ufdd2\ufdd3"


class Template(NamedTuple):
    """A text split into variables (numbers, placeholders, tags) and the prose around them."""

    prose: list[str]
    variables: list[str]
    kinds: list[str]

    @classmethod
    def of(cls, text: str, codes: tuple[Code, ...] = ()) -> "Template":
        found, done = [], 0
        for start, end, kind in codes:
            if kind in ("placeholder", "ordered"):
                found += [*_variables(text, done, start), (start, end, _PLACEHOLDER)]
                done = end
        found += _variables(text, done, len(text))
        edges = [0, *(edge for one in found for edge in one[:2]), len(text)]
        parts = [text[start:end] for start, end in pairwise(edges)]
        return cls(parts[::2], parts[1::2], [kind for *_, kind in found])

    def filled(self, variables: list[str]) -> str:
        return "".join(map(str.__add__, self.prose, [*variables, ""]))

    @property
    def key(self) -> str:
        return plain_key(self.filled(self.kinds))


def plain_key(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _variables(text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each variable in `text[start:end]`."""
    matches = _VARIABLE.finditer(text, start, end) if _SIGN.search(text, start, end) else ()
    for match in matches:
        yield from ((*m.span(), _NUMBER) for m in _DIGITS.finditer(text, start, match.start()))
        if tag := _TAG.fullmatch(match[0]):
            yield match.start(), match.end(), _CLOSE if tag[1] else _OPEN
        else:
            yield match.start(), match.end(), _PLACEHOLDER
        start = match.end()
    yield from ((*m.span(), _NUMBER) for m in _DIGITS.finditer(text, start, end))


def digit_runs(text: str) -> list[str]:
    return _DIGITS.findall(text)


def adapted(
    pair: Pair, new: Template, source_lang: str | None = None, target_lang: str | None = None
) -> str | None:
    """The pair's target with the `new` variables, or None if their places are uncertain."""
    old, target = Template.of(pair.source), Template.of(pair.target)
    if old.key != new.key:
        return None
    numbers = zip(old.variables, new.variables, old.kinds, strict=True)
    if changed := [(a, b) for a, b, kind in numbers if kind == _NUMBER and a != b]:
        # A number that only the target has, as in `5 miles (8 km)`, was converted from the old one.
        is_converted = not set(digit_runs(pair.target)) <= set(digit_runs(pair.source))
        # `2 files` and `5 files` need two forms of the noun in Russian.
        if is_converted or any(
            _same_plural_form(*both, source_lang) and not _same_plural_form(*both, target_lang)
            for both in changed
        ):
            return None
    indices_of: dict[str, list[int]] = {}
    for index, variable in enumerate(old.variables):
        indices_of.setdefault(variable, []).append(index)
    written = Counter(target.variables)
    for variable, indices in indices_of.items():
        replacements = {new.variables[index] for index in indices}
        is_clear = len(replacements) == 1 or positional(variable)
        if replacements != {variable} and not (is_clear and written[variable] == len(indices)):
            return None
    queues = {variable: iter(indices) for variable, indices in indices_of.items()}
    places = [next(queues.get(variable, iter(())), None) for variable in target.variables]
    # A translation may swap `{a}` and `{b}`, but `%s` and `%d` take their values in order.
    ordered = [at for at in places if at is not None and positional(new.variables[at])]
    if ordered != sorted(ordered):
        return None
    pairs = zip(target.variables, places, strict=True)
    return target.filled([own if at is None else new.variables[at] for own, at in pairs])


def _same_plural_form(first: str, second: str, language: str | None) -> bool:
    """Whether a noun takes the same form after both numbers."""
    locale = cldr_locale(language if parse_language(language) else "en")
    if locale is None:
        return True
    return locale.plural_form(int(first[-9:])) == locale.plural_form(int(second[-9:]))


def as_message(target: str, source: Message) -> Message | None:
    """`target` with the source's outer white space and codes, or None if its codes do not match."""
    before, _, after = source.text.partition(source.text.strip())
    text = before + target + after
    if not source.codes:
        return Message(text)
    spelled = [source.text[code.start : code.end] for code in source.codes]
    pattern = "|".join(map(re.escape, sorted(set(spelled), key=len, reverse=True)))
    matches = list(re.finditer(pattern, text))
    if Counter(match[0] for match in matches) != Counter(spelled):
        return None
    places: dict[str, list[tuple[int, int]]] = {}
    for match in reversed(matches):
        places.setdefault(match[0], []).append(match.span())
    codes = tuple(
        Code(*places[own].pop(), code.kind) for own, code in zip(spelled, source.codes, strict=True)
    )
    return Message(text, codes) if _structure(codes) == _structure(source.codes) else None


def _structure(codes: tuple[Code, ...]) -> tuple[list[int], dict[int, int], dict[int, int]]:
    """What a translation must keep: ordered codes' order, tag pairs, and the breaks before each code."""
    order, partners, blocks, opened, breaks = [], {}, {}, [], 0
    for index in sorted(range(len(codes)), key=codes.__getitem__):
        kind, blocks[index] = codes[index].kind, breaks
        if kind == "open":
            opened.append(index)
        elif kind == "close":
            partners[index] = opened.pop() if opened else -1
        elif kind != "placeholder":
            order.append(index)
            breaks += kind == "break"
    return order, partners, blocks
