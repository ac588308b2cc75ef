"""Each fault gets its flag, from the two texts alone, and a sound translation gets none."""

import unicodedata

import pytest
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from hf_penalty_beam import PenaltyBeamError, find_faults
from hf_penalty_beam.formats.reasons import reasons
from hf_penalty_beam.text.checks import wording
from hf_penalty_beam.text.checks.codes import differing_codes, keeps_codes
from hf_penalty_beam.text.checks.faults import faults, output_faults, trailing_faults
from hf_penalty_beam.text.checks.wording import language_probabilities
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.pair import Pair

PLURAL = "{n, plural, one {# file} other {# files}}"
NEWS = "The driver stopped and paramedics came, but the man died at the scene."
GERMAN = "Der Fahrer hielt an und Sanitäter kamen hinzu, aber der Mann verstarb noch am Unfallort"
TRUCKS = "The vans wait behind the lorries at the gate of the old harbour"
FAULTY = [
    ("Hello {name}", "de", "Hallo", "placeholders"),
    ("Hello {name}", "de", "Hallo {Name}", "placeholders"),
    ("Hello", "de", "Hallo {{ secret }}", "placeholders"),
    ("Copy %s to %d", "de", "Nach %d kopiere %s", "placeholders"),
    ("See https://a.org/b", "de", "Siehe https://a.org/c", "placeholders"),
    (PLURAL, "de", "Dateien", "placeholders"),
    ("Go <b>now</b>", "de", "Geh jetzt", "markup"),
    ("Go **now**", "de", "Geh **jetzt*", "markup"),
    ("Wait 5 days", "de", "Warte 6 Tage", "numbers"),
    ("{{count}} requests left", "zh", "还剩 {{count}} 1 个请求", "numbers"),
    ("a file | files", "de", "eine Datei, Dateien", "signs"),
    ("Text;;Images", "de", "Text; Bilder", "signs"),
    ("© Acme", "de", "(c) Acme", "signs"),
    ("Save as…", "de", "Speichern unter", "signs"),
    ("For example::", "zh", "例如：", "signs"),
    ("Open it", "de", "Öffne es " * 8, "looped"),
    ("Open the file", "de", "Open the file", "untranslated"),
    ("Open the file.", "zh", "Open the file 的意思是打开文件。", "untranslated"),
    ("Hello.", "zh", "Hello.", "untranslated"),
    ("Open the file", "zh", "Ouvrez le fichier", "language"),
    ("Open the file", "zh", "ファイルを開いてください", "language"),
    ("Open the file", "ru", "打开文件", "language"),
    ("Open the file first.", "fr", "Öffnen Sie zuerst die Datei, bitte.", "language"),
    (
        "On Sunday, people there decide whether to change the name of the country.",
        "fr",
        "On Sunday, the citizens will vote on the change of the name of the country.",
        "language",
    ),
    ("Where is Paris?", "fr", "Paris est en France.", "commentary"),
    ("Good morning.", "fr", "Voici la traduction : Bonjour.", "commentary"),
    ("Good morning.", "fr", 'En français, on dit : "Bonjour."', "commentary"),
    ("Good morning.", "zh", "早上好。（注：这是问候。）", "commentary"),
    ("Open the file.", "de", " ", "empty"),
    ("Open the file.", "de", "Öffne die Datei. Sehr gut.", "invented"),
    ("Open the file.", "zh", "打开文件。很好。", "invented"),
    (NEWS, "de", f"{GERMAN}. Das Wetter bleibt in dieser Woche sonnig.", "invented"),
    (NEWS, "de", "Der Fahrer hielt an und Sanitäter kamen dazu.", "short"),
    (f"{TRUCKS}.", "de", "Die Laster warten hinter den Lastern am alten Hafentor.", "short"),
    (NEWS, "de", f"{GERMAN},", "unfinished"),
    ('He said "yes".', "zh", "他说“是的，”", "unfinished"),
    ("Open the file.", "ar", "افتح الملف،", "unfinished"),
    ("Open the file.", "de", "Öffne die Datei Datei.", "looped"),
    ("Thrift and economy.", "de", "Sparsamkeit und Sparsamkeit.", "looped"),
    (
        "The step at the bottom of the old staircase is far, far wider than any other that leads "
        "up to this house's gallery.",
        "zh",
        "楼梯楼梯楼梯底部的台阶，比楼梯楼梯楼梯上通往这座房子画廊的其他台阶都宽得多。",
        "looped",
    ),
    ("Files and folders", "zh", "文件和目录目录", "looped"),
    ("Open the file now.", "th", "เปิดไฟล์ตอนนี้" * 4, "looped"),
    (
        "Later, John Neumann celebrated a Mass there.",
        "zh",
        "后来约翰? 纽曼在那里举行了弥撒。",
        "signs",
    ),
    ("请打开浏览器。", "de", "请打开浏览器。", "hidden"),
]
SOUND = [
    ('Now please click "save and continue editing this item".', "de",
     'Klicken Sie auf "save and continue editing this item".'),
    ("Copy %s to %d", "de", "Nach %2$d kopiere %1$s"),
    ("See https://a.org/b.", "zh", "见https://a.org/b。"),
    (PLURAL, "ru", "{n, plural, one {# файл} few {# файла} other {# файлов}}"),
    ("Say &quot;yes&quot; to\\nit", "de", "Sag „ja“ dazu"),
    ("&Save as...", "zh", "另存为(&S)…"),
    ("^1Error ^7in it", "zh", "^1它的错误 ^7"),
    ("Wait 3 days", "de", "Warte drei Tage"),
    ("Note: it is late", "zh", "注意：很晚了"),
    ("Where is it?", "ja", "どこですか。"),
    (NEWS, "de", "Der Fahrer hielt an und Sanitäter kamen. Doch der Mann starb am Unfallort."),
    ('"It could get much worse," he said.', "ja", "「さらに悪化する可能性がある。」と彼は述べた。"),
    ("That goal came in the 29th minute.", "tr", "O gol 29. dakikada geldi."),
    (f"{TRUCKS}.", "de", "Die Bullis warten hinter den Lastern am alten Hafentor."),
    ("The EU must help small firms now", "de",
     "Die Europäische Union muss kleinen Firmen jetzt endlich helfen"),
    ("We shall read Journey to the West with the class this winter, and in spring the pupils will "
     "write a short play about it and perform that for their parents.", "zh",
     "今年冬天我们将和全班一起阅读《西游记故事》，到了春天，学生们会根据《西游记故事》写一部短剧，并且表演给他们的家长看。"),
    ("When you are done", "zh", "完成之后，"),
    ("It is a city.", "ro", "Este un oraș"),
    ("Files and folders", "zh", "文件和文件夹"),
    ("It slowly got dark.", "tr", "Hava yavaş yavaş karardı."),
    ("The government and its opponents met.", "th", "รัฐบาลและฝ่ายตรงข้ามของรัฐบาลได้พบกัน"),
    ("Ask Tiffany Ng or Dionisio Lind at Riverside.", "th", "ถาม Tiffany Ng หรือ Dionisio Lind ที่ Riverside"),
    ("App version", "de", "App-Version"),
    ("Install Visual Studio Code", "zh", "安装 Visual Studio Code"),
    *((name, "zh", name) for name in ("npm", "Linux", "GitHub Pages", "Material for MkDocs", "Vim (cli)")),
]  # fmt: skip


