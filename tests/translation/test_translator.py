"""Text in, text out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st

from hf_penalty_beam import LengthPrior, PenaltyBeamError, Profile, Translator
from hf_penalty_beam.generation.batching import Batcher
from hf_penalty_beam.generation.scorers.request import Request
from hf_penalty_beam.generation.steering import Steering
from hf_penalty_beam.models.alignment_heads import alignment_heads
from hf_penalty_beam.models.runtime.batches import batches_by_length, run_batches
from hf_penalty_beam.models.runtime.cpu.library import has_avx2
from hf_penalty_beam.models.runtime.networks import build_network
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.restoring.punctuation import restore_punctuation
from hf_penalty_beam.text.segmenting.segment import Segment
from hf_penalty_beam.translation.check import severity

HARD = [
    line.split("\t")[1]
    for line in (Path(__file__).parents[1] / "hard.tsv").read_text("utf-8").splitlines()
]


def test_translates_the_toy_language(translator):
    sources, references = zip(*toy.pairs(60, seed=2), strict=True)
    right = sum(map(str.__eq__, translator(sources), references))
    assert right >= 45
    assert translator("cat sees dog.") == "小猫看见小狗。"


def test_plain_is_stock_generate(load):
    model, tokenizer = load("marian")
    batch = tokenizer(toy.SOURCES, padding=True, return_tensors="pt")
    stock = tokenizer.batch_decode(model.generate(**batch, max_length=64), skip_special_tokens=True)
    assert Translator(model, tokenizer, plain=True)(toy.SOURCES) == stock
    assert Translator(model, tokenizer, "off")(toy.SOURCES) == stock


@pytest.mark.parametrize(
    ("family", "target", "first_source", "first_outputs"),
    [
        ("opus", None, ">>cmn_Hans<<", ["<pad>"]),
        ("opus", "zh-TW", ">>cmn_Hant<<", ["<pad>"]),
        ("m2m100", "zh", "__en__", ["</s>", "__zh__"]),
        ("nllb", "Chinese", "eng_Latn", ["</s>", "zho_Hans"]),
        ("mbart50", "de", "en_XX", ["</s>", "de_DE"]),
        ("mbart", "zh", None, ["zh_CN"]),
    ],
)
def test_language_tokens(load, family, target, first_source, first_outputs):
    model, tokenizer = load(family)
    seen = []
    for stack in (model.get_encoder(), model.get_decoder()):
        stack.register_forward_pre_hook(
            lambda _, args, kwargs: seen.append(kwargs["input_ids"][0].tolist()), with_kwargs=True
        )
    before = tokenizer("cat."), model.generation_config.to_dict()
    translator = Translator(model, tokenizer, source_lang="en", target_lang=target)
    alignment_heads(model, translator.prompting)  # That is a pass of its own.
    seen.clear()
    text = translator("cat.")
    source, *steps = map(tokenizer.convert_ids_to_tokens, seen)
    assert source[0] == first_source if first_source else source[-1] == "en_XX"
    assert [step[-1] for step in steps[: len(first_outputs)]] == first_outputs
    assert first_outputs[-1] not in text
    assert before == (tokenizer("cat."), model.generation_config.to_dict())


def test_t5_prompt_and_language_errors(load):
    assert (
        Translator(*load("t5"), target_lang="de").prompting.prompt
        == "translate English to German: "
    )
    for family, options, cause in [
        ("t5", {}, "`target_lang`"),
        ("t5", {"target_lang": "qqq"}, "Unknown language"),
        ("nllb", {}, "`target_lang`"),
        ("opus", {"target_lang": "de"}, "no token for 'de'"),
        ("marian", {"target_lang": "de"}, "into zho"),
        ("marian", {"beams": 257}, "256"),
    ]:
        with pytest.raises(PenaltyBeamError, match=cause):
            Translator(*load(family), **options)


@pytest.mark.parametrize(
    "line", ["", "  ", "-", "...", "12345", "?!", "😀", "3.14 + 2", "%s", "{a}/{b}"]
)
def test_nothing_to_translate_comes_back_unchanged(translator, line):
    assert translator(line) == line


@pytest.mark.parametrize("family", ["trained", "marian"])  # The second writes noise.
@pytest.mark.parametrize(
    "kept",
    [
        "%s", "%(name)s", "%1$d", "%.2f", "{count}", "{}", "{0:>8}", "{{ user }}", "${HOME}", "`a = b`",
        "https://example.org/a?b=1&c=2", "me@example.org", '<a href="x.html">', "<br/>", "&amp;",
        "😀😀", "👩‍👩‍👧", "🇨🇳", "北京", "naïve", "os.path.join", "snake_case", "X1", "1188",
    ],
)  # fmt: skip
def test_kept_text_arrives_exactly_once(folder_of, family, kept):
    translator = Translator.from_pretrained(folder_of(family))
    for text in translator([f"cat sees {kept} dog.", f"{kept} eats fish.", f"dog likes {kept}"]):
        assert text.count(kept) == 1


def segments_of(translator, text):
    return [part for part in translator.segmenter.split(Message(text)) if isinstance(part, Segment)]


@given(
    st.lists(
        st.sampled_from([*HARD, "%s", "<b>", " ", "\t", "`a. B`", "Dr. No", "x" * 90]), max_size=6
    )
)
def test_cutting_loses_nothing_and_every_piece_fits(translator, fragments):
    text, done = " ".join(fragments), 0
    for part in translator.segmenter.split(Message(text)):
        if isinstance(part, Segment):
            assert part.start == done
            assert len(translator.prompting.encode([part.text])[0]) <= 64
        done = part.end if isinstance(part, Segment) else done + len(part.text)
    assert done == len(text)


def test_every_sentence_is_translated(translator):
    assert translator("cat sees dog. 🎉 bird eats fish.\nred tree.").count("\n") == 1
    long = translator("cat sees dog, " * 60 + "red tree.")
    assert long.count("小猫") >= 30  # One window holds 21.


@pytest.mark.parametrize(
    "sentences",
    [
        ["A '?' is odd.", "So is it."],
        ["Type '!' and '.' first."],
        ["Type '?'", "Then wait."],
    ],
)
def test_a_quoted_mark_ends_no_sentence_unless_one_follows(translator, sentences):
    assert [one.text for one in segments_of(translator, " ".join(sentences))] == sentences


def test_a_dropped_clause_is_translated_apart(translator):
    # The toy model has seen six words at most, so it stops early.
    source = "big red bird eats blue fish, house likes tree sees dog cat."
    halves = translator(["big red bird eats blue fish.", "house likes tree sees dog cat."])
    whole = halves[0].replace("。", "，") + halves[1]
    weak = Profile(length=None, prior=LengthPrior.fit(toy.pairs(99)))
    assert len(translator.variant(weak)(source)) < len(whole)
    assert translator.variant(weak.replace(split_clauses=True))(source) == whole


def test_reaching_the_length_limit_is_never_silent(load, caplog):
    translator = Translator(*load("marian"), generation={"min_length": 64})
    assert "cut" in next(translator.stream("cat.")).flags
    assert "length limit" in caplog.text


def test_hard_lines_give_text_and_keep_their_emoji(translator):
    for source, text in zip(HARD, translator(HARD), strict=True):
        assert text.strip()
        for kept in ("😀😀", "🎉", "北京", "naïve", "os.path.basename", "3.3.3"):
            assert text.count(kept) == source.count(kept)


@pytest.mark.parametrize(
    ("flat", "restored"),
    [
        ("你好,世界!", "你好，世界！"),
        ("注意: 这是(可选的)参数;对吗?", "注意：这是（可选的）参数；对吗？"),
        ("调用 f(a, b) 需要 1,000 次,在 12:30 开始", "调用 f(a, b) 需要 1,000 次，在 12:30 开始"),
        ("见 `甲,乙` 和 http://a.b/?c=1", "见 `甲,乙` 和 http://a.b/?c=1"),
        ("Hello, world!", "Hello, world!"),
    ],
)
def test_chinese_punctuation(flat, restored):
    assert restore_punctuation(flat) == restored


@pytest.mark.parametrize(
    ("source", "output", "flags"),
    [
        ("Open the file.", "打开文件。", []),
        ("Open the file.", "打开文件打开文件打开文件。", ["looped"]),
        ("No, no, no, no!", "不，不，不，不！", []),
        ("Open the file, read the first line, and then close it again.", "打开。", ["short"]),
        ("Open the file.", "Open the file.", ["untranslated"]),
        ("Save", "保存你对这个文件所做的全部更改。", ["invented"]),
        ("Save", "保存文件", []),
        (
            "Is it ready? No, not yet. Please wait a minute.",
            "准备好了吗？请稍等一分钟。",
            ["dropped"],
        ),
        (
            "Is it ready? No, not yet. Please wait a minute.",
            "准备好了吗？不，还没有，请稍等一分钟。",
            [],
        ),
        ("It costs 1,883.", "它花费 1803。", ["numbers"]),
        ("It costs 1,883.", "它花费 1883。", []),
        ("It costs 1,883.", "1883 花费 1883。", ["numbers"]),
    ],
)
def test_flags(translator, source, output, flags):
    check = replace(translator.check, prior=LengthPrior.for_languages("en", "zh"))
    assert check.text_flags(Message(source), output) == flags


def test_threads_share_one_translator(translator):
    jobs = [[source for source, _ in toy.pairs(20, seed)] for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(translator, jobs)) == list(map(translator, jobs))


def test_workers_give_the_same_lines_and_leave_torchs_threads(translator):
    sources = [source for source, _ in toy.pairs(150, seed=3)]
    alone = translator(sources)
    torch.set_num_threads(2)
    try:
        assert translator(sources) == alone
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_a_borrowed_model_is_read_anew_and_left_in_training_mode(load):
    model, tokenizer = load("marian")
    translator = Translator(model.train(), tokenizer)
    before = translator(toy.SOURCES)
    assert before == translator(toy.SOURCES)
    assert all(module.training for module in model.modules())
    model.model.decoder.layers[0].self_attn.v_proj.weight.data.neg_()
    assert translator(toy.SOURCES) != before


def test_int8_keeps_the_translations(trained, translator, monkeypatch):
    monkeypatch.setattr("hf_penalty_beam.models.runtime.cpu.weights._SMALL_WEIGHT", 0)
    sources = [source for source, _ in toy.pairs(40, seed=4)]
    int8 = Translator.from_pretrained(trained, int8=True)
    assert int8(sources) == translator(sources)
    (rounded,), (exact,) = int8.stream(sources[0]), translator.stream(sources[0])
    assert (rounded.score != exact.score) == has_avx2()  # Without it, int8 is off.


def test_few_sentences_are_batched_evenly_among_the_workers():
    lengths = [10] * 14 + [20] * 5  # With four for the steps, each batch has 180 of work.
    long, short = batches_by_length(lengths, tokens=1000, sentences=100, workers=2)
    assert (long, short) == (list(range(14, 19)), list(range(14)))
    assert batches_by_length(lengths, tokens=1000, sentences=100) == [long + short]
    assert batches_by_length([], tokens=1000, sentences=100, workers=2) == []


def test_batches_are_limited_by_tokens_and_shrink_when_memory_runs_out():
    assert batches_by_length([2, 50, 2, 10, 10, 2, 2], tokens=20, sentences=3) == [
        [1],
        [3, 4],
        [0, 2, 5],
        [6],
    ]

    def work(batch, _):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return batch

    done = run_batches([[0, 1, 2, 3, 4], [5, 6, 7]], work, parallel=False)
    assert [results for _, results in done] == [[0, 1], [2, 3], [4], [5, 6], [7]]


def test_a_variant_changes_only_what_it_names(translator):
    plain = translator.variant(plain=True)
    assert (plain.variant(beams=8).plain, plain.variant(beams=8).beams) == (True, 8)
    assert translator.variant("off").profile == Profile.from_pretrained("off")
    for steered in (plain.variant("default"), plain.variant(plain=False)):
        assert (steered.plain, steered.profile) == (False, Profile())


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("option", [{"streamer": object()}, {"num_return_sequences": 2}])
def test_unsupported_options_are_refused(translator, option, plain):
    with pytest.raises(PenaltyBeamError, match=next(iter(option))):
        translator.variant(plain=plain, generation=option)


def test_a_looped_segment_is_searched_again_with_more_beams(load):
    model, tokenizer = load("marian")  # It writes noise, and loops.
    # Nothing else that the retry does: no halves, no required numbers, no change in pruning.
    profile = Profile(duplicates=None, protect=False, pruning=None)
    profile = profile.replace(split_sentences=False, split_clauses=False)
    sources = [source for source, _ in toy.pairs(40) if source[:-1].replace(" ", "").isalpha()]
    limit = {"max_new_tokens": 30}
    narrow, wide, retried = (
        Translator(
            model, tokenizer, profile.replace(retry_factor=factor), beams=beams, generation=limit
        ).nbest(sources)
        for beams, factor in ((2, 1), (6, 1), (2, 3))
    )
    expected = [
        min(a.best + b.best, key=lambda one: (severity(one), -one.score)).text
        if a.best[0].features.repeats >= 2
        else a.text()
        for a, b in zip(narrow, wide, strict=True)
    ]
    assert [one.text() for one in narrow] != expected == [one.text() for one in retried]


def test_an_alignment_is_the_models_own_attention(load, trained):
    model, tokenizer = load("trained")
    eager = type(model).from_pretrained(trained, attn_implementation="eager")
    translator = Translator(model, tokenizer)
    steering, (tagged,) = (
        Steering(Profile(), [build_network(model)]),
        segments_of(translator, "<b>cat</b> dog"),
    )
    requests = [
        replace(one, segment=tagged) for one in Request.of(translator.prompting, toy.SOURCES)
    ]
    batches = Batcher(model, translator.prompting, 4, steering, None, {}).search(requests)
    found = [
        some for _, some in sorted(one for batch in batches for one in zip(*batch, strict=True))
    ]
    heads = alignment_heads(model, translator.prompting)
    for ids, (*_, last) in zip((one.ids for one in requests), found, strict=True):
        written = torch.tensor([last.tokens[:-1]])
        output = eager(torch.tensor([ids]), decoder_input_ids=written, output_attentions=True)
        chosen = [output.cross_attentions[layer][0, head] for layer, head in heads]
        expected = torch.stack(chosen).mean(0).detach().numpy()
        assert last.alignment[:, : len(ids)] == pytest.approx(expected, abs=1e-4)


def test_a_stream_reads_a_bounded_way_ahead(translator):
    lines = iter(["cat."] * 50_000)
    assert next(translator.stream(lines)).text == "小猫。"
    assert len(list(lines)) > 45_000
