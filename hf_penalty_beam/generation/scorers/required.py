"""Phrases that a translation must have, as a scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ...text.segmenting.segment import Phrase
from ..search.constraints import Constraint
from ..search.phrases import as_tokenized
from ..search.state import Charge
from .request import Request
from .source import Source


@dataclass(frozen=True)
class Required:
    """`find` gives a request's phrases. A form that the tokenizer cannot spell is left out."""

    find: Callable[[Request], Sequence[Phrase]] = attrgetter("phrases")

    def bind(self, source: Source) -> Charge:
        wanted = [self.find(request) for request in source.requests]
        forbidden = [[form for one in some for form in one.forbidden] for some in wanted]
        found = [self._in_tokens(source, row, some) for row, some in enumerate(wanted)]
        if not (any(found) or any(forbidden)):
            return lambda *_: None
        return Constraint(found, source.is_text, source.vocabulary, forbidden)

    def _in_tokens(self, source: Source, row: int, phrases: Sequence[Phrase]) -> list[Phrase]:
        """With offsets in the row's ids."""
        if not phrases:
            return []
        vocabulary, kept = source.vocabulary, dict[int, Phrase]()
        shown = source.ids[row].masked_fill(~source.is_text[row], vocabulary.eos).tolist()
        offsets = vocabulary.source.offsets(shown, source.requests[row].text)
        for index, (start, end, forms, once, after, _) in enumerate(phrases):
            tokens = [n for n, (a, b) in enumerate(offsets) if a < end and start < b] or [0]
            if forms := tuple(f for f in forms if vocabulary.target.can_spell(as_tokenized(f))):
                earlier = list(kept).index(after) if after in kept else -1
                kept[index] = Phrase(tokens[0], tokens[-1] + 1, forms, once, earlier)
        return list(kept.values())
