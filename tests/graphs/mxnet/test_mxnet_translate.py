import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from tdq.graphs.mxnet import Layer, input_names, locate, read_weights, translate
from tdq.graphs.mxnet.operators import OPERATORS

IMAGE = {"data": ((2, 3, 16, 16), "float32")}
SMALL = {"data": ((1, 2, 4, 4), "float32")}


def run(checkpoint, inputs):
    """Every layer's values, with the shapes and dtypes that the model declares for them."""
    model, layers = translate(checkpoint, {name: (x.shape, x.dtype) for name, x in inputs.items()})
    onnx.checker.check_model(model, full_check=True)
    model.graph.output.extend(model.graph.value_info)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    tensors = dict(zip(layers, session.run(list(layers), inputs), strict=True))
    declared = {output.name: tuple(output.shape) for output in session.get_outputs()}
    assert all(tensor.shape == declared[name] for name, tensor in tensors.items())
    return tensors


def check_against_mxnet(checkpoint, recording):
    expected = dict(np.load(recording))
    tensors = run(checkpoint, {name: expected.pop(name) for name in input_names(checkpoint)})
    assert list(tensors) == list(expected)
    for name, values in expected.items():
        assert (tensors[name].shape, tensors[name].dtype) == (values.shape, values.dtype), name
        tolerance = 3e-6 * np.abs(values).max()
        np.testing.assert_allclose(tensors[name], values, 0, tolerance, False, name)


def node(op, name, *inputs, **attributes):
    return {"op": op, "name": name, "inputs": [[i, 0] for i in inputs], "attrs": attributes}


@pytest.fixture
def face(saved, tmp_path):
    """A copy to edit."""
    for path in locate(saved / "mobilefacenet"):
        shutil.copyfile(path, tmp_path / path.name)
    return locate(tmp_path / "mobilefacenet")


@pytest.mark.parametrize("network", ["mobilefacenet", "operators"])
def test_every_tensor_equals_mxnets(saved, network):
    check_against_mxnet(locate(saved / network), saved / f"{network}.npz")


def test_the_fixtures_hold_every_operator(saved):
    def meaning(op):  # the same for an operator and its aliases
        operator = OPERATORS[op]
        return getattr(operator, "func", operator), getattr(operator, "args", ())

    symbols = [json.loads(path.read_text()) for path in saved.glob("*-symbol.json")]
    checked = {meaning(n["op"]) for s in symbols for n in s["nodes"] if n["op"] != "null"}
    assert [op for op in OPERATORS if meaning(op) not in checked] == []


def test_layers_heads_and_weights_keep_mxnets_names(face):
    model, layers = translate(face, IMAGE)
    assert [tensor.name for tensor in model.graph.input] == ["data"]
    assert [tensor.name for tensor in model.graph.output] == ["fc1_output", "softmax_output"]
    assert layers["conv_1_output"] == Layer(
        "conv_1", "LeakyReLU", ("conv_1_batchnorm_output", "conv_1_gamma")
    )
    assert layers["softmax_output"].inputs == ("fc7_output",)
    assert layers["fc1_output"].inputs[:2] == ("pre_fc1_output", "fc1_gamma")
    initializers = {tensor.name for tensor in model.graph.initializer}
    assert set(read_weights(face)) - initializers == {"fc1_gamma"}  # which is fixed at 1


@pytest.mark.parametrize(("key", "version"), [("param", 0), ("attr", 1)])
def test_old_files_give_the_same_tensors(face, saved, write_checkpoint, key, version):
    symbol = json.loads(face.symbol.read_text())
    nodes, index = [], {}
    for number, entry in enumerate(symbol["nodes"]):
        if "_moving_" in entry["name"]:
            continue
        index[number] = len(nodes)
        attributes = {
            name: text.replace(",", "L,").replace(")", "L)")
            for name, text in entry.get("attrs", {}).items()
        }
        old = {
            "op": {"elemwise_add": "_Plus", "_mul_scalar": "_MulScalar"}.get(
                entry["op"], entry["op"]
            ),
            "name": entry["name"],
            "inputs": [[index[i], output] for i, output, _ in entry["inputs"] if i in index],
            "backward_source_id": -1,
            "attr": {"ctx_group": "stage1", "weight_lr_mult": "0.1"},
        }
        nodes.append(old | {key: old.get(key, {}) | attributes})
    checkpoint = write_checkpoint(read_weights(face), nodes, version)
    check_against_mxnet(checkpoint, saved / "mobilefacenet.npz")


def test_a_symbol_saved_on_windows_reads_the_same(face):
    expected = translate(face, IMAGE)
    text = json.dumps(json.loads(face.symbol.read_text()), indent=2)
    face.symbol.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert translate(face, IMAGE) == expected


def test_nodes_of_one_name_stay_apart(write_checkpoint):
    nodes = [node("null", "data"), *(node("_mul_scalar", "fwd", i, scalar="2") for i in range(3))]
    tensors = run(write_checkpoint(nodes=nodes), {"data": np.ones(1, np.float32)})
    assert tensors == {"fwd_output": [2], "fwd#1_output": [4], "fwd#2_output": [8]}


