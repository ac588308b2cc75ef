"""Cut a translation into shares, where a reader would pause."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import regex

from ...text.restoring.projection import Span, split_words

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー々"
# Not a no-break space, nor one in `1 000`, `« oui »` or `5 €`.
_SPACE = regex.compile(
    r"(?<![\p{Ps}¿¡«])(?!(?<=\d) (?:\d{3}\b|\p{Sc})) (?![\p{Pe}\p{Pd}\p{Term}»”…%])"
)
_UNSPACED = regex.compile(
    rf"(?<=[，。、；：！？）》」』]|[{_CJK}][,;:!?”…]+)(?=[\w\p{{Ps}}“‘])|(?<=[{_CJK}])(?=[“（《「『])"
    r"|(?<=\p{Hiragana})(?<![おご])(?=[\p{Han}\p{Katakana}])"  # After a particle or an ending.
)
_HAN = regex.compile(r"\p{Han}+")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_PARTICLES = ("的", "地", "得", "了", "着", "过", "吗", "呢", "吧", "啊", "们", "嗎", "們", "過")
_MIXED = regex.compile(rf"(?<=[{_CJK}])(?=\p{{Latin}})|(?<=\p{{Latin}})(?=\p{{Han}})")
_PAUSE = regex.compile(r"[\p{Terminal_Punctuation}…—][\p{Pe}\p{Pf}\"]* *$")
_REACH = 0.45  # How far a cut goes for punctuation, as a part of the shorter share beside it.


def cuts(text: str) -> list[int]:
    """Where a new line may begin."""
    found = {match.end() for each in (_SPACE, _UNSPACED, _MIXED) for match in each.finditer(text)}
    for run in _HAN.finditer(text) if not _KANA.search(text) else ():
        starts = (
            run.start() + start
            for start, end in split_words(run[0])[1:]
            if run[0][start:end] not in _PARTICLES
        )
        found.update(starts)
    return sorted(found - {0, len(text)})


def share(text: str, span: Span, places: list[int], weights: Sequence[int]) -> list[Span]:
    """`span`, cut in proportion to `weights`. With too few places to cut, there are fewer shares."""
    start, end = span
    places = places[bisect_left(places, start + 1) : bisect_left(places, end)]
    weights, chosen, low = weights[: len(places) + 1], [start], 0
    for index in range(len(weights) - 1):
        unit = (end - chosen[-1]) / sum(weights[index:])
        ideal = chosen[-1] + unit * weights[index]
        reach = _REACH * unit * min(weights[index : index + 2])
        # Leave a place for each later cut.
        options = range(low, len(places) - (len(weights) - 2 - index))
        costs = [abs(places[at] - ideal) - reach * _is_pause(text, places[at]) for at in options]
        low = options[costs.index(min(costs))] + 1
        chosen.append(places[low - 1])
    return list(pairwise([*chosen, end]))


def _is_pause(text: str, at: int) -> bool:
    return bool(_PAUSE.search(text, max(0, at - 4), at))
