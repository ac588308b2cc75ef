"""Which translator answers for which pair of languages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from babel import Locale

from ...models.families import choices_of
from ...translation.translator import Translator
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.languages import ask_for, best_match, is_written_as, parse_language
from .protocol import Language

_OLD_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's own.
_MOST_VARIANTS = 32  # Some hold a copy of the tokenizer.
_SHOWN = 12  # Languages in an error.


@dataclass(eq=False)
class Direction:
    """A model and a pair of languages, as that model spells them."""

    base: Translator
    languages: tuple[str, str]
    adapt: Callable[[Translator], Translator] | None = None  # For one document.

    @cached_property
    def translator(self) -> Translator:
        """For the scheduler's thread: any other would wait here until the model is idle."""
        source, target = self.languages
        own = self.base.variant(source_lang=source, target_lang=target)
        return self.adapt(own) if self.adapt else own


class Directions:
    """Where several models have a pair, the first answers. Languages go by the codes that clients see."""

    def __init__(self, translators: Sequence[Translator], languages: Sequence[str] = ()) -> None:
        """With `languages`, a model offers only pairs of those, besides the one that it was loaded for."""
        self.get = lru_cache(_MOST_VARIANTS)(self._get)
        # By source and by target: a translator, and the pair as its model spells it.
        self._pairs: dict[str, dict[str, tuple[Translator, tuple[str, str]]]] = {}
        self.own = [tuple(map(code_of, _own_pair(translator))) for translator in translators]
        for translator in translators:
            for pair in _pairs_of(translator, languages):
                source, target = map(code_of, pair)
                self._pairs.setdefault(source, {}).setdefault(target, (translator, pair))
        targets = (target for some in self._pairs.values() for target in some)
        self.codes = list(dict.fromkeys([*self.own[0], *self._pairs, *targets]))
        for language in languages:
            if code_of(language) not in self.codes:
                raise PenaltyBeamError(f"No model here translates from or into {language}.")

    def listed(self) -> list[Language]:
        return [
            Language(code=code, name=name_of(code), targets=list(self._pairs.get(code, ())))
            for code in self.codes
        ]

    def resolve(self, source: str, target: str) -> tuple[list[str], str]:
        """The codes of a pair as a client spells it. For `auto`, every source that has the target."""
        sources = list(self._pairs) if source == "auto" else [_match(source, self._pairs)]
        wanted = _match(target, self.codes)
        if usable := [one for one in sources if wanted in self._pairs.get(one, ())]:
            return usable, wanted
        start = sources[0] or self.own[0][0]
        known = [f"{start} to {one}" for one in self._pairs[start]]
        is_all = len(known) <= _SHOWN and len(self._pairs) == 1
        raise PenaltyBeamError(
            f"{source} to {target} is not supported. This server translates "
            f"{', '.join(known[:_SHOWN])}{'' if is_all else ', and the others at /languages'}."
        )

    def _get(self, source: str, target: str) -> Direction:
        return Direction(*self._pairs[source][target])


def _own_pair(translator: Translator) -> tuple[str, str]:
    for name, side in zip(translator.languages, ("source", "target"), strict=True):
        if not parse_language(name):
            raise PenaltyBeamError(f"Clients must be told the {side} language. {ask_for(side)}.")
    return str(translator.languages[0]), str(translator.languages[1])


def _pairs_of(translator: Translator, languages: Sequence[str]) -> list[tuple[str, str]]:
    """Its own comes first. Where any language may be asked of it, only named ones are offered."""
    own, known = _own_pair(translator), translator.profile.languages
    sources, targets = choices_of(translator.model, translator.tokenizer, known)
    named, wanted = [*own, *languages], set(map(code_of, languages))

    def offered(first: str, names: Sequence[str]) -> list[str]:
        known = filter(parse_language, names)
        return [first, *(name for name in known if not wanted or code_of(name) in wanted)]

    # A model that lists its targets, and is told no source, reads those too.
    sources = offered(own[0], sources or [*named, *(targets or ())])
    targets = offered(own[1], targets or named)
    if not any(_can_ask_for(translator, target) for target in targets[1:]):
        targets = targets[:1]
    pairs = product(sources, targets)
    return [own, *(pair for pair in pairs if code_of(pair[0]) != code_of(pair[1]))]


def _can_ask_for(translator: Translator, target: str) -> bool:
    """A model with a fixed prompt writes one language, whatever others it knows."""
    try:
        return code_of(translator.variant(target_lang=target).languages[1]) != code_of(
            translator.languages[1]
        )
    except PenaltyBeamError:
        return False


@cache
def code_of(name: str | None) -> str:
    """As clients know it: with a script only where that is not the language's usual one."""
    parsed = parse_language(name)
    if parsed is None:
        raise PenaltyBeamError(f"{name!r} is no language that we know.")
    return (
        parsed.code if parsed == parse_language(parsed.code) else f"{parsed.code}-{parsed.script}"
    )


def name_of(code: str) -> str:
    names, (language, _, script) = Locale("en").languages, code.partition("-")
    plain = names.get(language, language)
    return names.get(code.replace("-", "_")) or (f"{plain} ({script})" if script else plain)


def _match(asked: str, codes: Iterable[str]) -> str:
    """The code that is meant, or an empty string."""
    asked = _OLD_CODES.get(asked, asked)
    code = best_match(asked, codes)
    return code if code and is_written_as(asked, code) else ""
