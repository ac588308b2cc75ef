"""`translate_file` with a real model: resuming, several processes, and the review."""

import csv
import json
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser

import pytest
import toy

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.apps.files.journal import Journal
from hf_penalty_beam.apps.files.review import write_review
from hf_penalty_beam.apps.files.run import translate_file
from hf_penalty_beam.apps.files.summary import Summary
from hf_penalty_beam.formats.po.parser import PoFile
from hf_penalty_beam.text.message import Code, Message
from hf_penalty_beam.text.translation import Translation
from hf_penalty_beam.utils.overwriting import FileSnapshot


def test_lines_with_their_scores(translator, tmp_path):
    (tmp_path / "a.txt").write_text("cat.\n\n")
    summary = translate_file(translator, tmp_path / "a.txt", tmp_path / "out", jsonl=True)
    first, blank = map(json.loads, (tmp_path / "out").read_text("utf-8").splitlines())
    assert (first["translation"], first["flags"], blank["score"]) == ("小猫。", [], None)
    assert -1 < first["score"] <= 0 <= first["risk"] <= 1
    assert str(summary) == "Translated 1 message(s). Worth checking: none."


def test_a_catalogue_and_its_review(translator, tmp_path):
    path = tmp_path / "a.po"
    path.write_text(
        'msgid "cat."\nmsgstr ""\n#, c-format\nmsgid "\\nred %s eats %d.\\n"\nmsgstr ""'
    )
    translate_file(translator, path, path, review=tmp_path / "review.csv")
    cat, log = (entry.forms[0].value for entry in PoFile(path.read_text("utf-8"), "").entries)
    assert (cat, log[0], log[-1]) == ("小猫。", "\n", "\n")
    assert log.index("%s") < log.index("%d")
    with (tmp_path / "review.csv").open(encoding="utf-8-sig", newline="") as file:
        assert ["line 1", "cat.", "小猫。"] in [row[:3] for row in csv.reader(file)]


def test_an_interrupted_run_resumes(translator, tmp_path):
    sources = [source for source, _ in toy.pairs(600, seed=5)]
    source, out, journal = (tmp_path / name for name in ("a.txt", "out", "out.partial"))
    source.write_text("\n".join(sources))
    out.write_text("earlier")
    translate = partial(translate_file, overwrite=True)

    def interrupt(count):
        if journal.exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate(translator, source, out, progress=interrupt)
    kept = journal.read_text()
    with pytest.raises(PenaltyBeamError, match="Pass --resume"):
        translate_file(translator, source, out)
    with pytest.raises(PenaltyBeamError, match="other settings"):
        translate(translator.variant(beams=2), source, out, resume=True)
    assert (out.read_text(), journal.read_text()) == ("earlier", kept)
    # Kept lines are marked, to show that they are not translated again. The last write was torn,
    # and the input has gained a line.
    journal.write_text(kept.replace('"text": "', '"text": "kept ') + '0123 {"sou')
    source.write_text("\n".join(["big big cat.", *sources]))
    translate(translator, source, out, resume=True)
    lines = out.read_text("utf-8").splitlines()
    assert all(line.startswith("kept ") for line in lines[1:513])
    assert [line.removeprefix("kept ") for line in lines] == translator(["big big cat.", *sources])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "out"]


def test_the_journal_keeps_every_field_and_distinguishes_messages_by_their_codes(tmp_path):
    message = Message("a %s", (Code(2, 4, "ordered"),))
    result = Translation("a %s", "%s甲", -0.5, ("short",), (Code(0, 2, "ordered"),), 0.25)
    Journal(tmp_path / "out", {}).append(message, result)
    journal = Journal(tmp_path / "out", {})
    assert journal.get(message) == result
    assert journal.get(message).codes[0].kind == "ordered"
    assert journal.get(replace(message, codes=())) is None


def test_an_older_releases_journal_is_kept(tmp_path):
    (tmp_path / "out.partial").write_text('{"weights": "1"}\n[["a", "b", null, []]]\n')
    with pytest.raises(PenaltyBeamError, match="older release"):
        Journal(tmp_path / "out", {"weights": "1"})
    assert '"b"' in (tmp_path / "out.partial").read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# cat.\n\n- red `a b` dog.\n"),
        ("a.html", '<p title="cat.">red <b>dog</b>.</p>'),
        ("a.json", '{"a": "cat.", "b": "red {n} dog."}'),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\ncat.\n"),
    ],
)
def test_a_document_is_written_again_from_the_journal_alone(translator, tmp_path, name, text):
    source, out, review = tmp_path / name, tmp_path / "out", tmp_path / "review.csv"
    source.write_text(text)
    translate_file(translator, source, tmp_path / "whole")
    with pytest.raises(PenaltyBeamError, match="it is a folder"):  # After all has been translated.
        translate_file(
            translator, source, out, review=review, progress=lambda _: review.mkdir(exist_ok=True)
        )
    out.unlink()
    reported = []
    summary = translate_file(translator, source, out, resume=True, progress=reported.append)
    assert reported == [summary.translated]
    assert out.read_bytes() == (tmp_path / "whole").read_bytes()
    assert "小猫" in out.read_text("utf-8")


def test_two_processes_share_a_file(python, trained, translator, tmp_path):
    sources = [source for source, _ in toy.pairs(31, seed=6)]
    (tmp_path / "a.txt").write_text("\n".join(sources))
    command = ["translate", tmp_path / "a.txt", "--model", trained, "-o", tmp_path / "out"]
    python("-m", "hf_penalty_beam", *command, processes=2)
    assert (tmp_path / "out").read_text("utf-8").splitlines() == translator(sources)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "out"]


def summary_of(rows, keeps_all_findings=True):
    summary = Summary(keeps_all_findings=keeps_all_findings)
    for number, (text, flags, risk) in enumerate(rows, 1):
        result = Translation(text, text, None, flags, risk=risk)
        summary.add(Message(text, place=f"line {number}"), result)
    return summary


def test_a_review_is_worst_first_and_its_text_stays_text(tmp_path):
    script = "</td><script>alert(1)</script>"
    summary = summary_of([("a", (), 0.1), ("=1+1", ("short",), 0.1), (script, ("new",), 0.9)])
    for name in ("a.csv", "a.html"):
        write_review(FileSnapshot(tmp_path / name), summary.findings, "<i>.txt", ("en", "zh"))
    rows = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert [row[:6] for row in rows][1:] == [
        ["line 3", script, script, "0.90", "new", "Flagged: new."],
        ["line 2", "'=1+1", "'=1+1", "0.10", "short", "It is much shorter than expected."],
        ["line 1", "a", "a", "0.10", "", ""],
    ]
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "a.html").read_text("utf-8"))
    assert not {"script", "i"} & set(tags)
    assert texts.index(script) < texts.index("=1+1") < texts.index("a")


def test_the_summary_names_the_worst_places():
    lines = str(summary_of([("a", ("cut",), n / 10) for n in range(7)], False)).splitlines()
    assert lines[0] == "Translated 7 message(s). Worth checking: 7 cut."
    assert [line.split(":")[0].strip() for line in lines[1:6]] == [
        f"line {n}" for n in range(7, 2, -1)
    ]
    assert lines[6].startswith("  and 2 more.")
