"""Fine-tune a model, and leave a folder that translates."""

import json
import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import torch
from transformers import (
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from ..generation.profile.settings import Profile, stored_profile
from ..generation.qtable.examples import encode_pairs
from ..generation.qtable.expectation import fits
from ..generation.scorers.prior import LengthPrior
from ..models.families.family import Languages
from ..models.families.marian import position_tables
from ..models.forcing import collate
from ..models.loading import DEFAULT_MODEL, load_model, load_tokenizer, origin_of
from ..models.prompts import Prompting
from ..models.scratch import save_new_model
from ..text.pair import Pair
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError
from ..utils.files import Location, new_folder
from .callback import CheckpointRerankCallback
from .loss import CoverageLossMixin
from .metrics.scores import DEV_SCORES
from .reranking.checkpoints import checkpoint_folders
from .tuning.qlearning import learn_qtable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    epochs: float = 3
    max_steps: int | None = None  # Overrides `epochs`.
    save_steps: int | None = None  # None saves ten times in the run.
    keep: int = 7  # Checkpoints kept on disk, and reranked.
    batch_size: int = 32  # Pairs in a step, for each process.
    accumulate: int = 1
    learning_rate: float | None = None  # None goes by the model's size.
    coverage: float = 0.0
    label_smoothing: float = 0.1
    qtable: bool = False  # Learn a Q-table from the training pairs, as the last step.
    rerank: bool = True  # Translate the dev set at each save, and log the reranked score.
    seed: int = 0


class _Trainer(CoverageLossMixin, Seq2SeqTrainer):
    pass


def train(
    pairs: Sequence[Pair],
    dev: Sequence[Pair],
    output: Location,
    model: Location | None = DEFAULT_MODEL,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    prompt: str | None = None,
    resume: bool = False,
    **recipe: Any,
) -> Path:
    """Fine-tune `model`, or a new one for None. `recipe` takes the fields of `Recipe`."""
    run, settings = Path(output), Recipe(**recipe)
    pairs, dev = [Pair(*pair) for pair in pairs], [Pair(*pair) for pair in dev]
    checkpoint = _resume_point(run, resume)
    arguments = _arguments(run, settings)
    set_seed(settings.seed)
    if model is None:
        model = run / "untrained"
        with arguments.main_process_first(local=False):
            if arguments.should_save and checkpoint is None:
                shutil.rmtree(model, ignore_errors=True)
                with new_folder(model) as folder:
                    save_new_model(folder, pairs, source_lang, target_lang)

    network, tokenizer = load_model(model, "cpu", "float32"), load_tokenizer(model)
    # So that the model that is saved is the one that was trained.
    for table in position_tables(network):
        table.requires_grad_(False)
    inherited = stored_profile(model, **origin_of(tokenizer)) or Profile()
    asked = Languages(source_lang, target_lang)
    prompt = inherited.prompt if prompt is None else prompt
    prompting = Prompting(network, tokenizer, asked, inherited.languages, prompt, learning=True)
    prompting.family.make_default(network, prompting.task)
    profile = Profile(
        prior=LengthPrior.fit(pairs),
        source_lang=prompting.source_lang,
        target_lang=prompting.target_lang,
        prompt=prompting.prompt,
    )
    translator = Translator(network, prompting.tokenizer, profile)
    # Small models take larger steps: 7e-4 at 6M parameters, 5e-5 at opus-mt's 78M.
    by_size = min(7e-4, max(1e-5, 4e3 / network.num_parameters()))
    arguments.learning_rate = settings.learning_rate or by_size
    trainer = _Trainer(
        model=network,
        args=arguments,
        train_dataset=_dataset(prompting, pairs, "train"),
        eval_dataset=_dataset(prompting, dev, "dev"),
        processing_class=prompting.tokenizer,
        data_collator=partial(_batch, network),
        coverage=settings.coverage,
        translator=translator,
    )
    reranker = (
        CheckpointRerankCallback(trainer, dev, settings.keep, profile=profile)
        if settings.rerank
        else None
    )
    if reranker:
        trainer.add_callback(reranker)
    if arguments.should_save:  # Now, so that the checkpoints of an unfinished run can use it.
        profile.save_pretrained(run)
    trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    if arguments.should_save:
        with tempfile.TemporaryDirectory(dir=run) as draft:
            network.save_pretrained(draft)
            prompting.tokenizer.save_pretrained(draft)
            if reranker and reranker.scores:
                Path(draft, DEV_SCORES).write_text(json.dumps(asdict(reranker.scores["last"])))
            # Without its config the folder does not load, so that file comes last.
            for file in sorted(Path(draft).iterdir(), key=lambda file: file.name == "config.json"):
                file.replace(run / file.name)
    if settings.qtable:
        profile = learn_qtable(
            translator, pairs, held_out=dev, progress=arguments.should_save
        ).profile
        if arguments.should_save:
            profile.save_pretrained(run)
    trainer.accelerator.wait_for_everyone()
    return run


def _arguments(run: Path, recipe: Recipe) -> Seq2SeqTrainingArguments:
    gpu = torch.cuda.is_available()
    bf16 = gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    return Seq2SeqTrainingArguments(
        output_dir=str(run),
        num_train_epochs=recipe.epochs,
        max_steps=recipe.max_steps or -1,
        per_device_train_batch_size=recipe.batch_size,
        per_device_eval_batch_size=recipe.batch_size,
        gradient_accumulation_steps=recipe.accumulate,
        warmup_steps=0.05,
        label_smoothing_factor=recipe.label_smoothing,
        train_sampling_strategy="group_by_length",
        eval_strategy="steps",
        eval_steps=recipe.save_steps or 0.1,
        save_steps=recipe.save_steps or 0.1,
        logging_steps=recipe.save_steps or 0.1,
        save_total_limit=recipe.keep,
        prediction_loss_only=True,
        remove_unused_columns=False,
        use_cpu=not gpu,
        bf16=bf16,
        fp16=gpu and not bf16,
        seed=recipe.seed,
    )


def _dataset(prompting: Prompting, pairs: Sequence[Pair], name: str) -> datasets.Dataset:
    encoded = (ids for _, *ids in encode_pairs(prompting, ([pair] for pair in pairs), name))
    kept = [pair for pair in encoded if fits(prompting, *pair)]
    if len(kept) < len(pairs):
        logger.warning(
            "%s: left out %d of %d pairs that are longer than the model's %d tokens.",
            *(name, len(pairs) - len(kept), len(pairs), prompting.window),
        )
    if not kept:
        raise PenaltyBeamError(f"No {name} pair is left.")
    return datasets.Dataset.from_dict({
        "source": [source for source, _ in kept],
        "route": [prompting.route(target) for _, target in kept],
        "length": [len(source) + len(target) for source, target in kept],
    })  # fmt: skip


def _batch(model: Any, rows: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    batch = collate(model, [row["source"] for row in rows], [row["route"] for row in rows])
    return {name: tensor.cpu() for name, tensor in batch.items()}  # The Trainer pins it there.


def _resume_point(run: Path, resume: bool) -> Path | None:
    folders = checkpoint_folders(run) if run.is_dir() else []
    if not resume:
        if folders or (run / "config.json").exists():
            raise PenaltyBeamError(
                f"{run} holds a run already. Pass --resume, or name a new folder."
            )
        return None
    for folder in reversed(folders):
        try:  # The Trainer writes this file last, so a save that was killed lacks it.
            json.loads((folder / "trainer_state.json").read_bytes())
        except (FileNotFoundError, ValueError):
            logger.warning("%s was not saved whole, and is passed over.", folder)
        else:
            return folder
    if (run / "config.json").exists():
        raise PenaltyBeamError(f"{run} holds a model, and no checkpoint to resume from.")
    logger.warning("%s has no whole checkpoint, so training starts from the beginning.", run)
    return None
