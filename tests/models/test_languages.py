"""Every language that a model has works, and one that it lacks is refused."""

import json

import pytest
import toy
import transformers as hf

from hf_penalty_beam import LengthPrior, PenaltyBeamError, PenaltyBeamSearch, Profile, Translator
from hf_penalty_beam.models.families import family_of
from hf_penalty_beam.utils.languages import (
    language_tag,
    languages_conflict,
    parse_language,
    parse_variety,
)

SHORT = {"generation": {"max_length": 6}}


def marian(load, folder, codes=(), **options):
    model, tokenizer = load("marian")
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    tokens[3 : 3 + len(codes)] = codes
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    options["target_vocab_file"] = f"{tokenizer.name_or_path}/vocab.json"
    return model, hf.MarianTokenizer(*tokenizer.spm_files, str(folder / "vocab.json"), **options)


@pytest.mark.parametrize("family", ["nllb", "m2m100", "mbart50"])
def test_every_code_has_a_token_and_needs_no_listed_prior(load, family):
    model, tokenizer = load(family)
    codes = family_of(tokenizer).language_tokens()
    assert len(codes) > 50
    unlisted = [code for code in codes if LengthPrior.for_languages("en", code) is None]
    assert len(unlisted) < len(codes) / 10
    for code in [*unlisted[:2], *list(codes)[1:3]]:
        if codes[code] < model.config.vocab_size and codes[code] != tokenizer.unk_token_id:
            translator = Translator(
                model,
                tokenizer,
                Profile(split_sentences=False),
                source_lang=code,
                target_lang=code,
                **SHORT,
            )
            assert translator.nbest(["cat."])[0].best[0].tokens[1] == codes[code]


@pytest.mark.parametrize("group", ["mul", "ROMANCE", "zls", "en_el_es_fi", "de+nl"])
@pytest.mark.parametrize("asked", [None, "fr"])
def test_a_marian_group(load, tmp_path, group, asked):
    model, tokenizer = marian(load, tmp_path, source_lang=group, target_lang="en")
    assert Translator(model, tokenizer, source_lang=asked, **SHORT)("cat.")
    batch = tokenizer(["cat."], return_tensors="pt")
    assert model.generate(
        **batch, custom_generate=PenaltyBeamSearch(tokenizer), max_length=4
    ).numel()


def test_ga_is_irish():
    assert [parse_language(name).code for name in ("ga", "GA", "Irish", "Ga")] == ["ga"] * 3 + [
        "gaa"
    ]


@pytest.mark.parametrize(
    ("name", "tag", "code"),
    [
        ("nb", "nb", "nb"), ("nob_Latn", "nb", "nb"), ("nb_NO", "nb-NO", "nb_NO"), ("no", "no", "no"),
        ("zh_HK", "zh-HK", "zh_HK"), ("zh-Hant-HK", "zh-HK", "zh_HK"), ("zh-TW", "zh-Hant", "zh_TW"),
        ("zh-Hans-HK", "zh-Hans-HK", "zh_Hans_HK"), ("cmn", "zh-Hans", "zh_Hans"), ("kor_Hang", "ko", "ko"),
    ],
)  # fmt: skip
def test_a_locale_keeps_its_name(name, tag, code):
    assert (language_tag(name), parse_variety(name).code) == (tag, code)


@pytest.mark.parametrize("names", [("nb", "no"), ("zh-HK", "zh-Hant"), ("ko_KR", "kor_Hang")])
def test_a_model_of_one_serves_the_other(names):
    assert not languages_conflict(*names)


def test_nllb_writes_korean_for_korea(load):
    translator = Translator(*load("nllb"), source_lang="en", target_lang="ko-KR")
    assert translator.prompting.tokenizer.tgt_lang == "kor_Hang"


def test_separate_vocabularies_keep_their_language_tokens(load, tmp_path):
    options = {"source_lang": "en", "target_lang": "ROMANCE", "separate_vocabs": True}
    model, tokenizer = marian(load, tmp_path, [">>pt<<", ">>pt_BR<<"], **options)
    assert Translator(model, tokenizer, target_lang="pt-br").prompting.encode(["cat."])[0][0] == 4
    with pytest.raises(PenaltyBeamError, match="no token for 'ROMANCE'"):
        Translator(model, tokenizer)


def test_madlad(load):
    model, tokenizer = load("t5")
    tokenizer.add_tokens(["<2zh>", "<2zh_Hant>", "<2de>"])
    for language, token in [("Chinese", "<2zh>"), ("zh-TW", "<2zh_Hant>")]:
        prompting = Translator(model, tokenizer, target_lang=language).prompting
        assert prompting.encode(["cat."]) == [tokenizer(f"{token} cat.").input_ids]


@pytest.mark.parametrize("language", ["zh_TW", "zh-Hant", "zh_HK", "Traditional Chinese"])
def test_traditional_chinese_is_written_or_refused(load, language):
    assert Translator(*load("opus"), target_lang=language).prompting.prefix == ">>cmn_Hant<< "
    assert (
        Translator(*load("nllb"), target_lang=language).prompting.tokenizer.tgt_lang == "zho_Hant"
    )
    for family in ("marian", "m2m100", "mbart50", "t5"):
        with pytest.raises(PenaltyBeamError, match=language):
            Translator(*load(family), source_lang="en", target_lang=language)
    assert Translator(*load("marian"), target_lang="zh_CN", **SHORT)(toy.SOURCES[0])


@pytest.mark.parametrize(
    ("own", "accepted", "refused"), [("sh", ["bs", "hr", "sr"], "sl"), ("pob", ["pt-BR"], "pt-PT")]
)
def test_opus_has_codes_of_its_own(load, tmp_path, own, accepted, refused):
    model, tokenizer = marian(load, tmp_path, source_lang="en", target_lang=own)
    for language in accepted:
        assert Translator(model, tokenizer, target_lang=language).languages.target == language
    with pytest.raises(PenaltyBeamError, match=refused):
        Translator(model, tokenizer, target_lang=refused)


@pytest.mark.parametrize(
    ("asked", "code"), [("ps", "pbt_Arab"), ("qu", "quy_Latn"), ("ff", "fuv_Latn")]
)
def test_nllb_names_one_member_of_a_macrolanguage(load, asked, code):
    translator = Translator(*load("nllb"), source_lang="en", target_lang=asked)
    assert translator.prompting.tokenizer.tgt_lang == code


@pytest.mark.parametrize("family", ["nllb", "m2m100", "mbart50"])
def test_a_tokenizers_default_is_not_the_sources_language(load, family):
    translator = Translator(*load(family), target_lang="de", **SHORT)
    assert translator.languages.source is None
    known, unknown = translator.nbest(["小猫看见小狗。", "Привет"])  # It has no Cyrillic.
    assert [request.text for request in known.requests] == ["小猫看见小狗。"]
    assert "hidden" in translator.check(unknown)
