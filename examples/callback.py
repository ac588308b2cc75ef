"""Rerank checkpoints of a Marian model in your Trainer: `python examples/callback.py MODEL TRAIN DEV RUN`."""

import sys

from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from hf_penalty_beam import CheckpointRerankCallback, CoverageLossMixin, read_pairs


class MyTrainer(CoverageLossMixin, Seq2SeqTrainer):
    """With the mixin, the gradient does not grow with accumulation steps and processes."""


name, train, dev, run = sys.argv[1:]
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
prefix = ">>cmn_Hans<< " if ">>cmn_Hans<<" in tokenizer.get_vocab() else ""

# Marian's positions are never saved, so they must not be trained.
for stack in (model.get_encoder(), model.get_decoder()):
    stack.embed_positions.requires_grad_(False)

trainer = MyTrainer(
    model=model,
    args=Seq2SeqTrainingArguments(run, save_strategy="epoch", save_total_limit=1),
    train_dataset=[tokenizer(prefix + s, text_target=t) for s, t in read_pairs(train)],
    data_collator=DataCollatorForSeq2Seq(tokenizer, model=model),
    processing_class=tokenizer,
)
trainer.add_callback(CheckpointRerankCallback(trainer, read_pairs(dev), last=3))
trainer.train()
