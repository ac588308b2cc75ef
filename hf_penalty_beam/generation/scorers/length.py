"""The source-aware length penalty."""

import math
from typing import ClassVar, Literal

import regex

from ...models.token_marks import ABBREVIATED, CLOSER, COMMA, CONTINUES, DOT, STOP
from ...text.checks.length import stops_at_comma
from ...text.segmenting.sentences import count_sentences
from ...utils.deferred import Tensor, functional, torch
from ...utils.settings import LogRatio, Weight, settings
from ..search.state import Beams, Charge
from .coverage import MIN_COVERAGE, OMISSION_HIGH, OMISSION_LOW, omission
from .request import Request
from .source import Source

_SOFTNESS = 0.05
_SLACK = 0.07
# As multiples of the weight. With a higher cap on stops, a model that has finished pads its sentence.
_MAX_STOP_PENALTY, _COMMA_PENALTY = 1.5, 10.0
_INNER_DOT = regex.compile(r"[.!?]\W*+\w")
_SPACE_AS_STOP = regex.compile(r"[\p{Thai}\p{Lao}] ")


@settings
class SourceAwareLength:
    """The default length penalty, which lowers the score of ending while the output is too short.

    Ending gets `weight · log sigmoid((r - low) / 0.05) · omission`. It is the full stop of the source's
    last sentence that is charged, by at most `1.5 · weight`, and the end token may follow it for free. So
    a short translation gains nothing by adding a sentence. Anywhere else the end token is charged, and
    after a comma by `10 · weight` more, or by `1.5 · weight` if the source is no whole sentence.

    `r = ln((output bytes + 4) / (source bytes + 4))`, and `low` is `LengthPrior.floor` plus `stretch`.
    `omission` waives the penalty for a concise translation that has attended to its whole source; a logits
    processor sees no attention, and uses 1. Our own search also rescores by length, so it lowers `low`
    by 0.07.

    Args:
        weight (`float`, *optional*, defaults to `2.0`): The factor on the penalty.
        caution (`float`, *optional*, defaults to `0.5`): How many of the prior's spreads `low` lies below
            its mean. A higher value allows shorter translations.
        stretch (`float`, *optional*, defaults to `0.0`): Added to `low`, to ask for longer translations.
        form (`str`, *optional*, defaults to `"source-aware"`): Names this formula in a saved profile.
    """

    weight: Weight = 2.0
    caution: Weight = 0.5
    stretch: LogRatio = 0.0
    form: Literal["source-aware"] = "source-aware"
    _max_end_penalty: ClassVar[float] = math.inf

    def bind(self, source: Source) -> Charge:
        """Prepare the penalty for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
        from .compiled import ScorerKernel

        rows = zip(source.priors, source.sentence_bytes.tolist(), strict=True)
        low = source.sentence_bytes.new_tensor(
            [prior.floor(size, self.caution) if prior else -math.inf for prior, size in rows]
        )
        threshold = (source.sentence_bytes + 4).log() + low + self.stretch
        punctuation = low.new_tensor(list(map(_punctuation, source.requests)))
        endings = torch.cat([threshold[:, None], punctuation], 1)
        table, eos = source.vocabulary.target, source.vocabulary.eos
        marks, stops = table.marks.to(low.device), table.stops.to(low.device)
        token_bytes, caps = source.widths, (self._max_end_penalty, _MAX_STOP_PENALTY)
        tables = endings, token_bytes, marks, stops, len(stops), eos
        constants = MIN_COVERAGE, OMISSION_LOW, OMISSION_HIGH, _SLACK, _SOFTNESS, *caps
        kernel = ScorerKernel("charge_ends", source, *tables, self.weight, *constants)

        def charge(beams: Beams, scores: Tensor) -> None:
            coverage, slack = (None, 0) if beams.attention is None else (beams.coverage, _SLACK)
            if kernel(beams, scores, coverage):
                return
            enough, sentences, charged, comma_penalty = endings[beams.sentences, None].unbind(2)
            log_length = (table.byte_lengths(beams.tokens).sum(2) + 4).log()
            amount = functional.logsigmoid((log_length + slack - enough) / _SOFTNESS)
            if coverage is not None:
                amount *= omission(coverage, token_bytes[beams.sentences, None])

            current, last = _current_sentence(marks[beams.tokens.clamp_max(len(marks) - 1)])
            has_stopped = last & (STOP | DOT) > 0
            for_end = amount.clamp_min(-caps[0]) - comma_penalty * (last & COMMA > 0)
            for_end.masked_fill_(has_stopped & (current >= sentences), 0)
            scores[..., eos] += (self.weight * for_end).to(scores.dtype)
            charged = torch.where(last & ABBREVIATED > 0, STOP, charged.long())
            charged.masked_fill_(has_stopped | (current != sentences), 0)
            is_charged = (marks[stops] & charged[..., None] > 0) & (stops < scores.shape[2])
            for_stops = self.weight * amount.clamp_min(-caps[1])[..., None] * is_charged
            scores.index_add_(2, stops.clamp_max(scores.shape[2] - 1), for_stops.to(scores.dtype))

        return charge


def _punctuation(request: Request) -> tuple[int, int, float]:
    """The source's sentences, the kinds of stop to charge, and the penalty for ending at a comma."""
    text = request.text
    sentences = count_sentences(text, request.languages.source) + len(_SPACE_AS_STOP.findall(text))
    # A dot that ends no sentence, as in `Dr.` or `os.path`, is likely to be in the translation too.
    charged = STOP if len(_INNER_DOT.findall(text)) >= sentences else STOP | DOT
    if stops_at_comma(text, ","):
        return sentences, charged, _COMMA_PENALTY
    # A fragment may rightly end in a comma, as `Dear Ann:` may, if the model is sure of it.
    return sentences, charged, 0 if stops_at_comma(".", text) else _MAX_STOP_PENALTY


def _current_sentence(marks: Tensor) -> tuple[Tensor, Tensor]:
    """Which sentence each row is in, from 1, and the marks of its last token that is no closer."""
    is_kept = marks & CLOSER == 0
    marks = functional.pad(
        (marks * is_kept).gather(2, is_kept.int().argsort(dim=2, stable=True)), (1, 0)
    )
    before, mark, after = marks[..., :-2], marks[..., 1:-1], marks[..., 2:]
    is_full_stop = (mark & DOT > 0) & (before & ABBREVIATED == 0) & (after & CONTINUES == 0)
    return 1 + (is_full_stop | (mark & STOP > 0)).sum(2), marks[..., -1]
