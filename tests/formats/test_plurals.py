"""Plurals get the target language's forms, each translated for its own numbers."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import yaml
from formats.keyed.test_app_formats import android, catalogue, into, unit
from formats.stand_ins import same

from hf_penalty_beam.formats.plurals import with_icu_forms
from hf_penalty_beam.formats.po.parser import PoFile

RUSSIAN = {"one": "{} файл", "few": "{} файла", "many": "{} файлов", "other": "{} ф."}


def russian(message):
    """Inflects for a number that it can see. It leaves the codes to be found again."""

    def inflected(match):
        if not match[1].isdigit():
            return f"{match[1]} ф."
        last, is_teen = int(match[1]) % 10, 11 <= int(match[1]) % 100 <= 14
        form = "many" if is_teen or not 1 <= last <= 4 else "one" if last == 1 else "few"
        return RUSSIAN[form].format(match[1])

    return replace(
        same(message), text=re.sub(r"([^ {]+|\S+\}) files?", inflected, message.text), codes=()
    )


def forms(count):
    return {category: text.format(count) for category, text in RUSSIAN.items()}


def test_i18next():
    text = '{"a_one": "One file", "a_other": "{{count}} files"}'
    written = json.loads(into("ru", "json", text, russian))
    assert written == {f"a_{name}": form for name, form in forms("{{count}}").items()}
    assert json.loads(into("zh", "json", text, same)) == {"a_other": "{{count}} files"}


def test_i18next_has_ordinals_too():
    text = '{"a_ordinal_one": "{{count}}st", "a_ordinal_other": "{{count}}th"}'
    assert json.loads(into("de", "json", text, same)) == {"a_ordinal_other": "{{count}}th"}


def test_android():
    items = '<item quantity="one">One file</item><item quantity="other">%1$d files</item>'
    written = into("ru", "android", android(f'<plurals name="a">{items}</plurals>'), russian)
    assert {
        item.get("quantity"): item.text for item in ElementTree.fromstring(written)[0]
    } == forms("%1$d")


def test_rails_keeps_the_forms_that_it_asks_for_in_any_language():
    text = "en:\n  a:\n    zero: None\n    one: One file\n    other: '%{count} files'\n"
    written = yaml.safe_load(into("ru", "yaml", text, russian))
    assert written == {"ru": {"a": {"zero": "None", **forms("%{count}")}}}
    assert into("ja", "yaml", text, same) == text.replace("en:", "ja:")


def test_apple():
    plural = {"one": unit("One file"), "other": unit("%arg files")}
    own = {"argNum": 1, "formatSpecifier": "lld", "variations": {"plural": plural}}
    text = catalogue(
        {"a": {"localizations": {"en": unit("%#@n@") | {"substitutions": {"n": own}}}}}
    )
    written = json.loads(into("ru", "xcstrings", text, russian))["strings"]["a"]["localizations"][
        "ru"
    ]
    plural = {name: unit(form, "needs_review") for name, form in forms("%arg").items()}
    assert written["stringUnit"]["value"] == "%#@n@"
    assert written["substitutions"] == {"n": own | {"variations": {"plural": plural}}}


def test_icu():
    text = json.dumps({"a": "{n, plural, =0 {None} one {One file} other {# files}}"})
    branches = " ".join(f"{name} {{{form}}}" for name, form in forms("#").items())
    written = json.loads(into("ru", "json", text, russian))["a"]
    assert sorted(re.findall(r"\S+ \{[^{}]*\}", written)) == sorted(
        re.findall(r"\S+ \{[^{}]*\}", "=0 {None} " + branches)
    )


def test_gettext():
    text = '#, c-format\nmsgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    (entry,) = PoFile(into("ru", "po", text, russian), "").entries
    assert [form.value for form in entry.forms] == ["%d файл", "%d файла", "%d файлов"]


@pytest.mark.parametrize("answer", ["three files", "3 or 3 files", "33 files", "3.5 files"])
def test_a_sample_that_does_not_come_back_once_is_not_used(answer):
    def translate(message):
        return replace(
            same(message), text=answer if message.text == "3 files" else f"{message.text}!"
        )

    written = into("ro", "json", '{"a_other": "{{count}} files"}', translate)
    assert json.loads(written)["a_few"] == "{{count}} files!"


def test_keys_that_only_look_like_plurals_are_all_kept():
    text = '{"step_one": "a", "step_two": "b", "step_other": "c", "gender_other": "d"}'
    assert into("ru", "yaml", "a:\n  other: b\n", same) == "a:\n  other: b\n"
    assert into("zh", "json", text, same) == text


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("ro", "{n,plural,one{a}other{# b}}", "{n,plural,one{a}few{# b}other{# b}}"),
        ("fr", "{n,plural,one{a}other{# b}}", "{n,plural,one{a}many{# b}other{# b}}"),
        ("ja", "{n,plural,=1{a}one{b}other{c}}", "{n,plural,=1{a}other{c}}"),
        ("de", "{n,plural,=1{a}other{b}}", "{n,plural,=1{a}other{b}}"),
        ("de", "{n,plural,offset:1 =1{a}other{b}}", "{n,plural,offset:1 =1{a}one{b}other{b}}"),
        ("de", "{n,selectordinal,one{#st}few{#rd}other{#th}}", "{n,selectordinal,other{#th}}"),
        ("ja", "{g,select,one{{n,plural,one{a}other{b}}}other{c}}",
         "{g,select,one{{n,plural,other{b}}}other{c}}"),
    ],
)  # fmt: skip
def test_icu_categories(language, text, expected):
    assert with_icu_forms(text, language) == expected
