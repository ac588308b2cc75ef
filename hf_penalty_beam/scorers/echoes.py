"""Repeats that show only when a line's sentences are read together."""

from collections import Counter
from collections.abc import Sequence

from pydantic.dataclasses import dataclass

from ..base.settings import STRICT, Weight
from ..metrics.faults import WORD, grams, repeats

# A sentence's candidates: each one's text and its score in nats, the best first.
Options = Sequence[tuple[str, float]]

_FREE = 2
# Past this many, a repeat is the source's doing or the model's firm choice, and costs no more.
_MOST_CHARGED = 3


@dataclass(frozen=True, config=STRICT)
class Echoes:
    """A line pays `weight · min(3, max(0, R - 2 - 2·S))`, and takes the best candidates after that.

    `R` counts its repeated 4-grams, and `S` the source's repeated 5-grams. So among translations
    that are about as likely, one that does not say a phrase again wins. With `search_again`, a line
    that still looks looped gets a second search, with three times the beams.
    """

    weight: Weight = 1.5
    search_again: bool = False

    def excess(self, source: str, texts: Sequence[str]) -> int:
        """How many of the repeats in a line's `texts` are charged for."""
        line = Counter(gram for text in texts for gram in _bag(text).elements())
        unfree = line.total() - len(line) - _FREE
        return max(0, unfree - _source_repeats(source)) if unfree > 0 else 0

    def choose(self, source: str, sentences: Sequence[Options]) -> list[int]:
        """A place in each sentence's options. It makes the best single change, until none gains."""
        bags = [[_bag(text) for text, _ in options] for options in sentences]
        chosen, allowance = [0] * len(sentences), _FREE + _source_repeats(source)
        line = Counter(gram for some in bags for gram in some[0].elements())

        def charge(excess: int) -> float:
            return self.weight * min(_MOST_CHARGED, max(0, excess))

        def gain(sentence: int, place: int) -> float:
            old, new = bags[sentence][chosen[sentence]], bags[sentence][place]
            change = sum(
                max(0, line[gram] - old[gram] + new[gram] - 1) - max(0, line[gram] - 1)
                for gram in old.keys() | new.keys()
            )
            lost = sentences[sentence][chosen[sentence]][1] - sentences[sentence][place][1]
            return charge(excess) - charge(excess + change) - lost

        moves = [(s, place) for s, some in enumerate(bags) for place in range(len(some))]
        while (excess := line.total() - len(line) - allowance) > 0:
            sentence, place = max(moves, key=lambda move: gain(*move))
            if not gain(sentence, place) > 0:
                break
            line = line - bags[sentence][chosen[sentence]] + bags[sentence][place]
            chosen[sentence] = place
        return chosen


def _bag(text: str) -> Counter[tuple[str, ...]]:
    # The empty word stands for the stop before a sentence, so that like openings count.
    return Counter(grams(["", *WORD.findall(text.lower())], 4))


def _source_repeats(source: str) -> int:
    return 2 * repeats(WORD.findall(source.lower()), 5)
