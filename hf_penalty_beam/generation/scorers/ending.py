"""Scorers for decoder-only models: two merge all ways to end, and one keeps UTF-8 valid."""

import math
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import softplus

from ...models.runtime.top_k import log_sum_exp
from ..search.state import Beams, Charge
from .compiled import ScorerKernel
from .source import Source

_MAX_LOG_ODDS = 20.0


@dataclass(frozen=True)
class MergeEndTokens:
    """Moves the probability of every way to end onto the EOS token, so that other scorers see just one.

    With `at_line_breaks`, a line break ends the translation too, since what follows is a comment or a
    second attempt. A token such as `.\\n` gives its probability to `.`.
    """

    at_line_breaks: bool

    def bind(self, source: Source) -> Charge:
        table, eos = source.vocabulary.target, source.vocabulary.eos
        ends = dict.fromkeys([eos, *source.ends], eos)
        breaks = table.line_breaks if self.at_line_breaks else {}
        merge_targets = ends | {
            token: eos if stem is None else stem for token, stem in breaks.items()
        }
        slots = {target: slot for slot, target in enumerate(dict.fromkeys(merge_targets.values()))}
        merge_targets |= {target: target for target in slots}
        rows = [(token, slots[target], token in breaks) for token, target in merge_targets.items()]
        merges = source.ids.new_tensor(rows).T
        target_tokens = source.ids.new_tensor([*slots])
        tokens, target_slots, is_break = merges[0], merges[1], merges[2].bool()
        highest_token = max(merge_targets)
        tables = merges, len(rows), target_tokens, len(slots), len(ends)
        kernel = ScorerKernel("merge_ends", source, *tables)

        def charge(beams: Beams, scores: Tensor) -> None:
            if highest_token < scores.shape[2] and kernel(beams, scores):
                return
            model_scores = scores.index_select(2, tokens).float()
            # A line break before any text does not end the translation.
            is_leading_break = is_break & (
                table.byte_lengths(beams.tokens).sum(2, keepdim=True) == 0
            )
            merged = model_scores.masked_fill(is_leading_break, -math.inf)
            top = merged.amax(2, keepdim=True).nan_to_num_()
            sums = model_scores.new_zeros(*model_scores.shape[:2], len(slots))
            sums = sums.index_add_(2, target_slots, (merged - top).exp()).log() + top
            # `min_length` bans only the end tokens, so line breaks must not bring the end back.
            sums[..., 0].masked_fill_(model_scores[..., : len(ends)].amax(2).isneginf(), -math.inf)
            unmerged = model_scores.masked_fill(~is_leading_break, -math.inf)
            scores.index_copy_(2, tokens, unmerged.to(scores.dtype))
            scores.index_copy_(2, target_tokens, sums.to(scores.dtype))

        return charge


class EndAfterMergedBreak:
    """Where `MergeEndTokens` turned `.\\n` into `.`, gives the break's probability to the end, a step later.

    The model has read only `.`, and so goes on as if it had chosen to stay on the line.
    """

    def bind(self, source: Source) -> Charge:
        eos, stems_of = source.vocabulary.eos, source.vocabulary.target.whole_stems
        tokens, stems = source.ids.new_tensor([[*stems_of], [*stems_of.values()]])

        def charge(beams: Beams, scores: Tensor) -> None:
            if (earlier := beams.carried.get(self)) is not None:
                is_last = stems == beams.tokens[..., -1:]
                if not scores.is_cpu or is_last.any():
                    odds = earlier.nan_to_num(-math.inf).masked_fill(~is_last, -math.inf)
                    odds, end = odds.logsumexp(2).clamp_max(_MAX_LOG_ODDS), scores[..., eos]
                    merged = end.logaddexp(log_sum_exp(scores.float()) + odds)
                    end.copy_(merged.where(end.isfinite(), end))  # `min_length` may ban the end.
                    if not beams.renormalized:
                        scores -= softplus(odds)[..., None]
            beams.carried[self] = scores.index_select(2, tokens) - scores.index_select(2, stems)

        return charge


class ValidUtf8:
    """Bans the byte tokens that would leave a character unfinished, or continue one that was not begun."""

    def bind(self, source: Source) -> Charge:
        fragments = source.vocabulary.target.fragments.to(source.ids.device)
        count, known = len(fragments.continuations), fragments.missing_after.shape[1]
        tables = fragments.continuations, fragments.may_follow, count, fragments.missing_after
        kernel = ScorerKernel("keep_characters_whole", source, *tables, known)

        def charge(beams: Beams, scores: Tensor) -> None:
            if known <= scores.shape[2] and kernel(beams, scores):
                return
            missing_bytes = fragments.missing_bytes(beams.tokens)
            kept = scores.index_select(2, fragments.continuations)
            scores.masked_fill_(missing_bytes[..., None] > 0, -math.inf)
            kept.masked_fill_(~fragments.may_follow[missing_bytes], -math.inf)
            scores.index_copy_(2, fragments.continuations, kept)

        return charge
