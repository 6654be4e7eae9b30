"""Graphs as exporters and other quantizers write them."""

import numpy as np
import onnx
import pytest
import torch
from float_graphs import layers_of
from integer_layers import model_of, run_onnx
from onnx.helper import make_node

import tdq

RNG = np.random.default_rng(0)
X = RNG.standard_normal((1, 4, 6, 6), np.float32)


def normal(*shape):
    return RNG.normal(0, 0.4, shape).astype(np.float32)


CONSTANTS = {
    "w": normal(4, 4, 3, 3),
    "b": normal(4),
    "variance": np.abs(normal(4)) + 0.5,
    "matrix": normal(6, 6),
    "row": normal(6),
    "spread": np.abs(normal(6)) + 0.5,
    "rows": np.int64([-1, 6]),
    "zero": np.float32(0),
    "six": np.float32(6),
    "pads": np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
    "twice": np.float32([1, 1, 2, 2]),
}


def node(op, reads, output, **attributes):
    return make_node(op, reads.split(), [output], f"{output}_node", **attributes)


def conv(x, output):
    return node("Conv", f"{x} w b", output, pads=[1] * 4)


def pool(x, output):
    return node("MaxPool", x, output, kernel_shape=[2, 2])


@pytest.fixture
def convert(tmp_path):
    """Returns the converted model, and its layers in an integer dump, whose outputs are checked."""

    def run(nodes, outputs=("y",), opset=17, is_open=False, **options):
        used = {name: x for name, x in CONSTANTS.items() if any(name in n.input for n in nodes)}
        model = model_of(nodes, {"x": X}, used, outputs, opset)
        if is_open:
            model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"
            model.graph.ClearField("value_info")
        onnx.save(model, path := tmp_path / "float.onnx")
        fixed = tdq.to_qdq(path, tmp_path / "fixed.onnx", tdq.calibrate(path, None, [X]), **options)
        floats = tdq.dump(path, tmp_path / "float", X)
        dump = tdq.dump(fixed.path, tmp_path / "fixed", X, arithmetic="double_round")
        for name in outputs:
            arrays = (side.activations[name].array for side in (floats, dump))
            assert tdq.measure_error(*arrays).sqnr > 28
        return fixed, {name.removesuffix("_node"): e for name, e in layers_of(dump).items()}

    return run


def in_integers(layers):
    found = (entry.record.layer for entry in layers.values())
    return [layer.op for layer in found if layer.arithmetic != "float"]


@pytest.mark.parametrize("bits", [8, 16])
def test_an_output_that_a_relu_reads_keeps_its_negative_values(convert, bits):
    _, layers = convert([conv("x", "a"), node("Relu", "a", "y")], ("a", "y"), bits=bits)
    assert layers["a"].quantized.dequantize().min() < -1


def test_an_input_may_be_an_output(convert):
    fixed, _ = convert([conv("x", "y")], ("x", "y"))
    assert [value.name for value in onnx.load(fixed.path).graph.output] == ["x", "y"]


@pytest.mark.parametrize("name", ["c", "s"])
def test_a_layer_between_integer_ones_is_left_in_float(convert, name):
    nodes = [conv("x", "a"), conv("a", "c"), node("Add", "a c", "s"), conv("s", "y")]
    fixed, layers = convert(nodes, bits={name: None})
    assert fixed.left_in_float == {f"{name}_node": "as asked"}
    assert (layers[name].record.layer.arithmetic, len(in_integers(layers))) == ("float", 3)
    weights = {weight.name for weight in onnx.load(fixed.path).graph.initializer}
    assert (layers["c"].sources[1] in weights and layers["c"].dtype.kind == "f") == (name == "c")


@pytest.mark.parametrize(("own", "rest"), [(8, 16), (16, 8)])
def test_a_width_is_that_of_one_layer(convert, own, rest):
    _, layers = convert(
        [conv("x", "a"), conv("a", "c"), conv("c", "y")], bits={"c": own, "*": rest}
    )
    by_output = {entry.name: entry for entry in layers.values()}
    for name, bits in zip("acy", (rest, own, rest), strict=True):
        read = by_output[layers[name].record.layer.inputs[0]]
        assert (read.dtype.name, layers[name].dtype.name) == (f"int{bits}",) * 2


