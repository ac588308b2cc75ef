"""Facts about each token that scorers need, as tables that a tensor of ids can index."""

import hashlib
import json
from codecs import getincrementaldecoder
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize
from weakref import WeakKeyDictionary

import regex

from ..text.measures import byte_length
from ..utils.cached import cached_property
from ..utils.deferred import PreTrainedTokenizerBase, Tensor, torch
from .families import family_of
from .fragments import FragmentTables
from .token_marks import DOT, STOP, marks_of

_BYTE_TOKEN = regex.compile(r"<0x([0-9A-F]{2})>")
_MAX_TOKEN_BYTES = 48
_COMBINING_MARK = regex.compile(r"\p{M}")
# A token may hold part of a character, so that counts at its first byte. A Han character or a
# Hangul syllable, which begins with E4 to ED, counts twice.
_LETTERS_BY_BYTE = bytes(
    0 if byte <= 0x20 or 0x80 <= byte < 0xC0 else 2 if 0xE4 <= byte <= 0xED else 1
    for byte in range(256)
)


class TokenTable:
    """Each id's bytes, text and digit count. They are empty for control tokens and ids out of range."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, ids: dict[str, int], controls: set[int]
    ) -> None:
        self.unknown: int | None = tokenizer.unk_token_id
        to_bytes, added = _token_to_bytes(tokenizer, ids), tokenizer.get_added_vocab()
        self.pieces = [b""] * (max(ids.values()) + 2)  # A piece may hold part of a character.
        for token, index in ids.items():
            if index not in controls and index != self.unknown:
                self.pieces[index] = to_bytes(token, token in added)
        self._display_bytes = list(self.pieces)
        if self.unknown is not None and self.unknown not in controls:
            self._display_bytes[self.unknown] = b"?"
        # Each byte of a broken character becomes a question mark, so that it counts in lengths.
        broken = dict.fromkeys(range(0xDC80, 0xDD00), "?")
        self.texts = [
            piece.decode(errors="surrogateescape").translate(broken)
            for piece in self._display_bytes
        ]
        rows = [
            (bool(text), byte_length(text), sum(map(str.isdigit, text)), _letters(piece, text))
            for text, piece in zip(self.texts, self._display_bytes, strict=True)
        ]
        self._tables = {torch.device("cpu"): torch.tensor(rows, dtype=torch.float32).T.contiguous()}
        host = self._tables[torch.device("cpu")]
        _, self.host_byte_lengths, self.host_digits, self.host_letters = host

    def _look_up(self, column: int, ids: Tensor) -> Tensor:
        if ids.device not in self._tables:
            self._tables[ids.device] = self._tables[torch.device("cpu")].to(ids.device)
        return self._tables[ids.device][column][ids.clamp_max(len(self.texts) - 1)]

    def is_text(self, ids: Tensor) -> Tensor:
        return self._look_up(0, ids) > 0

    def byte_lengths(self, ids: Tensor) -> Tensor:
        return self._look_up(1, ids)

    def digits(self, ids: Tensor) -> Tensor:
        return self._look_up(2, ids)

    def letters(self, ids: Tensor) -> Tensor:
        return self._look_up(3, ids)

    @cached_property
    def marks(self) -> Tensor:
        """Each id's `token_marks`. The question marks that stand for unknown text have none."""
        rows = zip(self.texts, self.pieces, strict=True)
        return torch.tensor([marks_of(text) if text.encode() == own else 0 for text, own in rows])

    @cached_property
    def stops(self) -> Tensor:
        """The tokens that may close a sentence."""
        return (self.marks & (STOP | DOT)).nonzero().flatten()

    @cached_property
    def by_piece(self) -> dict[bytes, int]:
        """Ids by bytes. If a byte has both a letter's token and one like `<0x41>`, the higher id wins."""
        return {piece: index for index, piece in enumerate(self.pieces) if piece}

    @cached_property
    def ids(self) -> dict[str, int]:
        """Ids by text. Tokens that hold part of a character are left out."""
        whole = self.by_piece.items()
        return {self.texts[n]: n for piece, n in whole if self.texts[n].encode() == piece}

    @cached_property
    def digit_tokens(self) -> list[int]:
        """The tokens that begin with a digit."""
        return [index for text, index in self.ids.items() if text[0].isdigit()]

    @cached_property
    def fragments(self) -> FragmentTables:
        return FragmentTables.of(self.pieces)

    @cached_property
    def line_breaks(self) -> dict[int, int | None]:
        """For each token that contains a line break, the token for its text before the break, if any."""
        return {
            index: self.first_token(piece.splitlines()[0].rstrip())
            for index, piece in enumerate(self.pieces)
            if b"\n" in piece or b"\r" in piece
        }

    @cached_property
    def whole_stems(self) -> dict[int, int]:
        """The `line_breaks` whose token spells all the text before the break."""
        return {
            token: stem
            for token, stem in self.line_breaks.items()
            if stem is not None and self.pieces[stem] == self.pieces[token].rstrip()
        }

    def first_token(self, text: str | bytes) -> int | None:
        """The longest token that `text` begins with."""
        data = text.encode(errors="replace") if isinstance(text, str) else text
        starts = (data[:end] for end in range(min(len(data), _MAX_TOKEN_BYTES), 0, -1))
        return next((self.by_piece[start] for start in starts if start in self.by_piece), None)

    def can_spell(self, text: str) -> bool:
        data = text.encode(errors="replace")
        while data and (token := self.first_token(data)) is not None:
            data = data[len(self.pieces[token]) :]
        return not data

    def offsets(
        self, ids: Sequence[int], text: str, span: range | None = None
    ) -> list[tuple[int, int]]:
        """Each token's range in `text`, which the tokens in `span` spell, up to spaces and normalisation."""
        indices = [at for at, c in enumerate(text) for d in normalize("NFKC", c) if not d.isspace()]
        decoder, offsets, done = getincrementaldecoder("utf-8")("ignore"), [], 0
        for position, token in enumerate(ids):
            piece = self.spell([token]) if span is None or position in span else b""
            start, characters = done, decoder.decode(piece)
            done += len("".join(normalize("NFKC", characters).split()))
            covered = indices[start : done + bool(piece and decoder.getstate()[0])]
            offsets.append((covered[0], covered[-1] + 1) if covered else (0, 0))
        return offsets

    def spell(self, ids: Iterable[int]) -> bytes:
        """The bytes of these ids. The unknown token becomes a question mark."""
        last = len(self._display_bytes) - 1
        return b"".join([self._display_bytes[index if index < last else last] for index in ids])

    def join(self, ids: Iterable[int]) -> str:
        """A quick decoding, good for counting. Broken characters are dropped."""
        return self.spell(ids).decode(errors="ignore")


