import re
from xml.etree import ElementTree

import pytest
from formats.stand_ins import awkward, same, saying, translated, upper

from hf_penalty_beam.formats.xliff.document import XliffDocument
from hf_penalty_beam.formats.xliff.units import xliff_pairs
from hf_penalty_beam.utils.errors import PenaltyBeamError
from hf_penalty_beam.utils.languages import language_tag

REVIEW = 'state="needs-review-translation"'
REVIEW_2 = 'state="translated" subState="penalty-beam:needs-review"'


def file_1(body, language=' target-language="de"'):
    return (
        '<?xml version="1.0"?><xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="en"{language}><body>{body}</body></file></xliff>'
    )


def unit_1(inside, attributes=""):
    return file_1(f'<trans-unit id="u"{attributes}>{inside}</trans-unit>')


def unit_2(inside, attributes="", language=' trgLang="de"'):
    return (
        f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{language}>'
        f'<file id="f"><unit id="u"{attributes}>{inside}</unit></file></xliff>'
    )


def source_1(xml):
    return unit_1(f"<source>{xml}</source>")


def source_2(xml, attributes=""):
    return unit_2(f"<segment><source>{xml}</source></segment>", attributes)


def run(text, translate=upper, language="de"):
    return translated(XliffDocument(text, "a.xlf"), translate, language)


def targets(text):
    return re.findall(r"<target[^>]*>(.*?)</target>", text, re.DOTALL)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_new_target_and_its_note_follow_the_files_layout(line_end):
    source = "\n  <source>é &amp; b</source>"
    text = unit_1(f"{source}\n  <note>n</note>\n").replace("\n", line_end)
    expected = unit_1(
        f"{source}\n  <target {REVIEW}>x &lt;\ny</target>"
        '\n  <note from="penalty-beam">Check this translation. '
        "It is much shorter than expected.</note>\n  <note>n</note>\n"
    )
    assert run(text, saying(["x <\ny"], flags=("short",))) == expected.replace("\n", line_end)
    [message] = XliffDocument(text, "a.xlf").messages()
    assert (message.text, message.place) == ("é & b", "unit u")


@pytest.mark.parametrize(
    "target",
    ["", "<target/>", "<target state='new' />", "<target> </target>",
     '<target state="needs-translation">a</target>'],
)  # fmt: skip
def test_an_untranslated_target_is_filled(target):
    filled = unit_1(f"<source>a</source><target {REVIEW}>A</target>")
    assert run(unit_1(f"<source>a</source>{target}")) == filled


@pytest.mark.parametrize(
    "text",
    [
        unit_1("<source>a</source><target>a</target>"),
        unit_1('<source>a</source><target state="new">b</target>'),
        unit_1('<source>a</source><target state="final"/>'),
        unit_1("<source>a</source>", ' translate="no"'),
        unit_1("<source/>"),
        unit_1("<source>a</source><target>b</target><alt-trans><source>c</source></alt-trans>"),
        file_1(
            '<group translate="no"><trans-unit id="1"><source>a</source></trans-unit></group>', ""
        ),
        source_2("a <ph id='1'/>", ' translate="no"'),
        unit_2("<ignorable><source>a</source></ignorable>", language=""),
    ],
)
def test_what_needs_no_translation_stays(text):
    assert run(text) == text


