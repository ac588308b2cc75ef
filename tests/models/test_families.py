"""A tiny random model of each family that we name, with its real architecture, configs and special tokens."""

# ruff: noqa: RUF012

import json
import warnings
from typing import NamedTuple

import pytest
import tokenizers
import torch
import toy_lm
import transformers as hf

from hf_penalty_beam import (
    PenaltyBeamError,
    PenaltyBeamSearch,
    Profile,
    Translator,
    penalty_processors,
    pipeline,
)
from hf_penalty_beam.models.loading import suitable_dtype
from hf_penalty_beam.models.prompt_formats import Hints
from hf_penalty_beam.text.message import Context, Message

PAIR = {"source_lang": "en", "target_lang": "de"}
TEXTS = ["cat sees dog.", "big red bird eats fish."]
SHORT = {"generation": {"max_new_tokens": 6}}
SYSTEM = [
    {"role": "system", "content": "You write {target}."},
    {"role": "user", "content": "Please: {text}"},
]
HUNYUAN_CHAT = (
    "<｜hy_begin▁of▁sentence｜>{% for m in messages %}{% if m.role == 'user' %}<｜hy_User｜>"
    "{{ m.content }}{% else %}<｜hy_Assistant｜>{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<｜hy_Assistant｜>{% endif %}"
)
TRANSLATEGEMMA_CHAT = (
    "{% set names = {'en': 'English', 'de': 'German'} %}<bos>{% for m in messages %}"
    "{% if m.role == 'user' %}{% set one = m.content[0] %}<start_of_turn>user\n"
    "{{ names[one.source_lang_code] }} to {{ names[one.target_lang_code] }}:\n\n\n{{ one.text | trim }}"
    "{% else %}<start_of_turn>model\n{{ m.content }}{% endif %}<end_of_turn>\n{% endfor %}"
    "{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)


def hunyuan_tokenizer():
    tokenizer = toy_lm.byte_level_tokenizer(HUNYUAN_CHAT)
    turns = ["<｜hy_begin▁of▁sentence｜>", "<｜hy_User｜>", "<｜hy_Assistant｜>"]
    tokenizer.add_special_tokens(
        {"eos_token": "<｜hy_place▁holder▁no▁2｜>", "extra_special_tokens": turns}
    )
    return tokenizer


def qwen_tokenizer(chat=toy_lm.THINKING):
    """`<think>` is no special token, and one token holds a full stop and two line breaks."""
    state = json.loads(toy_lm.byte_level_tokenizer().backend_tokenizer.to_str())
    vocab = state["model"]["vocab"]
    vocab.setdefault(".ĊĊ", len(vocab))
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(json.dumps(state)),
        eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=chat,
    )  # fmt: skip
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def seed_x_tokenizer():
    tokenizer = toy_lm.byte_fallback_tokenizer(None)
    tokenizer.add_tokens(["<de>", "[COT]"], special_tokens=True)
    return tokenizer


class Maker(NamedTuple):
    architecture: str
    tokenizer: object
    prompt: str | None  # From English into German, as the makers write it.
    config: dict = {}
    generation: dict = {}
    chat: dict | None = {}  # Arguments for the chat template, or None for raw text.
    add_special_tokens: bool = False


