"""A translation memory, as one call of a translator uses it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..base.languages import is_unspaced
from ..base.progress import Progress
from ..memory.lookup import Lookup
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..text.message import Message
from ..text.segment import Segment
from .nbest import NBest

Search = Callable[[Sequence[Message], Progress | None], list[NBest]]


def recall(
    lookup: Lookup,
    prompting: Prompting,
    search: Search,
    messages: Sequence[Message],
    progress: Progress | None,
) -> list[NBest]:
    """Exact matches as they are, and the other messages through `search`."""
    matches = [lookup.exact(message) for message in messages]
    rest = [message for message, match in zip(messages, matches, strict=True) if not match]
    if progress and len(rest) < len(messages):
        progress(len(messages) - len(rest))
    searched, unspaced = iter(search(rest, progress)), is_unspaced(prompting.target_lang)
    return [
        NBest(
            message.text,
            [match.message],
            unspaced,
            origin="memory",
            match=1.0,
            flags=("disputed",) * match.is_disputed,
        )
        if match
        else _with_match(lookup, prompting, next(searched))
        for message, match in zip(messages, matches, strict=True)
    ]


def recalled(lookup: Lookup, message: Message, part: Message | Segment) -> Message | Segment:
    """A sentence's stored translation in place of its segment. The search settles a dispute."""
    if not isinstance(part, Segment):
        return part
    match = lookup.exact(message.slice(part.start, part.end))
    return match.message if match and not match.is_disputed else part


def _with_match(lookup: Lookup, prompting: Prompting, line: NBest) -> NBest:
    """With the similarity of each segment's best near match, averaged by length."""
    texts = [segment.text for segment in line.segments]
    if not texts:  # Its sentences are all in the memory, unless it has nothing to translate.
        return line if line.text() == line.source else replace(line, origin="memory", match=1.0)
    table = vocabulary_of(prompting.tokenizer).source
    similarities = (lookup.similarity(table.join(ids)) for ids in prompting.encode(texts))
    total = sum(len(text) * one for text, one in zip(texts, similarities, strict=True))
    return replace(line, match=total / sum(map(len, texts)))
