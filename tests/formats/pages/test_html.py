# ruff: noqa: E501
"""HTML comes back with only its text changed."""

import random
from collections import Counter
from html.parser import HTMLParser

import pytest
from rewriters import hostile, saying, translated, unchanged, upper

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.pages.html import Html

# A source, and how it comes back from a translator that writes capitals.
CASES = [
    ("<!doctype html><title>a <b></title><P>\n  one\n  two\n</P>", "<!doctype html><title>A &lt;B&gt;</title><P>\n  ONE TWO\n</P>"),
    ("<p>a <a href='/b>c' title=tip>d <i>e</i></a><br>\nf", "<p>A <a href='/b>c' title=\"TIP\">D <i>E</i></a><br>\nF"),
    ("<script>if (a<b) c('</p>d')</script>e<style>p>a{}</style>", "<script>if (a<b) c('</p>d')</script>E<style>p>a{}</style>"),
    ("<script><!-- w('<script></script>a') --></script>b", "<script><!-- w('<script></script>a') --></script>B"),
    ("<pre>a <b translate=yes>b</b></pre>c <code>d</code> <kbd>e</kbd>", "<pre>a <b translate=yes>b</b></pre>C <code>d</code> <kbd>e</kbd>"),
    ("a <span translate=NO title=b>c <i translate=yes>d</i></span>", "A <span translate=NO title=b>c <i translate=yes>D</i></span>"),
    ("<p class='x notranslate'>a<p>b<ul><li translate=no>c<ul><li>d</ul><li>e</ul>", "<p class='x notranslate'>a<p>B<ul><li translate=no>c<ul><li>d</ul><li>E</ul>"),
    ("<table><tr translate=no><td>a<tr><td translate=no>b</div><td>c</table>", "<table><tr translate=no><td>a<tr><td translate=no>b</div><td>C</table>"),
    ("<b>a <i>b</b> c</i> <b><p translate=no>d</b>e</p>f", "<b>A <i>B</b> C</i> <b><p translate=no>d</b>e</p>F"),
    ("<h1 translate=no>a</h2>b", "<h1 translate=no>a</h2>B"),
    ("<textarea placeholder='a'>b <p></textarea><input value=c><input type=reset value='d'>", "<textarea placeholder='A'>b <p></textarea><input value=c><input type=reset value='D'>"),
    ("<meta name=description content='a'><meta name=robots content='b'><input type=submit name=c value=d>", "<meta name=description content='A'><meta name=robots content='b'><input type=submit name=c value=d>"),
    ("a <svg><title>b</title><path d='m'/><text>c</text></svg> d <math><mi>e</mi></math>", "A <svg><title>B</title><path d='m'/><text>C</text></svg> D <math><mi>e</mi></math>"),
    ("<template><p>a</template><!-- <p>b --><select><option>c<option>d</select>", "<template><p>A</template><!-- <p>b --><select><option>C<option>D</select>"),
    ("a&nbsp;b &amp; c &copy d &lt;e&gt; don&#39;t", "A&nbsp;B &amp; C &copy; D &lt;E&gt; DON&#39;T"),
    ("{% if a > b %}c {{ d|e }} f{% endif %}<?php g('>'); ?><img alt='h {{ i }}'>", "{% if a > b %}C {{ d|e }} F{% endif %}<?php g('>'); ?><img alt='H {{ i }}'>"),
    ("a <p title='b", "A <p title='b"),
]  # fmt: skip


class Outline(HTMLParser):
    """The tags of a page and the names of their attributes, as Python's own parser reads them."""

    def __init__(self, text):
        super().__init__()
        self.tags = Counter()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[(tag, *(name for name, _ in attributes))] += 1

    def handle_endtag(self, tag):
        self.tags[tag] += 1


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(("source", "expected"), CASES)
def test_only_prose_changes(source, expected, end):
    document = Html(source.replace("\n", end), "a.html")
    assert translated(document, unchanged) == source.replace("\n", end)
    assert translated(document, upper) == expected.replace("\n", end)