SAMPLING = {"do_sample": True, "temperature": 0.7, "top_k": 20, "repetition_penalty": 1.05}
HYBRID = {"cache_implementation": "hybrid", "do_sample": True, "top_k": 64, "eos_token_id": [0, 4]}
ALPHA_ROPE = {
    "rope_parameters": {"rope_type": "dynamic", "alpha": 1000.0, "factor": 1.0, "rope_theta": 1e4},
    "tie_word_embeddings": True,
}
WINDOW = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
VISION = {
    "gemma3": {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
    "qwen3_5": {"hidden_size": 8, "intermediate_size": 8, "depth": 1, "num_heads": 1, "out_hidden_size": 32},
}  # fmt: skip
HY_MT2 = (
    "Translate the following text into German. Note that you should only output the translated "
    "result without any additional explanation:\n\n{}"
)
SEGMENT = "Translate the following segment into German, without additional explanation.\n\n{}"
GEMMAX = "Translate this from English to German:\nEnglish: {}\nGerman:"
gemma_tokenizer = toy_lm.byte_fallback_tokenizer
MAKERS = {
    "Hy-MT2-1.8B": Maker("hunyuan_v1_dense", hunyuan_tokenizer, HY_MT2, ALPHA_ROPE, SAMPLING),
    "Hy-MT2-30B-A3B": Maker("hy_v3", hunyuan_tokenizer, HY_MT2, EXPERTS, SAMPLING),
    "HY-MT1.5-1.8B": Maker("hunyuan_v1_dense", hunyuan_tokenizer, SEGMENT, ALPHA_ROPE, SAMPLING),
    "Index-Translate-2B": Maker(
        "qwen3_5",
        qwen_tokenizer,
        "Translate the following text into German. Output the translation directly, without any "
        "explanation:\n\n{}",
        toy_lm.FAMILIES["qwen3_5"][1],
        chat={"enable_thinking": False},
    ),
    "LMT-60-0.6B": Maker(
        "qwen3",
        qwen_tokenizer,
        "Translate the following text from English into German:\nEnglish: {}\nGerman:",
        generation=SAMPLING,
    ),
    "Seed-X-PPO-7B": Maker(
        "mistral",
        seed_x_tokenizer,
        "Translate the following English sentence into German:\n{} <de>",
        {"sliding_window": 4096},
        chat=None,
        add_special_tokens=True,
    ),
    "MiLMMT-46-1B": Maker("gemma3_text", gemma_tokenizer, GEMMAX, WINDOW, HYBRID, chat=None),
    "GemmaX2-28-2B": Maker("gemma2", gemma_tokenizer, GEMMAX, WINDOW, HYBRID, chat=None),
    "Tower-Plus-72B": Maker(
        "qwen2",
        toy_lm.byte_level_tokenizer,
        "Translate the following English source text to German:\nEnglish: {}\nGerman: ",
    ),
    "translategemma-4b-it": Maker(
        "gemma3", lambda: gemma_tokenizer(TRANSLATEGEMMA_CHAT), None, WINDOW, HYBRID
    ),
}


def build(name, folder):
    maker = MAKERS[name]
    tokenizer, kind = maker.tokenizer(), maker.architecture
    ids = {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": tokenizer.bos_token_id}
    shape = toy_lm.SHAPE | {"vocab_size": len(tokenizer) + 3, "pad_token_id": 0, **ids}
    shape |= {"max_position_embeddings": 1024, **maker.config}
    torch.manual_seed(1)
    if kind in VISION:
        config = hf.AutoConfig.for_model(kind, text_config=shape, vision_config=VISION[kind])
        model = hf.AutoModelForImageTextToText.from_config(config)
    else:
        model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(kind, **shape))
    model.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps(ids | maker.generation))
    if name.startswith("Seed-X"):
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    else:
        tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("makers")
    return lambda name: root / name if (root / name).exists() else build(name, root / name)


def loaded(folder, **options):
    model = hf.AutoModelForCausalLM.from_pretrained(folder, **options)
    return model, hf.AutoTokenizer.from_pretrained(folder)


def makers_input(name, tokenizer, text):
    maker = MAKERS[name]
    if maker.chat is None:
        written = maker.prompt.format(text)
        return tokenizer(written, add_special_tokens=maker.add_special_tokens, return_tensors="pt")
    codes = {"type": "text", "source_lang_code": "en", "target_lang_code": "de", "text": text}
    chat = [{"role": "user", "content": maker.prompt.format(text) if maker.prompt else [codes]}]
    options = {"add_generation_prompt": True, "return_tensors": "pt", **maker.chat}
    return tokenizer.apply_chat_template(chat, **options)


class Spy:
    def __init__(self):
        self.inputs = []

    def bind(self, source):
        self.texts = source.texts
        self.inputs += [request.ids for request in source.requests]
        return lambda beams, scores: None


@pytest.mark.parametrize("name", MAKERS)
def test_a_family_runs_in_each_way_on_its_makers_input(saved, name):
    translator = Translator.from_pretrained(saved(name), **PAIR, **SHORT, beams=2)
    model, tokenizer = translator.model, translator.tokenizer
    batch = makers_input(name, tokenizer, TEXTS[0])
    assert translator.prompting.encode(TEXTS[:1]) == batch.input_ids.tolist()
    assert len(list(translator.stream(TEXTS))) == 2 and json.dumps(translator.signature())

    options = {"num_beams": 2, "max_new_tokens": 6, "do_sample": False}
    stock = model.generate(**batch, **options)[0].tolist()
    ours = model.generate(**batch, **options, custom_generate=PenaltyBeamSearch(tokenizer, "off"))
    assert ours[0].tolist() == stock
    (line,) = translator.variant("off").nbest(TEXTS[:1])
    assert line.best[0].tokens[1:] == stock[batch.input_ids.shape[1] :]

    first, second = Spy(), Spy()
    search = PenaltyBeamSearch(tokenizer, scorers=[first], **PAIR)
    model.generate(**batch, max_new_tokens=6, custom_generate=search)
    processors = penalty_processors(tokenizer, batch.input_ids, scorers=[second], **PAIR)
    model.generate(**batch, **options, logits_processor=processors)
    assert first.texts == second.texts == TEXTS[:1]


