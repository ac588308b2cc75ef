"""Options for one call: languages, scorers and a rescorer."""

import math

import pytest
import toy

from hf_penalty_beam import Memory, PenaltyBeamError, Profile, Translator, pipeline

SHORT = {"max_length": 12}


@pytest.mark.parametrize(
    ("family", "first", "second"),
    [("nllb", "zh", "de"), ("t5", "de", "fr"), ("opus", "zh", "zh-TW")],
)
def test_a_calls_languages_are_those_of_a_new_translator(load, family, first, second):
    model, tokenizer = load(family)
    one, other = (
        Translator(model, tokenizer, source_lang="en", target_lang=language, generation=SHORT)
        for language in (first, second)
    )
    before, expected = list(one.stream(toy.SOURCES)), list(other.stream(toy.SOURCES))
    assert list(one.stream(toy.SOURCES, target_lang=second)) == expected != before
    assert list(one.variant(Profile(target_lang=second)).stream(toy.SOURCES)) == expected
    assert list(one.stream(toy.SOURCES)) == before


def test_a_calls_source_language_reaches_the_model(load):
    translator = Translator(*load("nllb"), source_lang="en", target_lang="zh")
    (line,) = translator.variant(source_lang="de").nbest(["cat."])
    assert translator.tokenizer.convert_ids_to_tokens(line.requests[0].ids[0]) == "deu_Latn"


def test_a_profiles_prompt_serves_only_its_own_languages(load):
    tuned = Profile(source_lang="en", target_lang="de", prompt="translate English to German: ")
    french = Translator(*load("t5"), tuned).variant(target_lang="fr")
    assert "French" in french.prompting.prompt
    assert french.variant(tuned.replace(pruning=None)).languages.target == "fr"


def test_a_language_that_cannot_reach_the_model_is_refused(translator, load):
    with pytest.raises(PenaltyBeamError, match="into zho"):
        translator("cat.", target_lang="de")
    with pytest.raises(PenaltyBeamError, match=r"\bde\b"):
        translator.variant(Profile(target_lang="de"))
    told = Translator(*load("t5"), target_lang="de", prompt="translate English to German: ")
    with pytest.raises(PenaltyBeamError, match="no way to be asked for fr"):
        told("cat.", target_lang="fr")


def test_a_glossary_and_a_memory_stay_with_their_languages(load):
    given = {"glossary": {"dog": "小狗"}, "memory": {"cat.": "小猫。"}, "generation": SHORT}
    translator = Translator(*load("nllb"), source_lang="en", target_lang="zh", **given)
    assert translator("cat.") == translator("cat.", target_lang="zho_Hans") == "小猫。"
    german = translator.variant(target_lang="de")
    assert (german.glossary, german.memory) == (None, None)
    assert translator("cat.", target_lang="de", memory={"cat.": "Katze."}) == "Katze."


class Seen:
    def __init__(self):
        self.rows = set()

    def bind(self, source):
        for one in source.requests:
            self.rows.add((one.index, one.original[one.segment.start : one.segment.end], one.text))
        return lambda *_: None


@pytest.mark.parametrize("is_own", [False, True])
def test_a_scorers_request_has_the_index_and_text_of_the_callers_input(translator, is_own):
    texts, seen = ["cat.", *["7"] * 2100, "Red %s sees dog. Big cat.", "cat."], Seen()
    translator.variant(scorers=[seen])(texts) if is_own else translator(texts, scorers=[seen])
    assert seen.rows == {
        (0, "cat.", "cat."),
        (2101, "Red %s sees dog.", "Red X1 sees dog."),
        (2101, "Big cat.", "Big cat."),
        (2102, "cat.", "cat."),
    }
    assert translator.scorers == ()


def test_a_rescorer_chooses_among_whole_translations_with_no_fault(translator):
    texts, asked = ["big cat sees 7 %s dog.\n\nred bird eats fish.", "123", "cat likes tree."], []

    def last_in_the_alphabet(sources, translations):
        asked.extend(zip(sources, translations, strict=True))
        return [sorted(translations).index(one) for one in translations]

    results = list(translator.stream(texts, rescorer=last_in_the_alphabet, alternatives=2))
    for text, result in zip(texts, results, strict=True):
        own = [output for source, output in asked if source == text]
        assert result.text == result.alternatives[0].text == max(own, default=translator(text))
        assert not result.flags
    long = [output for source, output in asked if source == texts[0]]
    assert len(long) > 4
    assert all(one.count("%s") == one.count("7") == one.count("\n\n") == 1 for one in long)
    assert results[0].text != translator(texts[0])


def test_a_rescorer_that_has_no_preference_changes_nothing(trained, translator):
    indifferent = Translator.from_pretrained(
        trained, rescorer=lambda sources, _: [0] * len(sources)
    )
    assert indifferent(toy.SOURCES[:3]) == translator(toy.SOURCES[:3])
    assert indifferent.signature() != translator.signature()


@pytest.mark.parametrize("rescorer", [lambda *_: [1.0], lambda some, _: [math.nan] * len(some)])
def test_a_rescorer_must_score_every_translation(translator, rescorer):
    with pytest.raises(PenaltyBeamError, match="a number for each"):
        translator("big cat sees dog.", rescorer=rescorer)


@pytest.mark.parametrize("option", [{"scorers": [Seen()]}, {"rescorer": max}])
def test_options_that_plain_search_cannot_follow_are_refused(trained, translator, option):
    name = next(iter(option))
    with pytest.raises(PenaltyBeamError, match=name):
        translator.variant(plain=True)("cat.", **option)
    with pytest.raises(PenaltyBeamError, match=name):
        pipeline(model=trained, **option)("cat.", do_sample=True)
    with pytest.raises(PenaltyBeamError, match=name):
        pipeline(model=trained)("cat.", do_sample=True, **option)


def test_an_exact_match_is_checked_and_names_its_pair(translator):
    memory = Memory({"cat sees 7 dog.": "小猫看见 8 小狗。", "red bird.": "红色飞鸟。"})
    wrong, right = translator.stream(["cat sees 7 dog.", "red bird."], memory=memory)
    assert (wrong.origin, wrong.flags, wrong.risk) == ("memory", ("numbers",), 0.5)
    assert (right.flags, right.risk, right.matches) == ((), 0, (("red bird.", "红色飞鸟。"),))


def test_pause_is_called_between_steps_independently_of_progress(translator):
    events, texts = [], [source for source, _ in toy.pairs(6)]
    hooks = {"pause": lambda: events.append(translator("dog.")), "batch_tokens": 1}
    assert translator(texts, events.append, **hooks) == translator(texts)
    assert [one for one in events if one != "小狗。"] == [pytest.approx(1)] * 6
    assert events[:2] == ["小狗。"] * 2  # Before the first batch has ended.
