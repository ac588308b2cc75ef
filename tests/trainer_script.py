"""A user's own Trainer, for tests that need real processes: `trainer_script.py MODEL OUT JSON`."""

import json
import os
import sys
from pathlib import Path

import torch
import toy
import transformers as hf
from safetensors.torch import save_model

from hf_penalty_beam import CheckpointRerankCallback, CoverageLossMixin


class CoverageTrainer(CoverageLossMixin, hf.Seq2SeqTrainer):
    pass


def run(
    model, out, rerank=False, coverage=None, dropout=0.0, resume=None, die_at=None, **arguments
):
    hf.set_seed(0)
    tokenizer = hf.AutoTokenizer.from_pretrained(model)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(model, dropout=dropout)
    rows = [dict(tokenizer(s, text_target=t)) for s, t in toy.pairs(8, seed=11)]
    defaults = {"use_cpu": True, "disable_tqdm": True, "max_steps": 1, "save_strategy": "no"}
    kind, extra = (
        (hf.Seq2SeqTrainer, {}) if coverage is None else (CoverageTrainer, {"coverage": coverage})
    )
    trainer = kind(
        model=model,
        args=hf.Seq2SeqTrainingArguments(str(out), **{**defaults, **arguments}),
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=tokenizer,
        data_collator=hf.DataCollatorForSeq2Seq(tokenizer, model=model),
        **extra,
    )

    class Killer(hf.TrainerCallback):
        def on_save(self, args, state, control, **kwargs):
            if state.global_step == die_at:
                os._exit(0)

    trainer.add_callback(Killer())
    if rerank:
        trainer.add_callback(CheckpointRerankCallback(trainer, toy.pairs(9, seed=12), last=3))
    trainer.train(resume_from_checkpoint=resume)
    if trainer.is_world_process_zero():
        save_model(model, Path(out, "final.safetensors"))
        Path(out, "log.json").write_text(json.dumps(trainer.state.log_history))


if __name__ == "__main__":
    run(*sys.argv[1:3], **json.loads(sys.argv[3]))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