def _letters(piece: bytes, text: str) -> int:
    """A length that is fair to all scripts. Accents and vowel signs count as part of their letter."""
    return sum(piece.translate(_LETTERS_BY_BYTE)) - len(_COMBINING_MARK.findall(text))


def _token_to_bytes(
    tokenizer: PreTrainedTokenizerBase, ids: dict[str, int]
) -> Callable[[str, bool], bytes]:
    """A function from a token, and whether it is an added token, to the token's bytes."""
    first_characters = Counter(token[:1] for token in ids)
    # A byte-level vocabulary writes each unprintable byte as the next character from U+0100 on.
    unprintable = [*range(33), *range(127, 161), 173]
    to_latin = {0x100 + index: byte for index, byte in enumerate(unprintable)}

    def to_bytes(token: str, is_added: bool) -> bytes:
        if found := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(found[1])
        if first_characters["▁"] > first_characters["Ġ"]:
            return token.replace("▁", " ").encode()
        if first_characters["Ġ"] and not is_added:
            return token.translate(to_latin).encode("latin-1", "replace")
        return tokenizer.convert_tokens_to_string([token]).encode()

    return to_bytes


class Vocabulary:
    """A tokenizer's `source` and `target` token tables, with its control and language tokens."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.size, family = len(tokenizer), family_of(tokenizer)
        self.eos = family.end
        self.languages, separate_ids = family.language_tokens(), family.separate_target_ids()
        # Some tokenizers do not mark as special all that their chat template uses, such as `<think>`.
        chat = str(tokenizer.chat_template or "")
        special = {*tokenizer.all_special_ids, *family.ends()} | {
            index
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special or (token.content.startswith(("<", "[")) and token.content in chat)
        }
        self.thought_tags = family.thought_tags()
        special |= set(self.thought_tags)
        special -= {tokenizer.unk_token_id} - {self.eos}
        self.controls = special | set(self.languages.values())  # Tokens that are not text.
        ids = tokenizer.get_vocab()
        self.source = TokenTable(tokenizer, ids, self.controls)
        self.target = TokenTable(tokenizer, separate_ids, special) if separate_ids else self.source
        self._target_ids = separate_ids or ids
        self.readable: dict[str, bool] = {}  # Whether each character seen so far has a token.

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers only if every target id means the same token in both."""
        return hashlib.sha256(json.dumps(sorted(self._target_ids.items())).encode()).hexdigest()


_vocabularies: WeakKeyDictionary[PreTrainedTokenizerBase, Vocabulary] = WeakKeyDictionary()


def vocabulary_of(tokenizer: PreTrainedTokenizerBase) -> Vocabulary:
    """Built once for each tokenizer, and again if tokens have been added to it."""
    if tokenizer not in _vocabularies or _vocabularies[tokenizer].size != len(tokenizer):
        _vocabularies[tokenizer] = Vocabulary(tokenizer)
    return _vocabularies[tokenizer]
