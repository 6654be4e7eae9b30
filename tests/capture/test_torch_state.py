"""Dumping changes neither a model's result, nor the model, nor the caller's inputs."""

import types

import pytest
import torch
from networks import Apply, image, residual
from reference import assert_same
from torch import nn

import tdq


def test_one_tensor_given_three_times_stays_one(out):
    attention, x = nn.MultiheadAttention(96, 4, batch_first=True).eval(), torch.randn(2, 5, 96)
    with torch.no_grad():
        expected = attention(x, x, x)[0]
    assert_same(
        tdq.dump(attention, out, (x, x, x)).activations[":output.0"].array, expected.numpy()
    )


def test_objects_among_the_inputs_and_buffers_are_left_as_they_were(out):
    def step(self, cache):
        cache.keys.append(self.count.add_(1).clone())
        return cache.keys[0].add_(1)

    model, cache = Apply(step), types.SimpleNamespace(keys=[torch.zeros(())])
    model.register_buffer("count", torch.zeros(()))
    assert tdq.dump(model, out, cache).activations[":output"].array == 1
    assert (model.count, cache.keys) == (0, [0])


def test_weights_are_those_of_eval_mode(out):
    class Merging(nn.Linear):
        def train(self, mode=True):
            self.weight.data += self.training - mode
            return super().train(mode)

    model = Merging(1, 1, bias=False)
    model.weight.data.fill_(2)
    dump = tdq.dump(model, out, torch.ones(1))
    assert dump.weights["weight"].array == dump.activations[":output"].array == 3
    assert model.weight == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_constants_count_as_weights(tmp_path):
    model = Apply(lambda self, x: x * self.table)
    model.table = torch.arange(3.0)
    assert tdq.dump(model, tmp_path / "eager").weights["table"].array.tolist() == [0, 1, 2]
    frozen = tdq.dump(torch.jit.freeze(torch.jit.script(residual())), tmp_path / "frozen", image())
    assert (4, 3, 3, 3) in [entry.shape for entry in frozen.weights.values()]


def test_views_of_fresh_memory_are_repeatable(out):
    model = Apply(lambda _, x: torch.empty(2, 400)[0].copy_(x))
    assert (
        not tdq.dump(model, out, torch.ones(400), level="ops")
        .activations["/select:output"]
        .array.any()
    )


def test_calls_that_cannot_be_saved_are_listed(out):
    def forward(self, x):
        with pytest.raises(RuntimeError):
            self.failing(x)
        return torch.vmap(self.mapped)(x)

    dump = tdq.dump(
        Apply(forward, failing=nn.Linear(9, 1), mapped=nn.Linear(4, 1)), out, torch.ones(2, 4)
    )
    assert {"failing", "mapped"} <= set(dump.not_captured)
