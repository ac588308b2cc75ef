"""What scorers need to know of each token, as tables that a tensor of ids can index."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from unicodedata import normalize
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..metrics.faults import width
from . import family_of

_BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")
_LONGEST_TOKEN = 24


class TokenTable:
    """Text, width and digits by id. Special tokens, and ids past the end, have none of them."""

    def __init__(self, tokenizer: Any, ids: dict[str, int], hidden: set[int]) -> None:
        self.texts = [""] * (max(ids.values()) + 2)
        self.unspelt: set[int] = set()
        uses_pieces = any(token.startswith("▁") for token in ids)
        for token, index in ids.items():
            if index in hidden:
                continue
            if index == tokenizer.unk_token_id or _BYTE_TOKEN.fullmatch(token):
                self.texts[index] = "?"
                self.unspelt.add(index)
            elif uses_pieces:
                self.texts[index] = token.replace("▁", " ")
            else:  # A part of a character decodes as U+FFFD, but is one byte wide.
                text = tokenizer.convert_tokens_to_string([token])
                self.texts[index] = text.replace("\ufffd", "?")
                self.unspelt.update([index] * ("\ufffd" in text))
        rows = [(bool(text), width(text), sum(map(str.isdigit, text))) for text in self.texts]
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
    def ids(self) -> dict[str, int]:
        """By text. Unknown and byte tokens, which all read as `?`, are left out."""
        return {text: n for n, text in enumerate(self.texts) if text and n not in self.unspelt}

    @cached_property
    def numerals(self) -> list[int]:
        """The tokens that begin with a digit."""
        return [index for text, index in self.ids.items() if text[0].isdigit()]

    def first_token(self, text: str) -> int | None:
        """The longest that `text` begins with."""
        starts = (text[:end] for end in range(min(len(text), _LONGEST_TOKEN), 0, -1))
        return next((self.ids[start] for start in starts if start in self.ids), None)

    def can_spell(self, text: str) -> bool:
        while text and (token := self.first_token(text)) is not None:
            text = text[len(self.texts[token]) :]
        return not text

    def offsets(self, ids: Iterable[int], text: str, prompt: str = "") -> list[tuple[int, int]]:
        """Each token's range in `text`, which they spell but for spaces and normalisation."""
        places = [at for at, c in enumerate(text) for d in normalize("NFKC", c) if not d.isspace()]
        offsets, done = [], -len("".join(prompt.split()))
        for token in ids:
            start, done = done, done + len(normalize("NFKC", "".join(self.join([token]).split())))
            own = places[max(0, start) : max(0, done)]
            offsets.append((own[0], own[-1] + 1) if own else (0, 0))
        return offsets

    def span(self, ids: Sequence[int], prompt: str) -> range:
        """The ids that follow those that spell `prompt`."""
        start, left = 0, width(prompt)
        while left > 0 and start < len(ids):
            start, left = start + 1, left - width(self.join([ids[start]]))
        return range(start, len(ids))

    def join(self, ids: Iterable[int]) -> str:
        """A quick decoding, good for counting but not for showing."""
        last = len(self.texts) - 1
        return "".join([self.texts[index if index < last else last] for index in ids])


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.size = len(tokenizer)
        eos = tokenizer.eos_token_id
        self.eos: int = tokenizer.sep_token_id if eos is None else eos  # BERT ends with [SEP].
        family = family_of(tokenizer)
        self.languages, own = family.language_tokens(), family.own_target_ids()
        special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        ids = tokenizer.get_vocab()
        self.source = TokenTable(tokenizer, ids, special | set(self.languages.values()))
        self.target = TokenTable(tokenizer, own, special) if own else self.source
        self._target_ids = own or ids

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
