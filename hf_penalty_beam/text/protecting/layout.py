"""Find line breaks, list markers and separators, and tell a wrapped sentence from separate lines."""

from collections.abc import Iterator

import regex

from ...utils.languages import UNSPACED
from ..lexicon import Lexicon
from ..marks import BLANK, WALL, Mark, PatternFinder, mark_of

_NEWLINE = r"\r\n|[\r\n]|(?:\\r)?\\\\?[nN]|<[bB][rR] *+/?>"
breaks = PatternFinder(r"(?<! ) *+[\t\r\n]\s*+", "break")  # Every tab and line end.
_GAP = regex.compile(rf"(?<! )(?: *+(?:{_NEWLINE}|\t|\\[rt]))++ *+")
_ONE_NEWLINE = regex.compile(rf" ?(?:{_NEWLINE}) *+")
_ESCAPES = r"(?:(?:\\[nrt])++|<br */?>)"
# An escape that the text mentions, as in `ends with "\n".`, is no line break.
_MENTIONED_ESCAPE = regex.compile(
    rf"""(?:(?<=['"‘“(])| ){_ESCAPES}(?=['"’”)]\W|['"’”)]$|[,.])| (?:\\[nrt])++ (?=\p{{Ll}})"""
)
_MARKER = (
    r"(?:#{1,6}|>++|[-*+•◦‣·–—]|\[[ xX]\]|\d{1,3}(?:\.\d{1,3}){0,5}[.)]"
    r"|\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|(?:[a-z]|[ivx]{2,4})\."
    r"|(?:[A-Z]|[IVX]{2,4})\.(?= \p{Lu}))"
)
# The second alternative is the dash that starts a line of dialogue.
_LINE_MARKERS = regex.compile(
    rf"(?:(?<=^|[\r\n\1]|\\[nN])[ \t]*+(?:{_MARKER}[ \t]++)++)"
    rf"|(?<=^|[\r\n\1]|\\[nN])-(?=\p{{Lu}}\p{{Ll}}|I[ '’]|[{UNSPACED}])"
)
# A text with a marker past its start has several lines, a `1.` or an `a)`.
_MARKER_HINT = regex.compile(r"[\r\n\1\\]|[.)] (?<=[1a]..)")
_ITEM = regex.compile(r"(?<!\S)\(?(\d\d?|[a-z])[.)] ++(?=(\p{Lu})?)")
_STOPS = ".!?:…。！？："
_SENTENCE_END = regex.compile(rf"(?r)[{_STOPS}][\p{{Pe}}\p{{Pf}}\"'*_]*+")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_WORD = regex.compile(r"\p{L}{2}")
_FIRST_WORD = regex.compile(r"(\w*+)( Sie\b)?")  # `Klicken Sie` is an imperative, not a noun.
# What separates plural forms in Vue, Laravel and Polyglot, and the filters of a file dialog.
_SEPARATOR = regex.compile(
    r"""(?:\([^()\s]*+\)|\[[^\[\]\s]*+\]|['"‘“]\|++['"’”]"""
    r"|(?<=[^\s|] )\|(?! )(?:(?!\p{L}{2})[^|\n])++(?<! )\|(?![\w|])"  # An absolute value.
    r")(*SKIP)(*FAIL)|\|++|;;"
)
_TABLE_ROW = regex.compile(r"(?m)^ *+\|.*+")
_KEYWORD = r"[\p{L}\p{M}\d]++(?:[ '’.-][\p{L}\p{M}\d]++){0,3}+"
_KEYWORD_LIST = regex.compile(
    rf"(?:{_KEYWORD}(?P<gap>;))++(?:(?<=;.+){_KEYWORD})?|(?:{_KEYWORD}(?P<gap>,(?!\d))){{2,}}+{_KEYWORD}"
)
_BETWEEN_LABELS = regex.compile(r"(?<=\S )[>›»→•·](?= [^\s\p{Ll}\d])")
# The counts to which a plural form applies: `{0}`, `[2,*]`, `]1,Inf[`, `one:`.
_COUNTS = regex.compile(
    r"(?:^|(?<=\|)) *+([a-z_]++:(?= )|\{\d++(?:,\d++)*+\}|[\[\]]-?[\w*]++, ?\+?[\w*]++[\[\]])"
)
_FULL_LINE = 60  # In characters. A line this long was probably wrapped at a margin.


