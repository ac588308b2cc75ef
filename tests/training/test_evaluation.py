"""Our search in the Trainer's evaluations, and the reranked score as its metric."""

import pytest
import torch
import toy
import transformers as hf
from safetensors.torch import load_file

from hf_penalty_beam import (
    CheckpointRerankCallback,
    PenaltyBeamError,
    PenaltyBeamSearch,
    PenaltyBeamTrainer,
    Profile,
    Translator,
    score,
)

PAIRS = toy.pairs(6, seed=12)


@pytest.fixture
def make(trained, tmp_path):
    def make(kind=hf.Seq2SeqTrainer, more=None, **arguments):
        tokenizer = hf.AutoTokenizer.from_pretrained(trained)
        model = hf.AutoModelForSeq2SeqLM.from_pretrained(trained / "checkpoint-90")
        rows = [dict(tokenizer(s, text_target=t)) for s, t in PAIRS]
        defaults = {"use_cpu": True, "disable_tqdm": True, "predict_with_generate": True}
        return kind(
            model=model,
            args=hf.Seq2SeqTrainingArguments(str(tmp_path), **defaults | arguments),
            train_dataset=rows,
            eval_dataset=rows,
            processing_class=tokenizer,
            data_collator=hf.DataCollatorForSeq2Seq(tokenizer, model=model),
            **more or {},
        )

    return make


class Counting(PenaltyBeamSearch):
    """Stock search would pass these tests too, unless the calls were counted."""

    calls = 0

    def __call__(
        self,
        model,
        input_ids,
        logits_processor,
        stopping_criteria,
        generation_config,
        inputs_tensor,
        **rest,
    ):
        self.calls += 1
        own = logits_processor, stopping_criteria, generation_config, inputs_tensor
        return super().__call__(model, input_ids, *own, **rest)


def test_the_stock_trainer_takes_our_search(make):
    trainer = make(more={"compute_metrics": lambda found: {"rows": len(found.predictions)}})
    tokenizer = trainer.processing_class
    search = Counting(tokenizer)
    found = trainer.predict(trainer.eval_dataset, custom_generate=search, max_length=30).predictions
    batch = tokenizer([source for source, _ in PAIRS], padding=True, return_tensors="pt")
    expected = trainer.model.generate(**batch, custom_generate=search, max_length=30)
    assert found[:, : expected.shape[1]].tolist() == expected.tolist()
    assert trainer.evaluate(custom_generate=search)["eval_rows"] == 6
    assert search.calls == 3


def test_our_trainer_searches_inside_train(make, trained):
    search = Counting(hf.AutoTokenizer.from_pretrained(trained))
    more = {"search": search, "compute_metrics": lambda found: {"rows": len(found.predictions)}}
    trainer = make(PenaltyBeamTrainer, more, max_steps=2, eval_strategy="steps", eval_steps=1)
    trainer.eval_dataset = {"a": trainer.train_dataset, "b": trainer.train_dataset[:2]}
    trainer.train()
    trainer.predict(trainer.train_dataset)
    assert search.calls == 2 * 2 + 1
    assert type(make(PenaltyBeamTrainer).search) is PenaltyBeamSearch
    with pytest.raises(PenaltyBeamError, match="predict_with_generate"):
        make(PenaltyBeamTrainer, predict_with_generate=False)


def steps(**arguments):
    common = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "max_steps": 9}
    return common | {"metric_for_best_model": "eval_reranked_bleu"} | arguments


def test_the_reranked_score_stops_early_and_picks_the_best_model(make, tmp_path):
    # The first step, of the warm-up, changes nothing, and at this rate each later one does harm.
    # Early stopping comes first among the callbacks.
    trainer = make(
        more={"callbacks": [hf.EarlyStoppingCallback(2)]},
        **steps(load_best_model_at_end=True, learning_rate=0.3, warmup_steps=1),
    )
    trainer.add_callback(CheckpointRerankCallback(trainer, PAIRS, last=1))
    trainer.train()
    logged = [row for row in trainer.state.log_history if "eval_reranked_bleu" in row]
    best = max(logged, key=lambda row: row["eval_reranked_bleu"])
    assert [row["step"] for row in logged] == list(range(1, best["step"] + 3))
    assert trainer.state.global_step < 9
    assert trainer.state.best_metric == best["eval_reranked_bleu"] > 0
    saved = load_file(tmp_path / f"checkpoint-{best['step']}/model.safetensors")
    name = "model.decoder.layers.0.fc1.weight"
    assert torch.equal(trainer.model.state_dict()[name], saved[name])
    assert "eval_reranked_bleu" not in trainer.evaluate()  # These are not the last step's weights.


@pytest.mark.parametrize("method", ["auto", "distinct"])
def test_the_last_score_is_that_of_the_checkpoint_once_loaded(make, trained, tmp_path, method):
    pairs = toy.pairs(200, seed=13)
    sources, references = zip(*pairs, strict=True)
    Profile(pruning=0.01).save_pretrained(tmp_path)
    trainer = make(max_steps=1, save_steps=1, learning_rate=3e-3, save_only_model=True)
    trainer.add_callback(callback := CheckpointRerankCallback(trainer, pairs, method=method))
    trainer.train()
    loaded = Translator.from_pretrained(tmp_path / "checkpoint-1")
    alone = loaded(sources)
    assert alone != [line.text() for line in loaded.nbest(sources, 4)]  # Or this shows nothing.
    assert callback.scores["last"] == score(alone, references, "zh")


def test_an_evaluation_without_a_save_leaves_no_checkpoint_to_rerank(make, tmp_path):
    trainer = make(**steps(save_steps=2, max_steps=4, metric_for_best_model="reranked_chrf"))
    trainer.add_callback(CheckpointRerankCallback(trainer, PAIRS))
    trainer.train()
    counts = [row.get("eval_rerank_checkpoints") for row in trainer.state.log_history]
    assert list(filter(None, counts)) == [1, 1, 2, 2]
    assert sorted(file.stem for file in tmp_path.glob("rerank/*.jsonl")) == ["step-2", "step-4"]
