"""Convert between text and ids for one pair of languages, in both translation and training."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple
from unicodedata import normalize

from ..utils.deferred import PreTrainedModel, PreTrainedTokenizerBase
from .families import family_of
from .families.family import Languages, TaskSetup
from .prompt_formats import NO_HINTS, Hints
from .template import Prompt
from .vocabulary import vocabulary_of

IGNORE_INDEX = -100  # The label of a position that the loss leaves out.
_CONTEXT_SHARE = 0.5  # Of the window.


class Encoded(NamedTuple):
    ids: list[int]  # The model's whole input.
    span: range  # The positions of the source in `ids`.


class _Frame(NamedTuple):
    """The parts of an input before and after the source, as text and as ids."""

    before: str
    after: str
    head: list[int]
    tail: list[int]

    def span(self, ids: Sequence[int]) -> range:
        """The source's positions in `ids`. A token that straddles source and frame counts as source."""
        start = _common_prefix_length(ids, self.head)
        return range(start, len(ids) - _common_prefix_length(ids[start:][::-1], self.tail[::-1]))


def _common_prefix_length(first: Sequence[int], second: Sequence[int]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


class Prompting:
    """Encodes sources in their prompt, encodes targets, and decodes output.

    Each language is the one `asked` for, or else the one that the model is `known` to be trained
    for, or else the tokenizer's. `prompt` replaces the family's default. With `for_training`, the
    model need not support the pair yet.
    """

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, asked: Languages,
        known: Languages, prompt: Prompt | None, for_training: bool = False,
    ) -> None:  # fmt: skip
        family = family_of(tokenizer, model, prompt)
        languages = asked.or_else(known).or_else(family.languages())
        self.task = task = family.task(
            model, TaskSetup(tokenizer, languages, prompt), None if for_training else known
        )
        self.tokenizer, self.prompt, self.generation = task.tokenizer, task.prompt, task.generation
        self.family = family = family_of(self.tokenizer, model, prompt)
        self.source_lang, self.target_lang = self.languages = task.languages
        self.start, self.ends = family.start(model, task), family.ends()
        pad = self.tokenizer.pad_token_id
        self.pad: int = family.end if pad is None else pad
        self._frame = frame = self._tokenize_frame(*family.frame(task))
        self.prefix, self.suffix = frame.before, frame.after
        self.window = family.window(model, len(frame.head) + len(frame.tail))

    def _tokenize_frame(self, before: str, after: str) -> _Frame:
        """The frame's ids are those that the inputs for two different sources have in common."""
        one, other = self.family.tokenize([before + source + after for source in ("a", "7")])
        head = one[: _common_prefix_length(one, other)]
        tail = one[len(one) - _common_prefix_length(one[::-1], other[::-1]) :]
        if vocabulary_of(self.tokenizer).source.join(head[-1:]) == " ":
            head.pop()
        return _Frame(before, after, head, tail)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoded.ids for encoded in self.encode_with_spans(texts)]

    def encode_with_spans(
        self, texts: Sequence[str], hints: Sequence[Hints] | None = None
    ) -> list[Encoded]:
        """Encode each text in its prompt, with those of its `hints` that the model takes."""
        frames = [self._frame_with(one) for one in hints or [NO_HINTS] * len(texts)]
        pairs = list(zip(frames, texts, strict=True))
        whole = [frame.before + text + frame.after for frame, text in pairs]
        encoded = []
        for (frame, text), ids in zip(
            pairs, self.family.tokenize(whole) if whole else (), strict=True
        ):
            span = frame.span(ids)
            if self._has_control_tokens(text, ids[span.start : span.stop]):
                spaced = f" {text}" if frame.before.endswith(" ") else text
                source_ids = self._encode_as_plain_text(spaced)
                ids = frame.head + source_ids + frame.tail
                span = range(len(frame.head), len(frame.head) + len(source_ids))
            encoded.append(Encoded(ids, span))
        return encoded

    def _frame_with(self, hints: Hints) -> _Frame:
        plain = hints.only(lambda text: not self._has_control_tokens(text, self._ids(text)))
        parts = self.family.frame(self.task, plain) if any(plain) else self._frame[:2]
        frame = self._frame if parts == self._frame[:2] else self._tokenize_frame(*parts)
        added = len(frame.head + frame.tail) - len(self._frame.head + self._frame.tail)
        # Context must not take the room of the source and its translation.
        if added > _CONTEXT_SHARE * self.window and hints.without_context() != hints:
            return self._frame_with(hints.without_context())
        return frame

    def _ids(self, text: str, **options: Any) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **options).input_ids

    def _has_control_tokens(self, text: str, ids: Sequence[int]) -> bool:
        vocabulary = vocabulary_of(self.tokenizer)
        names_unknown = vocabulary.source.unknown in ids and self.tokenizer.unk_token in text
        return names_unknown or not vocabulary.controls.isdisjoint(ids)

    def _encode_as_plain_text(self, text: str) -> list[int]:
        """Encode `text` so that anything that looks like a control token stays ordinary text."""
        vocabulary, ids = vocabulary_of(self.tokenizer), []
        # Some vocabularies also have their control tokens as ordinary pieces.
        for token in self._ids(text, split_special_tokens=True):
            if token in vocabulary.controls:
                letters = self.tokenizer.convert_ids_to_tokens([token])[0].encode()
                known = (vocabulary.source.first_token(bytes([byte])) for byte in letters)
                ids += [vocabulary.source.unknown if one is None else one for one in known]
            else:
                ids.append(token)
        return [token for token in ids if token is not None]

    def span(self, ids: Sequence[int]) -> range:
        """The positions of the source in ids that `encode` returned."""
        return self._frame.span(ids)

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.family.tokenize_targets(texts, self.suffix)

    def as_hypothesis(self, target_ids: list[int]) -> list[int]:
        """A target's ids in the form of a hypothesis: from the start token to the end token."""
        end = vocabulary_of(self.tokenizer).eos
        last = target_ids.index(end) if end in target_ids else len(target_ids)
        return [self.start, *target_ids[:last], end]

    def decode(self, ids: Sequence[int]) -> str:
        vocabulary = vocabulary_of(self.tokenizer)
        table, ids = vocabulary.target, _without_thoughts(ids, *vocabulary.thought_tags)
        written = [token for token in ids if token < len(table.pieces) and table.pieces[token]]
        if "\ufffd" in (text := str(self.tokenizer.decode(written))):
            text = table.join(written)  # This drops the bytes of broken characters.
        return " ".join(text.strip().splitlines())  # One line in gives one line out.

    def unknown_ranges(self, text: str) -> list[tuple[int, int]]:
        """The ranges of `text` that become the unknown token. Some characters are known only in a word."""
        vocabulary = vocabulary_of(self.tokenizer)
        unknown = vocabulary.source.unknown
        for character in set(text) - vocabulary.readable.keys():
            vocabulary.readable[character] = unknown not in self._ids(character)
        if all(map(vocabulary.readable.get, text)):
            return []
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        if self.tokenizer.is_fast:
            found = self.tokenizer(text, return_offsets_mapping=True, **options)
            ids, offsets = found.input_ids, found.offset_mapping
        else:  # SentencePiece gives an unknown piece's own text.
            pieces = self.tokenizer.tokenize(f" {text}", split_special_tokens=True)
            ids, offsets = self.tokenizer.convert_tokens_to_ids(pieces), _offsets(pieces, text)
        ranges = (offset for offset, token in zip(offsets, ids, strict=True) if token == unknown)
        return [(start, end) for start, end in ranges if start < end]

    def fits(self, text: str, tokens: int) -> bool:
        """Whether `text` fits in `tokens`, less the share of the window that the frame takes."""
        room = tokens * (1 - (len(self._frame.head) + len(self._frame.tail)) / self.window)
        if len(text.encode(errors="replace")) + 4 < room:
            return True  # No token is shorter than a byte.
        return (
            len(text) <= 32 * tokens and len(self.encode_with_spans([text])[0].span) <= room + 0.5
        )


def _without_thoughts(ids: Sequence[int], opener: int = -1, closer: int = -1) -> list[int]:
    kept, is_thought = [], False
    for token in ids:
        is_thought = token == opener or (is_thought and token != closer)
        if not is_thought:
            kept.append(token)
    return kept


def _offsets(pieces: Sequence[str], text: str) -> list[tuple[int, int]]:
    """The range in `text` of each of SentencePiece's pieces, which may be normalised."""
    plain = [(at, d) for at, c in enumerate(text) for d in normalize("NFKD", c) if not d.isspace()]
    letters, offsets, position = "".join(letter for _, letter in plain), [], 0
    for piece in pieces:
        piece_text = "".join(normalize("NFKD", piece.replace("▁", " ")).split())
        # The tokenizer may have dropped characters, such as controls.
        if piece_text and (start := letters.find(piece_text, position)) >= 0:
            position = start + len(piece_text)
            offsets.append((plain[start][0], plain[position - 1][0] + 1))
        else:
            offsets.append((0, 0))
    return offsets
