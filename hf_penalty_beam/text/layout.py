"""Find line breaks and list markers, and tell a wrapped sentence from separate lines."""

from collections.abc import Iterator

import regex

from .marks import BLANK, WALL, Mark, mark_of

_NEWLINE = r"\r\n|[\r\n]|(?:\\r)?\\\\?[nN]|<[bB][rR] *+/?>"
_REAL_GAP = regex.compile(r"(?<! ) *+[\t\r\n]\s*+")
_GAP = regex.compile(rf"(?<! )(?: *+(?:{_NEWLINE}|\t|\\[rt]))++ *+")
_ONE_NEWLINE = regex.compile(rf" ?(?:{_NEWLINE}) *+")
_ESCAPES = r"(?:(?:\\[nrt])++|<br */?>)"
_SPOKEN_OF = regex.compile(
    rf"""(?:(?<=['"‘“(])| ){_ESCAPES}(?=['"’”)]\W|['"’”)]$|[,.])| (?:\\[nrt])++ (?=\p{{Ll}})"""
)
_MARKER = (
    r"(?:#{1,6}|>++|[-*+•◦‣·–—]|\[[ xX]\]|\d{1,3}(?:\.\d{1,3}){0,5}[.)]"
    r"|\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|(?:[a-z]|[ivx]{2,4})\."
    r"|(?:[A-Z]|[IVX]{2,4})\.(?= \p{Lu}))"
)
# The last is a dash of dialogue.
_LINE_MARKERS = regex.compile(
    rf"(?:(?<=^|[\r\n\1]|\\[nN])[ \t]*+(?:{_MARKER}[ \t]++)++)"
    r"|(?<=^|[\r\n\1]|\\[nN])-(?=\p{Lu}\p{Ll}|I[ '’])"
)
_ITEM = regex.compile(r"(?<!\S)\(?(\d\d?|[a-z])[.)] ++(?=(\p{Lu})?)")
_TABLE_ROW = regex.compile(r"(?m)^ *+\|.*\| *+$")
_STOPS = ".!?:…。！？："
_ENDED = regex.compile(rf"(?r)[{_STOPS}][\p{{Pe}}\p{{Pf}}\"'*_]*+")
# No English sentence ends with one of these.
_UNFINISHED = regex.compile(
    r"(?r)(?:[,，、]|\b(?:an?|the|of|to|and|or|but|with|from|for|by|at|in|that|than|is|are|was|were"
    r"|if|when|because|your|my|our|their|Mrs?\.|Dr\.))"
)
_FULL_LINE = 60  # Characters. A line this long was most likely ended by the margin.


def list_markers(text: str) -> Iterator[Mark]:
    yield from (mark_of(match, "break") for match in _LINE_MARKERS.finditer(text))
    for row in _TABLE_ROW.finditer(text):
        yield from (Mark(at, at + 1, "break") for at in range(*row.span()) if text[at] == "|")
    # Within a line, numbers are a list only if they count from the first.
    run: list[regex.Match[str]] = []
    for item in _ITEM.finditer(text):
        before = text[max(0, item.start() - 2) : item.start()].strip()
        if item[1] in ("1", "a") and before in ("", ":", ".", "!", "?"):
            run = [item]
        elif run and item[1] == _after(run[-1][1]) and (item[2] or before in ("", ".", ";", ",")):
            run.append(item)
            yield from (mark_of(one, "break") for one in run[-2:])


def _after(label: str) -> str:
    return str(int(label) + 1) if label.isdecimal() else chr(ord(label) + 1)


def breaks(text: str) -> Iterator[Mark]:
    """Tabs and line ends, each of which parts two segments."""
    return (mark_of(match, "break") for match in _REAL_GAP.finditer(text))


def breaks_and_wraps(text: str) -> Iterator[Mark]:
    """Tabs and line ends, escaped or not. A line end in the middle of a sentence is a space."""
    gaps = []
    for gap in _GAP.finditer(text):
        if spoken_of := _SPOKEN_OF.match(text, gap.start()):
            start = gap.start() + gap[0].startswith(" ")
            yield Mark(start, start + len(spoken_of[0].strip()))
        else:
            gaps.append(gap)
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    lines = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    ends_later = False  # Whether the lines that are joined to the next one end as a sentence does.
    for gap, line, following in reversed(list(zip(gaps, lines, lines[1:], strict=False))):
        ends_later = ends_later or any(stop in following for stop in _STOPS)
        wraps = bool(_ONE_NEWLINE.fullmatch(gap[0])) and _runs_on(line, following, ends_later)
        ends_later = ends_later and wraps
        yield mark_of(gap, "space" if wraps else "break")


def _runs_on(line: str, following: str, ends_later: bool) -> bool:
    line, first = line.rpartition(WALL)[2], following.lstrip(BLANK + "*_[(\"'“")[:1]
    if not line.strip(BLANK + " ") or not first or first == WALL:
        return False
    if _UNFINISHED.match(line) and (ends_later or first.islower()):
        return len(line.split()) > (3 if line.endswith(",") else 1) or first.islower()
    if _ENDED.match(line.rstrip(BLANK)):
        return False
    if first.islower():
        return ends_later or (len(line.split()) > 2 and len(following.split()) > 1)
    return ends_later and len(line.encode(errors="replace")) >= _FULL_LINE
