"""PO files: what is filled passes msgfmt, and all else comes back as it was."""

import gettext
import shutil
import subprocess
from pathlib import Path

import pytest
from rewriting import rewritten

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.format_strings import FormatString
from hf_penalty_beam.formats.po.parser import PoFile, serialize_keyword
from hf_penalty_beam.formats.registry import parse
from hf_penalty_beam.text.message import Code, Message

INPUTS = Path(__file__).parents[2] / "inputs/files"
needs_gettext = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
RUSSIAN = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;"
ARABIC = "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : 4;"


def header(language="zh_CN", rule="nplurals=1; plural=0;", charset="UTF-8"):
    fields = (
        f"Language: {language}\nContent-Type: text/plain; charset={charset}\nPlural-Forms: {rule}\n"
    )
    return 'msgid ""\n' + serialize_keyword("msgstr", fields, "\n") + "\n\n"


def plural(one, many, flag="c-format"):
    return f'#, {flag}\nmsgid "{one}"\nmsgid_plural "{many}"\nmsgstr[0] ""\nmsgstr[1] ""\n\n'


@pytest.fixture
def fill(tmp_path):
    def fill(text, change=str.upper, **options):
        (tmp_path / "a.po").write_bytes(text if isinstance(text, bytes) else text.encode())
        return rewritten(tmp_path / "a.po", tmp_path / "out.po", change, **options).decode()

    return fill


