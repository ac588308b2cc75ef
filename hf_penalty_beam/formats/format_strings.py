"""Format strings, such as gettext's `c-format`: find their directives, and escape the text between."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

from ..text.message import Code, Kind, Message

_FLAGS, _NUMBER = r"[-+ #0']{0,8}", r"(?:\*(?:\d{1,3}\$)?|\d{1,9})?"
_SIZE, _POSITION = rf"{_NUMBER}(?:\.{_NUMBER})?", r"(?:\d{1,3}\$)?"
_PRINTF = rf"%{_POSITION}{_FLAGS}{_SIZE}"
_BRACES = r"\{(?:[^{}]|\{[^{}]{0,99}\}){0,400}+\}"
_CHOICE = r"(?:\{\s*\w+\s*,\s*choice\s*,|\|)\s*-?[\d.∞]+\s*[#<≤]"
# Control characters and terminal colour codes, which no model generates.
_CONTROL = r"\x1b\[[0-?]{0,40}[ -/]?[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"

# Matches candidates for a string's `tags`. Android's `<xliff:g>` and its content are one code.
_TAG = r"""<(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""
MARKUP = rf"<\w+:g\b[^<>]*+(?<!/)>[^<]*+</\w+:g>|{_TAG}|&[\w.-]++;"
# An integer directive, which selects the plural form on Android and Apple platforms.
INTEGER_DIRECTIVE = re.compile(
    r"(?<!%)%(?:\d{1,3}\$)?(?:arg|(?:\(\w+\))?[,'0]?\d?[hlqzt]{0,2}[diu])"
)
# A printf directive whose argument can be told: by its number or name, or else by its position.
PRINTF_ARGUMENT = re.compile(
    r"%(?!#@|arg|n|m)(?:(?P<number>\d{1,3})\$|(?P<name>\([^()]{1,200}\)|<\w{1,99}>))?"
    r"[-+#0-9,('.]{0,30}(?P<type>[hlLqjzZt]{0,2}[A-Za-z@])"
)
_SAME_TYPES = str.maketrans("ioxXeEFgGrS", "duuufffffss")


def _replacing(pattern: str, replacement: str) -> Callable[[str], str]:
    return lambda text: re.sub(pattern, replacement, text)


@dataclass(frozen=True)
class _Syntax:
    """One format-string language. The strings are regular expressions; `(?!)` never matches."""

    directive: str
    movable: str = ""  # The start of a named or numbered directive, which may be reordered.
    literal: str = "(?!)"  # An escaped character that would begin a directive, such as `%%`.
    unescape: Callable[[str], str] = lambda literal: literal[0]
    escape: Callable[[str], str] = str
    continuation: str = "(?!)"  # Text that would be parsed as part of the preceding directive.
    separator: str = "(?!)"  # The start of a directive that separates the options of a choice.


def _percent(directive: str, movable: str = r"%\d+\$") -> _Syntax:
    return _Syntax(directive, movable, "%%", escape=_replacing("%", "%%"))


def _quote_for_java(text: str) -> str:
    doubled = text.replace("'", "''")
    return re.sub(r"[{}][{}']*", r"'\g<0>'", doubled)


_C = _percent(rf"%{_POSITION}[-+ #0'I]{{0,8}}{_SIZE}(?:<PRI\w{{1,12}}>|[hlLqjzZt]{{0,2}}[A-Za-z@])")
_PLAIN = _percent(rf"{_PRINTF}[A-Za-z]")
_NUMBERED = _percent(r"%[1-9]", "%")
_IN_BRACES = _Syntax(_BRACES, r"\{[^:!}]", r"\{\{|\}\}", escape=_replacing("[{}]", r"\g<0>\g<0>"))
# Qt, KDE, Perl and the shell have no escape, so a space follows the sign, or a lookalike replaces it.
_QT = _Syntax(
    r"%L?(?:\d{1,2}|n)", "%", escape=_replacing(r"%(?=L?[\dn])", "% "), continuation=r"\d"
)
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
        continuation=r"\d",
    ),
    "java": _Syntax(
        rf"\$?{_BRACES}",
        r"[${]",
        r"''|'[{}](?:[^']|''){0,400}+'",
        lambda literal: "'" if literal == "''" else literal[1:-1].replace("''", "'"),
        _quote_for_java,
    ),
    # The next six are not gettext flags. A `%` before a space is no directive, as in "5% off".
    "android": _percent(rf"%(?:\d{{1,3}}\$|<)?[-+#0,(]{{0,8}}{_SIZE}(?:[tT][A-Za-z]|[bBhHsScCdoxXeEfgGaAn])"),
    "apple": _percent(
        rf"%{_POSITION}(?:#@\w{{1,99}}@|arg|(?:\(\w{{1,99}}\))?[-+#0']{{0,8}}{_SIZE}[hlLqjzt]{{0,2}}[@dDiuUxXoOfFeEgGcCsSpaA])",
        r"%(?:\d+\$|#@|arg)",
    ),
    "rails": _Syntax(rf"%<\w{{1,99}}>{_FLAGS}{_SIZE}[bBdiouxXeEfgGcps]", "%"),
    "chrome": _Syntax(r"\$[\w@]+\$|\$[1-9]|\$\$+", r"\$"),
    "java-unquoted": _Syntax(rf"\$?{_BRACES}", r"[${]", escape=_replacing(r"(?<=\w)'(?=\w)", "’")),
    # Java unquotes a choice twice, so special characters become lookalikes that need no quotes.
    "java-choice": _Syntax(
        rf"{_CHOICE}|\{{[^{{}}]{{0,99}}\}}|\}}",
        r"\{",
        "'{4}|''",
        escape=lambda text: text.translate(str.maketrans("'{}|#<≤", "’｛｝｜＃＜≦")),
        separator=rf"{_CHOICE}|\}}",
    ),
    "perl-brace": _Syntax(r"\{[A-Za-z_]\w*\}", r"\{", escape=_replacing(r"\{(?=\w+\})", "{ ")),
    "sh": _Syntax(
        r"\$\{\w{1,200}\}|\$[A-Za-z_]\w*", r"\$", escape=_replacing(r"\$", "＄"), continuation=r"\w"
    ),
}  # fmt: skip


