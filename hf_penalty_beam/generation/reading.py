"""`generate` hands over ids alone, so the source and the languages are read from them."""

import warnings
from typing import Any

import torch
from torch import Tensor

from ..models.families import family_of
from ..models.families.family import Languages
from ..models.matching import SourceFinder
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError
from .profile.settings import Profile
from .scorers.request import Request
from .scorers.source import Source
from .steering import fitted_prior


def read_source(
    tokenizer: Any,
    input_ids: Tensor,
    profile: Profile,
    asked: Languages,
    prompt: str | None,
    model: Any = None,
) -> Source:
    """A family's own prompt is found unaided. Any other must be given."""
    ids = torch.as_tensor(input_ids)
    if ids.ndim != 2 or ids.is_floating_point() or not ids.numel() or ids.min() < 0:
        raise PenaltyBeamError("The penalties need `input_ids` of shape (sentences, tokens).")
    template = profile.prompt if prompt is None else prompt
    family, vocabulary = family_of(tokenizer, model, template), vocabulary_of(tokenizer)
    finder = SourceFinder(family, template, asked.or_else(profile.languages))
    targets = {} if family.decoder_names_language else vocabulary.languages
    codes, said = {index: code for code, index in targets.items()}, family.languages()
    requests, lacks_token = [], False
    for row in ids.tolist():
        text, span, named = finder.find(row, is_required=bool(prompt))
        code = next((codes[token] for token in row if token in codes), None)
        own = Languages(None, code).or_else(named).or_else(said)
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
    return Source(vocabulary, ids.long(), requests, prior, family.ends())
