"""Programs that were written for the translation pipeline of Transformers 4."""

import json
import os
import shutil

import datasets
import pytest
import torch
import toy
import transformers as hf
from transformers.pipelines.pt_utils import KeyDataset

from hf_penalty_beam import (
    PenaltyBeamError,
    TranslationEvaluator,
    Translator,
    export,
    pipeline,
    score,
)

CAT, DOG = {"translation_text": "小猫。"}, {"translation_text": "小狗。"}
SHORT = {"max_length": 12}


@pytest.fixture(scope="module")
def pipe(trained):
    return pipeline("translation_en_to_zh", model=trained, device=-1)


def texts(records):
    return [record["translation_text"] for record in records]


def read_by(pipe, *arguments, **options):
    """The sources as the encoder gets them from stock `generate`."""
    seen = []
    with pipe.model.get_encoder().register_forward_pre_hook(
        lambda _, __, given: seen.extend(given["input_ids"].tolist()), with_kwargs=True
    ):
        pipe(*arguments, **SHORT, **options)
    return [[i for i in row if i != pipe.tokenizer.pad_token_id] for row in seen]


def test_shapes(pipe):
    assert pipe("cat.") == [CAT]
    assert pipe(["cat.", "dog."], batch_size=8, truncation=True, max_length=400) == [CAT, DOG]
    assert pipe([]) == []
    rows = datasets.Dataset.from_dict({"en": ["cat.", "dog."]})
    assert pipe(rows["en"]) == [CAT, DOG]
    results = pipe(KeyDataset(rows, "en"))
    assert (len(results), list(results)) == (2, [[CAT], [DOG]])
    (ids,) = pipe("cat.", return_tensors=True)
    batch = pipe.tokenizer("cat.", return_tensors="pt")
    assert torch.equal(ids["translation_token_ids"], pipe.model.generate(**batch)[0])
    for wrong in ({"text": "cat."}, [None], 7):
        with pytest.raises(TypeError, match="Only strings"):
            pipe(wrong)


def test_a_generator_is_read_no_further_than_the_batch(pipe):
    sources = iter(["cat.", "dog.", "bird."])
    assert next(pipe(sources, batch_size=2)) == [CAT]
    assert list(sources) == ["bird."]


def test_the_pipeline_uses_our_search_formats_and_glossaries(pipe, translator, tmp_path):
    assert texts(pipe(["cat. dog. 🐟", *toy.SOURCES])) == translator(["cat. dog. 🐟", *toy.SOURCES])
    page = "<p>cat.</p><pre>dog.</pre>"
    assert texts(pipe(page, format="html")) == ["<p>小猫。</p><pre>dog.</pre>"]
    terms = toy.write_tsv(tmp_path / "terms.tsv", [("cat", "鲤鱼")])
    assert "鲤鱼" in texts(pipe("cat sees dog.", glossary=terms))[0]
    own = pipeline("translation", pipe.model, tokenizer=pipe.tokenizer, glossary=terms)
    assert "鲤鱼" in texts(own("cat sees dog."))[0]


def test_a_memory_for_the_pipeline_for_a_call_or_beside_the_model(pipe, trained, tmp_path):
    pairs, house = [("cat.", "房子。")], {"translation_text": "房子。"}
    assert pipe("cat.", memory=toy.write_tsv(tmp_path / "memory.tsv", pairs)) == [house]
    assert pipe("cat.") == [CAT]
    own = pipeline("translation", trained, memory=pairs)
    assert own("cat.", num_return_sequences=2) == [house] * 2
    with pytest.raises(PenaltyBeamError, match="do_sample"):
        own("cat.", do_sample=True)
    folder = export(
        Translator.from_pretrained(trained, memory=pairs), tmp_path / "out", memory=True
    )
    assert pipeline("translation", folder)("cat.") == [house]


def test_several_sequences(pipe):
    first, second = pipe(["cat sees dog.", "7"], num_beams=5, num_return_sequences=3)
    assert first[:1] == pipe("cat sees dog.")
    assert len(set(texts(first))) == 3
    assert texts(second) == ["7"] * 3
    with pytest.raises(ValueError, match="num_beams"):
        pipe("cat.", num_beams=2, num_return_sequences=3)
    torch.manual_seed(0)
    drawn = pipe("cat.", do_sample=True, num_beams=1, temperature=9.0, num_return_sequences=4)
    assert len(set(texts(drawn))) == 4


def test_generation_arguments_and_their_order(trained):
    pipe = pipeline("translation", str(trained), device=0, max_new_tokens=3)
    whole = texts(pipe("big cat sees dog.", max_new_tokens=30))
    assert whole == ["巨大小猫看见小狗。"] != texts(pipe("big cat sees dog."))
    config = hf.GenerationConfig(max_new_tokens=30)
    assert texts(pipe("big cat sees dog.", generation_config=config)) == whole
    with pytest.raises(PenaltyBeamError, match="max_lenght"):
        pipe("cat.", max_lenght=9)


def test_a_model_of_one_direction_ignores_other_languages(trained):
    with pytest.warns(UserWarning, match="ignored"):
        assert pipeline("translation_en_to_fr", trained)("cat.") == [CAT]
    with pytest.raises(PenaltyBeamError, match="translation_xx_to_yy"):
        pipeline("summarization", trained)


