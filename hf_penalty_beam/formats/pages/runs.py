"""Group pieces into runs: the prose that is translated together, with its inline codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

from ...text.html_elements import BLOCKS, EMBEDDED, STYLES
from .pieces import Piece, has_words


class ProseRun(NamedTuple):
    """`body` is translated. The markup in `before` and `after` stays around it."""

    before: list[Piece]
    body: list[Piece]
    after: list[Piece]
    is_nested: bool  # Whether it lies inside a code of another run.
    # The end tag of a drop cap, which goes after the first letter.
    drop_cap_end: Piece | None = None


def find_runs(pieces: Sequence[Piece], split: bool = True) -> Iterator[ProseRun]:
    """A block-level tag ends a run or, if `split` is False, becomes a break inside it."""
    index = {piece: at for at, piece in enumerate(pieces)}
    count_prose = _range_counter(pieces, _is_prose)
    count_blocks = _range_counter(pieces, _is_block)
    ranges = [(0, len(pieces))]
    while ranges:
        at, end = ranges.pop()
        is_nested, run, paired = at > 0, list[Piece](), set[Piece | None]()
        while at < end:
            piece, last = pieces[at], at
            if piece.kind == "open" and piece.partner and not _is_block(piece):
                close = index[piece.partner]
                has_prose, has_blocks = count_prose(at, close), count_blocks(at, close)
                is_whole = piece.name in EMBEDDED or piece.name == "note" or not piece.translate
                if is_whole or not (has_prose or has_blocks):
                    piece, last = _placeholder(pieces[at : close + 1]), close
                    if has_prose:
                        ranges.append((at + 1, close))
                elif piece.is_markdown or not has_blocks:
                    paired |= {piece, piece.partner}
            if split and _is_block(piece):
                yield from _trimmed_run(run, is_nested)
                run = []
            elif _is_block(piece) or _is_fixed(piece, paired):
                run.append(replace(piece, kind="break"))
            else:
                run.append(piece)
            at = last + 1
        yield from _trimmed_run(run, is_nested)


def _is_prose(piece: Piece) -> bool:
    return piece.kind == "text" and piece.translate and has_words(piece.parsed_text)


def _is_block(piece: Piece) -> bool:
    return piece.name in BLOCKS


def _is_fixed(piece: Piece, paired: set[Piece | None]) -> bool:
    """Whether a piece must not move: an unpaired tag, or untranslatable text after such a tag."""
    if piece.kind in ("open", "close"):
        return piece not in paired
    return piece.kind == "text" and not piece.translate


def _range_counter(
    pieces: Sequence[Piece], test: Callable[[Piece], bool]
) -> Callable[[int, int], int]:
    """A function that counts, in constant time, the pieces in a range that pass `test`."""
    totals = [0, *accumulate(map(test, pieces))]
    return lambda start, end: totals[end] - totals[start]


def _placeholder(element: Sequence[Piece]) -> Piece:
    """One placeholder for a whole element."""
    is_word = element[0].name not in ("svg", "rt", "sup", "note") and any(map(_is_word, element))
    name = "a" if any(piece.name == "a" for piece in element) else ""
    return replace(_as_one_break(element), kind="placeholder", name=name, is_word=is_word)


def _is_word(piece: Piece) -> bool:
    if piece.kind == "text":
        return not piece.translate or any(map(str.isalnum, piece.parsed_text))
    return piece.kind == "placeholder" and piece.is_word


def _as_one_break(pieces: Sequence[Piece]) -> Piece:
    text, first = "".join(piece.parsed_text for piece in pieces), pieces[0]
    return Piece("break", first.start, pieces[-1].end, text, parent_block=first.parent_block)


def _trimmed_run(run: list[Piece], is_nested: bool) -> Iterator[ProseRun]:
    """Make a run of these pieces, if they hold prose, with the markup at both ends left out of its body."""
    if not any(map(_is_prose, run)):
        return
    first, last = 0, len(run) - 1
    while True:
        if _can_trim(run[first]):
            first += 1
        elif _can_trim(run[last]):
            last -= 1
        elif run[first].partner is run[last]:
            first, last = first + 1, last - 1
        else:
            break
    body, drop_cap_end = run[first : last + 1], None
    if _has_drop_cap(body):
        first, drop_cap_end, body = first + 1, body[2], [body[1], *body[3:]]
    body = list(_merge_layout(_split_menu(_pin_notes(body))))
    yield ProseRun(run[:first], body, run[last + 1 :], is_nested, drop_cap_end)


def _has_drop_cap(body: list[Piece]) -> bool:
    if [piece.kind for piece in body[:4]] != ["open", "text", "close", "text"]:
        return False
    initial, rest = body[1].parsed_text, body[3].parsed_text
    return len(initial) == 1 and initial.isupper() and rest[:1].isalpha()


def _can_trim(piece: Piece) -> bool:
    return piece.kind in ("space", "break") or (piece.kind == "placeholder" and not piece.is_word)


def _pin_notes(body: list[Piece]) -> list[Piece]:
    """Turn a footnote mark or an icon between two sentences into a break, so that it joins neither."""
    result = list(body)
    for at in range(1, len(body) - 2):
        before, piece, space, after = body[at - 1 : at + 3]
        is_aside = piece.kind == "placeholder" and not piece.is_word and space.kind == "space"
        ends_sentence = before.parsed_text.endswith((".", "!", "?"))
        if is_aside and ends_sentence and after.parsed_text[:1].isupper():
            result[at] = replace(piece, kind="break")
    return result


def _split_menu(body: list[Piece]) -> list[Piece]:
    """Put breaks between links that have no words between them, so each is translated alone."""
    result, gap, depth, previous = list[Piece](), list[Piece](), 0, None
    for piece in body:
        if depth == 0 and piece.kind != "open":
            if _is_prose(piece):
                return body
            gap.append(piece)
            continue
        if depth == 0:
            if previous and not {previous.name, piece.name} & STYLES:
                gap = [_as_one_break(gap or [Piece("break", piece.start, piece.start)])]
            result += gap
            gap, previous = [], piece
        depth += (piece.kind == "open") - (piece.kind == "close")
        result.append(piece)
    return result + gap


def _merge_layout(body: list[Piece]) -> Iterator[Piece]:
    """Merge each break with the white space around it, so that the source's line ends are kept."""
    for is_layout, group in groupby(body, lambda piece: piece.kind in ("space", "break")):
        pieces = list(group)
        if not is_layout:
            yield from pieces
        elif any(piece.kind == "break" for piece in pieces):
            yield _as_one_break(pieces)
        else:
            yield replace(_as_one_break(pieces), kind="space", parsed_text=" ")