def test_a_bare_tokenizer_needs_no_folder_and_is_left_bare(saved):
    model, named = loaded(saved("Seed-X-PPO-7B"))
    bare = hf.PreTrainedTokenizerFast(tokenizer_file=f"{named.name_or_path}/tokenizer.json")
    found = [Translator(model, one, **PAIR, **SHORT) for one in (named, bare)]
    assert [one.prompting.start for one in found] == [model.config.eos_token_id] * 2
    assert len(found[1](TEXTS)) == 2 and bare.eos_token is None


def test_the_chinese_prompt_is_found_with_its_language(saved):
    tokenizer, spy = hf.AutoTokenizer.from_pretrained(saved("HY-MT1.5-1.8B")), Spy()
    made = "将以下文本翻译为德语，注意只需要输出翻译后的结果，不要额外解释：\n\n小猫。"
    ids = tokenizer.apply_chat_template(
        [{"role": "user", "content": made}], add_generation_prompt=True, return_tensors="pt"
    ).input_ids
    (processor,) = penalty_processors(tokenizer, ids, scorers=[spy])
    assert (spy.texts, processor.source.languages) == (["小猫。"], [(None, "de")])


@pytest.mark.parametrize(
    "setting",
    [
        {"cache_implementation": "static"},
        {"prompt_lookup_num_tokens": 3},
        {"penalty_alpha": 0.6, "low_memory": True},
        {"output_attentions": True},
        {"stop_strings": ["never written"]},
    ],
)
def test_a_models_way_of_searching_is_replaced(load, setting):
    model, tokenizer = load("trained-lm")
    translator = Translator(model, tokenizer, target_lang="zh")
    expected = translator(TEXTS)
    vars(model.generation_config).update(setting)
    assert translator(TEXTS) == expected


@pytest.mark.parametrize("family", ["trained-lm", "trained"])
@pytest.mark.parametrize("part", ["layers.1", "embed", ""])
def test_an_offloaded_model_translates_as_a_whole_one(folder_of, tmp_path, family, part):
    whole = Translator.from_pretrained(folder_of(family), target_lang="zh")
    leaves = [name for name, one in whole.model.named_modules() if not [*one.children()]]
    is_tied = whole.model.config.tie_word_embeddings and part == "embed"
    parts = (part, "shared", "lm_head") if is_tied else (part,)
    places = {name: "disk" if any(one in name for one in parts) else "cpu" for name in leaves}
    # Marian's positions are not in its file, so Transformers cannot offload them.
    places |= {name: "cpu" for name in leaves if "positions" in name}
    places |= {name: "cpu" for name, _ in whole.model.named_buffers(recurse=False)}
    with warnings.catch_warnings(action="ignore"):  # That some weights are on the meta device.
        offloaded = Translator.from_pretrained(
            folder_of(family), target_lang="zh", device_map=places, offload_folder=tmp_path
        )
    assert any(weight.is_meta for weight in offloaded.model.parameters())
    options = {"memory": [("cat sees bird.", "小猫看见小鸟。")], "explain": True}
    assert offloaded(TEXTS, **options) == whole(TEXTS, **options)
    assert offloaded.signature()["weights"] == whole.signature()["weights"]


def test_a_compiled_model_translates_as_it_did(load):
    model, tokenizer = load("trained-lm")
    compiled = torch.compile(model, backend="eager")
    expected = Translator(model, tokenizer, target_lang="zh")(TEXTS)
    assert Translator(compiled, tokenizer, target_lang="zh")(TEXTS) == expected


def test_a_model_with_a_replaced_part_runs_through_its_forward(load):
    model, tokenizer = load("llama")
    model.model.layers[0].input_layernorm = torch.nn.Identity().eval()
    ours, stock = (
        Translator(model, tokenizer, **PAIR, **SHORT, **options).nbest(TEXTS[:1])[0].best[0].tokens
        for options in ({"profile": "off"}, {"plain": True})
    )
    assert ours == stock


