"""Which pairs a server offers, and how clients may spell them."""

import pytest

from hf_penalty_beam import PenaltyBeamError, Translator
from hf_penalty_beam.apps.serve.directions import ServedDirections, default_pair
from hf_penalty_beam.models.families.family import Languages


@pytest.fixture
def offer(folder_of):
    def offer(family, *languages, source=None, target=None, **options):
        source, target = default_pair(folder_of(family), Languages(source, target), languages)
        options |= {"source_lang": source, "target_lang": target}
        return ServedDirections(
            [Translator.from_pretrained(folder_of(family), **options)], languages
        )

    return offer


def pairs(directions):
    return {f"{one.code}>{target}" for one in directions.list_languages() for target in one.targets}


def test_a_model_needs_no_languages_if_it_lists_them(offer):
    assert pairs(offer("trained")) == {"en>zh"}
    assert {"en>de", "de>en", "zh>de"} < pairs(offer("nllb"))
    assert pairs(offer("nllb", "de", "zh")) == {"de>zh", "zh>de"}
    with pytest.raises(PenaltyBeamError, match="No model here translates from or into de"):
        offer("trained", "en", "de")


def test_a_language_model_offers_the_languages_that_are_named(offer):
    assert pairs(offer("llama", source="en", target="zh")) == {"en>zh", "zh>en"}
    assert len(pairs(offer("llama", "en", "de", "fr"))) == 6
    assert pairs(offer("llama", "en", "de", prompt="In German: ")) == {"en>de"}
    with pytest.raises(PenaltyBeamError, match="--languages"):
        offer("llama")


def test_spellings(offer):
    directions = offer("nllb", source="eng_Latn", target="zho_Hant")
    assert directions.list_languages()[1].name == "Traditional Chinese"
    for target in ("zt", "zh-TW", "zh_Hant"):
        assert directions.resolve("en-US", target) == (["en"], "zh-Hant")
    assert directions.resolve("en", "zh_CN") == (["en"], "zh")
    with pytest.raises(PenaltyBeamError, match="not supported"):
        directions.resolve("en", "tlh")
