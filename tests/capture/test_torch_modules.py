"""The ways in which hooks lose or spoil tensors."""

import collections
import copy
import dataclasses
import os

import numpy as np
import pytest
import torch
import transformers
from networks import Apply, image, residual
from reference import assert_same
from torch import nn

import tdq


def values(entries):
    return {name: entry.array.tolist() for name, entry in entries.items()}


def test_every_call_equals_what_copying_hooks_see(out):
    model, expected = residual(), []
    dump = tdq.dump(model, out, image(), bits=8)
    for module in model.modules():
        module.register_forward_pre_hook(lambda _, args: expected.append(args[0].detach().clone()))
        module.register_forward_hook(
            lambda _, args, result: expected.append(result.detach().clone())
        )
    model(image())
    for entry, tensor in zip(dump.activations.values(), expected, strict=True):
        assert_same(entry.array, tensor.numpy())
        assert_same(
            entry.quantized.data,
            np.rint(tensor.numpy() / (tensor.abs().max() / 127).item()).astype(np.int8),
        )
    assert list(dump.activations)[:4] == [
        ":input.0",
        "stem:input.0",
        "stem:output",
        "block:input.0",
    ]
    assert dump.activations["block.relu#1:output"].path.name == "4-block.relu-ReLU-output.bin"
    assert dump.activations[":input.0"].path.name == "8-Residual-input-0.bin"
    assert dump.activations["block.bn:input.0"].sources == ("block.conv:output",)
    assert dump.activations["block.relu#1:input.0"].sources == ()  # += came between
    assert dump.verify() == []


def test_in_place_inputs_are_saved_first_and_the_callers_tensor_is_spared(out):
    x = torch.tensor([1.0, -2.0])
    assert values(tdq.dump(nn.ReLU(inplace=True), out, x).activations) == {
        ":input.0": [1, -2],
        ":output": [1, 0],
    }
    assert x.tolist() == [1, -2]


@pytest.mark.parametrize("count", [4, 100_000])
def test_a_change_that_torch_does_not_count_is_still_seen(out, count):
    def twice(self, x):
        self.see(x)
        x.data += 1
        return self.see(x)

    dump = tdq.dump(Apply(twice, see=nn.Identity()), out, torch.zeros(count))
    assert [dump.activations[name].array.mean() for name in ("see:output", "see#1:input.0")] == [
        0,
        1,
    ]


def test_filters_keep_file_names(tmp_path):
    whole = tdq.dump(residual(), tmp_path / "whole", image())
    part = tdq.dump(
        residual(), tmp_path / "part", image(), include=["Conv*", "fc:output"], exclude="*:input*"
    )
    assert list(part.weights) == ["stem.weight", "stem.bias", "block.conv.weight"]
    assert list(part.activations) == ["stem:output", "block.conv:output", "fc:output"]
    assert all(
        entry.path.name == whole.find(name)[0].path.name
        for name, entry in {**part.weights, **part.activations}.items()
    )


def test_tensors_inside_anything(out):
    @dataclasses.dataclass
    class Box:
        inside: object

    class Cache:
        def __init__(self, keys):
            self.keys, self.itself = keys, self

    Pair = collections.namedtuple("Pair", "left right")
    t = torch.tensor
    result = (
        None,
        [t(1), {"q": t(2), "Q": t(3), "a.b": t(4), "a": {"b": t(5)}}],
        Box(Pair(t(6), "text")),
    )
    dump = tdq.dump(
        Apply(lambda _, **kwargs: result), out, {"mask": t(7.0), "cache": Cache([t(8)])}, bits=8
    )
    assert values(dump.activations) == {
        ":input.mask": 7, ":input.cache.keys.0": 8,
        ":output.1.0": 1, ":output.1.1.q": 2, ":output.1.1.Q": 3,
        ":output.1.1.a.b": 4, ":output.1.1.a.b~": 5, ":output.2.inside.left": 6,
    }  # fmt: skip
    assert len({name.lower() for name in os.listdir(out / "activations")}) == 10


def test_packed_sequences(out):
    lstm, x = nn.LSTM(2, 3), nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(1, 2)])
    activations = tdq.dump(lstm, out, x).activations
    with torch.no_grad():
        packed, (_, cell) = lstm(x)
    assert_same(activations[":output.0.data"].array, packed.data.numpy())
    assert_same(activations[":output.1.1"].array, cell.numpy())


BASE = torch.arange(24.0).reshape(1, 2, 3, 4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "dense"),
    [
        (lambda: BASE.bfloat16().transpose(1, 3), BASE.transpose(1, 3)),
        (lambda: BASE.to(memory_format=torch.channels_last), BASE),
        (lambda: BASE[0, 1, 1:, ::2].expand(3, 2, 2), BASE[0, 1, 1:, ::2].repeat(3, 1, 1)),
        (lambda: torch.empty(0, 3), torch.empty(0, 3)),
        (lambda: torch.tensor(2.5, requires_grad=True), torch.tensor(2.5)),
        (lambda: BASE > 5, BASE > 5),
        (lambda: torch.tensor([1 + 2j]).conj(), torch.tensor([1 - 2j])),
        (lambda: torch.tensor([1 + 2j]).conj().imag, torch.tensor([-2.0])),
        (lambda: torch.tensor([1.5, -2]).to(torch.float8_e4m3fn), torch.tensor([1.5, -2])),
        (BASE.to_sparse, BASE),
        (BASE.to_mkldnn, BASE),
        (
            lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(1)]),
            torch.tensor([[1.0, 1], [1, 0]]),
        ),
    ],
)
def test_every_kind_of_tensor_gives_its_logical_values(out, make, dense):
    tensor = make()
    entry = tdq.dump(Apply(lambda _: tensor), out, (), bits=8, text=True).activations[":output"]
    assert f"torch.{entry.dtype}" == str(tensor.dtype)
    assert_same(entry.array.astype(dense.numpy().dtype), dense.numpy())
    assert_same(tdq.read_text(entry.path_of("text"), entry.dtype, entry.shape), entry.array)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_torchs_quantized_tensors_keep_their_integers_and_scales(out):
    x = torch.quantize_per_channel(
        BASE, torch.tensor([0.5, 0.25]), torch.tensor([3, 4]), 1, torch.quint8
    )
    tdq.dump(Apply(lambda _: x), out, (), bits=8)
    entry = tdq.load(out).activations[":output"]
    assert_same(entry.array, x.int_repr().numpy())
    assert_same(entry.quantized.dequantize(), x.dequantize().numpy())


