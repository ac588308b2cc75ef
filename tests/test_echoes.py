"""Choosing a line's sentences together."""

import itertools
import random
from collections import Counter

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

from hf_penalty_beam import Echoes, Profile, Translator, rerank
from hf_penalty_beam.scorers.rescoring import Evidence
from hf_penalty_beam.translate.drafts import Candidate, Draft, Piece

FIRST, ECHO, FRESH = "a b c d e f g h.", "x b c d e f g h.", "x y z."


def draft(source, *sentences):
    pieces = [
        Piece([Candidate(text, total / 10, Evidence(total, 10)) for text, total in options])
        for options in sentences
    ]
    return Draft(source, pieces, unspaced=False)


@pytest.mark.parametrize(("gap", "expected"), [(0.1, FRESH), (4.4, FRESH), (4.6, ECHO)])
def test_a_repeat_costs_no_more_than_three_times_the_weight(gap, expected):
    line = draft("", [(FIRST, -1)], [(ECHO, -1), (FRESH, -1 - gap)])
    assert Echoes().excess("", [FIRST, ECHO]) == 5 - 2
    assert line.without_echoes(Echoes()).text() == FIRST + expected
    assert line.without_echoes(None).text() == FIRST + ECHO


def test_the_sentence_that_loses_least_gives_way():
    line = draft("", [(FIRST, -1), ("p q.", -3)], [(ECHO, -1), (FRESH, -2)])
    assert line.without_echoes(Echoes()).text() == FIRST + FRESH


def test_what_the_source_repeats_is_free():
    source = "I want a cup of green tea. You want a cup of green tea."
    line = draft(source, [(FIRST, -1)], [(ECHO, -1), (FRESH, -1.01)])
    assert line.without_echoes(Echoes()).text() == FIRST + ECHO


def test_sentences_that_were_alike_stay_alike():
    twice = [(FIRST, -1), ("p q.", -1.01)]
    line = draft("", twice, twice, [(ECHO, -1), (FRESH, -2)])
    assert line.without_echoes(Echoes()).text() == FIRST + FIRST + FRESH


texts = st.lists(st.sampled_from("ab"), max_size=9).map(" ".join)
options = st.lists(st.tuples(texts, st.integers(-4, 0)), min_size=1, max_size=3)


@given(st.lists(options.map(lambda some: sorted(some, key=lambda o: -o[1])), max_size=4))
def test_the_choice_against_counting_anew(sentences):
    def worth(places):
        chosen = [some[place] for some, place in zip(sentences, places, strict=True)]
        words = [["", *text.split()] for text, _ in chosen]
        counts = Counter(tuple(w[i : i + 4]) for w in words for i in range(len(w) - 3))
        repeated = sum(count - 1 for count in counts.values())
        return sum(score for _, score in chosen) - 1.5 * min(3, max(0, repeated - 2)), repeated

    places = Echoes().choose("", sentences)
    best, repeated = worth(places)
    assert best >= worth([0] * len(sentences))[0]
    for other in itertools.product(*(range(len(some)) for some in sentences)):
        if repeated > 2 and sum(a != b for a, b in zip(places, other, strict=True)) == 1:
            assert worth(other)[0] <= best


def test_translating_and_reranking_choose_together(trained, tmp_path):
    (tmp_path / "checkpoint-200").symlink_to(trained / "checkpoint-200")
    rng = random.Random(0)
    starts = [" ".join(rng.sample(list(toy.WORDS)[2:12], 4)) for _ in range(30)]
    lines = [f"{start} cat. {start} dog." for start in starts]
    weak = Translator.from_pretrained(trained / "checkpoint-200")

    def echoes(texts):
        return sum(Echoes().excess(line, [text]) for line, text in zip(lines, texts, strict=True))

    profiles = [Profile(echoes=one) for one in (None, Echoes(9), Echoes(9, search_again=True))]
    apart, together, again = (echoes(weak.variant(profile)(lines)) for profile in profiles)
    assert again < together < apart
    apart, together = (
        echoes(rerank(tmp_path, lines, profile=p).translations) for p in profiles[:2]
    )
    assert together < apart
    assert {len(piece.candidates) for one in weak.draft(lines) for piece in one.pieces} == {1}
