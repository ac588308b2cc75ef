"""The arguments of a pipeline's call, and what they ask of a `Translator`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ...models.families.family import Languages
from ...utils.errors import PenaltyBeamError
from ..translator import Translator

Records = list[dict[str, Any]]  # One for each sequence that is returned.

# Long text is split into sentences and never truncated, and inputs are read in this process.
_IGNORED = ("truncation", "num_workers", "return_text", "transformers_version")
_STEERING = ("glossary", "memory", "scorers", "rescorer")


@dataclass(frozen=True)
class Call:
    """The settings of one call: the pipeline's defaults, overridden by the call's arguments."""

    languages: Languages
    batch_size: int
    beams: int | None
    count: int
    tensors: bool
    clean_up: bool
    stop_sequence: str | None
    format: str | None
    steering: dict[str, Any]  # For `Translator.variant`.
    generation: dict[str, Any]
    # Cached, because a dataset comes in many chunks and preparing a memory for each is too slow.
    _variants: dict[Translator, Translator] = field(default_factory=dict)

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> "Call":
        """Parse arguments that have Transformers' names. A later dict overrides an earlier one."""
        given: dict[str, Any] = {}
        for layer in layers:
            config = layer.get("generation_config")
            for name, value in {**(config.to_diff_dict() if config else {}), **layer}.items():
                if value is not None and name not in _IGNORED and not name.startswith("_"):
                    given[name] = value
        given.pop("generation_config", None)
        call = cls(
            Languages(given.pop("src_lang", None), given.pop("tgt_lang", None)),
            given.pop("batch_size", 1),
            given.pop("num_beams", None),
            given.pop("num_return_sequences", 1),
            given.pop("return_tensors", False),
            given.pop("clean_up_tokenization_spaces", False),
            given.pop("stop_sequence", None),
            given.pop("format", None),
            {name: given.pop(name) for name in _STEERING if name in given},
            given,
        )
        if min(call.batch_size, call.count) < 1:
            raise PenaltyBeamError("`batch_size` and `num_return_sequences` must be 1 or more.")
        return call

    def run(self, translator: Translator, texts: list[str]) -> list[Records]:
        if translator not in self._variants:
            self._variants[translator] = self._variant(translator)
        translator = self._variants[translator]
        return [
            [self._record(translator, text) for text in some]
            for some in self._sequences(translator, texts)
        ]

    def _variant(self, translator: Translator) -> Translator:
        changes = self.generation or self.stop_sequence or self.steering
        beams = translator.beams if self.beams is None else self.beams
        if not changes and beams == translator.beams:
            return translator
        generation = translator.generation | self.generation
        if positions := getattr(translator.model.config, "max_position_embeddings", None):
            for name, most in (("max_length", positions), ("max_new_tokens", positions - 1)):
                if name in generation:
                    generation[name] = min(generation[name], most)
        if self.stop_sequence:
            stop = translator.tokenizer.encode(self.stop_sequence, add_special_tokens=False)
            generation["eos_token_id"] = stop[0]
        plain = translator.plain
        if generation.get("do_sample"):
            plain = True  # Only stock `generate` samples.
            for name in (*_STEERING, "ensemble", "int8"):
                if self.steering.get(name, getattr(translator, name)):
                    raise PenaltyBeamError(f"Sampling follows no {name}: leave `do_sample` unset.")
        return translator.variant(beams=beams, plain=plain, generation=generation, **self.steering)

    def _sequences(self, translator: Translator, texts: list[str]) -> list[list[str]]:
        """`count` translations of each text."""
        stream = partial(translator.stream, texts, format=self.format)
        if self.count == 1 or translator.generation.get("do_sample"):
            draws = [[one.text for one in stream()] for _ in range(self.count)]
            return [list(some) for some in zip(*draws, strict=True)]
        if self.count > translator.beams:
            raise PenaltyBeamError(
                f"`num_return_sequences` ({self.count}) cannot be more than "
                f"`num_beams` ({translator.beams})."
            )
        results = stream(alternatives=self.count)
        found = [[other.text for other in one.alternatives] or [one.text] for one in results]
        # Callers rely on the count, so repeat the last translation if there are too few.
        return [some + some[-1:] * (self.count - len(some)) for some in found]

    def _record(self, translator: Translator, text: str) -> dict[str, Any]:
        if self.tensors:
            prompting = translator.prompting
            ids = prompting.as_hypothesis(prompting.encode_targets([text])[0])
            return {"translation_token_ids": torch.tensor(ids)}
        clean = translator.tokenizer.clean_up_tokenization
        return {"translation_text": clean(text) if self.clean_up else text}
