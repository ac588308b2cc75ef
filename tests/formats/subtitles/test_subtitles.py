import re
from xml.etree import ElementTree

import pytest
from formats.stand_ins import awkward, same, saying, translated, upper

from hf_penalty_beam.formats.subtitles.ass import Ass
from hf_penalty_beam.formats.subtitles.line_breaks import break_points
from hf_penalty_beam.formats.subtitles.srt import Srt
from hf_penalty_beam.formats.subtitles.webvtt import WebVtt
from hf_penalty_beam.utils.errors import PenaltyBeamError

ROLLING = "".join(
    f"{at}\n00:00:0{at},000 --> 00:00:0{at + 1},000\n{text}\n\n"
    for at, text in enumerate(["a b", "a b\n<i>c d</i>", "<i>c d</i>\ne f"], 1)
)
VTT = """WEBVTT - a film
Kind: captions

STYLE
::cue { color: red }

REGION
id:left

NOTE not for
viewers

first
00:01.000 --> 00:02.000 region:left
<v Ann>salt &amp; <c.loud>pepper</c> and

00:02.000 --> 00:03.000
<v.quiet Bob>one <00:02.300>two <00:02.600>three</v>
"""
ASS = r"""[Script Info]
Title: a film

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:01.00,0:00:02.00,Main,,0,0,0,,not shown
Dialogue: 0,0:00:01.00,0:00:02.00,Main,Ann,0,0,0,,{\an8}well, {\i1}this{\i0} is\Nall
Dialogue: 0,0:00:01.00,0:00:09.00,Sign,,0,0,0,,{\pos(1,2)}exit\hhere
Dialogue: 0,0:00:01.00,0:00:09.00,Sign,,0,0,0,,{\p1}m 0 0 l 9 9{\p0}
Dialogue: 0,0:00:02.00,0:00:03.00,Main,Ann,0,0,0,,that {a note}we have
Dialogue: 0,0:00:03.00,0:00:04.00,Main,Bob,0,0,0,,{\k9}la {\k9}di {\k9}da
"""


def srt(*cues, pause=0):
    def clock(second):
        return f"00:{second // 60:02}:{second % 60:02},000"

    step = 1 + pause
    return "".join(
        f"{n}\n{clock(n * step)} --> {clock(n * step + 1)}\n{cue}\n\n"
        for n, cue in enumerate(cues, 1)
    )


def texts(document):
    return [message.text for message in document.messages()]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["I know\nwhy he", "left. He was", "tired."], ["I know why he left.", "He was tired."]),
        (["- Hungry?\n- <i>No, tired.</i>"], ["Hungry?", "No, tired."]),
        (["-Are you\n-No"], ["Are you", "No"]),
        (["Ask Mr.", "Smith. I said no. Go."], ["Ask Mr. Smith.", "I said no.", "Go."]),
        (["I think...", "...we can.", "Well...", "Go."], ["I think we can.", "Well...", "Go."]),
        (["If you", "JOHN: Stop\nit."], ["If you", "Stop it."]),
        (["[door slams]\nwho is", "(sighs) It's me."], ["door slams", "who is", "sighs", "It's me."]),
        (["♪ la la ♪", "♪ di da ♪", "♪♪", "42"], ["la la", "di da", "42"]),
        (["-5 is <b>too\ncold</b> here."], ["-5 is <b>too cold</b> here."]),
        (["我不知道\n为什么。他走了。"], ["我不知道为什么。", "他走了。"]),
        (["Well — I know--", "Stop."], ["Well — I know--", "Stop."]),
        (list("abcdefg"), ["a b c", "d e f", "g"]),
    ],
)  # fmt: skip
def test_sentences_are_gathered(cues, expected):
    document = Srt(srt(*cues), "a.srt")
    assert texts(document) == expected
    assert translated(document, same) == srt(*cues)


def test_chinese_sentences_on_one_line_have_no_space_between():
    answers = saying(["好。"], ["走吧。"])
    assert translated(Srt(srt("Good. Go."), "a.srt"), answers) == srt("好。走吧。")


