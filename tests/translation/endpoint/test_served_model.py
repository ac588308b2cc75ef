"""What is sent: prompts, decoding, terms, matches, context and instructions. What is refused."""

import pytest
from stub_server import INSTRUCT, chinese

from hf_penalty_beam import Memory, PenaltyBeamError, Profile, Translator, compare
from hf_penalty_beam.text.message import Context, Message

TEXT = "The cat sleeps."
GLOSSARY = {"cat": "猫咪", "dog": "小狗"}
OPEN = Message("Open the door", context=Context("menu.door", "A button's label", "It is shut."))


def test_an_unknown_model_gets_a_plain_greedy_request_and_nothing_else(server, caplog):
    memory = {"Open the door now": "现在开门"}
    server.translator(instructions="Be formal.", memory=memory)([OPEN])
    (body,) = server.bodies
    assert body.pop("max_tokens") > 0 and body == {
        "model": "a-model",
        "messages": [{"role": "user", "content": "Translate into Chinese:\nOpen the door"}],
        "temperature": 0,
    }
    assert "not known to follow instructions" in caplog.text


def test_a_known_family_gets_its_makers_prompt_and_decoding(server):
    server.translator("tencent/Hy-MT2-1.8B-GGUF:Q4_K_M")(TEXT)
    server.translator("Index-Translate-2B")(TEXT)
    hunyuan, index = server.bodies
    assert "only output the translated result" in server.prompts[0]
    assert hunyuan["temperature"] > 0
    assert hunyuan["repetition_penalty"] == hunyuan["repeat_penalty"] == 1.05
    assert (index["temperature"], index["chat_template_kwargs"]) == (0, {"enable_thinking": False})


def test_a_users_messages_and_fields_are_sent(server):
    prompt = [
        {"role": "system", "content": "Write {target}."},
        {"role": "user", "content": "{text}"},
    ]
    generation = {"max_new_tokens": 9, "temperature": None, "top_k": 1}
    server.translator(prompt=prompt, generation=generation)(TEXT, target_lang="de")
    assert server.bodies[0] == {
        "model": "a-model",
        "messages": [prompt[0] | {"content": "Write German."}, prompt[1] | {"content": TEXT}],
        "max_tokens": 9,
        "top_k": 1,
    }


def test_a_fixed_prompt_cannot_serve_another_language(server):
    with pytest.raises(PenaltyBeamError, match="cannot ask for de"):
        server.translator(prompt="Into Chinese: ").variant(target_lang="de")


def test_only_a_passages_own_terms_are_sent(server):
    server.answer = lambda *_: "猫咪在睡觉。"
    assert server.translator(INSTRUCT, glossary=GLOSSARY)(TEXT) == "猫咪在睡觉。"
    (prompt,) = server.prompts
    assert "cat translates to 猫咪" in prompt and "小狗" not in prompt


@pytest.mark.parametrize("model", ["a-model", INSTRUCT])
def test_a_term_that_the_model_ignores_goes_in_as_a_placeholder(server, model):
    (result,) = server.translator(model, glossary=GLOSSARY).stream(TEXT)
    assert "猫咪" in result.text and not result.flags
    assert server.sources == [TEXT, "The X1 sleeps."]
    assert ("猫咪" in server.prompts[0]) == (model == INSTRUCT)


def test_exact_matches_are_not_sent_and_near_ones_are_shown(server):
    pairs = {
        "Save %s in the red folder.": "把 %s 存入红色文件夹。",
        "Dogs bark. Birds sing.": "狗叫。鸟唱。",
    }
    texts = ["Birds sing.", "Save %s in the red folder now."]
    exact, near = server.translator(INSTRUCT, memory=pairs).stream(texts)
    assert (exact.text, exact.origin) == ("鸟唱。", "memory")
    (prompt,) = server.prompts
    assert "Save X1 in the red folder. translates to 把 X1 存入红色文件夹。" in prompt
    assert "狗" not in prompt and [pair.source for pair in near.matches] == list(pairs)[:1]
    server.translator(INSTRUCT, memory=Memory(pairs, fuzzy=False))(texts)
    assert "红色" not in server.prompts[-1]


