"""Choose among sound translations with a second model: `python examples/rescorer.py [MODEL LANGUAGE]`.

This judge is a small multilingual sentence encoder. A quality-estimation model, such as CometKiwi,
plugs in the same way.
"""

import sys

import torch
from transformers import AutoModel, AutoTokenizer

from hf_penalty_beam import Translator

JUDGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Similarity:
    """The cosine of a source's and its translation's sentence embeddings."""

    def __init__(self, name=JUDGE):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModel.from_pretrained(name)

    def __call__(self, sources, translations):
        return torch.cosine_similarity(self.embed(sources), self.embed(translations)).tolist()

    @torch.inference_mode()
    def embed(self, texts):
        sums = []
        for start in range(0, len(texts), 32):
            some = texts[start : start + 32]
            batch = self.tokenizer(some, padding=True, truncation=True, return_tensors="pt")
            states = self.model(**batch).last_hidden_state
            sums.append((states * batch.attention_mask[..., None]).sum(1))
        return torch.cat(sums)


if __name__ == "__main__":
    name, language = sys.argv[1:] or ["google-t5/t5-small", "de"]
    translator = Translator.from_pretrained(name, target_lang=language)
    texts = ["The plant closed last spring.", "He did not take the train home."]
    for found in (translator(texts), translator(texts, rescorer=Similarity())):
        print(*found, sep="\n")
