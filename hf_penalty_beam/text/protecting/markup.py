"""Find tags, entities, emphasis, links and access keys in text that no document has parsed."""

import html
from collections import defaultdict
from collections.abc import Iterator

import regex

from ..html_elements import BLOCKS, CODE, PREFORMATTED, VOID
from ..marks import BLANK, WALL, WORD, Mark, PatternFinder, mark_of, pair
from .signs import INVISIBLE
from .verbatim import TAG

# A lone string is not parsed like a page, so embedded elements count as blocks or as code.
_BLOCKS = BLOCKS | PREFORMATTED | {"button", "label", "select"}
_CODE = CODE | PREFORMATTED | {"svg"}
_NO_TRANSLATION = regex.compile(r"""\stranslate=\\?["']?no\b|\bnotranslate\b""")
# Tags that remain after a document has parsed its own: the text mentions those.
quoted_tags = PatternFinder(TAG, ordered=True)
_TAG = regex.compile(
    rf"(?|{TAG}"
    r"|\[(?P<end>/?)(?P<name>[a-z]++)(?:=[^\[\]]*+)?\]"  # BBCode.
    r"|\{(?P<end>/?)(?P<name>[a-z]++)(?:=[^{}]*+)?\}"  # Ren'Py.
    r"|\{\{~?(?:[#^]|(?P<end>/)) *+(?P<name>[\w.-]++)[^{}]*+\}\}"  # Mustache.
    r"|\{%-? *+(?P<end>end)?(?P<name>\w++)(?:(?!\{%|%\}).)*+%\}"  # Jinja.
    r"|\{\$(?:START|(?P<end>CLOSE))_(?P<name>[A-Z]++(?:_[A-Z]++)*+)(?:_\d++)?\}"  # Angular.
    r"|\{\\(?P<end>(?=[a-z]0\}))?(?P<name>[ibus])[01]\})"  # ASS.
)
# A wiki link with a label, Apple's grammar agreement, and TeX's text styles.
_WRAPPER = regex.compile(
    r"(?P<open>\[\[[^\[\]|]++\|)[^\[\]|]++(?P<close>\]\])"
    r"|(?P<open>\^\[)[^\[\]]++(?P<close>\]\([^()]++\))"
    r"|(?P<open>\\(?:text[a-z]{2}(?<!tt)|emph|underline)\{)[^{}]++(?P<close>\})"
)
_ELSE = regex.compile(r"\{[{%][-~]? *+(?:else|elif|elsif|empty|plural)\b[^{}]*+\}\}?")
_DECLARATION = regex.compile(r"<!\[CDATA\[|\]\]>|<!(?i:doctype)[^<>]*+>")
# Subtitle overrides such as `{\an8}` apply from their position onward.
overrides = PatternFinder(r"\{\\[^{}]*+\}", "decoration", ordered=True)
escaped_tags = PatternFinder(r"&lt;/?[A-Za-z](?:[^&<>]|&(?![lg]t;))*+(?:&gt;|>)", ordered=True)
_ENTITY = regex.compile(
    r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});"
    r"""|\\(?:['"]|u(?P<hex>[0-9A-Fa-f]{4})|x(?P<hex>[0-9A-Fa-f]{2})|(?P<hard_space>h))"""
)
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "„": "“"}
_DELIMITER = regex.compile(
    r"\\.(*SKIP)(*FAIL)|\*++|_++|~~++|==++|!?\[|"
    r"""\](?:\((?:[^()\s]|\([^()\s]*+\))*+(?: "[^"()]*+"| '[^'()]*+')?\)|\[[^\[\]]*+\])?|\x01++"""
)
_OPENS = regex.compile(rf"(?<![{WORD}*/])(?:\*++|_++|~++|==(?!=))[\w\0*~\[(\"'“‘«¿¡$]")
_CLOSES = regex.compile(rf"(?<=[^\s\1])(?:\*++|_++|~++|==)(?![{WORD}])")
_IN_WORD = regex.compile(rf"[{WORD}]")
# Not `R&D`. An underscore is usually part of a name, so it counts only in a short label.
_AMPERSAND_KEY = regex.compile(r"(?<![&\w])&(?=[^\W_])|(?<=\p{L})&(?=\p{Ll})")
_UNDERSCORE_KEY = regex.compile(
    r"(?<!\w|\b(?i:the|an?) )_(?=\p{L}\p{Ll}*+(?!\w|[.(]\S\w)|OK\b)"
    r"|(?<=(?<!\w)\p{Lu}\p{Ll}*)_(?=\p{Ll}++(?!\w|[.(]\S\w))"
)
_LABEL = regex.compile(r"_?\p{Lu}[^\s.,]*+(?: [^\s.,]++){0,6}(?:\.\.\.)?[\s\0\1]*+(?:\x01.*)?")
_LONGEST_LABEL = 120
_APPENDED_OR_ESCAPED_KEY = regex.compile(r"\([&_][A-Z0-9]\)|&&")


