"""tdq against ONNX's own cases, ONNX Runtime and torch."""

import warnings

import cases
import numpy as np
import onnx
import onnxruntime
import pytest
import reference
import torch
from onnx.backend.test.loader import load_model_tests
from reference import assert_same

import tdq

INTEGERS = {f"{sign}int{bits}": bits for sign in ("", "u") for bits in (2, 4, 8, 16)}


def array_of(value):
    return (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
    )


@pytest.fixture(scope="module")
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    found = {}
    for test in tests:
        if "quantizelinear" in test.name and "expanded" not in test.name:
            (node,) = test.model.graph.node
            inputs, outputs = ([array_of(value) for value in side] for side in test.data_sets[0])
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            found.setdefault(node.op_type, []).append((inputs, outputs, attributes))
    return found


def scale_options(inputs, attributes):
    return {
        "scale": inputs[1],
        "zero_point": inputs[2].astype(np.int32) if len(inputs) > 2 else 0,
        "axis": attributes.get("axis", 1) if inputs[1].size > 1 else None,
        "group_size": attributes.get("block_size"),
    }


def test_onnx_quantize_cases(node_cases):
    ran = 0
    for inputs, (expected,), attributes in node_cases["QuantizeLinear"]:
        if bits := INTEGERS.get(expected.dtype.name):
            options = {"signed": expected.dtype.name[0] == "i", **scale_options(inputs, attributes)}
            assert (
                tdq.quantize(inputs[0], bits, **options).data.tolist()
                == expected.astype(int).tolist()
            )
            if bits == 4:
                packed = tdq.quantize(inputs[0], 4, packed=True, **options).data
                assert packed.tobytes() == onnx.numpy_helper.from_array(expected).raw_data
            ran += 1
    assert ran == 10


def test_onnx_dequantize_cases(node_cases):
    ran = 0
    for inputs, (expected,), attributes in node_cases["DequantizeLinear"]:
        if bits := INTEGERS.get(inputs[0].dtype.name):
            data = inputs[0] if bits >= 8 else inputs[0].astype(np.int8)
            assert_same(tdq.dequantize(data, **scale_options(inputs, attributes)), expected)
            ran += 1
    assert ran == 9


def test_onnx_dynamic_cases(node_cases):
    assert len(node_cases["DynamicQuantizeLinear"]) == 4
    for (x,), (data, scale, zero_point), _ in node_cases["DynamicQuantizeLinear"]:
        q = tdq.quantize(x, signed=False, symmetric=False)
        assert_same(q.data, data)
        assert (q.scale, q.zero_point) == (scale, zero_point)


def session(graph):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    return onnxruntime.InferenceSession(model.SerializeToString())


def near_ties(rng, scale, count=20_000):
    halves = (rng.integers(-600, 600, count) / 2).astype(np.float32) * np.float32(scale)
    return np.concatenate([halves, np.nextafter(halves, np.float32(9e9)), cases.floats(rng, count)])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_the_onnx_preset_equals_onnx_runtime(isa, dtype):
    runner = session(
        f"g (float[N] x, float s, {dtype} z) => ({dtype}[N] q, float[N] y) "
        f"{{ q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }}"
    )
    rng = np.random.default_rng(0)
    for scale in np.float32([0.1, 0.5, 0.003, 7.3]):
        x, zero_point = near_ties(rng, scale), np.array(rng.integers(100), dtype)
        data, back = runner.run(None, {"x": x, "s": np.array(scale), "z": zero_point})
        q = tdq.quantize(
            x,
            np.iinfo(dtype).bits,
            signed=dtype[0] == "i",
            scale=scale,
            zero_point=zero_point,
            rounding="onnx",
        )
        assert_same(q.data, data)
        assert_same(q.dequantize(), back)


def test_asymmetric_scales_equal_onnx_runtimes(isa):
    runner = session(
        "g (float[N] x) => (uint8[N] q, float s, uint8 z) { q, s, z = DynamicQuantizeLinear(x) }"
    )
    rng = np.random.default_rng(1)
    for _ in range(200):
        x = cases.floats(rng, rng.integers(1, 500))
        data, scale, zero_point = runner.run(None, {"x": x})
        q = tdq.quantize(x, signed=False, symmetric=False)
        assert (q.scale, q.zero_point) == (scale, zero_point)
        assert_same(q.data, data)


def test_the_torch_preset_equals_fake_quantize(isa):
    rng = np.random.default_rng(2)
    for scale in np.float32([0.1, 0.5, 0.003, 7.3]):
        x = torch.from_numpy(near_ties(rng, scale))
        expected = torch.fake_quantize_per_tensor_affine(x, float(scale), 5, -128, 127)
        q = tdq.quantize(x, scale=scale, zero_point=5, rounding="torch")
        np.testing.assert_array_equal(q.dequantize(), expected.numpy())


def test_the_defaults_equal_the_numpy_recipe(isa):
    x = np.random.default_rng(3).standard_normal(1_000_003, np.float32)
    scale = (np.max(np.abs(x)) / 127).astype(np.float32)
    q = tdq.quantize(x)
    assert_same(q.scale, scale)
    assert_same(q.data, np.round(x / scale).astype(np.int8))


def test_a_host_that_flushes_subnormals_changes_nothing():
    x = np.float32([1e-38, -9e-39, 3e-39] * 200_000)
    scheme = tdq.Scheme()
    expected = reference.quantize(x, scheme, *reference.derive(x, scheme))
    assert expected.any()
    torch.set_flush_denormal(True)
    try:
        data = tdq.quantize(x).data
    finally:
        torch.set_flush_denormal(False)
    assert_same(data, expected)
