"""Our beam search, as a callable for `model.generate(custom_generate=...)`."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import (
    GenerationConfig,
    LogitsProcessor,
    LogitsProcessorList,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    StoppingCriteriaList,
)
from transformers import generation as outputs

from ..models.alignment_heads import cached_alignment_heads, last_layer_heads
from ..models.attention_recorder import Heads, attention_heads
from ..models.families import family_of
from ..models.families.family import Languages
from ..models.prompts import Prompting
from ..models.runtime.batches import Pause, no_pause, run_in_order, split_among_workers
from ..models.runtime.decoder import Network
from ..models.runtime.networks import build_network, can_run_in_threads
from ..models.template import Prompt
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError, refuse_generate_argument
from .glossary.scorer import glossary_scorers
from .glossary.terms import GlossaryLike, resolve_glossary
from .profile.settings import ProfileLike, resolve_profile
from .read_source import read_source
from .scorers.request import Request
from .scorers.source import Scorer, Source
from .search.beam import Search
from .search.hypothesis import Hypothesis
from .search.settings import GenerationSettings
from .search.stock_processors import settings_with_prompt
from .steering import Steering

# Model inputs from `generate` that we either use or can safely ignore.
_KNOWN_INPUTS = (
    "encoder_outputs",
    "attention_mask",
    "use_cache",
    "logits_to_keep",
    "inputs_embeds",
    "position_ids",  # Derived from the attention mask, which our decoder does too.
    "labels",  # `Seq2SeqTrainer` passes them, and stock search does not read them either.
)
_CACHES = ("cache", "past_key_values")
# The output classes of greedy search and of beam search.
_ENCODER_DECODER_OUTPUTS = (
    outputs.GenerateEncoderDecoderOutput,
    outputs.GenerateBeamEncoderDecoderOutput,
)
_DECODER_ONLY_OUTPUTS = outputs.GenerateDecoderOnlyOutput, outputs.GenerateBeamDecoderOnlyOutput


class PenaltyBeamSearch:
    """Beam search with a profile's penalties, to pass as `generate(custom_generate=...)`.

        model.generate(**batch, custom_generate=PenaltyBeamSearch(tokenizer))

    One instance serves any number of calls, and reads the model's current weights in each.

    Args:
        tokenizer (`PreTrainedTokenizerBase`): The model's tokenizer.
        profile (`Profile`, `str` or `os.PathLike`, *optional*): The settings, or a built-in name, file or
            folder. `"off"` is stock beam search. Without one, the profile in the tokenizer's folder is
            used, or else the default.
        source_lang (`str`, *optional*): The source language, if the inputs and tokenizer do not say.
        target_lang (`str`, *optional*): The target language, if the inputs and tokenizer do not say.
        prompt (`str` or `list[dict]`, *optional*): The template or messages that the inputs were built
            with, to find the source in them. Without one, the profile's or the family's is looked for.
        ensemble (`Sequence[PreTrainedModel]`, *optional*, defaults to `()`): More models with the same
            vocabulary, whose log-probabilities are averaged with the model's.
        scorers (`Sequence[Scorer]`, *optional*, defaults to `()`): Your own penalties, which run after
            the profile's.
        glossary (`Glossary`, `dict`, `str`, `os.PathLike` or a list of these, *optional*): Terms whose
            renderings the translation must use.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        profile: ProfileLike = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: Prompt | None = None,
        ensemble: Sequence[PreTrainedModel] = (),
        scorers: Sequence[Scorer] = (),
        glossary: GlossaryLike = None,
    ) -> None:
        self.tokenizer, self.ensemble, self.scorers = tokenizer, ensemble, scorers
        self.profile = resolve_profile(profile, tokenizer)
        self.languages, self.prompt = Languages(source_lang, target_lang), prompt
        known = self.languages.or_else(self.profile.languages).or_else(
            family_of(tokenizer).languages()
        )
        self.glossary = resolve_glossary(glossary, *known)

    def __call__(
        self,
        model: PreTrainedModel,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        inputs_tensor: Tensor,
        **model_kwargs: Any,
    ) -> Any:
        """Run the search. `generate` calls this with the arguments that it has prepared.

        Args:
            model (`PreTrainedModel`): The model that `generate` was called on.
            input_ids (`torch.Tensor`): The decoder's first tokens, repeated for each beam.
            logits_processor (`LogitsProcessorList`): The caller's and the config's processors.
            stopping_criteria (`StoppingCriteriaList`): The caller's and the config's criteria.
            generation_config (`GenerationConfig`): The settings of this call.
            inputs_tensor (`torch.Tensor`): The source ids, one row for each sentence.
            **model_kwargs (`Any`): The model's other inputs, such as `attention_mask`. One that the
                search cannot honour is refused by name.

        Returns:
            What stock `generate` returns: the sequences, or an output object.
        """
        _refuse_other_inputs(model_kwargs)
        family = family_of(self.tokenizer, model, self.prompt or self.profile.prompt)
        networks = [build_network(member) for member in (model, *self.ensemble)]
        # `generate` has repeated every sentence for each beam.
        sentences = slice(None, None, len(input_ids) // len(inputs_tensor))
        start_ids, mask = input_ids[sentences], model_kwargs.get("attention_mask")
        encoded = model_kwargs.get("encoder_outputs")
        encoded = None if encoded is None else encoded[0][sentences]
        shape = (start_ids if encoded is None else encoded).shape[:2]
        mask = start_ids.new_ones(shape) if mask is None else mask[sentences]
        prompt = family.returned_prompt(start_ids)
        if prompt is not None:
            if inputs_tensor.ndim == 3:
                refuse_generate_argument("inputs_embeds")
            start_ids = prompt.new_full((len(prompt), 1), family.end)
        config, processors = _without_default_sampling(model, generation_config, logits_processor)
        settings = settings_with_prompt(
            prompt, config, processors, stopping_criteria, input_ids.device
        )
        source = self._source(model, inputs_tensor, mask)
        scorers = [*self.scorers, *glossary_scorers(self.glossary, source)]
        steering = Steering(
            self.profile, networks, scorers, prunes=config.num_return_sequences == 1
        )
        steering = steering.with_heads(partial(self._heads, source.languages[0]))
        limits, searches = None, []
        if self.profile.steers and not config.min_new_tokens:
            sizes = zip(
                (len(one.span) for one in source.requests), mask.sum(1).tolist(), strict=True
            )
            limits = family.max_new_tokens(model, source.languages[0], list(sizes))

        @torch.inference_mode()
        def search_rows(rows: list[int], pause: Pause) -> list[list[Hypothesis]]:
            # Each worker gets a copy, since some processors set up state in their first call.
            own_settings = copy.deepcopy(settings) if len(rows) < len(start_ids) else settings
            found, search = steering.search(
                *(source.select(rows), mask[rows], start_ids[rows], own_settings),
                pause=pause,
                encoded=None if encoded is None else encoded[rows],
                limits=[limits[row] for row in rows] if limits else None,
            )
            searches.append(search)
            return found

        if can_run_in_threads(networks, mask.device) and not settings.fixed_rows:
            found = run_in_order(split_among_workers(len(start_ids)), search_rows)
        else:
            found = search_rows(list(range(len(start_ids))), no_pause)
        if prompt is not None:
            _prepend_prompt(prompt, found, source if self.profile.steers else None)
        output_classes = _ENCODER_DECODER_OUTPUTS if prompt is None else _DECODER_ONLY_OUTPUTS
        return _generate_output(found, searches[0], config, settings, output_classes)

    def _heads(self, languages: Languages, network: Network) -> Heads:
        model = network.model
        prompt = self.profile.prompt if self.prompt is None else self.prompt
        arguments = model, self.tokenizer, languages, Languages(), prompt
        try:
            return cached_alignment_heads(
                model, languages, prompt, partial(Prompting, *arguments, for_training=True)
            )
        except PenaltyBeamError:  # Choosing heads needs the languages, which are unknown.
            return (
                last_layer_heads(attention_heads(model)) if model.config.is_encoder_decoder else []
            )

    def _source(self, model: PreTrainedModel, inputs: Tensor, mask: Tensor) -> Source:
        """The batch's source. With nothing to steer, the inputs are not parsed, and may be embeddings."""
        if self.profile.steers or self.profile.rescoring or self.scorers or self.glossary:
            return read_source(
                self.tokenizer, inputs, self.profile, self.languages, self.prompt, model
            )
        ids = mask.long() if inputs.ndim == 3 else inputs
        requests = [Request("", row, range(0), self.languages) for row in ids.tolist()]
        return Source(vocabulary_of(self.tokenizer), ids, requests)


def _without_default_sampling(
    model: PreTrainedModel, config: GenerationConfig, processors: LogitsProcessorList
) -> tuple[GenerationConfig, list[LogitsProcessor]]:
    """Turn off sampling that the model's own config enables. A caller's `do_sample` is refused later."""
    if not (config.do_sample and model.generation_config.do_sample):
        return config, processors
    config = copy.copy(config)
    config.do_sample = False
    return config, [one for one in processors if not type(one).__name__.endswith("LogitsWarper")]


def _prepend_prompt(prompt: Tensor, found: list[list[Hypothesis]], source: Source | None) -> None:
    """Replace each start token with the prompt. With `source`, also drop a truncated last character."""
    for ids, hypotheses in zip(prompt.tolist(), found, strict=True):
        for one in hypotheses:
            while source and source.vocabulary.target.fragments.missing_bytes(
                torch.tensor(one.tokens)
            ):
                one.tokens, one.beam_indices = one.tokens[:-1], one.beam_indices[:-1]
            one.tokens = ids + one.tokens[1:]


def _refuse_other_inputs(inputs: dict[str, Any]) -> None:
    for name, value in inputs.items():
        harmless = (
            value is None
            or name in _KNOWN_INPUTS
            or (name in _CACHES and value.get_seq_length() == 0)
            or (name == "decoder_attention_mask" and value.all())
            or (name == "token_type_ids" and not value.any())
            or (name == "mm_encoder_outputs" and not any(value.values()))  # No image was given.
            or (name in ("output_attentions", "output_hidden_states") and not value)
        )
        if not harmless:
            refuse_generate_argument(name)


def _generate_output(
    found: list[list[Hypothesis]],
    search: Search,
    config: Any,
    settings: GenerationSettings,
    output_classes: tuple[type, type],
) -> Any:
    """What stock `generate` would return for these hypotheses."""
    ranks, device = range(config.num_return_sequences), search.device
    rows = [hypotheses[min(rank, len(hypotheses) - 1)] for hypotheses in found for rank in ranks]

    def padded(lists: list[list[int]], pad_id: int) -> Any:
        longest = max(map(len, lists))
        return torch.tensor([ids + [pad_id] * (longest - len(ids)) for ids in lists], device=device)

    # Stock beam search treats a pad id of 0 as missing, and pads with the end token.
    pad, greedy = config.pad_token_id, settings.beams == 1
    pad_id = pad if pad or (greedy and pad == 0) else [*settings.eos_ids, -1][0]
    sequences = padded([one.tokens for one in rows], pad_id)
    if not config.return_dict_in_generate:
        return sequences
    steps: dict[str, Any] = {
        "scores": tuple(search.scores) if config.output_scores else None,
        "logits": tuple(search.logits) if config.output_logits else None,
    }
    if greedy:
        return output_classes[0](sequences=sequences, **steps)
    scores: Any = torch.tensor([one.score for one in rows], device=device)
    return output_classes[1](
        sequences=sequences,
        sequences_scores=scores if config.output_scores else None,
        beam_indices=padded([one.beam_indices for one in rows], -1).int(),
        **steps,
    )