def test_all_of_the_state_is_saved_in_its_own_dtype(out):
    model = Apply(
        None, bn=nn.BatchNorm1d(2), a=nn.Linear(2, 2, bias=False), b=nn.Linear(2, 2, bias=False)
    )
    model.b.weight = model.a.weight
    model.register_buffer("angles", torch.ones(3, dtype=torch.float16), persistent=False)
    weights = tdq.dump(model, out).weights
    assert list(weights) == [*model.state_dict(), "angles"]
    for name, tensor in {**model.state_dict(), "angles": model.angles}.items():
        assert_same(weights[name].array, tensor.numpy())
    assert [weights[name].role for name in ("bn.weight", "bn.running_var")] == ["weight", "buffer"]


def test_the_output_axis_follows_the_op(out):
    layers = {
        "conv": nn.Conv2d(2, 3, 1),
        "up": nn.ConvTranspose2d(2, 5, 1),
        "gpt": transformers.Conv1D(7, 2),
    }
    weights = tdq.dump(Apply(None, **layers), out, weights=tdq.Scheme(axis="output")).weights
    assert [entry.quantized.scale.shape for entry in weights.values()] == [
        (3,),
        (),
        (5,),
        (),
        (7,),
        (),
    ]


def test_a_child_that_is_never_called_is_listed(out):
    x = torch.ones(2, 4)
    dump = tdq.dump(nn.MultiheadAttention(4, 2), out, (x, x, x))
    assert "out_proj.weight" in dump.weights
    assert dump.not_captured == {"out_proj": "it was not called"}


@pytest.mark.parametrize("x", [image(), torch.ones(2, 7, 8, 8)], ids=["success", "failure"])
def test_the_model_runs_in_eval_mode_and_is_left_as_found(out, x):
    model = residual().train()
    model.stem.eval()
    before = copy.deepcopy(model)
    if x.shape[1] == 3:
        assert_same(
            tdq.dump(model, out, x).activations[":output"].array, residual()(x).detach().numpy()
        )
    else:
        with pytest.raises(
            RuntimeError, match=r"failed in stem \(Conv2d\), given float32 \(2, 7, 8, 8\)"
        ):
            tdq.dump(model, out, x)
        assert os.listdir(out.parent) == []
    for module, twin in zip(model.modules(), before.modules(), strict=True):
        assert (module.training, vars(module).keys()) == (twin.training, vars(twin).keys())
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)


def test_the_model_may_still_resize_what_was_saved(out):
    model = Apply(lambda self, x: self.see(x.clone()).resize_(1000).fill_(1), see=nn.Identity())
    assert tdq.dump(model, out, torch.ones(2)).activations[":output"].shape == (1000,)


def test_generation_is_recorded_with_its_cache(out):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    model = transformers.LlamaForCausalLM(config).bfloat16().eval()
    options = {
        "input_ids": torch.tensor([[5, 6, 7]]),
        "max_new_tokens": 3,
        "min_new_tokens": 3,
        "do_sample": False,
        "pad_token_id": 0,
    }
    with tdq.record(model, out, bits=8):
        tokens = model.generate(**options)
    assert torch.equal(tokens, model.generate(**options))
    dump = tdq.load(out)
    assert dump.activations["#2:input.input_ids"].array.item() == tokens[0, 4]
    (keys,) = (name for name in dump.activations if name.startswith("#2:output") and "keys" in name)
    assert dump.activations[keys].shape == (1, 2, 5, 8)
    assert dump.activations["model.layers.0.self_attn:input.hidden_states"].dtype.name == "bfloat16"
    assert "model.rotary_emb.inv_freq" in dump.weights


def test_recording_leaves_gradients_alone(out):
    model, twin = residual(), residual()
    with tdq.record(model, out):
        model(image()).sum().backward()
    twin(image()).sum().backward()
    assert torch.equal(model.stem.weight.grad, twin.stem.weight.grad)


def test_a_block_that_never_calls_the_model_is_an_error(out):
    with pytest.raises(ValueError, match="not called"), tdq.record(residual(), out):
        pass
    assert not out.exists()


@pytest.mark.parametrize(
    ("setting", "count"), [("", None), ("0", None), ("1", 0), ("2", 16), ("3", 6)]
)
def test_the_switch(out, monkeypatch, setting, count):
    monkeypatch.setenv("TDQ_DUMP_INTERMEDIATE", setting)
    model = nn.ReLU()
    with tdq.record(model, out, switchable=True, layout=tdq.Layout("NC", align={"C": 8})):
        model(torch.ones(2, 3))
    assert out.exists() == (count is not None)
    if count is not None:
        entry = tdq.load(out).activations[":output"]
        assert entry.path.stat().st_size == 64
        assert (len(np.loadtxt(entry.path_of("text"))) if entry.path_of("text") else 0) == count
