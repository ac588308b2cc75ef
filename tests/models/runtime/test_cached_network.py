"""A kept network follows its model, and survives a fork."""

import copy
import multiprocessing
import sys

import pytest
import torch

from hf_penalty_beam.models.runtime.cached_network import CachedNetwork

IDS = torch.tensor([[5, 6, 7, 1]])


@torch.no_grad()
def first_logits(network):
    decoder = network.current().start(IDS, torch.ones_like(IDS), None, None)
    return decoder.step(IDS[:, :1]).logits[0, 0]


def doubled(model):
    return {name: 2 * weight for name, weight in model.state_dict().items()}


CHANGES = {
    "shared": lambda model: model.share_memory(),
    "loaded": lambda model: model.load_state_dict(doubled(model)),
    "assigned": lambda model: model.load_state_dict(doubled(model), assign=True),
    "through data": lambda model: model.model.decoder.layers[0].self_attn.v_proj.weight.data.neg_(),
    "float64": lambda model: model.double(),
    "hooked": lambda model: model.lm_head.register_forward_hook(lambda _, __, out: -out),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_is_read_again(load, change):
    model, _ = load("marian")
    network = CachedNetwork(model)
    first_logits(network)
    before = network.current()
    assert network.current() is before
    CHANGES[change](model)
    assert network.current() is not before
    expected = model(IDS, decoder_input_ids=IDS[:, :1]).logits[0, 0].float()
    for one in (network, copy.deepcopy(network)):
        torch.testing.assert_close(first_logits(one), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads(load, set_threads):
    set_threads(2)
    network = CachedNetwork(load("marian")[0])
    first_logits(network)
    child = multiprocessing.get_context("fork").Process(target=first_logits, args=[network])
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
