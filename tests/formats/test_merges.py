"""A translation is edited where it stands, to follow its source."""

import json
import random
from xml.etree import ElementTree

import pytest
import yaml
from formats.keyed.test_app_formats import android, catalogue, unit
from formats.po.test_catalogue import header, plural
from formats.stand_ins import upper

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.registry import merge
from hf_penalty_beam.text.translation import Translation


def opened(format, source, target, language="de", **options):
    return merge(format, source, target, "en", language, **options)


def texts(format, source, target, **options):
    return {each.key: each.text for each in opened(format, source, target, **options).units()}


def updated(format, source, target, language="de"):
    """With what is missing or stale translated, and what the source lacks removed."""
    both = opened(format, source, target, language)
    assert target is None or both.write({}, set()) == target
    changes = {
        each.key: [upper(message) for message in each.messages] or None
        for each in both.units()
        if each.text is None or each.outdated_source or not each.messages
    }
    return both.write(changes, set())


@pytest.mark.parametrize(
    ("format", "source", "target", "expected"),
    [
        ("json", '{\n  "a": "a",\n  "g": {\n    "b": "b"\n  },\n  "c": "c"\n}\n',
         '{\r\n\t"old": "x",\r\n\t"c" : "\\u00e4",\r\n\t"a": ""\r\n}',
         '{\r\n\t"c" : "\\u00e4",\r\n\t"a": "A",\r\n\t"g": {\r\n\t  "b": "B"\r\n\t}\r\n}'),
        ("json", '{"a": {"b": "b"}, "c": ["c", "d"]}', '{"a": "x", "c": ["y"]}',
         '{"a": {"b": "B"}, "c": ["y", "D"]}'),
        ("json", '{"@@locale": "en", "a": "a", "@a": {}}', None, '{"@@locale": "de", "a": "A"}'),
        ("yaml", "a:\n  b: b\n  c: c\n", "# Mine\na.b: x # too\n", "# Mine\na:\n  c: C\na.b: x # too\n"),
        ("yaml", "en:\n  a: &x a\n  b: *x\n", "de:\n    # Mine\n    old: x\n",
         "de:\n    # Mine\n    a: &x A\n    b: *x\n"),
        ("yaml", "en:\n  a: a\n", "de: {}\n", "de:\n  a: A\n"),
        ("strings", '/* A */\n"a" = "a";\n"b" = "b";\n', '// Mine\n\n/* Old */\n"o" = "x";\nb = y;\n',
         '// Mine\n\n/* A */\n"a" = "A";\nb = y;\n'),
        ("properties", "a=a\nb=b\n", "# Mine\n", "# Mine\na=A\nb=B\n"),
        ("android",
         android('<string name="a" translatable="false">a</string>',
                 '<string name="b">b <xliff:g>%s</xliff:g></string>'),
         '<resources>\n  <string name="b"/>\n</resources>',
         '<resources xmlns:xliff="urn:x">\n'
         '  <string name="b">B <xliff:g>%s</xliff:g></string>\n</resources>'),
    ],
)  # fmt: skip
def test_only_what_differs_changes(format, source, target, expected):
    assert updated(format, source, target) == expected


def test_a_form_that_the_language_does_not_need_is_left_alone():
    source, target = '{"a_one": "{{count}} a", "a_other": "{{count}} b"}', '{"a_one": "x"}'
    assert updated("json", source, target, "zh").startswith('{"a_one": "x", "a_other"')
    units = opened("json", source, target).units()
    assert [each.count_variable for each in units] == [r"\{\{count\}\}", ""]


def _flat(value, path=()):
    if not isinstance(value, dict):
        return {".".join(path): value}
    return {k: v for key, inner in value.items() for k, v in _flat(inner, (*path, key)).items()}


def _xliff(value):
    units = (
        f'\n<trans-unit id="{k}"><source>{v}</source></trans-unit>' for k, v in _flat(value).items()
    )
    return f'<xliff version="1.2"><file source-language="en"><body>{"".join(units)}</body></file></xliff>'


WRITERS = {
    "json": (lambda value: json.dumps(value, indent=1), lambda text: _flat(json.loads(text))),
    "yaml": (
        lambda value: yaml.safe_dump({"en": value}, sort_keys=False),
        lambda text: _flat(yaml.safe_load(text)["de"]),
    ),
    "android": (
        lambda value: android(*(f'\n<string name="{k}">{v}</string>' for k, v in _flat(value).items())),
        lambda text: {each.get("name"): each.text for each in ElementTree.fromstring(text)},
    ),
    "properties": (
        lambda value: "".join(f"# c\n{k}={v}\n" for k, v in _flat(value).items()),
        lambda text: dict(line.split("=") for line in text.splitlines() if "=" in line),
    ),
    "xliff": (
        _xliff,
        lambda text: {
            each.get("id"): each.findtext("target")
         for each in ElementTree.fromstring(text).iter("trans-unit")
        },
    ),
}  # fmt: skip


@pytest.mark.parametrize("format", WRITERS)
def test_random_key_changes_read_back_with_another_parser(format):
    def tree(depth):
        keys = rng.sample("abcd", rng.randint(1, 4))
        return {key: tree(depth - 1) if depth and rng.random() < 0.4 else key for key in keys}

    rng, (write, load), target = random.Random(0), WRITERS[format], None
    for _ in range(25):
        value = tree(2)
        target = updated(format, write(value), target)
        assert load(target) == {key: text.upper() for key, text in _flat(value).items()}


