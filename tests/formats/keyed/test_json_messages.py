import json

import pytest
from formats.stand_ins import awkward, same, translated, upper

from hf_penalty_beam.formats.registry import parse
from hf_penalty_beam.utils.errors import PenaltyBeamError

NESTED = (
    '{ "a" : {"b":"x\\u00e9\\/", "list": ["y", {"c": "z\\n"}, [], "w"]},\r\n'
    '\t"n": 1.10, "on": true, "no": null, "": "", "v[": "\\"{,"}\r\n'
)


def test_only_values_change():
    document = parse(NESTED, "json", "en.json")
    assert [(message.place, message.text) for message in document.messages()] == [
        ("a.b", "xé/"), ("a.list.0", "y"), ("a.list.1.c", "z\n"), ("a.list.3", "w"), ("v[", '"{,'),
    ]  # fmt: skip
    assert translated(document, same, "de") == NESTED
    assert translated(document, upper) == (
        '{ "a" : {"b":"XÉ/", "list": ["Y", {"c": "Z\\n"}, [], "W"]},\r\n'
        '\t"n": 1.10, "on": true, "no": null, "": "", "v[": "\\"{,"}\r\n'
    )


@pytest.mark.parametrize("seed", range(10))
def test_any_translation_is_read_back(seed):
    document = parse(NESTED, "json", "en.json")
    written = translated(document, awkward(seed))
    expected = [result.text for result in map(awkward(seed), document.messages())]
    assert json.loads(written)["a"]["list"] == [expected[1], {"c": expected[2]}, [], expected[3]]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("app.arb", '{"@@locale": "en", "a": "b", "@a": {"description": "c"}, "@@x": "d"}',
         '{"@@locale": "zh", "a": "B", "@a": {"description": "c"}, "@@x": "d"}'),
        ("en.json", '{"@metadata": {"authors": ["a"]}, "@you": "b"}',
         '{"@metadata": {"authors": ["a"]}, "@you": "B"}'),
        ("en.json", '{"locale": "en", "translations": {"1": "a"}}',
         '{"locale": "zh", "translations": {"1": "A"}}'),
        ("x.json", '{"a": {"message": "b $c$", "placeholders": {"c": {"content": "d"}}}} // "e"',
         '{"a": {"message": "B $c$", "placeholders": {"c": {"content": "d"}}}} // "e"'),
        ("x.json", '{"a": {"defaultMessage": "b", "description": "c"}}',
         '{"a": {"defaultMessage": "B", "description": "c"}}'),
        ("en.json", '{"error": {"title": "a", "message": "b"}}',
         '{"error": {"title": "A", "message": "B"}}'),
        ("en.json", '{"name": "Name", "version": "Version", "dependencies": {"a": "1 item"}}',
         '{"name": "NAME", "version": "VERSION", "dependencies": {"a": "1 ITEM"}}'),
    ],
)  # fmt: skip
def test_metadata_stays(name, text, expected):
    assert translated(parse(text, "json", name), upper, "cmn_Hans") == expected


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("app/package.json", "{}", "not a file of messages"),
        ("x.json", '{"name": "app", "version": "1.0.0"}', "a package's manifest"),
        ("x.json", '{"devDependencies": {"a": "^1.2"}}', "a package's manifest"),
        ("x.json", '{"compilerOptions": {}}', "settings"),
        ("x.json", '[{"id": "a"}]', "a list of records"),
        ("x.json", json.dumps({"a": "b", "c": list(range(20))}), "is data"),
        ("x.json", '"a"', "a single value"),
        ("x.json", '{"a": "b",\n}', "line [12]: not valid JSON"),
        ("x.json", '{\n"a": "\\ud800"}', "line 2: .* surrogate"),
        ("x.json", "[" * 5000, "nested more than 100 deep"),
        ("x.json", "", "not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_other_json_is_refused(name, text, reason):
    with pytest.raises(PenaltyBeamError, match=reason):
        parse(text, "json", name)
