# ruff: noqa: E501
"""Markdown comes back with its structure, whatever the translation says."""

import random
import re

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from rewriters import hostile, saying, translated, unchanged, upper

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.pages.markdown import Markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PARSER.use(footnote_plugin, inline=False)

# A source, and how it comes back from a translator that writes capitals.
CASES = [
    ("# one ##\n\ntwo\nthree\n===\n", '# ONE<a id="one"></a> ##\n\nTWO THREE<a id="two-three"></a>\n===\n'),
    ("> - one\n>   two  \n>   three\nfour\n", "> - ONE TWO  \n>   THREE FOUR\n"),
    ("-\tone\n\n\t\tcode\n\n1) two\\\n   three", "-\tONE\n\n\t\tcode\n\n1) TWO\\\n   THREE"),
    ("```sh\npip install\n```\nrun `pip\ninstall` now\n", "```sh\npip install\n```\nRUN `pip\ninstall` NOW\n"),
    ("***one** two* __three__ ~~four~~\n", "***ONE** TWO* __THREE__ ~~FOUR~~\n"),
    ("see [one](/a_b 'the \\'tip') <http://a.b>\n", "SEE [ONE](/a_b 'THE \\'TIP') <http://a.b>\n"),
    ("[one], [one][] or [two][one]\n\n[one]: /a (tip)\n", "[ONE][one], [ONE][one] OR [TWO][one]\n\n[one]: /a (TIP)\n"),
    ("[![a *cat*](a.png \"tip\")](/b)\n", "[![A *CAT*](a.png \"TIP\")](/b)\n"),
    ("![cat] and [`f`]\n\n[cat]: a\n[`f`]: b\n", "![CAT][cat] AND [`f`]\n\n[cat]: a\n[`f`]: b\n"),
    ("> [a]: /a\n> \"one\n> two\"\n", "> [a]: /a\n> \"ONE TWO\"\n"),
    ("|a|a b|\n|-|:-:|\n|`x\\|y` z|c \\| d|\n", "|A|A B|\n|-|:-:|\n|`x\\|y` Z|C \\| D|\n"),
    ("> a | b\n> --|--\n> b | a | extra\n", "> A | B\n> --|--\n> B | A | extra\n"),
    ("- [ ] one\n- [x] two\n", "- [ ] ONE\n- [x] TWO\n"),
    ("> [!note]\n> one\n> two\n", "> [!note]\n> ONE TWO\n"),
    ("one[^a] two\n\n[^a]: three\n\n    four\n", "ONE[^a] TWO\n\n[^a]: THREE\n\n    FOUR\n"),
    ("---\none\n---\ntwo\n", '---\nONE<a id="one"></a>\n---\nTWO\n'),
    ("a&nbsp;b &copy; \\$5 \\*c\\*\n", "A&nbsp;B &copy; \\$5 \\*C\\*\n"),
    ("a <b title='tip'>b</b> <kbd>c *d*</kbd>\n", "A <b title='TIP'>B</b> <kbd>c *d*</kbd>\n"),
    ("<a href=x>\none\ntwo\n</a>\n", "<a href=x>\nONE TWO\n</a>\n"),
    ("> <p>one\n> two<br>\n> <img alt=cat>\n", '> <p>ONE TWO<br>\n> <img alt="CAT">\n'),
    ('<div translate="no">\n\n*one*\n\n</div>\n\ntwo\n', '<div translate="no">\n\n*one*\n\n</div>\n\nTWO\n'),
    ("the <code> tag\n\ntwo\n", "THE <code> tag\n\nTWO\n"),
    ("<?php echo '>'; one ?>\n<!-- two -->\n", "<?php echo '>'; one ?>\n<!-- two -->\n"),
    ("see https://a.b/__c__.py, www.a.b or a@b.c.\n", "SEE https://a.b/__c__.py, www.a.b OR a@b.c.\n"),
    ("## one $a_b$ :tada: {#one}\n", "## ONE $a_b$ :tada: {#one}\n"),
    ("{% if a %}[one]({{ b | c }}) {{ d }}\n", "{% if a %}[ONE]({{ b | c }}) {{ d }}\n"),
    (":::tip\none\ntwo\n:::\n", ":::tip\nONE TWO\n:::\n"),
]  # fmt: skip


def structure(tokens):
    """The blocks in order, each with its inline markup in any order."""
    return [
        (t.type, t.tag, t.level, t.hidden, t.attrs.get("href"), t.attrs.get("src"),
         t.tag == "code" and t.content, sorted(map(repr, structure(t.children or []))))
        for t in tokens
        if t.type not in ("text", "text_special", "softbreak")
    ]  # fmt: skip


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("source", "expected"), CASES)
def test_only_prose_changes(source, expected, end):
    document = Markdown(source.replace("\n", end), "a.md")
    assert translated(document, unchanged) == source.replace("\n", end)
    assert translated(document, upper) == expected.replace("\n", end)


