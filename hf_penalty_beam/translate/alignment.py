"""From attention between tokens to offsets in text."""

from collections.abc import Sequence

from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..search.hypothesis import Hypothesis
from ..text.segments import Alignment


def align(
    prompting: Prompting, text: str, ids: Sequence[int], output: str, hypothesis: Hypothesis
) -> Alignment | None:
    """Between a segment's `text`, which the model read as `ids`, and a hypothesis's `output`."""
    if hypothesis.alignment is None:
        return None
    vocabulary, weights = vocabulary_of(prompting.tokenizer), hypothesis.alignment[:, : len(ids)]
    source = vocabulary.source.offsets(ids, text, prompting.prompt or "")
    target = vocabulary.target.offsets(hypothesis.tokens[-len(weights) :], output)
    return Alignment(weights, source, target)
