"""Values worked out by hand, where tools are known to disagree."""

import ml_dtypes
import numpy as np
import pytest
import reference
from reference import assert_same

import tdq

BELOW_HALF = np.nextafter(np.float32(0.5), np.float32(0))
FIRST = tdq.Rounding(zero_point_first=True)

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0.25, 0.75, 1.25, 1.75], {"scale": 0.5}, [0, 2, 2, 4]),
        ([0.25, 0.75, 1.25, 1.75], {"scale": 0.5, "rounding": "half_away"}, [1, 2, 3, 4]),
        ([-1.5, -0.5, 0.5, 1.5], {"scale": 1, "rounding": "half_away"}, [-2, -1, 1, 2]),
        ([-1.5, -0.5, 0.5, 1.5], {"scale": 1, "rounding": "half_up"}, [-1, 0, 1, 2]),
        ([-1.5, -1e-30, 0.9, 2], {"scale": 1, "rounding": "floor"}, [-2, -1, 0, 2]),
        ([-1.9, -0.9, 0.9, 1.9], {"scale": 1, "rounding": "trunc"}, [-1, 0, 0, 1]),
        ([1.55, 2.35, 4.95], {"scale": 0.1, "rounding": "onnx"}, [15, 23, 49]),
        ([1.55, 2.35, 4.95], {"scale": 0.1, "rounding": "torch"}, [16, 24, 50]),
        ([0.5, 1.5], {"scale": 1, "zero_point": 1}, [1, 3]),
        ([0.5, 1.5], {"scale": 1, "zero_point": 1, "rounding": FIRST}, [2, 2]),
        ([0.5, 1.5], {"scale": 1, "zero_point": 1, "rounding": "horizon"}, [2, 2]),
        ([-0.5, 0.5], {"scale": 1, "zero_point": 3, "rounding": "sigmastar"}, [3, 4]),
        ([-0.5, 0.5], {"scale": 1, "zero_point": 3, "rounding": "tflite"}, [2, 4]),
        ([BELOW_HALF, -BELOW_HALF], {"scale": 1, "rounding": "half_away"}, [0, 0]),
        ([BELOW_HALF], {"scale": 1, "rounding": "half_up"}, [0]),
        ([3e9, np.inf, -3e9, -np.inf], {"scale": 1}, [127, 127, -128, -128]),
        ([100, -100], {"bits": 3, "scale": 1}, [3, -4]),
        ([-1, 0, 1], {"signed": False}, [1, 128, 255]),
        ([1, 2, 255], {"signed": False, "symmetric": False}, [1, 2, 255]),
        ([-3e38, 0, 3e38], {"bits": 2, "symmetric": False}, [-2, 0, 1]),
        ([100, 1], {"power_of_two": True}, [100, 1]),
        ([1, -2, 7], {"bits": 4, "packed": True}, [0xE1, 0x07]),
    ],
)
def test_known_results(values, options, expected):
    assert tdq.quantize(np.float32(values), **options).data.tolist() == expected