@pytest.mark.parametrize(
    ("format", "source", "text"),
    [
        ("android", android('<string name="a"><b>a</b> %s</string>'), "<b>l'a</b> <i> 5% de %s"),
        ("properties", "a=a {0}", "l'a {0} {"),
        ("po", '#, python-brace-format\nmsgid "a"\nmsgstr ""', '} "\n{x}'),
        ("xliff", _xliff({"a": 'a <g id="1">b</g>'}), "<1>c</1> & d"),
    ],
)
def test_a_given_text_reads_back(format, source, text):
    assert texts(format, source, opened(format, source, None).write({"a": text}, set())) == {
        "a": text
    }


@pytest.mark.parametrize(
    ("format", "source", "target", "fault"),
    [
        ("json", '{"a": "{n,plural,one{a}other{b}}"}', '{"a": "{n,plural,one{a}other{b}}"}', "form few"),
        ("strings", 'a="%@ a";', 'a="%@ 5%";', "must be written %%"),
        ("properties", "a=a {0}", "a=l'a {0}", "must be written ''"),
        ("android", android('<string name="a">a</string>'), android('<string name="a">l\'a</string>'),
         "apostrophe"),
        ("po", 'msgid "a\\n"\nmsgstr ""', 'msgid "a\\n"\nmsgstr "b"', "line break"),
    ],
)  # fmt: skip
def test_what_the_platform_would_refuse_is_a_fault(format, source, target, fault):
    (only,) = opened(format, source, target, "ro").units()
    assert fault in only.fault


def test_a_catalogue_follows_its_template():
    top = header("de", "nplurals=2; plural=n != 1;")
    template = "".join(
        f'#: new.c\nmsgid "{each}"\nmsgstr ""\n\n' for each in ("kept", "new", "changed", "back")
    )
    target = top + (
        '# Mine.\n#: old.c\nmsgid "kept"\nmsgstr "k"\n\n'
        '# Why.\n#: old.c\nmsgid "gone"\nmsgstr "g"\n\n'
        '#, fuzzy\n#| msgid "earlier"\nmsgid "changed"\nmsgstr "e"\n\n'
        '#~ msgid "back"\n#~ msgstr "b"\n'
    )
    assert [(each.key, each.is_draft, each.outdated_source) for each in opened("po",
         template, target).units()] == [
        ("kept", False, None), ("new", None, None), ("changed", True, "earlier"),
         ("back", None, None), ("gone", False, "gone"),
    ]  # fmt: skip
    assert updated("po", template, target) == top + (
        '# Mine.\n#: new.c\nmsgid "kept"\nmsgstr "k"\n\n'
        '#: new.c\n#, fuzzy\nmsgid "new"\nmsgstr "NEW"\n\n'
        '#: new.c\n#, fuzzy\nmsgid "changed"\nmsgstr "CHANGED"\n\n'
        '#: new.c\nmsgid "back"\nmsgstr "b"\n\n'
        '# Why.\n#~ msgid "gone"\n#~ msgstr "g"\n'
    )


XLIFF_2 = '<xliff version="2.0" srcLang="en"><file id="f">'
XLIFF_2 += '<unit id="a"><segment><source>a</source></segment></unit></file></xliff>'


@pytest.mark.parametrize(
    ("format", "source"),
    [("po", plural("a", "b")), ("xliff", _xliff({"a": "a"})), ("xliff", XLIFF_2), ("xcstrings",
         catalogue({"a": {}}))],
)  # fmt: skip
def test_our_text_is_a_draft_until_it_is_approved(format, source):
    ours = opened(format, source, updated(format, source, None))
    assert {each.is_draft for each in ours.units()} == {True}
    approved = opened(format, source, ours.write({}, {each.key for each in ours.units()}))
    assert [(each.text, each.is_draft) for each in approved.units()] == [
        (each.text, False) for each in ours.units()
    ]


def test_xliff_is_stale_when_its_source_differs():
    target = updated("xliff", _xliff({"a": "old"}), None)
    source = _xliff({"a": "new"})
    assert [each.outdated_source for each in opened("xliff", source, target).units()] == ["old"]
    assert updated("xliff", source, target) == target.replace("old", "new").replace("OLD", "NEW")


def test_a_string_catalogue_keeps_a_translators_own_variations():
    varied = {"variations": {"plural": {"one": unit("x"), "other": unit("y")}}}
    text = catalogue({"%lld a": {"localizations": {"de": varied, "fr": unit("z")}}})
    assert texts("xcstrings", text, text) == {"%lld a[one]": "x", "%lld a[other]": "y"}


def test_a_table_is_keyed_by_its_sources():
    text = "en,de\r\na,x\r\na,\r\nb,y\r\n"
    both = opened("csv", text, text, column="en", into="de")
    assert [(each.key, each.text) for each in both.units()] == [
        ("a", "x"),
        ("a#2", None),
        ("b", "y"),
    ]
    written = both.write({"a#2": "=1", "b": "z"}, set())
    assert written == "en,de\r\na,x\r\na,'=1\r\nb,z\r\n"
    assert texts("csv", written, written, column="en", into="de")["a#2"] == "=1"


@pytest.mark.parametrize(
    ("format", "source", "target"),
    [("yaml", "en:\n  a: b", "fr:\n  a: c"), ("po", "", header("fr"))],
)
def test_a_translation_into_another_language_is_refused(format, source, target):
    with pytest.raises(PenaltyBeamError, match="fr"):
        opened(format, source, target)


def test_a_catalogue_entry_that_cannot_be_written_is_not_marked():
    both = opened("po", '#, c-format\nmsgid "%s a"\nmsgstr ""\n', None)
    written = both.write({"%s a": [Translation("%s a", "b", None, ())]}, set())
    assert written.endswith('\n#, c-format\nmsgid "%s a"\nmsgstr ""\n')
