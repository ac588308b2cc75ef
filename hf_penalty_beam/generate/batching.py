"""Search for many texts, in batches of like length: with our search, or with stock `generate`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

import torch
from torch import Tensor

from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..runtime.batches import by_length, padded, run_in_order, workers_for
from ..runtime.networks import suits_workers
from ..scorers.request import Request
from ..scorers.source import Source
from ..search.config import settings_of
from ..search.hypothesis import Features, Hypothesis
from .steering import Steering, fitted_prior

# Source tokens times beams in a batch, and rows in a step.
_CPU_BATCH, _CPU_ROWS = 14_000, 512
_GPU_BATCH, _GPU_ROWS = 160_000, 4096
_STOCK_ROWS = 128
_SHARED_ROWS = 64  # Up to this many, the cores do better to share one batch.
_CPU_SCORES = 1 << 23  # A larger table of scores falls out of the cache.


@dataclass(frozen=True)
class Batcher:
    model: Any
    prompting: Prompting
    beams: int
    steering: Steering  # Without networks, stock `generate` searches.
    batch_tokens: int | None
    generation: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        positioned = hasattr(self.model.config, "max_position_embeddings")
        suppressed = self.model.generation_config.suppress_tokens
        unknown = self.prompting.tokenizer.unk_token_id
        if self.steering.profile.protect and unknown is not None:
            suppressed = [*(suppressed or []), unknown]  # It would leave a hole in a word.
        return {
            "num_beams": self.beams,
            "suppress_tokens": suppressed,
            # Relative positions set no limit, and a translation may be longer than its source.
            "max_length": self.prompting.window * (1 if positioned else 2),
            "max_new_tokens": None,
            "do_sample": False,
            "num_return_sequences": 1,
            **self.prompting.generation,
            **self.generation,
            "return_dict_in_generate": False,
        }

    def search(
        self, requests: Sequence[Request], done: Callable[[int], None] = lambda _: None
    ) -> list[list[Hypothesis]]:
        """Each request's hypotheses, best first. `done` hears how many requests each batch had."""
        device, networks = self.model.device, self.steering.networks
        tokens, rows = (_CPU_BATCH, _CPU_ROWS) if device.type == "cpu" else (_GPU_BATCH, _GPU_ROWS)
        if device.type == "cpu":
            rows = min(rows, max(128, _CPU_SCORES // len(self.prompting.tokenizer)))
        parallel = suits_workers(networks, device)
        batches = by_length(
            [len(request.ids) for request in requests],
            self.batch_tokens or tokens // self.beams,
            max(1, (rows if networks else _STOCK_ROWS) // self.beams),
            workers_for(math.ceil(len(requests) * self.beams / _SHARED_ROWS)) if parallel else 1,
        )

        @torch.inference_mode()
        def work(batch: list[int], cancelled: Event) -> list[list[Hypothesis]]:
            some, filler = [requests[n] for n in batch], self.prompting.tokenizer.pad_token_id
            ids, mask = padded([request.ids for request in some], filler, device)
            if not networks:
                return self._stock(ids, mask)
            return self._ours(some, ids, mask, cancelled)

        return run_in_order(batches, work, parallel, done)

    def _ours(
        self, requests: list[Request], ids: Tensor, mask: Tensor, cancelled: Event
    ) -> list[list[Hypothesis]]:
        prompting, steering, count = self.prompting, self.steering, len(ids)
        prior = fitted_prior(steering.profile, [prompting.languages])
        source = Source(vocabulary_of(prompting.tokenizer), ids, requests, prior)
        aligned = any(one.segment and one.segment.needs_alignment for one in requests)
        settings = settings_of(self.model.generation_config, self.arguments, ids)
        prompt = ids.new_full(
            (count, 1), self.arguments.get("decoder_start_token_id", prompting.start)
        )
        found, _ = steering.search(source, mask, prompt, settings, aligned, cancelled)
        for hypothesis in (one for some in found for one in some):
            hypothesis.is_cut = len(hypothesis.tokens) >= settings.max_length
        return found

    def _stock(self, ids: Tensor, mask: Tensor) -> list[list[Hypothesis]]:
        sequences = self.model.generate(input_ids=ids, attention_mask=mask, **self.arguments)
        eos, found = self.prompting.tokenizer.eos_token_id, []
        for row in sequences.tolist():
            tokens = row[: row.index(eos, 1) + 1] if eos in row[1:] else row
            cut = len(tokens) >= self.arguments["max_length"]
            found.append(
                [Hypothesis(math.nan, Features(math.nan, len(tokens) - 1), tokens, is_cut=cut)]
            )
        return found