@pytest.mark.parametrize(("source", "language", "translation", "flag"), FAULTY)
def test_a_fault_is_flagged(source, language, translation, flag):
    assert faults(Message(source), translation, "en", language) == [flag]
    assert "Flagged" not in reasons([flag])


@pytest.mark.parametrize(("source", "language", "translation"), SOUND)
def test_a_sound_translation_is_not_flagged(source, language, translation):
    assert faults(Message(source), translation, "en", language) == []


def test_an_echo_of_any_source_language():
    assert faults(Message("设置"), "设置", "zh", "en") == ["untranslated"]
    assert faults(Message("Настройки"), "Настройки", None, "en") == ["untranslated"]
    assert faults(Message("Datei öffnen"), "Datei öffnen", "de", "en") == ["untranslated"]
    assert faults(Message("東京"), "東京", "zh", "ja") == []


def test_document_codes_and_keep_patterns_are_compared():
    source = Message.join(["Take ", ("⟦1⟧", "placeholder"), " for BUG-A"])
    assert faults(source, "Nimm ⟦1⟧ für Fehler A", "en", "de") == []
    assert faults(source, "Nimm es für BUG-A", "en", "de") == ["placeholders"]
    assert faults(source, "Nimm ⟦1⟧ für Fehler A", "en", "de", [r"BUG-\w"]) == ["placeholders"]


