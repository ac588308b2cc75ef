"""Read a gettext PO file, and know where in its text each part of an entry stands."""

import gettext
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...utils.errors import PenaltyBeamError
from ...utils.reading import Declaration

# A template has `charset=CHARSET`, which declares nothing.
PO_DECLARATION = Declaration(
    re.compile(
        r'(?m)(?:^[ \t]*"|^msgstr "|\\n)Content-Type:[^\n]{0,40}?charset=(?!CHARSET\b)([\w.:-]+)'
    )
)
_STRING = r'"(?:[^"\\\r\n]++|\\.)*+"'
_TOKEN = re.compile(
    r"\s*+(?:(?P<comment>#[^\r\n]*)"
    r"|(?P<keyword>domain|msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d{1,2}\s*\])?)"
    rf"(?P<strings>(?:\s*+{_STRING})++)|(?P<wrong>\S)|\Z)"
)
_FOLLOWS = {"msgctxt": "msgid", "msgid": "msgid_plural msgstr", "msgid_plural": "msgstr[0]"}
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPES = {ord(character): f"\\{letter}" for letter, character in _ESCAPED.items()}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | _ESCAPES
_BYTE = r"\\([0-3]?[0-7]{1,2})|\\x([0-9A-Fa-f]{1,2})"


class Part(NamedTuple):
    """A comment, or a keyword with its strings."""

    value: str
    start: int
    end: int


@dataclass
class PoEntry:
    line: int = 0
    comments: list[Part] = field(default_factory=list)
    parts: dict[str, Part] = field(default_factory=dict)  # By keyword, in order.

    @property
    def sources(self) -> list[str]:
        """The msgid, and its plural if it has one."""
        return [part.value for key, part in self.parts.items() if key.startswith("msgid")]

    @property
    def forms(self) -> list[Part]:
        return [part for key, part in self.parts.items() if key.startswith("msgstr")]

    @property
    def flags(self) -> list[str]:
        lines = [part.value[2:] for part in self.comments if part.value.startswith("#,")]
        return " ".join(lines).replace(",", " ").split()

    @property
    def key(self) -> str:
        """As gettext looks it up."""
        context = self.parts.get("msgctxt")
        return f"{context.value}\x04{self.sources[0]}" if context else self.sources[0]

    @property
    def keywords_start(self) -> int:
        return next(iter(self.parts.values())).start

    @property
    def start(self) -> int:
        return self.comments[0].start if self.comments else self.keywords_start

    @property
    def end(self) -> int:
        return self.forms[-1].end

    @property
    def earlier_sources(self) -> list[str]:
        """What its translation was made from, as `msgmerge --previous` notes it."""
        text = "\n".join(part.value[2:] for part in self.comments if part.value.startswith("#|"))
        tokens = _TOKEN.finditer(text)
        return [
            _value(each["strings"]) for each in tokens if (each["keyword"] or "")[:5] == "msgid"
        ]

    @property
    def is_header(self) -> bool:
        return self.sources == [""] and "msgctxt" not in self.parts


def _unescape(match: re.Match[str]) -> str:
    if match["letter"]:
        return _ESCAPED.get(match["letter"], match[0])
    codes = [
        int(octal, 8) if octal else int(hexa, 16) for octal, hexa in re.findall(_BYTE, match[0])
    ]
    return bytes(codes).decode(errors="backslashreplace")


def _value(strings: str) -> str:
    pattern = rf"(?:{_BYTE})+|\\(?P<letter>.)"
    return "".join(re.sub(pattern, _unescape, part[1:-1]) for part in re.findall(_STRING, strings))


