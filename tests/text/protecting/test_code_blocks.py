"""Code stays byte for byte, and the prose around it is translated. `¦` parts the segments."""

import json
from pathlib import Path

import pytest
from segmenting import segmenter, segments, translate

from hf_penalty_beam.formats.lines import Lines
from hf_penalty_beam.text.checks.codes import differing_codes
from hf_penalty_beam.text.checks.faults import faults
from hf_penalty_beam.text.message import Message

ROWS = (Path(__file__).parents[2] / "inputs/code.jsonl").read_text("utf-8").splitlines()
SAMPLES = {row["kind"]: row["code"] for row in map(json.loads, ROWS)}


def reading(text):
    return "¦".join(one.text for one in segments(text))


def translate_file(text):
    messages = Lines(text.splitlines(keepends=True)).messages()
    return "\n".join(translate(message, str.upper).text for message in messages)


@pytest.mark.parametrize("kind", SAMPLES)
def test_code_between_prose_is_kept(kind):
    code = SAMPLES[kind]
    for gap in ("\n", "\n\n"):
        text = f"Try this:{gap}{code}\n\nIt works well."
        expected = f"TRY THIS:{gap}{code}\n\nIT WORKS WELL."
        assert translate(text, str.upper).text == expected
        assert translate_file(text) == expected
        windows = translate(text.replace("\n", "\r\n"), str.upper)
        assert windows.text == expected.replace("\n", "\r\n")
    assert reading(code) == ""


def test_blocks_of_a_long_file_are_found_wherever_they_fall():
    block = "```\n" + "Some words here.\n\n" * 20 + "```\n"
    text = ("Read this.\n" + block) * 120
    assert translate_file(text) + "\n" == text.replace("Read this", "READ THIS")


def test_stray_signs_in_a_file_hide_no_lines():
    text = "Its price is $$ or so.\nThe food was very good.\nIts rival is $$ too."
    assert translate_file(text) == text.upper()


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ('print("Hello world")', ""),
        ("select name from users where active", ""),
        ('git commit -m "fix the bug"', ""),
        ("b_n = f(b_i * 2), where n is even.", "X1, where n is even."),
        ("def add(a, b): return a + b", ""),
        ("Fix this code: for i in range(10): print(i)", "Fix this code:"),
        ("Run this: pip install requests", "Run this:"),
        ("What does SELECT a, age FROM users WHERE age > 30 return?", "What does X1 return?"),
        ('Call print("Hello there") to greet.', "Call X1 to greet."),
        ('Send {"a": {"b": {"c": "the file"}}} to it.', "Send X1 to it."),
        ('Send {"a": {"b": {"c": "the file"}}}. Each is read.', "Send X1.¦Each is read."),
        ('Here ```py\nprint("a b")\n``` and on.', "Here¦and on."),
        ("See it. [asy]draw(a--b); label(p, N);[/asy] Why?", "See it.¦X1 Why?"),
        ("# One\n\nx = f(1)\ny = 2\n\n# Two\n\n# Set it\nz = f(2)\nw = 3", "One¦Two"),
        ("1. Install it:\n   pip install flask\n2. Run it.", "Install it:¦Run it."),
        ("<think>\nThe user wants a list.\n</think>", "The user wants a list."),
        ("| Name | Use |\n|---|---|\n| a tool | opens it |\n\nDone.", "Name¦Use¦a tool¦opens it¦Done."),
        ('Click <a\n  href="/a"\n  class="b">this</a> now.', "Click this now."),
        ("{n, plural,\n  one {# file}\n  other {# files}\n}", "X1 file¦X1 files"),
        ("Set it up\nand install all Node.js packages:", "Set it up and install all X1 packages:"),
        ("Terms:\n(a) goods are sent;\n(b) it is paid;", "Terms:¦goods are sent;¦it is paid;"),
    ],
)  # fmt: skip
def test_what_the_model_reads(text, read):
    assert reading(text) == read
    assert not segmenter().scanner.keeps_possible_code(Message(text))


@pytest.mark.parametrize(
    "line",
    [
        "Select all", "select a file from the list", "Delete from list", "import data", "end date",
        "print preview", "git repository", "make new friends", "use default", "Delete file(s)?",
        "Error: file not found", "SELECT A FILE", "The SELECT and FROM clauses are needed.",
    ],
)  # fmt: skip
def test_prose_with_keywords_is_no_code(line):
    assert reading(line) == line


@pytest.mark.parametrize(
    "text",
    [
        "name: John\nage: 30\ncity: Paris",
        "name: John\nage: 3",
        "```python\nx = 1\nThis may be the answer.",
        "plot(x, y)\nhold on",
        "<!DOCTYPE html>\n<html>\n<p>A page of its own.</p>\n</html>",
    ],
)
def test_what_is_in_doubt_is_kept_and_known(text):
    assert reading(text) == ""
    assert segmenter().scanner.keeps_possible_code(Message(text))
    lines = list(Lines(text.splitlines(keepends=True)).messages())
    assert all(segmenter().scanner.keeps_possible_code(line) for line in lines)


def test_bare_words_are_code_if_they_are_set_off_as_a_block():
    text = "Draw it:\n\n    hold on\n    axis equal\n\nIt works."
    assert reading(text) == "Draw it:¦It works."
    assert "\n    hold on\n    axis equal\n" in translate_file(text)
    assert segmenter().scanner.keeps_possible_code(Message(text))
    assert reading("Buy:\n    red apples") == "Buy:¦red apples"
    assert reading("She said:\n\n    hold on, we are late") == "She said:¦hold on, we are late"


def test_kept_code_is_not_flagged_as_untranslated():
    code = SAMPLES["kotlin"]
    assert faults(Message(f"Try this:\n{code}"), f"试试这个：\n{code}", "en", "zh") == []


def test_variables_are_compared_even_in_what_looks_like_code():
    assert differing_codes(Message("name = %s"), "Name gleich") == (["%s"], [])
    assert differing_codes(Message("name = %s"), "Name ist %s") == ([], [])


def test_a_line_that_may_be_a_comment_or_a_heading_is_in_doubt():
    text = "x = f(1)\ny = g(x)\n\n# Second part\n\nz = f(2)\nprint(z)"
    assert reading(text) == ""
    assert segmenter().scanner.keeps_possible_code(Message(text))
    assert not segmenter().scanner.keeps_possible_code(Message(text.replace("part\n", "part")))
