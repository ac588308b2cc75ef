"""What a platform reads from a file of messages, and does not show, stays as the platform needs it."""

import json

import pytest
import yaml
from formats.stand_ins import translated, upper

from hf_penalty_beam import check
from hf_penalty_beam.apps.files.job import FileJob
from hf_penalty_beam.formats.registry import parse

# How each file comes back from a translator that writes capitals. `«»` marks its prose.
RAILS = """en:
  date:
    order: [:year, :month,
      :day]
    day_names: [«sunday», «monday»]
  other:
    date:
      order:
      - year
      - :month
    order: «your order»
    link: :errors.messages.blank
    kinds: {a: :b, c: "«use» :«d»"}
  number:
    currency:
      format: {round_mode: half_even, unit: kr, format: "%n %u net", precision: 2}
    human:
      format:
        round_mode: default
      decimal_units:
        units: {unit: "", million: «million»}
  time: {am: am, pm: pm}
  i18n:
    title: «languages»
    plural:
      keys: [one, other]
"""
ANDROID = """<resources>
<string-array name="sort_entries"><item>«newest»</item></string-array>
<string-array name="sort_values"><item>newest</item><item>BY_NAME</item><item>-1</item></string-array>
<array name="sizeValues"><item>extraLarge</item></array>
<string-array name="repeat_values"><item>«never»</item><item>«every day»</item></string-array>
</resources>"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("yaml", RAILS),
        ("android", ANDROID),
        ("json", '{"date": {"order": ["day", "month"]}, "order": ["«pay now»"], "keys": "«keys»"}'),
    ],
)
def test_settings_stay(format, text, end):
    parts = text.replace("\n", end).replace("»", "«").split("«")
    expected = "".join(part.upper() if at % 2 else part for at, part in enumerate(parts))
    assert translated(parse("".join(parts), format), upper) == expected


def test_a_translation_may_have_settings_of_its_own(tmp_path):
    for code, order in ("en", "[:year, :month, :day]"), ("de", "[:day, :month, :year]"):
        (tmp_path / f"{code}.yml").write_text(f"{code}:\n  date:\n    order: {order}\n")
    assert not check(tmp_path / "en.yml", tmp_path / "de.yml")


def written(folder, source, text, output, language):
    (folder / source).write_text(text)
    job = FileJob(folder / source, folder / output)
    job.write(map(upper, job.set_languages("en", language).messages()))
    return (folder / output).read_text()


@pytest.mark.parametrize(
    ("language", "locale"),
    [("zh", "zh_CN"), ("cmn_Hans", "zh"), ("zh-Hant", "zh_Hant_HK"), ("no", "nb"), ("nb", "no")],
)
def test_flutters_locale_is_that_of_the_files_name(tmp_path, language, locale):
    text = written(tmp_path, "a_en.arb", '{"@@locale": "en"}', f"app_{locale}.arb", language)
    assert json.loads(text) == {"@@locale": locale}


@pytest.mark.parametrize(
    ("language", "name", "locale"),
    [
        ("cmn_Hans", "zh", "zh"),
        ("zh", "devise.zh-CN", "zh-CN"),
        ("nob", "out", "nb"),
        ("nb", "no", "no"),
        ("zh-HK", "out", "zh-HK"),
    ],
)
def test_rails_locale_is_that_of_the_files_name(tmp_path, language, name, locale):
    text = written(tmp_path, "en.yml", "en:\n  a: b\n", f"{name}.yml", language)
    assert yaml.safe_load(text) == {locale: {"a": "B"}}


@pytest.mark.parametrize("language", ["nb", "zh-HK", "zh-Hant", "pt-BR"])
def test_xcode_gets_the_locale_that_was_asked_for(tmp_path, language):
    source = json.dumps({"sourceLanguage": "en", "strings": {"a": {}}})
    text = written(tmp_path, "a.xcstrings", source, "b.xcstrings", language)
    assert [*json.loads(text)["strings"]["a"]["localizations"]] == [language]


def test_rails_names_of_months_come_from_cldr_and_not_from_the_model():
    months = "January February March April May June July August September October November December"
    date = {"month_names": [None, *months.split()], "day_names": ["workday", "holiday"]}
    document = parse(yaml.safe_dump({"en": {"date": date}}), "yaml")
    document.set_languages("en", "de")
    assert [message.text for message in document.messages()] == date["day_names"]
    written = yaml.safe_load(translated(document, upper, "de"))["de"]["date"]
    assert written["month_names"][:6] == [None, "Januar", "Februar", "März", "April", "Mai"]
    assert (written["month_names"][12], written["day_names"]) == (
        "Dezember",
        ["WORKDAY", "HOLIDAY"],
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("yaml", "# Licence\n\nen:\n  # A\n  # state\n  'a #1': Open\n  # NOI18N\n  b: Keep\n"),
        ("properties", "# Licence\n\n! A state\na=Open\n# NOI18N\nb=Keep\n"),
        (
            "strings",
            '// Licence\n\n/* A\n\n state */\n"a #1 // 2" = "Open";\n// NOI18N\nb = Keep;\n',
        ),
    ],
)
def test_comments_are_read_by_the_formats_own_syntax_with_any_line_end(format, text, end):
    document = parse(text.replace("\n", end), format)
    document.set_languages("en", "de")
    assert [(each.text, each.context.comment) for each in document.messages()] == [
        ("Open", "A state")
    ]
