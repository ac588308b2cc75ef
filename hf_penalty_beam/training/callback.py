"""Rerank the last checkpoints while a stock Trainer runs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from ..generation.profile.settings import Profile, stored_profile
from ..models.families.marian import positions_as_saved
from ..translation.translator import Translator
from ..utils.errors import PenaltyBeamError
from ..utils.files import write_text
from ..utils.limits import check_checkpoints
from ..utils.processes import from_main_process, is_main_process
from .metrics.scores import Grader, Scores
from .reranking.choice import CHOOSING_METHODS, LIST_SIZE, check_method, choose, with_features
from .reranking.rerank import nbest_of
from .reranking.store import fingerprints, read_fingerprint, write_nbest

_OUR_METRIC = re.compile(r"(eval_)?(last|reranked|oracle)_(bleu|chrf)")


class CheckpointRerankCallback(TrainerCallback):
    """`trainer.add_callback(CheckpointRerankCallback(trainer, pairs))`

    At each save, the model translates the sources of `pairs`. The result is kept in
    `output_dir/rerank/`, where it outlives the checkpoint. The `last` results are then reranked,
    written to `rerank/translations.txt`, and scored in the Trainer's log. If one of those scores
    is the `metric_for_best_model`, this happens at each evaluation too.

    `pairs` are (source, reference) texts, since references that went through a tokenizer are no
    longer the references. `options` go to `Translator`.
    """

    def __init__(
        self,
        trainer: Any,
        pairs: Sequence[tuple[str, str]],
        last: int = 7,
        method: str = "auto",
        **options: Any,
    ) -> None:
        check_method(method, CHOOSING_METHODS, has_references=True)
        check_checkpoints(last)
        if any(isinstance(pair, str | Mapping) or len(pair) != 2 for pair in pairs):
            raise PenaltyBeamError(
                "`pairs` must be (source, reference) texts, as `read_pairs` gives."
            )
        if options.get("rescorer"):
            raise PenaltyBeamError(
                "The callback takes no rescorer. Give it to `rerank` afterwards."
            )
        if trainer.processing_class is None:
            raise PenaltyBeamError("Give the Trainer its tokenizer, as `processing_class`.")
        if trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
            raise PenaltyBeamError("The callback needs whole weights: no FSDP and no DeepSpeed.")
        self.trainer, self.last, self.method, self.options = trainer, last, method, options
        self.sources = [source for source, _ in pairs]
        if options.get("profile") is None and not options.get("plain"):
            # A checkpoint loads with its run's profile, and not with that of the model it came from.
            run = Path(trainer.args.output_dir)
            options["profile"] = (stored_profile(run) if run.is_dir() else None) or Profile()
        translator = self._for_lists(self._translator())
        self.profile = translator.profile
        self.scores: dict[str, Scores] = {}  # The latest, on the main process.
        self.grader = Grader([reference for _, reference in pairs], translator.languages[1])
        self.fingerprints = fingerprints(self.sources, translator.signature())
        self._joins_evaluations = False
        self._logged: dict[int, dict[str, float]] = {}  # The latest scores, by their step.
        self._unsaved: Path | None = None  # The result of weights that are in no checkpoint.

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._joins_evaluations = bool(_OUR_METRIC.fullmatch(args.metric_for_best_model or ""))
        self._logged = {}
        if is_main_process():
            for step, file in self._stored().items():
                # These are of weights that this run will not pass through.
                if step > state.global_step:
                    file.unlink()
        if state.global_step:  # A kill may have come between the save and this callback.
            self.on_save(args, state, control)

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # An evaluation logs its metrics before any callback judges them, so early stopping finds
        # ours there even if it was added first.
        if any(re.fullmatch("eval_.*runtime", name) for name in kwargs["logs"]):
            self.on_evaluate(args, state, control, metrics=kwargs["logs"])

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._joins_evaluations:
            kwargs["metrics"].update(self._report(state.global_step))

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._report(state.global_step)
        self._unsaved = None

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._joins_evaluations = False  # The weights may now be those of an earlier step.
        self._drop_unsaved()

    def _drop_unsaved(self) -> None:
        if self._unsaved:
            self._unsaved.unlink(missing_ok=True)
        self._unsaved = None

    @property
    def _folder(self) -> Path:
        return Path(self.trainer.args.output_dir, "rerank")

    def _stored(self) -> dict[int, Path]:
        files = {
            file.stem.removeprefix("step-"): file for file in self._folder.glob("step-*.jsonl")
        }
        return dict(sorted((int(step), file) for step, file in files.items() if step.isdigit()))

    def _usable(self) -> dict[int, Path]:
        stored = self._stored().items() if is_main_process() else ()
        return {step: file for step, file in stored if read_fingerprint(file) in self.fingerprints}

    def _translator(self) -> Translator:
        return Translator(self.trainer.model, self.trainer.processing_class, **self.options)

    def _for_lists(self, translator: Translator) -> Translator:
        if self.method != "auto":
            return translator
        return translator.variant(with_features(translator.profile))

    def _report(self, step: int) -> dict[str, float]:
        if step not in self._logged:
            self._drop_unsaved()
            self._logged = {step: self._rerank(step)}
            self.trainer.log(dict(self._logged[step]))
        return self._logged[step]

    def _rerank(self, step: int) -> dict[str, float]:
        # The weights in memory are the checkpoint's, and every process has them before the file does.
        usable, model = self._usable(), self.trainer.model
        gpus = [model.device] if model.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), positions_as_saved(model):
            translator = self._translator()
            lines = list(nbest_of(translator, self.sources, 1))
            alone, is_new = [line.text() for line in lines], from_main_process(step not in usable)
            if is_new and self.method == "auto":
                lines = list(nbest_of(self._for_lists(translator), self.sources, LIST_SIZE))
        logs: dict[str, float] = {}
        if is_main_process():
            if is_new:
                self._folder.mkdir(parents=True, exist_ok=True)
                usable[step] = self._unsaved = self._folder / f"step-{step}.jsonl"
                write_nbest(usable[step], lines, self.fingerprints[0])
            files = [file for _, file in sorted(usable.items())][-self.last :]
            result = choose(files, self.method, self.profile, self.grader, alone)
            write_text(self._folder / "translations.txt", "\n".join([*result.translations, ""]))
            self.scores = result.scores
            logs["eval_rerank_checkpoints"] = len(files)
            for name, scores in result.scores.items():
                logs |= {f"eval_{name}_bleu": scores.bleu, f"eval_{name}_chrf": scores.chrf}
        return from_main_process(logs)
