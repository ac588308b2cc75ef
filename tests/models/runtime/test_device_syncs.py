"""The path that a GPU takes, on a CPU that pretends to be another device."""

from collections import Counter

import pytest
import torch
import toy
import toy_lm
from torch.overrides import TorchFunctionMode

from hf_penalty_beam import PenaltyBeamSearch, Translator
from hf_penalty_beam.generation.search.beam import Search
from hf_penalty_beam.models.runtime.batches import pad_batch

# Each of these reads a result, or sends data from the host, and so waits for the device.
WAITS = {
    "tolist", "item", "numpy", "cpu", "__bool__", "__int__", "__float__", "__index__", "nonzero",
    "masked_select", "unique", "new_tensor", "as_tensor", "to the device",
}  # fmt: skip
PAIR = {"source_lang": "en", "target_lang": "zh"}
NOT_ON_MPS = {"take", "double", "float64"}


class Device(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function == torch.Tensor.is_cpu.__get__:
            return False
        name, kwargs = function.__name__, kwargs or {}
        result = function(*args, **kwargs)
        self.calls[name] += 1
        self.calls["float64"] += getattr(result, "dtype", None) == torch.float64
        if name in ("__getitem__", "__setitem__"):
            parts = args[1] if isinstance(args[1], tuple) else args[1:2]
            self.calls["nonzero"] += any(getattr(p, "dtype", None) == torch.bool for p in parts)
            self.calls["to the device"] += any(isinstance(part, list) for part in parts)
        self.calls["to the device"] += name == "tensor" and "device" in kwargs
        return result


@pytest.fixture
def calls_by_step(load, monkeypatch):
    def calls_by_step(family, sources, **options):
        (model, tokenizer), device, steps = load(family), Device(), []
        prompt = None if model.config.is_encoder_decoder else toy_lm.PROMPT
        translator = Translator(model, tokenizer, prompt=prompt, **PAIR)
        ids, mask = pad_batch(
            translator.prompting.encode(sources), translator.prompting.pad, model.device
        )
        ids, mask = translator.prompting.family.repad_for_generate(ids, mask)
        batch = {"input_ids": ids, "attention_mask": mask}
        search = PenaltyBeamSearch(tokenizer, prompt=prompt, **PAIR)
        options |= {
            "num_beams": 4,
            "max_new_tokens": 15,
            "do_sample": False,
            "custom_generate": search,
        }
        expected, step = model.generate(**batch, **options), Search.step

        def counted(self):
            device.calls = Counter()
            goes_on = step(self)
            steps.append(+device.calls)
            return goes_on

        with monkeypatch.context() as patch, device:
            patch.setattr(Search, "step", counted)
            assert model.generate(**batch, **options).tolist() == expected.tolist()
        assert all(calls["scaled_dot_product_attention"] for calls in steps)
        return steps

    return calls_by_step


@pytest.mark.parametrize("family", ["trained", "t5", "llama", "hunyuan", "trained-lm"])
def test_a_step_waits_for_the_device_once(calls_by_step, family):
    steps = calls_by_step(family, toy.SOURCES, suppress_tokens=list(range(20, 30)))
    assert NOT_ON_MPS.isdisjoint(name for calls in steps for name in calls)
    # The first step also sends the banned tokens, and the last runs the processor that forces an end.
    waits = [{name: calls[name] for name in WAITS & set(calls)} for calls in steps[1:-1]]
    assert len(waits) > 3 and all(found == {"numpy": 1} for found in waits), waits


def test_calls_do_not_grow_with_the_sentences_that_finish(calls_by_step):
    sources = ["cat.", "big red bird eats blue fish."]
    few, many = (calls_by_step("trained", sources * copies) for copies in (2, 16))
    assert any(calls["split"] for calls in few)  # Some left while others went on.
    assert few == many
