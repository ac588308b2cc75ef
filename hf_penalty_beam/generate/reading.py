"""`generate` hands over ids alone, so the prompt and the languages are read from them."""

import warnings
from typing import Any

import torch
from torch import Tensor

from ..base.errors import PenaltyBeamError
from ..metrics.faults import byte_length
from ..models import family_of
from ..models.family import Languages
from ..models.vocabulary import vocabulary_of
from ..profile.settings import Profile
from ..scorers.request import Request
from ..scorers.source import Source
from .steering import fitted_prior


def read_source(
    tokenizer: Any, input_ids: Tensor, profile: Profile, asked: Languages, prompt: str | None
) -> Source:
    """A prompt of the form `translate English to German:` is found unaided; name any other."""
    ids = torch.as_tensor(input_ids)
    if ids.ndim != 2 or ids.is_floating_point() or not ids.numel() or ids.min() < 0:
        raise PenaltyBeamError("The penalties need `input_ids` of shape (sentences, tokens).")
    family, vocabulary = family_of(tokenizer), vocabulary_of(tokenizer)
    targets = {} if family.decoder_names_language else vocabulary.languages
    codes, said = {index: code for code, index in targets.items()}, family.languages()
    requests, lacks_token = [], False
    for row in ids.tolist():
        named, found = family.read_prompt(vocabulary.source.join(row))
        code = next((codes[token] for token in row if token in codes), None)
        own = Languages(None, code).or_else(named).or_else(said)
        start, left = 0, byte_length(found or prompt or profile.prompt or "")
        while left > 0 and start < len(row):
            start, left = start + 1, left - byte_length(vocabulary.source.join([row[start]]))
        span = range(start, len(row))
        text = vocabulary.source.join(row[span.start :])
        requests.append(Request(text, row, span, asked.or_else(own).or_else(profile.languages)))
        lacks_token |= len(codes) > 1 and not code
    if lacks_token:
        example = targets.get("cmn_Hans") or targets.get("zh") or min(codes)
        warnings.warn(
            "This model has several target languages, and a source has no language token. "
            f"Begin each with one, such as {tokenizer.convert_ids_to_tokens(example)}.",
            stacklevel=3,
        )
    prior = fitted_prior(profile, [request.languages for request in requests])
    return Source(vocabulary, ids.long(), requests, prior)
