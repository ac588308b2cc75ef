"""The directives of the format strings that gettext's flags name, such as `c-format`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from ..text.message import Code, Kind, Message

_FLAGS, _NUMBER = r"[-+ #0']{0,8}", r"(?:\*(?:\d{1,3}\$)?|\d{1,9})?"
_SIZE, _POSITION = rf"{_NUMBER}(?:\.{_NUMBER})?", r"(?:\d{1,3}\$)?"
_PRINTF = rf"%{_POSITION}{_FLAGS}{_SIZE}"
_BRACES = r"\{(?:[^{}]|\{[^{}]{0,99}\}){0,400}+\}"
_CHOICE = r"(?:\{\s*\w+\s*,\s*choice\s*,|\|)\s*-?[\d.∞]+\s*[#<≤]"
# Such as a terminal's colours. No model writes these.
_CONTROL = r"\x1b\[[0-?]{0,40}[ -/]?[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"

# What may be one of a string's `tags`. Android's `<xliff:g>` is one code, with all that is in it.
_TAG = r"""<(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""
MARKUP = rf"<\w+:g\b[^<>]*+(?<!/)>[^<]*+</\w+:g>|{_TAG}|&[\w.-]++;"
# A directive for a whole number, as chooses a plural form on Android and with Apple.
INTEGER = re.compile(r"(?<!%)%(?:\d{1,3}\$)?(?:arg|(?:\(\w+\))?[,'0]?\d?[hlqzt]{0,2}[diu])")


def _replacing(pattern: str, replacement: str) -> Callable[[str], str]:
    return lambda text: re.sub(pattern, replacement, text)


@dataclass(frozen=True)
class _Syntax:
    directive: str
    free: str = ""  # How a directive begins that names or numbers its value, and so may move.
    literal: str = "(?!)"  # How prose writes a character that would begin a directive.
    unescape: Callable[[str], str] = lambda literal: literal[0]
    escape: Callable[[str], str] = str
    runs_on: str = "(?!)"  # What would be read as part of the directive before it.
    breaks: str = "(?!)"  # How a directive begins that parts the alternatives of a choice.


def _percent(directive: str, free: str = r"%\d+\$") -> _Syntax:
    return _Syntax(directive, free, "%%", escape=_replacing("%", "%%"))


def _quote_for_java(text: str) -> str:
    doubled = text.replace("'", "''")
    return re.sub(r"[{}][{}']*", r"'\g<0>'", doubled)


_C = _percent(rf"%{_POSITION}[-+ #0'I]{{0,8}}{_SIZE}(?:<PRI\w{{1,12}}>|[hlLqjzZt]{{0,2}}[A-Za-z@])")
_PLAIN = _percent(rf"{_PRINTF}[A-Za-z]")
_NUMBERED = _percent(r"%[1-9]", "%")
_IN_BRACES = _Syntax(_BRACES, r"\{[^:!}]", r"\{\{|\}\}", escape=_replacing("[{}]", r"\g<0>\g<0>"))
# Qt, KDE, Perl and the shell have no escape, so a sign is parted from what follows, or replaced.
_QT = _Syntax(r"%L?(?:\d{1,2}|n)", "%", escape=_replacing(r"%(?=L?[\dn])", "% "), runs_on=r"\d")
_TILDE = _Syntax(
    r"~(?:[-+\d,#vV]|'.){0,40}[:@]{0,2}(?:/[^/]{0,99}/|\n[ \t]*|[^~])",
    literal="~~",
    escape=_replacing("~", "~~"),
)
_SYNTAXES = {
    **dict.fromkeys(["c", "objc", "d", "ocaml", "modula2"], _C),
    **dict.fromkeys(["awk", "lua", "elisp", "librep", "javascript"], _PLAIN),
    **dict.fromkeys(["python-brace", "csharp", "c++", "rust"], _IN_BRACES),
    **dict.fromkeys(["qt", "qt-plural", "kde"], _QT),
    **dict.fromkeys(["smalltalk", "ycp"], _NUMBERED),
    **dict.fromkeys(["lisp", "scheme"], _TILDE),
    "python": _percent(
        rf"%(?:\((?:[^()]|\([^()]{{0,99}}\)){{0,200}}+\))?{_FLAGS}{_SIZE}[hlL]?[A-Za-z]", r"%\("
    ),
    "php": _percent(rf"%{_POSITION}(?:[-+ 0]|'.){{0,8}}{_SIZE}l?[A-Za-z]"),
    "perl": _percent(rf"%{_POSITION}{_FLAGS}(?:\*?v)?{_SIZE}(?:ll|[hlLqV])?[A-Za-z_]"),
    "tcl": _percent(rf"{_PRINTF}[hl]?[A-Za-z]"),
    "go": _percent(rf"%{_FLAGS}{_SIZE}(?:\[\d+\])?[A-Za-z]", r".*\["),
    "java-printf": _percent(rf"%(?:\d{{1,3}}\$|<)?[-+ #0,(]{{0,8}}{_SIZE}[tT]?[A-Za-z]"),
    "ruby": _percent(
        rf"{_PRINTF}(?:\{{\w{{1,99}}\}}|(?:<\w{{1,99}}>{_FLAGS}{_SIZE})?[A-Za-z])", r"%\d+\$|.*[<{]"
    ),
    "boost": _percent(
        rf"%\d{{1,3}}%|%\|[^|]{{0,40}}\||%{_POSITION}[-+ #0'_=]{{0,8}}{_SIZE}[hlL]{{0,2}}(?:T.|[A-Za-z])",
        r"%\|?\d+[%$]",
    ),
    "object-pascal": _percent(rf"%(?:(?:\d{{1,3}}|\*)?:)?-?{_SIZE}[A-Za-z]", r"%\d+:"),
    **dict.fromkeys(
        ["gcc-internal", "gfc-internal"],
        _percent(rf"%[<>']|%{_POSITION}[q+#]{{0,3}}(?:ll|[lw])?(?:\.{_NUMBER})?[A-Za-z]"),
    ),
    "kde-kuit": _Syntax(
        rf"{_QT.directive}|</?\w[^<>]{{0,400}}>|&#?\w{{1,30}};",
        "[%&]",
        escape=lambda text: _QT.escape(text).replace("<", "&lt;"),
        runs_on=r"\d",
    ),
    "java": _Syntax(
        rf"\$?{_BRACES}",
        r"[${]",
        r"''|'[{}](?:[^']|''){0,400}+'",
        lambda literal: "'" if literal == "''" else literal[1:-1].replace("''", "'"),
        _quote_for_java,
    ),
    # The next five are no flags of gettext. A space after `%` begins no directive, as in "5% off".
    "android": _percent(rf"%(?:\d{{1,3}}\$|<)?[-+#0,(]{{0,8}}{_SIZE}(?:[tT][A-Za-z]|[bBhHsScCdoxXeEfgGaAn])"),
    "apple": _percent(
        rf"%{_POSITION}(?:#@\w{{1,99}}@|arg|(?:\(\w{{1,99}}\))?[-+#0']{{0,8}}{_SIZE}[hlLqjzt]{{0,2}}[@dDiuUxXoOfFeEgGcCsSpaA])",
        r"%(?:\d+\$|#@|arg)",
    ),
    "chrome": _Syntax(r"\$[\w@]+\$|\$[1-9]|\$\$+", r"\$"),
    "java-unquoted": _Syntax(rf"\$?{_BRACES}", r"[${]", escape=_replacing(r"(?<=\w)'(?=\w)", "’")),
    # A choice is unquoted twice, so it gets signs that look the same and need no quotes.
    "java-choice": _Syntax(
        rf"{_CHOICE}|\{{[^{{}}]{{0,99}}\}}|\}}",
        r"\{",
        "'{4}|''",
        escape=lambda text: text.translate(str.maketrans("'{}|#<≤", "’｛｝｜＃＜≦")),
        breaks=rf"{_CHOICE}|\}}",
    ),
    "perl-brace": _Syntax(r"\{[A-Za-z_]\w*\}", r"\{", escape=_replacing(r"\{(?=\w+\})", "{ ")),
    "sh": _Syntax(
        r"\$\{\w{1,200}\}|\$[A-Za-z_]\w*", r"\$", escape=_replacing(r"\$", "＄"), runs_on=r"\w"
    ),
}  # fmt: skip


def printf_flags(text: str, name: str) -> tuple[str, ...]:
    """For a file that does not say which strings are formats: one is, if each `%` in it is right."""
    is_format = "%" in text and "%" not in re.sub(f"%%|{_SYNTAXES[name].directive}", "", text)
    return (name,) * is_format


def find_codes(text: str, spelled: Iterable[tuple[str, Kind]]) -> Message:
    """A translation, with the first free place of each code. It has none if one is lost."""
    codes: list[Code] = []
    after: dict[str, int] = {}
    for code, kind in spelled:
        start = text.find(code, after.get(code, 0))
        if start < 0:
            return Message(text)
        after[code] = start + len(code)
        codes.append(Code(start, after[code], kind))
    overlap = any(first.end > second.start for first, second in pairwise(sorted(codes)))
    return Message(text, () if overlap else tuple(codes))


class FormatString:
    """A string under an entry's flags. In `message` its directives are codes, and `%%` is `%`.

    `tags` are pieces of markup that are codes too, wherever they stand.
    """

    def __init__(
        self,
        text: str,
        flags: Iterable[str],
        place: str = "",
        tags: Mapping[str, Kind] | None = None,
    ) -> None:
        self.flags, self.tags = tuple(flags), tags or {}
        names = [flag.removeprefix("possible-").removesuffix("-format") for flag in self.flags]
        if kind := re.search(r"\{\s*\w+\s*,\s*(choice|plural|select)", text):
            # The prose inside these must reach the model. ICU's is found in any message.
            instead = "java-choice" if kind[1] == "choice" else ""
            names = [instead if name in ("java", "java-unquoted") else name for name in names]
        self.syntaxes = [_SYNTAXES[name] for name in dict.fromkeys(names) if name in _SYNTAXES]
        self.message = Message.join(self._parts(text), markup=True, place=place)
        self.directives = [
            (self.message.text[start:end], kind) for start, end, kind in self.message.codes
        ]

    def _parts(self, text: str, unescapes: bool = True) -> Iterator[str | tuple[str, Kind]]:
        pieces = re.split(f"({MARKUP})", text) if self.tags else [text]
        for piece in pieces:
            if piece in self.tags:
                yield piece, self.tags[piece]
            else:
                yield from self._directives(piece, unescapes)

    def _directives(self, text: str, unescapes: bool) -> Iterator[str | tuple[str, Kind]]:
        # Each syntax has two groups: its literals, then its directives.
        patterns = [f"({syntax.literal})|({syntax.directive})" for syntax in self.syntaxes]
        at = 0
        for match in re.finditer("|".join([*patterns, _CONTROL]), text, re.ASCII):
            yield text[at : match.start()]
            at, group = match.end(), match.lastindex or 0
            syntax = self.syntaxes[(group - 1) // 2] if group else _Syntax(_CONTROL)
            if group % 2:
                yield syntax.unescape(match[0]) if unescapes else match[0]
            else:
                is_free = syntax.free and re.match(syntax.free, match[0])
                kind: Kind = "placeholder" if is_free else "ordered"
                yield match[0], "break" if re.match(syntax.breaks, match[0]) else kind
        yield text[at:]

    def as_written(self, text: str) -> Message:
        """A string that is escaped already, with its codes."""
        return Message.join(self._parts(text, unescapes=False))

    def spelled(self, text: str) -> Message:
        """A text such as `message` has, escaped. Its directives may differ from this string's."""
        own = {directive for directive, _ in self.directives}
        parts: list[str | tuple[str, Kind]] = []
        for part in self._parts(text, unescapes=False):
            # In "5% off", `% o` is prose.
            is_code = not isinstance(part, str) and (
                part[0] in own or (" " not in part[0][:2] and part[0] not in self.message.text)
            )
            parts.append(
                part if is_code else self._escaped(part if isinstance(part, str) else part[0])
            )
        return Message.join(parts)

    def fault(self, text: str) -> str:
        """Of a translation that is escaped already: a sign that formatting would choke on."""
        for syntax in self.syntaxes:
            prose = re.sub(f"{syntax.literal}|{syntax.directive}", "", text, flags=re.ASCII)
            is_strict = self.directives and syntax.literal != "(?!)" and syntax.breaks == "(?!)"
            if is_strict and syntax.escape(prose) != prose:
                sign = next(each for each in prose if syntax.escape(each) != each)
                return f"It has a {sign} that must be written {syntax.escape(sign)}."
        return ""

    def found_in(self, text: str) -> Message:
        return find_codes(text, self.directives)

    def written(self, translation: Message) -> Message | None:
        """With all else escaped. None if it has lost a directive, or swapped two that have an order."""
        order = [part for part in translation.parts() if isinstance(part, int)]
        if len(order) != len(self.directives):
            return None
        ordered = [index for index in order if self.directives[index][1] == "ordered"]
        if ordered != sorted(ordered):
            return None
        parts: list[str | tuple[str, Kind]] = []
        for part in translation.parts():
            if isinstance(part, int):
                parts.append(self.directives[part])
                continue
            escaped = self._escaped(part)
            if parts and parts[-1][0][-1].isalnum() and self._runs_on(escaped):
                escaped = f" {escaped}"
            parts.append(escaped)
        return Message.join(parts)

    def _escaped(self, prose: str) -> str:
        # Flags that share an escape, as c-format and python-format do, apply it once.
        for syntax in {
            syntax.literal + syntax.runs_on: syntax for syntax in self.syntaxes
        }.values():
            prose = syntax.escape(prose)
        return prose

    def _runs_on(self, prose: str) -> bool:
        return any(re.match(syntax.runs_on, prose, re.ASCII) for syntax in self.syntaxes)

    def can_stand_for(self, other: "FormatString") -> bool:
        """Whether the values that are given to `other` would fill this string too."""
        mine, theirs = (
            [text for text, kind in each.directives if kind == "ordered"] for each in (self, other)
        )
        return mine == theirs[: len(mine)] and set(self.directives) <= set(other.directives)
