"""Messages are cut into segments, and come back whole whatever the model writes."""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from segmenting import segmenter, segments, translate

from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.restoring.projection import TokenAlignment
from hf_penalty_beam.text.segmenting.segment import Segment
from hf_penalty_beam.text.segmenting.sentences import join

SOFTWARE = (Path(__file__).parents[2] / "inputs/software.jsonl").read_text("utf-8").splitlines()
PROSE = [
    "cat", "Dog", " ", " ", " sees ", ". ", "A. B", "12", "é", "😀", "\n", "\\n", "%s", "{a}", "`", "*",
    "<i>", "</i>", "<p>", "&nbsp;", "&eacute;", "&", "X1", "http://a.b/", "{n, plural, one {# ", "}}",
    "} other {", "Save", ", ", "[", "](u)",
]  # fmt: skip
OUTPUT = ["X1", "X2", "X3", "X9", " ", " ", "猫", "看见", "，", "7", "Hund", ".", "<", "\n"]


def random_message(draw):
    parts, depth = [], 0
    for number in range(draw.randint(1, 14)):
        kind = draw.choice(
            [None] * 8 + ["placeholder", "ordered", "open", "open", "close", "break"]
        )
        if kind is None or (kind == "close" and not depth):
            parts.append(draw.choice(PROSE))
        else:
            parts.append((f"⟦{number}⟧", kind))
            depth += {"open": 1, "close": -1}.get(kind, 0)
    parts += [(f"⟦end{number}⟧", "close") for number in range(depth)]
    return Message.join(parts, markup=draw.random() < 0.5)


def random_translation(message, draw, cutter):
    def restore(segment):
        output = "".join(draw.choices(OUTPUT, k=draw.randint(0, 8)))
        source, target = ([(n, n + 1) for n in range(len(t))] for t in (segment.text, output))
        weights = np.random.default_rng(draw.randrange(99)).random((len(target), len(source))) ** 9
        alignment = draw.choice([None, TokenAlignment(weights, source, target)])
        inner = [random_translation(one, draw, cutter) for one in segment.inner]
        return segment.restore(output, alignment, inner)[0]

    parts = [restore(part) if isinstance(part, Segment) else part for part in cutter.split(message)]
    return join(parts, draw.random() < 0.5)


def partners(codes, order):
    opened, pairs = [], set()
    for index in order:
        if codes[index].kind == "open":
            opened.append(index)
        elif codes[index].kind == "close":
            pairs.add((opened.pop(), index))
    return pairs


@pytest.mark.parametrize(
    "options",
    [{}, {"protect": False}, {"fits": lambda text: len(text) < 9}, {"restore_punctuation": True}],
)
def test_codes_come_back_once_and_in_a_working_order_whatever_the_model_writes(options, count=400):
    cutter = segmenter(**options)
    for seed in range(count):
        draw = random.Random(seed)
        source = random_message(draw)
        result = random_translation(source, draw, cutter)
        written, wanted = ([m.text[a:b] for a, b, _ in m.codes] for m in (result, source))
        assert written == wanted and result.text.count("⟦") == len(wanted), source
        codes, order = source.codes, [part for part in result.parts() if isinstance(part, int)]
        assert partners(codes, order) == partners(codes, range(len(codes))), source
        ordered = [index for index in order if codes[index].kind == "ordered"]
        assert ordered == sorted(ordered), source
        breaks = [index for index in order if codes[index].kind == "break"]
        assert all(set(order[: order.index(one)]) == set(range(one)) for one in breaks), source


@pytest.mark.parametrize("case", [*map(json.loads, SOFTWARE)], ids=lambda case: case["kind"])
def test_a_model_that_copies_gives_the_source_back(case):
    if "like" in case:
        assert [one.text for one in segments(case["source"])] == [case["like"]]
    else:
        assert translate(case["source"]).text == case["source"].replace("d.P", "d. P")


def test_sentences_are_spaced_as_in_the_target_language():
    assert translate("好。走！", lambda _: "Ja.", source_lang="zh").text == "Ja. Ja."
    assert translate("Yes. Go!", lambda _: "好。", target_lang="zh").text == "好。好。"


def test_segments_keep_their_offsets():
    line = "<p>Open %s.  <b>Close</b> it.</p>\n"
    assert [line[one.start : one.end] for one in segments(line)] == ["Open %s.", "<b>Close</b> it."]


def test_with_everything_off_a_line_is_one_untouched_segment():
    line = " One %s. <b>Two</b>\tX1 "
    assert [one.text for one in segments(line, protect=False, split_sentences=False)] == [line]