def test_a_language_token_in_the_source_is_read_once(folder_of):
    pipe = pipeline("translation", folder_of("opus"), plain=True)
    for source in (">>yue<< cat.", ">>cmn_Hant<<dog."):
        assert read_by(pipe, source) == [pipe.tokenizer(source).input_ids]
    assert read_by(pipe, "cat.") == [pipe.tokenizer(">>cmn_Hans<< cat.").input_ids]


def test_t5_gets_its_prefix_once(load):
    model, tokenizer = load("t5")
    german, french = "translate English to German: cat.", "translate English to French: cat."

    def read(task, source):
        pipe = pipeline(task, model, tokenizer=tokenizer, plain=True)
        return tokenizer.decode(read_by(pipe, source)[0], skip_special_tokens=True)

    assert read("translation_en_to_de", "cat.") == read("translation", german) == german
    assert read("translation_en_to_de", french) == french
    assert read("translation", "to ru: cat.") == "to ru: cat."
    model.config.task_specific_params = {"translation_en_to_ro": {"prefix": "ro: "}}
    assert read("translation", "cat.") == read("translation_en_to_ro", "cat.") == "ro: cat."
    assert read("translation", french) == french


@pytest.mark.parametrize(
    ("family", "english", "german"),
    [("nllb", "eng_Latn", "deu_Latn"), ("m2m100", "en", "de"), ("mbart50", "en_XX", "de_DE")],
)
def test_languages_in_the_call(folder_of, family, english, german):
    folder, pipe = folder_of(family), pipeline("translation", folder_of(family), **SHORT)
    told = Translator.from_pretrained(folder, source_lang="en", target_lang="de", generation=SHORT)
    expected = told(toy.SOURCES)
    assert texts(pipe(toy.SOURCES, src_lang=english, tgt_lang=german)) == expected
    assert texts(pipe(toy.SOURCES, src_lang=english, tgt_lang="zh")) != expected
    pipe.tokenizer.src_lang = english
    assert texts(pipe(toy.SOURCES, **told.prompting.generation)) == expected


def test_the_evaluator(pipe, trained):
    sources, references = zip(*toy.pairs(8), strict=True)
    references = [*references[:-1], "房子。"]
    data = datasets.Dataset.from_dict({"text": sources, "label": references})
    expected = score(texts(pipe(sources)), references).bleu
    for subject in (pipe, str(trained)):
        assert TranslationEvaluator().compute(subject, data)["bleu"] == expected


PROGRAM = """
import json, sys
from {} import pipeline
from transformers import GenerationConfig
from transformers.pipelines.pt_utils import KeyDataset

def plain(value):
    if isinstance(value, dict):
        return {{key: plain(each) for key, each in value.items()}}
    if isinstance(value, str):
        return value
    return value.tolist() if hasattr(value, "tolist") else [plain(each) for each in value]

pipe, two = pipeline("translation_en_to_zh", model=sys.argv[1], device=-1), ["cat sees dog.", "bird."]
t5 = pipeline("translation_en_to_de", model="google-t5/t5-small", batch_size=2)
calls = [
    pipe(two[0]), pipe(two), pipe(two[:1]), pipe([]), pipe(text for text in two),
    pipe(KeyDataset([{{"en": text}} for text in two], "en"), batch_size=2),
    pipe(two, src_lang="en", tgt_lang="zh", truncation=True, max_length=40, num_workers=0),
    pipe(two, num_beams=1, clean_up_tokenization_spaces=True, no_repeat_ngram_size=3),
    pipe(two[0], return_tensors=True), pipe(two, return_tensors=True),
    pipe(two, generation_config=GenerationConfig(num_beams=2, max_new_tokens=20)),
    pipe(two, do_sample=True, top_k=1, num_beams=1, num_return_sequences=2),
    pipeline("translation", model=pipe.model, tokenizer=pipe.tokenizer)(two),
    t5(["The house is wonderful.", "How old are you?"]),
    pipeline("translation", model="google-t5/t5-small")("How old are you?"),
    [[list(record) for record in some] for some in pipe(two, num_return_sequences=3)],
    [list(record) for record in pipe(two[0], num_return_sequences=3)],
]
kinds = [isinstance(call, list) for call in calls]
print(json.dumps([plain(calls), kinds, pipe.task, str(pipe.device), pipe.framework]))
"""


@pytest.mark.slow
def test_against_the_real_pipeline(trained, python, tmp_path):
    old, model = tmp_path / "old", shutil.copytree(trained, tmp_path / "model")
    wanted = "transformers==4.57.*", "huggingface-hub<1", "tokenizers==0.22.*"
    python("-m", "pip", "install", "--no-deps", "--no-compile", "--target", old, *wanted)
    ours = python("-c", PROGRAM.format("hf_penalty_beam"), model)
    theirs = python(
        "-c", PROGRAM.format("transformers"), model, env=os.environ | {"PYTHONPATH": str(old)}
    )
    assert json.loads(ours) == json.loads(theirs)
