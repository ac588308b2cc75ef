"""Choose the languages to load a model for, when it has several and the user has named none."""

from collections.abc import Sequence

from ...generation.profile.settings import Profile, stored_profile
from ...models.families import family_of
from ...models.families.family import Languages
from ...models.loading import load_model, load_tokenizer, origin_of
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.languages import best_match
from .directions import code_of


def first_pair(name: Location, asked: Languages, languages: Sequence[str] = ()) -> Languages:
    """A pair to load a model for: what is `asked`, then its own, then the first that it offers."""
    tokenizer = load_tokenizer(name)
    known = (stored_profile(name, **origin_of(tokenizer)) or Profile()).languages
    if all(asked.or_else(known).or_else(family_of(tokenizer).languages())):
        return asked
    model = load_model(name, "cpu", "auto")  # Its weights are mapped, and never read.
    family = family_of(tokenizer, model)
    source, target = asked.or_else(known).or_else(family.languages())
    sources, targets = family.choices(model, known)

    def first(offered: Sequence[str] | None, other: str | None, side: str) -> str:
        for name in (*languages, *(["en", *offered] if offered else ())):
            if (not offered or best_match(name, offered)) and not (
                other and code_of(name) == code_of(other)
            ):
                return name
        raise PenaltyBeamError(
            f"This model does not list its {side} languages. Name them, as in --languages en,de."
        )

    source = source or first(sources or (None if languages else targets), target, "source")
    return Languages(source, target or first(targets, source, "target"))
