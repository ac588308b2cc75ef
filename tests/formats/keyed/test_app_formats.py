"""Android, Apple, Java and YAML messages: what is read, what is written, and what is refused."""

import json
from xml.etree import ElementTree

import pytest
import yaml
from formats.stand_ins import awkward, same, saying, translated, upper

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.driver import Driver
from hf_penalty_beam.formats.registry import parse


def android(*entries):
    return '<resources xmlns:xliff="urn:x">' + "".join(entries) + "</resources>"


def string(content, attributes=""):
    return android(f'<string name="a"{attributes}>{content}</string>')


def unit(text, state="translated"):
    return {"stringUnit": {"state": state, "value": text}}


def catalogue(strings):
    value = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
    return json.dumps(value, indent=2, separators=(",", " : "), ensure_ascii=False)


def into(language, format, text, translate=upper, name="a"):
    driver = Driver(parse(text, format, name), name, "en", language)
    return driver.text(map(translate, driver.messages()))


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        ("android", string(r" Can\'t\n \"x\" \u00e9 \@ &amp;&#8230; "), ['Can\'t\n "x" é @ &…']),
        ("android", string('a\r\n   b" c  it\'s"'), ["a b c  it's"]),
        ("android", string(r"\uD83D\uDE00 <!-- c --><![CDATA[<b>é</b>]]>"), ["😀 <b>é</b>"]),
        ("android", string("%1$d%% of <b>x</b>"), ["%1$d% of <b>x</b>"]),
        ("android", string("5%% or %s", ' formatted="false"'), ["5%% or %s"]),
        ("android", string("a", ' translatable="false"'), []),
        ("android", string("@string/b"), []),
        ("android", android('<array name="a"><item>?b</item><item>c</item></array>'), ["c"]),
        ("android", android('<color name="a">red</color><bool name="b">true</bool>'), []),
        ("android", '<!DOCTYPE resources [<!ENTITY n "N">]>' + string("a &n;"), ["a &n;"]),
        ("strings", '/* "x" = "y"; */ "a" = "b\\n\\"\\U00e9"; // c\nd=e;\n"f";', ['b\n"é', "e", "f"]),
        ("strings", '/* Do not translate. */\n"a" = "b";\n"c" = "d";', ["d"]),
        ("strings", '/* Do not translate Acme. */\n"a" = "b";', ["b"]),
        ("properties", "# a=b\n! c\nd e\nf\\ g:h\\\r\n   i\\u00e9\\t\nj\nk = = l", ["e", "hié\t", "= l"]),
        ("properties", "a=Can''t '{'{0}\nb=${x ? 'y' : ''} it's", ["Can't {{0}", "${x ? 'y' : ''} it's"]),
        ("properties", "# NOI18N\na=b\nc=d", ["d"]),
        ("yaml", "en:\n  a: &x b\n  c: *x\n  d: [~, 1.5, true, e]\n  f: No\n  g: :year", ["b", "e", "No"]),
        ("yaml", "a: >\n  b\n  c\nd: 'e''f' # DO NOT TRANSLATE\ng: \"h\\ti\"", ["b c\n", "h\ti"]),
        ("yaml", "base: &b\n  a: x\nmore:\n  <<: *b\n  c: !!binary eA==\n", ["x"]),
    ],
)  # fmt: skip
def test_messages_are_what_the_program_gets(format, text, expected):
    document = parse(text, format)
    assert [message.text for message in document.messages()] == expected
    assert translated(document, same) == text


@pytest.mark.parametrize(
    ("format", "text", "answer", "expected"),
    [
        ("android", string("x"), ['@l\'a  "b"\n<& '], string(r"\@l\'a \u0020\"b\"\n&lt;&amp;\u0020")),
        ("android", string("%s x"), ["5% ", 0], string("5%% %s")),
        ("android", string("5% x"), ["5% y"], string("5% y")),
        ("android", string("<b>x</b> <xliff:g>%s</xliff:g>"), [2, 0, "<", 1],
         string("<xliff:g>%s</xliff:g><b>&lt;</b>")),
        ("android", string("<![CDATA[<i>x</i>]]>"), ["<i>l'y</i>"], string(r"<![CDATA[<i>l\'y</i>]]>")),
        ("strings", 'a = "%@ x";', [0, '"\\\n%'], r'a = "%@\"\\\n%%";'),
        ("strings", '"x";', ["y"], '"x" = "y";'),
        ("properties", "a x", [" é😀\\\n"], r"a \ \u00E9\uD83D\uDE00\\\n"),
        ("properties", "a=é", ["文 l'a"], "a=文 l'a"),
        ("properties", "a={0} x", ["l'", 0, "{"], "a=l''{0}'{'"),
        ("properties", "a=No '{0}'", ["l'a '", 0, "'"], "a=l\\u2019a '{0}'"),
        ("properties", "a=Can''t", ["l'a"], "a=l''a"),
        ("properties", "a={0,choice,0#é|1<{0} y}", [0, "l'a", 1, 2, "|", 3], "a={0,choice,0#l’a|1<{0}｜}"),
        ("yaml", "a: x # c", ["y z"], "a: y z # c"),
        ("yaml", "a: x", ["no"], 'a: "no"'),
        ("yaml", "a: 'x'", ["l'a"], "a: 'l''a'"),
        ("yaml", "a: |\r\n  x\r\n\r\nb: 1", ["y\nz\n"], "a: |\r\n  y\r\n  z\r\n\r\nb: 1"),
    ],
)  # fmt: skip
def test_translations_are_escaped(format, text, answer, expected):
    assert translated(parse(text, format), saying(answer)) == expected


