"""Compute a translation's flags, which say what looks wrong in it."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Hypothesis
from ..models.families.family import Languages
from ..text.checks.faults import faults, output_faults, trailing_faults
from ..text.checks.length import Lengths
from ..text.length_prior import LengthPrior
from ..text.message import Message
from ..text.segmenting.segmenter import Segmenter
from ..text.translation import Translation
from .nbest import NBest

# The worst flags say that the output is no translation, the next that it lacks required text.
_WORST_FLAGS = (
    {"untranslated", "language", "commentary", "empty", "refused"},
    {"placeholders", "numbers", "terms"},
)
_MALFORMED = {"placeholders", "cut", "empty", "refused"}


def hypothesis_flags(
    request: Request, hypothesis: Hypothesis, repairs: Sequence[str], terms: GlossaryEnforcer | None
) -> tuple[str, ...]:
    """The flags of one segment. They make us prefer another hypothesis, or search again."""
    output = hypothesis.output
    flags = [*repairs, *output_faults(request.text, output, *request.languages)]
    flags += hypothesis.search_flags
    if hypothesis.is_truncated:
        flags.append("cut")
    if not output:
        flags.append("untranslated")
    if terms and terms.is_violated(request, output):
        flags.append("terms")
    return tuple(dict.fromkeys(flags))


def severity(hypothesis: Hypothesis) -> tuple[int, ...]:
    """A key that sorts the hypothesis with the mildest flags first."""
    counts = (len(kind.intersection(hypothesis.flags)) for kind in _WORST_FLAGS)
    return *counts, len(hypothesis.flags)


def well_formed(ranked: Sequence[Hypothesis]) -> list[Hypothesis]:
    """The first hypothesis, and the runners-up that are whole. Those may have other flags."""
    whole = (one for one in ranked[1:] if one.output and _MALFORMED.isdisjoint(one.flags))
    return [*ranked[:1], *whole]


@dataclass(frozen=True)
class FlagChecker:
    """Computes the flags of a whole message, whether its translation is from the search or from a memory."""

    languages: Languages
    prior: LengthPrior | None
    segmenter: Segmenter
    keep: Sequence[str]
    terms: GlossaryEnforcer | None

    def __call__(self, line: NBest) -> tuple[str, ...]:
        was_split = len(line.hypothesis_lists) + len(line.exact) > 1
        segments = list(zip(line.requests, line.best, strict=False))
        # A message of one plain segment has had its prose checked already.
        known_sound = [(request.text, best.output) for request, best in segments if not best.flags]
        flags = self.text_flags(line.source, line.text(), was_split, known_sound)
        flags += self._flags_of_parts(line)
        is_translated = line.hypothesis_lists or line.exact
        if not is_translated and self.segmenter.scanner.hides_all_words(line.source):
            flags.append("hidden")
        if not line.exact and self.segmenter.scanner.keeps_possible_code(line.source):
            flags.append("code")
        # The whole message's length would hide a single sentence that is far too long.
        lengths = (
            Lengths(one.text, best.output, *self.languages, self.prior) for one, best in segments
        )
        if was_split and "looped" not in flags and any(map(Lengths.is_overlong, lengths)):
            flags.append("invented")
        return tuple(dict.fromkeys(flags))

    def result(self, line: NBest, alternatives: int) -> Translation:
        """The line's translation with its flags, and with up to so many `alternatives`."""
        flags = self(line)
        if not alternatives:
            return line.translation(flags)
        others = [one.alternative(self(one)) for one in line.choices(alternatives)[1:]]
        others.sort(key=lambda one: len(set(one.flags).difference(flags)))
        return line.translation(flags, [line.alternative(flags), *others])

    def _flags_of_parts(self, line: NBest) -> Iterator[str]:
        yield from (flag for best in line.best for flag in best.flags)
        for request, best in zip(line.requests, line.best, strict=False):  # A stored line has none.
            yield from trailing_faults(request.text, best.output)
        yield from ("disputed" for match in line.exact if match.is_disputed)
        yield from (flag for branch in line.inner for flag in self._flags_of_parts(branch))

    def text_flags(
        self,
        source: Message,
        text: str,
        was_split: bool = False,
        known_sound: Container[tuple[str, str]] = (),
    ) -> list[str]:
        """The flags that the two texts alone show. A source that `was_split` dropped no sentence."""
        flags = faults(source, text, *self.languages, self.keep, self.prior, was_split, known_sound)
        return flags + (self.terms.faults(source, text) if self.terms else [])
