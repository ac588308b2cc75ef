"""Search for many texts, in batches of like length: with our search, or with stock `generate`."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..models.heads import alignment_heads
from ..models.prompts import Prompting
from ..models.runtime.batches import Pause, by_length, no_pause, padded, run_batches, workers_for
from ..models.runtime.networks import suits_workers
from ..models.vocabulary import vocabulary_of
from ..utils.errors import PenaltyBeamError
from .scorers.request import Request
from .scorers.source import Source
from .search.config import settings_of
from .search.hypothesis import Features, Hypothesis
from .steering import Steering, fitted_prior

Searched = Generator[tuple[list[int], list[list[Hypothesis]]], None, None]

# In a batch: input tokens times beams, rows in a step, and bytes of a language model's cache.
_CPU_BATCH = 14_000, 512, 1 << 30
_GPU_BATCH = 160_000, 4096, 4 << 30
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

    def __post_init__(self) -> None:
        steering = self.steering
        if not steering.networks and (steering.scorers or steering.memory):
            raise PenaltyBeamError("Plain search and sampling follow no `scorers` and no memory.")

    def search(self, requests: Sequence[Request], pause: Pause = no_pause) -> Searched:
        """Each batch as it finishes: its places among the requests, and their hypotheses, best first."""
        return self.attending(any(map(_needs_alignment, requests)))._search(requests, pause)

    def attending(self, aligned: bool) -> "Batcher":
        """With each model's alignment heads, if the steering or an `aligned` output needs them."""
        if not self.steering.networks:
            return self
        find = partial(alignment_heads, prompting=self.prompting)
        return replace(self, steering=self.steering.with_heads(find, aligned))

    def _search(self, requests: Sequence[Request], pause: Pause) -> Searched:
        device, networks = self.model.device, self.steering.networks
        tokens, rows, memory = _CPU_BATCH if device.type == "cpu" else _GPU_BATCH
        if device.type == "cpu":
            rows = min(rows, max(128, _CPU_SCORES // len(self.prompting.tokenizer)))
        tokens = min(tokens, self.prompting.family.batch_tokens(self.model, memory) or tokens)
        parallel = len(requests) > 1 and suits_workers(networks, device)
        batches = by_length(
            [len(request.ids) for request in requests],
            self.batch_tokens or tokens // self.beams,
            max(1, (rows if networks else _STOCK_ROWS) // self.beams),
            workers_for(math.ceil(len(requests) * self.beams / _SHARED_ROWS)) if parallel else 1,
        )
        # Worked out here, since a tokenizer may not be shared among threads.
        limits = self._limits(requests)
        prior = fitted_prior(self.steering.profile, [self.prompting.languages])
        vocabulary = vocabulary_of(self.prompting.tokenizer)

        @torch.inference_mode()
        def work(batch: list[int], pause: Pause) -> list[list[Hypothesis]]:
            some, most = [requests[n] for n in batch], [limits[n] for n in batch]
            ids, mask = padded([request.ids for request in some], self.prompting.pad, device)
            source = Source(vocabulary, ids, some, prior, self.prompting.ends)
            found = (self._ours if networks else self._stock)(source, mask, most, pause)
            for hypotheses, limit in zip(found, most, strict=True):
                for hypothesis in hypotheses:
                    hypothesis.is_cut = len(hypothesis.tokens) > limit
            return found

        return run_batches(batches, work, parallel, pause)

    def _limits(self, requests: Sequence[Request]) -> list[int]:
        """The most tokens that each may generate. `max_length` counts the start token, and no prompt."""
        family, asked = self.prompting.family, self.generation
        if asked.get("max_new_tokens") or asked.get("max_length"):
            return [asked.get("max_new_tokens") or asked["max_length"] - 1] * len(requests)
        sizes = [(len(request.span), len(request.ids)) for request in requests]
        limits = family.limits(self.model, self.prompting.languages, sizes)
        return limits or [family.positions(self.model) - 1] * len(requests)

    def _arguments(self, limits: list[int]) -> dict[str, Any]:
        """For stock `generate`."""
        profile, prompting = self.steering.profile, self.prompting
        suppressed = self.model.generation_config.suppress_tokens
        unknown = prompting.tokenizer.unk_token_id
        if profile.protect and unknown is not None and unknown not in prompting.ends:
            suppressed = [*(suppressed or []), unknown]  # It would leave a hole in a word.
        # Ours replaces it, where it would also charge the source's names and numbers.
        replaced = profile.duplicates and prompting.family.continues_prompt
        return {
            "num_beams": self.beams,
            "suppress_tokens": suppressed,
            "do_sample": False,
            "num_return_sequences": 1,
            **({"repetition_penalty": 1.0} if replaced else {}),
            **prompting.generation,
            **self.generation,
            "max_length": None,
            "max_new_tokens": max(limits),
            "return_dict_in_generate": False,
        }

    def _ours(
        self, source: Source, mask: Tensor, limits: list[int], pause: Pause
    ) -> list[list[Hypothesis]]:
        family, ids, arguments = self.prompting.family, source.ids, self._arguments(limits)
        prompt = family.continued(family.for_generate(ids, mask)[0])
        settings = settings_of(self.model.generation_config, arguments, ids, prompt)
        start = arguments.get("decoder_start_token_id", self.prompting.start)
        aligned = any(map(_needs_alignment, source.requests))
        uneven = limits if min(limits) < max(limits) else None
        return self.steering.search(
            source,
            mask,
            ids.new_full((len(ids), 1), start),
            settings,
            aligned,
            pause,
            limits=uneven,
        )[0]

    def _stock(
        self, source: Source, mask: Tensor, limits: list[int], _: Pause
    ) -> list[list[Hypothesis]]:
        prompting, arguments = self.prompting, self._arguments(limits)
        ids, mask = prompting.family.for_generate(source.ids, mask)
        sequences = self.model.generate(input_ids=ids, attention_mask=mask, **arguments)
        prompt, found = prompting.family.continued(ids), []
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
