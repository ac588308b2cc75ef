"""Our search behind `model.generate(custom_generate=...)`."""

import copy
from collections.abc import Sequence
from threading import Event
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList
from transformers.generation import GenerateBeamEncoderDecoderOutput, GenerateEncoderDecoderOutput

from ..base.errors import refuse
from ..glossary.scorer import term_scorers
from ..glossary.terms import GlossaryLike, resolve_glossary
from ..models import family_of
from ..models.family import Languages
from ..profile.settings import ProfileLike, resolve_profile
from ..runtime.batches import for_cores, run_in_order
from ..runtime.networks import read_network, suits_workers
from ..scorers.source import Scorer
from ..search.beam import Search
from ..search.hypothesis import Hypothesis
from ..search.settings import GenerationSettings
from .reading import read_source
from .steering import Steering

# What `generate` passes on that is either read here or needs no reading.
_KNOWN_INPUTS = (
    "encoder_outputs",
    "attention_mask",
    "use_cache",
    "logits_to_keep",
    "inputs_embeds",
    "labels",  # `Seq2SeqTrainer` passes them, and stock search does not read them either.
)
_CACHES = ("cache", "past_key_values")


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
        settings = GenerationSettings(
            generation_config, logits_processor, stopping_criteria, input_ids.device
        )
        networks = [read_network(member) for member in (model, *self.ensemble)]
        _refuse_other_inputs(model_kwargs)
        # `generate` has repeated every sentence for each beam.
        encoded = model_kwargs["encoder_outputs"][0][:: settings.beams]
        mask = model_kwargs.get("attention_mask")
        mask = input_ids.new_ones(encoded.shape[:2]) if mask is None else mask[:: settings.beams]
        is_read = self.profile.steers or self.profile.rescoring or self.scorers or self.glossary
        is_embedded = inputs_tensor.ndim == 3
        ids = mask.long() if is_embedded and not is_read else inputs_tensor
        source = read_source(self.tokenizer, ids, self.profile, self.languages, self.prompt)
        scorers = [*self.scorers, *term_scorers(self.glossary, source)]
        prunes = generation_config.num_return_sequences == 1
        steering = Steering(self.profile, networks, scorers, prunes=prunes)
        prompt, searches = input_ids[:: settings.beams], []

        @torch.inference_mode()
        def work(rows: list[int], cancelled: Event) -> list[list[Hypothesis]]:
            # Some processors prepare themselves in their first call.
            own = copy.deepcopy(settings) if len(rows) < len(prompt) else settings
            batch = source.select(rows), mask[rows], prompt[rows]
            found, search = steering.search(*batch, own, cancelled=cancelled, encoded=encoded[rows])
            searches.append(search)
            return found

        if suits_workers(networks, mask.device) and not settings.keeps_rows:
            found = run_in_order(for_cores(len(prompt)), work, parallel=True)
        else:
            found = work(list(range(len(prompt))), Event())
        return _output(found, searches[0], generation_config, settings, input_ids.device)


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
    device: torch.device,
) -> Any:
    """What stock `generate` would return for these hypotheses."""
    ranks = range(config.num_return_sequences)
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
        return GenerateEncoderDecoderOutput(sequences=sequences, **steps)
    scores: Any = torch.tensor([one.score for one in rows], device=device)
    return GenerateBeamEncoderDecoderOutput(
        sequences=sequences,
        sequences_scores=scores if config.output_scores else None,
        beam_indices=padded([one.rows for one in rows], -1).int(),
        **steps,
    )
