"""From attention between tokens to offsets in text."""

import unicodedata
from collections.abc import Sequence

from ..models.prompts import Prompting
from ..models.vocabulary import TokenTable, vocabulary_of
from ..search.hypothesis import Hypothesis
from ..text.segments import Alignment


def token_offsets(
    table: TokenTable, ids: Sequence[int], text: str, prompt: str = ""
) -> list[tuple[int, int]]:
    """Each token's range in `text`, of which it has the characters but for spaces and normalisation."""
    skipped = len("".join(prompt.split()))
    places = [
        at for at, c in enumerate(text) for d in unicodedata.normalize("NFKC", c) if not d.isspace()
    ]
    offsets, done = [], -skipped
    for token in ids:
        start, done = (
            done,
            done + len(unicodedata.normalize("NFKC", "".join(table.join([token]).split()))),
        )
        own = places[max(0, start) : max(0, done)]
        offsets.append((own[0], own[-1] + 1) if own else (0, 0))
    return offsets


def align(
    prompting: Prompting, text: str, ids: Sequence[int], output: str, hypothesis: Hypothesis
) -> Alignment | None:
    """Between a segment's `text`, which the model read as `ids`, and a hypothesis's `output`."""
    if hypothesis.alignment is None:
        return None
    vocabulary, weights = vocabulary_of(prompting.tokenizer), hypothesis.alignment[:, : len(ids)]
    source = token_offsets(vocabulary.source, ids, text, prompting.prompt or "")
    target = token_offsets(vocabulary.target, hypothesis.tokens[-len(weights) :], output)
    return Alignment(weights, source, target)
