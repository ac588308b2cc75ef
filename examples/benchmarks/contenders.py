"""The ways to run a model that `speed.py` times. Each turns lines of text into lines of text.

All get the same token ids. A language model's peers stop at a line break, as we do. Their limit on a
batch's length is half of ours, which is generous, so that a loop does not hold them up for long.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import LogitsProcessor

from hf_penalty_beam import PenaltyBeamSearch, Profile, Translator

Run = Callable[[Sequence[str]], list[str]]
Settings = dict[str, Run]  # One system at each batch size that is worth a try.
OFF = Profile.from_pretrained("off")
THREADS = torch.get_num_threads()


class DoNothing(LogitsProcessor):
    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return scores


class Batch(NamedTuple):
    lines: list[int]
    ids: list[list[int]]
    limit: int  # Of new tokens.


class Contenders:
    def __init__(
        self, folder: str, scratch: Path, length: int | None, sizes: Sequence[int], **options: Any
    ) -> None:
        """`length` fixes the number of output tokens."""
        self.folder, self.scratch, self.length, self.sizes = folder, scratch, length, sizes
        self.again = partial(Contenders, folder, scratch, length, sizes, **options)  # It pickles.
        self.limits = {"min_new_tokens": length, "max_new_tokens": length} if length else {}
        self.options = options | {"generation": self.limits}
        self.translator = Translator.from_pretrained(folder, **self.options)
        self.model, self.prompting = self.translator.model, self.translator.prompting
        self.on_cpu = self.model.device.type == "cpu"
        self.is_causal = not self.model.config.is_encoder_decoder
        # Random weights write nonsense, which would be searched for again and again.
        once = {"split_sentences": False, "protect": False, "retry_factor": 1}
        self.changes = once if length else {}
        self.default = Profile(**self.changes)
        self.generation = {"do_sample": False, **self.prompting.generation}
        if self.is_causal:
            breaks = self.prompting.tokenizer(["\n", "\n\n"], add_special_tokens=False).input_ids
            self.ends = sorted({*self.prompting.ends, *(ids[0] for ids in breaks)})
            self.generation |= {"eos_token_id": self.ends, "pad_token_id": self.prompting.pad}

    def batches(self, lines: Sequence[str], size: int) -> Iterator[Batch]:
        prompting, sources = self.prompting, self.prompting.encode_with_spans(lines)
        sizes = [(len(one.span), len(one.ids)) for one in sources]
        limits = prompting.family.max_new_tokens(self.model, prompting.languages, sizes)
        order = sorted(range(len(lines)), key=lambda line: -len(sources[line].ids))
        for start in range(0, len(order), size):
            some = order[start : start + size]
            limit = max(limits[line] for line in some) // 2 if limits else prompting.window - 1
            yield Batch(some, [sources[line].ids for line in some], self.length or limit)

    def in_batches(self, size: int, search: Callable[[Batch], Any]) -> Run:
        """`search` gives each source's new tokens. It may be lazy: all batches are begun first."""

        def run(lines: Sequence[str]) -> list[str]:
            texts = [""] * len(lines)
            for some, found in [(one.lines, search(one)) for one in self.batches(lines, size)]:
                for line, ids in zip(some, found, strict=True):
                    texts[line] = self.prompting.decode(ids)
            return texts

        return run

    def generate(
        self, profile: Profile | None = None, processors: Sequence[Any] = (), beams: int = 4
    ) -> Settings:
        """Stock `generate`, or with a profile, our `custom_generate`."""
        prompting, tokenizer = self.prompting, self.prompting.tokenizer
        options = self.generation | {"num_beams": beams, "logits_processor": list(processors)}
        if profile:
            languages = {"source_lang": prompting.source_lang, "target_lang": prompting.target_lang}
            options["custom_generate"] = PenaltyBeamSearch(tokenizer, profile, **languages)

        def search(batch: Batch) -> list[list[int]]:
            side = "left" if self.is_causal else "right"
            padded = tokenizer.pad({"input_ids": batch.ids}, padding_side=side, return_tensors="pt")
            limits = {"max_length": None, "max_new_tokens": batch.limit, **self.limits}
            output = self.model.generate(**padded.to(self.model.device), **options, **limits)
            return output[:, padded.input_ids.shape[1] if self.is_causal else 0 :].tolist()

        return {f"batch {size}": self.in_batches(size, search) for size in self.sizes}

    def ours(self, profile: Profile, int8: bool = False) -> Settings:
        translator = self.translator
        if int8:
            translator = Translator.from_pretrained(self.folder, int8=True, **self.options)
        return {"its defaults": translator.variant(profile).translate}

    def ours_through_forward(self) -> Settings:
        """As a model of any other architecture runs: a hook keeps it from being read."""
        model, languages = copy.deepcopy(self.model), self.prompting.languages
        model.register_forward_pre_hook(lambda *_: None)
        options = {"source_lang": languages[0], "target_lang": languages[1]}
        translator = Translator(model, self.prompting.tokenizer, generation=self.limits, **options)
        return {"its defaults": translator.variant(self.default).translate}

    def ctranslate2(self, compute_type: str) -> Settings:
        import ctranslate2

        converted, device = self.scratch / "ctranslate2", self.model.device.type
        if not converted.exists():
            ctranslate2.converters.TransformersConverter(self.folder).convert(str(converted))
        spelt = self.prompting.tokenizer.convert_ids_to_tokens

        @cache
        def engine(workers: int) -> Any:
            kind = ctranslate2.Generator if self.is_causal else ctranslate2.Translator
            threads = {"inter_threads": workers, "intra_threads": THREADS // workers}
            loaded = kind(str(converted), device, compute_type=compute_type, **threads)
            torch.set_num_threads(THREADS)  # CTranslate2 changes the setting, which they share.
            return loaded

        def translating(loaded: Any) -> Callable[[Batch], Any]:
            def search(batch: Batch) -> Iterator[list[int]]:
                limits = {
                    "min_decoding_length": self.length or 1,
                    "max_decoding_length": batch.limit,
                }
                jobs = loaded.translate_batch(
                    list(map(spelt, batch.ids)), beam_size=4, asynchronous=True, **limits
                )
                numbered = self.prompting.tokenizer.convert_tokens_to_ids
                return (numbered(job.result().hypotheses[0]) for job in jobs)

            return search

        def generating(loaded: Any) -> Callable[[Batch], Any]:
            # It keeps the keys and values of a static prompt, and reads the rest in one pass.
            (example,) = self.prompting.encode_with_spans(["a"])
            instruction = example.ids[: example.span.start - 1]
            options = {"static_prompt": spelt(instruction), "include_prompt_in_result": False}
            options |= {"beam_size": 4, "end_token": self.ends, "asynchronous": True}

            def search(batch: Batch) -> Iterator[list[int]]:
                prompts = [spelt(ids[len(instruction) :]) for ids in batch.ids]
                # What a prompt has beyond the shortest counts as output.
                limit = batch.limit + len(prompts[0]) - len(prompts[-1])
                jobs = loaded.generate_batch(
                    prompts, min_length=self.length or 0, max_length=limit, **options
                )
                return (job.result().sequences_ids[0] for job in jobs)

            return search

        searching = generating if self.is_causal else translating
        # An engine is made at its first use, since its idle threads slow the other systems' threads.
        search = cache(lambda workers: searching(engine(workers)))
        return {
            f"batch {size}, {workers} worker(s)": self.in_batches(
                size, lambda batch, workers=workers: search(workers)(batch)
            )
            for size, workers in product(self.sizes, sorted({1, THREADS if self.on_cpu else 1}))
        }
