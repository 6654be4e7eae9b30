"""float32 against ONNX Runtime's integer ops, on random small cases."""

import numpy as np
import pytest
from integer_layers import (
    qdq_model,
    random_conv,
    random_parameters,
    random_tensor,
    run_onnx,
    run_qlinear,
)

CASES = range(25)
both_signs = pytest.mark.parametrize("dtype", [np.int8, np.uint8])


@both_signs
def test_convolutions(rng, check, dtype):
    for _ in CASES:
        x, weight, bias, y, window = random_conv(rng, dtype)
        expected = run_qlinear("QLinearConv", [x, weight, *y[1:3], bias.array], **window)
        check(expected, "float32", "Conv", [x], [weight, bias], y, **window)


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_convolutions_of_other_ranks(rng, check, rank, auto_pad):
    x = random_tensor(rng, (2, 3, *[7] * rank))
    weight, bias, y = random_parameters(rng, x, (4, 3, *[4] * rank))
    window = {"auto_pad": auto_pad, "strides": [2] * rank}
    expected = run_qlinear("QLinearConv", [x, weight, *y[1:3], bias.array], **window)
    check(expected, "float32", "Conv", [x], [weight, bias], y, **window)


@both_signs
def test_matrix_products(rng, check, dtype):
    for _ in CASES:
        x = random_tensor(rng, (2, 20, rng.integers(1, 40)), dtype)
        weight, _, y = random_parameters(rng, x, (x.array.shape[2], 30), axis=1)
        expected = run_qlinear("QLinearMatMul", [x, weight, *y[1:3]])
        check(expected, "float32", "MatMul", [x], [weight], y)
        other = random_tensor(rng, (2, x.array.shape[2], 9), dtype, 1 / 200)
        expected = run_qlinear("QLinearMatMul", [x, other, *y[1:3]])
        check(expected, "float32", "MatMul", [x, other], [], y)


@both_signs
def test_gemm(rng, check, dtype):
    for _ in CASES:
        x, transposed = random_tensor(rng, (20, rng.integers(1, 40)), dtype), int(rng.integers(2))
        shape = (x.array.shape[1], 30)[:: -1 if transposed else 1]
        weight, bias, y = random_parameters(rng, x, shape, axis=1 - transposed)
        expected = run_qlinear("QGemm", [x, weight, bias.array, *y[1:3]], transB=transposed)
        check(expected, "float32", "Gemm", [x], [weight, bias], y, transB=transposed)


@both_signs
@pytest.mark.parametrize("op", ["Add", "Mul"])
def test_elementwise(rng, check, op, dtype):
    for _ in range(60):
        shapes = [(2, 9, 8, 37), [(2, 9, 8, 37), (1, 9, 1, 1), (37,), ()][rng.integers(4)]]
        a, b = (random_tensor(rng, shapes[i], dtype) for i in rng.permutation(2))
        y = random_tensor(rng, 0, dtype, a.scale * b.scale * 60 if op == "Mul" else None)
        check(run_qlinear(f"QLinear{op}", [a, b, *y[1:3]]), "float32", op, [a, b], [], y)


def random_pool(rng):
    return {
        "kernel_shape": rng.integers(2, 5, 2).tolist(),
        "strides": rng.integers(1, 4, 2).tolist(),
        "pads": rng.integers(0, 2, 4).tolist(),
    }


@both_signs
def test_average_pools(rng, check, dtype):
    for _ in CASES:
        x, y = random_tensor(rng, (2, 9, 11, 12), dtype), random_tensor(rng, 0, dtype)
        window = {**random_pool(rng), "count_include_pad": int(rng.integers(2))}
        expected = run_qlinear("QLinearAveragePool", [x, *y[1:3]], **window)
        check(expected, "float32", "AveragePool", [x], [], y, **window)


@both_signs
def test_global_average_pools(rng, check, dtype):
    for _ in CASES:
        x = random_tensor(rng, (2, 200, *rng.integers(1, 8, 2)), dtype)
        y = random_tensor(rng, 0, dtype, x.scale / 3)
        expected = run_qlinear("QLinearGlobalAveragePool", [x, *y[1:3]])
        check(expected, "float32", "GlobalAveragePool", [x], [], y)
        whole = {"kernel_shape": x.array.shape[2:]}
        expected = run_qlinear("QLinearAveragePool", [x, *y[1:3]], **whole)
        check(expected, "float32", "AveragePool", [x], [], y, **whole)


@both_signs
def test_concat(rng, check, dtype):
    for _ in CASES:
        parts = [random_tensor(rng, (2, rng.integers(1, 9), 30), dtype) for _ in range(3)]
        y = random_tensor(rng, 0, dtype)
        expected = run_qlinear("QLinearConcat", [*y[1:3], *parts], axis=1)
        check(expected, "float32", "Concat", parts, [], y, axis=1)


def test_max_pools(rng, check):
    for _ in CASES:
        x, y = random_tensor(rng, (2, 3, 11, 12)), random_tensor(rng, 0)
        window = {**random_pool(rng), "ceil_mode": int(rng.integers(2))}
        layer = ("MaxPool", [x], [], y)
        check(run_onnx(*qdq_model(*layer, **window)), "float32", *layer, **window)


@pytest.mark.parametrize(
    ("op", "parameters", "attributes"),
    [
        ("Relu", [], {}),
        ("Clip", [np.float32(-1.3), np.float32(2.1)], {}),
        ("Clip", [None, np.float32(2.1)], {}),
        ("Reshape", [np.int64([0, -1])], {}),
        ("Flatten", [], {"axis": 2}),
        ("Squeeze", [], {}),
        ("Unsqueeze", [np.int64([0])], {}),
        ("Identity", [], {}),
        ("Transpose", [], {"perm": [0, 2, 3, 1]}),
        ("Slice", [np.int64([1]), np.int64([5]), np.int64([2])], {}),
        ("Gather", [np.int64([3, 0])], {"axis": 1}),
        ("Pad", [np.int64([0, 0, 1, 2, 0, 0, 3, 0])], {}),
        ("Pad", [np.int64([0, 0, 1, 2, 0, 0, 3, 0])], {"mode": "reflect"}),
        ("Resize", [None, np.float32([1, 1, 2, 2])], {}),
        ("Expand", [np.int64([3, 1, 1, 1])], {}),
        ("Tile", [np.int64([1, 2, 1, 2])], {}),
        ("DepthToSpace", [], {"blocksize": 2}),
        ("SpaceToDepth", [], {"blocksize": 2}),
    ],
)
def test_ops_that_only_move_or_clamp(rng, check, op, parameters, attributes):
    """The oracle is the QDQ model as it stands. At one scale, the arithmetic has no say."""
    x = random_tensor(rng, (1, 8, 6, 6), scale=0.0311)
    for arithmetic, y in (("float32", random_tensor(rng, 0)), ("double_round", x)):
        expected = run_onnx(*qdq_model(op, [x], parameters, y, **attributes))
        check(expected, arithmetic, op, [x], parameters, y, **attributes)
