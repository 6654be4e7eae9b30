"""ONNX Runtime alone gets these wrong on x86 without VNNI. The oracle is NumPy, in int64."""

import numpy as np
import onnx
import pytest
from integer_layers import model_of
from onnx import helper, numpy_helper

import tdq

ONE = np.float32(1)
STEP = np.float32(4096)  # of a quantized output, exact in float32


def extremes(shape, dtype):
    """Only the ends of the range, whose products overflow 16 bits in pairs."""
    limits = np.iinfo(dtype)
    return (
        np.random.default_rng(len(shape) + shape[0])
        .choice([limits.min, limits.max], shape)
        .astype(dtype)
    )


def product(x, x_zero, w, w_zero):
    return (x.astype(np.int64) - x_zero) @ (w.astype(np.int64) - w_zero)


def dumped(folder, nodes, feed, constants):
    onnx.save(model_of(nodes, feed, constants), folder / "m.onnx")
    return tdq.dump(folder / "m.onnx", folder / "golden", feed)


def node_of(op, inputs, output="y", **attributes):
    domain = "" if onnx.defs.has(op) else "com.microsoft"
    return helper.make_node(op, inputs.split(","), [output], domain=domain, **attributes)


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("w_type", [np.int8, np.uint8])
@pytest.mark.parametrize("x_type", [np.int8, np.uint8])
@pytest.mark.parametrize("zero_points", ["", ",xz", ",xz,wz"])
@pytest.mark.parametrize("op", ["MatMulInteger", "ConvInteger"])
def test_accumulators(tmp_path, op, zero_points, x_type, w_type, is_constant):
    x, w = extremes((20, 160), x_type), extremes((160, 128), w_type)
    zeros = {"xz": x_type(5), "wz": w_type(3)}
    constants = {name: zero for name, zero in zeros.items() if name in zero_points}
    expected = product(x, constants.get("xz", 0), w, constants.get("wz", 0))
    if op == "ConvInteger":
        x, w = x.T[None, :, :, None].copy(), w.T[:, :, None, None].copy()
        expected = expected.T[None, :, :, None]
    feed = {"x": x}
    (constants if is_constant else feed)["w"] = w
    golden = dumped(tmp_path, [node_of(op, f"x,w{zero_points}")], feed, constants)
    np.testing.assert_array_equal(golden.activations["y"].array, expected)
    assert list(golden.activations) == [*feed, "y"]
    np.testing.assert_array_equal(golden.find("w")[0].array, w, strict=True)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("QLinearMatMul", "x,one,xz,w,one,wz,step,yz"),
        ("QLinearConv", "x,one,xz,w,one,wz,step,yz"),
        ("QGemm", "x,one,xz,w,one,wz,,step,yz"),
    ],
)
def test_quantized_outputs(tmp_path, op, inputs):
    x, w = extremes((20, 64), np.uint8), extremes((64, 32), np.int8)
    expected = np.clip(np.rint(product(x, 5, w, 0) / STEP) + 128, 0, 255)
    if op == "QLinearConv":
        x, w = x.T[None, :, :, None].copy(), w.T[:, :, None, None].copy()
        expected = expected.T[None, :, :, None]
    zeros = {"xz": np.uint8(5), "wz": np.int8(0), "yz": np.uint8(128)}
    constants = {"w": w, "one": ONE, "step": STEP, **zeros}
    golden = dumped(tmp_path, [node_of(op, inputs)], {"x": x}, constants)
    np.testing.assert_array_equal(golden.activations["y"].array, expected)


@pytest.mark.parametrize(
    "nodes",
    [
        [node_of("DynamicQuantizeMatMul", "x,w,scales")],
        [node_of("DynamicQuantizeMatMul", "x,w,scales,zeros")],
        [
            helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
            node_of("MatMulIntegerToFloat", "q,w,s,scales,z,zeros"),
        ],
    ],
)
def test_floats_that_are_quantized_on_the_way(tmp_path, nodes):
    x, w = extremes((20, 64), np.uint8), extremes((64, 32), np.int8)  # x gets a scale of 1
    constants = {"w": w, "scales": np.ones(32, np.float32), "zeros": np.zeros(32, np.int8)}
    golden = dumped(tmp_path, nodes, {"x": np.float32(x)}, constants)
    np.testing.assert_array_equal(golden.activations["y"].array, product(x, 0, w, 0))


def test_attention(tmp_path):
    """One token attends to itself alone, so the output is its value."""
    x, w = extremes((1, 1, 64), np.uint8), extremes((64, 192), np.int8)
    constants = {"w": w, "bias": np.zeros(192, np.float32), "one": ONE}
    node = node_of("QAttention", "x,w,bias,one,one", num_heads=2)
    golden = dumped(tmp_path, [node], {"x": x}, constants)
    np.testing.assert_array_equal(golden.activations["y"].array, product(x, 0, w[:, 128:], 0))


