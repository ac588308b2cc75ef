"""Rerank the last checkpoints while a stock Trainer runs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..generation.profile.settings import Profile, ProfileLike, stored_profile
from ..models.families.marian import positions_as_saved
from ..translation.options import TranslatorOptions
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError
from ..utils.files import write_text
from ..utils.limits import check_checkpoints
from ..utils.processes import broadcast_from_main, is_main_process
from .metrics.scores import Grader, Scores
from .reranking import choice
from .reranking.rerank import distributed_nbest
from .reranking.store import fingerprints, read_fingerprint, write_nbest

_CALLBACK_METRIC = re.compile(r"(eval_)?(last|reranked|oracle)_(bleu|chrf)")


class CheckpointRerankCallback(TrainerCallback):
    """Rerank the last checkpoints while a `Trainer` runs, and log the scores.

    ```python
    trainer.add_callback(CheckpointRerankCallback(trainer, pairs))
    ```

    At each save, the model translates the sources of `pairs`. Its n-best lists are stored in
    `output_dir/rerank/`, and stay there when the checkpoint is deleted. The lists of the `last`
    checkpoints are then reranked, written to `rerank/translations.txt`, and scored in the Trainer's
    log. If one of those scores is the `metric_for_best_model`, this happens at each evaluation too.

    Args:
        trainer (`Trainer`): The Trainer that the callback is added to. It needs a `processing_class`.
        pairs (`Sequence[tuple[str, str]]`): (source, reference) texts. They are not taken from the
            Trainer's dataset, since tokenizing and decoding can change a reference.
        last (`int`, *optional*, defaults to `7`): How many of the newest checkpoints to choose among.
        method (`str`, *optional*, defaults to `"auto"`): `"auto"`, `"distinct"`, `"consensus"`,
            `"oracle"` or `"last"`, as in `rerank`.
        profile (`Profile`, `str` or `Path`, *optional*): The search settings. Without it, those that a
            checkpoint will load with: the profile in `output_dir`, or else the default.
        **options: The keyword arguments of `Translator`.
        rescorer (`Callable`, *optional*): Refused here. Give it to `rerank` after training.
    """

    def __init__(
        self,
        trainer: Any,
        pairs: Sequence[tuple[str, str]],
        last: int = 7,
        method: str = "auto",
        *,
        profile: ProfileLike = None,
        **options: Unpack[TranslatorOptions],
    ) -> None:
        choice.check_method(method, choice.METHODS, has_references=True)
        check_checkpoints(last)
        if any(isinstance(pair, str | Mapping) or len(pair) != 2 for pair in pairs):
            raise PenaltyBeamError(
                "`pairs` must be (source, reference) texts, as `read_pairs` gives."
            )
        if options.get("rescorer"):
            raise PenaltyBeamError("The callback takes no rescorer. Give it to `rerank` later.")
        if trainer.processing_class is None:
            raise PenaltyBeamError("Give the Trainer its tokenizer, as `processing_class`.")
        if trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
            raise PenaltyBeamError("The callback needs whole weights: no FSDP and no DeepSpeed.")
        self.trainer, self.last, self.method, self.options = trainer, last, method, options
        self.sources = [source for source, _ in pairs]
        if profile is None and not options.get("plain"):
            # Use the profile that a saved checkpoint will load with: the run's, not the base model's.
            run = Path(trainer.args.output_dir)
            profile = (stored_profile(run) if run.is_dir() else None) or Profile()
        self._given_profile = profile
        translator = self._nbest_translator(self._translator())
        self.profile = translator.profile
        self.scores: dict[str, Scores] = {}  # The latest scores, on the main process only.
        self.grader = Grader([reference for _, reference in pairs], translator.languages[1])
        self.fingerprints = fingerprints(self.sources, translator.signature())
        self._reports_at_evaluation = False
        self._logged_metrics: dict[int, dict[str, float]] = {}  # The last logged metrics, by step.
        # The n-best file of a step that was evaluated but has no checkpoint.
        self._unsaved_file: Path | None = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        best_by = args.metric_for_best_model or ""
        self._reports_at_evaluation = bool(_CALLBACK_METRIC.fullmatch(best_by))
        self._logged_metrics = {}
        for step, file in self._nbest_files().items():
            if step > state.global_step:  # Left by an earlier run that got further.
                file.unlink()
        # The process may have been killed between the save and this callback.
        if state.global_step:
            self.on_save()

    def on_log(self, *_: Any, **kwargs: Any) -> None:
        # The Trainer logs an evaluation before it calls any `on_evaluate`. Adding our metrics
        # here lets early stopping see them, whatever the order of the callbacks.
        if any(re.fullmatch("eval_.*runtime", name) for name in kwargs["logs"]):
            self.on_evaluate(metrics=kwargs["logs"])

    def on_evaluate(self, *_: Any, **kwargs: Any) -> None:
        if self._reports_at_evaluation:
            kwargs["metrics"].update(self._report(self.trainer.state.global_step))

    def on_save(self, *_: Any, **kwargs: Any) -> None:
        self._report(self.trainer.state.global_step)
        self._unsaved_file = None

    def on_train_end(self, *_: Any, **kwargs: Any) -> None:
        # `load_best_model_at_end` may have swapped the weights.
        self._reports_at_evaluation = False
        self._delete_unsaved_file()

    def _delete_unsaved_file(self) -> None:
        if self._unsaved_file:
            self._unsaved_file.unlink(missing_ok=True)
        self._unsaved_file = None

    @property
    def _folder(self) -> Path:
        return Path(self.trainer.args.output_dir, "rerank")

    def _nbest_files(self) -> dict[int, Path]:
        """The stored n-best lists by step, oldest first. Only the main process handles them."""
        files = self._folder.glob("step-*.jsonl") if is_main_process() else ()
        steps = {file.stem.removeprefix("step-"): file for file in files}
        return dict(sorted((int(step), file) for step, file in steps.items() if step.isdigit()))

    def _translator(self) -> Translator:
        model, tokenizer = self.trainer.model, self.trainer.processing_class
        return Translator(model, tokenizer, self._given_profile, **self.options)

    def _nbest_translator(self, translator: Translator) -> Translator:
        if self.method != "auto":
            return translator
        return translator.variant(choice.with_recorded_features(translator.profile))

    def _report(self, step: int) -> dict[str, float]:
        """Rerank and log once for each step, and return the metrics."""
        if step not in self._logged_metrics:
            self._delete_unsaved_file()
            self._logged_metrics = {step: self._rerank(step)}
            self.trainer.log(dict(self._logged_metrics[step]))
        return self._logged_metrics[step]

    def _rerank(self, step: int) -> dict[str, float]:
        stored, model = self._nbest_files().items(), self.trainer.model
        usable = {at: file for at, file in stored if read_fingerprint(file) in self.fingerprints}
        # Use the weights in memory: they equal the checkpoint's, and every process has them.
        gpus = [model.device] if model.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), positions_as_saved(model):
            translator = self._translator()
            lines = list(distributed_nbest(translator, self.sources, 1))
            single_best = [line.text() for line in lines]
            is_new = broadcast_from_main(step not in usable)
            if is_new and self.method == "auto":
                recording = self._nbest_translator(translator)
                lines = list(distributed_nbest(recording, self.sources, choice.LIST_SIZE))
        logs: dict[str, float] = {}
        if is_main_process():
            if is_new:
                self._folder.mkdir(parents=True, exist_ok=True)
                usable[step] = self._unsaved_file = self._folder / f"step-{step}.jsonl"
                write_nbest(usable[step], lines, self.fingerprints[0])
            files = [file for _, file in sorted(usable.items())][-self.last :]
            result = choice.choose(files, self.method, self.profile, self.grader, single_best)
            write_text(self._folder / "translations.txt", "\n".join([*result.translations, ""]))
            self.scores = result.scores
            logs["eval_rerank_checkpoints"] = len(files)
            for name, scores in result.scores.items():
                logs |= {f"eval_{name}_bleu": scores.bleu, f"eval_{name}_chrf": scores.chrf}
        return broadcast_from_main(logs)