@pytest.mark.parametrize(
    ("text", "expected", "kinds"),
    [
        (source_1('a <g id="1">b <x id="n"/></g>'), "a <1>b {n}</1>", "open placeholder close"),
        (source_1('a<bx id="1" rid="r"/>b<ex id="2" rid="r"/>'), "a<r>b</r>", "open close"),
        (source_1('<bpt id="1">&lt;b></bpt>a<ept id="1">&lt;/b></ept>'), "<1>a</1>", "open close"),
        (source_1('a <ph id="1">%s</ph> <ph id="2">%2$s</ph>'), "a {1} {2}", "ordered placeholder"),
        (source_1('<it id="1" pos="open">&lt;b></it>a<x id="2" ctype="lb"/>b'), "<1>a{2}b", "break break"),
        (source_1('a <mrk mtype="protected">B c</mrk>'), "a B c", "placeholder"),
        (source_1('<x id="START_LINK_1"/>a<x id="CLOSE_LINK"/>'), "<LINK>a</LINK>", "open close"),
        (source_1("a\n    b<![CDATA[ <c> ]]><!-- d -->e"), "a b <c> e", ""),
        (source_2("a\n  b", ' xml:space="preserve"'), "a\n  b", ""),
        (source_2('a<cp hex="0001"/><pc id="1"/>'), "a{cp}{1}", "placeholder placeholder"),
        (source_2('a<ph id="1" canReorder="firstNo"/>'), "a{1}", "ordered"),
        (
            source_2('<sc id="1"/>a<sc id="2"/>b<ec startRef="1"/>c<ec startRef="2"/>d'),
            "<1>a<2>b</1>c</2>d", "open ordered close ordered",
        ),
        (source_2('a<mrk id="m" translate="yes">b</mrk>', ' translate="no"'),
         "a<m>b</m>", "placeholder open close"),
    ],
)  # fmt: skip
def test_inline_elements_become_codes(text, expected, kinds):
    [message] = XliffDocument(text, "a.xlf").messages()
    assert (message.text, [code.kind for code in message.codes]) == (expected, kinds.split())
    assert targets(run(text, same)) == re.findall("<source>(.*)</source>", text, re.DOTALL)
    for seed in range(20):
        source, target = ElementTree.fromstring(run(text, awkward(seed))).find(".//{*}source/..")[
            :2
        ]
        codes = [
            sorted(str(e.attrib) for e in side.iterfind(".//*") if not e.tag.endswith("}cp"))
            for side in (source, target)
        ]
        assert codes[0] == codes[1]


def test_codes_move_unless_the_file_forbids_it():
    xml = '<pc id="1"{}>a</pc> <pc id="2"{}>b</pc>'
    answer = [2, "B", 3, 0, "A", 1]
    assert targets(run(source_2(xml.format("", "")), saying(answer))) == [
        '<pc id="2">B</pc><pc id="1">A</pc>'
    ]
    fixed = run(source_2(xml.format(' canReorder="firstNo"', ' canReorder="no"')), saying(answer))
    assert re.findall(r'id="(\d)"', targets(fixed)[0]) == ["1", "2"]
    assert "markup may be in the wrong place" in fixed


def test_characters_that_xml_cannot_hold():
    assert targets(run(source_2("a"), saying(["\x01]]>\r"]))) == ['<cp hex="0001"/>]]&gt;&#13;']
    assert targets(run(source_1("a"), saying(["\x01b"]))) == ["b"]


def test_a_subflow_is_translated_inside_its_code():
    xml = 'a <ph id="1">&lt;img alt="<sub>b</sub>"></ph>'
    assert targets(run(source_1(xml))) == ['A <ph id="1">&lt;img alt="<sub>B</sub>"></ph>']


def test_an_annotation_protects_text_in_later_segments():
    sources = ['a <sm id="m" translate="no"/>b', "c", 'd<em startRef="m"/> e']
    text = unit_2("".join(f"<segment><source>{xml}</source></segment>" for xml in sources))
    assert targets(run(text)) == ['A <sm id="m" translate="no"/>b', "c", 'd<em startRef="m"/> E']


def test_segments_marked_in_a_seg_source():
    marks = '<g id="1"><mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk></g>'
    sources = f'<source><g id="1">a b</g></source><seg-source>{marks.format("a", "b")}</seg-source>'
    assert run(unit_1(sources)) == unit_1(
        f"{sources}<target {REVIEW}>{marks.format('A', 'B')}</target>"
    )
    begun = unit_1(f"{sources}<target>{marks.format('x', '')}</target>")
    assert targets(run(begun)) == [marks.format("x", "B")]
    assert list(XliffDocument(begun, "a.xlf").finished()) == [("a", "x")]
    first, second = re.findall("<mrk.*?</mrk>", marks.format("x", "B"))
    assert targets(run(unit_1(f"{sources}<target>{first}</target>"))) == [first + second]


