"""Phrases that a translation must have, as a scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..search.constraints import Constraint
from ..search.phrases import as_tokenized
from ..search.state import Charge
from ..text.segment import Phrase
from .source import Source


@dataclass(frozen=True)
class Required:
    """`find` is given what a source's ids spell, with its prompt and without.

    It returns a text, and phrases with offsets in that. A form that the tokenizer cannot spell is left out.
    """

    find: Callable[[str, str], tuple[str, Sequence[Phrase]]]

    def bind(self, source: Source) -> Charge:
        vocabulary, found = source.vocabulary, []
        for ids, is_text, own in zip(
            source.ids.tolist(), source.is_text.tolist(), source.texts, strict=True
        ):
            text, phrases = self.find(vocabulary.source.join(ids), own)
            shown = [
                token if counts else vocabulary.eos
                for token, counts in zip(ids, is_text, strict=True)
            ]
            offsets = vocabulary.source.offsets(shown, text) if phrases else []
            kept: dict[int, Phrase] = {}
            for index, (start, end, forms, once, after) in enumerate(phrases):
                tokens = [
                    n for n, (left, right) in enumerate(offsets) if left < end and start < right
                ] or [0]
                if forms := tuple(f for f in forms if vocabulary.target.can_spell(as_tokenized(f))):
                    earlier = list(kept).index(after) if after in kept else -1
                    kept[index] = Phrase(tokens[0], tokens[-1] + 1, forms, once, earlier)
            found.append(list(kept.values()))
        return Constraint(found, source.is_text, vocabulary) if any(found) else lambda *_: None