def list_markers(text: str) -> Iterator[Mark]:
    if not (_LINE_MARKERS.match(text) or _MARKER_HINT.search(text)):
        return
    yield from (mark_of(match, "break") for match in _LINE_MARKERS.finditer(text))
    # Within a line, numbers are a list only if they count from the first.
    run: list[regex.Match[str]] = []
    for item in _ITEM.finditer(text):
        before = text[max(0, item.start() - 2) : item.start()].strip()
        if item[1] in ("1", "a") and before in ("", ":", ".", "!", "?"):
            run = [item]
        elif run and item[1] == _next_label(run[-1][1]) and (item[2] or before in ("", *".;,")):
            run.append(item)
            yield from (mark_of(one, "break") for one in run[-2:])


def _next_label(label: str) -> str:
    return str(int(label) + 1) if label.isdecimal() else chr(ord(label) + 1)


def plural_counts(text: str) -> Iterator[Mark]:
    """Mark the count before each plural form. The same `{0}` before every form is a variable."""
    found = list(_COUNTS.finditer(text))
    if len({match[1] for match in found}) > 1 or (found and found[0][1][0] in "[]"):
        yield from (Mark(match.start(1), match.end(1), "break") for match in found)


def separators(text: str) -> Iterator[Mark]:
    """`|` and `;;` separate texts, except within a sentence: `The | operator joins sets.`"""
    is_sentence = _SENTENCE_END.match(text.rstrip())
    in_tables = {at for row in _TABLE_ROW.finditer(text) for at in range(*row.span())}
    for match in _SEPARATOR.finditer(text):
        start, end = match.span()
        follows_stop = _SENTENCE_END.match(text[max(0, start - 3) : start].rstrip())
        is_in_sentence = (
            is_sentence and not follows_stop and text[end : end + 2].strip()[:1].islower()
        )
        if not is_in_sentence or start in in_tables:
            yield mark_of(match, "break")
    if not is_sentence and "«" not in text:  # `Settings > General`
        yield from (mark_of(match, "break") for match in _BETWEEN_LABELS.finditer(text))


def keyword_list(text: str) -> Iterator[Mark]:
    """Mark the separators of a message such as `image;picture;photo;`, which a program splits."""
    if ", " not in text and (match := _KEYWORD_LIST.fullmatch(text)):
        yield from (Mark(start, end, "break") for start, end in match.spans("gap"))


def breaks_and_wraps(text: str, lexicon: Lexicon) -> Iterator[Mark]:
    """Mark tabs and line ends, escaped or not. A line end within a sentence counts as a space."""
    gaps = []
    for gap in _GAP.finditer(text):
        if mentioned := _MENTIONED_ESCAPE.match(text, gap.start()):
            start = gap.start() + gap[0].startswith(" ")
            yield Mark(start, start + len(mentioned[0].strip()))
        else:
            gaps.append(gap)
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    lines = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    ends_later = False  # Whether the following lines, once joined, contain the end of a sentence.
    for gap, line, following in reversed(list(zip(gaps, lines, lines[1:], strict=False))):
        ends_later = ends_later or any(stop in following for stop in _STOPS)
        is_single = bool(_ONE_NEWLINE.fullmatch(gap[0]))
        wraps = is_single and _continues(line, following, ends_later, lexicon)
        ends_later = ends_later and wraps
        yield mark_of(gap, "space" if wraps else "break")


def _continues(line: str, following: str, ends_later: bool, lexicon: Lexicon) -> bool:
    """Whether the sentence in `line` continues in `following`."""
    line, bare = line.rpartition(WALL)[2], following.lstrip(BLANK + "*_[(\"'“„")
    if not line.strip(BLANK + " ") or bare[:1] in ("", WALL):
        return False
    if "=" in line + following and not (_WORD.search(line) and _WORD.search(following)):
        return False  # An equation on a line of its own.
    first, words = bare[0], _count_words(line)
    is_unfinished = line.endswith(tuple(",，、")) or line.split()[-1] in lexicon.connectives
    is_unfinished |= line.endswith(".") and line.split()[-1].lower() in lexicon.connectives
    if is_unfinished and (ends_later or first.islower()):
        return words > (3 if line.endswith(",") else 1) or first.islower()
    if _SENTENCE_END.match(line.rstrip(BLANK)):
        return False
    if first.islower():
        return ends_later or (words > 2 and _count_words(following) > 1)
    # A capital may just mark a German noun, and some scripts have no capitals.
    word, imperative = _FIRST_WORD.match(bare).groups()
    if lexicon.opens_sentence(word) and word != "I":
        return False
    is_noun = lexicon.capitalises_nouns and not imperative
    may_continue = first.isalpha() and (is_noun or not first.isupper()) and words > 2
    return ends_later and (may_continue or len(line.encode(errors="replace")) >= _FULL_LINE)


def _count_words(text: str) -> int:
    """Where a script has no spaces, two characters count as one."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) // 2)