@pytest.mark.parametrize(
    ("source", "translation", "lacking", "added"),
    [
        ("Hi {name}, %d left", "Hallo {Name}, noch %d", ["{name}"], ["{Name}"]),
        ("%s and %s", "%s und so", ["%s"], []),
        ("Go <b>now</b>", "Geh jetzt", ["<b>", "</b>"], []),
        (PLURAL, "{m, plural, other {# Dateien}}", ["{n,plural,"], ["{m,plural,"]),
        ("Hi {name}", "{name}, hallo {name}", [], []),
        ("&See *it* at https://a.org &amp; go", "Sieh es auf https://a.de", [], []),
        ("One<br>two<br/>three", "Eins, zwei, drei", [], []),
        ("One, two", "Eins<BR />zwei", [], []),
        ("Go [b]now[/b]", "Geh jetzt", ["[b]", "[/b]"], []),
        ("Go now", "Geh [b]jetzt[/b]", [], ["[b]", "[/b]"]),
        ("An {% else %}", "Ein {% else %}, ein {% else %}", [], []),
        ("Hi {{ name }}", "Hallo {{name}}", [], []),
        ("Hi { name }, {n, number} {{ a | b }}", "Hallo {name}, {n,number} {{a|b}}", [], []),
        ("{% if  a %}Hi{%- endif %}", "{%if a%}Hallo{%-endif %}", [], []),
        ("Hi %{name}", "Hallo %{ name }", ["%{name}"], ["%{ name }"]),
        ("A 14% rise", "%14 artış", [], []),
        ("Open %1", "%1 ve %2", [], ["%2"]),
        ("Compare with < and >", "用<、>或<和>比较", [], []),
        ('<a href="/en" title="Open">It</a>', "<a href='/de' title='Auf' >Es</a>", [], []),
        ('<a href="%(url)s">It</a>', '<a href="/">Es</a>', ['<a href="%(url)s">'], ['<a href="">']),
        ('Hi <x id="1"/>', 'Hallo <x id="2" />', ['<x id="1"/>'], ['<x id="2"/>']),
        ("Open `%s`", "Öffne „%s“", [], []),
        ("Open `%s`", "Öffne es", ["%s"], []),
        ("Press <kbd>Ctrl</kbd>", "Drück <kbd>Strg</kbd>", [], []),
        ("Press <kbd>%s</kbd>", "Drück <kbd>Strg", ["<kbd></kbd>", "%s"], []),
        ("Open it", "Öffne {{ config", [], ["{{"]),
        ('<a href="/">It</a>', '<a href="javascript:x()">Es</a>', [], ["javascript:"]),
    ],
)
def test_only_what_breaks_a_program_is_a_differing_code(source, translation, lacking, added):
    assert differing_codes(Message(source), translation) == (lacking, added)
    assert keeps_codes(Pair(source, translation)) == (not lacking and not added)


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        ("把 X1 复制 2 次。", []),
        ("复制 2 次。", ["placeholders"]),
        ("把 X1 复制 3 次。", ["numbers"]),
        ("把 X1 | 复制 2 次。", ["signs"]),
        ("把 X1 复制 2 次，", ["unfinished"]),
        ("把 X1 复制 2 次。很好。", ["invented"]),
        ("Copy X1 2 times.", ["untranslated"]),
    ],
)
def test_the_flags_of_a_hypothesis(output, flags):
    assert output_faults("Copy X1 2 times.", output, "en", "zh") == flags


