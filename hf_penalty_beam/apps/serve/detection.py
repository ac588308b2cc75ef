"""Detect a text's language, for `/detect` and for the source language `auto`."""

from collections import defaultdict
from collections.abc import Sequence

from ...text.checks.wording import language_identifier, language_probabilities
from ...utils.languages import parse_language
from .protocol import DetectedLanguage

_MAX_CHARACTERS = 2_000  # More text would take longer, and be no more accurate.
# A few words could be in many languages, so the served ones get these prior odds against the rest.
_DEFAULT_ODDS, _SERVED_ODDS = 50, 5
_MIN_PROBABILITY = 0.02  # A preferred language below this probability is ruled out.
_NO_LANGUAGE = "zxx"  # Code, numbers and the like.


def _without_script(label: str) -> str:
    parsed = parse_language(label)
    return parsed.code if parsed else label


class LanguageDetector:
    def __init__(self, served: Sequence[str]) -> None:
        """Most text is expected in the first of the `served` languages."""
        # The identifier knows no scripts, so the shortest code stands for a language: zh, and not zh-Hant.
        served_codes = {
            _without_script(code): code for code in sorted(served, key=len, reverse=True)
        }
        self._default = served_codes[_without_script(served[0])] = served[0]
        self._codes = {
            label: served_codes.get(_without_script(label), label)
            for label in language_identifier().labels
        }
        self._odds = dict.fromkeys(served, _SERVED_ODDS) | {self._default: _DEFAULT_ODDS}

    def __call__(self, text: str, preferred: Sequence[str] = ()) -> DetectedLanguage:
        """The likeliest of the `preferred` languages, unless the text is clearly in another."""
        weights = defaultdict[str, float](float)
        for label, probability in language_probabilities(text[:_MAX_CHARACTERS]).items():
            code = self._default if label == _NO_LANGUAGE else self._codes[label]
            weights[code] += probability * (1 if label == _NO_LANGUAGE else self._odds.get(code, 1))
        total = sum(weights.values())
        possible = [code for code in preferred if weights[code] >= _MIN_PROBABILITY * total]
        # The only source language cannot be ruled out if the identifier does not know it.
        if len(preferred) == 1 and preferred[0] not in self._codes.values():
            possible = list(preferred)
        best = max(possible or weights, key=weights.__getitem__)
        return DetectedLanguage(language=best, confidence=round(100 * weights[best] / total))
