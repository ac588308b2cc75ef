"""Let a user's rescorer choose among the whole translations of all checkpoints."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from ...generation.search.hypothesis import Features, Hypothesis
from ...text.message import Message
from ...translation.check import Check
from ...translation.nbest import NBest
from ...translation.rescoring import CANDIDATES, Rescorer, rescore


class Candidates:
    """Each line's translations that have no fault, as the checkpoints give them, oldest first."""

    def __init__(self, sources: Sequence[str]) -> None:
        self.sources = sources
        self._found: list[list[list[str]]] = [[] for _ in sources]

    def gather(self, lines: Iterable[NBest], check: Check) -> Iterator[NBest]:
        """Pass one checkpoint's lines on."""
        for line, found in zip(lines, self._found, strict=True):
            found.insert(0, [one.text() for one in line.choices(CANDIDATES) if not check(one)])
            yield line

    def choose(self, rescorer: Rescorer, otherwise: Sequence[str]) -> list[str]:
        """`otherwise` has the choices that win a tie, and that stand where every candidate is at fault."""
        lines = []
        for source, found, own in zip(self.sources, self._found, otherwise, strict=True):
            # Every checkpoint's best comes before any second best, as the rescorer reads only so many.
            texts = dict.fromkeys(filter(None, chain(*zip_longest(*found)))) or [own]
            ranked = sorted(texts, key=lambda text: text != own)
            some = [Hypothesis(0, Features(0, 1), message=Message(text)) for text in ranked]
            lines.append(NBest(Message(source), [some], False))
        return [line.text() for line in rescore(lines, rescorer, lambda _: ())]
