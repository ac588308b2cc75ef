"""What is wrong with a project's translation: *faults* break a build or an app, and *changes* do not."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...formats.document import Unit
from ...formats.format_strings import PRINTF_ARGUMENT
from ...text.checks.codes import are_swapped, differing_codes
from ...text.html_elements import VOID
from ...text.message import Kind, Message
from ...utils.errors import PenaltyBeamError

_TAG = re.compile(r"<(?P<end>/?)(?P<name>[A-Za-z][\w.:-]*+)(?:\s[^<>]*+)?(?<!/)>(?!`)")
_SPHINX_TARGET = re.compile(r"<[^<>`%{]++>(?=`)")  # A translator adds one to give a link a title.
# Tags that only style a text, or that mark it for translators, as Android's `<xliff:g>` does.
_OPTIONAL_TAG = re.compile(r"</?(?:[biu]|em|strong|\w+:g\b[^<>]*+)>")
# A parser's codes that a person may write in another way: links, and Sphinx's markup.
_FLEXIBLE_CODE = re.compile(r"</?a\b|[*`:]|https?:")
# In a page, only what a template engine runs can break the build. `{.wide}` and `{\an8}` are styles.
_TEMPLATE_CODE = re.compile(r"\{(?![ .:#/\\]|\w+=)|<[%?]")
_TEMPLATE_WITH_PROSE = re.compile(r"\{[{%]\W*\w.*[\"']")
# What a translation should have as its source has it.
_COPIED = {
    "link": re.compile(
        r"""(?:\]\(<?|\b(?:href|src)=\\?["'])([^\s"'()<>\\]++)|(https?://[!#-&*-;=?-Z_a-z~]*[\w/])""",
        re.ASCII,
    ),
    "code": re.compile(r"`([^`]++)`|<code>([^<]++)</code>"),
    "tag": re.compile(r"<(?!(?:a|i|em|img|code|w?br|\w+:g)\b)([A-Za-z][\w.-]*+)[\s/>]"),
}
_DIGITS = re.compile(r"\d++(?:[.,]\d++)*+")
_CONFLICT = re.compile(r"(?m)^<{7}(?: .*)?\r?$")


def check_no_conflict(text: str, name: str) -> None:
    """Refuse a file that has the markers of an unresolved merge."""
    if "<<<<<<<" in text and (found := _CONFLICT.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise PenaltyBeamError(f"{name}, line {line}: a merge conflict begins. Resolve it.")


def unit_fault(unit: Unit, keep: Sequence[str]) -> str:
    """What is wrong with a key's placeholders and tags, or "". Other faults are in `unit.fault`."""
    source, text = unit.messages[-1], unit.text or ""
    ignored = [_SPHINX_TARGET]
    if unit.has_arguments:
        ignored.append(PRINTF_ARGUMENT)
    elif are_swapped(source.text, text):
        return "Its placeholders take their values in order, and have changed places."
    if _open_tags(source.text) == _open_tags(text):
        ignored.append(_OPTIONAL_TAG)

    def comparable(piece: str) -> str:
        for pattern in ignored:
            piece = pattern.sub("…", piece)
        return piece

    parts = [
        (piece, kind)
        if kind and comparable(piece) == piece and not _FLEXIBLE_CODE.match(piece)
        else comparable(piece)
        for piece, kind in _pieces(source)
    ]
    optional = unit.count_variable.replace(" ", "")  # `{{ count }}` is reported as `{{count}}`.
    lacking, added = (
        [code for code in differing if code.replace(" ", "") != optional]
        for differing in differing_codes(Message.join(parts, source.markup), comparable(text), keep)
    )
    return _describe(lacking, added)


def block_fault(source: Message, translation: Message, keep: Sequence[str]) -> str:
    """The same for a block of a page, where a person may add, change and leave out markup."""
    before, after = (
        _open_tags("".join(piece for piece, kind in _pieces(block) if kind and piece[0] == "<"))
        for block in (source, translation)
    )
    if unpaired := before.items() ^ after.items():
        return "Its <{0}> and </{0}> do not pair up.".format(*min(unpaired))
    template, translated = _with_template_codes(source), _with_template_codes(translation)
    lacking, added = differing_codes(template, translated.text, keep)
    whole = {piece for piece, kind in _pieces(translated) if kind}  # A person may add a variable.
    return _describe(lacking, [code for code in added if code not in whole])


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
        if kind and _TEMPLATE_CODE.match(piece):
            parts.append(
                ("{% a tag %}" if _TEMPLATE_WITH_PROSE.match(piece) else piece, "placeholder")
            )
        else:
            parts.append(" " if kind else piece)
    return Message.join(parts, block.markup)


def _open_tags(text: str) -> dict[str, int]:
    """How many more times each element is opened than closed, where that is not zero."""
    depths = Counter[str]()
    for tag in _TAG.finditer(text):
        depths[tag["name"].lower()] += -1 if tag["end"] else 1
    return {name: depth for name, depth in depths.items() if depth and name not in VOID}


def changes(source: str, text: str, source_lang: str | None, target_lang: str) -> Iterator[str]:
    """How a translation differs from its source in ways that may be meant, but are worth a look."""
    for name, pattern in _COPIED.items():
        before, after = (
            {each[each.lastindex or 0] for each in pattern.finditer(t)} for t in (source, text)
        )
        lacking = sorted(each for each in before - after if name != "code" or each not in text)
        added = sorted(after - before) if name == "link" else []
        if lacking or added:
            yield _describe(*([f"the {name} {each}" for each in side] for side in (lacking, added)))
    if sorted(_DIGITS.findall(source)) != sorted(_DIGITS.findall(text)):
        from ...text.checks.faults import changes_numbers  # Slow to import, and seldom needed.

        if changes_numbers(Message(source), text, source_lang, target_lang or None):
            yield "Its figures differ from its source's."


def _describe(lacking: Sequence[str], added: Sequence[str]) -> str:
    sentences = {"It lacks": lacking, "Its source lacks": added}
    return " ".join(f"{start} {', '.join(codes)}." for start, codes in sentences.items() if codes)
