import pytest

from hf_penalty_beam import PenaltyBeamError
from hf_penalty_beam.formats.corpus.terms import read_terms


def renderings(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    return {one.term: one.renderings for one in read_terms(tmp_path / "a.csv", "en", "zh", None)}


@pytest.mark.parametrize("header", ["source,status", "English,Description", "Term,Usage"])
def test_a_column_of_notes_is_not_taken_for_the_translations(tmp_path, header):
    with pytest.raises(PenaltyBeamError, match=r"line 1: found columns .* one for zh"):
        renderings(tmp_path, f"{header}\nfile,preferred\n")


def test_a_first_term_may_look_like_a_heading(tmp_path):
    assert renderings(tmp_path, "English,keep\ncat,猫\n") == {
        "English": ("English",),
        "cat": ("猫",),
    }
    assert renderings(tmp_path, "status,状态\ncat,猫\n") == {"status": ("状态",), "cat": ("猫",)}