def test_a_long_pause_ends_a_sentence():
    document = Srt(srt("and then", "we left", pause=2), "a.srt")
    assert [(m.place, m.text) for m in document.messages()] == [
        ("cue 1", "and then"),
        ("cue 2", "we left"),
    ]


@pytest.mark.parametrize(
    ("cues", "answer", "expected"),
    [
        (["Tom said that he would", "call me tomorrow morning."], ["汤姆说他明天早上会给我打电话。"],
         ["汤姆说他明天早上", "会给我打电话。"]),
        (["aaaa aaaa aaaa", "bbbb bbbb bb."], ["Er sagte, dass er sie anruft."],
         ["Er sagte,", "dass er sie anruft."]),
        (["aaaa\naaaa", "bbbb\nbbbb."], ["1 2 3 4"], ["1\n2", "3\n4"]),
        (["<i>aa\nbb</i>", "cc."], ["Ja."], ["<i>Ja.</i>", "Ja."]),
        (["- aa\nbb."], ["Ja."], ["- Ja."]),
        (["aa <b>bb</b>", "cc dd."], ["ww ", 0, "xx yy", 1, " zz"], ["ww <b>xx</b>", "<b>yy</b> zz"]),
        (["<i>aa</i> bb", "cc dd."], ["ww xx ", 0, "yy", 1, " zz"], ["ww xx", "<i>yy</i> zz"]),
        (["{\\an8}aa...", "...bb."], ["xx yy."], ["{\\an8}xx...", "...yy."]),
        (["aa."], ["<i> -->\n\nb < c"], ["＜i> --＞ b < c"]),
        (["aa."], [" "], ["aa."]),
    ],
)  # fmt: skip
def test_a_translation_is_divided_among_cues(cues, answer, expected):
    assert translated(Srt(srt(*cues), "a.srt"), saying(answer)) == srt(*expected)


@pytest.mark.parametrize(
    "marked",
    ["Ça |coûte |1 000 € ?", "« oui » |dit-il", "我|有3.5个|苹果，|他的呢？", "请用|Python|打开|“文件”。",
     "私は|学校へ|行きます。", "a\xa0b |c"],
)  # fmt: skip
def test_no_cut_is_inside_a_word_or_a_number(marked):
    text = marked.replace("|", "")
    expected = {
        len(marked[: found.start()].replace("|", "")) for found in re.finditer(r"\|", marked)
    }
    assert expected <= set(break_points(text)) <= expected | {1}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_webvtt(line_end):
    text = VTT.replace("\n", line_end)
    document = WebVtt(text, "a.vtt")
    assert texts(document) == ["salt & <c>pepper</c> and", "one two three"]
    assert translated(document, same) == text
    for word in ("salt", "pepper", " and", "one", "two", "three"):
        text = text.replace(word, word.upper())
    assert translated(document, upper) == text


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_ass(line_end):
    text = ASS.replace("\n", line_end)
    document = Ass(text, "a.ass")
    assert texts(document) == ["well, <i>this</i> is all that we have", "exit\xa0here", "la di da"]
    assert translated(document, same) == text
    events = [line.split(",", 9)[9] for line in translated(document, upper).splitlines()[5:]]
    assert events == [
        "not shown", r"{\an8}WELL, {\i1}THIS{\i0} IS\NALL", r"{\pos(1,2)}EXIT\hHERE",
        r"{\p1}m 0 0 l 9 9{\p0}", "THAT {a note}WE HAVE", r"{\k9}LA {\k9}DI {\k9}DA",
    ]  # fmt: skip


