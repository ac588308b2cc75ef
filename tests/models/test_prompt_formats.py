"""What each family is sent. The expected prompts are those of the makers' repositories."""

# ruff: noqa: E501

import re

import pytest

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.models.prompt_formats import Hints, prompt_format_for
from hf_penalty_beam.utils.languages import Languages

EVERY_HINT = Hints((("TERM", "t"),), (("MATCH", "m"),), "KEY", "COMMENT", "BEFORE", "FORMAL")
CONTEXT = "KEY COMMENT BEFORE"
SYSTEM = [{"role": "system", "content": "Into {target}."}, {"role": "user", "content": "<{text}>"}]


def sent(name, pair="en de", **hints):
    (message,) = prompt_format_for(name).messages("cat", Languages(*pair.split()), Hints(**hints))
    assert message["role"] == "user"
    return message["content"]


@pytest.mark.parametrize(
    ("name", "pair", "expected"),
    [
        ("tencent/Hunyuan-MT-7B", "en de", "Translate the following segment into German, without additional explanation.\n\ncat"),
        ("hunyuan-mt:7b", "zh id", "把下面的文本翻译成印尼语，不要额外解释。\n\ncat"),
        ("HY-MT1.5-1.8B", "en pt-BR", "Translate the following segment into Portuguese, without additional explanation.\n\ncat"),
        ("HY-MT1.5-1.8B", "en zh-TW", "将以下文本翻译为繁体中文，注意只需要输出翻译后的结果，不要额外解释：\n\ncat"),
        ("Hy-MT2-1.8B-Q4_K_M.gguf", "en zh", "Translate the following text into Chinese. Note that you should only output the translated result without any additional explanation:\n\ncat"),
        ("Index-Translate-2B", "en de", "Translate the following text into German. Output the translation directly, without any explanation:\n\ncat"),
        ("LMT-60-8B", "el-GR yue", "Translate the following text from Modern Greek into Yue Chinese:\nModern Greek: cat\nYue Chinese:"),
        ("Seed-X-Instruct-7B", "en zh-CN", "Translate the following English sentence into Chinese:\ncat <zh>"),
        ("MiLMMT-46-1B", "zh pt-BR", "Translate this from Chinese (Simplified) to Portuguese:\nChinese (Simplified): cat\nPortuguese:"),
        ("Tower-Plus-2B", "en pt-PT", "Translate the following English source text to Portuguese (Portugal):\nEnglish: cat\nPortuguese (Portugal): "),
        ("unknown", "en pt-BR", "Translate into Brazilian Portuguese:\ncat"),
    ],
)  # fmt: skip
def test_a_family_gets_its_makers_prompt_and_names(name, pair, expected):
    assert sent(name, pair) == expected


@pytest.mark.parametrize(
    ("names", "taken"),
    [
        ("Hy-MT2-7B Hy-MT2-30B-A3B hy-mt3 Qwen/Qwen3-8B qwen3 gemma3:12b gemma-3-4b-it Llama-3.1-8B-Instruct llama3.2:latest gpt-oss:20b", f"TERM MATCH {CONTEXT} FORMAL"),
        ("HY-MT1.5-7B", f"TERM MATCH {CONTEXT}"),
        ("Index-Translate-9B", f"TERM {CONTEXT} FORMAL"),
        ("SmolLM2-135M-Instruct Qwen2.5-0.5B-Instruct qwen3:0.6b", "FORMAL"),
        ("Hunyuan-MT-7B Seed-X-Instruct-7B translategemma-4b-it LMT-60-4B Qwen3-8B-Base gemma-3-1b-pt my-en-it instructions/model gpt2", ""),
    ],
)  # fmt: skip
def test_a_model_gets_only_the_hints_that_it_is_known_to_take(names, taken):
    for name in names.split():
        text = sent(name, **EVERY_HINT._asdict())
        found = [word for word in f"TERM MATCH {CONTEXT} FORMAL".split() if word in text]
        assert (name, found, len(re.findall(r"\bcat\b", text))) == (name, taken.split(), 1)


@pytest.mark.parametrize(
    ("name", "hints", "expected"),
    [
        ("Hy-MT2", {"key": "menu.open"}, "[Background Information]\nKey: menu.open\n\nPlease translate the following text into German, taking the provided background information into consideration.\n\n[Source Text]\ncat"),
        ("Hy-MT2", {"instructions": "Be formal."}, "[Source Text]\ncat\n\n[Translation Tasks]\n1. Be formal.\n2. Translate the [Source Text] into German."),
        ("HY-MT1.5", {"terms": (("a", "b"),)}, "参考下面的翻译：\na 翻译成 b\n\n将以下文本翻译为德语，注意只需要输出翻译后的结果，不要额外解释：\ncat"),
        ("HY-MT1.5", {"before": "A dog."}, "Preceding text: A dog.\n参考上面的信息，把下面的文本翻译成德语，注意不需要翻译上文，也不要额外解释：\ncat"),
        ("Index-Translate", {"terms": (("a", "b"), ("c", "d")), "instructions": "Be formal."}, "请将以下文本翻译成德语，并且严格遵循所有约束要求。\n\n【源文】\ncat\n\n【约束要求】\n1. 【硬性要求】专名/术语对照: a→b、c→d\n2. 【注意】Be formal.\n\n只输出译文，不要有任何额外说明。"),
    ],
)  # fmt: skip
def test_hints_take_the_makers_form(name, hints, expected):
    assert sent(name, **hints) == expected


def test_fields_in_a_text_or_a_hint_stay_text():
    odd = "{target} {text} {{ 1 + 1 }} <&>"
    (message,) = prompt_format_for("Hy-MT2").messages(odd, Languages("en", "de"), Hints(key=odd))
    assert message["content"].count(odd) == 2


def test_hints_go_into_the_message_that_has_the_text():
    hints = Hints(instructions="Be formal.")
    assert prompt_format_for("Hy-MT2").messages("cat", Languages(None, "de"), hints, SYSTEM) == [
        {"role": "system", "content": "Into German."},
        {"role": "user", "content": "Follow these instructions: Be formal.\n\n<cat>"},
    ]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ([], "list of messages"),
        (SYSTEM[1], "list of messages"),
        (["{text}"], "list of messages"),
        ([{"role": "user", "content": None}], "list of messages"),
        (SYSTEM[:1], "role `user`"),
        (SYSTEM * 2, "only once"),
    ],
)
def test_a_malformed_prompt_is_refused(prompt, cause):
    with pytest.raises(PenaltyBeamError, match=cause):
        prompt_format_for("other").messages("cat", Languages("en", "de"), prompt=prompt)


def test_decoding_is_the_makers():
    found = [prompt_format_for(name).decoding for name in ("Hy-MT2-7B", "Hy-MT2-30B-A3B", "LMT-60")]
    sampled = {"temperature": 0.7, "top_p": 0.6, "top_k": 20, "repetition_penalty": 1.05}
    assert found == [sampled, {"temperature": 0.7}, {"temperature": 0}]


def test_no_model_library_is_loaded(python):
    code = "import sys, hf_penalty_beam.models.prompt_formats; print(*sys.modules)"
    assert {"torch", "transformers"}.isdisjoint(python("-c", code).split())