def test_version_2_gets_its_language_state_and_note():
    data = '<originalData><data id="d">x</data></originalData>'
    text = unit_2(f'{data}<segment subState="a:b"><source>a</source></segment>', language="")
    assert run(text, saying(["b"], flags=("looped",)), "cmn_Hans") == unit_2(
        '<notes><note category="penalty-beam" appliesTo="target">Check this translation. '
        "It repeats itself more than the source does."
        f'</note></notes>{data}<segment subState="penalty-beam:needs-review" state="translated">'
        "<source>a</source><target>b</target></segment>",
        language=' trgLang="zh-Hans"',
    )


def test_a_new_target_takes_a_free_place_and_keeps_a_pair_whole():
    text = unit_2(
        '<segment><source>a</source><target order="2">x</target></segment>'
        '<segment><source><sc id="1"/>b</source></segment>'
        '<ignorable><source><ec startRef="1"/></source></ignorable>'
    )
    assert '<target order="1"><sc id="1"/>B</target>' in run(text)
    assert '<target><ec startRef="1"/></target></ignorable>' in run(text)


def test_prefixes_and_the_sources_own_namespaces():
    text = re.sub("<(/?)", r"<\1x:", source_2('a<ph id="1" m:b="c"/>')).replace("xmlns", "xmlns:x")
    text = text.replace("<x:source", "<x:source xmlns:m='m' xml:lang='en' xml:space='preserve'")
    target = '<x:target xmlns:m="m" xml:space="preserve"><x:cp hex="0002"/><x:ph id="1" m:b="c"/>'
    assert target in run(text, saying(["\x02", 0]))


def test_finished_pairs_leave_drafts_out():
    text = file_1(
        '<trans-unit id="1"><source>Hi <x id="n"/>, <g id="1">go</g></source>'
        '<target><g id="1">Geh</g>, <x id="n"/></target></trans-unit>'
        '<trans-unit id="2"><source>b</source></trans-unit>'
    )
    for version in (text, run(text)):
        assert xliff_pairs(version, "a.xlf", "en", "German") == [("Hi {n}, go", "Geh, {n}")]
    assert xliff_pairs(run(source_2("a")), "a.xlf") == []
    with pytest.raises(PenaltyBeamError, match="is from en to de, not from en to zh"):
        xliff_pairs(text, "a.xlf", "en", "zh")


@pytest.mark.parametrize(
    ("declared", "language", "fits"),
    [("zh-CN", "cmn_Hans", True), ("zh-TW", "zh", False), ("de-CH-1996", "de", True),
     ("de-CH-1996", "fr", False), ("fr", None, True)],
)  # fmt: skip
def test_a_file_for_another_language_is_refused(declared, language, fits):
    text = source_1("a").replace('"de"', f'"{declared}"')
    if fits:
        assert f'target-language="{declared}"' in run(text, upper, language)
    else:
        with pytest.raises(PenaltyBeamError, match=f"is for {declared}, and the model writes"):
            run(text, upper, language)


def test_language_tags():
    names = ["deu_Latn", "pt_BR", "zh_TW", "sr_Latn", "fr_XX", "ROMANCE", None]
    assert list(map(language_tag, names)) == ["de", "pt-BR", "zh-Hant", "sr-Latn", "fr", None, None]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('<!DOCTYPE xliff [<!ENTITY a "b">]><xliff version="1.2"/>', "DOCTYPE"),
        ('<!DOCTYPE xliff SYSTEM "x.dtd"><xliff version="1.2">&a;</xliff>', "&a; is not defined"),
        (source_1("<g>" * 200 + "</g>" * 200), "nested more than 100 deep"),
        ("<resources/>", "<resources> at its root"),
        ('<xliff version="3.0"/>', "version"),
        (source_1("\na & b"), "line 2: not valid XML"),
        (unit_1("<target/>"), "unit 'u' has no <source>"),
        ("", "not valid XML"),
    ],
)
def test_what_cannot_be_read_is_refused(text, reason):
    with pytest.raises(PenaltyBeamError, match=reason):
        XliffDocument(text, "a.xlf")
