"""Parse a gettext PO file, keeping the offsets of each part of an entry."""

import gettext
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...text.message import Context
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
_NEXT_KEYWORDS = {"msgctxt": "msgid", "msgid": "msgid_plural msgstr", "msgid_plural": "msgstr[0]"}
_UNESCAPES = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPES = {ord(character): f"\\{letter}" for letter, character in _UNESCAPES.items()}
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | _ESCAPES
_BYTE = r"\\([0-3]?[0-7]{1,2})|\\x([0-9A-Fa-f]{1,2})"


class PoField(NamedTuple):
    """A comment, or a keyword with its strings, and its offsets in the file."""

    value: str
    start: int
    end: int


@dataclass
class PoEntry:
    """One message of a PO file, with its comments and translations."""

    line: int = 0
    comments: list[PoField] = field(default_factory=list)
    parts: dict[str, PoField] = field(default_factory=dict)  # By keyword, in order.

    @property
    def sources(self) -> list[str]:
        """The msgid, and its plural if it has one."""
        return [part.value for key, part in self.parts.items() if key.startswith("msgid")]

    @property
    def forms(self) -> list[PoField]:
        return [part for key, part in self.parts.items() if key.startswith("msgstr")]

    def comment_lines(self, *prefixes: str) -> list[str]:
        """The comments that begin with one of `prefixes`, or all."""
        return [part.value for part in self.comments if part.value.startswith(prefixes or "#")]

    @property
    def flags(self) -> list[str]:
        return " ".join(line[2:] for line in self.comment_lines("#,")).replace(",", " ").split()

    @property
    def notes(self) -> list[str]:
        """The translators' comments."""
        return [line for line in self.comment_lines() if line[1:2] not in (".", ":", ",", "|")]

    @property
    def key(self) -> str:
        """The lookup key that gettext uses: the context, if any, and the msgid."""
        context = self.parts.get("msgctxt")
        return f"{context.value}\x04{self.sources[0]}" if context else self.sources[0]

    @property
    def context(self) -> Context:
        """The msgctxt, and the comments that were extracted from the program."""
        notes = (line[2:].strip() for line in self.comment_lines("#."))
        key = self.parts.get("msgctxt")
        return Context(key.value if key else "", " ".join(notes))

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
    def previous_sources(self) -> list[str]:
        """The msgids that the translation was made for, as recorded by `msgmerge --previous`."""
        text = "\n".join(line[2:] for line in self.comment_lines("#|"))
        ids = (each for each in _TOKEN.finditer(text) if (each["keyword"] or "")[:5] == "msgid")
        return [_parse_strings(each["strings"]) for each in ids]

    @property
    def is_header(self) -> bool:
        return self.sources == [""] and "msgctxt" not in self.parts


def _unescape(match: re.Match[str]) -> str:
    if match["letter"]:
        return _UNESCAPES.get(match["letter"], match[0])
    escapes = re.findall(_BYTE, match[0])
    codes = [int(octal, 8) if octal else int(hexadecimal, 16) for octal, hexadecimal in escapes]
    return bytes(codes).decode(errors="backslashreplace")


def _parse_strings(strings: str) -> str:
    pattern = rf"(?:{_BYTE})+|\\(?P<letter>.)"
    return "".join(re.sub(pattern, _unescape, part[1:-1]) for part in re.findall(_STRING, strings))


