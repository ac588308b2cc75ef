"""The automaton against a plain reading of the text, and the search on models that write noise."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_penalty_beam import Profile, Translator
from hf_penalty_beam.generation.search.phrases import MatchState, PhraseMatcher
from hf_penalty_beam.models.vocabulary import vocabulary_of
from hf_penalty_beam.text.segmenting.segment import Phrase

FORMS = {
    "X1": r"X1(?!\d)",
    "X12": r"X12(?!\d)",
    "1": r"(?<![\dX])1(?!\d)",
    "ab": r"(?i)(?<![a-z])ab",
    "aba b": "(?i)aba b",
}


@given(
    st.lists(st.sampled_from(["X", "1", "2", "X1", "a", "B", "ab", " b", " ", "12"]), max_size=9)
)
def test_a_phrase_is_matched_in_any_tokenisation(translator, pieces):
    phrases = [Phrase(0, 1, (form,), once=form[0] == "X") for form in FORMS]
    matcher, progress = (
        PhraseMatcher(phrases, vocabulary_of(translator.tokenizer).target),
        MatchState(),
    )
    for piece in (*pieces, " "):
        progress = matcher.advance(progress, piece.encode())
    text = "".join(pieces)
    assert progress.met == {
        n for n, pattern in enumerate(FORMS.values()) if re.search(pattern, text)
    }


@pytest.mark.parametrize("family", ["trained", "marian", "t5"])
def test_the_search_itself_writes_each_placeholder_and_number(load, family):
    model, tokenizer = load(family)
    # The model all but never writes a digit or a Latin letter, so any in the output is the constraint's.
    texts = {id: tokenizer.decode(id, skip_special_tokens=True) for id in range(len(tokenizer))}
    unlikely = [id for id, text in texts.items() if re.search(r"[A-Za-z\d]", text)]
    generation = {"max_length": 64, "sequence_bias": [[[id], -50.0] for id in unlikely]}
    whole = Profile(split_sentences=False, split_clauses=False)
    translator = Translator(model, tokenizer, whole, target_lang="zh", generation=generation)
    sources = ["%s sees %d, {a} eats %s.", "cat eats 1190 fish, 42 dog."]
    for source, line in zip(sources, translator.nbest(sources), strict=True):
        (segment,), (best,) = [one.segment for one in line.requests], line.best
        written = translator.prompting.decode(best.tokens)
        assert not {"placeholders", "numbers"} & set(best.flags)
        names = re.findall(r"X\d+", written)
        assert sorted(names) == sorted(re.findall(r"X\d+", segment.text))
        assert re.findall("%[sd]", line.text()) == re.findall("%[sd]", source)
        assert set(re.findall(r"\d+", source)) <= set(re.findall(r"\d+", line.text()))