def test_a_message_is_plain_prose_with_codes():
    text = "# Hi\r\n\r\n> Don&#39;t *run* `rm`\r\n> in \\[a\\] [shell](/a 'Tip').  \r\n> Ever\r\n"
    heading, paragraph, title = Markdown(text, "a.md").messages()
    assert [m.place for m in (heading, paragraph, title)] == ["line 1", "line 3", "line 4"]
    assert paragraph.text == "Don't *run* `rm` in [a] [shell](/a 'Tip'). Ever"
    kinds = [code.kind for code in paragraph.codes]
    assert kinds == ["open", "close", "placeholder", "open", "close", "break"]
    assert (title.text, paragraph.markup) == ("Tip", False)


@pytest.mark.parametrize(
    ("source", "parts", "expected"),
    [
        ("**a:** b", [0, "警告：", 1, "不要"], "**警告**：不要"),
        ("a *b* c", ["这", 0, "“很”", 1, "好"], "这“*很*”好"),
        ("a _b_ c", ["这", 0, "很", 1, "好"], "这*很*好"),
        ("a *b* c", ["x", 0, " y ", 1, "z"], "x *y* z"),
        ("a **`b` c** d", ["用", 0, 1, "跑", 2, "它"], "用 **`b`跑**它"),
        ("*a* and *b*", [2, "乙", 3, 0, "甲", 1], "*乙* *甲*"),
        ("**a *b*** c", [0, 1, "甲", 2, 3], "**_甲_**"),
        ("`a` or `b`", [1, 0, "好"], "`b` `a` 好"),
        ("a https://a.b b", ["见", 0, "。"], "见 https://a.b 。"),
        ("a [b](c) <http://d.e>", [0, "甲", 2, "乙", 1], "[甲乙](c)<http://d.e>"),
        ("a [b](c)", ["好!", 0, "a]", 1], "好\\![a\\]](c)"),
        ("a <!-- b --> c", [0, "好"], "&#32;<!-- b --> 好"),
        ("a", ["1. snake_case & 2 * 3"], "1\\. snake_case & 2 * 3"),
        ("a", ["# <b> *c* &amp;"], "\\# &lt;b> \\*c\\* &amp;amp;"),
        ("- a", ["[x] b"], "- \\[x] b"),
        ("* a", ["**"], "* \\**"),
        ("# a", ["1. C #"], '# 1. C \\#<a id="a"></a>'),
        ("# a\n---", ["b|"], '# b&#124;<a id="a"></a>\n---'),
        ("|a|\n|-|", ["- b|c\\"], "|- b\\|c\\\\ |\n|-|"),
        ("[a]: b\nc", ['"d"'], '[a]: b\n&quot;d"'),
        ("a", ["b\n\n    c"], "b c"),
        ("a", [" "], "a"),
    ],
)
def test_a_translation_is_spelled_so_that_it_parses(source, parts, expected):
    assert translated(Markdown(source, "a.md"), saying(*parts)) == expected


def test_any_translation_keeps_the_structure():
    rng = random.Random(0)
    for source, _ in CASES:
        for _ in range(15):
            output = translated(document := Markdown(source, "a.md"), hostile(rng))
            output = re.sub('<a id="[a-z-]+"></a>', "", output)
            assert not [*document.skipped()], source
            new, old = (PARSER.parse(text.replace("{{ b | c }}", "b")) for text in (output, source))
            assert structure(new) == structure(old), output


def test_what_cannot_be_written_stays_as_it_was():
    # No spelling ends a paragraph with a hard break.
    document = Markdown("\na  \nb\n", "a.md")
    assert translated(document, saying("好", 0)) == "\na  \nb\n"
    assert [each.place for each in document.skipped()] == ["line 2"]


def test_blocks_hold_whole_paragraphs_and_their_messages():
    text = "## a\n\n- b [c](d 'e')\n\n![f]\n\n[f]: g\n\n<p>h <img alt=i></p>\n"
    blocks = [
        (text[b.start : b.end], b.kind, b.message_indices) for b in Markdown(text, "a.md").blocks()
    ]
    assert blocks == [
        ("a", "h2", (0,)),
        ("b [c](d 'e')", "paragraph", (1, 2)),
        ("![f]", "paragraph", (3,)),
        ("h <img alt=i>", "p", (4, 5)),
    ]


def test_nesting_has_a_limit():
    assert translated(Markdown(">" * 98 + " a", "a.md"), upper) == ">" * 98 + " A"
    for text in (">" * 100 + " a", "- " * 5000 + "a", "*a " * 600 + "b* " * 600):
        with pytest.raises(PenaltyBeamError, match=r"a\.md nests"):
            Markdown(text, "a.md")
