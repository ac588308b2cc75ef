"""What each format knows about its messages."""

import json

import pytest

from hf_penalty_beam.formats.driver import Driver
from hf_penalty_beam.formats.registry import parse
from hf_penalty_beam.text.message import Context

XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file original="a" source-language="en" datatype="plaintext"><body><trans-unit id="1" resname="door">
<source>Open</source><note>A state</note><note from="penalty-beam">Check this.</note>
</trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">
<file id="a"><unit id="door"><notes><note>A state</note></notes>
<segment><source>Open</source></segment></unit></file></xliff>"""
KEYED = [
    ("po", '# Mine\n#. A state\n#: a.py:1\nmsgctxt "door"\nmsgid "Open"\nmsgstr ""\n'),
    ("xliff", XLIFF_1),
    ("xliff", XLIFF_2),
    ("json", '{"@@locale": "en", "door": "Open", "@door": {"description": "A state"}}'),
    ("json", '{"door": {"message": "Open", "description": "A state"}}'),
    ("yaml", "# Licence\n\nfirst: Go # Not this\n# A\n# state\ndoor: Open\n"),
    ("yaml", "first: Go\ndoor: Open # A state\n"),
    ("properties", "# Licence\r\n\r\n# A state\r\ndoor=Open\r\n"),
    ("strings", '/* Licence */\n\n/* A state */\n"door" = "Open";\n'),
    ("android", '<resources>\n<!-- A state -->\n<string name="door">Open</string>\n</resources>'),
    (
        "xcstrings",
        json.dumps(
            {
                "sourceLanguage": "en",
                "strings": {
                    "door": {
                        "comment": "A state",
                        "localizations": {"en": {"stringUnit": {"value": "Open"}}},
                    }
                },
            }
        ),
    ),
]


def last_message(format, text):
    return list(Driver(parse(text, format), "a", "en", "de").messages())[-1]


@pytest.mark.parametrize(("format", "text"), KEYED)
def test_a_keyed_message_has_its_key_and_comment(format, text):
    message = last_message(format, text)
    assert (message.text, message.context) == ("Open", Context("door", "A state"))


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("text", "First.\nThe door.\n\nOpen\n"),
        ("markdown", "# The door.\n\nOpen\n"),
        ("html", "<p>The door.</p><p>Open</p>"),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\nThe door.\n\n2\n00:00:03,000 --> 00:00:04,000\nOpen\n",
        ),
    ],
)
def test_running_text_has_the_text_before(format, text):
    assert last_message(format, text).context == Context(before="The door.")
