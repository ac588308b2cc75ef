"""The inline markup of reStructuredText, which Sphinx leaves in its catalogues."""

from collections.abc import Iterator

import regex

from ...text.message import Kind, Message
from ...utils.cached import cached_property
from ..format_strings import FormatString

TextOrCode = str | tuple[str, Kind]
Grouped = TextOrCode | list[TextOrCode]  # A list is one piece of markup.

# Docutils recognizes markup only between these characters, so `见*图*` has no emphasis.
_BEFORE = r"""[\s\-:/'"<(\[{[[\p{Pd}\p{Po}\p{Ps}\p{Pi}\p{Pf}]--\p{ASCII}]]"""
_AFTER = r"""[\s\-.,:;!?\\/'")\]}>[[\p{Pd}\p{Po}\p{Pe}\p{Pi}\p{Pf}]--\p{ASCII}]]"""
_ROLE = r":(?:[A-Za-z][\w.+-]*+:){1,4}+"
_INSIDE = r"(?:[^`\\]|\\.)++(?<!\s)"
_TITLE = r"(?:[^`<\\]|\\.)+?"
_MARKUP = regex.compile(
    rf"""(?<![^{_BEFORE}])(?:
      (?P<open>:(?:std:)?(?:ref|doc|term|download|numref|pep|rfc):`|`(?=[^`]++`_)
          |{_ROLE}`(?=[^\s`<]++[ ][^<]))(?P<prose>{_TITLE})(?P<close>\s<[^<>`]++>`(?:__?)?)
    | (?P<open>:(?:term|dfn|emphasis|strong):`)(?P<prose>{_INSIDE})(?P<close>`)
    | (?P<open>\*\*?+)(?P<prose>[\w"'“‘](?:[^*\\]|\\.)*+(?<!\s))(?P<close>(?P=open))
    )(?![^{_AFTER}])
    | (?<![^{_BEFORE}])(?:
      ``(?!\s)(?:[^`]|`(?!`))++(?<!\s)``+ | {_ROLE}`{_INSIDE}` | `[^`]*+(?<=>)`__?
    | (?P<reference>`(?!\s){_INSIDE}`__? | \[[\w\#*.-]++\]_
        | (?<![\w.-])[A-Za-z0-9]++(?:[-.][A-Za-z0-9]++)*+_)
    | `(?!\s){_INSIDE}`(?:{_ROLE})? | \|[\w-]++\|(?:__?)? | (?<!\S\S)https?://[^\s<>`]*[\w/]
    )(?![^{_AFTER}])
    | \\.(*SKIP)(*FAIL)""",
    regex.V1 | regex.X | regex.S,
)
_ONLY_IN_RST = regex.compile(rf"{_ROLE}`|(?<!`)``[^`]++``|`_(?!\w)")
_NEVER_IN_RST = regex.compile(r"\]\(|</\w|href=")
_MAY_PRECEDE, _MAY_FOLLOW = regex.compile(_BEFORE, regex.V1), regex.compile(_AFTER, regex.V1)
_ENDS_URL = regex.compile(r"[.,;:!?)]*+(?:\s|\Z)|[，。；：！？）]")
_MARKUP_SIGN = regex.compile(r"[*`|]|(?<=[^\W_])_(?!\w)")


class SphinxString(FormatString):
    """A PO string in which reStructuredText markup also becomes codes.

    A PO file does not say whether Sphinx made it, but a space added beside such markup is harmless.
    """

    def _split(self, text: str, unescape: bool = True) -> Iterator[TextOrCode]:
        is_rst = _ONLY_IN_RST.search(text) or not (self.syntaxes or _NEVER_IN_RST.search(text))
        pos = 0
        for match in _MARKUP.finditer(text) if is_rst else ():
            yield from super()._split(text[pos : match.start()], unescape)
            if match["open"]:
                yield match["open"], "open"
                yield from super()._split(match["prose"], unescape)
                yield match["close"], "close"
            else:
                # Sphinx matches references by position, so they must keep their order.
                has_value = len([*super()._split(match[0])]) > 1
                yield match[0], "ordered" if match["reference"] or has_value else "placeholder"
            pos = match.end()
        yield from super()._split(text[pos:], unescape)

    def locate_directives(self, text: str) -> Message:
        return super().locate_directives(text) if self.syntaxes else Message(text)

    def escape_translation(self, translation: Message) -> Message | None:
        source = self.message
        if not (_MARKUP.search(source.text) and source.codes):
            return super().escape_translation(translation)
        if not (translation.codes or self.syntaxes):
            return translation  # A match from the memory is kept as written.
        written = super().escape_translation(translation)
        if written is None:
            return None
        order = [part for part in translation.parts() if isinstance(part, int)]
        parts = [part if isinstance(part, str) else order[part] for part in written.parts()]
        return Message.join(_add_spaces(self._group_markup(parts)))

    def _group_markup(self, parts: list[str | int]) -> Iterator[Grouped]:
        """Group each piece of markup into a list. Markup cannot nest, so other markup ends a pair."""
        opener, inside = None, list[TextOrCode]()
        for part in parts:
            code = part if isinstance(part, str) else self.directives[part]
            if isinstance(part, str) or not _is_markup(code):
                if opener is None:
                    yield code
                else:
                    inside.append(code)
                continue
            if opener is not None:
                yield from self._rebuild_pair(opener, inside)
            opener, inside = part if code[1] == "open" else None, []
            if code[1] not in ("open", "close"):
                yield [code]

    def _rebuild_pair(self, opener: int, inside: list[TextOrCode]) -> Iterator[Grouped]:
        """Rebuild paired markup. No space may separate the delimiters from the text."""
        codes = self.message.codes
        closer = next(pos for pos in range(opener, len(codes)) if codes[pos].kind == "close")
        old = self.message.text[codes[opener].end : codes[closer].start]
        new = Message.join(inside).text
        left, right = self.directives[opener], self.directives[closer]
        # A term's text is also the name of its entry in the glossary.
        target = f" <{old}>" if (left[0], right[0]) == (":term:`", "`") else ""
        yield " " if new[:1].isspace() else ""
        yield [left, (new.strip() or old) + target, right]
        yield " " if new[-1:].isspace() else ""

    def _escape_prose(self, prose: str) -> str:
        """Also escape markup characters that the model added."""
        added = self._signs_absent_from_source
        prose = _MARKUP_SIGN.sub(lambda m: f"\\{m[0]}" if m[0] in added else m[0], prose)
        return super()._escape_prose(prose)

    @cached_property
    def _signs_absent_from_source(self) -> set[str]:
        prose = "".join(part for part in self.message.parts() if isinstance(part, str))
        return set("*`|_") - set(prose) if _ONLY_IN_RST.search(self.message.text) else set()


def _is_markup(code: TextOrCode) -> bool:
    return code[1] in ("open", "close") or bool(_MARKUP.fullmatch(code[0]))


def _add_spaces(elements: Iterator[Grouped]) -> Iterator[TextOrCode]:
    """Insert the spaces that docutils needs around markup."""
    last, follows_markup = " ", False
    for element in filter(None, elements):
        is_markup = isinstance(element, list)
        parts = element if isinstance(element, list) else [element]
        text = Message.join(parts).text
        # A bare URL would absorb any following character except closing punctuation.
        may_follow = _ENDS_URL if last.startswith("http") else _MAY_FOLLOW
        touches_previous = follows_markup and (is_markup or not may_follow.match(text))
        if touches_previous or (is_markup and not _MAY_PRECEDE.match(last[-1])):
            yield " "
        yield from parts
        last, follows_markup = text, is_markup
