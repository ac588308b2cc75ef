"""What scorers need to know of each token, as tables that a tensor of ids can index."""

import hashlib
import json
import re
from codecs import getincrementaldecoder
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from unicodedata import normalize
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..text.measures import byte_length
from ..utils.cached import cached_property
from .families import family_of
from .fragments import Fragments

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_LONGEST_TOKEN = 48  # In bytes.


class TokenTable:
    """Bytes, text and digits by id. Control tokens, and ids past the end, have none of them."""

    def __init__(self, tokenizer: Any, ids: dict[str, int], controls: set[int]) -> None:
        self.unknown: int | None = tokenizer.unk_token_id
        spell, added = _speller(tokenizer, ids), tokenizer.get_added_vocab()
        self.pieces = [b""] * (max(ids.values()) + 2)  # A piece may hold part of a character.
        for token, index in ids.items():
            if index not in controls and index != self.unknown:
                self.pieces[index] = spell(token, token in added)
        self._shown = list(self.pieces)
        if self.unknown is not None and self.unknown not in controls:
            self._shown[self.unknown] = b"?"
        # Each byte of a broken character stands as a question mark, and so counts in a length.
        broken = dict.fromkeys(range(0xDC80, 0xDD00), "?")
        self.texts = [one.decode(errors="surrogateescape").translate(broken) for one in self._shown]
        rows = [(bool(text), byte_length(text), sum(map(str.isdigit, text))) for text in self.texts]
        self._tables = {torch.device("cpu"): torch.tensor(rows, dtype=torch.float32).T.contiguous()}
        _, self.host_widths, self.host_digits = self._tables[torch.device("cpu")]

    def _look_up(self, column: int, ids: Tensor) -> Tensor:
        if ids.device not in self._tables:
            self._tables[ids.device] = self._tables[torch.device("cpu")].to(ids.device)
        return self._tables[ids.device][column][ids.clamp_max(len(self.texts) - 1)]

    def is_text(self, ids: Tensor) -> Tensor:
        return self._look_up(0, ids) > 0

    def widths(self, ids: Tensor) -> Tensor:
        return self._look_up(1, ids)

    def digits(self, ids: Tensor) -> Tensor:
        return self._look_up(2, ids)

    @cached_property
    def by_piece(self) -> dict[bytes, int]:
        """Where a byte has a token both as a letter and as `<0x41>`, the letter's comes later."""
        return {piece: index for index, piece in enumerate(self.pieces) if piece}

    @cached_property
    def ids(self) -> dict[str, int]:
        """By text. Tokens that hold part of a character are left out."""
        whole = self.by_piece.items()
        return {self.texts[n]: n for piece, n in whole if self.texts[n].encode() == piece}

    @cached_property
    def numerals(self) -> list[int]:
        """The tokens that begin with a digit."""
        return [index for text, index in self.ids.items() if text[0].isdigit()]

    @cached_property
    def fragments(self) -> Fragments:
        return Fragments.of(self.pieces)

    @cached_property
    def line_breaks(self) -> dict[int, int | None]:
        """For each token that has one, the token for what it has before that, if anything."""
        return {
            index: self.first_token(piece.splitlines()[0].rstrip())
            for index, piece in enumerate(self.pieces)
            if b"\n" in piece or b"\r" in piece
        }

    def first_token(self, text: str | bytes) -> int | None:
        """The longest that `text` begins with."""
        data = text.encode(errors="replace") if isinstance(text, str) else text
        starts = (data[:end] for end in range(min(len(data), _LONGEST_TOKEN), 0, -1))
        return next((self.by_piece[start] for start in starts if start in self.by_piece), None)

    def can_spell(self, text: str) -> bool:
        data = text.encode(errors="replace")
        while data and (token := self.first_token(data)) is not None:
            data = data[len(self.pieces[token]) :]
        return not data

    def offsets(
        self, ids: Sequence[int], text: str, span: range | None = None
    ) -> list[tuple[int, int]]:
        """Each token's range in `text`. Those in `span` spell it, but for spaces and normalisation."""
        places = [at for at, c in enumerate(text) for d in normalize("NFKC", c) if not d.isspace()]
        decoder, offsets, done = getincrementaldecoder("utf-8")("ignore"), [], 0
        for place, token in enumerate(ids):
            piece = self.spell([token]) if span is None or place in span else b""
            start, whole = done, decoder.decode(piece)
            done += len("".join(normalize("NFKC", whole).split()))
            own = places[start : done + bool(piece and decoder.getstate()[0])]
            offsets.append((own[0], own[-1] + 1) if own else (0, 0))
        return offsets

    def spell(self, ids: Iterable[int]) -> bytes:
        """The unknown token stands as a question mark."""
        last = len(self._shown) - 1
        return b"".join([self._shown[index if index < last else last] for index in ids])

    def join(self, ids: Iterable[int]) -> str:
        """A quick decoding, good for counting. Broken characters are dropped."""
        return self.spell(ids).decode(errors="ignore")


def _speller(tokenizer: Any, ids: dict[str, int]) -> Callable[[str, bool], bytes]:
    """From a token, and whether it was added to the vocabulary, to its bytes."""
    initials = Counter(token[:1] for token in ids)
    # A byte-level vocabulary writes each unprintable byte as the next character from U+0100 on.
    hidden = [*range(33), *range(127, 161), 173]
    to_latin = {0x100 + place: byte for place, byte in enumerate(hidden)}

    def spell(token: str, is_added: bool) -> bytes:
        if found := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(found[1])
        if initials["▁"] > initials["Ġ"]:
            return token.replace("▁", " ").encode()
        if initials["Ġ"] and not is_added:
            return token.translate(to_latin).encode("latin-1", "replace")
        return tokenizer.convert_tokens_to_string([token]).encode()

    return spell


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.size, family = len(tokenizer), family_of(tokenizer)
        self.eos = family.end
        self.languages, own = family.language_tokens(), family.own_target_ids()
        # Some tokenizers do not mark as special all that their chat template uses, such as `<think>`.
        chat = str(tokenizer.chat_template or "")
        special = {*tokenizer.all_special_ids, *family.ends()} | {
            index
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special or (token.content.startswith(("<", "[")) and token.content in chat)
        }
        special -= {tokenizer.unk_token_id} - {self.eos}
        self.controls = special | set(self.languages.values())  # They stand for no text.
        ids = tokenizer.get_vocab()
        self.source = TokenTable(tokenizer, ids, self.controls)
        self.target = TokenTable(tokenizer, own, special) if own else self.source
        self._target_ids = own or ids
        self.readable: dict[str, bool] = {}  # By character, filled in as they are met.

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers only if every target id means the same token in both."""
        return hashlib.sha256(json.dumps(sorted(self._target_ids.items())).encode()).hexdigest()


_known: WeakKeyDictionary[Any, Vocabulary] = WeakKeyDictionary()


def vocabulary_of(tokenizer: Any) -> Vocabulary:
    """Built once for each tokenizer, and again if tokens have been added to it."""
    if tokenizer not in _known or _known[tokenizer].size != len(tokenizer):
        _known[tokenizer] = Vocabulary(tokenizer)
    return _known[tokenizer]
