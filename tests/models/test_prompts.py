"""What a language model is given, and how it is loaded."""

import shutil

import pytest
import torch
import toy_lm
import transformers as hf

from hf_penalty_beam import PenaltyBeamError, Translator
from hf_penalty_beam.models.loading import suitable_dtype
from hf_penalty_beam.models.prompt_formats import Hints

PAIR = {"source_lang": "en", "target_lang": "de"}
CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def given(translator, text, terms=()):
    ((ids, span),) = translator.prompting.encode_with_spans([text], [Hints(terms)])
    decode = translator.tokenizer.decode
    assert decode(ids[span.start : span.stop]).strip() == text
    return decode(ids)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("other", CHAT.format("Translate into German:\ncat")),
        ("LMT-60-0.6B", CHAT.format("Translate the following text from English into German:\nEnglish: cat\nGerman:")),  # noqa: E501
        ("Seed-X-PPO-7B", "Translate the following English sentence into German:\ncat <de>"),
        ("GemmaX2-28-2B", "Translate this from English to German:\nEnglish: cat\nGerman:"),
    ],
)  # fmt: skip
def test_a_known_family_gets_its_makers_prompt(folder_of, tmp_path, name, expected):
    folder = shutil.copytree(folder_of("llama"), tmp_path / name)
    assert given(Translator.from_pretrained(folder, **PAIR), "cat") == expected


def test_hy_mt_is_known_by_its_architecture_and_is_told_the_terms(load):
    text = given(Translator(*load("hunyuan"), **PAIR), "cat", [("cat", "Katze")])
    assert "Reference the following translations:\ncat translates to Katze\n\nTranslate the" in text


def test_thinking_is_off(load):
    assert given(Translator(*load("qwen3_5"), **PAIR), "cat").endswith("<think>\n\n</think>\n\n")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [("{source}>{target_code} {x} [{text}]", "English>de {x} [cat]"), ("Say: ", "Say: cat")],
)
def test_a_prompt_of_ones_own(load, prompt, expected):
    assert given(Translator(*load("llama"), prompt=prompt, **PAIR), "cat") == CHAT.format(expected)


@pytest.mark.parametrize("family", toy_lm.FAMILIES)
def test_the_source_stays_text(load, family):
    translator = Translator(*load(family), **PAIR)
    controls = translator.tokenizer.added_tokens_decoder
    text = "a {text} {target} " + " ".join(one.content for one in controls.values()) + " b"
    assert text in given(translator, text)
    plain, tricky = translator.prompting.encode(["a b", text])
    assert [t for t in tricky if t in controls] == [t for t in plain if t in controls]


@pytest.mark.parametrize(("layers", "expected"), [(8, "float32"), (40, "bfloat16")])
def test_a_large_model_loads_in_half_precision(layers, expected):
    config = hf.LlamaConfig(hidden_size=2048, intermediate_size=6144, num_hidden_layers=layers)
    assert suitable_dtype(config, torch.device("cpu")) == expected


def test_a_model_that_cannot_translate_is_refused_for_that(tmp_path):
    hf.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(PenaltyBeamError, match="it is a bert model"):
        Translator.from_pretrained(tmp_path)
