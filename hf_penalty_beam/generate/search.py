"""Our search behind `model.generate(custom_generate=...)`."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList
from transformers.generation import GenerateBeamEncoderDecoderOutput, GenerateEncoderDecoderOutput

from ..base.errors import PenaltyBeamError
from ..base.files import Location
from ..base.limits import check_beams
from ..profile.settings import Profile, resolve_profile
from ..runtime.batches import for_cores, run_in_order
from ..runtime.decoder import Ensemble, Network
from ..runtime.networks import read_network, suits_workers
from ..scorers.rescoring import Evidence
from ..search.beam import Record, beam_search
from ..search.rules import Rules
from .steering import Ranked, Steering, read_source

# What `generate` passes on that is either read here or needs no reading.
_KNOWN_INPUTS = {
    "encoder_outputs",
    "attention_mask",
    "use_cache",
    "logits_to_keep",
    "inputs_embeds",
}
_CACHES = ("cache", "past_key_values")
# With the penalties off the search must match stock, so the softmax's sum must be closer.
_TOKENS_PER_EXACT_LOGIT = 128


@dataclass(frozen=True)
class Encoded:
    """A source batch, and what each network's encoder made of it."""

    ids: Tensor
    mask: Tensor
    networks: Sequence[Network]
    memories: Sequence[Tensor]

    def select(self, rows: list[int]) -> "Encoded":
        memories = [memory[rows] for memory in self.memories]
        return Encoded(self.ids[rows], self.mask[rows], self.networks, memories)


class PenaltyBeamSearch:
    """`model.generate(**batch, custom_generate=PenaltyBeamSearch(tokenizer))`

    Without a `profile`, the one in the tokenizer's folder is used, or else the default; `"off"` is
    stock beam search. `ensemble` lists more models, with the same vocabulary, that decode with it.
    One instance serves any number of calls, and reads the weights anew in each.
    """

    def __init__(
        self,
        tokenizer: Any,
        profile: Profile | Location | None = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        prompt: str | None = None,
        ensemble: Sequence[Any] = (),
    ) -> None:
        self.tokenizer, self.ensemble = tokenizer, ensemble
        self.profile = resolve_profile(profile, tokenizer.name_or_path)
        self.source_options = source_lang, target_lang, prompt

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
        rules = Rules(generation_config, logits_processor, stopping_criteria, input_ids.device)
        networks = [read_network(member) for member in (model, *self.ensemble)]
        _refuse_other_inputs(model_kwargs)
        # `generate` has repeated every sentence for each beam.
        memory = model_kwargs["encoder_outputs"][0][:: rules.beams]
        mask = model_kwargs.get("attention_mask")
        mask = input_ids.new_ones(memory.shape[:2]) if mask is None else mask[:: rules.beams]
        with torch.inference_mode():
            memories = [memory, *(network.encode(inputs_tensor, mask) for network in networks[1:])]
            encoded = Encoded(inputs_tensor, mask, networks, memories)
            shared = suits_workers(networks, mask.device) and not rules.keeps_rows
            search = self._search_on_cores if shared else self.search
            ranked, record = search(encoded, input_ids[:: rules.beams], rules)
        return _output(ranked, record, generation_config, rules, input_ids.device)

    def _search_on_cores(
        self, encoded: Encoded, prompt: Tensor, rules: Rules
    ) -> tuple[list[list[Ranked]], Record]:
        def work(rows: list[int], cancelled: Event) -> list[list[Ranked]]:
            own = copy.deepcopy(rules)  # Some processors prepare themselves in their first call.
            with torch.inference_mode():
                return self.search(encoded.select(rows), prompt[rows], own, cancelled)[0]

        return run_in_order(for_cores(len(prompt)), work, parallel=True), Record()

    def search(
        self, encoded: Encoded, prompt: Tensor, rules: Rules, cancelled: Event | None = None
    ) -> tuple[list[list[Ranked]], Record]:
        """Every sentence's finished hypotheses, best first."""
        check_beams(rules.beams)
        profile, steering = self.profile, None
        if profile.steers or profile.rescoring:
            source = read_source(profile, self.tokenizer, encoded.ids, *self.source_options)
            steering = Steering(profile, source)
        can_watch = all(network.shows_attention for network in encoded.networks)
        needs_coverage = bool(profile.rescoring and profile.rescoring.coverage)
        if needs_coverage and not can_watch:
            raise PenaltyBeamError("`rescoring.coverage` needs attention that this model hides.")
        reads_source = bool(
            profile.qtable and profile.qtable_weight and profile.qtable.reads_source
        )
        watch = (
            can_watch
            and steering is not None
            and (profile.attention or needs_coverage or reads_source)
        )
        exact = rules.exact_logits if len(encoded.networks) == 1 else None
        if exact and not profile.steers:
            exact += len(self.tokenizer) // _TOKENS_PER_EXACT_LOGIT
        decoders = [
            network.start(memory, encoded.mask, watch, exact)
            for network, memory in zip(encoded.networks, encoded.memories, strict=True)
        ]
        decoder = decoders[0] if len(decoders) == 1 else Ensemble(decoders)
        found, record = beam_search(decoder, prompt, rules, steering, cancelled)
        if not all(found):
            raise PenaltyBeamError("No hypothesis finished: every token was ruled out, or is NaN.")
        if steering is None or profile.rescoring is None:
            return [
                [Ranked(h, h.score, Evidence(h.total, h.length)) for h in some] for some in found
            ], record
        return steering.rank(found, encoded.mask, profile.rescoring, rules.length_penalty), record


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
            raise PenaltyBeamError(f"PenaltyBeamSearch cannot honour `{name}`: leave it unset.")


def _output(
    ranked: list[list[Ranked]], record: Record, config: Any, rules: Rules, device: torch.device
) -> Any:
    """What stock `generate` would return for these hypotheses."""
    rows = [
        (sentence, some[min(rank, len(some) - 1)])
        for sentence, some in enumerate(ranked)
        for rank in range(config.num_return_sequences)
    ]

    def padded(lists: list[list[int]], filler: int) -> Any:
        longest = max(map(len, lists))
        return torch.tensor([ids + [filler] * (longest - len(ids)) for ids in lists], device=device)

    # Stock beam search takes a pad id of 0 for none, and pads with the end token.
    pad, greedy = config.pad_token_id, rules.beams == 1
    filler = pad if pad or (greedy and pad == 0) else [*rules.eos_ids, -1][0]
    sequences = padded([entry.hypothesis.tokens for _, entry in rows], filler)
    if not config.return_dict_in_generate:
        return sequences
    steps: dict[str, Any] = {
        "scores": tuple(record.scores) if config.output_scores else None,
        "logits": tuple(record.logits) if config.output_logits else None,
    }
    if greedy:
        return GenerateEncoderDecoderOutput(sequences=sequences, **steps)
    lineages = [[s * rules.beams + beam for beam in entry.hypothesis.lineage] for s, entry in rows]
    scores: Any = torch.tensor([entry.score for _, entry in rows], device=device)
    return GenerateBeamEncoderDecoderOutput(
        sequences=sequences,
        sequences_scores=scores if config.output_scores else None,
        beam_indices=padded(lineages, -1).int(),
        **steps,
    )
