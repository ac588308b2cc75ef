"""Our search behind `model.generate(custom_generate=...)`."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList
from transformers import generation as outputs

from ..models.families import family_of
from ..models.families.family import Languages
from ..models.heads import kept_heads, last_layer
from ..models.prompts import Prompting
from ..models.recorder import Heads, attention_heads
from ..models.runtime.batches import Pause, for_cores, no_pause, run_in_order
from ..models.runtime.networks import read_network, suits_workers
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError, refuse
from .glossary.scorer import term_scorers
from .glossary.terms import GlossaryLike, resolve_glossary
from .profile.settings import ProfileLike, resolve_profile
from .reading import read_source
from .scorers.request import Request
from .scorers.source import Scorer, Source
from .search.beam import Search
from .search.config import after_prompt
from .search.hypothesis import Hypothesis
from .search.settings import GenerationSettings
from .steering import Steering

# What `generate` passes on that is either read here or needs no reading.
_KNOWN_INPUTS = (
    "encoder_outputs",
    "attention_mask",
    "use_cache",
    "logits_to_keep",
    "inputs_embeds",
    "position_ids",  # It makes them from the attention mask, as our decoder does.
    "labels",  # `Seq2SeqTrainer` passes them, and stock search does not read them either.
)
_CACHES = ("cache", "past_key_values")
# What greedy search returns, and what beam search does.
_WITH_ENCODER = outputs.GenerateEncoderDecoderOutput, outputs.GenerateBeamEncoderDecoderOutput
_WITHOUT_ENCODER = outputs.GenerateDecoderOnlyOutput, outputs.GenerateBeamDecoderOnlyOutput


class PenaltyBeamSearch:
    """`model.generate(**batch, custom_generate=PenaltyBeamSearch(tokenizer))`

    Without a `profile`, the one in the tokenizer's folder is used, or else the default; `"off"` is
    stock beam search. `ensemble` lists more models, with the same vocabulary, that decode with it.
    One instance serves any number of calls, and reads the weights anew in each.
    """

    def __init__(
        self,
        tokenizer: Any,
        profile: ProfileLike = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        ensemble: Sequence[Any] = (),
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
        model: Any,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        inputs_tensor: Tensor,
        **model_kwargs: Any,
    ) -> Any:
        _refuse_other_inputs(model_kwargs)
        family = family_of(self.tokenizer, model, self.prompt or self.profile.prompt)
        networks = [read_network(member) for member in (model, *self.ensemble)]
        # `generate` has repeated every sentence for each beam.
        sentences = slice(None, None, len(input_ids) // len(inputs_tensor))
        begun, mask = input_ids[sentences], model_kwargs.get("attention_mask")
        encoded = model_kwargs.get("encoder_outputs")
        encoded = None if encoded is None else encoded[0][sentences]
        shape = (begun if encoded is None else encoded).shape[:2]
        mask = begun.new_ones(shape) if mask is None else mask[sentences]
        prompt = family.continued(begun)
        if prompt is not None:
            if inputs_tensor.ndim == 3:
                refuse("inputs_embeds")
            begun = prompt.new_full((len(prompt), 1), family.end)
        config, processors = _without_default_sampling(model, generation_config, logits_processor)
        settings = after_prompt(prompt, config, processors, stopping_criteria, input_ids.device)
        source = self._source(model, inputs_tensor, mask)
        scorers = [*self.scorers, *term_scorers(self.glossary, source)]
        steering = Steering(
            self.profile, networks, scorers, prunes=config.num_return_sequences == 1
        )
        steering = steering.with_heads(partial(self._heads, source.languages[0]))
        limits, searches = None, []
        if self.profile.steers and not config.min_new_tokens:
            sizes = zip(
                (len(one.span) for one in source.requests), mask.sum(1).tolist(), strict=True
            )
            limits = family.limits(model, source.languages[0], list(sizes))

        @torch.inference_mode()
        def work(rows: list[int], pause: Pause) -> list[list[Hypothesis]]:
            # Some processors prepare themselves in their first call.
            own = copy.deepcopy(settings) if len(rows) < len(begun) else settings
            found, search = steering.search(
                *(source.select(rows), mask[rows], begun[rows], own),
                pause=pause,
                encoded=None if encoded is None else encoded[rows],
                limits=limits and [limits[row] for row in rows],
            )
            searches.append(search)
            return found

        if suits_workers(networks, mask.device) and not settings.keeps_rows:
            found = run_in_order(for_cores(len(begun)), work)
        else:
            found = work(list(range(len(begun))), no_pause)
        if prompt is not None:
            _continue(prompt, found, source if self.profile.steers else None)
        kinds = _WITH_ENCODER if prompt is None else _WITHOUT_ENCODER
        return _output(found, searches[0], config, settings, kinds)

    def _heads(self, languages: Languages, model: Any) -> Heads:
        prompt = self.profile.prompt if self.prompt is None else self.prompt
        arguments = model, self.tokenizer, languages, Languages(), prompt
        try:
            return kept_heads(
                model, languages, prompt, partial(Prompting, *arguments, learning=True)
            )
        except PenaltyBeamError:  # The languages are not known, so the model cannot be tried.
            return last_layer(attention_heads(model)) if model.config.is_encoder_decoder else []

    def _source(self, model: Any, inputs: Tensor, mask: Tensor) -> Source:
        """Stock search needs no source, so then the inputs may be anything."""
        if self.profile.steers or self.profile.rescoring or self.scorers or self.glossary:
            return read_source(
                self.tokenizer, inputs, self.profile, self.languages, self.prompt, model
            )
        ids = mask.long() if inputs.ndim == 3 else inputs
        requests = [Request("", row, range(0), self.languages) for row in ids.tolist()]
        return Source(vocabulary_of(self.tokenizer), ids, requests)


def _without_default_sampling(
    model: Any, config: GenerationConfig, processors: LogitsProcessorList
) -> tuple[GenerationConfig, list[Any]]:
    """Many language models ask for it in their own config. A caller who asks for it is refused."""
    if not (config.do_sample and model.generation_config.do_sample):
        return config, processors
    config = copy.copy(config)
    config.do_sample = False
    return config, [one for one in processors if not type(one).__name__.endswith("LogitsWarper")]


def _continue(prompt: Tensor, found: list[list[Hypothesis]], source: Source | None) -> None:
    """Put the prompt in the start token's place. With `source`, drop a character that a limit has cut."""
    for ids, hypotheses in zip(prompt.tolist(), found, strict=True):
        for one in hypotheses:
            while source and source.vocabulary.target.fragments.lacking(torch.tensor(one.tokens)):
                one.tokens, one.rows = one.tokens[:-1], one.rows[:-1]
            one.tokens = ids + one.tokens[1:]