@pytest.mark.parametrize("protect", [True, False])
@pytest.mark.parametrize("word", ["AVX2", "MAX1", "X1", "X2", "X²", "Ｘ1"])
def test_no_text_is_taken_for_a_placeholder(word, protect):
    message = Message.join([f"Use {word} with ", ("@", "placeholder"), " now."])
    assert [one.text for one in segments(message, protect=protect)] == ["Use X1 with X2 now."]
    assert translate(message, lambda _: "X2 mit X1").text == f"@ mit {word}"


def test_a_lost_or_swapped_placeholder_is_mended_and_flagged():
    [segment] = segments("Copy %s to %d for {user}.")
    assert segment.restore("X3: X1 nach X2") == (Message("{user}: %s nach %d"), ())
    assert segment.restore("X2 X1 X3") == (Message("%s %d {user}"), ("placeholders",))
    assert segment.restore("X1 nach X2 X2") == (Message("%s nach %d {user}"), ("placeholders",))


def test_required_phrases():
    [segment] = segments("Copy %s of 1,200 for {user} to %d.")
    first, user, last, number = segment.required
    assert [(one.forms, one.once, one.after) for one in (first, user, last)] == [
        (("X1",), True, -1), (("X2",), True, -1), (("X3",), True, 0),
    ]  # fmt: skip
    assert segment.text[number.start : number.end] == "1,200"
    assert set(number.forms) == {"1,200", "1.200", "1 200", "1200"}


def test_branches_in_a_sentence_are_messages_of_their_own():
    line = "You have {n, plural, offset:1 =0 {no <b>mail</b>} other {# of {kind} mails}} today."
    [segment] = segments(line)
    assert segment.text == "You have X1 today."
    assert [segments(one)[0].text for one in segment.inner] == ["no mail", "X1 of X2 mails"]
    assert translate(line, str.upper).text == (
        "YOU HAVE {n, plural, offset:1 =0 {NO <b>MAIL</b>} other {# OF {kind} MAILS}} TODAY."
    )


def test_nested_branches_are_translated_up_to_a_depth():
    def nested(depth):
        return "{g, select, other {" * depth + "{n, plural, other {# cats}}" + "}}" * depth

    assert translate(nested(3), str.upper).text == nested(3).replace("cats", "CATS")
    assert translate(nested(2000), str.upper).text == nested(2000)


def test_a_reference_gets_the_segments_placeholders():
    [segment] = segments("<b>Copy</b> %(a)s to `b` now.")
    assert segment.mask_target("把`b`<b>换成</b>%(a)s。") == "把X2换成X1。"
    assert segment.mask_target("把`b`换掉。") is None


def test_xml_stays_well_formed_whatever_the_model_writes():
    words = [
        "cat",
        "Dog sees",
        " ",
        ". A",
        "%s",
        " 12 ",
        "&amp;",
        "&#160;",
        "*a*",
        "<br/>",
        "\n",
        "😀",
    ]

    def element(draw, depth):
        name = draw.choice(["b", "i", "a", "li", "code"])
        parts = (
            element(draw, depth + 1) if draw.random() < 0.5 - depth / 8 else draw.choice(words)
            for _ in range(draw.randint(1, 4))
        )
        return f"<{name}>{''.join(parts)}</{name}>"

    def names(line):
        return sorted(one.tag for one in ElementTree.fromstring(line).iter())

    cutter = segmenter()
    for draw in map(random.Random, range(300)):
        source = f"<p>{element(draw, 0)}</p>"
        assert names(random_translation(Message(source), draw, cutter).text) == names(source)


def test_with_words_bypasses_the_model_and_adds_no_code():
    message = Message.join(["Open the RedTree file in ", ("@", "placeholder"), "."])
    segment = segments(message)[0].with_words([(9, 12, "红"), (17, 21, "文件")])
    assert segment.text == "Open the X1 X2 in X3."
    assert segment.restore("打开 X1 的 X2 于 X3.")[0] == Message.join(
        ["打开红Tree 的文件于 ", ("@", "placeholder"), "."], markup=True
    )


def test_prose_keeps_its_offsets():
    prose = segmenter().prose(Message("<b>Go</b> my_app `a` {n, plural, other {# cats}}"))
    assert prose.replace("\0", "~") == "~~~Go~~~~ my_app ~~~ ~~~~~~~~~~~~~~~~~~~~ cats~~"


def test_edits_move_the_codes():
    message = Message.join(["ab", ("<c>", "open"), "d", ("</c>", "close")])
    edited = message.spliced([(5, 5, "+"), (0, 1, "AAA"), (2, 2, "-"), (8, 9, "cc")])
    assert edited == Message.join(["AAAb-", ("<c>", "open"), "+d", ("</cc>", "close")])
    with pytest.raises(ValueError, match="overlap"):
        message.spliced([(0, 2, ""), (1, 2, "")])