def serialize_keyword(keyword: str, value: str, line_end: str) -> str:
    """Write a keyword and its value, with one quoted string per line of the value."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", value)
    lines = [value] if len(lines) < 2 else ["", *lines]
    strings = [f'"{line.translate(_ESCAPES)}"' for line in lines]
    return f"{keyword} {line_end.join(strings)}"


def _parse_entries(text: str, name: str) -> Iterator[PoEntry]:
    entry, last_keyword, line, counted_to = PoEntry(), "", 1, 0
    for token in _TOKEN.finditer(text):
        start = token.end() - len(token[0].lstrip())
        line += len(re.findall(r"\r\n?|\n", text[counted_to:start]))
        counted_to = start
        keyword = "".join((token["keyword"] or token["wrong"] or "").split())
        if entry.forms and not keyword.startswith("msgstr["):
            yield entry
            entry, last_keyword = PoEntry(), ""
        after_form = f"msgstr[{len(entry.forms)}]" if last_keyword else "domain msgctxt msgid"
        expected = _NEXT_KEYWORDS.get(last_keyword, after_form).split()
        if (keyword or last_keyword) and keyword not in expected:
            raise PenaltyBeamError(f"{name}, line {line}: not valid in a PO file.")
        if token["comment"] and token["comment"].startswith("#~"):
            entry.comments.clear()  # They belong to this obsolete entry.
        elif token["comment"]:
            entry.comments.append(PoField(token["comment"], start, token.end()))
        elif keyword and keyword != "domain":
            entry.line, last_keyword = entry.line or line, keyword
            entry.parts[keyword] = PoField(_parse_strings(token["strings"]), start, token.end())


class PoFile:
    """A parsed file. `entries` omits obsolete ones; `fields` is the header, with lowercase names."""

    def __init__(self, text: str, name: str) -> None:
        self.text, self.name, entries = text, name, list(_parse_entries(text, name))
        self.header = next((entry for entry in entries if entry.is_header), None)
        self.entries = [entry for entry in entries if not entry.is_header]
        lines = self.header.forms[0].value.split("\n") if self.header else []
        fields = (line.partition(":") for line in lines)
        self.fields = {key.strip().lower(): value.strip() for key, _, value in fields}
        counts = Counter(entry.key for entry in self.entries)
        self.repeated_keys = {key for key, count in counts.items() if count > 1}
        self.language = self.fields.get("language") or None

    @property
    def has_plurals(self) -> bool:
        return any(len(entry.sources) > 1 for entry in self.entries)

    def obsolete(self) -> list[PoEntry]:
        """The entries commented out with `#~`. Empty if any of them is invalid."""
        text = re.sub(r"(?m)^#~(\|)?", lambda found: "#| " if found[1] else "  ", self.text)
        try:
            entries = list(_parse_entries(text, self.name)) if text != self.text else []
        except PenaltyBeamError:
            return []
        found = []
        for entry in entries:
            keyword, first = next(iter(entry.parts.items()))
            line_start = text.rfind("\n", max(0, first.start - 80), first.start) + 1
            is_first_on_line = not text[line_start : first.start].strip()
            if is_first_on_line and self.text.startswith("#~", line_start):
                entry.parts[keyword] = first._replace(start=line_start)
                found.append(entry)
        return found

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Source and translation pairs. A fuzzy entry's translation is empty, so that it is left out."""
        plurals = PluralRule.read(self.fields.get("plural-forms", ""), self.name)
        for entry in self.entries:
            forms = [part.value for part in entry.forms]
            if "fuzzy" in entry.flags:
                yield entry.sources[0], ""
            elif len(entry.sources) == 1:
                yield entry.sources[0], forms[0]
            else:
                one, many = (plurals.one, plurals.many) if plurals else (0, 1)
                one, many = min(one, len(forms) - 1), min(many, len(forms) - 1)
                # A form that also covers 21 shows its count, so it does not translate `One file`.
                directives = {len(re.findall("[%{$~]", source)) for source in entry.sources}
                fits_singular = len(directives) == 1 or not plurals or plurals.one_has_own_form
                if one != many and fits_singular:
                    yield entry.sources[0], forms[one]
                yield entry.sources[1], forms[many]


class PluralRule(NamedTuple):
    """A Plural-Forms rule: the small numbers that select each form, and the forms for 1 and 5."""

    numbers: tuple[tuple[int, ...], ...]
    one: int
    many: int
    one_has_own_form: bool  # Whether no other count shares the form of 1.

    @classmethod
    def read(cls, rule: str, name: str) -> "PluralRule | None":
        """Parse the header's rule. None if it is absent, or is still a template's placeholder."""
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
        indices = range(int(found[1]))
        numbers = tuple(tuple(n for n in range(200) if forms[n] == each) for each in indices)
        return cls(numbers, forms[1], forms[5], forms.count(forms[1]) == 1)
