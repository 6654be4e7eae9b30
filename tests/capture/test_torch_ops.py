"""Inside modules, and inside graphs."""

import pytest
import torch
from networks import Apply, image, needs_torchscript, residual
from reference import assert_same
from torch import nn

import tdq

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*nested"
)

GRAPHS = {
    "traced": lambda model: torch.jit.trace(model, image(), check_trace=False),
    "scripted": lambda model: torch.jit.script(model),
    "exported": lambda model: torch.export.export(model, (image(),)),
    "exported module": lambda model: torch.export.export(model, (image(),)).module(),
    "compiled": lambda model: torch.compile(model, backend="eager"),
}
TRACED, SCRIPTED = (pytest.param(kind, marks=needs_torchscript) for kind in ("traced", "scripted"))


def test_ops_are_named_under_their_module_with_their_sources(out):
    model = residual()
    activations = tdq.dump(model, out, image(), level="ops").activations
    add = activations["block/add:output"]
    assert add.sources == ("block.bn:output", "stem:output")
    assert_same(add.array, activations["block.bn:output"].array + activations["stem:output"].array)
    assert activations["stem/convolution:output"].sources == (
        ":input.0",
        "stem.weight",
        "stem.bias",
    )
    assert {"block.relu#1/relu:output", "/mean:output", "block.bn/native_batch_norm:output"} <= set(
        activations
    )
    assert_same(activations[":output"].array, model(image()).detach().numpy())


def test_a_repeated_op_is_counted(out):
    activations = tdq.dump(
        Apply(lambda _, x: x + 1 + 2), out, torch.zeros(()), level="ops"
    ).activations
    assert {name: entry.array for name, entry in activations.items()} == {
        ":input.0": 0,
        "/add:output": 1,
        "/add#1:output": 3,
        ":output": 3,
    }


@pytest.mark.parametrize("level", ["modules", "ops"])
@pytest.mark.parametrize("kind", [TRACED, SCRIPTED, "exported", "exported module", "compiled"])
def test_graphs_give_what_the_eager_model_gives(tmp_path, kind, level):
    eager = tdq.dump(residual(), tmp_path / "eager", image())
    model = GRAPHS[kind](residual())
    for _ in range(0 if kind == "exported" else 3):  # warm, so that it is optimized already
        model(image())
    dump = tdq.dump(model, tmp_path / "graph", image(), level=level)
    assert set(dump.weights) == set(eager.weights)
    assert {entry.record.hash for entry in eager.activations.values()} <= {
        entry.record.hash for entry in dump.activations.values()
    }
    assert ("block.conv:output" in dump.activations) == (kind in ("exported", "compiled"))


@pytest.mark.parametrize("kind", [TRACED, "exported", "exported module"])
def test_a_graph_frozen_in_training_is_refused(out, kind):
    with pytest.raises(ValueError, match="in training mode"):
        tdq.dump(GRAPHS[kind](residual().train()), out, image())


@needs_torchscript
def test_a_scripted_model_can_still_leave_training(out):
    dump = tdq.dump(torch.jit.script(residual().train()), out, image())
    assert_same(dump.activations[":output"].array, residual()(image()).detach().numpy())


@pytest.mark.parametrize("level", ["modules", "ops"])
def test_the_encoders_fast_path_is_kept(out, level):
    torch.manual_seed(0)
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    inputs = {
        "src": torch.randn(2, 3, 8),
        "src_key_padding_mask": torch.tensor([[False] * 3, [False, True, True]]),
    }
    dump = tdq.dump(model, out, inputs, level=level)
    with torch.no_grad():
        assert_same(dump.activations[":output"].array, model(**inputs).numpy())
    assert dump.activations["layers.0:output"].shape == (2, 3, 8)
    assert ("layers.0/_transformer_encoder_layer_fwd" in dump.not_captured) == (level == "ops")


def test_fused_attention_is_one_op_unless_it_is_opened(tmp_path):
    model, x = (
        Apply(lambda _, x: nn.functional.scaled_dot_product_attention(x, x, x)),
        torch.randn(1, 2, 3, 8),
    )
    fused = tdq.dump(model, tmp_path / "fused", x, level="ops")
    opened = tdq.dump(model, tmp_path / "opened", x, level="ops", open_attention=True)
    assert_same(fused.activations[":output"].array, model(x).numpy())
    assert ["fused" in reason for reason in fused.not_captured.values()] == [True]
    assert opened.not_captured == {}
    assert any("softmax" in name for name in opened.activations)


def test_a_fused_lstm_gives_the_same_dump_each_time(tmp_path):
    model, x = nn.LSTM(4, 8), torch.randn(5, 1, 4)
    first, second = (tdq.dump(model, tmp_path / name, x, level="ops") for name in "ab")
    assert first.manifest == second.manifest
