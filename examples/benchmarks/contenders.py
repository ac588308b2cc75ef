"""The ways to run a model that `speed.py` times. Each turns lines of text into lines of text."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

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


class Contenders:
    def __init__(
        self, folder: str, scratch: Path, length: int | None, sizes: Sequence[int], **options: Any
    ) -> None:
        """`length` fixes the number of output tokens."""
        self.folder, self.scratch, self.length, self.options = folder, scratch, length, options
        self.limits = {"min_length": length + 1, "max_length": length + 1} if length else {}
        self.translator = Translator.from_pretrained(folder, generation=self.limits, **options)
        self.model, self.prompting = self.translator.model, self.translator.prompting
        self.on_cpu = self.model.device.type == "cpu"
        self.sizes = sizes
        # A line that is split would be written at the fixed length several times.
        self.default = Profile(split_sentences=not length)

    def generate(self, profile: Profile | None = None, processors: Sequence[Any] = ()) -> Settings:
        """Stock `generate`, or with a profile, our `custom_generate`."""
        prompting, tokenizer = self.prompting, self.prompting.tokenizer
        options = {"max_length": prompting.window, **prompting.generation, **self.limits}
        options["logits_processor"] = list(processors)
        if profile:
            options["custom_generate"] = PenaltyBeamSearch(
                tokenizer, profile, target_lang=prompting.target_lang
            )

        def at(size: int) -> Run:
            def run(lines: Sequence[str]) -> list[str]:
                sources, texts = prompting.encode(lines), [""] * len(lines)
                order = sorted(range(len(lines)), key=lambda line: -len(sources[line]))
                for start in range(0, len(order), size):
                    some = order[start : start + size]
                    batch = tokenizer.pad({"input_ids": [sources[line] for line in some]})
                    batch = batch.convert_to_tensors("pt").to(self.model.device)
                    output = self.model.generate(
                        **batch, num_beams=self.translator.beams, **options
                    )
                    for line, ids in zip(some, output.tolist(), strict=True):
                        texts[line] = prompting.decode(ids)
                return texts

            return run

        return {f"batch {size}": at(size) for size in self.sizes}

    def ours(self, profile: Profile, int8: bool = False) -> Settings:
        translator = self.translator
        if int8:
            options = {"int8": True, "generation": self.limits, **self.options}
            translator = Translator.from_pretrained(self.folder, **options)
        return {"its defaults": translator.variant(profile).translate}

    def ctranslate2(self, compute_type: str) -> Settings:
        import ctranslate2

        converted, tokenizer = self.scratch / "ctranslate2", self.prompting.tokenizer
        if not converted.exists():
            ctranslate2.converters.TransformersConverter(self.folder).convert(str(converted))
        threads, device = THREADS, self.model.device.type

        @cache
        def engine(workers: int) -> Any:
            return ctranslate2.Translator(
                str(converted),
                device,
                compute_type=compute_type,
                inter_threads=workers,
                intra_threads=threads // workers,
            )

        def at(size: int, workers: int) -> Run:
            loaded = engine(workers)
            torch.set_num_threads(threads)  # CTranslate2 changes the setting, which they share.

            def run(lines: Sequence[str]) -> list[str]:
                results = loaded.translate_batch(
                    list(map(tokenizer.convert_ids_to_tokens, self.prompting.encode(lines))),
                    beam_size=self.translator.beams,
                    max_batch_size=size,
                    min_decoding_length=self.length or 1,
                    max_decoding_length=self.length or self.prompting.window,
                )
                found = (tokenizer.convert_tokens_to_ids(r.hypotheses[0]) for r in results)
                return list(map(self.prompting.decode, found))

            return run

        crews = sorted({1, threads if self.on_cpu else 1})
        return {f"batch {n}, {w} worker(s)": at(n, w) for n, w in product(self.sizes, crews)}
