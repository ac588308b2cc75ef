"""A document gets the same treatment from Python as from a file."""

import pytest

from hf_penalty_beam import PenaltyBeamError, translate_file
from hf_penalty_beam.apps.files.job import FileJob

FINISHED = 'msgid "cat."\nmsgstr "咪咪。"\n\nmsgctxt "pet"\nmsgid "cat."\nmsgstr ""\n'
OPEN = 'msgid "cat."\nmsgstr ""\n'
GERMAN = """<xliff version="1.2"><file source-language="de"><body>
<trans-unit id="1"><source>Katze</source></trans-unit></body></file></xliff>"""


def test_finished_entries_serve_their_own_document_alone(translator, tmp_path):
    before, own, after = translator.stream([OPEN, FINISHED, OPEN], format="po")
    assert (own.text.count("咪咪。"), own.flags) == (2, ("context",))
    assert 'msgstr "小猫。"' in before.text and after.text == before.text
    (tmp_path / "a.po").write_text(FINISHED, "utf-8")
    translate_file(translator, tmp_path / "a.po", tmp_path / "out.po")
    assert (tmp_path / "out.po").read_text("utf-8") == own.text


def test_a_file_in_another_source_language_is_refused(translator, tmp_path):
    with pytest.raises(PenaltyBeamError, match="says that it is in de, and the model reads en"):
        translator.translate(GERMAN, format="xliff")
    (tmp_path / "a.xlf").write_text(GERMAN)
    with pytest.raises(PenaltyBeamError, match=r"a\.xlf says that it is in de"):
        translate_file(translator, tmp_path / "a.xlf", tmp_path / "out.xlf")


def test_a_manifest_is_refused_by_its_structure_and_by_its_original_name(translator, tmp_path):
    with pytest.raises(PenaltyBeamError, match="manifest"):
        translator.translate('{"name": "app", "version": "1.0.0"}', format="json")
    (tmp_path / "upload").write_text('{"description": "A cat."}')
    with pytest.raises(PenaltyBeamError, match=r"package\.json is a file of settings"):
        FileJob(tmp_path / "upload", name="package.json")