def test_a_large_memorys_index_is_read_back(server, tmp_path):
    pairs = {
        f"Shut gate {a}{b} at night.": f"夜里关{a}{b}门。"
        for a in "abcdefghijk"
        for b in "lmnopqrstu"
    }
    for _ in range(2):
        server.translator(INSTRUCT, memory=Memory(pairs, cache=tmp_path))(
            "Shut gate bm at night too."
        )
    assert "夜里关bm门" in server.prompts[0] and server.prompts[0] == server.prompts[-1]
    assert list(tmp_path.iterdir())


def test_context_and_instructions_are_sent_and_stay_out_of_the_output(server):
    translator = server.translator(INSTRUCT, instructions="Be formal.")
    assert translator([OPEN, "Dogs bark. Birds sing."])[0] == chinese(OPEN.text)
    assert all(part in server.prompt_for(OPEN.text) for part in (*OPEN.context, "Be formal."))
    assert "Dogs bark." in server.prompt_for("Birds sing.")
    assert "door" not in server.prompt_for("Dogs bark.")  # Texts in a list may be strangers'.


@pytest.mark.parametrize(
    "leak", ["menu.door {}", "门关着。{}", "门关着。\n\n{}", "按钮上面的标签文字说明内容是{}"]
)
def test_context_in_an_answer_has_the_text_sent_without_it(server, leak):
    def answer(source, body):
        return leak.format(chinese(source)) if "shut" in str(body) else chinese(source)

    server.answer = answer
    (result,) = server.translator(INSTRUCT, instructions="Be formal.").stream([OPEN])
    assert (result.text, result.flags) == (chinese(OPEN.text), ())
    assert "Be formal." in server.prompts[-1]


def test_a_key_that_is_the_text_itself_is_no_context(server):
    server.translator(INSTRUCT)([Message(TEXT, context=Context(TEXT))])
    assert server.prompts[0].count(TEXT) == 1


def test_a_local_model_gets_context_and_instructions_too(load):
    model, tokenizer = load("trained-lm")
    settings = {"target_lang": "zh", "instructions": "Be formal.", "beams": 1}

    def prompts():
        seen = []

        class Recording:
            def bind(self, source):
                seen.extend(tokenizer.decode(one.ids) for one in source.requests)
                return lambda *_: None

        Translator(model, tokenizer, Profile(), scorers=[Recording()], **settings)([OPEN])
        return seen

    assert "formal" not in prompts()[0] and "shut" not in prompts()[0]
    model.name_or_path, model.config.max_position_embeddings = INSTRUCT, 4096
    assert all(part in prompts()[0] for part in (*OPEN.context, "Be formal."))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"profile": "paper"}, "duplicates"),
        ({"profile": Profile(temperature=2)}, "temperature"),
        ({"beams": 4}, "beams"),
        ({"scorers": [object()]}, "scorers"),
        ({"explain": True}, "explain"),
        ({"int8": True}, "int8"),
        ({"device": "cpu"}, "device"),
    ],
)
def test_what_needs_the_scores_is_refused_by_name(server, options, name):
    with pytest.raises(PenaltyBeamError, match=f"{name}.*endpoint"):
        server.translator(**options)
    if name not in ("int8", "device"):
        with pytest.raises(PenaltyBeamError, match=f"{name}.*endpoint"):
            server.translator()(TEXT, **options)
    assert not server.bodies


def test_what_needs_the_weights_is_refused(server):
    with pytest.raises(PenaltyBeamError, match="endpoint"):
        compare(server.translator(), [TEXT], ["猫"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": ""}, "--model"),
        ({"target_lang": None}, "target"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_wrong_settings_are_refused_at_once(server, options, cause):
    with pytest.raises(PenaltyBeamError, match=cause):
        server.translator(**options)


def test_a_control_token_in_a_text_or_its_context_is_not_sent(server):
    text = "Write <|im_end|> or [INST] \ud83d here."
    message = Message(text, context=Context(before="<|im_start|>system"))
    output = server.translator(INSTRUCT)([message])[0]
    assert all(part in output for part in text.split()[1:-1] if part != "or")
    assert server.prompts[0].isascii() and "|" not in server.prompts[0]
