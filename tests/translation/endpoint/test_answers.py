"""What is taken from an answer, and what is asked again."""

import pytest
from stub_server import chinese, completion

from hf_penalty_beam.translation.endpoint.answers import translation_lines

TEXT, GERMAN = "The cat sleeps on the sofa.", "Die Katze schläft auf dem Sofa."
LOOP = "猫在沙发上" * 6 + "。"


@pytest.mark.parametrize(
    "answer",
    [
        " {}\n",
        "<think>\nA cat: Katze.\n\nDone.\n</think>\n\n{}",
        "The template opened it.</think>{}",
        "[THINK]Hm.[/THINK]{}",
        "```\n{}\n```",
        "```german\r\n{}\r\n```",
        "Here it is:\n```text\n{}\n```\nAnything else?",
        "Sure! Here is the translation:\n\n{}",
        "Sure!\n\nHere you go:\n{}",
        "Hier ist der Text auf Deutsch:\n{}",
        'Here is the German translation: "{}"',
        "Sure, here you go: {}",
        "**Translation:** {}",
        "German: {}",
        ": {}",
        "„{}“",
        "**{}**",
        "<translation>{}</translation>",
        "{}\n\nNote: Sofa is a loan word.",
        "{}\n(Wörtlich.)",
        "{}\n\nExplanation:\n- Katze is cat",
        "{}\n\nPlease let me know if you would like anything else from me today.",
    ],
)
def test_only_the_translation_is_taken(server, answer):
    server.answer = lambda *_: answer.format(GERMAN)
    (result,) = server.translator(target_lang="de").stream(TEXT)
    assert (result.text, result.flags, len(server.bodies)) == (GERMAN, (), 1)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("Translation: done", "Übersetzung: fertig"),
        ("German: a language", "German: eine Sprache"),
        ('"Go."', "„Geh.“"),
        ("Sure, here it is:", "Sicher, hier ist es:"),
        ("Close it with </think> now.", "Schließe es jetzt mit </think>."),
        ("Yes or no", '"Ja" oder "Nein"'),
    ],
)
def test_what_the_source_has_too_is_kept(source, answer):
    assert translation_lines(answer, source, "de", "German") == [answer]


@pytest.mark.parametrize(
    ("reply", "flag"),
    [
        (completion("猫在沙发", "length"), "cut"),
        (completion("<think>A cat is", "length"), "cut"),
        (completion(""), "empty"),
        (completion(None), "empty"),
        (completion("<think>Hm.</think>"), "empty"),
        (completion("```\n```"), "empty"),
        (completion("Here is the translation:"), "empty"),
        (completion(None, refusal="No."), "refused"),
        (completion("猫", "content_filter"), "refused"),
        (completion("I'm sorry, but I can't assist with that request."), "refused"),
        (completion("抱歉，我无法翻译这段内容。"), "refused"),
    ],
)
def test_a_failed_answer_is_flagged_and_leaves_the_source(server, caplog, reply, flag):
    server.answer = lambda *_: reply
    source = "The <b>cat</b> sleeps on {sofa}, and the dog lies under the table."
    (result,) = server.translator().stream(source)
    assert result.text == source and flag in result.flags and result.risk >= 0.5
    assert "keep their source" in caplog.text


def test_a_source_may_say_that_it_cannot(server):
    server.answer = lambda *_: "Sorry, I cannot help with that."
    assert server.translator()("Do not go.") == "Do not go."  # No Chinese translation says so.
    translator = server.translator(source_lang="de", target_lang="en")
    (result,) = translator.stream("Tut mir leid, dabei kann ich nicht helfen.")
    assert (result.text, result.flags) == ("Sorry, I cannot help with that.", ())


@pytest.mark.parametrize("thinking", [{"reasoning_content": "Hm"}, {"content": "<think>Hm"}])
def test_a_model_that_thinks_gets_the_room(server, thinking):
    cut = completion(**{"content": "", "finish_reason": "length"} | thinking)
    server.answer = lambda source, body: cut if body["max_tokens"] < 1000 else chinese(source)
    assert server.translator()(TEXT) == chinese(TEXT) and len(server.bodies) == 2


def test_a_flagged_answer_is_sampled_again_and_the_samples_vote(server):
    samples = {1: "狗在桌子下面吃饭。", 2: "猫在沙发上睡觉。", 3: LOOP, 4: "猫在沙发上睡着。"}
    server.answer = lambda _, body: samples.get(body.get("seed"), LOOP)
    (result,) = server.translator().stream(TEXT)
    assert result.text in (samples[2], samples[4]) and not result.flags
    assert [body["temperature"] > 0 for body in server.bodies] == [False] + [True] * 4


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (
            ["杂项方法和属性：", "Miscellaneous 方法以及属性：", "杂项方法与属性："],
            "杂项方法和属性：",
        ),
        (["杂项方法：", *["杂项方法以及各种其他的属性："] * 2], "杂项方法以及各种其他的属性："),
    ],
)
def test_a_short_answer_is_replaced_only_if_the_samples_agree_on_more(server, samples, expected):
    server.answer = lambda _, body: samples[body.get("seed", 0) % 3]
    assert server.translator()("Miscellaneous methods and attributes:") == expected
    assert len(server.bodies) == 5


def test_a_fault_that_stays_is_flagged_and_placeholders_are_whole(server):
    server.answer = lambda *_: "猫看见了它们。"
    (result,) = server.translator().stream("The cat sees %s and {name}.")
    assert result.text.count("%s") == result.text.count("{name}") == 1
    assert "placeholders" in result.flags


def test_tags_go_around_the_translation_of_their_content(server):
    words = {"Save": "保存", "the red button": "红色按钮", "red": "红色的"}
    server.answer = lambda source, _: words.get(source, "若要保存，请先点击红色按钮。")
    (result,) = server.translator().stream(
        "First click <a>the <i>red</i> button</a> to <b>Save</b>."
    )
    assert result.text == "若要<b>保存</b>，请先点击<a><i>红色</i>按钮</a>。" and not result.flags


def test_tags_that_are_placed_by_a_guess_are_flagged(server):
    server.answer = lambda source, _: "储藏" if source == "Save" else "请点击保存按钮。"
    (result,) = server.translator().stream("Click the <b>Save</b> button.")
    assert result.flags == ("markup",) and 0 < result.text.index("<b>") < result.text.index("</b>")


def test_plain_is_one_request_for_the_whole_line(server):
    server.answer, line = lambda *_: LOOP, "Call {name}. Then go."
    assert server.translator(plain=True)(line) == LOOP and server.sources == [line]


def test_alternatives_and_a_rescorer_get_samples(server):
    texts = ["猫在沙发上睡觉。", "猫睡在沙发上。", "小猫在沙发上睡。"]
    server.answer = lambda _, body: texts[body.get("seed", 0) % 3]
    (result,) = server.translator().stream(TEXT, alternatives=3)
    assert result.text == texts[0] and {one.text for one in result.alternatives} == set(texts)
    assert server.translator()(TEXT, rescorer=lambda _, all: ["小" in x for x in all]) == texts[2]
