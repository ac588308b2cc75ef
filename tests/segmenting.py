"""Split a message with a `Segmenter` and restore it, with a function in place of the model."""

from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.segmenting.segment import Segment
from hf_penalty_beam.text.segmenting.segmenter import Segmenter
from hf_penalty_beam.text.segmenting.sentences import join


def segmenter(**options):
    defaults = {
        "source_lang": "en", "target_lang": "de", "unreadable": lambda text: (),
        "fits": lambda text: len(text) < 200, "split_sentences": True, "protect": True,
        "identifiers": True, "restore_punctuation": False,
    }  # fmt: skip
    return Segmenter(**defaults | options)


def segments(message, **options):
    message = Message(message) if isinstance(message, str) else message
    return [part for part in segmenter(**options).split(message) if isinstance(part, Segment)]


def translate(message, model=str, **options):
    def restore(segment):
        inner = [translate(one, model, **options) for one in segment.inner]
        return segment.restore(model(segment.text), inner=inner)[0]

    parts = segmenter(**options).split(Message(message) if isinstance(message, str) else message)
    parts = [restore(part) if isinstance(part, Segment) else part for part in parts]
    return join(parts, options.get("target_lang") == "zh")