def test_any_translation_keeps_the_tags():
    rng = random.Random(0)
    for source, _ in CASES[1:]:  # Older Pythons read tags in a title.
        for _ in range(15):
            output = translated(Html(source, "a.html"), hostile(rng))
            assert Outline(output).tags == Outline(source).tags, output


@pytest.mark.parametrize(
    ("source", "text", "kinds"),
    [
        ("Don&rsquo;t <b>run</b>\n<code>rm</code>", "Don’t <b>run</b> <code>rm</code>", "open close placeholder"),
        ("<li><a href=a><i class=icon></i> Home</a> <!-- b --></li>", "Home", ""),
        ("<a>One</a> | <a>Two</a>", "<a>One</a> | <a>Two</a>", "open close break open close"),
        ("<b>See</b> <a>this</a>", "<b>See</b> <a>this</a>", "open close open close"),
        ("Click <button><img></button> or <b>not", "Click <button><img></button> or <b>not", "placeholder break"),
    ],
)  # fmt: skip
def test_a_message_is_plain_prose_with_codes(source, text, kinds):
    (message,) = Html("\n" + source, "a.html").messages()
    assert (message.text, message.place, message.markup) == (text, "line 2", False)
    assert [code.kind for code in message.codes] == kinds.split()


def test_a_tag_takes_its_translated_title_along():
    def translate(message):
        return [2, "丙", 3, "<", 0, "乙", 1] if message.codes else ["'甲\""]

    output = translated(Html("a <b title='b'>c</b> <i>d</i>", "a.html"), translate)
    assert output == "<i>丙</i>&lt;<b title='&#39;甲\"'>乙</b>"


@pytest.mark.parametrize(
    ("head", "language", "expected"),
    [
        ("<html lang=en>", "zh-CN", '<html lang="zh-CN">'),
        ("<html lang=en>", None, "<html lang=en>"),
        ("<HTML id=a>", "German", '<HTML lang="de" id=a>'),
        ("<html lang xml:lang='en'>", "zho_Hans", '<html lang="zh-Hans" xml:lang="zh-Hans">'),
        ("<html>", "fr_XX", '<html lang="fr">'),
        ("<?xml version='1.0' encoding='UTF-16'?>", None, "<?xml version='1.0' encoding='UTF-16'?>"),
        ("<html>", "ar", '<html dir="rtl" lang="ar">'),
        ("<meta charset='latin1'>", None, "<meta charset='utf-8'>"),
        ("<meta charset=UTF-8>", None, "<meta charset=UTF-8>"),
        ('<meta http-equiv=content-type content="a; charset=gbk">', None, '<meta http-equiv=content-type content="a; charset=utf-8">'),
        ("<?xml version='1.0' encoding='gbk'?>", None, "<?xml version='1.0' encoding='utf-8'?>"),
    ],
)  # fmt: skip
def test_a_translated_page_declares_its_language_and_encoding(head, language, expected):
    document = Html(head + "<p>a", "a.html")
    assert translated(document, saying("甲"), language) == expected + "<p>甲"
    assert translated(document, unchanged, language) == head + "<p>a"


def test_nesting_has_a_limit():
    assert translated(Html("<div>" * 512 + "a", "a.html"), upper).endswith("<div>A")
    assert len(list(Html("<p><font>a<li><a>b" * 600, "a.html").messages())) == 1200
    with pytest.raises(PenaltyBeamError, match=r"a\.html nests its elements more than 512"):
        Html("<div>" * 513, "a.html")


def test_a_paragraph_that_begins_with_code_is_a_paragraph():
    page = Html('<p><code>ls</code> lists files.</p><img alt="A cat">', "a.html")
    assert [block.kind for block in page.blocks()] == ["p", "attribute"]
