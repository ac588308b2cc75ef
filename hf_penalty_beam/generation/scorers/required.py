"""The scorer that makes a translation contain given phrases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ...text.segmenting.segment import Phrase
from ..search.constraints import ConstraintScorer
from ..search.phrases import as_tokenized
from ..search.state import Charge
from .request import Request
from .source import Source


@dataclass(frozen=True)
class RequiredPhrases:
    """Requires the phrases that `find` gives for a request, in the forms that the tokenizer can spell."""

    find: Callable[[Request], Sequence[Phrase]] = attrgetter("phrases")

    def bind(self, source: Source) -> Charge:
        wanted = [self.find(request) for request in source.requests]
        forbidden = [[form for one in phrases for form in one.forbidden] for phrases in wanted]
        found = [
            self._with_token_offsets(source, row, phrases) for row, phrases in enumerate(wanted)
        ]
        if not (any(found) or any(forbidden)):
            return lambda *_: None
        return ConstraintScorer(found, source.is_text, source.vocabulary, forbidden)

    def _with_token_offsets(
        self, source: Source, row: int, phrases: Sequence[Phrase]
    ) -> list[Phrase]:
        """The phrases with their character offsets turned into token offsets."""
        if not phrases:
            return []
        vocabulary, kept = source.vocabulary, dict[int, Phrase]()
        text_ids = source.ids[row].masked_fill(~source.is_text[row], vocabulary.eos).tolist()
        offsets = vocabulary.source.offsets(text_ids, source.requests[row].text)
        for index, (start, end, forms, once, after, _) in enumerate(phrases):
            tokens = [n for n, (a, b) in enumerate(offsets) if a < end and start < b] or [0]
            if forms := tuple(f for f in forms if vocabulary.target.can_spell(as_tokenized(f))):
                earlier = list(kept).index(after) if after in kept else -1
                kept[index] = Phrase(tokens[0], tokens[-1] + 1, forms, once, earlier)
        return list(kept.values())
