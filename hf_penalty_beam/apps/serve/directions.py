"""The translation directions that a server offers, and the translator for each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from babel import Locale

from ...generation.profile.settings import Profile, stored_profile
from ...models.families import family_of
from ...models.families.family import Languages, SupportedLanguages
from ...models.loading import hub_arguments_of, load_model, load_tokenizer
from ...translation.translator import Translator
from ...utils.cached import cached_property
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import (
    best_language_match,
    how_to_set_language,
    matches_script_and_region,
    parse_language,
)
from .protocol import ListedLanguage

_LIBRETRANSLATE_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # Not in BCP 47.
_MAX_CACHED = 32  # Limited, since a direction's translator may hold a copy of the tokenizer.
_MAX_LISTED = 12  # How many directions an error message lists.


@dataclass(eq=False)
class ServedDirection:
    """A model and a pair of languages, as that model spells them."""

    base: Translator
    languages: tuple[str, str]
    adapt: Callable[[Translator], Translator] | None = None  # Adds one document's memory.

    @cached_property
    def translator(self) -> Translator:
        """Use this only on the scheduler's thread: any other would block until the model is idle."""
        source, target = self.languages
        variant = self.base.variant(source_lang=source, target_lang=target)
        return self.adapt(variant) if self.adapt else variant


class ServedDirections:
    """The directions of all models, by the language codes that clients see.

    Where several models offer a direction, the first of them serves it.
    """

    def __init__(self, translators: Sequence[Translator], languages: Sequence[str] = ()) -> None:
        """With `languages`, a model offers only pairs of those, besides the one that it was loaded for."""
        self.get = lru_cache(_MAX_CACHED)(self._get)
        # By source and by target: a translator, and the pair as its model spells it.
        self._pairs: dict[str, dict[str, tuple[Translator, tuple[str, str]]]] = {}
        self.default_pairs = [
            tuple(map(client_code, _translator_pair(translator))) for translator in translators
        ]
        for translator in translators:
            for pair in _offered_pairs(translator, languages):
                source, target = map(client_code, pair)
                self._pairs.setdefault(source, {}).setdefault(target, (translator, pair))
        targets = (target for by_target in self._pairs.values() for target in by_target)
        self.codes = list(dict.fromkeys([*self.default_pairs[0], *self._pairs, *targets]))
        for language in languages:
            if client_code(language) not in self.codes:
                raise PenaltyBeamError(f"No model here translates from or into {language}.")

    def list_languages(self) -> list[ListedLanguage]:
        return [
            ListedLanguage(
                code=code, name=language_name(code), targets=list(self._pairs.get(code, ()))
            )
            for code in self.codes
        ]

    def resolve(self, source: str, target: str) -> tuple[list[str], str]:
        """The served codes for a client's languages. `auto` gives every source that has the target."""
        sources = list(self._pairs) if source == "auto" else [_matching_code(source, self._pairs)]
        wanted = _matching_code(target, self.codes)
        if usable := [code for code in sources if wanted in self._pairs.get(code, ())]:
            return usable, wanted
        shown_source = sources[0] or self.default_pairs[0][0]
        known = [f"{shown_source} to {code}" for code in self._pairs[shown_source]]
        lists_all = len(known) <= _MAX_LISTED and len(self._pairs) == 1
        raise PenaltyBeamError(
            f"{source} to {target} is not supported. This server translates "
            f"{', '.join(known[:_MAX_LISTED])}{'' if lists_all else ', and the others at /languages'}."
        )

    def _get(self, source: str, target: str) -> ServedDirection:
        return ServedDirection(*self._pairs[source][target])


def _translator_pair(translator: Translator) -> tuple[str, str]:
    for name, side in zip(translator.languages, ("source", "target"), strict=True):
        if not parse_language(name):
            raise PenaltyBeamError(
                f"Clients must be told the {side} language. {how_to_set_language(side)}."
            )
    return str(translator.languages[0]), str(translator.languages[1])


def _offered_pairs(translator: Translator, languages: Sequence[str]) -> list[tuple[str, str]]:
    """A translator's pairs, its default first. A model that lists no languages offers the named ones."""
    default, (sources, targets) = _translator_pair(translator), translator.supported_languages
    named, wanted = [*default, *languages], set(map(client_code, languages))

    def offered(first: str, names: Sequence[str]) -> list[str]:
        known = filter(parse_language, names)
        return [first, *(name for name in known if not wanted or client_code(name) in wanted)]

    # A model that lists only target languages is assumed to read those too.
    sources = offered(default[0], sources or [*named, *(targets or ())])
    targets = offered(default[1], targets or named)
    if not any(_can_switch_target(translator, target) for target in targets[1:]):
        targets = targets[:1]
    pairs = product(sources, targets)
    return [default, *(pair for pair in pairs if client_code(pair[0]) != client_code(pair[1]))]


def _can_switch_target(translator: Translator, target: str) -> bool:
    """False for a model with a fixed prompt, which writes one language whatever others it knows."""
    try:
        _, switched = translator.variant(target_lang=target).languages
        return client_code(switched) != client_code(translator.languages[1])
    except PenaltyBeamError:
        return False


@cache
def client_code(name: str | None) -> str:
    """The code that clients see, with a script only if that is not the language's usual one."""
    parsed = parse_language(name)
    if parsed is None:
        raise PenaltyBeamError(f"{name!r} is no language that we know.")
    return (
        parsed.code if parsed == parse_language(parsed.code) else f"{parsed.code}-{parsed.script}"
    )


def language_name(code: str) -> str:
    names, (language, _, script) = Locale("en").languages, code.partition("-")
    plain = names.get(language, language)
    return names.get(code.replace("-", "_")) or (f"{plain} ({script})" if script else plain)


def _matching_code(asked: str, codes: Iterable[str]) -> str:
    """The served code that matches a client's spelling, or an empty string."""
    asked = _LIBRETRANSLATE_CODES.get(asked, asked)
    code = best_language_match(asked, codes)
    return code if code and matches_script_and_region(asked, code) else ""


def default_pair(name: StrPath, asked: Languages, languages: Sequence[str] = ()) -> Languages:
    """The languages to load a model with: those `asked`, else its own, else the first that it offers."""
    tokenizer = load_tokenizer(name)
    known = (stored_profile(name, **hub_arguments_of(tokenizer)) or Profile()).languages
    if all(asked.or_else(known).or_else(family_of(tokenizer).languages())):
        return asked
    model = load_model(name, "cpu", "auto")  # Cheap: the weights are memory-mapped, and not read.
    family = family_of(tokenizer, model)
    given = asked.or_else(known).or_else(family.languages())
    return first_pair(given, family.supported_languages(model, known), languages)


def first_pair(
    given: Languages, supported: SupportedLanguages, languages: Sequence[str]
) -> Languages:
    """Fill the gaps in `given` with the first of `languages`, or else of those that are supported."""
    (source, target), (sources, targets) = given, supported

    def first(offered: Sequence[str] | None, other: str | None, side: str) -> str:
        for name in (*languages, *(["en", *offered] if offered else ())):
            if (not offered or best_language_match(name, offered)) and not (
                other and client_code(name) == client_code(other)
            ):
                return name
        raise PenaltyBeamError(
            f"This model does not list its {side} languages. Name them, as in --languages en,de."
        )

    source = source or first(sources or (None if languages else targets), target, "source")
    return Languages(source, target or first(targets, source, "target"))
