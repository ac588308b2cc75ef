"""The markup of reStructuredText in a catalogue still parses after translation."""

import pytest
from rewriters import rebuilt

from hf_penalty_beam.formats.po.sphinx import SphinxString


def shown(source, flags=()):
    message = SphinxString(source, flags).message
    return "".join(part if isinstance(part, str) else "□" for part in message.parts())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("See :ref:`the list <a>`, :doc:`b` or :py:meth:`~c.d`.", "See □the list□, □ or □."),
        (":class:`Request <a.B>` is :class:`a dict <dict>`", "□ is □a dict□"),
        ("A `link <https://a.b>`_, `<https://a.b>`__ and `a name`_", "A □link□, □ and □"),
        ("*One*, **two**, ``*a* b`` and |name| [1]_ in name_", "□One□, □two□, □ and □ □ in □"),
        ("Text (*.txt);;All (*), 2 * 3 * 4, a|b|c, \\*d* and `e'", None),
        ('<a href="https://a.b">*c*</a>', None),
        ("A *[b](https://c.d)*", None),
    ],
)
def test_the_model_gets_the_prose(source, expected):
    assert shown(source) == (expected or source)


@pytest.mark.parametrize(
    ("source", "parts", "expected"),
    [
        ("a *b* c", ["甲", 0, "乙", 1, "丙"], "甲 *乙* 丙"),
        ("a *b* c", ["甲（", 0, " 乙 ", 1, "）"], "甲（ *乙* ）"),
        ("a ``b`` c", ["甲）", 0, "（乙），", "丙"], "甲） ``b`` （乙），丙"),
        ("a ``b``, ``c``", ["“", 0, 1, "”。"], "“``b`` ``c``”。"),
        ("a :term:`b c`", ["甲", 0, "乙", 1], "甲 :term:`乙 <b c>`"),
        ("*a* ``b``", [0, "甲", 2, "乙", 1], "*甲* ``b`` 乙"),
        ("*a* ``b``", [0, 2, 1], "*a* ``b``"),
        ("a ``b``", ["*甲_", 0], "\\*甲\\_ ``b``"),
        ("see https://a.b now", ["见", 0, "吧"], "见 https://a.b 吧"),
    ],
)
def test_markup_touches_no_letter_and_does_not_nest(source, parts, expected):
    string = SphinxString(source, ())
    assert string.escape_translation(rebuilt(string.message, parts).message).text == expected


def test_a_format_string_keeps_its_directives():
    assert shown("*%s* of 5%%", ["c-format"]) == "*□* of 5%"
    string = SphinxString("``%s`` or ``%d`` is *not %s*", ["python-format"])
    assert [kind for _, kind in string.directives] == [
        "ordered",
        "ordered",
        "open",
        "ordered",
        "close",
    ]
    written = string.escape_translation(
        rebuilt(string.message, [0, 1, "5%", 2, "非", 3, 4]).message
    )
    assert written.text == "``%s`` ``%d`` 5%% *非%s*"
