"""Settings, help text and formulas. `¦` parts the segments."""

import pytest
from babel import Locale
from segmenting import segmenter, segments, translate

from hf_penalty_beam.text.message import Message


def reading(text, **options):
    return "¦".join(one.text for one in segments(text, **options))


@pytest.mark.parametrize(
    "value",
    [
        "true", "null", "A", "ltr", "en-US", "image/png", "Europe/Berlin", "M12,2 L4,20 h16 z", "mt-2 px-4",
        "Arial, sans-serif", "rgba(0, 0, 0, 0.5)", "Português (Brasil)", "日本語", "MMM d, yyyy",
    ],
)  # fmt: skip
def test_a_setting_stays(value):
    assert reading(value) == ""
    assert not segmenter().scanner.keeps_possible_code(Message(value))
    assert not segmenter().scanner.hides_all_words(Message(value))


@pytest.mark.parametrize(
    "value", ["btn btn-primary", "sans-serif-medium", "flex items-center gap-2"]
)
def test_a_likely_setting_stays_and_is_in_doubt(value):
    assert reading(value) == ""
    assert segmenter().scanner.keeps_possible_code(Message(value))


@pytest.mark.parametrize(
    "label",
    [
        "OK", "Save", "No", "on", "none", "True", "hrs", "2nd", "read-only", "sign-in", "e-mail", "English",
        "third-party modules", "user-agent string", "audio/video",
        "b2 c3 are free.", "Wait;then go", "Usage: see the manual",
    ],
)  # fmt: skip
def test_a_short_label_is_translated(label):
    assert reading(label) == label


@pytest.mark.parametrize("code", ["de", "fr", "es", "it", "nl", "pl", "sv", "fi", "tr", "ru", "ko"])
def test_a_languages_own_name_stays_unless_the_text_is_in_it(code):
    name = Locale(code).language_name.capitalize()
    assert reading(name) == ""
    assert reading(name, source_lang=code) == name
    assert reading("English", source_lang=code) == ""


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Network;Connection;Server;", "Network¦Connection¦Server"),
        ("red,light green,blue", "red¦light green¦blue"),
        ("Type DELETE to remove it.", "Type X1 to remove it."),
        ('Type "delete my account" to confirm.', 'Type "X1" to confirm.'),
        ("Overwrite it? [y/N] ", "Overwrite it?"),
        ("Usage: backup restore [--force] <name>", "Usage:"),
        ("  -o, --output=FILE     write the result to FILE\n", "write the result to X1"),
        ("  -q  say less\n  -n NUM  print NUM lines", "say less¦print X1 lines"),
        ("  init      Create a repository", "Create a repository"),
        ("%<sum>.2f in total, order %<n>05d", "X1 in total, order X2"),
        ("It is 50%<b>off</b>", "It is 50%off"),
        # Formulas, and prices.
        ("Apply it to $7 + 2i.$  What is it?", "Apply it to X1¦What is it?"),
        ("Take $ x + 1 $, $(0,3)$ or $a_2 = cab,$ now.", "Take X1, X2 or X3 now."),
        ("Take $3, 5$ or $\\$20{,}000$ or $x \\text{ and } y$.", "Take X1 or X2 or X3."),
        ("Pay $5, then $10 each, or US$7.", "Pay X1, then X2 each, or X3."),
        ("Use $HOME/$USER or $a and $b now.", "Use X1 or X2 and X3 now."),
        ("She makes 9 * 2 = $<<9*2=18>>18 a day at $2 each.", "She makes X1 a day at X2 each."),
        ("It takes 3 x 15 + 10 / 2 = 50 seconds.", "It takes X1 seconds."),
        ("Solve |x + 5| < 10 for x.", "Solve X1 for x."),
        ("The answer is: \\left( 3, \\frac{\\sqrt{\\pi}}{2} \\right)", "The answer is: X1"),
        ("We have\n\\[a = b.\\]Expanding, we stop.", "We have¦Expanding, we stop."),
        (f"He counts{' and counts' * 6}\nSo he has some.", f"He counts{' and counts' * 6}¦So he has some."),
    ],
)  # fmt: skip
def test_what_the_model_reads(text, read):
    assert reading(text) == read
    assert translate(text).text == text


def test_a_sentence_ends_after_a_formula_even_without_a_space():
    assert reading("It is $\\boxed{3}$.The answer is: 3") == "It is X1.¦The answer is: 3"
