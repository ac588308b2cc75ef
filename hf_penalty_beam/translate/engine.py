"""Search for batches of ids: with our search, or with stock `generate` as the baseline."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from ..generate.search import Encoded, PenaltyBeamSearch
from ..generate.steering import Ranked
from ..models.prompts import Prompting
from ..runtime.batches import by_length, padded, run_in_order
from ..runtime.decoder import Network
from ..runtime.networks import suits_workers
from ..scorers.rescoring import Evidence
from ..search.finished import Hypothesis
from ..search.rules import Rules

# Source tokens times beams in a batch, and rows in a step.
_CPU_BATCH, _CPU_ROWS = 14_000, 512
_GPU_BATCH, _GPU_ROWS = 160_000, 4096
_STOCK_ROWS = 128
_CPU_SCORES = 1 << 23  # A larger table of scores falls out of the cache.


@dataclass(frozen=True)
class Engine:
    model: Any
    prompting: Prompting
    beams: int
    search: PenaltyBeamSearch | None  # None is stock `generate`.
    networks: Sequence[Network]
    batch_tokens: int | None
    generation: dict[str, Any]

    @property
    def max_length(self) -> int:
        return self.arguments["max_length"]

    @property
    def arguments(self) -> dict[str, Any]:
        positioned = hasattr(self.model.config, "max_position_embeddings")
        suppressed = self.model.generation_config.suppress_tokens
        unknown = self.prompting.tokenizer.unk_token_id
        if self.search and self.search.profile.protect and unknown is not None:
            suppressed = [*(suppressed or []), unknown]  # It would leave a hole in a word.
        return {
            "num_beams": self.beams,
            "suppress_tokens": suppressed,
            # Relative positions set no limit, and a translation may be longer than its source.
            "max_length": self.prompting.window * (1 if positioned else 2),
            "max_new_tokens": None,
            "do_sample": False,
            "num_return_sequences": 1,
            "return_dict_in_generate": False,
            **self.prompting.generation,
            **self.generation,
        }

    def run(self, sources: list[list[int]], done: Callable[[int], None]) -> list[list[Ranked]]:
        """Each source's hypotheses, best first. `done` hears how many sources each batch had."""
        on_cpu = self.model.device.type == "cpu"
        tokens, rows = (_CPU_BATCH, _CPU_ROWS) if on_cpu else (_GPU_BATCH, _GPU_ROWS)
        if on_cpu:  # Few sentences are still cut into a batch or two for each core.
            share = max(64, len(sources) * self.beams // 4 + self.beams)
            rows = min(rows, share, max(128, _CPU_SCORES // len(self.prompting.tokenizer)))
        batches = by_length(
            [len(ids) for ids in sources],
            self.batch_tokens or tokens // self.beams,
            max(1, (rows if self.search else _STOCK_ROWS) // self.beams),
        )

        def work(batch: list[int], cancelled: Event) -> list[list[Ranked]]:
            filler = self.prompting.tokenizer.pad_token_id
            ids, mask = padded([sources[index] for index in batch], filler, self.model.device)
            with torch.inference_mode():
                if self.search is None:
                    return self._stock(ids, mask)
                return self._ours(self.search, ids, mask, cancelled)

        return run_in_order(batches, work, suits_workers(self.networks, self.model.device), done)

    def _ours(
        self, search: PenaltyBeamSearch, ids: Tensor, mask: Tensor, cancelled: Event
    ) -> list[list[Ranked]]:
        memories = [network.encode(ids, mask) for network in self.networks]
        encoded = Encoded(ids, mask, self.networks, memories)

        # Going through `generate` makes it turn the model's generation config into processors.
        def loop(
            model: Any,
            input_ids: Tensor,
            logits_processor: Any,
            stopping_criteria: Any,
            generation_config: Any,
            **model_kwargs: Any,
        ) -> list[list[Ranked]]:
            rules = Rules(generation_config, logits_processor, stopping_criteria, ids.device)
            return search.search(encoded, input_ids[:: rules.beams], rules, cancelled)[0]

        unused: Any = memories[0][..., :1]  # It only stops `generate` from encoding again.
        return self.model.generate(
            input_ids=ids,
            attention_mask=mask,
            encoder_outputs=BaseModelOutput(last_hidden_state=unused),
            custom_generate=loop,
            **self.arguments,
        )

    def _stock(self, ids: Tensor, mask: Tensor) -> list[list[Ranked]]:
        sequences = self.model.generate(input_ids=ids, attention_mask=mask, **self.arguments)
        eos, found = self.prompting.tokenizer.eos_token_id, []
        for row in sequences.tolist():
            tokens = row[: row.index(eos, 1) + 1] if eos in row[1:] else row
            hypothesis = Hypothesis(tokens, len(tokens) - 1, math.nan, math.nan, [], [])
            found.append([Ranked(hypothesis, math.nan, Evidence(math.nan, hypothesis.length))])
        return found
