"""Apple's GPUs have no float64 and no `take`. Here the CPU runs the code that they would."""

import pytest
import torch
import toy
from torch.overrides import TorchFunctionMode

from hf_penalty_beam import Profile, Translator, learn_qtable, penalty_processors


class LikeMps(TorchFunctionMode):
    """All tensors count as the device's, until `cpu()` has copied them."""

    def __init__(self):
        super().__init__()
        self.on_host, self.calls = [], 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "")
        self.calls += 1
        if name == "cpu" or any(one is host for one in args[:1] for host in self.on_host):
            self.on_host = [*self.on_host[-2:], result]
        else:
            assert name not in ("take", "put_", "index_reduce_", "_unique2"), name
            assert getattr(result, "dtype", None) != torch.float64, name
        return result


@pytest.mark.parametrize("family", ["trained", "t5"])
def test_only_operators_that_mps_has(load, set_threads, family):
    model, tokenizer = load(family)
    translator = Translator(
        model, tokenizer, target_lang="zh", generation={"min_length": 11, "max_length": 12}
    )
    table = learn_qtable(translator, toy.pairs(20)).profile.qtable
    set_threads(5)  # So many that torch's own operations replace the CPU's kernels.
    ids = torch.tensor(translator.prompting.encode(toy.SOURCES[:1]))
    with LikeMps() as device:
        for profile in ("paper", Profile(qtable=table, qtable_weight=1)):
            variant = translator.variant(profile)
            assert variant("cat sees %s, 7 dog.")
            variant.signature()
            processors = penalty_processors(
                tokenizer, ids, profile, source_lang="en", target_lang="zh"
            )
            model.generate(ids, logits_processor=processors, max_length=5)
    assert device.calls > 1000