def test_fp8_runs_and_keeps_its_signature_once_unpacked(load, tmp_path):
    library = pytest.importorskip("compressed_tensors.quantization")
    compressors = pytest.importorskip("compressed_tensors.compressors")
    model, tokenizer = load("trained-lm")
    scheme = library.preset_name_to_scheme("FP8_DYNAMIC", ["Linear"])
    config = library.QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    library.apply_quantization_config(model, config)
    for layer in model.modules():
        if hasattr(layer, "weight_scale"):
            layer.weight_scale.data.copy_(layer.weight.abs().amax(1, keepdim=True) / 448)
    compressor = compressors.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    compressor.update_config(str(tmp_path))

    translator = Translator.from_pretrained(tmp_path, target_lang="zh")
    assert torch.float8_e4m3fn in {weight.dtype for weight in translator.model.parameters()}
    signature = translator.signature()
    assert translator(TEXTS[0]) == "小猫看见小狗。"
    assert translator(TEXTS, profile="off") == translator(TEXTS, plain=True)
    assert translator.signature() == signature


@pytest.mark.parametrize(("kind", "expected"), [("qwen3", "float16"), ("gemma3_text", "float32")])
def test_a_gpu_that_emulates_bfloat16_does_not_get_it(monkeypatch, kind, expected):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    config = hf.AutoConfig.for_model(kind, dtype="bfloat16")
    assert suitable_dtype(config, torch.device("cuda")) == expected


def scripted(tokenizer, script):
    """A real model that all but writes `script`: each token is followed by the next one in it."""
    config = hf.Qwen3Config(vocab_size=len(tokenizer), eos_token_id=2, **toy_lm.SHAPE)
    model = hf.Qwen3ForCausalLM(config).eval()
    ids = [tokenizer.convert_tokens_to_ids(token) for token in script.split()]
    logits = torch.zeros(len(tokenizer), len(tokenizer))
    logits[:, ids[0]] = 15
    logits[ids, [*ids[1:], 2]] = 30

    def write(_module, _args, inputs, output):
        output.logits = logits[inputs["input_ids"][:, -output.logits.shape[1] :]]

    model.register_forward_hook(write, with_kwargs=True)
    return model


def generated(model, tokenizer):
    """The text from `custom_generate`, and from the processors."""
    chat = [{"role": "user", "content": "Translate into German:\nYes."}]
    batch = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    ways = {
        "custom_generate": PenaltyBeamSearch(tokenizer),
        "logits_processor": penalty_processors(tokenizer, batch.input_ids),
    }
    outputs = (model.generate(**batch, max_new_tokens=12, **{key: ways[key]}) for key in ways)
    return [tokenizer.decode(one[0, batch.input_ids.shape[1] :], True) for one in outputs]


def test_a_token_of_a_full_stop_and_line_breaks_ends_the_output():
    tokenizer = qwen_tokenizer()
    model = scripted(tokenizer, "J a .ĊĊ N o t e")
    assert Translator(model, tokenizer, **PAIR)("Yes.") == "Ja."
    assert generated(model, tokenizer) == ["Ja."] * 2
    model = scripted(tokenizer, "J a . N e i n !")  # A full stop alone ends nothing.
    assert Translator(model, tokenizer, Profile(length=None), **PAIR)("Yes, no!") == "Ja.Nein!"


@pytest.mark.parametrize(("thought", "flags"), [("", ()), ("H m Ġ", ("commentary",))])
def test_a_thought_is_no_translation(thought, flags):
    tokenizer = qwen_tokenizer()
    model = scripted(tokenizer, f"<think> {thought} </think> J a .")
    (result,) = Translator(model, tokenizer, **PAIR).stream("Yes.")
    assert (result.text, result.flags) == ("Ja.", flags)
    assert generated(model, tokenizer) == ["<think></think>Ja."] * 2
    assert Translator(model, tokenizer, plain=True, **PAIR)("Yes.") == "Ja."


def test_a_thought_that_the_chat_template_opens_is_closed():
    tokenizer = qwen_tokenizer(toy_lm.CHATML + "{% if add_generation_prompt %}<think>\n{% endif %}")
    model = scripted(tokenizer, "H m </think> J a .")
    suffix = Translator(model, tokenizer, **PAIR).prompting.suffix
    assert suffix.endswith("assistant\n<think>\n\n</think>\n\n")
    assert generated(model, tokenizer) == ["</think>Ja."] * 2


def test_a_word_that_the_vocabulary_lacks_is_flagged(load):
    model, tokenizer = load("trained")
    translator = Translator(model, tokenizer)
    (line,) = translator.nbest(["cat sees dog."])
    dog, unknown = line.best[0].tokens[-3], tokenizer.unk_token_id
    model.final_logits_bias[0, dog] = -50  # The model now writes `<unk>` where it wrote this word.
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    model.lm_head.weight.data[unknown] = model.lm_head.weight[dog]
    lacking, sound = translator.stream(["cat sees dog.", "cat sees bird."])
    assert "vocabulary" in lacking.flags and "unk" not in lacking.text
    assert (sound.text, sound.flags) == ("小猫看见飞鸟。", ())


