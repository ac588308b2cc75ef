"""A batch of source sentences, as the penalties see it. Shapes: S sentences, N tokens."""

import copy
import re
import warnings
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import MarianTokenizer

from ..base.errors import PenaltyBeamError
from ..base.languages import parse_language
from ..metrics.faults import width
from ..models.vocabulary import vocabulary_of
from ..scorers.prior import LengthPrior

_T5_PROMPT = re.compile(r"\s*translate (?:from )?([\w -]+?) to ([\w -]+?) ?:", re.IGNORECASE)
MOST_OCCURRENCES = 8


def tokenizer_languages(tokenizer: Any) -> tuple[str | None, str | None]:
    if isinstance(tokenizer, MarianTokenizer):
        return tokenizer.source_lang, tokenizer.target_lang
    return getattr(tokenizer, "src_lang", None), getattr(tokenizer, "tgt_lang", None)


class Source:
    """The text of `input_ids`, without padding, language tokens or a prompt.

    A prompt of the form `translate English to German:` is found unaided; name any other in `prompt`.
    """

    def __init__(
        self,
        tokenizer: Any,
        input_ids: Tensor,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
    ) -> None:
        ids = torch.as_tensor(input_ids)
        if ids.ndim != 2 or ids.is_floating_point() or not ids.numel() or ids.min() < 0:
            raise PenaltyBeamError("The penalties need `input_ids` of shape (sentences, tokens).")
        self.ids, self.vocabulary = ids.long(), vocabulary_of(tokenizer)
        table, said = self.vocabulary.source, tokenizer_languages(tokenizer)
        marian = isinstance(tokenizer, MarianTokenizer)
        codes = {index: code for code, index in self.vocabulary.languages.items() if marian}

        self.texts: list[str] = []
        self.languages: list[tuple[str | None, str | None]] = []
        starts, lacks_token = [], False
        for row in ids.tolist():
            text, pair, start = table.join(row), said, 0
            found = _T5_PROMPT.match(text)
            if found and parse_language(found[1]) and parse_language(found[2]) and not said[0]:
                pair, prompt_width = (found[1], found[2]), width(found[0])
            else:
                prompt_width = width(prompt or "")
            if prompt_width:
                ends = accumulate(width(table.join([token])) for token in row)
                start = next((i + 1 for i, end in enumerate(ends) if end >= prompt_width), 0)
                text = table.join(row[start:])
            if code := next((codes[token] for token in row if token in codes), None):
                pair = (pair[0], code)
            lacks_token |= len(codes) > 1 and not code
            starts.append(start)
            self.texts.append(text)
            self.languages.append((source_lang or pair[0], target_lang or pair[1]))
        if lacks_token:
            warnings.warn(
                "This model has several target languages, and a source has no language token. "
                "Begin each with one of `tokenizer.supported_language_codes`, such as "
                f">>{'cmn_Hans' if 'cmn_Hans' in codes.values() else min(codes.values())}<<.",
                stacklevel=3,
            )

        places = torch.arange(ids.shape[1], device=ids.device)
        self.is_text = table.is_text(self.ids) & (places >= self.ids.new_tensor(starts)[:, None])
        self.widths = table.widths(self.ids) * self.is_text  # (S, N)
        self.width = self.widths.sum(1)  # (S,)
        self.digits = (table.digits(self.ids) * self.is_text).sum(1)

    def to(self, device: torch.device) -> "Source":
        moved = copy.copy(self)
        vars(moved).update(
            {k: v.to(device) for k, v in vars(self).items() if isinstance(v, Tensor)}
        )
        return moved

    def priors(self, fitted: LengthPrior | None) -> list[LengthPrior]:
        return [fitted or LengthPrior.for_languages(*pair) for pair in self.languages]

    @cached_property
    def repeats(self) -> Tensor:
        """(S, 8): column `k` is the width of the widest stretch that occurs `k + 2` times."""
        widest = self.widths.new_zeros(len(self.ids), MOST_OCCURRENCES)
        # The width of the match that ends at this token and at each earlier one.
        matches = self.widths[:, :0]
        for place in range(1, self.ids.shape[1]):
            same = (self.ids[:, :place] == self.ids[:, place, None]) & self.is_text[:, :place]
            matches = (pad(matches, (1, 0)) + self.widths[:, place, None]) * same
            best = pad(matches, (0, MOST_OCCURRENCES)).topk(MOST_OCCURRENCES).values
            widest = torch.maximum(widest, best)
        return widest
