"""Where the penalties let a translation end, and that they measure every script alike."""

import math

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from hf_penalty_beam import (
    DuplicatePenaltyLogitsProcessor,
    LengthPrior,
    LengthRatioLogitsProcessor,
    PenaltyBeamSearch,
    Profile,
    penalty_processors,
)
from hf_penalty_beam.text.segmenting.sentences import count_sentences

ONE = "The government has met again in the capital and has agreed on nothing at all"
WORDS = f"""{ONE} Dr Smith Am 3 2018 Mai z B bzw Mio Das ist gut so ซ
    ನಮನ ಕಮಲ ನಿಮಿನಿ ಕಿಮಿಲಿ ᏣᎳᎩ ᎦᏬᏂ abc def 小猫 看见 . , : 。 ! " </s>"""


@pytest.fixture(scope="module")
def tokenizer():
    """A token for each word and each mark, as SentencePiece would write them."""
    words = dict.fromkeys(WORDS.split())
    tokens = ["<pad>", "<unk>", *words, *(f"▁{word}" for word in words)]
    backend = Tokenizer(models.WordLevel({one: n for n, one in enumerate(tokens)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
    )
    backend.add_special_tokens(["</s>"])
    backend.post_processor = processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", tokens.index("</s>"))]
    )
    specials = {"pad_token": "<pad>", "unk_token": "<unk>", "eos_token": "</s>"}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **specials)


def charges(kind, tokenizer, source, prefix, dtype=torch.float32):
    ids = tokenizer([source], return_tensors="pt").input_ids
    written = torch.tensor([[tokenizer.pad_token_id, *tokenizer(prefix).input_ids[:-1]]])
    assert tokenizer.unk_token_id not in written
    processor = kind(tokenizer, ids, prior=LengthPrior(0, 0.1), source_lang="en", target_lang="de")
    scores = processor(written, torch.zeros(1, len(tokenizer), dtype=dtype))[0].tolist()
    return {token: scores[index] for token, index in tokenizer.get_vocab().items()}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "torch"])
@pytest.mark.parametrize(
    ("source", "prefix", "charged"),
    [
        (f"{ONE}.", "Das ist gut", "</s> . ! 。"),
        (f"{ONE}.", "Das ist gut.", ""),  # The stop has paid, so another sentence gains nothing.
        (f"{ONE}.", 'Das ist gut."', ""),
        (f"{ONE}.", "Das ist gut. Das ist", "</s>"),  # An early close is paid for once.
        (f"{ONE}.", f"{ONE} gut so gut so", ""),
        (f"{ONE}.", "Das ist 2018", "</s> . ! 。"),
        # An ordinal's or an abbreviation's dot is free, and closes no sentence.
        *((f"{ONE}.", f"Am {word}", "</s> 。") for word in ("3", "z", "z. B", "bzw", "Dr", "Mio")),
        (f"{ONE}.", "Am 3. Mai ist", "</s> . ! 。"),
        (f"{ONE}.", "Das ist. gut so", "</s> . ! 。"),
        (f"Dr. Smith {ONE}.", "Das ist gut", "</s> 。"),
        # Before the source's last sentence, stops are free and the end is not.
        (f"{ONE}. {ONE}.", "Das ist gut", "</s>"),
        (f"{ONE}. {ONE}.", "Das ist gut.", "</s>"),
        (f"{ONE}. {ONE}.", "Am 3. Mai ist gut.", "</s>"),
        (f"{ONE}. {ONE}.", "Das ist gut. Das ist", "</s> . ! 。"),
        (f"{ONE}. {ONE}.", "Das ist gut. Das ist so.", ""),
        (f"ซ {ONE}", "Das ist gut.", "</s>"),  # Thai ends its sentences with a space.
    ],
)
def test_what_a_short_translation_pays_for(tokenizer, source, prefix, charged, dtype):
    found = charges(LengthRatioLogitsProcessor, tokenizer, source, prefix, dtype)
    marks = ["</s>", ".", "!", "。", ",", "▁Das"]
    assert [mark for mark in marks if found[mark] < -0.1] == charged.split()
    assert min(found[mark] for mark in marks[1:]) >= -3


