"""Pairs of tags follow their words."""

import re

import numpy as np
import pytest
from segmenting import segments

from hf_penalty_beam.text.restoring.projection import TokenAlignment


def restore(line, output, origins, tokens=r"\w+|\S"):
    """`output` has `|` between tokens, each of which attends to the source token in `origins`."""
    [segment] = segments(line)
    source = [match.span() for match in re.finditer(tokens, segment.text)]
    ends = np.cumsum([len(token) for token in output.split("|")]).tolist()
    weights = 0.9 * np.eye(len(source))[origins] + 0.1 / len(source)
    alignment = TokenAlignment(weights, source, list(zip([0, *ends], ends, strict=False)))
    message, flags = segment.restore(output.replace("|", ""), alignment)
    return message.text, flags


@pytest.mark.parametrize(
    ("line", "output", "origins", "written"),
    [
        ("a <b>red</b> <i>car</i>.", "un| char| rouge|.", [0, 2, 1, 3], "un <i>char</i> <b>rouge</b>."),
        ("<a>red <b>car</b></a> here", "ici| voiture| rouge", [2, 1, 0], "ici <a><b>voiture</b> rouge</a>"),
        ("a <b>user</b> name", "ein| Benutzer|name", [0, 1, 2], "ein <b>Benutzername</b>"),
        ("see **the file** now", "现在|查看|文件", [3, 0, 2], "现在查看**文件**"),
        ("see <b>the file</b>.", "看|文|件|。", [0, 2, 3, 3], "看<b>文件</b>。"),
        ("<b>Note:</b> go", "Hinweis|:| los", [0, 1, 2], "<b>Hinweis:</b> los"),
        ("go <b>to %s</b> now", "jetzt| nach| X1", [3, 1, 0], "jetzt <b>nach %s</b>"),
        ("use <b>My Box</b> now", "nun| My| Box| nutzen", [1, 3, 3, 2], "nun <b>My Box</b> nutzen"),
    ],
)  # fmt: skip
def test_a_pair_wraps_the_translation_of_its_content(line, output, origins, written):
    assert restore(line, output, origins) == (written, ())


def test_pairs_that_compete_for_a_word_both_get_text():
    assert restore("<b>user</b> <i>name</i>", "Benutzer|name", [0, 1]) == (
        "<b>Benutzer</b><i>name</i>", ("markup",),
    )  # fmt: skip


def test_a_placeholder_stays_on_its_side_of_a_tag_or_the_line_is_flagged():
    line = "<a>ask {who}</a> of {what}"
    assert restore(line, "frag| mal| X1| zu| X2", [0, 2, 3, 2, 0]) == (
        "<a>frag mal {who}</a> zu {what}", (),
    )  # fmt: skip
    assert restore("<a>{a} and {b}</a> or {c}", "X1| X3| und| X2", [0, 4, 1, 2])[1] == ("markup",)


def test_a_dropped_label_is_copied_and_flagged():
    assert restore("Click <b>Save</b> now", "现在|点击", [2, 0])[0].count("<b>Save</b>") == 1
    assert restore("Click <b>Save</b> now", "现在|点击", [2, 0])[1] == ("markup",)
    assert restore("Click <b>Save</b> now", "现在|点击|保存", [2, 0, 1]) == (
        "现在点击<b>保存</b>",
        (),
    )


def test_a_garbled_or_unknown_name_gets_its_spelling_back():
    assert restore("use <b>Performance</b>", "使用| Perance", [0, 1]) == (
        "使用 <b>Performance</b>", ("markup",),
    )  # fmt: skip
    assert restore("use <b>Acmesoft</b>", "使用|苍白", [0, 2], tokens=r"use|\w\w") == (
        "使用 <b>Acmesoft</b>", ("markup",),
    )  # fmt: skip


def test_without_attention_a_guess_is_flagged_and_a_copy_is_not():
    [segment] = segments("use <b>Acme</b> now")
    assert segment.restore("Acme jetzt nutzen")[0].text == "<b>Acme</b> jetzt nutzen"
    assert segment.restore("Acme jetzt nutzen")[1] == ()
    assert segment.restore("nimm es jetzt")[0].text == "nimm <b>es</b> jetzt"
    assert segment.restore("nimm es jetzt")[1] == ("markup",)


def test_a_pair_may_span_sentences():
    first, second = segments("Go <b>on now. Stop it</b> here.")
    assert first.restore("Go on now.")[0].text == "Go <b>on now."
    assert second.restore("Stop it here.")[0].text == "Stop it</b> here."


def test_a_real_models_attention_places_the_tags(translator):
    assert translator("cat sees <b>red tree</b>.") == translator("cat sees red tree.").replace(
        translator("red tree.")[:-1], f"<b>{translator('red tree.')[:-1]}</b>"
    )
