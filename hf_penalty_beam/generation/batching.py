"""Decodes many texts in batches of similar length, with our search or with stock `generate`."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..models.alignment_heads import alignment_heads
from ..models.attention_recorder import Heads
from ..models.loading import input_device
from ..models.prompts import Prompting
from ..models.runtime.batches import (
    Pause,
    batches_by_length,
    no_pause,
    pad_batch,
    run_batches,
    workers_for,
)
from ..models.runtime.decoder import Network
from ..models.runtime.networks import can_run_in_threads
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError
from .profile.settings import fitted_prior
from .scorers.request import Request
from .scorers.source import Source
from .scorers.thinking import was_stopped
from .search.hypothesis import Features, Hypothesis
from .search.stock_processors import settings_from_config
from .steering import Steering

FinishedBatches = Generator[tuple[list[int], list[list[Hypothesis]]], None, None]

# Limits on a batch: input tokens times beams, rows in a step, and bytes of a language model's cache.
_CPU_BATCH_LIMITS = 14_000, 512, 1 << 30
_GPU_BATCH_LIMITS = 160_000, 4096, 4 << 30
_MAX_STOCK_ROWS = 128
_SHARED_ROWS = 64  # Up to this many rows, one batch on all cores beats one batch on each.
_MAX_CPU_SCORES = 1 << 23  # A larger score tensor would not fit in the CPU's cache.
# A network's weights do not change, so their checksum need not be taken for each short line.
_known_heads: WeakKeyDictionary[Network, WeakKeyDictionary[Prompting, Heads]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Batcher:
    """Groups requests into batches, and runs the search on each."""

    model: PreTrainedModel
    prompting: Prompting
    beams: int
    steering: Steering  # If it has no networks, stock `generate` is used.
    batch_tokens: int | None
    generation: dict[str, Any]  # The user's extra arguments for `generate`.

    def __post_init__(self) -> None:
        steering = self.steering
        if not steering.networks and (steering.scorers or steering.memory):
            raise PenaltyBeamError("Plain search and sampling follow no `scorers` and no memory.")

    def search(self, requests: Sequence[Request], pause: Pause = no_pause) -> FinishedBatches:
        """Yield each finished batch: its requests' indices, and their hypotheses, best first."""
        aligned = any(map(_needs_alignment, requests))
        return self.with_alignment_heads(aligned)._search(requests, pause)

    def with_alignment_heads(self, aligned: bool) -> "Batcher":
        """A copy with each model's alignment heads, if the steering or an `aligned` output needs them."""
        if not self.steering.networks:
            return self
        return replace(self, steering=self.steering.with_heads(self._heads_of, aligned))

    def _heads_of(self, network: Network) -> Heads:
        known = _known_heads.setdefault(network, WeakKeyDictionary())
        if self.prompting not in known:
            known[self.prompting] = alignment_heads(network.model, self.prompting)
        return known[self.prompting]

    def _search(self, requests: Sequence[Request], pause: Pause) -> FinishedBatches:
        device, networks = input_device(self.model), self.steering.networks
        tokens, rows, memory = _CPU_BATCH_LIMITS if device.type == "cpu" else _GPU_BATCH_LIMITS
        if device.type == "cpu":
            rows = min(rows, max(128, _MAX_CPU_SCORES // len(self.prompting.tokenizer)))
        tokens = min(tokens, self.prompting.family.batch_tokens(self.model, memory) or tokens)
        parallel = len(requests) > 1 and can_run_in_threads(networks, device)
        batches = batches_by_length(
            [len(request.ids) for request in requests],
            self.batch_tokens or tokens // self.beams,
            max(1, (rows if networks else _MAX_STOCK_ROWS) // self.beams),
            workers_for(math.ceil(len(requests) * self.beams / _SHARED_ROWS)) if parallel else 1,
        )
        # Computed before the workers start, since a tokenizer is not thread-safe.
        limits = self._token_limits(requests)
        prior = fitted_prior(self.steering.profile, [self.prompting.languages])
        vocabulary = vocabulary_of(self.prompting.tokenizer)

        @torch.inference_mode()
        def search_batch(batch: list[int], pause: Pause) -> list[list[Hypothesis]]:
            batch_requests, batch_limits = [requests[n] for n in batch], [limits[n] for n in batch]
            ids, mask = pad_batch([one.ids for one in batch_requests], self.prompting.pad, device)
            source = Source(vocabulary, ids, batch_requests, prior, self.prompting.ends)
            run = self._search_without_unknown if networks else self._run_stock_generate
            found = run(source, mask, batch_limits, pause)
            for hypotheses, limit in zip(found, batch_limits, strict=True):
                for hypothesis in hypotheses:
                    hypothesis.is_truncated = len(hypothesis.tokens) > limit
                    if (tags := vocabulary.thought_tags) and was_stopped(hypothesis, tags[1]):
                        hypothesis.search_flags += ("commentary",)
            return found

        return run_batches(batches, search_batch, parallel, pause)

    def _token_limits(self, requests: Sequence[Request]) -> list[int]:
        """Each request's `max_new_tokens`. A user's `max_length` counts the start token, not the prompt."""
        family, options = self.prompting.family, self.generation
        if options.get("max_new_tokens") or options.get("max_length"):
            return [options.get("max_new_tokens") or options["max_length"] - 1] * len(requests)
        sizes = [(len(request.span), len(request.ids)) for request in requests]
        limits = family.max_new_tokens(self.model, self.prompting.languages, sizes)
        return limits or [family.positions(self.model) - 1] * len(requests)

    @property
    def _unknown(self) -> int | None:
        """The `<unk>` token, if it must not be written: it would leave a hole in a word."""
        unknown = self.prompting.tokenizer.unk_token_id
        return (
            unknown
            if self.steering.profile.protect and unknown not in self.prompting.ends
            else None
        )

    def _generate_arguments(self, limits: list[int], bans_unknown: bool = True) -> dict[str, Any]:
        """The keyword arguments for `generate`, which our search follows too."""
        profile, prompting = self.steering.profile, self.prompting
        suppressed = self.model.generation_config.suppress_tokens
        if bans_unknown and self._unknown is not None:
            suppressed = [*(suppressed or []), self._unknown]
        # Our duplicate penalty replaces `repetition_penalty`, which in a language model would also
        # penalise the names and numbers of the source.
        replaces_repetition_penalty = profile.duplicates and prompting.family.continues_prompt
        return {
            "num_beams": self.beams,
            "suppress_tokens": suppressed,
            "do_sample": False,
            "num_return_sequences": 1,
            **({"repetition_penalty": 1.0} if replaces_repetition_penalty else {}),
            "tokenizer": prompting.tokenizer,  # For `stop_strings`.
            **prompting.generation,
            **self.generation,
            "max_length": None,
            "max_new_tokens": max(limits),
            "return_dict_in_generate": False,
        }

    def _search_without_unknown(
        self, source: Source, mask: Tensor, limits: list[int], pause: Pause
    ) -> list[list[Hypothesis]]:
        """Where the best hypothesis has `<unk>`, search again without it, and flag the substitute."""
        unknown, found = self._unknown, self._run_our_search(source, mask, limits, pause, False)
        if rows := [row for row, (best, *_) in enumerate(found) if unknown in best.tokens]:
            again = source.select(rows), mask[rows], [limits[row] for row in rows]
            for row, hypotheses in zip(
                rows, self._run_our_search(*again, pause, True), strict=True
            ):
                found[row] = [replace(one, search_flags=("vocabulary",)) for one in hypotheses]
        return [
            [best, *(one for one in rest if unknown not in one.tokens)] for best, *rest in found
        ]

    def _run_our_search(
        self, source: Source, mask: Tensor, limits: list[int], pause: Pause, bans_unknown: bool
    ) -> list[list[Hypothesis]]:
        family, ids = self.prompting.family, source.ids
        arguments = self._generate_arguments(limits, bans_unknown)
        prompt = family.returned_prompt(family.repad_for_generate(ids, mask)[0])
        settings = settings_from_config(self.model.generation_config, arguments, ids, prompt)
        start = arguments.get("decoder_start_token_id", self.prompting.start)
        aligned = any(map(_needs_alignment, source.requests))
        per_sentence_limits = limits if min(limits) < max(limits) else None
        return self.steering.search(
            source,
            mask,
            ids.new_full((len(ids), 1), start),
            settings,
            aligned,
            pause,
            limits=per_sentence_limits,
        )[0]

    def _run_stock_generate(
        self, source: Source, mask: Tensor, limits: list[int], _: Pause
    ) -> list[list[Hypothesis]]:
        prompting, arguments = self.prompting, self._generate_arguments(limits)
        ids, mask = prompting.family.repad_for_generate(source.ids, mask)
        model: Any = self.model  # `generate` comes from a mixin that `PreTrainedModel` lacks.
        sequences = model.generate(input_ids=ids, attention_mask=mask, **arguments)
        prompt, found = prompting.family.returned_prompt(ids), []
        ends = {source.vocabulary.eos}
        ends.update(torch.tensor(arguments.get("eos_token_id") or []).flatten().tolist())
        for row, limit in zip(sequences.tolist(), limits, strict=True):
            tokens = row if prompt is None else [prompting.start, *row[prompt.shape[1] :]]
            last = next((n for n in range(1, len(tokens)) if tokens[n] in ends), limit)
            tokens = tokens[: min(last, limit) + 1]
            found.append([Hypothesis(math.nan, Features(math.nan, len(tokens) - 1), tokens)])
        return found


def _needs_alignment(request: Request) -> bool:
    return bool(request.segment and request.segment.needs_alignment)