@pytest.mark.parametrize(("last", "expected"), [(".", -20), ("", -3), (":", -3), (",", 0)])
def test_a_comma_ends_only_what_the_source_leaves_open(tokenizer, last, expected):
    found = charges(LengthRatioLogitsProcessor, tokenizer, ONE + last, f"{ONE} gut so gut so,")
    assert found["</s>"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("words", ["abc def", "ನಮನ ಕಮಲ", "ನಿಮಿನಿ ಕಿಮಿಲಿ", "ᏣᎳᎩ ᎦᏬᏂ"])
def test_a_repeat_costs_the_same_in_every_alphabet(tokenizer, words):
    first, second = words.split()

    def cost(prefix, word):
        return charges(DuplicatePenaltyLogitsProcessor, tokenizer, "Das ist", prefix)[f"▁{word}"]

    assert cost(f"{words} so {first}", second) == 0
    assert cost(f"{words} so {words}", "so") == pytest.approx(-1.1 * (8 - 6))


def test_a_han_character_is_two_letters_and_a_far_repeat_costs_less(tokenizer):
    def cost(between):
        prefix = f"小猫 看见 {between} 小猫"
        return charges(DuplicatePenaltyLogitsProcessor, tokenizer, "Das ist", prefix)["▁看见"]

    assert cost("so") == pytest.approx(-1.1 * (8 - 6))
    assert cost(ONE) == pytest.approx(-1.1 * (8 - 6) * 50 / (8 + len(ONE.replace(" ", ""))))


class Choices:
    """Replaces the model: the probabilities of the next token, by the text so far."""

    def __init__(self, tokenizer, choices):
        self.tokenizer, self.choices = tokenizer, choices

    def __call__(self, input_ids, scores):
        scores = torch.full_like(scores, -100)
        for row, text in zip(scores, self.tokenizer.batch_decode(input_ids[:, 1:]), strict=True):
            for token, chance in self.choices.get(text.replace(" ", ""), {"</s>": 1}).items():
                row[self.tokenizer.convert_tokens_to_ids(token)] = math.log(chance)
        return scores


@pytest.mark.parametrize("ours", [True, False], ids=["our search", "processors"])
@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"": {"J": 1}, "J": {"。": 1}, "J。": {"</s>": 0.9, "K": 0.1}, "J。K": {"。": 1}}, "J。"),
        (
            {"": {"J": 1}, "J": {",": 1}, "J,": {"</s>": 0.999, "K": 0.001}, "J,K": {"。": 1}},
            "J,K。",
        ),
        ({"": {"J": 1}, "J": {"。": 0.7, "K": 0.3}, "JK": {"。": 1}}, "JK。"),
    ],
    ids=["adds no sentence", "goes on after a comma", "prefers the fuller sentence"],
)
@pytest.mark.parametrize("beams", [1, 4])
def test_a_search_ends_when_its_source_does(load, choices, expected, ours, beams):
    model, tokenizer = load("marian")
    batch = tokenizer(["big cat sees red dog, big dog eats red fish."], return_tensors="pt")
    profile = Profile(prior=LengthPrior(0, 0.1), attention=not ours)
    steps = [Choices(tokenizer, choices)]
    options = {"custom_generate": PenaltyBeamSearch(tokenizer, profile)} if ours else {}
    if not ours:
        steps += penalty_processors(tokenizer, batch.input_ids, profile)
    output = model.generate(
        **batch, logits_processor=steps, num_beams=beams, max_length=9, **options
    )
    assert tokenizer.decode(output[0], skip_special_tokens=True).replace(" ", "") == expected


@pytest.mark.parametrize(
    ("language", "text", "count"),
    [
        ("de", "Am 3. Mai kam z. B. Dr. Weber. Sehr gut.", 2),
        ("pl", "Strzelił gola w 25. minucie meczu.", 1),
        ("tr", "Maçın 29. dakikasında gol attı.", 1),
        ("ru", "Колокола Св. Мартина молчат.", 1),
        ("ja", "「もう遅い。」と彼は述べた。", 1),
        ("ja", "「もう遅い。」彼は帰った。", 2),
        ("ko", "그는 “늦었다.”라고 말했다.", 1),
        ("zh", "调用 os.path 函数。很好。", 2),
    ],
)
def test_counting_sentences(language, text, count):
    assert count_sentences(text, language) == count