def spell(keyword: str, value: str, line_end: str) -> str:
    """A keyword with its strings, a line of the value on each."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", value)
    strings = [
        f'"{line.translate(_ESCAPES)}"' for line in ([value] if len(lines) < 2 else ["", *lines])
    ]
    return f"{keyword} {line_end.join(strings)}"


def _entries(text: str, name: str) -> Iterator[PoEntry]:
    entry, last, line, counted = PoEntry(), "", 1, 0
    for token in _TOKEN.finditer(text):
        start = token.end() - len(token[0].lstrip())
        line += len(re.findall(r"\r\n?|\n", text[counted:start]))
        counted = start
        keyword = "".join((token["keyword"] or token["wrong"] or "").split())
        if entry.forms and not keyword.startswith("msgstr["):
            yield entry
            entry, last = PoEntry(), ""
        after_form = f"msgstr[{len(entry.forms)}]" if last else "domain msgctxt msgid"
        if (keyword or last) and keyword not in _FOLLOWS.get(last, after_form).split():
            raise PenaltyBeamError(f"{name}, line {line}: not valid in a PO file.")
        if token["comment"] and token["comment"].startswith("#~"):
            entry.comments.clear()  # They belong to this obsolete entry.
        elif token["comment"]:
            entry.comments.append(Part(token["comment"], start, token.end()))
        elif keyword and keyword != "domain":
            entry.line = entry.line or line
            entry.parts[keyword], last = Part(_value(token["strings"]), start, token.end()), keyword


class PoFile:
    """Its entries, less the obsolete ones, and its header's fields by their names in lower case."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, entries = text, name, list(_entries(text, name))
        self.header = next((entry for entry in entries if entry.is_header), None)
        self.entries = [entry for entry in entries if not entry.is_header]
        lines = self.header.forms[0].value.split("\n") if self.header else []
        self.fields = {
            key.strip().lower(): value.strip()
            for key, _, value in (line.partition(":") for line in lines)
        }
        self.language = self.fields.get("language") or None

    def obsolete(self) -> list[PoEntry]:
        """The entries behind `#~`, with their places. None, if one of them is not valid."""
        text = re.sub(r"(?m)^#~(\|)?", lambda found: "#| " if found[1] else "  ", self.text)
        try:
            entries = list(_entries(text, self.name)) if text != self.text else []
        except PenaltyBeamError:
            return []
        found = []
        for entry in entries:
            keyword, first = next(iter(entry.parts.items()))
            line_start = text.rfind("\n", max(0, first.start - 80), first.start) + 1
            if (
                self.text.startswith("#~", line_start)
                and not text[line_start : first.start].strip()
            ):
                entry.parts[keyword] = first._replace(start=line_start)
                found.append(entry)
        return found

    def pairs(self) -> Iterator[tuple[str, str]]:
        """A fuzzy entry comes with an empty translation, so that it counts as left out."""
        plurals = Plurals.read(self.fields.get("plural-forms", ""), self.name)
        for entry in self.entries:
            forms = [part.value for part in entry.forms]
            if "fuzzy" in entry.flags:
                yield entry.sources[0], ""
            elif len(entry.sources) == 1:
                yield entry.sources[0], forms[0]
            else:
                one, many = (plurals.one, plurals.many) if plurals else (0, 1)
                one, many = min(one, len(forms) - 1), min(many, len(forms) - 1)
                # A form that also serves 21 names its count, and translates no `One file`.
                alike = len({len(re.findall("[%{$~]", source)) for source in entry.sources}) == 1
                if one != many and (alike or not plurals or plurals.one_is_alone):
                    yield entry.sources[0], forms[one]
                yield entry.sources[1], forms[many]


class Plurals(NamedTuple):
    """A Plural-Forms rule: the small numbers of each form, and which forms serve 1 and 5."""

    numbers: tuple[tuple[int, ...], ...]
    one: int
    many: int
    one_is_alone: bool  # Whether no other count shares the form of 1.

    @classmethod
    def read(cls, rule: str, name: str) -> "Plurals | None":
        """None where a template leaves it open."""
        found = re.search(r"nplurals\s*=\s*(\d+)\s*;\s*plural\s*=([^;]+)", rule)
        if not found and not re.search(r"nplurals\s*=\s*\d", rule):
            return None
        try:
            form: Callable[[int], int] = gettext.c2py(found[2].strip() if found else "")
            forms = [form(count) for count in range(1001)]
        except (ValueError, ZeroDivisionError):
            forms = [-1]
        if not found or not 0 <= min(forms) <= max(forms) < int(found[1]) < 100:
            raise PenaltyBeamError(f"{name}: the header's Plural-Forms is not a valid rule.")
        numbers = tuple(
            tuple(count for count in range(200) if forms[count] == each)
            for each in range(int(found[1]))
        )
        return cls(numbers, forms[1], forms[5], forms.count(forms[1]) == 1)
