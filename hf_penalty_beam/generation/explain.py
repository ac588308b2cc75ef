"""What a search did at each token of a translation, found by leading the decoder along it again."""

import numpy as np
import torch

from ..text.measures import WORD
from ..text.translation import Explanation, TokenScore
from .batching import Batcher
from .scorers.request import Request
from .scorers.source import Source
from .search.state import Beams
from .steering import fitted_prior


@torch.inference_mode()
def explain(batcher: Batcher, request: Request, tokens: list[int]) -> Explanation:
    """For the `tokens` of one of a request's hypotheses."""
    prompting, steering, device = (
        batcher.prompting,
        batcher.attending(True).steering,
        batcher.model.device,
    )
    route = torch.tensor([[tokens]], device=device)
    prior = fitted_prior(steering.profile, [request.languages])
    source = Source.of(prompting, [request], device, prior)
    text, ids = request.text, source.ids
    mask = torch.ones_like(ids)
    decoder = steering.start(source, mask)
    beams, charges = Beams(route, mask.new_zeros(1), renormalized=True), steering.charges(source)
    table, scored, attention = source.vocabulary.target, [], []
    for place, token in enumerate(tokens[1:], 1):
        beams.tokens = route[..., :place]
        logits, beams.attention, beams.states = decoder.step(beams.tokens[..., -1])
        if beams.attention is not None:
            beams.carried["coverage"] = beams.carried.get("coverage", 0) + beams.attention
            attention.append(beams.attention[0, 0].numpy(force=True).copy())
        scores, values = logits.log_softmax(2), []
        for charge in (lambda *_: None, *charges.values()):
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
    source_words, read = _words(
        text, source.vocabulary.source.offsets(ids[0].tolist(), text, request.span)
    )
    output_words, written = _words(output, table.offsets(tokens[1:], output))
    links = (
        (written @ np.array(attention) @ read.T).argmax(1).tolist()
        if attention and source_words
        else []
    )
    return Explanation(
        text, output, scored, [(s, t) for t, s in enumerate(links)], source_words, output_words
    )


def _words(text: str, offsets: list[tuple[int, int]]) -> tuple[list[str], np.ndarray]:
    """Its words, and which tokens each has a part in (words, tokens)."""
    words = list(WORD.finditer(text))
    shares = [
        [start < word.end() and word.start() < end for start, end in offsets] for word in words
    ]
    return [word[0] for word in words], np.array(shares, float).reshape(len(words), len(offsets))
