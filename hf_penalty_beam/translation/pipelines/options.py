"""The types of a pipeline's `**options`, so that an editor completes them."""

from collections.abc import Sequence
from typing import TypedDict

import torch
from transformers import GenerationConfig, LogitsProcessorList

from ...generation.glossary.terms import GlossaryLike
from ...generation.profile.settings import ProfileLike
from ...generation.scorers.source import Scorer
from ..memory.memory import MemoryLike
from ..options import LoadingOptions, TranslatorOptions
from ..rescoring import Rescorer


class GenerateOptions(TypedDict, total=False):
    """The arguments of `generate` that are usual in translation. Others are passed on too."""

    generation_config: GenerationConfig
    max_length: int
    max_new_tokens: int
    min_length: int
    min_new_tokens: int
    length_penalty: float
    early_stopping: bool | str
    repetition_penalty: float
    no_repeat_ngram_size: int
    bad_words_ids: list[list[int]]
    forced_bos_token_id: int
    logits_processor: LogitsProcessorList
    do_sample: bool
    temperature: float
    top_k: int
    top_p: float


class CallOptions(GenerateOptions, total=False):
    """The arguments of `TranslationPipeline.__call__`."""

    src_lang: str | None
    tgt_lang: str | None
    batch_size: int
    num_beams: int
    num_return_sequences: int
    return_tensors: bool
    clean_up_tokenization_spaces: bool
    stop_sequence: str | None
    format: str | None
    glossary: GlossaryLike
    memory: MemoryLike
    scorers: Sequence[Scorer]
    rescorer: Rescorer | None
    truncation: bool | str
    num_workers: int
    return_text: bool


class PipelineOptions(TranslatorOptions, CallOptions, total=False):
    """The `**options` of `TranslationPipeline`."""

    profile: ProfileLike


class PipelineLoadingOptions(PipelineOptions, LoadingOptions, total=False):
    """The `**options` of `pipeline`."""

    dtype: str | torch.dtype | None
    use_auth_token: str | bool | None


class SaveOptions(TypedDict, total=False):
    """The `**options` of `TranslationPipeline.save_pretrained`."""

    max_shard_size: int | str
    variant: str | None
