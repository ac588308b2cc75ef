"""Messages are cut into segments, and come back whole whatever the model writes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.segments import Segment, Segmenter, join


def segmenter(**options):
    defaults = {
        "source_lang": "en", "target_lang": "de", "can_read": str.isascii,
        "fits": lambda text: len(text) < 200, "split_sentences": True, "protect": True,
        "identifiers": True, "restore_punctuation": False,
    }  # fmt: skip
    return Segmenter(**defaults | options)


def translate(message, model=str, **options):
    parts = segmenter(**options).split(message)
    return join(
        [p.restore(model(p.text))[0] if isinstance(p, Segment) else p for p in parts], False
    )


@pytest.mark.parametrize("protect", [True, False])
@given(st.lists(st.sampled_from(["X1", "X2", "X3", "X4", "X9", " ", "猫", "，", "7"]), max_size=9))
def test_codes_keep_a_working_order_whatever_the_model_writes(protect, output):
    source = Message.join(
        ["a ", ("@1", "ordered"), " b ", ("@2", "ordered"), " c ", ("[", "open"), "d",
         ("]", "close"), " e ", ("@3", "placeholder"), ("|", "break"), "f"]
    )  # fmt: skip
    result = translate(source, lambda _: "".join(output), protect=protect)
    assert [result.text[a:b] for a, b, _ in result.codes] == ["@1", "@2", "[", "]", "@3", "|"]
    first, second, opening, closing, _, last = result.codes
    assert first < second and opening < closing and last == max(result.codes)


@pytest.mark.parametrize(
    "line", ["Enable AVX2 with `gcc`.", "The MAX1 value is %s here.", "Use X2 and %s and X1."]
)
def test_no_text_is_taken_for_a_placeholder(line):
    assert translate(Message(line)).text == line


def test_a_reference_gets_the_segments_placeholders():
    [segment] = segmenter().split(Message("Copy %(a)s to `b` now."))
    assert segment.mask_target("把`b`换成%(a)s。") == "把X2换成X1。"
    assert segment.mask_target("把`b`换掉。") is None