@pytest.mark.parametrize("seed", range(40))
def test_no_translation_breaks_a_file(seed):
    cues = [
        "<i>One <b>two</b>\nthree</i> and",
        "<u>four. Five</u> <b>six</b> now.",
        "- Yes?\n- <i>No.</i>",
    ]
    blocks = translated(Srt(srt(*cues), "a.srt"), awkward(seed)).split("\n\n")
    for block, source in zip(blocks[:-1], srt(*cues).split("\n\n")[:-1], strict=True):
        number, timing, *lines = block.split("\n")
        assert [number, timing] == source.split("\n")[:2]
        assert 0 < len(lines) <= 2 and all(map(str.strip, lines)) and block.count("-->") == 1
        ElementTree.fromstring(f"<p>{''.join(re.findall('</?[biu]>', block))}</p>")

    vtt = translated(WebVtt(VTT, "a.vtt"), awkward(seed))
    assert (vtt.count("\n"), vtt.count("-->")) == (VTT.count("\n"), 2)
    assert re.findall("<(?!/?c)[^>]*>", vtt) == re.findall("<(?!/?c)[^>]*>", VTT)

    ass = translated(Ass(ASS, "a.ass"), awkward(seed))
    assert ass.count("\n") == ASS.count("\n") and ass.count(r"\N") <= 1 and "\\{" not in ass
    assert re.findall(r"\{(?!\\i)[^}]*\}", ass) == re.findall(r"\{(?!\\i)[^}]*\}", ASS)


def test_srt_as_people_save_it():
    text = "\n1 \r\n0:00:01.5-->0:00:02.5 X1:9\r\none\r\n\r\ntwo.\r\n\ufeff2\n00:00:03,000 --> 00:00:04,000\n"
    text += "\n00:00:05,000 --> 00:00:06,000\nthree"
    expected = text.replace("one", "ONE").replace("two", "TWO").replace("three", "THREE")
    assert translated(Srt(text, "a.srt"), upper) == expected


@pytest.mark.parametrize(
    ("kind", "text", "reason"),
    [
        (Srt, "Just text.", "not SubRip"),
        (Srt, srt("a", "b").replace("03,000", "xx"), "line 6: a timing"),
        (WebVtt, srt("a"), "begin with WEBVTT"),
        (WebVtt, "WEBVTT\n\n1 --> 2\na", "line 3: a timing"),
        (Ass, srt("a"), r"no \[Events\]"),
        (Ass, "[Events]\nDialogue: 0,a", "line 2: a Dialogue line needs 10 fields"),
    ],
)
def test_a_broken_file_is_refused(kind, text, reason):
    with pytest.raises(PenaltyBeamError, match=reason):
        kind(text, "a")


def test_sentences_end_as_the_source_language_ends_them():
    document = Srt(srt("Er traf in der 65.", "Minute. Dann ging er."), "a.srt")
    document.set_languages("de", "en")
    assert [one.text for one in document.messages()] == [
        "Er traf in der 65. Minute.",
        "Dann ging er.",
    ]
    document = Srt(srt("如果没有响应", "就重试。好吗？", "【音乐】", "张三：好"), "a.srt")
    document.set_languages("zh", "en")
    assert [one.text for one in document.messages()] == [
        "如果没有响应就重试。",
        "好吗？",
        "音乐",
        "张三：好",
    ]


def test_each_cue_is_a_block_that_knows_its_sentences():
    text = srt("One and", "<i>two.</i>\nThree.", "♪")
    blocks = [
        (text[one.start : one.end], one.message.text, one.message_indices)
        for one in Srt(text, "a").blocks()
    ]
    assert blocks == [
        ("One and", "One and", (0,)),
        ("<i>two.</i>\nThree.", "two. Three.", (0, 1)),
        ("♪", "♪", ()),
    ]


def test_a_line_that_rolls_up_is_translated_once():
    document = Srt(ROLLING, "a.srt")
    assert [message.text for message in document.messages()] == ["a b c d e f"]
    expected = ROLLING.replace("a b", "one").replace("c d", "two").replace("e f", "six")
    assert translated(document, saying(["one two six"])) == expected
    assert [block.message_indices for block in document.blocks()] == [(0,)] * 3


def test_no_rolling_cue_begins_with_an_empty_line():
    for seed in range(30):
        output = translated(Srt(ROLLING, "a.srt"), awkward(seed))
        assert len([*Srt(output, "a.srt").blocks()]) == 3
