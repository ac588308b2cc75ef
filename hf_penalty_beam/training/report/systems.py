"""The systems that `compare` runs: plain search, the stock cures, the paper's terms, and ours."""

from ...generation.profile.settings import BUILT_IN, OFF, Profile
from ...translation.translator import Translator

PLAIN, OURS = "plain", "ours"


def systems(translator: Translator) -> dict[str, Translator]:
    """The cures run in our search with the penalties off, which gives stock's lines sooner."""
    split = OFF.replace(split_sentences=True)

    def cure(profile: Profile = OFF, **generation: float) -> Translator:
        return translator.variant(profile, generation={**translator.generation, **generation})

    return {
        PLAIN: translator.variant(plain=True),
        "no_repeat_ngram_size=3": cure(no_repeat_ngram_size=3),
        "repetition_penalty=1.2": cure(repetition_penalty=1.2),
        "length_penalty=2": cure(length_penalty=2.0),
        "sentence splitting": cure(split),
        "splitting + length_penalty=2": cure(split, length_penalty=2.0),
        "published penalties": cure(BUILT_IN["paper"]),
        OURS: translator,
    }
