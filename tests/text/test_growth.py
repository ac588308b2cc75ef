"""Time is linear in the length of a line, whatever the line, and shortcuts change no result."""

import random
import time
from dataclasses import replace

import pytest
from segmenting import translate

from hf_penalty_beam.text.checks.codes import differing_codes
from hf_penalty_beam.text.checks.faults import faults
from hf_penalty_beam.text.marks import PatternFinder
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.protecting import scanner, signs, values, verbatim
from hf_penalty_beam.text.restoring.punctuation import restore_punctuation

PIECES = [
    *"aAX01 \n\t.,:;!?-_*~#%$@&/\\|`'\"()[]{}<>=+猫，é²😀\u200d\u0301", "🇨🇳", "ab", "Ab", "000", "word ",
    "<b>", "</b>", "<code>", "</code>", "<a b=", "<!--", "{{", "}}", "{%", "%}", "%s", "%(", "](", "**",
    "&amp;", "&nbsp;", "&quot;", "&eacute;", "\\n", "http://", "C:\\", "1. ", "- ", "etc. ", ". A",
    "{n, plural, one {", "} other {", "{n, select, a {b}}", "\\begin{a}", "\\(", "[[", "§c", ";;", "(*",
    "5 km ", "\xad", "__a__", " > ", "```", "\n```\n", "[asy]", '{"a": ',
    "x = 1\n", " + ", "f(", "$x", '"""', "/*",
    "SELECT a FROM ", "a;", "  ", "\\[", "\\frac{", "<tool_call>", "Usage: ", "-a ",
]  # fmt: skip
# Each is a start, what is repeated after it, a middle, and what is repeated after that.
KNOWN = [
    ("", "a", "", ""), ("猫", " ", "b", ""), ("a %", "0", "", ""), ("a ", "🇨🇳", "", ""),
    ("猫", "!", " ", ""), ("", "a.", "é", ""), ("a b c\nd", "_", "e", ""),
    ("a", "<b>", "c d", "</b>"), ("", "<code>", "a", "</code>"), ("", "{n, select, a {", "b", "} c}"),
    ("a: ", "0", "", ""), ("", "````a\n", "", ""), ("", '{"a": ', "", ""), ("a ", "1 + ", "", ""),
    ("", "x = 1\n", "", ""), ("a ", "SELECT a FROM ", "", ""), ("a", " ", "\n", "`"), ("a ", '"a\\', "", ""),
]  # fmt: skip
FACTOR = 16


def work(line):
    translate(line)
    restore_punctuation(line + "猫")
    faults(Message(line), line + " 7", "en", "zh")
    differing_codes(Message(line), line + " {a}")


def cost(line):
    """Processor time, on which other programs have little effect."""
    began = time.thread_time()
    work(line)
    return time.thread_time() - began


def grows_too_fast(start, unit, middle, last, size, cost=cost):
    """Linear work grows 16 times and quadratic work 256 times. Noise must strike thrice to count."""
    count = size // len(unit + last)
    short, long = (start + unit * n + middle + last * n for n in (count, FACTOR * count))
    return all(cost(long) > 3.5 * FACTOR * cost(short) for _ in range(3))


def shapes(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        sizes = draw.randint(0, 2), draw.randint(1, 3), draw.randint(0, 2), draw.randint(0, 1)
        start, *rest = ("".join(draw.choices(PIECES, k=size)) for size in sizes)
        yield f"Go {start}", *rest


def test_the_check_tells_quadratic_from_linear():
    assert grows_too_fast("", "a", "", "", 500, cost=lambda line: len(line) ** 2)
    assert not grows_too_fast("", "a", "", "", 500, cost=len)


def test_time_is_linear():
    assert [one for one in [*KNOWN, *shapes(12, seed=0)] if grows_too_fast(*one, 800)] == []


@pytest.mark.slow
def test_time_is_linear_on_more_and_longer_lines():
    assert [one for one in shapes(150, seed=1) if grows_too_fast(*one, 3000)] == []


def pattern_finders():
    for module in (signs, values, verbatim):
        for name, finder in vars(module).items():
            if isinstance(finder, PatternFinder) and finder.hint:
                yield pytest.param(finder, id=name)


@pytest.mark.parametrize("finder", list(pattern_finders()))
def test_a_hint_hides_no_match(finder):
    words = [
        "Type ",
        "DELETE",
        " to ",
        "www.a",
        "a.com",
        "localhost:1",
        "1.2.3.4",
        "a" * 40,
        "→",
        " ",
    ]
    draw, unhinted = random.Random(0), replace(finder, hint="")
    texts = ["".join(draw.choices(PIECES + 4 * words, k=draw.randint(1, 7))) for _ in range(3000)]
    texts += ["Type DELETE to go on", "Usage: ls [-a]", "  -a  all", "  run  Runs it"]
    assert any(map(unhinted, texts))
    assert [text for text in texts if finder(text) != unhinted(text)] == []


def test_a_plain_sentence_has_only_the_marks_that_every_finder_would_give(monkeypatch):
    words = [*"a1b2XIéx", "the", "Type", "DELETE", "to", "dd", "mm", "SELECT", "FROM", "2018"]
    words += ["44222", "GB", "www", "com", "Dim"]
    gaps = [*"     -'’(", ", ", ". ", ") ", " (", ' "', '" ', ': "', ": ", ".", "", ".) ", "? "]
    draw, finder = random.Random(0), scanner.Scanner("en")
    texts = [
        draw.choice(["Type", "A", "Select", "Usage", "I"])
        + "".join(draw.choice(gaps) + draw.choice(words) for _ in range(draw.randint(1, 5)))
        + " now."
        for _ in range(8000)
    ]
    plain = [Message(text) for text in texts if scanner._PLAIN_SENTENCES.fullmatch(text)]
    quick = [(finder.scan(one), finder.read(one)) for one in plain]
    monkeypatch.setattr(scanner.Scanner, "_is_plain", lambda *_: False)
    assert len(plain) > 500 and any(marks for (marks, _), _ in quick)
    assert quick == [(finder.scan(one), finder.read(one)) for one in plain]
