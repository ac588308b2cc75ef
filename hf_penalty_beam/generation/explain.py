"""What each scorer added at each token of a translation, found by teacher-forcing the translation."""

import numpy as np
import torch

from ..models.loading import input_device
from ..text.measures import WORD
from ..text.translation import Explanation, TokenScore
from .batching import Batcher
from .profile.settings import fitted_prior
from .scorers.request import Request
from .scorers.source import Source
from .search.state import Beams


@torch.inference_mode()
def explain(batcher: Batcher, request: Request, tokens: list[int]) -> Explanation:
    """The per-token scores and the word alignment of `tokens`, one of the request's hypotheses."""
    prompting, device = batcher.prompting, input_device(batcher.model)
    steering = batcher.with_alignment_heads(aligned=True).steering
    sequence = torch.tensor([[tokens]], device=device)
    prior = fitted_prior(steering.profile, [request.languages])
    source = Source.of(prompting, [request], device, prior)
    text, ids = request.text, source.ids
    mask = torch.ones_like(ids)
    decoder = steering.start(source, mask)
    beams, charges = Beams(sequence, mask.new_zeros(1), renormalized=True), steering.charges(source)
    table, scored, attention = source.vocabulary.target, [], []
    for position, token in enumerate(tokens[1:], 1):
        beams.tokens = sequence[..., :position]
        logits, beams.attention, beams.states, _ = decoder.step(beams.tokens[..., -1])
        if beams.attention is not None:
            beams.carried["coverage"] = beams.carried.get("coverage", 0) + beams.attention
            attention.append(beams.attention[0, 0].numpy(force=True).copy())
        scores = logits.log_softmax(2)
        values = [float(scores[0, 0, token])]
        for charge in charges.values():
            charge(beams, scores)
            values.append(float(scores[0, 0, token]))
        scored.append(
            TokenScore(
                table.join([token]),
                values[0],
                dict(zip(charges, np.diff(values).tolist(), strict=True)),
            )
        )

    output = prompting.decode(tokens)
    source_words, source_overlap = _words_and_tokens(
        text, source.vocabulary.source.offsets(ids[0].tolist(), text, request.span)
    )
    output_words, output_overlap = _words_and_tokens(output, table.offsets(tokens[1:], output))
    links = (
        (output_overlap @ np.array(attention) @ source_overlap.T).argmax(1).tolist()
        if attention and source_words
        else []
    )
    return Explanation(
        text, output, scored, [(s, t) for t, s in enumerate(links)], source_words, output_words
    )


def _words_and_tokens(text: str, offsets: list[tuple[int, int]]) -> tuple[list[str], np.ndarray]:
    """The words of `text`, and a 0/1 matrix (words, tokens) of the tokens that overlap each word."""
    words = list(WORD.finditer(text))
    overlaps = [
        [start < word.end() and word.start() < end for start, end in offsets] for word in words
    ]
    return [word[0] for word in words], np.array(overlaps, float).reshape(len(words), len(offsets))