def test_a_saved_batch_does_not_replace_the_input(write_checkpoint):
    nodes = [node("null", "data"), node("negative", "n", 0)]
    checkpoint = write_checkpoint({"arg:data": np.zeros(1, np.float32)}, nodes)
    assert run(checkpoint, {"data": np.ones(1, np.float32)}) == {"n_output": [-1]}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "takes the inputs data, but got none"),
        ({"image": IMAGE["data"]}, "takes the inputs data, but got image"),
        ({"data": ((1, 16, 16, 3), "float32")}, r"conv_1_conv2d_weight to be \(4, 16, 3, 3\)"),
        ({"data": ((1, 3, 32, 32), "float32")}, r"node pre_fc1 .*pre_fc1_weight to be \(8, 144\)"),
        ({"data": ((1, 3, 4, 4), "float32")}, "smaller than the kernel"),
        ({"data": ((0, 3, 16, 16), "float32")}, "sizes from 1 up"),
        ({"data": ((1, 3, 16, 16), "uint8")}, "floats only.*uint8"),
        ({"data": ((1, 3, 16, 16), "float64")}, "node conv_1_conv2d .*float64.*float32"),
    ],
)
def test_wrong_inputs_are_explained(face, inputs, message):
    with pytest.raises(ValueError, match=message):
        translate(face, inputs)


def test_a_missing_weight_is_not_taken_for_an_input(face, write_checkpoint):
    weights = read_weights(face)
    del weights["fc1_moving_var"]
    with pytest.raises(ValueError, match="params lacks fc1_moving_var"):
        input_names(face._replace(params=write_checkpoint(weights).params))


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Custom", {}, r"operator Custom \(node odd\)"),
        ("Activation", {"act_type": "mish"}, r"node odd \(Activation\).*act_type=mish, only relu"),
        ("Activation", {}, "act_type is missing"),
        ("Flatten", {"start": "2"}, "does not implement start=2"),
        ("Dropout", {"mode": "always"}, "mode=always"),
        ("softmax", {"use_length": "True"}, "use_length=True"),
        ("softmax", {"axis": "4"}, "has no axis 4"),
        ("softmax", {"dtype": "float16"}, "dtype=float16"),
        ("Pooling", {"kernel": "(2, 2)", "layout": "NHWC"}, "layout=NHWC"),
        ("Pooling", {"kernel": "(2, x)"}, r"kernel=\(2, x\)"),
        ("Pooling", {"kernel": "(2, 2)", "stride": "(0, 1)"}, r"stride=\(0, 1\)"),
        ("Pooling", {"kernel": "(2, 2)", "pooling_convention": "same"}, "convention=same"),
        ("Pooling", {"kernel": "(2, 2)", "pad": "(2, 2)"}, "wholly outside"),
        ("Reshape", {"shape": "(5, -1)"}, "32 elements do not fit"),
        ("Reshape", {"shape": "(-2, 0)"}, "does not fit"),
        ("Crop", {"h_w": "(3, 3)", "offset": "(2, 0)"}, r"no range\(2, 5\) on axis 2"),
        ("SliceChannel", {"num_outputs": "3"}, "does not divide"),
        ("Convolution", {}, "with 1 inputs"),
    ],
)
def test_what_is_not_implemented_is_named(write_checkpoint, op, attributes, message):
    checkpoint = write_checkpoint(nodes=[node("null", "data"), node(op, "odd", 0, **attributes)])
    with pytest.raises(ValueError, match=f"net-symbol.json.*{message}"):
        translate(checkpoint, SMALL)


@pytest.mark.parametrize(
    ("source", "message"), [([1, 0], "reads node 1, which is not before"), ([0], "not an MXNet")]
)
def test_a_bad_reference_is_named(write_checkpoint, source, message):
    nodes = [node("null", "data"), node("relu", "a") | {"inputs": [source]}]
    with pytest.raises(ValueError, match=message):
        translate(write_checkpoint(nodes=nodes), SMALL)


def test_a_deconvolution_both_strided_and_dilated_is_refused(write_checkpoint):
    window = {"kernel": "(2, 2)", "stride": "(2, 1)", "dilate": "(2, 1)", "num_filter": "1"}
    nodes = [node("null", "data"), node("null", "w"), node("Deconvolution", "up", 0, 1, **window)]
    checkpoint = write_checkpoint({"w": np.ones((2, 1, 2, 2), np.float32)}, nodes)
    with pytest.raises(ValueError, match=r"node up .*dilate=\(2, 1\)"):
        translate(checkpoint, SMALL)


def test_a_training_output_is_not_mistaken_for_the_first(write_checkpoint):
    nodes = [
        node("null", "data"),
        node("Dropout", "d", 0),
        node("relu", "r") | {"inputs": [[1, 1]]},
    ]
    with pytest.raises(ValueError, match="output 1 of d"):
        translate(write_checkpoint(nodes=nodes), SMALL)


@pytest.mark.parametrize("half", ["symbol", "params"])
@pytest.mark.parametrize("cause", ["empty", "cut short", "Git LFS pointer"])
def test_a_failed_download_is_named(face, half, cause):
    path = getattr(face, half)
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    path.write_bytes({"empty": b"", "cut short": path.read_bytes()[:999]}.get(cause, pointer))
    with pytest.raises(ValueError, match=f"{path.name} is (a )?{cause}"):
        translate(face, IMAGE)


def test_the_symbols_size_is_limited(face):
    with face.symbol.open("r+b") as file:
        file.truncate((64 << 20) + 1)
    with pytest.raises(ValueError, match="larger than 64 MiB"):
        input_names(face)
