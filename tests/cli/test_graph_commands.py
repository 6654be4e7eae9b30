import json
import re
from pathlib import Path

import numpy as np
import onnx
from processes import TESTS
from tflite_models import tflite_model

import tdq

FACE = TESTS / "graphs/mxnet/fixtures/mobilefacenet"
SHAPE = "--shape " + ",".join(map(str, np.load(f"{FACE}.npz")["data"].shape))


def test_layer_tables(run):
    Path("m.tflite").write_bytes(tflite_model())
    assert re.search(r"dense +FULLY_CONNECTED +int8 +\(1, 2\) +6\n", run("info m.tflite"))
    assert "--shape" in run(f"info {FACE}", 2)
    run(f"convert {FACE},0 {SHAPE} -o face.onnx")
    mxnet, converted = (
        json.loads(run(f"info {model} --json"))["layers"]
        for model in (f"{FACE} {SHAPE}", "face.onnx")
    )
    expected = np.load(f"{FACE}.npz")
    assert {row["name"]: tuple(row["shape"]) for row in mxnet} == {
        name: x.shape for name, x in expected.items()
    }
    counts = [row["parameters"] for row in mxnet if row["op"] == "Convolution"]
    assert counts == [row["parameters"] for row in converted if row["op"] == "Conv"] != []


def test_a_layer_table_counts_the_weights_inside_branches(run):
    then = "t () => (float[2] r) <float[2] k = {2, 3}> { r = Add(k, w) }"
    other = "e () => (float[2] r) { k = Constant<value = float {3}>() r = Mul(k, w) }"
    text = f"""<ir_version: 10, opset_import: ["": 21]>
        g (bool c) => (float[2] y) <float[2] w = {{1, 2}}> {{
            y = If<then_branch = {then}, else_branch = {other}>(c)
        }}"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert re.search(r"y +If +float32 +\(2,\) +5\n", run("info m.onnx"))


def test_random_inputs_take_the_graphs_dtype(run):
    Path("m.tflite").write_bytes(tflite_model())
    assert "4 activations" in run("dump m.tflite --shape 1,3 -o golden")


def test_cutting(run):
    run(f"convert {FACE} {SHAPE} -o face.onnx")
    run(f"dump face.onnx {SHAPE} -o whole")
    _, middle, *_, last = tdq.load("whole").activations.values()
    run(f"dump face.onnx {SHAPE} --until {middle.name} -o head")
    run(f"dump face.onnx --from {middle.name}=head/activations/{middle.path.name} -o tail")
    assert tdq.load("tail").activations[last.name].record.hash == last.record.hash
    assert f"stage1.onnx: {middle.name} -> " in run(
        f"convert face.onnx --split {middle.name} -o stages"
    )


def test_a_tflite_model_cannot_start_in_the_middle(run):
    Path("m.tflite").write_bytes(tflite_model())
    np.save("dense.npy", np.int8([[1, 2]]))
    assert "cannot start at dense" in run("dump m.tflite --from dense=dense.npy -o tail", 2)