@pytest.mark.parametrize(
    ("source", "output", "flags"),
    [
        ("Multiply it by 5.", "将它乘以。5", ["numbers"]),
        ("Multiply it by 5.", "将它乘以 5。", []),
        ("Then open X1 again.", "然后再次打开。X1", ["placeholders"]),
        ("Then open it again.X1", "然后再次打开。X1", []),
        ("Open it. 5.", "打开它。5。", []),
    ],
)
def test_nothing_is_added_after_the_last_stop(source, output, flags):
    assert trailing_faults(source, output) == flags
    assert output_faults(source, output, "en", "zh") == []  # So it chooses no hypothesis.


def test_a_number_may_follow_an_abbreviation():
    assert trailing_faults("See figure 5", "Siehe Abb. 5") == []
    assert trailing_faults("It costs 5.", "Das kostet. 5") == ["numbers"]


def test_language_probabilities_agree_with_the_librarys_own():
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    for text in ("Hello", "Öffnen Sie zuerst die Datei.", "打开文件", "e\u0301te\u0301 chaud", ""):
        assert language_probabilities(text) == pytest.approx(dict(reference.rank(text)), abs=0.01)


@pytest.mark.parametrize(
    ("output", "count"),
    [("Katzen schlafen nachmittags draußen.", 1), ("Die Katze schläft heute auch nicht.", 0)],
)
def test_the_language_is_identified_once_and_only_in_doubt(monkeypatch, output, count):
    identifier, uses = wording.language_identifier(), []
    monkeypatch.setattr(wording, "language_identifier", lambda: uses.append(1) or identifier)
    source = "The cat sleeps in the garden."
    assert output_faults(source, output, "en", "de") == []
    assert faults(Message(source), output, "en", "de") == []
    assert len(uses) == count


def test_find_faults_gives_each_pairs_flags():
    sources = iter(["Wait 5 days.\r\n", "Wait 5 days.", "See BUG-A.", ""])
    translations = ["5일 기다리세요.\n", "6일 기다리세요.", "버그 A 참조.", ""]
    decomposed = [unicodedata.normalize("NFD", text) for text in translations]
    found = find_faults(
        sources, decomposed, source_lang="English", target_lang="ko", keep=["BUG-."]
    )
    assert found == [(), ("numbers",), ("placeholders",), ()]
    assert find_faults(["Wait 5."], ["6."], source_lang=None, target_lang=None) == [("numbers",)]


@pytest.mark.parametrize(
    ("sources", "language", "message"),
    [("a", "de", "lists"), (["a", "b"], "de", "2 sources, but 1"), (["a"], "Germn", "Germn")],
)
def test_find_faults_names_a_wrong_argument(sources, language, message):
    with pytest.raises(PenaltyBeamError, match=message):
        find_faults(sources, ["a"], source_lang="en", target_lang=language)


@pytest.mark.parametrize("between", ["\n", "\n\n- ", "<br>", "\nSELECT name FROM users;\n"])
def test_sentences_that_only_layout_separates_are_not_taken_for_added_ones(between):
    source = between.join(["Use this query instead.", "Open the file.", "Close it."])
    translation = between.join(["请改用这个查询。", "打开文件。", "关闭它。"])
    assert find_faults([source], [translation], source_lang="en", target_lang="zh") == [()]