@pytest.fixture
def compiled(tmp_path):
    def compiled():
        command = ["msgfmt", "-c", "-f", "-o", tmp_path / "a.mo", tmp_path / "out.po"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        with (tmp_path / "a.mo").open("rb") as file:
            return gettext.GNUTranslations(file)

    return compiled


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_filled_entries_change(fill, end):
    text = header() + (
        '#,  c-format\nmsgid   "\\033[1mErr" "or\\a"\nmsgstr ""\n  "\\033[1m\\x41\\a"\n\n\n'
        '#, fuzzy\n#~| msgid "older"\n#~ msgid "old"\n#~ msgstr ""\n\n'
        '# A note.\n#: a.c:1\n<1>#| msgid "dog"\nmsgctxt "menu"\nmsgid "cat"\nmsgstr "<2>"\n\n'
        '#,<3> no-wrap\nmsgid "a \\"b\\"\\n"\nmsgstr "<4>"\n\n# The end.'
    )
    before = after = text
    for number, new in enumerate(["#, fuzzy\n", "CAT", " fuzzy,", 'A \\"B\\"\\n'], 1):
        before, after = before.replace(f"<{number}>", ""), after.replace(f"<{number}>", new)
    assert fill(before.replace("\n", end)) == after.replace("\n", end)


@pytest.mark.parametrize("name", ["escapes.po", "gbk.po"])
def test_a_finished_catalogue_comes_back_byte_for_byte(tmp_path, name):
    assert rewritten(INPUTS / name, tmp_path / "out") == (INPUTS / name).read_bytes()


DIRECTIVES = {
    "c": ["%<PRIu64>", "% d", "%-5.2lf", "%*d", "%m"],
    "objc": ["%1$@", "%2$d"],
    "python": ["%(a)s", "%(b)05.1f"],
    "python-brace": ["{a}", "{b.c:>{width}}"],
    "java": ["{0}", "{1,number,integer}"],
    "java-printf": ["%1$s", "%2$tY", "%n"],
    "csharp": ["{0}", "{1,-8:N2}"],
    "javascript": ["%s", "%j"],
    "qt": ["%1", "%L2"],
    "qt-plural": ["%n"],
    "kde": ["%1", "%2"],
    "kde-kuit": ["<filename>", "%1", "</filename>"],
    "sh": ["$file", "${n}"],
    "php": ["%'*10s", "%05d"],
    "lua": ["%q", "%5.1f"],
    "boost": ["%1%", "%|2$5|"],
    "perl": ["%vd", "%s"],
    "perl-brace": ["{a}", "{b}"],
    "ruby": ["%{a}", "%<b>5d"],
    "awk": ["%s", "%d"],
    "tcl": ["%s", "%ld"],
    "elisp": ["%S", "%d"],
    "librep": ["%s", "%d"],
    "lisp": ["~A", "~5,'0D", "~%"],
    "scheme": ["~A", "~S"],
    "object-pascal": ["%0:s", "%1:d"],
    "smalltalk": ["%1", "%2"],
    "ycp": ["%1", "%2"],
    "gcc-internal": ["%qs", "%<", "%>", "%d"],
    "gfc-internal": ["%C", "%s"],
}


@pytest.mark.parametrize("name", DIRECTIVES)
def test_every_directive_is_a_code(name):
    found = FormatString(" and ".join(DIRECTIVES[name]), [f"{name}-format"]).directives
    assert [text for text, _ in found] == DIRECTIVES[name]


@needs_gettext
@pytest.mark.parametrize(
    "junk", ["5% %s %9 %n %", "{0} {x} } { it's", "a$x $ ~A ~ <b", "7", '"\\\n']
)
def test_whatever_the_model_writes_passes_msgfmt(fill, compiled, junk):
    entries = [
        f'#, {name}-format\nmsgctxt "{name}"\nmsgid "a {" b ".join(found)} c"\nmsgstr ""\n\n'
        for name, found in DIRECTIVES.items()
    ]
    out = fill(header() + "".join(entries), lambda prose: junk)
    assert all(entry.forms[0].value for entry in PoFile(out, "").entries)
    compiled()


@needs_gettext
def test_escapes_give_back_what_the_model_wrote(fill, compiled):
    text = '#, python-format\nmsgid "%d%% of %s"\nmsgstr ""\n'
    text += '#, python-brace-format\nmsgid "{{{a}}}"\nmsgstr ""'
    fill(header() + text, lambda prose: f"{prose}%{{")
    assert compiled().gettext("%d%% of %s") % (5, "x") == "5% of %{x"
    assert compiled().gettext("{{{a}}}").format(a=1) == "{%{1}%{"
    fill((INPUTS / "formats.po").read_bytes(), lambda prose: "%")
    compiled()


def test_only_directives_that_name_their_value_may_move():
    swapped = Message("BA", (Code(1, 2), Code(0, 1)))
    assert FormatString("%s %d", ["c-format"]).escape_translation(swapped) is None
    assert FormatString("%1$s %2$d", ["c-format"]).escape_translation(swapped).text == "%2$d%1$s"
    assert FormatString("%s", ["c-format"]).escape_translation(Message("lost")) is None
    assert FormatString("%s", ["no-c-format"]).directives == []


@needs_gettext
@pytest.mark.parametrize(
    ("language", "rule", "alone", "counted"),
    [
        ("zh", "nplurals=1; plural=0;", [], []),
        ("de", "nplurals=2; plural=n != 1;", [1], [1]),
        ("fr", "nplurals=2; plural=n > 1;", [], [0, 1]),
        ("ru", RUSSIAN, [], [1, 21]),
        ("ar", ARABIC, [1], [1]),
        ("ru", "nplurals=INTEGER; plural=EXPRESSION;", [], [1, 21]),
    ],
)
def test_plural_forms_follow_the_rule(fill, compiled, language, rule, alone, counted):
    entries = [("one cat", "%d cats"), ("%d dog", "%d dogs"), ("one in %s", "%d in %s")]
    fill(
        header(language, rule) + "".join(plural(*each) for each in entries),
        languages=("en", language),
    )
    for (one, many), singular in zip(entries, [alone, counted, []], strict=True):
        texts = {n: compiled().ngettext(one, many, n).lower() for n in (0, 1, 2, 5, 21)}
        assert texts == {n: one if n in singular else many for n in texts}


@needs_gettext
@pytest.mark.parametrize("top", ["", header("", "nplurals=INTEGER; plural=EXPRESSION;", "CHARSET")])
def test_a_template_gets_its_header(fill, compiled, top):
    fill(top + plural("a", "b"), lambda prose: "猫")
    assert compiled().info()["language"] == "zh_Hans"
    assert compiled().ngettext("a", "b", 1) == "猫"


@needs_gettext
def test_the_source_catalogue_serves_as_a_template(fill, compiled, tmp_path):
    text = header("en_US", "nplurals=2; plural=n != 1;") + plural("%d cat", "%d cats")
    fill(text + 'msgid "a"\nmsgstr "a"\n\nmsgid "menu.open"\nmsgstr "Open"\n')
    assert compiled().info()["language"] == "zh_Hans"
    assert [compiled().gettext(key) for key in ("a", "menu.open")] == ["A", "OPEN"]
    assert compiled().ngettext("%d cat", "%d cats", 1) == "%d CATS"
    with pytest.raises(PenaltyBeamError, match="would destroy"):
        rewritten(tmp_path / "a.po", tmp_path / "a.po")


@pytest.mark.parametrize("language", ["zh_TW", "zh-Hant", "zh_HK.UTF-8", "de"])
def test_a_catalogue_for_another_language_or_script_is_refused(fill, language):
    with pytest.raises(PenaltyBeamError, match=f"is for {language}, and the model writes zh"):
        fill(header(language))


def test_flags_are_comments_which_a_later_run_replaces(fill):
    out = fill(header() + '# Mine.\n#: a.c:1\nmsgid "a"\nmsgstr ""\n', flags=("short", "odd"))
    comment = "# penalty-beam: It is much shorter than expected. Flagged: odd.\n"
    assert out == header() + f'# Mine.\n{comment}#: a.c:1\n#, fuzzy\nmsgid "a"\nmsgstr "A"\n'
    assert fill(out.replace('"A"', '""')) == out.replace(comment, "")


def test_messages_have_places_and_finished_entries_are_pairs():
    document = parse('msgid "a"\nmsgstr "甲"\n\n#: x\nmsgid "b"\nmsgstr ""\n', "po")
    assert [(each.text, each.place) for each in document.messages()] == [("b", "line 5")]
    assert list(document.finished()) == [("a", "甲")]
