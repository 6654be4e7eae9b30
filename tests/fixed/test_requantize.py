from fractions import Fraction

import numpy as np
import pytest
from integer_layers import litert_conv, quantized, random_conv

import tdq


def double_round(acc, multiplier, shift):
    high = ((acc << max(shift, 0)) * multiplier + (1 << 30)) >> 31
    whole = int(Fraction(abs(high), 1 << max(-shift, 0)) + Fraction(1, 2))
    return whole if high >= 0 else -whole


def single_round(acc, multiplier, shift):
    return (acc * multiplier + (1 << (30 - shift))) >> (31 - shift)


def float32(acc, multiplier, shift):
    return int(np.rint(np.float32(acc) * np.float32(multiplier * 2.0 ** (shift - 31))))


@pytest.mark.parametrize(
    ("case", "double", "single"),
    [((22870, 1820867126, -7), 152, 151), ((7984, 1583594044, -9), 12, 11)],
)
def test_where_the_roundings_part(case, double, single):
    acc, *factor = case
    for arithmetic, expected in (("double_round", double), ("single_round", single)):
        assert (
            tdq.requantize(np.int32([acc]), *factor, arithmetic=arithmetic, dtype="int16")
            == expected
        )


@pytest.mark.parametrize("formula", [double_round, single_round, float32])
@pytest.mark.parametrize("axis", [0, 1])
def test_against_whole_numbers(isa, rng, formula, axis):
    acc = rng.integers(-(1 << 30), 1 << 30, (37, 37), np.int32) >> rng.integers(4, 28, 37, np.int32)
    multiplier, shift = tdq.split_factor(
        rng.choice([1, 1.5, 1.2345], 37) * 2.0 ** rng.integers(-20, 2, 37)
    )
    expected = np.empty_like(acc)
    for index in np.ndindex(acc.shape):
        factor = int(multiplier[index[axis]]), int(shift[index[axis]])
        expected[index] = min(max(formula(int(acc[index]), *factor) - 7, -30000), 32767)
    found = tdq.requantize(
        acc,
        multiplier,
        shift,
        -7,
        arithmetic=formula.__name__,
        axis=axis,
        dtype="int16",
        clamp=(-30000, 40000),
    )
    np.testing.assert_array_equal(found, expected)


def test_factors_at_the_edges():
    assert tdq.split_factor(0.75) == (3 << 29, 0)
    assert tdq.split_factor(1 - 2.0**-40) == (1 << 30, 1)
    assert tdq.split_factor(2.0**-33) == (0, 0)
    for bad in (-1.0, np.nan, np.inf):
        with pytest.raises(ValueError, match="factor"):
            tdq.split_factor(bad)


def test_a_large_shift_saturates():
    found = tdq.requantize(np.int32([1 << 30, -(1 << 30)]), 1 << 30, 20)
    assert found.tolist() == [127, -128]


def test_single_round_convolutions(rng, check):
    """LiteRT gives the accumulators, at a scale that leaves them as they are."""
    for _ in range(10):
        x, weight, bias, y, window = random_conv(rng, np.int8)
        weight = weight._replace(array=weight.array // 64)
        plain = [quantized(t.array, np.ones_like(t.scale)) for t in (weight, bias)]
        centred = quantized(x.array.astype(np.int16) - x.zero_point, 1)
        sums = litert_conv(centred, *plain, quantized(np.int16([]), 1), **window)
        y = y._replace(scale=y.scale / np.float32(32))
        factors = tdq.split_factor(float(x.scale) * weight.scale.astype(float) / float(y.scale))
        by_channel = (part[:, None, None] for part in factors)
        reals = np.vectorize(lambda *case: single_round(*map(int, case)))(sums, *by_channel)
        expected = np.clip(reals + int(y.zero_point), -128, 127).astype(np.int8)
        check(expected, "single_round", "Conv", [x], [weight, bias], y, **window)
