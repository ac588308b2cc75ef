"""Where a language model's translation ends, and that its characters are whole."""

import math
from dataclasses import dataclass

from torch import Tensor

from ..search.state import Beams, Charge
from .compiled import for_kernels
from .source import Source


@dataclass(frozen=True)
class OneEnd:
    """Gives the end token the probability of all the ways to end, so that scorers need know no other.

    With `at_line_breaks`, a line break is one: what follows it is a note, or a second try. A token
    such as `.\\n` gives its probability to `.`.
    """

    at_line_breaks: bool

    def bind(self, source: Source) -> Charge:
        table, eos = source.vocabulary.target, source.vocabulary.eos
        ends = dict.fromkeys([eos, *source.ends], eos)
        breaks = table.line_breaks if self.at_line_breaks else {}
        heirs = ends | {token: eos if stem is None else stem for token, stem in breaks.items()}
        places = {heir: place for place, heir in enumerate(dict.fromkeys(heirs.values()))}
        heirs |= {heir: heir for heir in places}
        rows = [(token, places[heir], token in breaks) for token, heir in heirs.items()]
        moves, heir_tokens = (
            source.ids.new_tensor(rows).T.contiguous(),
            source.ids.new_tensor([*places]),
        )
        tokens, heir_places, is_break = moves[0], moves[1], moves[2].bool()
        last = max(heirs)

        def charge(beams: Beams, scores: Tensor) -> None:
            if last < scores.shape[2] and (step := for_kernels(source, beams, scores)):
                return step.merge_ends(moves, heir_tokens, len(ends))
            own = scores.index_select(2, tokens).float()
            # Line breaks before the translation end nothing.
            stays = is_break & (table.widths(beams.tokens).sum(2, keepdim=True) == 0)
            given = own.masked_fill(stays, -math.inf)
            top = given.amax(2, keepdim=True).nan_to_num_()
            sums = own.new_zeros(*own.shape[:2], len(places))
            sums = sums.index_add_(2, heir_places, (given - top).exp()).log() + top
            # A least length rules out the end tokens alone.
            sums[..., 0].masked_fill_(own[..., : len(ends)].amax(2).isneginf(), -math.inf)
            scores.index_copy_(2, tokens, own.masked_fill(~stays, -math.inf).to(scores.dtype))
            scores.index_copy_(2, heir_tokens, sums.to(scores.dtype))

        return charge


class WholeCharacters:
    """Rules out the tokens that would leave a character unfinished, or finish one that was not begun."""

    def bind(self, source: Source) -> Charge:
        fragments = source.vocabulary.target.fragments.to(source.ids.device)

        def charge(beams: Beams, scores: Tensor) -> None:
            is_known = fragments.lacking_after.shape[1] <= scores.shape[2]
            if is_known and (step := for_kernels(source, beams, scores)):
                return step.keep_characters_whole(*fragments)
            lacking = fragments.lacking(beams.tokens)
            kept = scores.index_select(2, fragments.continuing)
            scores.masked_fill_(lacking[..., None] > 0, -math.inf)
            kept.masked_fill_(~fragments.may_follow[lacking], -math.inf)
            scores.index_copy_(2, fragments.continuing, kept)

        return charge