def tags(text: str) -> Iterator[Mark]:
    """Mark the tags of HTML, XML, BBCode and template languages, in pairs where they match."""
    opened: dict[str, list[regex.Match[str]]] = defaultdict(list)
    unpaired, templated = list[regex.Match[str]](), False
    for tag in _TAG.finditer(text):
        name, is_xml = tag["name"].lower(), tag[0][0] == "<"
        open_tags = opened[tag[0][0] + name]
        if is_xml and name == "br":
            continue  # `layout` handles line breaks.
        if not (tag["end"] or (tag["end"] == "" and tag[0][1] == "\\")):
            (unpaired if tag[0].endswith("/>") else open_tags).append(tag)
        elif not open_tags:
            unpaired.append(tag)
        else:
            templated = templated or tag[0][0] == "{"
            yield from _element(open_tags.pop(), tag, name if is_xml else "")
    for tag in unpaired + [tag for open_tags in opened.values() for tag in open_tags]:
        if tag[0][0] == "<":
            yield _unpaired_mark(tag)
    yield from (mark_of(match, "break") for match in _DECLARATION.finditer(text))
    yield from (mark_of(m, "break") for m in _ELSE.finditer(text) if templated)


def _element(opening: regex.Match[str], closing: regex.Match[str], name: str) -> list[Mark]:
    if name in _CODE or _NO_TRANSLATION.search(opening[0]):
        is_break = name in _BLOCKS and not _is_mentioned(opening)
        return [Mark(opening.start(), closing.end(), "break" if is_break else "placeholder")]
    if (not name or name in _BLOCKS) and _is_mentioned(opening) and _is_mentioned(closing):
        return [mark_of(tag, ordered=True) for tag in (opening, closing)]
    if name in _BLOCKS:
        return [mark_of(tag, "break") for tag in (opening, closing)]
    return pair(opening.span(), closing.span())


def _is_mentioned(tag: regex.Match[str]) -> bool:
    """Whether the text only mentions the tag, as in `the <div> element`."""
    before = tag.string[max(0, tag.start() - 1) : tag.start()]
    after = tag.string[tag.end() : tag.end() + 1]
    return before in (" ", '"', "'", "(") and not after.isalnum() and after != "<"


def _unpaired_mark(tag: regex.Match[str]) -> Mark:
    """The mark for a tag without a partner."""
    if tag["name"].lower() in _BLOCKS and not _is_mentioned(tag):
        return mark_of(tag, "break")
    is_void = tag["name"].lower() in VOID
    touches_word = tag["end"] or is_void or _IN_WORD.match(tag.string, tag.end())
    is_half = not (is_void or tag[0].endswith("/>"))  # Its partner is in another message.
    return mark_of(tag, "decoration" if touches_word else "placeholder", ordered=is_half)


def wrappers(text: str) -> Iterator[Mark]:
    """Mark the syntax around a link's label or styled text as a pair."""
    for match in _WRAPPER.finditer(text):
        yield from pair(match.span("open"), match.span("close"))


def entities(text: str) -> Iterator[Mark]:
    """Mark entities and escapes. One in a word is read as its character; quotes become a pair."""
    quote: tuple[regex.Match[str], str] | None = None
    for match in _ENTITY.finditer(text):
        (start, end), reading = match.span(), _character(match)
        left, right = text[max(0, start - 1) : start].isalpha(), text[end : end + 1].isalpha()
        in_word = reading in ("'", "’") and left
        if quote and reading == quote[1] and not (in_word and right):
            yield from pair(quote[0].span(), match.span())
            quote = None
        elif in_word or (reading.isalpha() and len(reading) == 1):
            yield Mark(start, end, "letter", reading=reading)
        elif reading in _QUOTES and not quote:
            quote = match, _QUOTES[reading]
        elif INVISIBLE.fullmatch(reading):
            yield Mark(start, end, "letter")
        elif reading.isspace():
            yield Mark(start, end, "space")
        else:
            yield Mark(start, end, "decoration")
    if quote:
        yield mark_of(quote[0], "decoration")


def _character(entity: regex.Match[str]) -> str:
    if entity["hex"]:
        return chr(int(entity["hex"], 16))
    return " " if entity["hard_space"] else html.unescape(entity[0]).removeprefix("\\")


def emphasis_and_links(text: str) -> Iterator[Mark]:
    """Mark Markdown's emphasis and links as pairs."""
    opened: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for match in _DELIMITER.finditer(text):
        (start, end), sign = match.span(), match[0][0]
        if sign == WALL:
            opened.clear()
        elif sign in "![":
            opened["["].append((start, end))
        elif sign == "]":
            opening = opened["["].pop() if opened["["] else None
            # Not `a[i](x)`.
            if opening and end > start + 1 and not _follows_code(text, opening[0]):
                yield from pair(opening, (start, end))
        elif opened[sign] and _CLOSES.match(text, start):
            while opened[sign] and start < end:
                left, right = opened[sign].pop()
                size = min(right - left, end - start)
                yield from pair((right - size, right), (start, start + size))
                if left < right - size:
                    opened[sign].append((left, right - size))
                start += size
        elif end - start <= 3 and _OPENS.match(text, start):
            opened[sign].append((start, end))


def _follows_code(text: str, at: int) -> bool:
    return at > 0 and text[at] == "[" and bool(_IN_WORD.match(text, at - 1)) and text[at - 1] != "_"


def access_keys(text: str) -> Iterator[Mark]:
    """Mark the `&` of `&Open` and the `_` of `_Open`. A label has at most one access key."""
    yield from (mark_of(match, "decoration") for match in _APPENDED_OR_ESCAPED_KEY.finditer(text))
    if len(text) > _LONGEST_LABEL or _APPENDED_OR_ESCAPED_KEY.search(text.replace("&&", BLANK)):
        return
    keys = list(_AMPERSAND_KEY.finditer(text))
    if not keys and text.count("_") == 1 and _LABEL.fullmatch(text):
        keys = list(_UNDERSCORE_KEY.finditer(text))
    if len(keys) == 1:
        yield mark_of(keys[0], "key")
