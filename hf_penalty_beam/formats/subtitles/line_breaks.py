"""Divide a translation among lines and cues, breaking it where a reader would pause."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import regex

from ...text.restoring.projection import Span, split_words

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー々"
# A space where a line may break: not a no-break space, nor one in `1 000`, `« oui »` or `5 €`.
_BREAK_AT_SPACE = regex.compile(
    r"(?<![\p{Ps}¿¡«])(?!(?<=\d) (?:\d{3}\b|\p{Sc})) (?![\p{Pe}\p{Pd}\p{Term}»”…%])"
)
_BREAK_IN_CJK = regex.compile(
    rf"(?<=[，。、；：！？）》」』]|[{_CJK}][,;:!?”…]+)(?=[\w\p{{Ps}}“‘])|(?<=[{_CJK}])(?=[“（《「『])"
    r"|(?<=\p{Hiragana})(?<![おご])(?=[\p{Han}\p{Katakana}])"  # After a particle or an ending.
)
_HAN = regex.compile(r"\p{Han}+")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_PARTICLES = ("的", "地", "得", "了", "着", "过", "吗", "呢", "吧", "啊", "们", "嗎", "們", "過")
_BREAK_BETWEEN_SCRIPTS = regex.compile(
    rf"(?<=[{_CJK}])(?=\p{{Latin}})|(?<=\p{{Latin}})(?=\p{{Han}})"
)
_PAUSE = regex.compile(r"[\p{Terminal_Punctuation}…—][\p{Pe}\p{Pf}\"]* *$")
# How far a break may move to reach punctuation, as a fraction of the shorter part beside it.
_PAUSE_REACH = 0.45


def break_points(text: str) -> list[int]:
    """The offsets at which a new line may begin."""
    patterns = _BREAK_AT_SPACE, _BREAK_IN_CJK, _BREAK_BETWEEN_SCRIPTS
    found = {match.end() for pattern in patterns for match in pattern.finditer(text)}
    for run in _HAN.finditer(text) if not _KANA.search(text) else ():
        for start, end in split_words(run[0])[1:]:
            if run[0][start:end] not in _PARTICLES:
                found.add(run.start() + start)
    return sorted(found - {0, len(text)})


def split_in_proportion(
    text: str, span: Span, breaks: list[int], weights: Sequence[int]
) -> list[Span]:
    """Split `span` at `breaks` in proportion to `weights`. Too few breaks give fewer parts."""
    start, end = span
    breaks = breaks[bisect_left(breaks, start + 1) : bisect_left(breaks, end)]
    weights, chosen, low = weights[: len(breaks) + 1], [start], 0
    for index in range(len(weights) - 1):
        unit = (end - chosen[-1]) / sum(weights[index:])
        ideal = chosen[-1] + unit * weights[index]
        reach = _PAUSE_REACH * unit * min(weights[index : index + 2])
        # Leave a break point for each later part.
        options = range(low, len(breaks) - (len(weights) - 2 - index))
        costs = [
            abs(breaks[at] - ideal) - (reach if _is_pause(text, breaks[at]) else 0)
            for at in options
        ]
        low = options[costs.index(min(costs))] + 1
        chosen.append(breaks[low - 1])
    return list(pairwise([*chosen, end]))


def _is_pause(text: str, at: int) -> bool:
    return bool(_PAUSE.search(text, max(0, at - 4), at))
