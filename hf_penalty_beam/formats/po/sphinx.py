"""The inline markup of reStructuredText, which Sphinx leaves in its catalogues."""

from collections.abc import Iterator

import regex

from ...text.message import Kind, Message
from ...utils.cached import cached_property
from ..format_strings import FormatString

Part = str | tuple[str, Kind]

# Docutils reads markup only between these, so `见*图*` has no emphasis.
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
_ONLY_IN_REST = regex.compile(rf"{_ROLE}`|(?<!`)``[^`]++``|`_(?!\w)")
_NOT_IN_REST = regex.compile(r"\]\(|</\w|href=")
_MAY_PRECEDE, _MAY_FOLLOW = regex.compile(_BEFORE, regex.V1), regex.compile(_AFTER, regex.V1)
_ENDS_ADDRESS = regex.compile(r"[.,;:!?)]*+(?:\s|\Z)|[，。；：！？）]")
_STRAY = regex.compile(r"[*`|]|(?<=[^\W_])_(?!\w)")


class SphinxString(FormatString):
    """A string of a catalogue. Any markup of reStructuredText in it becomes codes too.

    A catalogue does not say who made it, but a space beside such markup harms no other program.
    """

    def _parts(self, text: str, unescapes: bool = True) -> Iterator[Part]:
        is_rest = _ONLY_IN_REST.search(text) or not (self.syntaxes or _NOT_IN_REST.search(text))
        at = 0
        for match in _MARKUP.finditer(text) if is_rest else ():
            yield from super()._parts(text[at : match.start()], unescapes)
            if match["open"]:
                yield match["open"], "open"
                yield from super()._parts(match["prose"], unescapes)
                yield match["close"], "close"
            else:
                # Sphinx matches references by their order, as formatting does its values.
                has_value = len([*super()._parts(match[0])]) > 1
                yield match[0], "ordered" if match["reference"] or has_value else "placeholder"
            at = match.end()
        yield from super()._parts(text[at:], unescapes)

    def found_in(self, text: str) -> Message:
        return super().found_in(text) if self.syntaxes else Message(text)

    def written(self, translation: Message) -> Message | None:
        source = self.message
        if not (_MARKUP.search(source.text) and source.codes):
            return super().written(translation)
        if not (translation.codes or self.syntaxes):
            return translation  # From a memory, as a person wrote it.
        written = super().written(translation)
        if written is None:
            return None
        order = [part for part in translation.parts() if isinstance(part, int)]
        parts = [part if isinstance(part, str) else order[part] for part in written.parts()]
        return Message.join(_set_apart(self._elements(parts)))

    def _elements(self, parts: list[str | int]) -> Iterator[Part | list[Part]]:
        """Each piece of markup is a list. None can nest, so a pair ends at any that moved into it."""
        opener, inside = None, list[Part]()
        for part in parts:
            code = part if isinstance(part, str) else self.directives[part]
            if isinstance(part, str) or not _is_markup(code):
                if opener is None:
                    yield code
                else:
                    inside.append(code)
                continue
            if opener is not None:
                yield from self._pair(opener, inside)
            opener, inside = part if code[1] == "open" else None, []
            if code[1] not in ("open", "close"):
                yield [code]

    def _pair(self, opener: int, inside: list[Part]) -> Iterator[Part | list[Part]]:
        """Its marks must touch its words."""
        codes = self.message.codes
        closer = next(at for at in range(opener, len(codes)) if codes[at].kind == "close")
        old = self.message.text[codes[opener].end : codes[closer].start]
        new = Message.join(inside).text
        left, right = self.directives[opener], self.directives[closer]
        # A term's text is also the name of its entry in the glossary.
        target = f" <{old}>" * ((left[0], right[0]) == (":term:`", "`"))
        yield " " * new[:1].isspace()
        yield [left, (new.strip() or old) + target, right]
        yield " " * new[-1:].isspace()

    def _escaped(self, prose: str) -> str:
        """A sign that the model added would begin markup."""
        escaped = _STRAY.sub(lambda sign: "\\" * (sign[0] in self._new_signs) + sign[0], prose)
        return super()._escaped(escaped)

    @cached_property
    def _new_signs(self) -> set[str]:
        prose = "".join(part for part in self.message.parts() if isinstance(part, str))
        return set("*`|_") - set(prose) if _ONLY_IN_REST.search(self.message.text) else set()


def _is_markup(code: Part) -> bool:
    return code[1] in ("open", "close") or bool(_MARKUP.fullmatch(code[0]))


def _set_apart(elements: Iterator[Part | list[Part]]) -> Iterator[Part]:
    last, follows_markup = " ", False
    for element in filter(None, elements):
        is_markup = isinstance(element, list)
        parts = element if isinstance(element, list) else [element]
        text = Message.join(parts).text
        # A bare address would run on over any sign but those that end a sentence.
        may_follow = _ENDS_ADDRESS if last.startswith("http") else _MAY_FOLLOW
        is_touched = follows_markup and (is_markup or not may_follow.match(text))
        yield " " * (is_touched or (is_markup and not _MAY_PRECEDE.match(last[-1])))
        yield from parts
        last, follows_markup = text, is_markup