class Argument(NamedTuple):
    """A value that the program passes to a format string, and the directive that prints it."""

    key: int | str  # Its position, counted from 1, or its name.
    type: str
    directive: str


def printf_flags(text: str, name: str) -> tuple[str, ...]:
    """Guess the flags where a file has none: a string is a format if every `%` in it is valid."""
    is_format = "%" in text and "%" not in re.sub(f"%%|{_SYNTAXES[name].directive}", "", text)
    return (name,) if is_format else ()


def find_codes(text: str, wanted: Iterable[tuple[str, Kind]]) -> Message:
    """Locate each code at its first unused occurrence. If one is missing or two overlap, mark none."""
    codes: list[Code] = []
    search_from: dict[str, int] = {}
    for code, kind in wanted:
        start = text.find(code, search_from.get(code, 0))
        if start < 0:
            return Message(text)
        search_from[code] = start + len(code)
        codes.append(Code(start, search_from[code], kind))
    overlap = any(first.end > second.start for first, second in pairwise(sorted(codes)))
    return Message(text, () if overlap else tuple(codes))


class FormatString:
    """A string parsed by its format flags. In `message`, directives are codes and `%%` is `%`.

    `tags` are pieces of markup to treat as codes too, wherever they occur.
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
            # The text inside these must reach the model. ICU syntax is handled later, for any message.
            replacement = "java-choice" if kind[1] == "choice" else ""
            names = [replacement if name in ("java", "java-unquoted") else name for name in names]
        self.names, self.text = names, text
        self.syntaxes = [_SYNTAXES[name] for name in dict.fromkeys(names) if name in _SYNTAXES]
        self.message = Message.join(self._split(text), markup=True, place=place)
        self.arguments = self.find_arguments(text)
        unescaped = self.message.text
        self.directives = [(unescaped[start:end], kind) for start, end, kind in self.message.codes]

    def _split(self, text: str, unescape: bool = True) -> Iterator[str | tuple[str, Kind]]:
        pieces = re.split(f"({MARKUP})", text) if self.tags else [text]
        for piece in pieces:
            if piece in self.tags:
                yield piece, self.tags[piece]
            else:
                yield from self._split_directives(piece, unescape)

    def _split_directives(self, text: str, unescape: bool) -> Iterator[str | tuple[str, Kind]]:
        # Each syntax has two groups: its literals, then its directives.
        patterns = [f"({syntax.literal})|({syntax.directive})" for syntax in self.syntaxes]
        pos = 0
        for match in re.finditer("|".join([*patterns, _CONTROL]), text, re.ASCII):
            yield text[pos : match.start()]
            pos, group = match.end(), match.lastindex or 0
            syntax = self.syntaxes[(group - 1) // 2] if group else _Syntax(_CONTROL)
            if group % 2:
                yield syntax.unescape(match[0]) if unescape else match[0]
            else:
                is_movable = syntax.movable and re.match(syntax.movable, match[0])
                kind: Kind = "placeholder" if is_movable else "ordered"
                yield match[0], "break" if re.match(syntax.separator, match[0]) else kind
        yield text[pos:]

    def parse_escaped(self, text: str) -> Message:
        """Mark the codes of a text that is escaped already."""
        return Message.join(self._split(text, unescape=False))

    def escape_text(self, text: str) -> Message:
        """Escape an unescaped text, whose directives may differ from this string's."""
        source_directives = {directive for directive, _ in self.directives}
        parts: list[str | tuple[str, Kind]] = []
        for part in self._split(text, unescape=False):
            written = part if isinstance(part, str) else part[0]
            # In "5% off", `% o` is prose.
            is_new = " " not in written[:2] and written not in self.message.text
            is_code = not isinstance(part, str) and (is_new or written in source_directives)
            parts.append(part if is_code else self._escape_prose(written))
        return Message.join(parts)

    def fault(self, text: str) -> str:
        """Describe a character of an escaped translation that would make formatting fail, if any."""
        for syntax in self.syntaxes:
            prose = re.sub(f"{syntax.literal}|{syntax.directive}", "", text, flags=re.ASCII)
            is_format = self.directives or self.message.text != self.text
            is_strict = is_format and syntax.literal != "(?!)" and syntax.separator == "(?!)"
            if is_strict and syntax.escape(prose) != prose:
                sign = next(each for each in prose if syntax.escape(each) != each)
                return f"It has a {sign} that must be written {syntax.escape(sign)}."
        return ""

    def find_arguments(self, text: str) -> list[Argument]:
        """The arguments that the printf directives of an escaped text take, also inside its tags."""
        parts = self._split_directives(text, unescape=False) if "%" in text else ()
        codes = (part[0].replace(" ", "") for part in parts if not isinstance(part, str))
        positions = count(1)
        return [
            Argument(
                found["name"] or int(found["number"] or next(positions)),
                found["type"].translate(_SAME_TYPES),
                found[0],
            )
            for found in filter(None, map(PRINTF_ARGUMENT.fullmatch, codes))
        ]

    def argument_fault(self, text: str, plural: "FormatString", optional: list[str]) -> str:
        """How an escaped translation misuses this string's arguments, if it does.

        A plural form is passed those of `plural`, and may leave out the `optional` directives.
        """
        passed = {each.key: each for each in (*self.arguments, *plural.arguments)}
        used, names = plural.find_arguments(text), set(plural.names)
        is_java = names & {"android", "java-printf"}  # Its `%s` formats any value.
        for key, type, directive in used:
            if key not in passed:
                return f"Its source lacks {directive}."
            if type != passed[key].type and not (is_java and type == "s"):
                return f"It has {directive} where its source has {passed[key].directive}."
        if len({"$" in each.directive for each in used}) > 1 and not (is_java or "php" in names):
            return "It must number all of its directives, as in %1$s, or none."
        keys = {each.key for each in used}
        for key, _, directive in (each for each in self.arguments if each.key not in keys):
            # Python's `%` needs every positional argument, and C can leave out only the last.
            is_needed = isinstance(key, int) and (
                "python" in names or ("c" in names and key < len(passed))
            )
            if is_needed or directive not in optional:
                return f"It lacks {directive}."
        return ""

    def locate_directives(self, text: str) -> Message:
        return find_codes(text, self.directives)

    def escape_translation(self, translation: Message) -> Message | None:
        """Escape a translation. None if it lost a directive or reordered positional ones."""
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
            escaped = self._escape_prose(part)
            continues = any(re.match(one.continuation, escaped, re.ASCII) for one in self.syntaxes)
            if continues and parts and parts[-1][0][-1].isalnum():
                escaped = f" {escaped}"
            parts.append(escaped)
        return Message.join(parts)

    def _escape_prose(self, prose: str) -> str:
        # Flags that share an escape, as c-format and python-format do, apply it once.
        distinct = {syntax.literal + syntax.continuation: syntax for syntax in self.syntaxes}
        for syntax in distinct.values():
            prose = syntax.escape(prose)
        return prose

    def accepts_arguments_of(self, other: "FormatString") -> bool:
        """Whether the arguments passed to `other` would also format this string."""
        positional, other_positional = (
            [text for text, kind in each.directives if kind == "ordered"] for each in (self, other)
        )
        is_in_order = positional == other_positional[: len(positional)]
        return is_in_order and set(self.directives) <= set(other.directives)