def test_lstm(tmp_path):
    x, w = extremes((1, 4, 64), np.uint8), extremes((1, 64, 32), np.int8)
    constants = {"w": w, "r": w[:, :8], "scale": np.float32([2**-17]), "zero": np.int8([0])}
    node = node_of("DynamicQuantizeLSTM", "x,w,r,,,,,,scale,zero,scale,zero", hidden_size=8)
    golden = dumped(tmp_path, [node], {"x": np.float32(x)}, constants)
    inward, outward, _, cell = np.split(product(x, 0, w, 0) * 2.0**-17, 4, -1)
    hidden = np.tanh(np.tanh(cell) / (1 + np.exp(-inward))) / (1 + np.exp(-outward))
    np.testing.assert_allclose(golden.activations["y"].array[0], hidden, atol=1e-5)


def test_a_product_inside_a_branch(tmp_path):
    x, w = extremes((20, 64), np.uint8), extremes((64, 32), np.int8)
    result = helper.make_tensor_value_info("sums", onnx.TensorProto.INT32, None)
    branch = helper.make_graph(
        [node_of("MatMulInteger", "x,w", "sums")],
        "b",
        [],
        [result],
        [numpy_helper.from_array(w, "w")],
    )
    node = node_of("If", "flag", then_branch=branch, else_branch=branch)
    golden = dumped(tmp_path, [node], {"x": x, "flag": np.array(True)}, {})
    np.testing.assert_array_equal(golden.activations["y"].array, product(x, 0, w, 0))


@pytest.mark.parametrize("opset", [21, 20])
def test_a_product_inside_a_function(tmp_path, opset):
    x, w = extremes((20, 160), np.uint8), extremes((160, 128), np.int8)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("own", 1)]

    def call(name, inputs, output):
        return helper.make_node(name, inputs, [output], domain="own")

    bodies = {
        "Outer": call("Inner", ["a", "b"], "c"),
        "Inner": node_of("MatMulInteger", "a,b", "c"),
    }
    model = model_of([node_of("MatMulInteger", "x,w")], {"x": x}, {"w": w})
    model.graph.node[0].CopyFrom(call("Outer", ["x", "w"], "y"))
    model.opset_import.append(opsets[1])
    model.functions.extend(
        helper.make_function("own", name, ["a", "b"], ["c"], [node], opsets)
        for name, node in bodies.items()
    )
    onnx.save(model, tmp_path / "m.onnx")
    golden = tdq.dump(tmp_path / "m.onnx", tmp_path / "golden", x)
    np.testing.assert_array_equal(golden.activations["y"].array, product(x, 0, w, 0))
    assert list(golden.activations) == ["x", "y"]


def test_a_function_that_alone_imports_its_domain(tmp_path):
    x, w = extremes((20, 64), np.uint8), extremes((64, 32), np.int8)
    constants = {"w": w, "scales": np.ones(32, np.float32)}
    inner = node_of("DynamicQuantizeMatMul", "x,w,scales")
    model = model_of([inner], {"x": np.float32(x)}, constants)
    function = helper.make_function("own", "F", inner.input, ["y"], [inner], model.opset_import)
    model.functions.append(function)
    model.graph.node[0].CopyFrom(helper.make_node("F", inner.input, ["y"], domain="own"))
    model.opset_import[1].domain = "own"
    onnx.save(model, tmp_path / "m.onnx")
    golden = tdq.dump(tmp_path / "m.onnx", tmp_path / "golden", np.float32(x))
    np.testing.assert_array_equal(golden.activations["y"].array, product(x, 0, w, 0))


def test_functions_keep_their_defaults_and_their_freedom_of_type(tmp_path):
    text = """
        <ir_version: 10, opset_import: ["": 21, "own": 1]>
        g (uint8[20, 64] x, int8[64, 32] w) => (float[20, 32] half, double[20, 32] triple) {
            half = own.Outer<to = 1>(x, w)
            triple = own.Outer<to = 11, slope = 3.0>(x, w)
        }
        <domain: "own", opset_import: ["own": 1]>
        Outer <to, slope> (a, b) => (c) {
            c = own.Inner<to: int = @to, slope: float = @slope>(a, b)
        }
        <domain: "own", opset_import: ["": 21]>
        Inner <to, slope: float = 0.5> (a, b) => (c) <float[20, 32] reals> {
            sums = MatMulInteger(a, b)
            reals = Cast<to: int = @to>(sums)
            k = Constant<value_float: float = @slope>()
            factor = CastLike(k, reals)
            c = Mul(reals, factor)
        }
    """
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    x, w = extremes((20, 64), np.uint8), extremes((64, 32), np.int8)
    found = tdq.dump(tmp_path / "m.onnx", tmp_path / "golden", (x, w)).activations
    np.testing.assert_array_equal(found["half"].array, product(x, 0, w, 0) / 2)
    np.testing.assert_array_equal(found["triple"].array, product(x, 0, w, 0) * 3)
