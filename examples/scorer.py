"""A scorer of your own, in all three searches: `python examples/scorer.py [MODEL [TEXT CHARACTER]]`."""

import sys

import torch

from hf_penalty_beam import PenaltyBeamSearch, Translator, penalty_processors


class AtMostOnce:
    """Makes a second use of a character cost 20 in log-probability."""

    def __init__(self, character):
        self.character = character

    def bind(self, source):
        """Called once for each batch. `source` has its `ids`, `texts` and `vocabulary`."""
        texts = source.vocabulary.target.texts
        ids = source.ids.new_tensor([n for n, text in enumerate(texts) if self.character in text])

        def charge(beams, scores):
            # `tokens` is (sentences, beams, length), and `scores` (sentences, beams, vocabulary).
            used = (beams.tokens[..., -1:] == ids).any(2) | beams.carried.get(self, False)
            beams.carried[self] = used  # It follows its beam to the next step.
            scores[..., ids] -= 20 * used[..., None]

        return charge


defaults = ["Helsinki-NLP/opus-mt-en-zh", "Open the file and close the file.", "件"]
name, text, character = sys.argv[1:] + defaults[len(sys.argv) - 1 :]
translator, scorers = Translator.from_pretrained(name, device="cpu"), [AtMostOnce(character)]
model, tokenizer = translator.model, translator.tokenizer
print(translator(text))
print(Translator(model, tokenizer, scorers=scorers)(text))

ids = torch.tensor(translator.prompting.encode([text]))
for way in (
    {"custom_generate": PenaltyBeamSearch(tokenizer, scorers=scorers)},
    {"logits_processor": penalty_processors(tokenizer, ids, scorers=scorers)},
):
    print(tokenizer.decode(model.generate(ids, max_length=60, **way)[0], skip_special_tokens=True))
