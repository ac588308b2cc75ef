"""What the model reads of each kind of text. `|` parts the segments."""

import re

import pytest
from segmenting import segmenter, segments, translate

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.text.message import Message

KEPT = [
    "%s", "%-5.2f", "%(name)s", "%1$s", "%1", "%L2", "%Y", "%name%", "%{name}", "%#@files@", "{}",
    "{0:>8}", "{name}", "{ $name }", "{ -brand }", "{{ a | b }}", "{{{raw}}}", "{% url 'a' %}", "<%= a %>",
    "{n, number, ::percent}", "${a + b}", "#{a}", "$name", "$NAME$", "$(name)", "$t(a.b)", "$3", ":name",
    ":smile:", "@name", "__name__", "[[name]]", "\\(name)", "`a. B`", "``a ` b``", "<code>a <b>b</b></code>",
    '<span translate="no">Acme Box</span>', "<name>", "<x id='1'/>", "<b>%s</b>", "&copy;", "&lt;",
    "https://a.org/b_(c)?d=1&amp;e=2", "a.b+c@d.org", "shop.example.co.uk/my-page", "my-shop.com",
    "10.0.0.1:8080/a", "/etc/hosts", "~/.config/app", "../a/b", "dist/", "a/b-c.txt", ".gitignore", "*.py",
    "my-notes.txt", "C:\\Program Files (x86)\\New App\\run.exe", "C:\\new\\table", "\\\\host\\share\\a",
    "%APPDATA%\\app", "--dry-run", "--out=a.txt", "-rf", "Ctrl+Shift+S", "os.path.join()", "snake_case",
    "__init__.py", "CamelCase", "v2.10.3-rc1", "1.2.3", "$1,249.90", "5 €", "-8", "−0.5%", "10⁶", "1½", "m²",
    "+1 (555) 123-4567", "10^6", "1e-9", "192.168.0.1", "localhost:80/a", "$HOME/bin", "#tag", "#NAME#",
    "<<name>>", "[%name%]", "<https://a.org>", "&lt;b&gt;", "\\u2026", "4422", "™", "👩‍👩‍👧", "🇨🇳🇩🇪", "北京",
]  # fmt: skip
PROSE = [
    "Use read/write access and/or TCP/IP at 50 km/h, 24/7.", "R&D at AT&T is 5% off, or 100% sure.",
    "Note: it is 3:30 - or 2-3 hours, in 1999.", "Save the file(s), or don't; it's 25°C.",
    "McDonald has a PhD -- a well-known one.", "See chapter 3. (a) or (b)",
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
        ("It failed.Please run cmd.Cmd now.", "It failed.|Please run X1 now."),
    ],
)  # fmt: skip
def test_what_the_model_reads(line, read):
    assert reading(line) == read


def test_a_parsed_document_has_only_variables_and_names_left():
    message = Message("1. &Open *it* for {name} at a.org/b", markup=False)
    assert reading(message, split_sentences=False) == "1. &Open X1 it X2 for X3 at X4"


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
        ("The age of {name}", "L'âge d'X1", "L'âge d’{name}"),
        ("Open {name}", "Ouvrir 'X1' ici", "Ouvrir ‘{name}’ ici"),
        ("Open '{name}'", "Ouvrir 'X1'", "Ouvrir '{name}'"),
        ("Restart @:app now", "重启X1，马上", "重启@:app ，马上"),
        ("Restart $app now", "重启X1吧", "重启$app 吧"),
        ("Save as...", "Speichern unter.", "Speichern unter..."),
        ("Loading…", "正在加载", "正在加载…"),
        ("For example::", "例如：", "例如::"),
        ("Name:", "Name.", "Name:"),
        ("Delete the files", "删除文件。", "删除文件"),
        ("Files and so on", "Dateien usw.", "Dateien usw."),
        ("a file | two files", "eine | Datei", "eine  Datei | eine  Datei"),
        ("You have 1,250 points.", "Sie haben 1,250 Punkte.", "Sie haben 1.250 Punkte."),
        ("Use Python 3.9 or 2.7.", "Nimm Python 3,9 oder 2,7.", "Nimm Python 3.9 oder 2.7."),
        ("It weighs 3.9 kg.", "Es wiegt 3,9 kg.", "Es wiegt 3,9 kg."),
        ("<p>Less than</p>", "< &weniger", "<p> weniger</p>"),
    ],
)
def test_how_an_output_is_restored(line, output, written):
    assert translate(line, lambda _: output).text == written


@pytest.mark.parametrize(
    ("language", "line", "read"),
    [
        ("de", "In der 65. Minute waren es 20. Dann 3.", "In der 65. Minute waren es 20.|Dann 3."),
        ("de", "Es kostet 5 Euro inkl. Versand. Danke.", "Es kostet 5 Euro inkl. Versand.|Danke."),
        ("de", "Wir haben gestern neue\nDateien gespeichert.", "Wir haben gestern neue Dateien gespeichert."),
        ("de", "Datei nicht gefunden\nBitte warten.", "Datei nicht gefunden|Bitte warten."),
        ("de", "Datei nicht gefunden\nKlicken Sie hier.", "Datei nicht gefunden|Klicken Sie hier."),
        ("de", "Es ist zu.Bitte warten.", "Es ist zu.|Bitte warten."),
        ("de", "Es kostet $5 Millionen.", "Es kostet $5 Millionen."),
        ("en", "He came in 65. Minutes passed.", "He came in 65.|Minutes passed."),
        ("ru", "См. рис. 3. Это всё.", "См. рис. 3.|Это всё."),
        ("zh", "如果它一直没有\n响应就说“好。”走！", "如果它一直没有响应就说“好。”|走！"),
        (None, "请打开浏览器。", "请打开浏览器。"),
        (None, "Откройте файл.", "Откройте файл."),
    ],
)  # fmt: skip
def test_what_the_model_reads_in_other_languages(language, line, read):
    assert reading(line, source_lang=language) == read


def test_only_what_the_whole_sentence_cannot_hold_is_hidden():
    def unreadable(text):
        """As a vocabulary that has `浏览` but not `浏`, and neither `é` nor `’`."""
        return [match.span() for match in re.finditer("浏(?!览)|[é’]", text)]

    assert reading("请打开浏览器", source_lang="zh", unreadable=unreadable) == "请打开浏览器"
    assert reading("他在浏阳市", source_lang="zh", unreadable=unreadable) == "他在 X1 阳市"
    assert reading("It’s a café.", unreadable=unreadable) == "It's a X1."


def test_a_message_whose_words_are_all_hidden_is_known():
    found = [
        segmenter().scanner.hides_all_words(Message(one))
        for one in ("你好！", "%s: 5", "a_b", "Hi 你好")
    ]
    assert found == [True, False, False, False]


@pytest.mark.parametrize("protect", [True, False])
def test_keep_patterns_become_placeholders(protect):
    options = {"keep": [r"[A-Z]+-\d+", "Acme Box", "q*"], "protect": protect}
    assert reading("See BUG-12 in Acme Box now.", **options) == "See X1 in X2 now."
    with pytest.raises(PenaltyBeamError, match="regular expression"):
        segmenter(keep=["("])
