"""Fine-tune a model, and save it with its tokenizer and profile."""

import json
import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import torch
from transformers import (
    PreTrainedModel,
    PreTrainedTokenizerBase,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from ..generation.profile.settings import Profile, stored_profile
from ..generation.qtable.examples import encode_pairs
from ..generation.qtable.predictions import fits_window
from ..models.families.family import Languages
from ..models.families.marian import sinusoidal_embeddings
from ..models.from_scratch import save_new_model
from ..models.loading import DEFAULT_MODEL, hub_arguments_of, load_model, load_tokenizer
from ..models.prompts import Prompting
from ..models.teacher_forcing import collate
from ..models.template import Prompt
from ..text.length_prior import LengthPrior
from ..text.pair import Pair
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError
from ..utils.files import StrPath, atomic_folder
from .callback import CheckpointRerankCallback
from .loss import CoverageLossMixin
from .metrics.scores import DEV_SCORES, Scores
from .reranking.checkpoints import checkpoint_folders
from .tuning.qlearning import learn_qtable

logger = logging.getLogger(__name__)


class _CoverageTrainer(CoverageLossMixin, Seq2SeqTrainer):
    pass


def train(
    pairs: Sequence[Pair],
    dev: Sequence[Pair],
    output: StrPath,
    model: StrPath | None = DEFAULT_MODEL,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: Prompt | None = None,
    resume: bool = False,
    epochs: float = 3,
    max_steps: int | None = None,
    save_steps: int | None = None,
    keep: int = 7,
    batch_size: int = 32,
    accumulate: int = 1,
    learning_rate: float | None = None,
    coverage: float = 0.0,
    label_smoothing: float = 0.1,
    qtable: bool = False,
    rerank: bool = True,
    seed: int = 0,
) -> Path:
    """Fine-tune a model, or train a new one, and save a folder that `Translator` can load.

    Args:
        pairs (`Sequence[Pair]`): The (source, target) texts to train on. Pairs that are too long for
            the model are left out, with a warning.
        dev (`Sequence[Pair]`): The pairs to evaluate on at each save.
        output (`str` or `Path`): The run's folder, for the checkpoints and the final model.
        model (`str` or `Path`, *optional*, defaults to `"Helsinki-NLP/opus-mt-en-zh"`): The Hub name or
            folder of the model to start from. `None` builds a new model and tokenizer from `pairs`.
        source_lang (`str`, *optional*): The sources' language. Without it, the model's own.
        target_lang (`str`, *optional*): The targets' language. Without it, the model's own.
        prompt (`str` or `list[dict]`, *optional*): The prompt to train with, as in `Translator`.
            Without it, that of the model's profile, or else of its family.
        resume (`bool`, *optional*, defaults to `False`): Continue from the last complete checkpoint
            in `output`. Otherwise a folder that already holds a run is refused.
        epochs (`float`, *optional*, defaults to `3`): The number of passes over `pairs`.
        max_steps (`int`, *optional*): The number of optimiser steps. It overrides `epochs`.
        save_steps (`int`, *optional*): The steps between saves. Without it, the run saves ten times.
        keep (`int`, *optional*, defaults to `7`): How many checkpoints are kept on disk and reranked.
        batch_size (`int`, *optional*, defaults to `32`): The pairs in a batch, for each process.
        accumulate (`int`, *optional*, defaults to `1`): The batches in each optimiser step.
        learning_rate (`float`, *optional*): The peak learning rate. Without it, the model's size
            decides: from 7e-4 for the smallest models down to 1e-5.
        coverage (`float`, *optional*, defaults to `0.0`): The weight of the coverage penalty in
            `translation_loss`.
        label_smoothing (`float`, *optional*, defaults to `0.1`): The loss's label smoothing.
        qtable (`bool`, *optional*, defaults to `False`): After training, learn a Q-table from `pairs`.
        rerank (`bool`, *optional*, defaults to `True`): Translate `dev` at each save, and log the
            scores of `CheckpointRerankCallback`.
        seed (`int`, *optional*, defaults to `0`): The random seed.

    Returns:
        The run's folder.
    """
    run = Path(output)
    pairs, dev = [Pair(*pair) for pair in pairs], [Pair(*pair) for pair in dev]
    checkpoint = _checkpoint_to_resume(run, resume)
    interval, gpu = save_steps or 0.1, torch.cuda.is_available()
    bf16 = gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    arguments = Seq2SeqTrainingArguments(
        output_dir=str(run),
        num_train_epochs=epochs,
        max_steps=max_steps or -1,
        per_device_train_batch_size=batch_size,
        per_device_eval_batch_size=batch_size,
        gradient_accumulation_steps=accumulate,
        label_smoothing_factor=label_smoothing,
        save_total_limit=keep,
        seed=seed,
        warmup_steps=0.05,
        train_sampling_strategy="group_by_length",
        eval_strategy="steps",
        eval_steps=interval,
        save_steps=interval,
        logging_steps=interval,
        prediction_loss_only=True,
        remove_unused_columns=False,
        use_cpu=not gpu,
        bf16=bf16,
        fp16=gpu and not bf16,
    )
    set_seed(seed)
    if model is None:
        model = run / "untrained"
        with arguments.main_process_first(local=False):
            if arguments.should_save and checkpoint is None:
                shutil.rmtree(model, ignore_errors=True)
                with atomic_folder(model) as folder:
                    save_new_model(folder, pairs, source_lang, target_lang)

    network, tokenizer = load_model(model, "cpu", "float32"), load_tokenizer(model)
    # Sinusoidal position tables are not saved, so training must not change them.
    for table in sinusoidal_embeddings(network):
        table.requires_grad_(False)
    inherited = stored_profile(model, **hub_arguments_of(tokenizer)) or Profile()
    requested = Languages(source_lang, target_lang)
    prompt = inherited.prompt if prompt is None else prompt
    prompting = Prompting(
        network, tokenizer, requested, inherited.languages, prompt, for_training=True
    )
    prompting.family.save_as_default(network, prompting.task)
    profile = Profile(
        prior=LengthPrior.fit(pairs),
        source_lang=prompting.source_lang,
        target_lang=prompting.target_lang,
        prompt=prompting.prompt,
    )
    translator = Translator(network, prompting.tokenizer, profile)
    # Smaller models get a higher rate: 7e-4 at 6M parameters, 5e-5 at opus-mt's 78M.
    default_rate = min(7e-4, max(1e-5, 4e3 / network.num_parameters()))
    arguments.learning_rate = learning_rate or default_rate
    trainer = _CoverageTrainer(
        model=network,
        args=arguments,
        train_dataset=_tokenized_dataset(prompting, pairs, "train"),
        eval_dataset=_tokenized_dataset(prompting, dev, "dev"),
        processing_class=prompting.tokenizer,
        data_collator=partial(_collate_rows, network),
        coverage=coverage,
        translator=translator,
    )
    reranker = CheckpointRerankCallback(trainer, dev, keep, profile=profile) if rerank else None
    if reranker:
        trainer.add_callback(reranker)
    # Save the profile first, so that an unfinished run's checkpoints can use it.
    if arguments.should_save:
        profile.save_pretrained(run)
    trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    if arguments.should_save:
        dev_scores = reranker.scores.get("last") if reranker else None
        _save_final_model(run, network, prompting.tokenizer, dev_scores)
    if qtable:
        learned = learn_qtable(translator, pairs, held_out=dev, progress=arguments.should_save)
        if arguments.should_save:
            learned.profile.save_pretrained(run)
    trainer.accelerator.wait_for_everyone()
    return run


def _save_final_model(
    run: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dev_scores: Scores | None
) -> None:
    with tempfile.TemporaryDirectory(dir=run) as staging:
        model.save_pretrained(staging)
        tokenizer.save_pretrained(staging)
        if dev_scores:
            Path(staging, DEV_SCORES).write_text(json.dumps(asdict(dev_scores)))
        # Move config.json last, so that a half-saved model does not load.
        for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(run / file.name)


def _tokenized_dataset(prompting: Prompting, pairs: Sequence[Pair], name: str) -> datasets.Dataset:
    encoded = (ids for _, *ids in encode_pairs(prompting, ([pair] for pair in pairs), name))
    kept = [pair for pair in encoded if fits_window(prompting, *pair)]
    if len(kept) < len(pairs):
        logger.warning(
            "%s: left out %d of %d pairs that are longer than the model's %d tokens.",
            *(name, len(pairs) - len(kept), len(pairs), prompting.window),
        )
    if not kept:
        raise PenaltyBeamError(f"No {name} pair is left.")
    return datasets.Dataset.from_dict({
        "source": [source for source, _ in kept],
        "route": [prompting.as_hypothesis(target) for _, target in kept],
        "length": [len(source) + len(target) for source, target in kept],
    })  # fmt: skip


def _collate_rows(model: PreTrainedModel, rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    batch = collate(model, [row["source"] for row in rows], [row["route"] for row in rows])
    return {name: tensor.cpu() for name, tensor in batch.items()}  # The Trainer pins CPU memory.


def _checkpoint_to_resume(run: Path, resume: bool) -> Path | None:
    """The last complete checkpoint, or None to start from the beginning."""
    folders = checkpoint_folders(run) if run.is_dir() else []
    has_model = (run / "config.json").exists()
    if not resume and (folders or has_model):
        raise PenaltyBeamError(f"{run} holds a run already. Pass --resume, or name a new folder.")
    for folder in reversed(folders):
        try:  # The Trainer writes this file last, so an interrupted save lacks it.
            json.loads((folder / "trainer_state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            logger.warning("%s was not saved whole, and is passed over.", folder)
        else:
            return folder
    if has_model:
        raise PenaltyBeamError(f"{run} holds a model, and no checkpoint to resume from.")
    if resume:
        logger.warning("%s has no whole checkpoint, so training starts from the beginning.", run)
    return None