def test_a_float_op_reads_the_integers_of_a_tensor_with_two_widths(convert):
    nodes = [conv("x", "a"), node("Sigmoid", "a", "gate"), node("Mul", "a gate", "y")]
    _, layers = convert(nodes, bits={"Mul": 16})
    assert [entry.record.layer.op for entry in layers.values()].count("Conv") == 1


def test_a_branch_reads_the_integers_too(convert):
    result = onnx.helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, X.shape)
    branch = onnx.helper.make_graph([node("Tanh", "a", "inner")], "branch", [], [result])
    nodes = [conv("x", "a"), node("ReduceMax", "a", "peak", keepdims=0)]
    nodes += [node("Greater", "peak zero", "which")]
    _, layers = convert([*nodes, node("If", "which", "y", then_branch=branch, else_branch=branch)])
    assert [entry.record.layer.op for entry in layers.values()].count("Conv") == 1


def test_layers_after_an_op_from_outside_the_standard(convert):
    nodes = [node("Gelu", "x", "g", domain="com.microsoft"), conv("g", "a"), conv("a", "y")]
    assert in_integers(convert(nodes)[1]) == ["Conv", "Conv"]


def test_pools_and_moves_after_a_float_op_run_in_integers(convert):
    nodes = [node("Tanh", "x", "t"), pool("t", "p"), node("Transpose", "p", "y")]
    assert in_integers(convert(nodes)[1]) == ["MaxPool", "Transpose"]


def test_each_layer_in_float_has_its_reason(convert):
    resize = make_node("Resize", ["a", "", "twice"], ["y"], "resize", mode="cubic")
    nodes = [node("Relu", "x", "r"), node("Conv", "r r", "a"), resize]
    fixed, layers = convert(nodes)
    assert in_integers(layers) == ["Relu"]
    assert fixed.left_in_float == {
        "a_node": "its weight is not a constant matrix",
        "resize": "it interpolates",
    }


def test_batch_norms_are_folded_into_shared_weights(convert):
    nodes = [conv("x", "a"), node("BatchNormalization", "a variance b b variance", "n")]
    fixed, layers = convert([*nodes, conv("n", "y")])
    assert (fixed.left_in_float, in_integers(layers)) == ({}, ["Conv", "Conv"])


def test_constants_that_bound_or_pad_stay_what_they_are(convert):
    nodes = [conv("x", "a"), node("Clip", "a zero six", "r"), node("Mul", "r six", "m")]
    _, layers = convert([*nodes, node("Pad", "m pads zero", "p"), pool("p", "y")])
    assert in_integers(layers) == ["Conv", "Mul", "Pad", "MaxPool"]


@pytest.mark.parametrize("bits", [8, 16, {"m": 16}])
def test_a_matmul_takes_its_bias_in_int32(convert, tmp_path, bits):
    nodes = [node("MatMul", "x matrix", "m"), node("Add", "row m", "s"), node("Relu", "s", "y")]
    _, layers = convert(nodes, bits=bits)
    assert in_integers(layers) == ["MatMul"]
    bias = tdq.load(tmp_path / "fixed").weights[layers["m"].record.layer.bias]
    assert bias.dtype == np.int32
    np.testing.assert_allclose(bias.array * bias.quantized.scale, CONSTANTS["row"], atol=1e-3)


def test_a_matmul_with_a_vector(convert):
    assert in_integers(convert([node("MatMul", "x row", "y")])[1]) == ["MatMul"]


def test_sizes_that_are_worked_out_in_floats_stay_exact(convert):
    nodes = [
        node("Shape", "x", "shape"),
        node("Cast", "shape", "extents", to=onnx.TensorProto.FLOAT),
        node("Mul", "extents twice", "larger"),
        node("Cast", "larger", "sizes", to=onnx.TensorProto.INT64),
        make_node("Resize", ["x", "", "", "sizes"], ["r"]),
        conv("r", "y"),
    ]
    assert in_integers(convert(nodes, is_open=True)[1]) == ["Resize", "Conv"]


