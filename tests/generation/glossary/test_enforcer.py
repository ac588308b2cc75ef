"""A glossary in each search. The toy model says 小猫 for `cat`, and knows no other word for it."""

import pytest
import torch
import toy

from hf_penalty_beam import GlossaryLogitsProcessor, PenaltyBeamError, PenaltyBeamSearch, Translator
from hf_penalty_beam.text.message import Message

SOURCES = [source for source, _ in toy.pairs(60, seed=21)]


def test_every_term_is_written_and_other_lines_do_not_change(translator):
    results = list(translator.stream(SOURCES, glossary={"cat": "鲤鸟"}))
    for source, result, before in zip(SOURCES, results, translator(SOURCES), strict=True):
        assert ("鲤鸟" in result.text) if "cat" in source else (result.text == before)
        assert "terms" not in result.flags
    assert sum("cat" in source for source in SOURCES) > 10


def test_any_allowed_rendering_will_do(translator):
    assert translator("cat sees dog.", glossary={"cat": ["树木", "小猫"]}) == "小猫看见小狗。"


@pytest.mark.parametrize("family", ["marian", "t5"])  # They write noise.
def test_both_ways_into_generate(load, family):
    model, tokenizer = load(family)
    batch = tokenizer(["big cat.", "dog.", "`cat` sees."], padding=True, return_tensors="pt")
    options, glossary = {"source_lang": "en", "target_lang": "zh"}, {"cat": "red 树木"}
    for way in (
        {"custom_generate": PenaltyBeamSearch(tokenizer, glossary=glossary, **options)},
        {
            "logits_processor": [
                GlossaryLogitsProcessor(tokenizer, batch.input_ids, glossary, **options)
            ]
        },
    ):
        output = model.generate(**batch, **way, num_beams=4, max_length=60)
        texts = [text.lower() for text in tokenizer.batch_decode(output)]  # "Red" counts too.
        assert ["red 树木" in text for text in texts][:2] == [True, False]


def test_what_the_model_cannot_spell_or_read_is_written_in(translator):
    glossary = {"cat": "貓咪", "RedTree": "树木", "naïve": "天真"}
    assert translator("dog sees cat.", glossary=glossary) == "小狗看见貓咪。"
    assert translator("dog sees RedTree.", glossary=glossary) == "小狗看见树木。"
    assert translator("dog sees naïve.", glossary=glossary) == "小狗看见天真。"
    (result,) = translator.stream(
        [Message.join(["cat sees ", ("<dog/>", "placeholder"), "."])], glossary=glossary
    )
    assert result.text.startswith("貓咪")
    assert [result.text[start:end] for start, end, _ in result.codes] == ["<dog/>"]


@pytest.mark.parametrize("code", ["`cat`", "cat.run()", "https://example.org/cat", "{cat}"])
@pytest.mark.parametrize("rendering", ["鲤鸟", "貓咪"])
def test_a_term_inside_code_is_ignored(translator, code, rendering):
    (result,) = translator.stream(f"dog sees {code}", glossary={"cat": rendering})
    assert (result.text, "terms" in result.flags) == (translator(f"dog sees {code}"), False)


def test_a_term_that_is_not_used_flags_its_line(load):
    short = Translator(
        *load("trained"), glossary={"cat": "树木房子鲤鱼飞鸟"}, generation={"max_length": 3}
    )
    assert "terms" in next(short.stream("cat.")).flags
    with pytest.raises(PenaltyBeamError, match="glossary"):
        short.variant(plain=True)("cat.", glossary={"cat": "猫"})


@pytest.mark.parametrize("output", ["巨大小猫看见小狗。 树木", "巨大小猫看见小狗。树木。"])
def test_a_term_after_the_full_stop_is_misplaced_however_well_it_scores(translator, output):
    stranding = toy.Dictation(translator.tokenizer, {"big cat sees dog.": output})
    found = translator("big cat sees dog.", glossary={"cat": "树木"}, scorers=[stranding])
    assert found == "巨大树木看见小狗。"


def test_a_misplaced_term_is_retried_as_a_placeholder(load):
    class NotBeforeTheStop:
        def bind(self, source):
            texts = source.vocabulary.target.texts
            stops, trees = ([n for n, text in enumerate(texts) if c in text] for c in "。树")

            def charge(beams, scores):
                stopped = torch.isin(beams.tokens, torch.tensor(stops)).any(2, keepdim=True)
                scores[..., trees] = scores[..., trees].masked_fill(~stopped, -torch.inf)

            return charge

    translator = Translator(*load("trained"), scorers=[NotBeforeTheStop()])
    assert translator("big cat sees dog.", glossary={"cat": "树木"}) == "巨大树木看见小狗。"

    # A server can let other requests in only when it is told something, so the second pass tells too.
    told = []
    translator("big cat sees dog.", told.append, glossary={"cat": "树木"})
    assert told == [1]  # The retry is not counted twice.


@pytest.mark.parametrize("name", ["translator", "lm_translator"])
def test_a_forbidden_rendering_is_kept_out(request, tmp_path, name):
    translator, terms = request.getfixturevalue(name), tmp_path / "terms.csv"
    terms.write_text("en,zh,status\ncat,小猫,forbidden\n", "utf-8")
    assert "小猫" in translator("big cat sees dog.")
    (result,) = translator.stream("big cat sees dog.", glossary=terms)
    assert "小猫" not in result.text and "小狗" in result.text