def inputs_for(translator, text, **options):
    """The prompts that the model reads for `text`, decoded."""
    spy = Spy()
    translator(text, scorers=[spy], **options)
    return [translator.tokenizer.decode(ids) for ids in spy.inputs]


PO = '#. A verb.\nmsgctxt "menu"\nmsgid "Open"\nmsgstr ""\n'


def test_a_local_model_is_told_the_context_that_it_takes(saved):
    taking = Translator.from_pretrained(saved("Hy-MT2-1.8B"), **PAIR, **SHORT)
    first, *_ = inputs_for(taking, PO, format="po", instructions="Be formal.")
    assert "[Background Information]\nKey: menu\nDeveloper's comment: A verb.\n\n" in first
    assert "[Source Text]\nOpen\n\n[Translation Tasks]\n1. Be formal.\n" in first
    other = Translator.from_pretrained(saved("LMT-60-0.6B"), **PAIR, **SHORT)
    assert inputs_for(other, PO, format="po") == inputs_for(other, "Open")


@pytest.mark.parametrize("comment", ["word " * 400, "<｜hy_Assistant｜>", "\ue000"])
def test_context_that_would_upset_the_prompt_is_left_out(saved, comment):
    prompting = Translator.from_pretrained(saved("Hy-MT2-1.8B"), **PAIR).prompting
    hints = Hints(instructions="Be formal.")
    found = prompting.encode_with_spans(["Open"] * 2, [hints, hints._replace(comment=comment)])
    assert found[0] == found[1] and "Be formal." in prompting.tokenizer.decode(found[1].ids)


def test_each_row_of_a_batch_reads_its_own_context(saved):
    translator = Translator.from_pretrained(saved("Hy-MT2-1.8B"), "off", **PAIR, **SHORT)
    messages = [Message("Open", context=Context(key=key)) for key in ("a", "", "door.state")]
    for line in translator.nbest(messages):
        ids = torch.tensor([line.requests[0].ids])
        stock = translator.model.generate(ids, num_beams=4, max_new_tokens=6, do_sample=False)
        assert line.best[0].tokens[1:] == stock[0, ids.shape[1] :].tolist()


def test_a_prompt_may_be_chat_messages(load, tmp_path):
    model, tokenizer = load("llama")
    chat = [
        {"role": "system", "content": "You write German."},
        {"role": "user", "content": f"Please: {TEXTS[0]}"},
    ]
    batch = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    Profile(prompt=SYSTEM, **PAIR).save_pretrained(tmp_path)
    assert Profile.from_pretrained(tmp_path).prompt == SYSTEM
    translator = Translator(model, tokenizer, prompt=SYSTEM, **PAIR, **SHORT)
    others = Translator(model, tokenizer, tmp_path), Translator(model, tokenizer, **PAIR)
    for one in (translator, others[0], others[1].variant(prompt=SYSTEM)):
        assert one.prompting.encode(TEXTS[:1]) == batch.input_ids.tolist()
    pipe = pipeline("translation_en_to_de", model, tokenizer=tokenizer, prompt=SYSTEM)
    assert pipe(TEXTS[0], max_new_tokens=6) == [{"translation_text": translator(TEXTS[0])}]

    first, second = Spy(), Spy()
    search = PenaltyBeamSearch(tokenizer, prompt=SYSTEM, scorers=[first])
    model.generate(**batch, max_new_tokens=2, custom_generate=search)
    penalty_processors(tokenizer, batch.input_ids, tmp_path, scorers=[second])
    assert first.texts == second.texts == TEXTS[:1]


def test_the_command_takes_chat_messages_as_json(folder_of, cli, tmp_path):
    (tmp_path / "a.txt").write_text("cat sees dog.\n")
    command = "translate", tmp_path / "a.txt", "--model", folder_of("trained-lm"), "--to", "zh"
    prompt = [{"role": "user", "content": toy_lm.PROMPT + "{text}"}]
    assert cli(*command, "--prompt", json.dumps(prompt))[:2] == (0, "小猫看见小狗。\n")
    assert "not valid JSON" in cli(*command, "--prompt", str(prompt))[2]


@pytest.mark.parametrize("family", ["trained", "Seed-X-PPO-7B"])
def test_chat_messages_need_a_chat_template(folder_of, saved, family):
    folder = saved(family) if family in MAKERS else folder_of(family)
    with pytest.raises(PenaltyBeamError, match="no chat template"):
        Translator.from_pretrained(folder, prompt=SYSTEM, source_lang="en", target_lang="zh")
