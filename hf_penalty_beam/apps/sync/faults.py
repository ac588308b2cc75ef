"""What is wrong with a project's translation: *faults* break a build or an app, and *changes* do not."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import regex

from ...formats.document import Unit
from ...formats.format_strings import PRINTF_ARGUMENT
from ...text.html_elements import STYLES, VOID
from ...text.message import Kind, Message
from ...utils.files import StrPath
from .rules import Rules

ViolatesGlossary = Callable[[str, str], bool]  # Takes a source and its translation.

_TAG = regex.compile(r"<(?P<end>/?)(?P<name>[A-Za-z][\w.:-]*+)(?:\s[^<>]*+)?(?<!/)>(?!`)")
# Tags that only style a text, or that mark it for translators, as Android's `<xliff:g>` does.
_OPTIONAL_TAG = regex.compile(rf"</?(?:{'|'.join(sorted(STYLES))}|q|\w+:g\b[^<>]*+)>")
# What a translator may reword in or like a code: an expression's quoted text, the target by which a
# Sphinx link gets a title, and the `:ss` of `HH:MM[:ss]`.
_REWORDED = regex.compile(
    r"""\$\{\w++\K[^{}']*+'[^{}]*+|\{[{%][^{}"']*+\K["'][^{}]*["']|<[^<>`%{]++>(?=`)|(?<=\[):\w++"""
)
# `{0}` and `{0,number}` show the same argument.
_NUMBER_STYLE = regex.compile(r"(?<=\{\w+), ?number\b[^{}]*+(?=\})")
# Prose, as in `<no name>` and `[options]`, unless it styles text or a closing tag shows it to be a tag.
_BRACKETED = regex.compile(r"[<\[](\p{L}[^<>=%{$]*(?<!/)|https?://[^\s%{]*)[>\]]")
# A parser's codes that a person may write in another way: links, and Sphinx's markup.
_FLEXIBLE_CODE = regex.compile(r"</?a\b|[*`:]|https?:")
# In a page, only what a template engine runs can break the build. `{.wide}` and `{\an8}` are styles.
_TEMPLATE_CODE = regex.compile(r"\{(?![ .:#/*\\]|\w+=)|<[%?]")
_MDX_CODE = regex.compile(
    r"""<(?:br|hr)>|(?:\\.|`[^`]*+`|\$[^$]*+\$|</?[A-Za-z][^<>]*+>)(*SKIP)(*FAIL)"""
    r"""|\{(?!\s*+["'#/])[^{}]*+\}?|<[^\s>/]"""
)
# What a translation should have as its source has it.
_COPIED = {
    "link": regex.compile(
        r"""\]\(<?([^\s()<>]++)|\]\[([\w -]++)\]|\b(?:href|src)=["']([^"']++)"""
        r"""|(https?://[!#-&*-;=?-Z_a-z~]*[A-Za-z\d/])"""
    ),
    "code": regex.compile(r"`([^`]++)`|<code>([^<]++)</code>|(\{\*[^{}]++\})|(\$[a-z]{3,}+)"),
    "tag": regex.compile(r"<(?!(?:a|i|em|img|code|w?br|\w+:g)\b)([A-Za-z][\w.-]*+)[\s/>]"),
}
_HAS_COPIED = regex.compile(r"[<`{$]|\][(\[]|://")  # Most texts have none.
_CODE_SIGN = regex.compile(r"[%{}$<@\[\\:#]")
_DIGITS = regex.compile(r"\d++(?:[.,]\d++)*+")


def unit_fault(unit: Unit, keep: Sequence[str], format: str) -> str:
    """What is wrong with a key's placeholders and tags, or "". Other faults are in `unit.fault`."""
    # The scanner is slow to import, and a project that has not changed does not need it.
    from ...text.checks.codes import are_swapped, cached_scanner, differing_codes

    source, text = unit.messages[-1], unit.text or ""
    if not (source.codes or keep or _CODE_SIGN.search(source.text + text)):
        return ""
    ignored: list[Callable[[str, str], str]] = [_REWORDED.sub]
    if unit.has_arguments:
        ignored.append(PRINTF_ARGUMENT.sub)
    elif are_swapped(source.text, text):
        return "Its placeholders take their values in order, and have changed places."
    if _open_tags(source.text) == _open_tags(text):
        ignored.append(_OPTIONAL_TAG.sub)

    def comparable(piece: str) -> str:
        piece = _NUMBER_STYLE.sub("", piece)
        for replace in ignored:
            piece = replace("…", piece)
        return piece

    parts: list[str | tuple[str, Kind]] = []
    for piece, kind in _pieces(source):
        is_exact = comparable(piece) == piece and not _FLEXIBLE_CODE.match(piece)
        parts.append((piece, kind) if kind and is_exact else comparable(piece))

    def matters(code: str) -> bool:
        if cached_scanner(None, tuple(keep)).is_kept(code):
            return True
        if word := _BRACKETED.fullmatch(code):
            return word[1] in STYLES or f"{code[0]}/{word[1]}" in source.text + text
        # In gettext, `$name` is prose unless a format flag has marked it.
        if format == "po" and regex.fullmatch(r"\$\w+", code):
            return any(kind and piece == code for piece, kind in _pieces(source))
        return not regex.fullmatch(unit.count_variable, code.replace(" ", ""))

    lacking, added = differing_codes(Message.join(parts, source.markup), comparable(text), keep)
    return _describe([*filter(matters, lacking)], [*filter(matters, added)])


def block_fault(source: Message, translation: Message, keep: Sequence[str]) -> str:
    """The same for a block of a page, where a person may add, change and leave out markup."""
    from ...text.checks.codes import cached_scanner, differing_codes

    def open_tags(block: Message) -> dict[str, int]:
        codes = (piece for piece, kind in _pieces(block) if kind)
        return _open_tags("".join(code for code in codes if code.lstrip().startswith("<")))

    if unpaired := open_tags(translation).items() - open_tags(source).items():
        return "Its <{0}> and </{0}> do not pair up.".format(*min(unpaired))
    template, translated = _with_template_codes(source), _with_template_codes(translation)
    lacking, added = differing_codes(template, translated.text, keep)
    # A translator may repeat a variable, or take one out of its backticks.
    added = [code for code in added if code not in source.text + template.text]
    if not source.markup:  # Its parser has marked its codes, so `$HOME` and `{1, 2}` are prose.
        is_kept = cached_scanner(None, tuple(keep)).is_kept
        lacking = [code for code in lacking if _TEMPLATE_CODE.match(code) or is_kept(code)]
        added = [code for code in added if code[:2] in ("{{", "{%", "<%", "<?") or is_kept(code)]
    return _describe(lacking, added)


def mdx_fault(source: str, text: str) -> str:
    """What MDX would take for code in a translated block, as it is written in the file."""
    found = _MDX_CODE.findall(text) if "{" in text or "<" in text else ()
    added = [code for code in found if code not in _MDX_CODE.findall(source)]
    return f"MDX would read {added[0]} as code. Escape it, or close it." if added else ""


def _pieces(message: Message) -> Iterator[tuple[str, Kind | None]]:
    """A message's prose and codes, in order. Prose has no kind."""
    for part in message.parts():
        if isinstance(part, str):
            yield part, None
        else:
            start, end, kind = message.codes[part]
            yield message.text[start:end], kind


def _with_template_codes(block: Message) -> Message:
    """A block's prose, with only those of its codes that a template engine runs."""
    parts: list[str | tuple[str, Kind]] = []
    for piece, kind in _pieces(block):
        if kind and _TEMPLATE_CODE.match(code := piece.strip()):
            parts.append((_REWORDED.sub("…", code), "placeholder"))
        else:
            parts.append(" " if kind else piece)
    return Message.join(parts, block.markup)


def _open_tags(text: str) -> dict[str, int]:
    """How many more times each element is opened than closed, where that is not zero."""
    depths = Counter[str]()
    for tag in _TAG.finditer(text):
        depths[tag["name"].lower()] += -1 if tag["end"] else 1
    return {name: depth for name, depth in depths.items() if depth and name not in VOID}


def changes(source: str, text: str, flags: Sequence[str]) -> Iterator[str]:
    """How a translation differs from its source in ways that may be meant, but are worth a look."""
    if "numbers" in flags:
        yield "Its figures differ from its source's."
    for name, pattern in _COPIED.items() if _HAS_COPIED.search(source + text) else ():
        before, after = ({"".join(each) for each in pattern.findall(t)} for t in (source, text))
        lacking = sorted(each for each in before - after if name != "code" or each not in text)
        added = sorted(after - before) if name == "link" else []
        if lacking or added:
            yield _describe(*([f"the {name} {each}" for each in side] for side in (lacking, added)))


def figure_flags(source: Message, text: str, rules: Rules) -> tuple[str, ...]:
    """The flag `numbers`, if a person's text has other figures. The lock keeps it, as this is slow."""
    if sorted(_DIGITS.findall(source.text)) == sorted(_DIGITS.findall(text)):
        return ()
    from ...text.checks.faults import changes_numbers

    is_changed = changes_numbers(source, text, rules.source_lang, rules.language or None)
    return ("numbers",) if is_changed else ()


def glossary_check(
    files: Sequence[StrPath], source_lang: str | None, language: str, encoding: str | None
) -> ViolatesGlossary:
    from ...generation.glossary.terms import resolve_glossary
    from ...text.segmenting.segmenter import Segmenter

    glossary = resolve_glossary(files, source_lang, language or None, encoding)
    segmenter = Segmenter(source_lang=source_lang)
    return lambda source, text: bool(glossary and glossary.faults(Message(source), text, segmenter))


def _describe(lacking: Sequence[str], added: Sequence[str]) -> str:
    sentences = {"It lacks": lacking, "Its source lacks": added}
    return " ".join(f"{start} {', '.join(codes)}." for start, codes in sentences.items() if codes)
