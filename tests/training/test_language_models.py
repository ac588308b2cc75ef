"""A decoder-only model, from its loss to its export."""

import re

import pytest
import torch
import toy
import transformers as hf
from huggingface_hub import ModelCard

from hf_penalty_beam import (
    PenaltyBeamError,
    Translator,
    compare,
    learn_qtable,
    rerank,
    score,
    translation_loss,
    tune,
)
from hf_penalty_beam.models.alignment_heads import alignment_heads

PAIRS = toy.pairs(12, seed=1)
SOURCES, REFERENCES = zip(*PAIRS, strict=True)
LANGUAGES = {"source_lang": "en", "target_lang": "zh"}


@pytest.fixture
def run(folder_of):
    return folder_of("trained-lm")


@pytest.mark.parametrize(("side", "recomputes"), [("left", False), ("right", True)])
def test_the_coverage_loss_is_on_the_source_alone(run, side, recomputes):
    translator = Translator.from_pretrained(run, **LANGUAGES)
    model, prompting = translator.model.train(), translator.prompting
    eager = hf.AutoModelForCausalLM.from_pretrained(run, attn_implementation="eager")
    heads, rows, total = alignment_heads(model, prompting), [], 0
    for source, target in PAIRS[:3]:
        ((ids, span),), (written,) = (
            prompting.encode_with_spans([source]),
            prompting.encode_targets([target]),
        )
        rows.append({"input_ids": ids + written, "labels": [-100] * len(ids) + written})
        output = eager(
            **{k: torch.tensor([v]) for k, v in rows[-1].items()}, output_attentions=True
        )
        is_word = torch.tensor(
            [bool(prompting.decode([token])) for token in ids[span.start : span.stop]]
        )
        seen = torch.stack([output.attentions[layer][0, head] for layer, head in heads])
        seen = seen[:, len(ids) - 1 : -1, span.start : span.stop][..., is_word]
        covered = (seen / seen.sum(2, keepdim=True)).mean(0).sum(0)
        total += output.loss * len(written) - 0.2 * covered.clamp(1e-4, 1).log().sum()
    prompting.tokenizer.padding_side = side
    batch = hf.DataCollatorForSeq2Seq(prompting.tokenizer)(rows)
    if recomputes:
        model.gradient_checkpointing_enable()
    loss, _ = translation_loss(model, batch, 0.2, translator=translator)
    expected = total / (batch["labels"] >= 0).sum()
    torch.testing.assert_close(loss, expected, atol=1e-4, rtol=1e-4)
    (loss + expected).backward()
    ours, theirs = (one.get_input_embeddings().weight.grad for one in (model, eager))
    assert (ours - theirs).norm() < 1e-2 * theirs.norm()
    with pytest.raises(PenaltyBeamError, match="Pass `translator`"):
        translation_loss(model, batch, 0.2)


def test_train_rerank_and_export(run, cli, tmp_path):
    out, hub = tmp_path / "run", tmp_path / "hub"
    pairs = [(source, target.replace("小猫", "鲤鱼")) for source, target in toy.pairs(300)]
    train, dev = toy.write_tsv(tmp_path / "a.tsv", pairs), toy.write_tsv(tmp_path / "b.tsv", PAIRS)
    command = ["train", train, "--dev", dev, "-m", run, "-o", out, "--from", "en", "--to", "zh"]
    options = ["--coverage", 0.01, "--learning-rate", 2e-3, "--max-steps", 100, "--save-steps", 50]
    assert cli(*command, *options)[0] == 0
    trained = Translator.from_pretrained(out)
    assert trained("cat sees dog.") == "鲤鱼看见小狗。"
    after = score(trained(SOURCES), REFERENCES)
    reranked = rerank(out, SOURCES, REFERENCES)
    assert reranked.scores["last"] == after
    assert (
        reranked.translations == (out / "rerank/translations.txt").read_text("utf-8").splitlines()
    )

    assert cli("export", out, "-o", hub)[0] == 0
    card = ModelCard.load(hub / "README.md").text
    assert f"| {after.chrf:.2f} |" in card
    code = re.search(r"(?s)```python\n(.*?)```", card)[1]
    exec(
        code.replace("THIS/REPOSITORY", str(hub)).replace("Your text.", "cat sees dog."),
        names := {},
    )
    written = names["output"][0, names["batch"].input_ids.shape[1] :].tolist()
    exported = Translator.from_pretrained(hub)
    assert exported.prompting.decode(written) == exported("cat sees dog.")


@pytest.mark.parametrize("form", ["contrast", pytest.param("published", marks=pytest.mark.slow)])
def test_a_qtable_teaches_a_new_word(lm_translator, form):
    pairs = [
        (source, target.replace("小猫", "鲤鱼"))
        for source, target in toy.pairs(200)
        if "cat" in source
    ]
    learned = learn_qtable(lm_translator, pairs[15:], held_out=pairs[:15], form=form).profile
    taught = lm_translator.variant(learned.replace(qtable_weight=3 if form == "contrast" else 100))
    assert "鲤鱼" in taught("cat sees dog.")
    assert lm_translator("cat sees dog.") == "小猫看见小狗。"


@pytest.mark.slow
def test_tune_and_compare(run):
    weak = Translator.from_pretrained(run / "checkpoint-200", **LANGUAGES)
    tuned = tune(weak, toy.pairs(45, seed=2), run=run, budget=5)
    assert tuned.profile.languages == ("en", "zh")
    results = compare(weak.variant(tuned.candidate), SOURCES, REFERENCES, beam_sizes=[1]).results
    assert results["plain"].outputs == weak.variant(plain=True)(SOURCES)
    assert results["ours"].scores == score(weak.variant(tuned.candidate)(SOURCES), REFERENCES)
