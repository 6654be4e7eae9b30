"""double_round against LiteRT's reference kernels, on random small cases."""

import numpy as np
import pytest
from integer_layers import (
    litert_conv,
    nhwc,
    random_conv,
    random_parameters,
    random_tensor,
    run_litert,
    schema,
)

import tdq

CASES = range(25)
both_widths = pytest.mark.parametrize("dtype", [np.int8, np.int16])
CLAMPS = {"NONE": None, "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def random_activation(rng):
    name = rng.choice(list(CLAMPS))
    return name, getattr(schema.ActivationFunctionType, name), CLAMPS[name]


@both_widths
def test_convolutions(rng, check, dtype):
    for _ in CASES:
        x, weight, bias, y, window = random_conv(rng, dtype)
        name, _, clamp = random_activation(rng)
        expected = litert_conv(x, weight, bias, y, **window, activation=name)
        check(expected, "double_round", "Conv", [x], [weight, bias], y, clamp, **window)


@both_widths
def test_fully_connected(rng, check, dtype):
    for _ in CASES:
        x = random_tensor(rng, (40, rng.integers(1, 40)), dtype)
        weight, bias, y = random_parameters(rng, x, (rng.integers(2, 30), x.array.shape[1]))
        wide = bias._replace(array=bias.array.astype(np.int64)) if dtype == np.int16 else bias
        expected = run_litert("FULLY_CONNECTED", [x], [weight, wide], y, "FullyConnectedOptions")
        check(expected, "float64", "Gemm", [x], [weight, bias], y, transB=1)
        # That kernel alone has left fixed point, which it still has as a 1x1 convolution.
        image, kernel = (part._replace(array=part.array[..., None, None]) for part in (x, weight))
        expected = litert_conv(image, kernel, bias, y, [1, 1], [1, 1], [0] * 4, 1)[..., 0, 0]
        check(expected, "double_round", "Gemm", [x], [weight, bias], y, transB=1)


@both_widths
def test_matrix_products_of_activations(rng, check, dtype):
    for _ in CASES:
        depth = rng.integers(1, 20)
        a, b = (random_tensor(rng, shape, dtype) for shape in [(2, 19, depth), (2, depth, 17)])
        y = random_tensor(rng, 0, dtype, a.scale * b.scale * np.iinfo(dtype).max * 2)
        expected = run_litert("BATCH_MATMUL", [a, b], [], y, "BatchMatMulOptions")
        check(expected, "double_round", "MatMul", [a, b], [], y)


@both_widths
@pytest.mark.parametrize("op", ["Add", "Mul"])
def test_elementwise(rng, check, op, dtype):
    for _ in CASES:
        shapes = [(2, 9, 8, 7), [(2, 9, 8, 7), (1, 9, 1, 1), (7,)][rng.integers(3)]]
        a, b = (random_tensor(rng, shapes[i], dtype) for i in rng.permutation(2))
        scale = a.scale * b.scale * np.iinfo(dtype).max / 2 if op == "Mul" else None
        y, (_, code, clamp) = random_tensor(rng, 0, dtype, scale), random_activation(rng)
        fields = {"fusedActivationFunction": code, "potScaleInt16": False}
        expected = run_litert(op.upper(), [a, b], [], y, f"{op}Options", **fields)
        check(expected, "double_round", op, [a, b], [], y, clamp)


@both_widths
@pytest.mark.parametrize(
    ("op", "theirs"), [("MaxPool", "MAX_POOL_2D"), ("AveragePool", "AVERAGE_POOL_2D")]
)
def test_pools(rng, check, op, theirs, dtype):
    for _ in CASES:
        x = random_tensor(rng, (2, 3, *rng.integers(5, 12, 2)), dtype)
        kernel, strides = rng.integers(2, 5, 2).tolist(), rng.integers(1, 3, 2).tolist()
        padding = rng.choice(["SAME", "VALID"])
        sizes = ("filterHeight", "filterWidth", "strideH", "strideW")
        fields = dict(zip(sizes, kernel + strides, strict=True))
        fields["padding"] = getattr(schema.Padding, padding)
        expected = run_litert(theirs, [nhwc(x)], [], x, "Pool2DOptions", **fields)
        window = {"kernel_shape": kernel, "strides": strides}
        window["auto_pad"] = padding.replace("SAME", "SAME_UPPER")
        check(expected.transpose(0, 3, 1, 2), "double_round", op, [x], [], x, **window)


@both_widths
def test_means(rng, check, dtype):
    for _ in CASES:
        x = random_tensor(rng, (2, 200, *rng.integers(1, 8, 2)), dtype)
        y = x if rng.random() < 0.3 else random_tensor(rng, 0, dtype, x.scale / 3)
        axes = np.int32([1, 2])
        expected = run_litert("MEAN", [nhwc(x)], [axes], y, "ReducerOptions", keepDims=False)
        check(expected, "double_round", "ReduceMean", [x], [np.int64([-1, 2])], y, keepdims=0)
        check(expected[..., None, None], "double_round", "GlobalAveragePool", [x], [], y)


@both_widths
def test_a_relu_with_another_scale(rng, check, dtype):
    for _ in CASES:
        x, y = random_tensor(rng, 2000, dtype), random_tensor(rng, 0, dtype)
        check(run_litert("RELU", [x], [], y), "double_round", "Relu", [x], [], y)


@both_widths
@pytest.mark.parametrize("target", [np.int8, np.int16])
def test_changes_of_scale(rng, check, dtype, target):
    for _ in CASES:
        x = random_tensor(rng, 2000, dtype)
        y = random_tensor(rng, 0, target, 0.05 * np.iinfo(dtype).max / np.iinfo(target).max)
        check(run_litert("QUANTIZE", [x], [], y), "double_round", None, [x], [], y)


def test_concat(rng, check):
    """LiteRT's converter puts a QUANTIZE before each input that has another scale."""
    for _ in CASES:
        parts = [random_tensor(rng, (2, rng.integers(1, 9), 30)) for _ in range(3)]
        y = parts[0]
        alike = [y._replace(array=run_litert("QUANTIZE", [x], [], y)) for x in parts]
        expected = run_litert("CONCATENATION", alike, [], y, "ConcatenationOptions", axis=1)
        check(expected, "double_round", "Concat", parts, [], y, axis=-2)


def test_the_tflite_rounding_preset(rng):
    y = random_tensor(rng, 0, scale=0.037)
    x = (rng.integers(-400, 400, 4000) / 2 * y.scale).astype(np.float32)
    found = tdq.quantize(
        x, symmetric=False, scale=y.scale, zero_point=y.zero_point, rounding="tflite"
    )
    np.testing.assert_array_equal(found.data, run_litert("QUANTIZE", [x], [], y))