@pytest.mark.parametrize("bits", [3, 8])
def test_values_beside_a_tie_are_divided(bits):
    """Each stands alone in its row, since the kernel divides a whole run once it doubts any."""
    rng, count = np.random.default_rng(bits), 100_000
    scales = rng.integers(1, 0x7B000000, count, np.int32).view(np.float32)
    scales[:2000] = rng.uniform(1e38, 3e38, 2000)  # whose reciprocals are subnormal
    scales[2000:4000] = np.exp2(rng.integers(-126, 120, 2000))
    ties = rng.integers(-130, 130, count).astype(np.float32) + np.float32(0.5)
    ties[:2000] = rng.choice([-0.5, 0.5], 2000)
    near = (ties * scales).view(np.int32) + rng.integers(-4, 5, count, np.int32)
    x = np.zeros((count, 70), np.float32)
    x[np.arange(count), rng.integers(0, 70, count)] = np.nan_to_num(near.view(np.float32))
    expected = np.clip(np.rint(x / scales[:, None]), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    assert_same(tdq.quantize(x, bits, axis=0, scale=scales).data, expected.astype(np.int8))


@pytest.mark.parametrize("scale", [0.1, 0.25, 255.9, 256, 600, 1024, 1e-31])
@pytest.mark.parametrize("odd", [np.nan, np.inf, 65504, -65504])
def test_one_mask_or_nan_among_many_is_seen_at_any_scale(scale, odd):
    x = np.zeros(2000, np.float16)
    x[1234] = odd
    expected = np.clip(np.nan_to_num(x.astype(np.float32)), -128, 127).astype(np.int8)
    assert_same(tdq.quantize(x, scale=scale, nonfinite="saturate").data, expected)
    if np.isnan(odd):
        with pytest.raises(ValueError, match="1 of 2000 values are NaN"):
            tdq.quantize(x, scale=scale)


@pytest.mark.parametrize("far", [16383, 16385, 32768, 65537, 4.2e6, 2.2e9, 3e38, np.inf])
def test_one_far_value_among_many_saturates(far):
    for sign, expected in ((1, 127), (-1, -128)):
        x = np.full(200, 0.3, np.float32)
        x[77] = sign * far * 0.1
        assert tdq.quantize(x, scale=0.1).data.tolist() == [3] * 77 + [expected] + [3] * 122


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("signs", [(1, 1), (-1, -1), (1, -1), (-1, 1)])
@pytest.mark.parametrize("hidden", [3, np.inf, -np.inf, np.nan])
def test_ranges_of_one_sign_or_both(out, dtype, signs, hidden):
    """The sign changes late, and what is not finite must not hide its lane's extreme."""
    x = np.random.default_rng(0).uniform(2, 4, (3, 160)).astype(dtype)
    x[1, 5], x[1, 37], x[1, 69], x[2, 9] = 1, hidden, 7, 6
    x[:2] *= dtype(signs[0])
    x[2] *= dtype(signs[1])
    finite = np.where(np.isfinite(x), x.astype(np.float32), np.nan)
    found = tdq.dump({"x": x}, out, weights=tdq.Scheme(axis=0)).weights["x"]
    assert (found.statistics.min, found.statistics.max) == (np.nanmin(finite), np.nanmax(finite))
    assert_same(found.quantized.scale, np.nanmax(np.abs(finite), 1) / np.float32(127))


def test_zero_and_subnormal_channels_get_a_usable_scale():
    x = np.float32([[0, 0], [1e-44, 0], [127, 0]])
    q = tdq.quantize(x, axis=0)
    assert_same(q.scale, np.float32([1, np.finfo(np.float32).tiny, 1]))
    assert_same(q.dequantize(), np.float32([[0, 0], [0, 0], [127, 0]]))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
def test_empty_and_zero_tensors_get_scale_one(shape):
    x = np.zeros(shape, np.float32)
    q = tdq.quantize(x)
    assert (q.scale, q.data.shape) == (1, shape)
    assert_same(q.dequantize(), x)
    if shape:
        assert_same(tdq.quantize(x, axis=0, symmetric=False).scale, np.ones(shape[0], np.float32))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_float_widens_exactly(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    wide = x.astype(np.float32)
    finite = np.isfinite(wide)
    assert_same(tdq.absmax(x[finite], axis=0), np.abs(wide[finite]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.float64])
def test_saturate_treats_masks_as_infinite(dtype):
    lowest = ml_dtypes.finfo(dtype).min
    x = np.tile(np.array([127, np.nan, lowest, np.inf, -1], dtype), 30_000)
    q = tdq.quantize(x, nonfinite="saturate")
    assert q.scale == 1
    assert_same(q.data, np.tile(np.int8([127, 0, -128, 127, -1]), 30_000))


@pytest.mark.parametrize("options", [{}, {"axis": 1}, {"group_size": 4}, {"scale": 1}])
def test_nan_is_reported_with_its_count_and_first_index(options):
    x = np.ones((700, 900), np.float32).T
    x[400, 3] = x[2, 650] = np.nan
    with pytest.raises(
        ValueError, match=r"2 of 630000 values are NaN, the first at index \(2, 650\)"
    ):
        tdq.quantize(x, **options)


def test_infinity_is_refused_where_the_scale_is_derived():
    with pytest.raises(ValueError, match=r"1 of 2 values are infinite.*\(1,\)"):
        tdq.quantize([1.0, 1e300])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("bits", [4, 8])
def test_every_16_bit_float_is_quantized_as_its_float32(isa, dtype, bits):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    scheme = tdq.Scheme(bits, nonfinite="saturate")
    for scale in np.float32([1e-32, 2**-20, 0.04, 0.1, 1, 3, 256, 1000, 1e30]):
        expected = reference.quantize(x, scheme, scale, np.int32(0))
        assert_same(tdq.quantize(x, scheme, scale=scale).data, expected)
