"""t5-small from the Hub."""

import pytest

from hf_penalty_beam import Translator
from hf_penalty_beam.training.report.changes import mark_translations

pytestmark = pytest.mark.slow


def test_omissions_are_cured_and_honest_repeats_are_kept():
    translator = Translator.from_pretrained("google-t5/t5-small", target_lang="de")
    plain = translator.variant(plain=True)
    dropped = "Is it ready? No, not yet. Please wait a minute."
    assert plain(dropped) == "Ist es fertig?"
    assert all(word in translator(dropped) for word in ("fertig", "Nein", "warte"))
    beeps = "Beep beep beep beep"
    assert translator(beeps).count("eep") == 4 < plain(beeps).count("eep")
    honest = [
        "He is tired, she is tired, and I am tired.",
        "The code is 7766 and the room is 1188.",
    ]
    assert translator(honest) == plain(honest)


def test_a_dropped_sentence_is_flagged_and_marked():
    translator = Translator.from_pretrained("google-t5/t5-small", target_lang="de", plain=True)
    source = "Is it ready? No, not yet. Please wait a minute."
    (reading,) = mark_translations(translator, [source], [translator(source)])
    marked = "".join(run for run, is_marked in reading.source if is_marked)
    assert (marked, "dropped" in reading.flags) == ("No,notyet.Pleasewaitaminute.", True)
