"""Android's `strings.xml`, whose values have escapes of their own inside XML's."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ...text.edits import splice
from ...text.message import Kind, Message
from ...utils.errors import PenaltyBeamError
from ..format_strings import INTEGER_DIRECTIVE, MARKUP, printf_flags
from ..xml.edits import attributes_of
from ..xml.elements import Element, parse_xml
from .comments import XML_COMMENT
from .file import KeyedFile, join_surrogates
from .tree import Node, string_leaf

_DOCTYPE = re.compile(r"<!DOCTYPE\s[^\[>]*+\[(?:[^\]\"']++|\"[^\"]*+\"|'[^']*+')*+\]\s*>")
_CONTENT = re.compile(
    rf"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[(?P<raw>.*?)\]\]>|(?P<tag>{MARKUP})|&#\w+;|[^<&]+", re.DOTALL
)
_CHARACTER = re.compile(
    r'\\(?:u(?P<code>[0-9A-Fa-f]{4})|(?P<letter>.?))|"|[ \t\r\n]|[^\\" \t\r\n]+', re.DOTALL
)
_COMMENT_AFTER = re.compile(r"(?:[ \t]*<!--(?:(?!-->).)*+-->(?=[ \t]*[\r\n]))?")
_REFERENCE = re.compile(r"\s*[@?][\w.+*:/-]+\s*")
# What `aapt2` takes for an argument. It passes a string with a letter that only `Time.format` has.
_PERCENT = re.compile(
    r"(?s)%(?:[%n]|(?P<number>\d+\$)|(?=.)[-#+ ,(\d]*(?:(?P<time>[DFKMWZkmwyz])|.?))"
)
_XML_ENTITIES = ("&amp;", "&lt;", "&gt;", "&quot;", "&apos;")
_ESCAPES = {code: f"\\u{code:04X}" for code in (*range(32), 0xFFFE, 0xFFFF)}
_ESCAPES |= {ord(sign): f"\\{name}" for name, sign in zip("nt\\'\"", "\n\t\\'\"", strict=True)}


class Android(KeyedFile):
    comment_pattern = XML_COMMENT
    count_pattern = INTEGER_DIRECTIVE
    always_used = ()
    marks_plurals = True

    def read(self) -> Node:
        root = parse_xml(self._masked_bytes(), self.name)
        if root.name != "resources":
            raise PenaltyBeamError(
                f"{self.name} is XML with <{root.name}> at its root, not Android's <resources>. "
                "Convert it to XLIFF."
            )
        self._opening, self._unformatted_starts = root.opening, set[int]()
        is_named = PurePath(self.name).name.lower().startswith("donottranslate")
        node = self._group(root, "", is_named or _is_untranslatable(root))
        node.start, node.end = 0, len(self.text)
        return node

    def _masked_bytes(self) -> bytes:
        """Encode one byte per character, so that offsets agree, and mask entities so none expands."""
        text = self.text
        if doctype := _DOCTYPE.search(text, 0, 1 << 16):
            names = set(re.findall(r"<!ENTITY\s+([\w.-]+)", doctype[0]))
            text = splice(text, [(*doctype.span(), re.sub(".", " ", doctype[0]))])
            text = re.sub(
                r"&([\w.-]+);", lambda m: "_" * len(m[0]) if m[1] in names else m[0], text
            )
        return re.sub("[^\0-\x7f]", "_", text).encode()

    def _entry(self, element: Element, number: int, is_local: bool) -> Node:
        attributes = attributes_of(self.text[slice(*element.opening)])
        name = attributes.get("name") or attributes.get("quantity") or str(number)
        if (product := attributes.get("product", "default")) != "default":
            name += f"[{product}]"
        is_local = is_local or _is_untranslatable(element)
        if element.name in ("plurals", "string-array", "array"):
            return self._group(element, name, is_local)
        is_item = element.name == "item" and element.parent and element.parent.name != "resources"
        start, end = element.opening.start, self._end_with_comment(element)
        if element.name != "string" and not is_item and element.get("type") != "string":
            return Node(f"{element.name}/{name}", start, end, element.inside, role="local")
        content = self.text[slice(*element.inside)]
        text, tags = _unescape(content)
        node = string_leaf(name, start, end, element.inside, text)
        node.tags, node.replace_whole = tags, element.closing.start == element.closing.end
        if element.inherited("formatted") == "false":
            self._unformatted_starts.add(start)
        if is_local or _REFERENCE.fullmatch(content):
            node.role = "local" if is_local or not is_item else "constant"
        return node

    def _group(self, element: Element, name: str, is_local: bool) -> Node:
        children = [self._entry(each, n, is_local) for n, each in enumerate(element.children())]
        inside = self.text[slice(*element.inside)] if not children else ""
        offset = element.opening.end + len(inside.rstrip())
        start, end = element.opening.start, self._end_with_comment(element)
        node = Node(name, start, end, (offset, offset), children=children)
        node.is_list = element.name.endswith("array")
        node.accepts_entries = element.name == "resources" and "\n" in inside
        return node

    def _end_with_comment(self, element: Element) -> int:
        comment = _COMMENT_AFTER.match(self.text, element.closing.end)
        return comment.end() if comment else element.closing.end

    def flags(self, node: Node) -> Sequence[str]:
        is_plain = node.start in self._unformatted_starts
        return () if is_plain else printf_flags(node.text or "", "android")

    def fault(self, leaf: Node) -> str:
        pieces = _split_tags(self.text[slice(*leaf.value)])
        raw = "".join(text for text, is_tag in pieces if not is_tag)
        if "'" in raw and "'" in re.sub(r'"[^"]*"?', "", re.sub(r"(?s)\\.", "", raw)):
            return "It has an apostrophe that must be written \\'."
        if re.search(r"\\u(?![0-9A-Fa-f]{4}|[0-9A-Fa-f]*\Z)", raw.replace("\\\\", "")):
            return "It has a \\u without four hexadecimal digits."
        if not leaf.tags and re.match(r"\s*\?.", raw):
            return "It begins with a ? that must be written \\?."
        if self._has_unnumbered_arguments(leaf):
            return 'It has several % signs. Number them, as in %1$s, or add formatted="false".'
        return ""

    def _has_unnumbered_arguments(self, leaf: Node) -> bool:
        """Whether `aapt2` refuses the string for its `%` signs, and takes its source."""
        is_checked = self.text.startswith("<string", leaf.start) and not leaf.tags
        if not is_checked or leaf.start in self._unformatted_starts or "%" not in (leaf.text or ""):
            return False
        found = [each for each in _PERCENT.finditer(leaf.text or "") if each[0] not in ("%%", "%n")]
        is_numbered = all(each["number"] for each in found)
        if len(found) < 2 or is_numbered or any(each["time"] for each in found):
            return False
        if not (source := self.source):
            return True
        originals = (each for each in source.root.leaves() if each.key == leaf.key)
        return not any(map(source._has_unnumbered_arguments, originals))

    def serialize(self, message: Message, old: str) -> str:
        is_cdata, parts = old.lstrip().startswith("<![CDATA["), list[tuple[str, bool]]()
        for part in message.parts():
            text = part if isinstance(part, str) else message.text[slice(*message.codes[part][:2])]
            is_markup = isinstance(part, int) and text[0] in "<&"
            if parts and not is_markup and not parts[-1][1]:
                text = parts.pop()[0] + text
            parts.append((text, is_markup))
        texts = []
        for number, (text, is_markup) in enumerate(parts):
            if not is_markup:
                # Android drops the spaces at either end, and any that follows another.
                leading = "|^ " if number == 0 else ""
                trailing = "| $" if number == len(parts) - 1 else ""
                text = re.sub(f"(?<= ) {leading}{trailing}", r"\\u0020", text.translate(_ESCAPES))
                text = re.sub("^[@?]", r"\\\g<0>", text) if number == 0 else text
                escaped = html.escape(text, quote=False)
                text = f"<![CDATA[{text}]]>" if is_cdata and "]]>" not in text else escaped
            texts.append(text)
        return "".join(texts)

    def with_declarations(self, text: str) -> str:
        """Add the source's namespaces and entities, and mark the strings whose `%` signs are text."""
        root = next(tag for tag in re.finditer(r"(?s)<!--.*?-->|(<resources)", text) if tag[1])
        edits = [
            (root.end(), root.end(), f' {name}="{value}"')
            for name, value in attributes_of(self.text[slice(*self._opening)]).items()
            if name.startswith("xmlns:")
            and re.search(rf"[<\s]{re.escape(name[6:])}:\w", text)
            and not re.search(rf"{re.escape(name)}\s*=", text)
        ]
        doctype = _DOCTYPE.search(self.text, 0, 1 << 16)
        if doctype and "<!DOCTYPE" not in text:
            edits.append((root.start(), root.start(), doctype[0] + self.line_end))
        text = splice(text, edits)
        formats = {leaf.key for leaf in self.root.leaves() if self.flags(leaf)}
        written = self.parse_translation(text, self.name)
        plain = (leaf for leaf in written.root.leaves() if leaf.key not in formats)
        ends = (leaf.value[0] - 1 for leaf in plain if written._has_unnumbered_arguments(leaf))
        return splice(text, [(end, end, ' formatted="false"') for end in ends])


