"""What the model reads of each kind of text. `|` parts the segments."""

import pytest
from segmenting import segments, translate

from hf_penalty_beam.text.message import Message

KEPT = [
    "%s", "%-5.2f", "%(name)s", "%1$s", "%1", "%L2", "%Y", "%name%", "%{name}", "%#@files@", "{}",
    "{0:>8}", "{name}", "{ $name }", "{ -brand }", "{{ a | b }}", "{{{raw}}}", "{% url 'a' %}", "<%= a %>",
    "{n, number, ::percent}", "${a + b}", "#{a}", "$name", "$NAME$", "$(name)", "$t(a.b)", "$3", ":name",
    ":smile:", "@name", "__name__", "[[name]]", "\\(name)", "`a. B`", "``a ` b``", "<code>a <b>b</b></code>",
    '<span translate="no">Acme Box</span>', "<name>", "<x id='1'/>", "<b>%s</b>", "&copy;", "&lt;",
    "https://a.org/b_(c)?d=1&amp;e=2", "a.b+c@d.org", "shop.example.co.uk/my-page", "my-shop.com",
    "10.0.0.1:8080/a", "/etc/hosts", "~/.config/app", "../a/b", "src/main", "a/b-c.txt", ".gitignore", "*.py",
    "my-notes.txt", "C:\\Program Files (x86)\\New App\\run.exe", "C:\\new\\table", "\\\\host\\share\\a",
    "%APPDATA%\\app", "--dry-run", "--out=a.txt", "-rf", "Ctrl+Shift+S", "os.path.join()", "snake_case",
    "__init__.py", "CamelCase", "v2.10.3-rc1", "1.2.3", "$1,249.90", "5 €", "-8", "−0.5%", "10⁶", "1½", "m²",
    "+1 (555) 123-4567", "10^6", "1e-9", "192.168.0.1", "localhost:80/a", "$HOME/bin", "#tag", "#NAME#",
    "<<name>>", "[%name%]", "<https://a.org>", "&lt;b&gt;", "\\u2026", "4422", "™", "👩‍👩‍👧", "🇨🇳🇩🇪", "北京",
]  # fmt: skip
PROSE = [
    "Use read/write access and/or TCP/IP at 50 km/h, 24/7.", "R&D at AT&T is 5% off, or 100% sure.",
    "Note: it is 3:30 - or 2-3 hours, in 1999.", "The ratio a * b * c is 2*3*4 [sic] (see [1]).",
    "McDonald has a PhD -- a well-known one.", "If a < b and c > d, stop.", "See chapter 3. (a) or (b)",
]  # fmt: skip


def reading(message, **options):
    return "|".join(one.text for one in segments(message, **options))


@pytest.mark.parametrize("kept", KEPT)
def test_kept_text_is_one_placeholder(kept):
    assert reading(f"Use {kept}, or {kept} now.") == "Use X1, or X2 now."
    assert translate(f"Use {kept} now.", lambda _: "Nimm X1.").text == f"Nimm {kept}."


@pytest.mark.parametrize("line", PROSE)
def test_prose_raises_no_alarm(line):
    assert reading(line, split_sentences=False) == line


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("<li>One <b>two</b></li><li>Three<br>Four</li>", "One two|Three|Four"),
        ("Use the <div> tag, or <br>.", "Use the X1 tag, or X2."),
        ("<b>One. Two</b> three. <i>Four.</i>", "One.|Two three.|Four."),
        ("<b>Name</b><b>Size</b> of H<sub>2</sub>O", "Name Size of H X1 O"),
        ("Read <0>this</0> and [b]that[/b] [here][1].", "Read this and that here."),
        ("{% if a %}Yes{% else %}No{% endif %}", "Yes|No"),
        ("Use {% if %} and {% endif %} here.", "Use X1 and X2 here."),
        ('See <a href="%s">this</a> or %s.', "See X1 this X2 or X3."),
        ("See [this](/a%20d) or [that](/b%2Fc).", "See this or that."),
        ("<b>One <i>two</b> three</i> four", "One X1 two X2 three X3 four"),
        ("***Very* bad** or ~~old~~ _my_name_ text", "Very bad or old X1 text"),
        ("Say &quot;caf&eacute;&quot; or don\\'t", "Say café or don't"),
        ("{n, plural, other {It has # parts.}} Buy it.", "It has X1 parts.|Buy it."),
        ("<![CDATA[B. Do __not__ go\\hnow]]>", "Do not go now"),
        ("Save &As...", "Save As..."),
        ("E_xit", "Exit"),
        ("Show _hidden files", "Show hidden files"),
        ("The _thread module", "The X1 module"),
        ("> 2.1. (a) Go", "Go"),
        ("Steps: 1) Open it 2) Close it", "Steps:|Open it|Close it"),
        ("| Name | Size |", "Name|Size"),
        ("-Hello.\\N-Go away.", "Hello.|Go away."),
        ("Give it to the\r\nQueen of Spain.", "Give it to the Queen of Spain."),
        ("I told you<br>not to come.", "I told you not to come."),
        ("apples\noranges\npears", "apples|oranges|pears"),
        ("Dear Tom,\nThank you.", "Dear Tom,|Thank you."),
        ("Copied all the files\n%d errors were found.", "Copied all the files|X1 errors were found."),
        ("Name\\tSize\tDate", "Name|Size|Date"),
        ("End it with '\\n' here.", "End it with 'X1' here."),
        ("Name: " + "_" * 80, "Name:"),
        ("Add 2 tbsp. sugar, i.e. Sweet stuff. Stir.", "Add 2 tbsp. sugar, i.e. Sweet stuff.|Stir."),
        ("It is set. mode names it.", "It is set.|mode names it."),
        ("It failed.Restart it with cmd.Cmd now.", "It failed.|Restart it with X1 now."),
        ("Pick [Case].Id", "Pick [Case].Id"),
    ],
)  # fmt: skip
def test_reading(line, read):
    assert reading(line) == read


def test_a_parsed_document_has_only_variables_and_names_left():
    message = Message("1. &Open *it* for {name} at a.org/b", markup=False)
    assert reading(message, split_sentences=False) == "1. &Open *it* for X1 at X2"


@pytest.mark.parametrize(
    ("line", "output", "written"),
    [
        ("&Open", "打开", "打开(&O)"),
        ("Save _as...", "另存为...", "另存为(_A)..."),
        ("Pr&int", "Datei drucken", "Date&i drucken"),
        ("E&xit %s", "X1 beenden", "%s &beenden"),
        ("Don\\'t go", "N'y va pas", "N\\'y va pas"),
        (
            "If it does not\nanswer, try again.",
            "如果它没有回答，请再试一次。",
            "如果它没有\n回答，请再试一次。",
        ),
        ("It is about 10&nbsp;km.", "10 km sind es etwa.", "10&nbsp;km sind es etwa."),
        ("It is _really_ good", "这真好", "这 _真_ 好"),
        ("<p>Less than</p>", "< &weniger", "<p> weniger</p>"),
    ],
)
def test_writing(line, output, written):
    assert translate(line, lambda _: output).text == written
