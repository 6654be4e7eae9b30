"""TFLite and MXNet models, and the steps of torch's LSTM."""

import numpy as np
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema
from processes import TESTS, python
from reference import assert_same
from tflite_models import WEIGHT, float16_model, packed, tflite_model
from torch import nn

import tdq

FACE = TESTS / "graphs/mxnet/fixtures/mobilefacenet"


@pytest.fixture
def tflite(tmp_path):
    (tmp_path / "model.tflite").write_bytes(tflite_model())
    return tmp_path / "model.tflite"


def test_tflite_integers_keep_their_scales(tflite, out):
    dump = tdq.dump(tflite, out, np.int8([[3, -1, 5]]), bits=8)
    weight = WEIGHT * np.float32([[1], [2]])
    real = np.float32([[1, -1, 2]]) @ weight.T
    assert list(dump.activations) == ["input", "dense", "real", "real@4"]
    assert_same(dump.weights["weight"].quantized.dequantize(), weight)
    assert_same(dump.activations["dense"].array, (real * 2 - 3).astype(np.int8))
    assert_same(dump.activations["dense"].quantized.dequantize(), real)
    assert_same(dump.activations["real@4"].array, np.abs(real))
    assert (dump.activations["dense"].op, dump.activations["dense"].sources) == (
        "FULLY_CONNECTED",
        ("input", "weight"),
    )


def test_tflite_stops_and_checks_inputs(tflite, out):
    with pytest.raises(ValueError, match=r"expects: input int8 \(1, 3\)"):
        tdq.dump(tflite, out, np.ones((1, 3), np.float32))
    assert list(tdq.dump(tflite, out, [[1, 2, 3]], until="dense").activations) == ["input", "dense"]


def test_an_mxnet_dump_equals_mxnets_own_tensors(tmp_path, out):
    expected = dict(np.load(f"{FACE}.npz"))
    dump = tdq.dump(f"{FACE},0", out, expected["data"], weights=tdq.Scheme(axis="output"))
    assert list(dump.activations) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(
            dump.activations[name].array, array, atol=1e-5 * np.abs(array).max()
        )
    first = next(entry for entry in dump.activations.values() if entry.op == "Convolution")
    assert first.sources[0] in expected
    assert dump.weights[first.sources[1]].quantized.scale.shape == first.shape[1:2]
    export = tdq.to_onnx(FACE, tmp_path / "face.onnx", expected["data"])
    again = tdq.dump(export.path, tmp_path / "again", expected["data"]).activations
    assert_same(again[export.outputs[0]].array, dump.activations[export.outputs[0]].array)


def test_graphs_need_no_torch(tflite, tmp_path):
    script = """
        import sys, numpy as np, tdq
        sys.modules["torch"] = None
        face, tflite, out = sys.argv[1:]
        tdq.dump(face, f"{out}/a", np.load(f"{face}.npz")["data"])
        print(tdq.dump(tflite, f"{out}/b", [[1, 2, 3]]))
    """
    assert python(script, FACE, tflite, tmp_path).stdout == "<Dump b: 1 weights, 4 activations>\n"


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("options", [{}, {"batch_first": True, "bias": False}, {"proj_size": 2}])
@pytest.mark.parametrize("kind", ["batch", "unbatched", "packed", "with state"])
def test_the_steps_of_a_stacked_bidirectional_lstm(out, options, kind):
    torch.manual_seed(0)
    lstm, x = nn.LSTM(3, 4, 2, bidirectional=True, **options), torch.randn(5, 5, 3)
    inputs = {
        "batch": (x,),
        "unbatched": (x[0],),
        "packed": (nn.utils.rnn.pack_sequence([x[0, :2], x[1]], enforce_sorted=False),),
        "with state": (x, (torch.randn(4, 5, lstm.proj_size or 4), torch.randn(4, 5, 4))),
    }[kind]
    dump = tdq.dump(lstm, out, inputs, lstm_steps=True).activations
    with torch.no_grad():
        cells = lstm(*inputs)[1][1].reshape(4, -1, 4)
    for index, step in enumerate(
        ["layer0/step4", "layer0_reverse/step0", "layer1/step4", "layer1_reverse/step0"]
    ):
        np.testing.assert_allclose(dump[f"/{step}:cell"].array[-1], cells[index, -1], atol=1e-5)
    gate = {
        name: dump[f"/layer1/step1:{name}"].array
        for name in ("input_gate", "forget_gate", "cell_gate", "cell")
    }
    before = dump["/layer1/step0:cell"].array
    assert_same(gate["cell"], gate["forget_gate"] * before + gate["input_gate"] * gate["cell_gate"])


def test_a_second_subgraph_is_listed(tmp_path, out):
    (tmp_path / "two.tflite").write_bytes(tflite_model(graphs=2))
    assert list(tdq.dump(tmp_path / "two.tflite", out).not_captured) == ["subgraph 1"]


def test_float16_weights_get_a_scale_for_each_output(tmp_path, out):
    (tmp_path / "half.tflite").write_bytes(float16_model())
    dump = tdq.dump(tmp_path / "half.tflite", out, weights=tdq.Scheme(axis="output"))
    assert_same(dump.weights["weight"].quantized.scale, np.float32([3, 6]) / 127)


def test_a_tflite_output_that_is_no_tensor_of_the_model(tmp_path, out):
    model = schema.ModelT.InitFromPackedBuf(tflite_model())
    model.subgraphs[0].outputs = [917504]
    (tmp_path / "m.tflite").write_bytes(packed(model))
    with pytest.raises(ValueError, match=r"m\.tflite is .*damaged"):
        tdq.dump(tmp_path / "m.tflite", out)
