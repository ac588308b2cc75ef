"""Decoder-only models in each way into the search, against stock `generate`."""

import re

import pytest
import torch
import toy
import toy_lm

from hf_penalty_beam import (
    PenaltyBeamError,
    PenaltyBeamSearch,
    Profile,
    Translator,
    penalty_processors,
)
from hf_penalty_beam.models.vocabulary import vocabulary_of

PAIR = {"source_lang": "en", "target_lang": "zh"}
# Each first byte of UTF-8, with as many more as it announces.
WHOLE = re.compile(
    rb"(?:[\0-\x7f]|(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})[\x80-\xbf])*"
)


def chat(tokenizer, texts, prompt=toy_lm.PROMPT + "{}", earlier=()):
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.pad_token or tokenizer.eos_token, "left"
    turns = [[*earlier, {"role": "user", "content": prompt.format(text)}] for text in texts]
    options = {"add_generation_prompt": True, "enable_thinking": False}
    return tokenizer.apply_chat_template(turns, padding=True, return_tensors="pt", **options)


def written(tokenizer, batch, output):
    return tokenizer.batch_decode(output[:, batch.input_ids.shape[1] :], skip_special_tokens=True)


@pytest.mark.parametrize("family", toy_lm.FAMILIES)
@pytest.mark.parametrize("beams", [1, 3])
def test_the_off_profile_equals_stock_generate(load, family, beams):
    model, tokenizer = load(family)
    batch = chat(tokenizer, toy.SOURCES[:3])
    options = {"num_beams": beams, "max_new_tokens": 10}
    stock = model.generate(**batch, **options, do_sample=False)
    ours = model.generate(**batch, **options, custom_generate=PenaltyBeamSearch(tokenizer, "off"))
    assert ours.tolist() == stock.tolist()

    options = {"beams": beams, "generation": {"max_new_tokens": 10}, "prompt": toy_lm.PROMPT}
    for way in ({"profile": "off"}, {"plain": True}):
        lines = Translator(model, tokenizer, **way, **PAIR, **options).nbest(toy.SOURCES[:3])
        for line, row in zip(lines, stock[:, batch.input_ids.shape[1] :].tolist(), strict=True):
            tokens = line.best[0].tokens[1:]
            assert tokens == row[: len(tokens)]
            assert len(tokens) == 10 or tokens[-1] in model.generation_config.eos_token_id


def test_stock_processors_and_criteria_see_the_prompt(load):
    model, tokenizer = load("llama")
    batch = chat(tokenizer, toy.SOURCES[:2])
    options = {"num_beams": 2, "max_new_tokens": 8, "min_new_tokens": 3, "no_repeat_ngram_size": 1}
    options |= {"return_dict_in_generate": True, "output_scores": True, "num_return_sequences": 2}
    stock = model.generate(**batch, **options)
    ours = model.generate(**batch, **options, custom_generate=PenaltyBeamSearch(tokenizer, "off"))
    assert type(ours) is type(stock) and ours.sequences.tolist() == stock.sequences.tolist()
    torch.testing.assert_close(ours.sequences_scores, stock.sequences_scores)


def test_every_way_translates_the_toy_task(lm_translator):
    model, tokenizer = lm_translator.model, lm_translator.tokenizer
    sources, targets = map(list, zip(*toy.pairs(8), strict=True))
    batch, options = chat(tokenizer, sources), {"num_beams": 3, "max_new_tokens": 20}
    searched = model.generate(**batch, **options, custom_generate=PenaltyBeamSearch(tokenizer))
    processors = penalty_processors(tokenizer, batch.input_ids)
    processed = model.generate(**batch, **options, logits_processor=processors)
    assert lm_translator(sources) == targets
    assert written(tokenizer, batch, searched) == written(tokenizer, batch, processed) == targets


class Spy:
    def bind(self, source):
        self.source, self.tokens = source, []
        return lambda beams, scores: self.tokens.append(beams.tokens.clone())


