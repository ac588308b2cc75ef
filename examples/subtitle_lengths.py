"""Give each subtitle its own length: `python examples/subtitle_lengths.py [MODEL [TEXT LIMIT]...]`."""

import sys

from hf_penalty_beam import Translator


class Budget:
    """Each character past a text's limit costs `price` in log-probability.

    At 3, a shorter wording wins where the model has one. Much more, and words are left out.
    """

    def __init__(self, limits, price=3.0):
        self.limits, self.price = limits, price

    def bind(self, source):
        lengths = source.ids.new_tensor([len(text) for text in source.vocabulary.target.texts])
        # A row is one sentence of a text, and gets its share of that text's limit.
        limits = source.widths.new_tensor(
            [
                self.limits[one.index] * (one.segment.end - one.segment.start) / len(one.original)
                for one in source.requests
            ]
        )

        def charge(beams, scores):
            written = lengths[beams.tokens[..., beams.start :]].sum(2)
            left = (limits[beams.sentences, None] - written).clamp_min(0)
            excess = (lengths[: source.vocabulary.size] - left[..., None]).clamp_min(0)
            scores[..., : source.vocabulary.size] -= self.price * excess

        return charge


if __name__ == "__main__":
    line = "I really do not know what to say."
    name, *rest = sys.argv[1:] or ["Helsinki-NLP/opus-mt-en-zh"]
    texts, limits = rest[::2] or [line, line], list(map(int, rest[1::2])) or [20, 7]
    print(*Translator.from_pretrained(name)(texts, scorers=[Budget(limits)]), sep="\n")
