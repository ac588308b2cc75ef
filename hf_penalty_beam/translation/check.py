"""Compute a translation's flags, which say what looks wrong in it."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..generation.glossary.enforcer import GlossaryEnforcer
from ..generation.scorers.prior import LengthPrior, likely_language
from ..generation.scorers.request import Request
from ..generation.search.hypothesis import Hypothesis
from ..models.families.family import Languages
from ..text.checks.faults import faults, output_faults
from ..text.measures import byte_length, log_ratio
from ..text.message import Message
from ..text.segmenting.segmenter import Segmenter
from ..text.segmenting.sentences import sentence_starts
from .nbest import NBest

# Distances from the expected length, in units of the prior's spread.
_SHORT_SPREADS, _LONG_SPREADS = 2, 3.5
# The worst flags say that the output is no translation, the next that it lacks required text.
_WORST_FLAGS = {"untranslated", "language", "commentary"}, {"placeholders", "numbers", "terms"}


def hypothesis_flags(
    request: Request, hypothesis: Hypothesis, repairs: Sequence[str], terms: GlossaryEnforcer | None
) -> tuple[str, ...]:
    """The flags of one segment. They make us prefer another hypothesis, or search again."""
    output = hypothesis.output
    flags = [*repairs, *output_faults(request.text, output, *request.languages)]
    if hypothesis.is_truncated:
        flags.append("cut")
    if not output:
        flags.append("untranslated")
    if terms and terms.is_violated(request, output):
        flags.append("terms")
    return tuple(dict.fromkeys(flags))


def severity(hypothesis: Hypothesis) -> tuple[int, ...]:
    """A key that sorts the hypothesis with the mildest flags first."""
    return *(len(kind.intersection(hypothesis.flags)) for kind in _WORST_FLAGS), len(
        hypothesis.flags
    )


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
        if not is_translated and self.segmenter.hides_all_words(line.source):
            flags.append("hidden")
        # The whole message's length would hide a single sentence that is far too long.
        overlong = (self._is_overlong(request.text, best.output) for request, best in segments)
        if was_split and "looped" not in flags and any(overlong):
            flags.append("invented")
        return tuple(dict.fromkeys(flags))

    def _flags_of_parts(self, line: NBest) -> Iterator[str]:
        yield from (flag for best in line.best for flag in best.flags)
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
        flags = faults(source, text, *self.languages, self.keep, known_sound)
        flags += self.terms.faults(source, text) if self.terms else []
        if text == source.text or not (prior := self._prior(source.text)):
            return flags
        length = byte_length(source.text)
        ratio = log_ratio(byte_length(text), length)
        shortfall = 0 if was_split else prior.mean - ratio
        found = {
            "short": ratio < prior.floor(length, _SHORT_SPREADS),
            "dropped": shortfall > 0 and self._lacks_a_sentence(source.text, text, shortfall),
            "invented": "looped" not in flags and self._is_overlong(source.text, text),
        }
        return flags + [flag for flag, is_present in found.items() if is_present]

    def _prior(self, source: str) -> LengthPrior | None:
        """If the source language is unknown, guess it from the script, which suffices for length."""
        if self.prior or self.languages.source or not self.languages.target:
            return self.prior
        return LengthPrior.for_languages(likely_language(source), self.languages.target)

    def _is_overlong(self, source: str, text: str) -> bool:
        if not (prior := self._prior(source)):
            return False
        # The translation of one word may take a few words, but not a whole sentence.
        leeway = prior.mean - prior.floor(max(byte_length(source), 12), _LONG_SPREADS)
        return log_ratio(byte_length(text), byte_length(source)) > prior.mean + leeway

    def _lacks_a_sentence(self, source: str, text: str, shortfall: float) -> bool:
        """Whether `text` has fewer sentences than `source`, and is too short to have merged them."""
        starts = sentence_starts(source, self.languages.source)
        if len(starts) == 1 or len(sentence_starts(text, self.languages.target)) >= len(starts):
            return False
        lengths = [byte_length(source[a:b]) for a, b in pairwise([*starts, len(source)])]
        return shortfall > log_ratio(sum(lengths), sum(lengths) - min(lengths)) / 4