def test_an_old_opset_is_upgraded_quietly(convert, caplog):
    nodes = [conv("x", "a"), node("Upsample", "a twice", "u"), conv("u", "y")]
    fixed, layers = convert(nodes, opset=9)
    assert (fixed.left_in_float, in_integers(layers)) == ({}, ["Conv", "Resize", "Conv"])
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []


def test_a_model_over_2_gb_is_refused_before_it_is_read(tmp_path):
    model = model_of([node("MatMul", "x huge", "y")], {"x": X}, {})
    weight = model.graph.initializer.add(name="huge", dims=[6, 10**8], data_type=1, data_location=1)
    weight.external_data.add(key="location", value="absent.data")
    (path := tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    ranges = tdq.Calibration(method="minmax", samples=1, ranges={})
    with pytest.raises(ValueError, match=r"2\.4 GB of weights.*split it"):
        tdq.to_qdq(path, tmp_path / "fixed.onnx", ranges)


class Simulated(torch.nn.Module):
    """Quantizers only where training with them needs one."""

    def forward(self, x):
        def rounded(x, scale):
            return torch.fake_quantize_per_tensor_affine(x, scale, 3, -128, 127)

        scales, zeros = torch.linspace(0.01, 0.02, 6), torch.zeros(6, dtype=torch.int32)
        weight = torch.fake_quantize_per_channel_affine(self.weight, scales, zeros, 0, -128, 127)
        x = torch.nn.functional.max_pool2d(rounded(x, 0.03).relu(), 2).flatten(2)
        return rounded(torch.nn.functional.linear(x, weight, self.bias), 0.05)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchs_fake_quantization_runs_in_integers(tmp_path, out):
    model = Simulated()
    model.weight, model.bias = (
        torch.nn.Parameter(torch.tensor(normal(*s))) for s in ((6, 9), (6,))
    )
    path = tmp_path / "m.onnx"
    torch.onnx.export(model, (torch.tensor(X),), path, input_names=["x"], dynamo=False)
    dump = tdq.dump(path, out, X, arithmetic="float32")
    assert in_integers(layers_of(dump)) == ["Relu", "MaxPool", "Reshape", "MatMul"]
    found = dump.activations[onnx.load(path).graph.output[0].name].array
    np.testing.assert_allclose(found, run_onnx(onnx.load(path), {"x": X}), atol=0.051)


def test_a_layer_reads_the_quantizer_before_an_idle_cast(tmp_path, out):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("Cast", "q", "same", to=onnx.TensorProto.UINT8),
        node("DequantizeLinear", "same scale zero", "real"),
        pool("real", "p"),
        node("QuantizeLinear", "p scale zero", "y"),
    ]
    meaning = {"scale": np.float32(0.1), "zero": np.uint8(99)}
    onnx.save(model_of(nodes, {"x": X}, meaning), path := tmp_path / "m.onnx")
    assert tdq.dump(path, out, X, arithmetic="float32").activations["y"].record.layer.inputs == (
        "q",
    )


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("bias", ["", "m row", "row m"])
def test_a_batch_norm_after_a_matmul_is_folded(convert, bias, is_open):
    nodes = [node("Reshape", "x rows", "r"), node("MatMul", "r matrix", "m")]
    nodes += [node("Add", bias, "s")] * bool(bias)
    nodes += [node("BatchNormalization", f"{'s' if bias else 'm'} spread row row spread", "y")]
    fixed, layers = convert(nodes, is_open=is_open)
    assert (fixed.left_in_float, in_integers(layers)) == ({}, ["Reshape", "Gemm"])
    assert layers["m"].record.layer.stands_for == "y"


def test_a_batch_norm_along_another_axis_than_the_matmuls_stays(convert):
    nodes = [node("MatMul", "x matrix", "m"), node("BatchNormalization", "m b b b variance", "y")]
    assert list(convert(nodes)[0].left_in_float) == ["y_node"]
