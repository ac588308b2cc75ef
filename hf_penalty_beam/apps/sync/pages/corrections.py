"""Write a reviewer's text so that it means, in its place in a page, what it says."""

import io
import re
from collections.abc import Callable, Iterator

from ....formats.pages.anchors import trailing_anchors
from ....text.translation import Translation
from ....utils.errors import PenaltyBeamError
from ..entries import FramedText, LockEntry
from ..plan import is_heading, is_plain_value
from ..targets import Target
from .entry_lists import join_targets
from .parts import ParsedPage, can_join, join_parts, untranslated

Parser = Callable[[str], ParsedPage]

# Each pattern first matches what must not be escaped: code, tags, and what is escaped already.
_SKIPPED = r"(`[^`]+`|\\.|</?[A-Za-z][^<>]*>|<!--.*?-->|&#?\w+;)"
_ATTRIBUTE = re.compile(r'(?<=\s)((?:alt|title)=")(.*?)(?="(?:\s+[\w-]+=|\s*/?>))')
_BLOCK_START = re.compile(r"(?m)^(\d*)([^\w\s])")
_ESCAPES = {"<": "&lt;", "&": "&amp;", "|": "\\|", "{": "\\{", "}": "\\}"}


def fit_correction(
    target: Target, entries: list[LockEntry], entry: LockEntry, text: str, parse: Parser
) -> FramedText | None:
    """The first way to write `text` that leaves the rest of the page as it reads now."""
    frame, at = entry.target or entry.source, entries.index(entry)
    if not (frame and text.strip()):
        return None
    before, after = join_targets(entries[:at]), join_targets(entries[at + 1 :])
    page = parse(before + frame.full_text + after)
    start = len(before + frame.blank_lines + frame.prefix)
    first, last = (page.index_at(offset) for offset in (start, start + len(frame.body) - 1))
    if is_plain_value(target, entry.key):
        return _as_value(page, first, text.strip(), parse)
    if not entry.key:
        return frame._replace(body=text) if "\n" not in text else None
    for body in _spellings(target, entry, frame, text.strip()):
        try:
            new = parse(before + frame._replace(body=body).full_text + after).parts
        except PenaltyBeamError:
            continue
        span = range(first, len(new) - (len(page.parts) - 1 - last))
        others = [*page.parts[:first], *page.parts[last + 1 :]]
        is_alone = [p[:2] for p in others] == [p[:2] for p in (*new[:first], *new[span.stop :])]
        if span and is_alone and can_join(new, span):
            written = join_parts(new[first : span.stop])
            if written.identity[0] == page.parts[first].identity[0] and written.text.body == body:
                return written.text
    return None


def _spellings(target: Target, entry: LockEntry, frame: FramedText, text: str) -> Iterator[str]:
    """The text with its markup, and with ever more escapes."""
    special = {"html": "<&", "mdx": "<", "markdown": ""}.get(target.format)
    if special is None:  # The format has no escapes.
        yield from (text, re.sub(r"\n\s*\n", "\n", text), " ".join(text.split()))
        return
    anchor = trailing_anchors(text) or trailing_anchors(frame.body)  # So that links still work.
    anchor = anchor if is_heading(target, entry) else ""
    text = text.removesuffix(anchor)
    if entry.key == "cell":
        special += "|"
    if target.format == "mdx" and entry.source and "{" not in entry.source.message_text:
        special += "{}"
    text = _ATTRIBUTE.sub(lambda found: found[1] + found[2].replace('"', "&quot;"), text)
    if special:
        skipped = _SKIPPED.replace("`[^`]+`|", "") if entry.key == "cell" else _SKIPPED
        text = re.sub(f"{skipped}|[{special}]", lambda found: found[1] or _ESCAPES[found[0]], text)
    one_line = " ".join(text.split())
    if frame.prefix and "\n" not in frame.body:  # A second line would leave the list or the quote.
        text = one_line
    escaped = _BLOCK_START.sub(r"\1\\\2", one_line), one_line.replace("#", "\\#")
    yield from (each + anchor for each in (text, one_line, *escaped))


def _as_value(page: ParsedPage, index: int, text: str, parse: Parser) -> FramedText | None:
    """Let the page's own writer quote and escape the value."""
    block = page.parts[index].block
    from ....translation.memory.adapting import as_message  # Slow to import.

    if not (block and (message := as_message(text, block.message))):
        return None
    results = [untranslated(each) for each in page.messages]
    results[block.message_indices[0]] = Translation("", message.text, None, (), message.codes)
    page.document.write(iter(results), out := io.StringIO(newline=""), None)
    parts = parse(out.getvalue()).parts
    is_same = [part.kind for part in parts] == [part.kind for part in page.parts]
    return parts[index].text if is_same else None
