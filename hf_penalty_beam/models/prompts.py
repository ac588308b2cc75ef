"""Text to ids and back, for one pair of languages. Translation and training both go through it."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple
from unicodedata import normalize

from .families import family_of
from .families.family import Languages, Task, Terms
from .vocabulary import vocabulary_of

IGNORED = -100  # The label of a position that is not learnt.


class Encoded(NamedTuple):
    ids: list[int]  # The model's whole input.
    span: range  # The ids that spell the source.


class _Frame(NamedTuple):
    """What stands around a source, as text and as ids."""

    before: str
    after: str
    head: list[int]
    tail: list[int]

    def span(self, ids: Sequence[int]) -> range:
        """A token that joins the source's last characters to the frame's first counts as source."""
        start = _shared(ids, self.head)
        return range(start, len(ids) - _shared(ids[start:][::-1], self.tail[::-1]))


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


class Prompting:
    """Languages that are not `asked` for are those that the model is `known` for, or the tokenizer's.

    A `prompt` replaces the family's own. With `learning`, the model need not know the pair yet.
    """

    def __init__(
        self, model: Any, tokenizer: Any, asked: Languages, known: Languages, prompt: str | None,
        learning: bool = False,
    ) -> None:  # fmt: skip
        family = family_of(tokenizer, model, prompt)
        languages = asked.or_else(known).or_else(family.languages())
        self.task = task = family.task(
            model, Task(tokenizer, languages, prompt), None if learning else known
        )
        self.tokenizer, self.prompt, self.generation = task.tokenizer, task.prompt, task.generation
        self.family = family = family_of(self.tokenizer, model, prompt)
        self.source_lang, self.target_lang = self.languages = task.languages
        self.start, self.ends = family.start(model, task), family.ends()
        pad = self.tokenizer.pad_token_id
        self.pad: int = family.end if pad is None else pad
        self._frame = frame = self._framed(*family.frame(task))
        self.prefix, self.suffix = frame.before, frame.after
        self.window = family.window(model, len(frame.head) + len(frame.tail))

    def _framed(self, before: str, after: str) -> _Frame:
        """Its ids are those that two unlike sources have in common."""
        one, other = self.family.tokenize([before + source + after for source in ("a", "7")])
        head, tail = one[: _shared(one, other)], one[len(one) - _shared(one[::-1], other[::-1]) :]
        if vocabulary_of(self.tokenizer).source.join(head[-1:]) == " ":
            head.pop()
        return _Frame(before, after, head, tail)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [one.ids for one in self.encode_with_spans(texts)]

    def encode_with_spans(
        self, texts: Sequence[str], terms: Sequence[Terms] | None = None
    ) -> list[Encoded]:
        """Each text in its prompt, with its `terms` if the model has a place for them."""
        frames = [self._frame_with(some) for some in terms or [()] * len(texts)]
        pairs = list(zip(frames, texts, strict=True))
        whole = [frame.before + text + frame.after for frame, text in pairs]
        encoded = []
        for (frame, text), ids in zip(
            pairs, self.family.tokenize(whole) if whole else (), strict=True
        ):
            span = frame.span(ids)
            if self._has_controls(text, ids[span.start : span.stop]):
                spelt = self._spell(" " * frame.before.endswith(" ") + text)
                ids = frame.head + spelt + frame.tail
                span = range(len(frame.head), len(frame.head) + len(spelt))
            encoded.append(Encoded(ids, span))
        return encoded

    def _frame_with(self, terms: Terms) -> _Frame:
        plain = [
            one for one in terms if not self._has_controls(text := " ".join(one), self._ids(text))
        ]
        parts = self.family.frame(self.task, plain) if plain else self._frame[:2]
        return self._frame if parts == self._frame[:2] else self._framed(*parts)

    def _ids(self, text: str, **options: Any) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **options).input_ids

    def _has_controls(self, text: str, ids: Sequence[int]) -> bool:
        vocabulary = vocabulary_of(self.tokenizer)
        names_unknown = vocabulary.source.unknown in ids and self.tokenizer.unk_token in text
        return names_unknown or not vocabulary.controls.isdisjoint(ids)

    def _spell(self, text: str) -> list[int]:
        """The ids of a text in which what looks like a control token is only text."""
        vocabulary, spelt = vocabulary_of(self.tokenizer), []
        # Some vocabularies also have their control tokens as ordinary pieces.
        for token in self._ids(text, split_special_tokens=True):
            if token in vocabulary.controls:
                letters = self.tokenizer.convert_ids_to_tokens(token).encode()
                known = (vocabulary.source.first_token(bytes([byte])) for byte in letters)
                spelt += [vocabulary.source.unknown if one is None else one for one in known]
            else:
                spelt.append(token)
        return [token for token in spelt if token is not None]

    def span(self, ids: Sequence[int]) -> range:
        """Those of `encode`'s ids that spell the source."""
        return self._frame.span(ids)

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.family.tokenize_targets(texts, self.suffix)

    def route(self, target_ids: list[int]) -> list[int]:
        """A target's ids as a hypothesis has them, from the start token to the end token."""
        end = vocabulary_of(self.tokenizer).eos
        last = target_ids.index(end) if end in target_ids else len(target_ids)
        return [self.start, *target_ids[:last], end]

    def features(self, source_ids: list[int], target_ids: list[int]) -> dict[str, list[int]]:
        """One example for a Trainer."""
        if not self.family.continues_prompt:
            return {"input_ids": source_ids, "labels": target_ids}
        labels = [IGNORED] * len(source_ids) + target_ids
        return {"input_ids": source_ids + target_ids, "labels": labels}

    def decode(self, ids: Sequence[int]) -> str:
        table = vocabulary_of(self.tokenizer).target
        written = [token for token in ids if token < len(table.pieces) and table.pieces[token]]
        if "\ufffd" in (text := self.tokenizer.decode(written)):
            text = table.join(written)  # Without the bytes that make no character.
        return " ".join(text.strip().splitlines())  # One line in gives one line out.

    def unreadable(self, text: str) -> list[tuple[int, int]]:
        """The ranges that become the unknown token. A character may be known only within a word."""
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
        ranges = (one for one, token in zip(offsets, ids, strict=True) if token == unknown)
        return [(start, end) for start, end in ranges if start < end]

    def fits(self, text: str, tokens: int) -> bool:
        """Whether it takes no larger a share of the room for a source than `tokens` of the window."""
        room = tokens * (1 - (len(self._frame.head) + len(self._frame.tail)) / self.window)
        if len(text.encode(errors="replace")) + 4 < room:
            return True  # No token is shorter than a byte.
        return (
            len(text) <= 32 * tokens and len(self.encode_with_spans([text])[0].span) <= room + 0.5
        )


def _offsets(pieces: Sequence[str], text: str) -> list[tuple[int, int]]:
    """The range in `text` of each of SentencePiece's pieces, which may be normalised."""
    plain = [(at, d) for at, c in enumerate(text) for d in normalize("NFKD", c) if not d.isspace()]
    letters, offsets, done = "".join(letter for _, letter in plain), [], 0
    for piece in pieces:
        spelt = "".join(normalize("NFKD", piece.replace("▁", " ")).split())
        # The tokenizer may have dropped characters, such as controls.
        if spelt and (start := letters.find(spelt, done)) >= 0:
            done = start + len(spelt)
            offsets.append((plain[start][0], plain[done - 1][0] + 1))
        else:
            offsets.append((0, 0))
    return offsets