def _is_untranslatable(element: Element) -> bool:
    return "false" in (element.get("translatable"), element.get("translate"))


def _unescape(content: str) -> tuple[str, dict[str, Kind]]:
    """Unescape a value as Android does. Returns the string, with tags as written, and their kinds."""
    texts, tags, is_quoted, has_space = list[str](), dict[str, Kind](), False, False
    for piece, is_tag in _split_tags(content):
        for match in [None] if is_tag else _CHARACTER.finditer(piece):
            text = match[0] if match else piece
            if not match:
                tags[piece] = _tag_kind(piece)
            elif text == '"':
                is_quoted = not is_quoted
                continue
            elif text in " \t\r\n" and not is_quoted:
                has_space = bool(texts)
                continue
            elif match["code"]:
                text = chr(int(match["code"], 16))
            elif match["letter"] is not None:
                text = {"n": "\n", "t": "\t"}.get(match["letter"], match["letter"])
            texts.append(f" {text}" if has_space else text)
            has_space = False
    return join_surrogates("".join(texts)), tags


def _split_tags(content: str) -> Iterator[tuple[str, bool]]:
    """Split a value into XML-unescaped text and tags. The flag is true for a tag."""
    texts = list[str]()
    for match in _CONTENT.finditer(re.sub("\r\n?", "\n", content)):
        if match["tag"] and match[0] not in _XML_ENTITIES:
            yield from (("".join(texts), False), (match[0], True))
            texts.clear()
        else:
            texts.append(match["raw"] or "" if match[0][0] == "<" else html.unescape(match[0]))
    yield "".join(texts), False


def _tag_kind(tag: str) -> Kind:
    if tag.startswith("</"):
        return "close"
    if tag.endswith("/>"):
        return "break"
    if tag[0] == "&" or "</" in tag:
        return "ordered" if re.search(r"%(?!\d+\$|%)", tag.replace("%%", "")) else "placeholder"
    return "open"
