"""Recovers the source texts and their languages from `input_ids`, which is all that `generate` has."""

import warnings

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..models.families import family_of
from ..models.families.family import Languages
from ..models.source_finder import SourceFinder
from ..models.template import Prompt
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError
from .profile.settings import Profile, fitted_prior
from .scorers.request import Request
from .scorers.source import Source


def read_source(
    tokenizer: PreTrainedTokenizerBase,
    input_ids: Tensor,
    profile: Profile,
    requested: Languages,
    prompt: Prompt | None,
    model: PreTrainedModel | None = None,
) -> Source:
    """The `Source` of a batch. A model family's usual prompt is recognised; any other must be passed."""
    ids = torch.as_tensor(input_ids)
    if ids.ndim != 2 or ids.is_floating_point() or not ids.numel() or ids.min() < 0:
        raise PenaltyBeamError("The penalties need `input_ids` of shape (sentences, tokens).")
    template = profile.prompt if prompt is None else prompt
    family, vocabulary = family_of(tokenizer, model, template), vocabulary_of(tokenizer)
    finder = SourceFinder(family, template, requested.or_else(profile.languages))
    language_tokens = {} if family.decoder_emits_language else vocabulary.languages
    codes = {index: code for code, index in language_tokens.items()}
    tokenizer_languages = family.languages()
    requests, lacks_token = [], False
    for row in ids.tolist():
        text, span, prompt_languages = finder.find(row, is_required=bool(prompt))
        code = next((codes[token] for token in row if token in codes), None)
        detected = Languages(None, code).or_else(prompt_languages).or_else(tokenizer_languages)
        languages = requested.or_else(detected).or_else(profile.languages)
        requests.append(Request(text, row, span, languages))
        lacks_token |= len(codes) > 1 and not code
    if lacks_token:
        example = language_tokens.get("cmn_Hans") or language_tokens.get("zh") or min(codes)
        warnings.warn(
            "This model has several target languages, and a source has no language token. "
            f"Begin each with one, such as {tokenizer.convert_ids_to_tokens(example)}.",
            stacklevel=3,
        )
    prior = fitted_prior(profile, [request.languages for request in requests])
    return Source(vocabulary, ids.long(), requests, prior, family.ends())