YAML = "a: x\nb: 'x'\nc: |\n  x\nd: >-\n  x\ne: [x, {f: x}]\ng:\n- x\n"


@pytest.mark.parametrize("seed", range(15))
def test_any_translation_is_read_back(seed):
    document = parse(YAML, "yaml")
    a, b, c, d, e, f, g = (result.text for result in map(awkward(seed), document.messages()))
    loaded = yaml.safe_load(translated(document, awkward(seed)))
    assert loaded == {"a": a, "b": b, "c": c, "d": d, "e": [e, {"f": f}], "g": [g]}
    for format, text in [("android", string("x")), ("strings", "a=x;"), ("properties", "a=x")]:
        written = translated(parse(text, format), saying([a]))
        assert [message.text for message in parse(written, format).messages()] == [a]
        assert format != "android" or len(ElementTree.fromstring(written)) == 1


@pytest.mark.parametrize(
    ("language", "root"),
    [("de", "de"), ("deu_Latn", "de"), ("pt_BR", "pt-BR"), ("cmn_Hans", "zh-CN"), ("no", '"no"')],
)
def test_rails_gets_its_language_as_the_top_key(language, root):
    assert into(language, "yaml", "---\n'en':\n  a: b\n") == f"---\n{root}:\n  a: B\n"
    assert into(language, "yaml", "app:\n  a: b\n") == "app:\n  a: B\n"


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("yaml", "fr:\n  a: b"),
        ("json", '{"@@locale": "fr", "a": "b"}'),
        ("xcstrings", '{"sourceLanguage": "fr", "strings": {}}'),
        ("po", 'msgid ""\nmsgstr "X-Source-Language: fr\\n"'),
    ],
)
def test_a_file_in_another_source_language_is_refused(format, text):
    with pytest.raises(PenaltyBeamError, match="says that it is in fr"):
        into("de", format, text)


def test_a_string_catalogue_gains_a_language_and_loses_nothing():
    varied = {"variations": {"device": {"mac": unit("Click"), "other": unit("Tap")}}}
    before = {
        "Key %@": {},
        "brand": {"shouldTranslate": False},
        "done": {"localizations": {"de": unit("Fertig", "needs_review")}},
        "new": {"comment": "c", "localizations": {"ar": unit("x"), "en": unit("New"), "fr": unit("y")}},
        "plain": {"localizations": {"de": unit("Drücken"), "en": varied}},
        "say": {"localizations": {"en": {"stringSet": {"state": "new", "values": ["Go"]}}}},
        "tap": {"localizations": {"en": varied}},
    }  # fmt: skip
    after = json.loads(json.dumps(before))
    after["Key %@"] = {"localizations": {"de": unit("KEY %@", "needs_review")}}
    after["new"]["localizations"]["de"] = unit("NEW", "needs_review")
    after["say"]["localizations"]["de"] = {"stringSet": {"state": "needs_review", "values": ["GO"]}}
    forms = {"mac": unit("CLICK", "needs_review"), "other": unit("TAP", "needs_review")}
    after["tap"]["localizations"]["de"] = {"variations": {"device": forms}}
    expected = catalogue(json.loads(json.dumps(after, sort_keys=True)))
    assert into("de", "xcstrings", catalogue(before)) == expected
    assert into("de", "xcstrings", expected, saying()) == expected
    assert into("en", "xcstrings", expected, saying()) == expected


def test_words_in_an_expression_are_reported():
    document = parse("a=less ${x ? 'or equal to ' : ''}{y}\nb=${x.f('y')}", "properties")
    assert [each.place for each in document.skipped()] == ["a"]


BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("format", "name", "text", "reason"),
    [
        ("android", "a.xml", "<manifest/>", "<manifest> at its root"),
        ("android", "a.xml", string("\n&nbsp;"), "line 2: not valid XML"),
        ("android", "a.xml", string("<b>" * 200 + "</b>" * 200), "nested more than 100"),
        ("android", "a.xml", string(r"\ud800"), "half of a surrogate pair"),
        ("strings", "a.strings", '"a" = "b";\n"c" = "d"\n"e" = "f";', "line 2: expected"),
        ("strings", "a.strings", "/* open", "line 1: expected"),
        ("properties", "a.properties", "a=b\nc=C:\\users", "line 2: .u needs four"),
        ("properties", "gradle.properties", "a=b", "a file of settings"),
        ("xcstrings", "a.xcstrings", '{"strings": []}', "no string catalogue"),
        ("yaml", "a.yml", BOMB, "aliases expand to more than 1,000,000"),
        ("yaml", "a.yml", "a: &a [*a]", "no anchor that ends before it"),
        ("yaml", "a.yml", "a: " + "[" * 200, "nested more than 100"),
        ("yaml", "a.yml", "#" * (5 << 20), "larger than 4 MiB"),
        ("yaml", "a.yml", "a: b\nc: d: e", "line 2: not valid YAML"),
        ("yaml", "a.yml", "a: b\n---\nc: d", "a second document"),
        ("yaml", "a.yml", "en:\n  a: b\nde:\n  a: c", r"several languages \(en, de\)"),
        ("yaml", "a.yml", "- a", "no keys"),
        ("yaml", "ci.yml", "jobs:\n  a:\n    runs-on: b", "a file of settings"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_refused(format, name, text, reason):
    with pytest.raises(PenaltyBeamError, match=reason):
        parse(text, format, name)