@pytest.mark.parametrize("family", ["llama", "gemma3"])
@pytest.mark.parametrize(
    ("prompt", "made", "languages"),
    [
        (None, "Translate into German:\n{}", (None, "German")),
        ("From {source}: <{text}> {target}:", "From French: <{}> Dutch:", ("French", "Dutch")),
        ("Say it: ", "Say it: {}", (None, None)),
        ("{text}", "{}", (None, None)),
    ],
)
def test_the_source_is_found_from_the_prompt(load, family, prompt, made, languages):
    model, tokenizer = load(family)
    texts, spy = ["cat sees 猫.", "big red bird: eats > dog"], Spy()
    example = [
        {"role": "user", "content": made.format("fish")},
        {"role": "assistant", "content": "鲤鱼"},
    ]
    batch = chat(tokenizer, texts, made, example)
    processors = penalty_processors(tokenizer, batch.input_ids, "off", prompt=prompt, scorers=[spy])
    output = model.generate(
        **batch, max_new_tokens=3, min_new_tokens=3, logits_processor=processors
    )
    assert spy.source.texts == texts and spy.source.languages == [languages] * 2
    for ids, is_text, text in zip(batch.input_ids, spy.source.is_text, texts, strict=True):
        assert tokenizer.decode(ids[is_text]).strip(" <>") == text
    assert spy.tokens[-1][:, 0, 1:].tolist() == output[:, -3:-1].tolist()


@pytest.mark.parametrize("prompt", [None, "Put into {target}: {text}"])
def test_an_unknown_prompt_is_refused(load, prompt):
    model, tokenizer = load("llama")
    batch = chat(tokenizer, ["cat."], "In Chinese, please: {}")
    with pytest.raises(PenaltyBeamError, match="Pass the `prompt`"):
        penalty_processors(tokenizer, batch.input_ids, prompt=prompt, **PAIR)
    with pytest.raises(PenaltyBeamError, match="Pass the `prompt`"):
        model.generate(**batch, custom_generate=PenaltyBeamSearch(tokenizer, prompt=prompt, **PAIR))


class Script:
    """It all but makes the model write `text`, as one with that fault would."""

    def __init__(self, tokenizer, text):
        self.ids = [*tokenizer(text, add_special_tokens=False).input_ids, tokenizer.eos_token_id]

    def __call__(self, _module, _inputs, logits):
        logits[..., -1, self.ids[min(self.step, len(self.ids) - 1)]] += 60
        return logits

    def bind(self, source):
        def count(beams, scores):
            self.step = beams.tokens.shape[2] - beams.start + 1

        self.step = 0
        return count


@pytest.mark.parametrize(
    ("scripted", "text", "flag"),
    [
        ("小猫看见小狗。\nNote: a dog is 小狗。", "小猫看见小狗。", None),
        ("cat sees dog.", "cat sees dog.", "untranslated"),
        ("Le chat voit.", "Le chat voit.", "language"),
    ],
)
def test_a_language_models_typical_faults_are_cut_or_flagged(load, scripted, text, flag):
    model, tokenizer = load("trained-lm")
    script = Script(tokenizer, scripted)
    translator = Translator(model, tokenizer, beams=1, scorers=[script], **PAIR)
    translator("cat.")  # The heads are chosen before the model has its fault.
    model.lm_head.register_forward_hook(script)
    (result,) = translator.stream("cat sees dog.", profile=Profile(retry_factor=1))
    assert (result.text, result.flags) == (text, (flag,) if flag else ())


@pytest.mark.parametrize("family", ["llama", "gemma3"])
def test_no_output_has_half_a_character_or_runs_on(load, family):
    model, tokenizer = load(family)  # Random weights write any bytes at all.
    translator = Translator(model, tokenizer, Profile(split_sentences=False), **PAIR)
    ended, pieces = 0, vocabulary_of(tokenizer).target.pieces
    for line in translator.nbest([source for source, _ in toy.pairs(20)], 4):
        for one in line.hypothesis_lists[0]:
            assert len(one.tokens) < 12 * len(line.requests[0].span) + 18
            ended += not one.is_truncated
            spelt = b"".join(pieces[token] for token in one.tokens if token < len(pieces))
            assert one.is_truncated or WHOLE.fullmatch(spelt)
            assert "\ufffd" not in one.output
    assert ended


def test_terms_tags_and_placeholders(lm_translator):
    assert lm_translator("cat sees <b>dog</b> %s.") == "小猫看见<b>小狗</b> %s。"
    # The model has no token for these characters, and spells each in three bytes.
    assert "貓咪" in lm_translator("big cat sees dog.", glossary={"cat": "貓咪"})
