"""`check` fails where a platform's own tool does. Where that tool is installed, it is asked too."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from babel import localedata
from formats.stand_ins import same, saying, translated, upper

from hf_penalty_beam import check
from hf_penalty_beam.formats.plurals import with_symfony_forms
from hf_penalty_beam.formats.registry import parse
from hf_penalty_beam.utils.languages import parse_language

RULES = {
    "de": "nplurals=2; plural=n != 1;",
    "he": "nplurals=3; plural=n == 1 ? 0 : n == 2 ? 1 : 2;",
    "ru": "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;",
    "zh": "nplurals=1; plural=0;",
}
SYMFONY = Path("/usr/share/php/Symfony/Contracts/Translation/TranslatorTrait.php")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def passes(**files):
    names = [name.replace("_", ".") for name in files]
    for name, text in zip(names, files.values(), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")
    problems = check(*names)
    assert {each.kind for each in problems} <= {"broken"}, problems
    return not problems


def accepts(*command):
    """Whether a tool succeeds. None if it is not installed."""
    if not shutil.which(command[0]):
        return None
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(
    ("flags", "language", "sources", "forms", "is_sound"),
    [
        ("c", "de", "%s has %d", "%2$d hat %1$s", True),
        ("c", "de", "%s has %d", "%d hat %s", False),
        ("c", "de", "%s has %d", "%s hat %2$d", False),
        ("c", "de", "%s has %d", "%s hat", False),
        ("c", "de", "%s has %d", "%s hat %i", True),
        ("c", "de", "%s has %d", "%s hat %ld", False),
        ("c", "de", "%s has %u", "%s hat %d", False),
        ("c", "de", "It is %5.2f", "Es ist %.1f", True),
        ("c", "de", "%1$s has", "%1$s hat %1$s", True),
        ("c", "de", "%s has", "%s hat %s", False),
        ("c", "de", "100%% sure", "100%%ig sicher", True),
        ("c", "de", "100%% sure", "sicher zu 100%", False),
        ("c", "de", "%d%% of it", "%d% davon", False),
        ("c, fuzzy", "de", "%s has", "%d hat", True),
        ("c", "de", "One file|%d files", "Eine Datei|%d Dateien", True),
        ("c", "de", "One file|%d files", "%d Datei|%d Dateien", True),
        ("c", "de", "One file|%d files", "Eine Datei|Dateien", False),
        ("c", "de", "One in %s|%d in %s", "Eine in %s|%d in %s", False),
        ("c", "de", "%d in %s|%d are in %s", "Eine in %2$s|%d in %s", False),
        ("c", "de", "%s has one|%s has %d", "%s hat eine|%s hat %d", True),
        ("c", "he", "One file|%d files", "קובץ|שני קבצים|%d קבצים", True),
        ("c", "ru", "One file|%d files", "1 файл|%d файла|%d файлов", False),
        ("c", "ru", "One file|%d files", "%d файл|%d файла|%d файлов", True),
        ("c", "zh", "One file|%d files", "一个文件", False),
        ("python", "de", "%(a)s has %(n)d", "%(n)d hat %(a)s, %(a)s", True),
        ("python", "de", "%(a)s has %(n)d", "%(a)s hat %(n)s", False),
        ("python", "de", "%(a)s has", "%(b)s hat", False),
        ("python", "de", "%(a)s has", "%s hat", False),
        ("python", "de", "%r has", "%s hat", True),
        ("python", "de", "%s has", "%1$s hat", False),
        ("python", "de", "%d file|%d files", "Eine Datei|%d Dateien", False),
        ("python", "de", "%(n)d file|%(n)d files", "Eine Datei|%(n)d Dateien", True),
        ("python", "ru", "One file|%(n)d files", "1 файл|%(n)d файла|%(n)d файлов", False),
        ("python", "de", "%(a)s of %(b)s|%(a)s of %(b)s", "Eins von %(b)s|%(a)s von %(b)s", True),
        ("python", "de", "%(a)s as HH:MM[:ss]", "%(a)s als SS:MM[:sek]", True),
        ("python-brace", "de", "{a} has {n}", "{n} hat {a}", True),
        ("python-brace", "de", "{a} has", "{ a } hat", False),
        ("python-brace", "ru", "One file|{n} files", "1 файл|{n} файла|{n} файлов", False),
        ("php", "de", "%s has %d", "%2$d hat %1$s", True),
        ("php", "de", "%s has %d", "%2$d hat %s", True),
        ("javascript", "de", "%s has %d", "%d hat %s", False),
        ("java", "de", "{0} has {1}", "{1} hat {0}", True),
        ("java", "de", "{0} has {1}", "{0} hat {2}", False),
        ("no-c", "zh", "Read *this* and :ref:`that`", "阅读此处和 :ref:`那里 <that>`", True),
    ],
)
def test_gettext(flags, language, sources, forms, is_sound):
    sources, forms = sources.split("|"), forms.split("|")
    keywords = [f"msgstr[{n}]" for n in range(len(forms))] if sources[1:] else ["msgstr"]
    fields = [*zip(["msgid", "msgid_plural"], sources), *zip(keywords, forms, strict=True)]  # noqa: B905
    header = f"Language: {language}\nContent-Type: text/plain; charset=UTF-8\n"
    header += f"Plural-Forms: {RULES[language]}\n"
    flags = flags.replace(",", "-format,") if "," in flags else f"{flags}-format"
    text = f'msgid ""\nmsgstr {json.dumps(header)}\n\n#, {flags}\n'
    text += "".join(f'{keyword} "{value}"\n' for keyword, value in fields)
    assert passes(a_po=text) == is_sound
    assert accepts("msgfmt", "-c", "a.po") in (None, is_sound)


def test_gettext_refuses_a_message_twice():
    assert not passes(a_po='msgid "a"\nmsgstr "b"\n\n' * 2)
    assert not accepts("msgfmt", "a.po")


def resources(entries):
    xliff = 'xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2"'
    return f"<resources {xliff}>\n{entries}\n</resources>\n"


def android_passes(language, source, translation):
    files = {"values/strings_xml": source, f"values-{language}/strings_xml": translation}
    return passes(**{name: resources(entries) for name, entries in files.items()})


def compiles(language):
    return accepts("aapt2", "compile", f"values-{language}/strings.xml", "-o", ".")


@pytest.mark.parametrize(
    ("source", "translation", "is_sound"),
    [
        ("From ten to twenty percent", "Von 10% bis 20% sparen", False),
        ("From ten to twenty percent", "Von 10 % auf 20 %.", False),
        ("From ten to twenty percent", "Von 10% bis 20%", True),  # A last `%` is not counted.
        ("From ten to twenty percent", "Von <b>10%</b> bis 20% sparen", True),
        ("Ten percent off", "10% billiger", True),
        ("%1$s has %2$d", "%2$d hat %1$s", True),
        ("%1$s has %2$d", "%s hat %d", False),
        ("%1$d%% done", "%d%% fertig", True),
        ("It is", "Geht's", False),
        ("It is", "Geht\\'s", True),
        ("It is", '"Geht\'s"', True),
        ("It is", "Es \\u00e ist", False),
        ("It is", "Es \\\\user ist", True),
        ("Read <i>this</i>", "Lies dies", True),
        ("Read this", "Lies <b>dies</b>", True),
        (
            'Hi <xliff:g id="a" example="Al">%s</xliff:g>',
            'Hallo <xliff:g id="a">%s</xliff:g>',
            True,
        ),
        ('Hi <xliff:g id="a">%s</xliff:g>', "Hallo %1$s", True),
        ('See <a href="/en">it</a>', 'Sieh <a href="/de">es</a>', True),
    ],
)
def test_android_as_it_is_compiled(source, translation, is_sound):
    entries = (f'<string name="a">{text}</string>' for text in (source, translation))
    assert android_passes("de", *entries) == is_sound
    assert compiles("de") in (None, is_sound)


@pytest.mark.parametrize(
    ("source", "translation", "is_sound"),
    [
        ("%1$s has %2$d", "%1$d hat %2$s", False),
        ("%1$s has %2$d", "%1$s hat %2$s", True),
        ("%1$s has", "%2$s hat", False),
        ("%1$s has", "%1$s hat 100% mehr", False),
        ("It has", "%s hat", False),
        ("What is it", "? Was ist das", False),  # `aapt2 link` looks for such an attribute.
        ('Hi <xliff:g id="a">%s</xliff:g>', "Hallo", False),
        ("%s of %s", "%s von %s", True),  # The source shows that the build allows it.
    ],
)
def test_android_as_it_is_run(source, translation, is_sound):
    entries = (f'<string name="a">{text}</string>' for text in (source, translation))
    assert android_passes("de", *entries) == is_sound


def plurals(**forms):
    items = "".join(f'<item quantity="{name}">{text}</item>' for name, text in forms.items())
    return f'<plurals name="a">{items}</plurals>'


@pytest.mark.parametrize("count", ["%s", "%d", "%1$s"])
@pytest.mark.parametrize("one", ["One file", "{} file"])
def test_an_android_plural_shows_its_count_where_a_form_serves_many_numbers(count, one):
    source = plurals(one=one.format(count), other=f"{count} files")
    many = dict.fromkeys(["few", "many", "other"], f"{count} файлов")
    assert android_passes("ru", source, plurals(one=f"{count} файл", **many))
    assert not android_passes("ru", source, plurals(one="1 файл", **many))
    assert android_passes("he", source, plurals(one="קובץ", two="שניים", other=f"{count} קבצים"))
    assert not android_passes("he", source, plurals(one="קובץ", two="שניים", other="קבצים"))
    document = parse(resources(source), "android")
    document.set_languages("en", "ru")
    assert f'"one">{count} FILE' in translated(document, upper, "ru")


def test_an_android_plural_may_leave_out_the_form_for_millions():
    source = plurals(one="%d file", other="%d files")
    assert android_passes("fr", source, plurals(one="%d fichier", other="%d fichiers"))


@pytest.mark.parametrize(("one", "is_sound"), [("# файл", True), ("1 файл", False)])
def test_an_icu_form_for_many_numbers_shows_its_count(one, is_sound):
    source = '{"a": "{n, plural, one {One file} other {# files}}"}'
    rest = " ".join(f"{name} {{# файлов}}" for name in ("few", "many", "other"))
    assert (
        passes(en_json=source, ru_json=f'{{"a": "{{n, plural, one {{{one}}} {rest}}}"}}')
        == is_sound
    )


def test_percent_signs_are_written_so_that_android_compiles_them():
    document = parse(resources('<string name="a">Ten to twenty percent</string>'), "android")
    document.set_languages("en", "de")
    written = translated(document, saying(["Von 10% bis 20% sparen"]), "de")
    assert written == resources(
        '<string name="a" formatted="false">Von 10% bis 20% sparen</string>'
    )
    Path("values-de").mkdir()
    Path("values-de/strings.xml").write_text(written)
    assert compiles("de") is not False


@pytest.mark.parametrize(
    ("translation", "is_sound"),
    [("共 %<sum>.2f", True), ("共 %<sum>.1f", True), ("共 %<sum>。2f", False), ("共", False)],
)
def test_rails_formats_are_one_variable(translation, is_sound):
    source = "en:\n  a: In all %<sum>.2f\n"
    assert passes(en_yml=source, zh_yml=f"zh:\n  a: {translation}\n") == is_sound
    (message,) = parse(source, "yaml").messages()
    assert [message.text[start:end] for start, end, _ in message.codes] == ["%<sum>.2f"]


@pytest.mark.parametrize(
    ("source", "translation", "is_sound"),
    [
        ("%s has %d", "%d 有 %s", False),
        ("%s has %d", "%2$d 有 %1$s", True),
        ("%count% in %days%", "%days% 内 %count%", True),
        ("Read <i>this</i>", "读这个", True),
        ("Use <file> [options]", "用 <文件> [选项]", True),
        ("Read [b]this[/b]", "读这个[/b]", False),
        ("Read <link>this</link>", "读<链接>这个</link>", False),
        ("The {n}th", "第 {n}<sup>e</sup>", True),
        ("Less ${a ? 'or equal' : ''}", "小于${a ? '或等于' : ''}", True),
        ("Less ${a ? 'or equal' : ''}", "小于${b ? '或等于' : ''}", False),
        ("Read <b>this</b>", "读<b>这个", False),
        ("Read <0>this</0>", "读这个", False),
        ("{n, plural, one {# file} other {# files}}", "{n, plural, other {# 个}}", True),
        ("{n, plural, one {# file} other {# files}}", "{n, plural, one {# 个}}", False),
        ("{n, plural, one {# file} other {# files}}", "{n, plural, other {# 个}", False),
        ("{n, plural, one {# file} other {# files}}", "{n, 复数, other {# 个}}", False),
        ("{g, select, male {He} other {They}}", "{g, select, male {他} 其他 {他们}}", False),
    ],
)
def test_messages_in_json(source, translation, is_sound):
    files = {"en_json": json.dumps({"a": source}), "zh_json": json.dumps({"a": translation})}
    assert passes(**files) == is_sound


def xliff(source, target="", language="ru"):
    target = target and f"<target>{target}</target>"
    return (
        f'<xliff version="1.2"><file source-language="en" target-language="{language}"><body>'
        f'<trans-unit id="a"><source>{source}</source>{target}</trans-unit></body></file></xliff>'
    )


@pytest.mark.parametrize(
    ("language", "translation", "is_sound"),
    [
        ("ru", "%count% файл|%count% файлов", False),
        ("ru", "%count% файл|%count% файла|%count% файлов", True),
        ("ru", "Файлов: %count%", True),
        ("ru", "{1} Файл|]1,Inf[ Файлов: %count%", True),
        ("ar", "ملف|ملفان|%count% ملفات", False),
        ("he", "קובץ|%count% קבצים", True),
    ],
)
def test_symfony_needs_a_form_for_each_position(language, translation, is_sound):
    source = "One file|%count% files"
    files = {"en_yml": f"a: '{source}'\n", f"{language}_yml": f"a: '{translation}'\n"}
    assert passes(**files) == passes(a_xlf=xliff(source, translation, language)) == is_sound


@pytest.mark.parametrize(
    ("source", "language", "expected"),
    [
        ("One file|%count% files", "ru", "%count% files|%count% files|%count% files"),
        ("One file|%count% files", "cs", "One file|%count% files|%count% files"),
        ("One file|%count% files", "zh", "%count% files"),
        ("{0} None|%count% file|%count% files", "tr", "{0} None|%count% files"),
        ("{{ n }} file|{{ n }} files", "pl", "{{ n }} file|{{ n }} files|{{ n }} files"),
        ("{1} One|]1,Inf[ %count% files", "ru", "{1} One|]1,Inf[ %count% files"),
        ("{{ a }} here | {{ a }} there", "ru", "{{ a }} here | {{ a }} there"),
    ],
)
def test_symfony_gets_a_form_for_each_position(source, language, expected):
    for format, text in {"yaml": f"a: '{source}'\n", "xliff": xliff(source, "", language)}.items():
        document = parse(text, format)
        document.set_languages("en", language)
        written = translated(document, same, language)
        assert f"'{expected}'" in written or f">{expected}</target>" in written


@pytest.mark.skipif(not (shutil.which("php") and SYMFONY.exists()), reason="needs Symfony")
def test_symfony_uses_each_of_our_forms_in_every_language():
    codes = [code for code in localedata.locale_identifiers() if len(code) == 2]
    codes = [code for code in codes if parse_language(code)]
    ours = {code: with_symfony_forms("a|%count% b", code).count("|") + 1 for code in codes}
    script = (
        f"require '{SYMFONY}'; $t = new class {{ use Symfony\\Contracts\\Translation\\TranslatorTrait; }};"
        "foreach (array_slice($argv, 1) as $code) echo 1 + max(array_map(fn($n) => "
        "$t->trans('0|1|2|3|4|5', ['%count%' => $n], null, $code), range(0, 200))), ' ';"
    )
    theirs = subprocess.check_output(["php", "-r", script, *codes], text=True).split()
    assert ours == dict(zip(codes, map(int, theirs), strict=True))
