"""Tell a text's language, with py3langid."""

from collections import defaultdict
from collections.abc import Sequence

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ...utils.languages import parse_language
from .protocol import Detected

_READ = 2_000  # Characters. More would take longer, and tell no more.
# A few words could be in many languages, so the server's own start with these odds against the rest.
_USUAL, _SERVED = 50, 5
_RULED_OUT = 0.02  # A language with less of a chance is not the text's.
_NO_LANGUAGE = "zxx"  # Code, numbers and the like.


def _without_script(name: str) -> str:
    parsed = parse_language(name)
    return parsed.code if parsed else name


class Detector:
    def __init__(self, served: Sequence[str]) -> None:
        """Most text is expected in the first of the `served` languages."""
        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        # It knows no scripts, so the shortest code stands for a language: zh, and not zh-Hant.
        ours = {_without_script(code): code for code in sorted(served, key=len, reverse=True)}
        self._usual = ours[_without_script(served[0])] = served[0]
        self._codes = {n: ours.get(_without_script(n), n) for n in self._identifier.labels}
        self._odds = dict.fromkeys(served, _SERVED) | {self._usual: _USUAL}

    def __call__(self, text: str, preferred: Sequence[str] = ()) -> Detected:
        """The likeliest of the `preferred` languages, unless the text is clearly in another."""
        chances = defaultdict[str, float](float)
        for name, chance in self._identifier.rank(text[:_READ]):
            code = self._usual if name == _NO_LANGUAGE else self._codes[name]
            chances[code] += chance * (1 if name == _NO_LANGUAGE else self._odds.get(code, 1))
        total = sum(chances.values())
        possible = [code for code in preferred if chances[code] >= _RULED_OUT * total]
        # A lone source that the library has never seen cannot be ruled out.
        if len(preferred) == 1 and preferred[0] not in self._codes.values():
            possible = list(preferred)
        best = max(possible or chances, key=chances.__getitem__)
        return Detected(language=best, confidence=round(100 * chances[best] / total))
