"""The source-aware duplicate penalty."""

from typing import Literal

from ...utils.deferred import Tensor, functional, torch
from ...utils.settings import Weight, settings
from ..search.state import Beams, Charge
from .source import Source

_CONTEXT = 8  # A repeat is measured over this many tokens at most.
_MAX_OCCURRENCES = 8
_NEAR = 50.0  # In letters. A loop comes round soon, while a name may rightly return after a clause.
_SPARE_DIGITS = 8  # "A million" may become 1000000.


@settings
class SourceAwareDuplicates:
    """The default duplicate penalty, which allows the repeats that the source has too.

    A token that extends a repeat gets `-weight · max(0, w - max(free, allowance · s)) · a`.

    `w` is the repeat's length in letters. A Han character or a Hangul syllable counts as two, and a space
    or a combining mark as none. `s` is the length of the longest span that the source repeats as often,
    times the expected length ratio. `a`, from 0 to 1, is how much the decoder now attends where it did at
    the earlier occurrence. A logits processor sees no attention, and uses `min(1, 50 / distance)`, with the
    letters since that occurrence. Digits are free until the output has eight more than the source. Costs
    O(tokens) for a row.

    Args:
        weight (`float`, *optional*, defaults to `1.1`): The penalty for each letter of excess repeat.
        free (`float`, *optional*, defaults to `6.0`): Repeats of up to this many letters are never penalised.
        allowance (`float`, *optional*, defaults to `1.0`): The factor on the source's own repeats.
        form (`str`, *optional*, defaults to `"source-aware"`): Names this formula in a saved profile.
    """

    weight: Weight = 1.1
    free: Weight = 6.0
    allowance: Weight = 1.0
    form: Literal["source-aware"] = "source-aware"

    def bind(self, source: Source) -> Charge:
        """Prepare the penalty for one batch.

        Args:
            source (`Source`): The batch's sources.

        Returns:
            A function `charge(beams, scores)`, which changes the next tokens' scores in place.
        """
        from .compiled import ScorerKernel

        table = source.vocabulary.target
        rows = (part.tolist() for part in (source.ids, source.widths, source.is_text))
        longest = source.widths.new_tensor(list(map(_longest_repeats, *rows)))
        allowed = longest * source.expected_ratio[:, None] * self.allowance
        source_digits = source.vocabulary.source.digits(source.ids) * source.is_text
        digit_budget = source_digits.sum(1) + _SPARE_DIGITS
        tables = allowed, digit_budget, table.host_letters
        constants = _MAX_OCCURRENCES, _CONTEXT, self.weight, self.free, _NEAR
        kernel = ScorerKernel("charge_repeats", source, *tables, *constants)

        def charge(beams: Beams, scores: Tensor) -> None:
            tokens, attention = beams.tokens, beams.attention
            # For each output token, the source position that got the most attention.
            focus = beams.carried[charge] if charge in beams.carried else torch.zeros_like(tokens)
            next_focus = tokens.new_empty(*tokens.shape[:2], tokens.shape[2] + 1)
            if focus.shape == tokens.shape and kernel(beams, scores, attention, focus, next_focus):
                if attention is not None:
                    beams.carried[charge] = next_focus
                return

            if attention is not None:
                peak, position = attention.max(2, keepdim=True)
                beams.carried[charge] = torch.cat([focus, position], 2)
            digits = table.digits(tokens)
            within_budget = digits.sum(2, keepdim=True) < digit_budget[beams.sentences, None, None]
            letters = table.letters(tokens)
            letters_per_byte = letters.sum(2) / table.byte_lengths(tokens).sum(2).clamp_min(1)
            letters.masked_fill_((digits > 0) & within_budget, 0)

            # For each earlier token: how far the text before it matches the text just written.
            before = functional.pad(tokens, (_CONTEXT, 0), value=-1).unfold(2, _CONTEXT, 1).flip(3)
            matches = (before[:, :, :-1] == before[:, :, -1:]).cumprod(3, dtype=letters.dtype)
            recent = functional.pad(letters, (_CONTEXT, 0))[..., -_CONTEXT:].flip(2)
            matched = (matches * recent[:, :, None]).sum(3) + letters
            repeat = matched * matches[..., 0] * (letters > 0)

            occurrences = (repeat > self.free).sum(2).clamp_(1, _MAX_OCCURRENCES) - 1
            limit = allowed[beams.sentences].gather(1, occurrences) * letters_per_byte
            excess = (repeat - limit.clamp_min(self.free)[..., None]).clamp_min_(0)
            if attention is not None:
                excess *= attention.gather(2, focus) / peak
            else:
                excess *= _NEAR / letters.flip(2).cumsum(2).flip(2).clamp_min(_NEAR)
            # A token that extends several repeats gets the largest penalty.
            penalised = scores.gather(2, tokens) - self.weight * excess
            scores.scatter_reduce_(2, tokens, penalised.to(scores.dtype), "amin")

        return charge


def _longest_repeats(ids: list[int], token_bytes: list[float], is_text: list[bool]) -> list[float]:
    """Entry `k` is the length in bytes of the longest span that occurs `k + 2` times."""
    longest, positions = [0.0] * _MAX_OCCURRENCES, dict[int, list[int]]()
    # For each earlier position: the bytes of the longest span that ends both there and here.
    matches: dict[int, float] = {}
    for position, token in enumerate(ids):
        earlier = positions.setdefault(token, [])
        matches = {at: matches.get(at - 1, 0) + token_bytes[position] for at in earlier}
        for rank, length in enumerate(sorted(matches.values(), reverse=True)[:_MAX_OCCURRENCES]):
            longest[rank] = max(longest[rank], length)
        if is_text[position]:
            earlier.append(position)
    return longest