def _refuse_other_inputs(inputs: dict[str, Any]) -> None:
    for name, value in inputs.items():
        harmless = (
            value is None
            or name in _KNOWN_INPUTS
            or (name in _CACHES and value.get_seq_length() == 0)
            or (name == "decoder_attention_mask" and value.all())
            or (name == "token_type_ids" and not value.any())
            or (name in ("output_attentions", "output_hidden_states") and not value)
        )
        if not harmless:
            refuse(name)


def _output(
    found: list[list[Hypothesis]],
    record: Search,
    config: Any,
    settings: GenerationSettings,
    kinds: tuple[Any, Any],
) -> Any:
    """What stock `generate` would return for these hypotheses."""
    ranks, device = range(config.num_return_sequences), record.device
    rows = [some[min(rank, len(some) - 1)] for some in found for rank in ranks]

    def padded(lists: list[list[int]], filler: int) -> Any:
        longest = max(map(len, lists))
        return torch.tensor([ids + [filler] * (longest - len(ids)) for ids in lists], device=device)

    # Stock beam search takes a pad id of 0 for none, and pads with the end token.
    pad, greedy = config.pad_token_id, settings.beams == 1
    filler = pad if pad or (greedy and pad == 0) else [*settings.eos_ids, -1][0]
    sequences = padded([one.tokens for one in rows], filler)
    if not config.return_dict_in_generate:
        return sequences
    steps: dict[str, Any] = {
        "scores": tuple(record.scores) if config.output_scores else None,
        "logits": tuple(record.logits) if config.output_logits else None,
    }
    if greedy:
        return kinds[0](sequences=sequences, **steps)
    scores: Any = torch.tensor([one.score for one in rows], device=device)
    return kinds[1](
        sequences=sequences,
        sequences_scores=scores if config.output_scores else None,
        beam_indices=padded([one.rows for one in rows], -1).int(),
        **steps,
    )
