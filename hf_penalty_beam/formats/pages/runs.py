"""Group pieces into runs: the prose that is translated together, with its inline codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

from ...text.html_elements import BLOCKS, EMBEDDED, STYLES
from .pieces import Piece, has_words


class Run(NamedTuple):
    """`body` is to be translated. What stands before and after it keeps its place."""

    before: list[Piece]
    body: list[Piece]
    after: list[Piece]
    is_inner: bool  # Whether it lies inside a code of another run.
    initial_end: Piece | None = None  # The tag that closes a drop cap, after the first letter.


def find_runs(pieces: Sequence[Piece], split: bool = True) -> Iterator[Run]:
    """A block's tag ends a run or, without `split`, is a break in it."""
    index = {piece: at for at, piece in enumerate(pieces)}
    words = _counter(pieces, _is_prose)
    blocks = _counter(pieces, _is_block)
    ranges = [(0, len(pieces))]
    while ranges:
        at, end = ranges.pop()
        is_inner, run, paired = at > 0, list[Piece](), set[Piece | None]()
        while at < end:
            piece, last = pieces[at], at
            if piece.kind == "open" and piece.partner and not _is_block(piece):
                close = index[piece.partner]
                has_prose, has_blocks = words(at, close), blocks(at, close)
                is_whole = piece.name in EMBEDDED or piece.name == "note" or not piece.translate
                if is_whole or not (has_prose or has_blocks):
                    piece, last = _placeholder(pieces[at : close + 1]), close
                    ranges += [(at + 1, close)] if has_prose else []
                elif piece.is_markdown or not has_blocks:
                    paired |= {piece, piece.partner}
            if split and _is_block(piece):
                yield from _trimmed(run, is_inner)
                run = []
            elif _is_block(piece) or _is_fixed(piece, paired):
                run.append(replace(piece, kind="break"))
            else:
                run.append(piece)
            at = last + 1
        yield from _trimmed(run, is_inner)


def _is_prose(piece: Piece) -> bool:
    return piece.kind == "text" and piece.translate and has_words(piece.reading)


def _is_block(piece: Piece) -> bool:
    return piece.name in BLOCKS


def _is_fixed(piece: Piece, paired: set[Piece | None]) -> bool:
    """A tag that has lost its partner cannot move, nor can the text that such a tag protects."""
    if piece.kind in ("open", "close"):
        return piece not in paired
    return piece.kind == "text" and not piece.translate


def _counter(pieces: Sequence[Piece], test: Callable[[Piece], bool]) -> Callable[[int, int], int]:
    totals = [0, *accumulate(map(test, pieces))]
    return lambda start, end: totals[end] - totals[start]


def _placeholder(element: Sequence[Piece]) -> Piece:
    is_word = element[0].name not in ("svg", "rt", "sup", "note") and any(
        piece.is_word
        if piece.kind == "placeholder"
        else piece.kind == "text" and (not piece.translate or any(map(str.isalnum, piece.reading)))
        for piece in element
    )
    name = "a" if any(piece.name == "a" for piece in element) else ""
    return replace(_joined(element), kind="placeholder", name=name, is_word=is_word)


def _joined(pieces: Sequence[Piece]) -> Piece:
    reading = "".join(piece.reading for piece in pieces)
    return Piece("break", pieces[0].start, pieces[-1].end, reading)


def _trimmed(run: list[Piece], is_inner: bool) -> Iterator[Run]:
    if not any(map(_is_prose, run)):
        return
    first, last = 0, len(run) - 1
    while True:
        if _is_margin(run[first]):
            first += 1
        elif _is_margin(run[last]):
            last -= 1
        elif run[first].partner is run[last]:
            first, last = first + 1, last - 1
        else:
            break
    body, initial_end = run[first : last + 1], None
    if _has_drop_cap(body):
        first, initial_end, body = first + 1, body[2], [body[1], *body[3:]]
    yield Run(
        run[:first],
        list(_with_layout(_menu(_with_notes_fixed(body)))),
        run[last + 1 :],
        is_inner,
        initial_end,
    )


def _has_drop_cap(body: list[Piece]) -> bool:
    if [piece.kind for piece in body[:4]] != ["open", "text", "close", "text"]:
        return False
    return len(body[1].reading) == 1 and body[1].reading.isupper() and body[3].reading[:1].isalpha()


def _is_margin(piece: Piece) -> bool:
    return piece.kind in ("space", "break") or (piece.kind == "placeholder" and not piece.is_word)


def _with_notes_fixed(body: list[Piece]) -> list[Piece]:
    """A footnote's mark or an icon between two sentences belongs to neither."""
    result = list(body)
    for at in range(1, len(body) - 2):
        before, piece, space, after = body[at - 1 : at + 3]
        is_aside = piece.kind == "placeholder" and not piece.is_word and space.kind == "space"
        if is_aside and before.reading.endswith((".", "!", "?")) and after.reading[:1].isupper():
            result[at] = replace(piece, kind="break")
    return result


def _menu(body: list[Piece]) -> list[Piece]:
    """Links with no words between them are no sentence, so each is translated alone."""
    result, gap, depth, previous = list[Piece](), list[Piece](), 0, None
    for piece in body:
        if depth == 0 and piece.kind != "open":
            if _is_prose(piece):
                return body
            gap.append(piece)
            continue
        if depth == 0:
            if previous and not {previous.name, piece.name} & STYLES:
                gap = [_joined(gap or [Piece("break", piece.start, piece.start)])]
            result += gap
            gap, previous = [], piece
        depth += (piece.kind == "open") - (piece.kind == "close")
        result.append(piece)
    return result + gap


def _with_layout(body: list[Piece]) -> Iterator[Piece]:
    """A break takes in the white space around it, so that lines end where they did."""
    for is_layout, group in groupby(body, lambda piece: piece.kind in ("space", "break")):
        pieces = list(group)
        if not is_layout:
            yield from pieces
        elif any(piece.kind == "break" for piece in pieces):
            yield _joined(pieces)
        else:
            yield replace(_joined(pieces), kind="space", reading=" ")
