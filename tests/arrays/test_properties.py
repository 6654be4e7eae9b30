"""Random combinations of everything, against the NumPy reference, on each instruction set."""

from dataclasses import replace

import cases
import ml_dtypes
import numpy as np
import pytest
import reference
from reference import assert_same

import tdq

SEEDS = range(8)
CASES_PER_SEED = 100
DTYPES = [
    np.uint8,
    np.int8,
    np.int16,
    np.float16,
    ml_dtypes.bfloat16,
    np.float32,
    np.int64,
    np.float64,
]


def stored(values, scheme, layout):
    laid_out = reference.pack(values, layout)
    return reference.nibbles(laid_out) if scheme.packed else laid_out


def dirty(like):
    return np.full(like.nbytes, 0xA5, np.uint8)


def floats_for(rng, shape, scheme, dtypes=reference.FLOATS):
    values = cases.floats(rng, shape, cases.pick(rng, dtypes))
    if scheme.nonfinite == "saturate":
        extremes = ml_dtypes.finfo(values.dtype)
        odd = np.array([np.nan, np.inf, -np.inf, extremes.min, extremes.max], values.dtype)
        values.flat[rng.integers(values.size, size=5)] = odd
    return values


def check_round_trip(rng, x, scheme, layout):
    print(x.dtype, x.shape, x.strides, scheme, layout)

    scale, zero_point = reference.derive(x, scheme)
    given = {}
    if rng.random() < 0.4:
        scale = rng.choice(np.float32([0.1, 0.5, 1, 2, 3000]), scale.shape)
        zero_point = rng.integers(*reference.limits(scheme), scale.shape, endpoint=True)
        given = {"scale": scale, "zero_point": zero_point}
    integers = reference.quantize(x, scheme, scale, zero_point)
    expected = stored(integers, scheme, layout)

    q = tdq.quantize(x, scheme, layout=layout, out=dirty(expected), **given)
    assert_same(q.scale, np.float32(scale))
    assert_same(q.zero_point, np.int32(zero_point))
    assert_same(q.data, expected)
    assert_same(q.dequantize(), reference.dequantize(integers, scheme, scale, zero_point))


@pytest.mark.parametrize("seed", SEEDS)
def test_pack_fills_the_padding_and_unpack_undoes_it(isa, seed):
    rng = np.random.default_rng(seed)
    for _ in range(CASES_PER_SEED):
        shape = cases.shape(rng)
        x = cases.view_of(rng, rng.integers(0, 127, shape).astype(cases.pick(rng, DTYPES)))
        layout = cases.layout(rng, shape, x.itemsize)
        print(x.dtype, shape, x.strides, layout)
        expected = reference.pack(x, layout)
        assert_same(tdq.pack(x, layout, out=dirty(expected)), expected)
        assert_same(tdq.unpack(expected, layout, shape, x.dtype), x)


@pytest.mark.parametrize("seed", SEEDS)
def test_quantize_and_dequantize_equal_the_reference(isa, seed):
    rng = np.random.default_rng(100 + seed)
    for _ in range(CASES_PER_SEED):
        shape = cases.shape(rng)
        scheme = cases.scheme(rng, len(shape))
        x = cases.view_of(rng, floats_for(rng, shape, scheme))
        layout = None
        if rng.random() < 0.6:
            layout = cases.layout(rng, shape, 1 + (scheme.bits > 8), in_bytes=not scheme.packed)
        check_round_trip(rng, x, scheme, layout)


@pytest.mark.parametrize(
    "shape", [(8, 9001), (60, 3136), (64, 1025), (65, 961), (255, 1100), (700, 196), (3, 40, 5761)]
)
def test_long_rows_are_transposed_like_short_ones(isa, shape):
    rng = np.random.default_rng(shape)
    axes = "NCW"[-len(shape) :]
    for _ in range(12):
        scheme = cases.pick(rng, [tdq.Scheme(), cases.scheme(rng, len(shape))])
        x = floats_for(rng, shape, scheme)
        if rng.random() < 0.3:
            x = np.flip(x, -2)
        order = cases.pick(rng, ["WC", "WC", "CW16c"])
        layout = tdq.Layout(axes, axes[:-2] + order, align={"C": cases.pick(rng, [1, 32])}, fill=1)
        check_round_trip(rng, x, scheme, layout)
        check_round_trip(rng, x.swapaxes(-1, -2).copy().swapaxes(-1, -2), scheme, None)


@pytest.mark.parametrize(
    "shape",
    [(2100, 63), (2100, 64), (1400, 769), (35, 4096), (35, 4097), (5, 40_000), (3, 700, 65)],
)
def test_a_slab_holds_many_rows_with_a_scale_each(isa, shape):
    rng = np.random.default_rng(shape)
    axes = "NCW"[-len(shape) :]
    for layout in (None, tdq.Layout(axes, row_bytes=(128,), fill=1)):
        for scheme in (tdq.Scheme(), tdq.Scheme(nonfinite="saturate"), cases.scheme(rng, 2)):
            scheme = replace(scheme, axis=len(shape) - 2, group_size=None, packed=False)
            x = floats_for(rng, shape, scheme, [np.float32])
            check_round_trip(rng, x, scheme, layout)


@pytest.mark.parametrize("shape", [(2048, 128), (4, 30_000)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_elements_may_overlap_one_byte_apart(shape, dtype):
    rng = np.random.default_rng(0)
    memory = rng.integers(0x30, 0x40, 1 << 19, np.uint8)
    x = np.ndarray(shape, dtype, memory, memory.size - 8, (-shape[1], -1))
    for scheme in (tdq.Scheme(), tdq.Scheme(axis=0), tdq.Scheme(4, axis=0, packed=True)):
        check_round_trip(rng, x, scheme, None)


@pytest.mark.parametrize("run", range(2, 17))
def test_a_scale_covers_its_own_short_run(isa, run):
    rng = np.random.default_rng(run)
    for rows, channels in [(8, 2), (9, 3), (17, 256 // run + 1), (35, 131), (9, 4099), (1031, 21)]:
        shape = (rows, channels, run)
        scheme = replace(cases.scheme(rng, 3), axis=1, group_size=None)
        x = floats_for(rng, shape, scheme)
        check_round_trip(rng, x, scheme, None)
        layout = tdq.Layout("NCW", cases.pick(rng, ["NCW", "N4nCW", "NC64cW"]), align={"C": 4})
        check_round_trip(rng, cases.view_of(rng, x), scheme, layout)


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[:, :41], id="outer loop"),
        pytest.param(lambda x: x[:, :, ::-1, ::-1], id="backwards"),
        pytest.param(lambda x: np.broadcast_to(x[:, :1], x.shape), id="broadcast rows"),
    ],
)
def test_short_runs_may_lie_in_any_view(isa, view):
    rng = np.random.default_rng(9)
    for _ in range(4):
        scheme = replace(cases.scheme(rng, 4), axis=2, group_size=None)
        check_round_trip(rng, view(floats_for(rng, (3, 43, 601, 3), scheme)), scheme, None)


@pytest.mark.parametrize("order", ["NK8n4k", "NK2k4n", "KN8k", "NK64k", "K3kN"])
@pytest.mark.parametrize("group_size", [2, 8, 24, 128])
def test_groups_and_blocks_may_hold_each_other(isa, order, group_size):
    rng = np.random.default_rng(group_size)
    for shape in [(16, 384), (13, 401), (70, 4099)]:
        scheme = replace(cases.scheme(rng, 2), axis=1, group_size=group_size)
        x = cases.view_of(rng, floats_for(rng, shape, scheme))
        for row_bytes in (None,) if scheme.packed else (None, (16, 48, 256)):
            check_round_trip(rng, x, scheme, tdq.Layout("NK", order, row_bytes=row_bytes, fill=1))


def test_a_slab_of_groups_may_start_inside_a_block():
    x = np.random.default_rng(0).standard_normal((2, 200_000), np.float32)
    scheme, layout = tdq.Scheme(axis=1, group_size=2), tdq.Layout("NK", "KN6k")
    expected = reference.quantize(x, scheme, *reference.derive(x, scheme))
    assert_same(tdq.quantize(x, scheme, layout=layout).data, reference.pack(expected, layout))


def test_errors_are_measured_through_groups_that_hold_blocks():
    x = np.random.default_rng(1).standard_normal((13, 401), np.float32)
    scheme = tdq.Scheme(axis=1, group_size=32)
    scales = reference.derive(x, scheme)
    restored = reference.dequantize(reference.quantize(x, scheme, *scales), scheme, *scales)
    restored[7, 333] += 1
    q = tdq.quantize(x, scheme, layout=tdq.Layout("NK", "NK8n4k"))
    error = tdq.measure_error(restored, q)
    assert (error.mismatches, error.first_mismatch) == (1, (7, 333))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_dequantize_takes_every_integer_type_with_any_strides(isa, dtype):
    rng = np.random.default_rng(7)
    info = np.iinfo(dtype)
    for _ in range(40):
        shape = cases.shape(rng)
        scheme = cases.scheme(rng, len(shape))
        q = cases.view_of(rng, rng.integers(info.min, info.max, shape, dtype, endpoint=True))
        scale = rng.uniform(0.01, 3, reference.largest(np.zeros(shape), scheme).shape)
        zero_point = rng.integers(info.min, info.max, scale.shape, dtype, endpoint=True)
        actual = tdq.dequantize(
            q, scale, zero_point, axis=scheme.axis, group_size=scheme.group_size
        )
        assert_same(actual, reference.dequantize(q, scheme, scale, zero_point))


def test_absmax_keeps_the_axis(isa):
    rng = np.random.default_rng(8)
    for _ in range(100):
        x = cases.view_of(
            rng, cases.floats(rng, cases.shape(rng), cases.pick(rng, reference.FLOATS))
        )
        axis = cases.pick(rng, [None, *range(-x.ndim, x.ndim)])
        expected = reference.largest(np.abs(x.astype(np.float32)), tdq.Scheme(axis=axis))
        assert_same(tdq.absmax(x, axis), expected)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("odd", [5.0, np.nan, np.inf, np.finfo(np.float32).min])
def test_float32_errors_equal_those_of_the_same_values_in_float64(odd):
    rng = np.random.default_rng(0)
    golden = rng.standard_normal(3000, np.float32)
    actual = golden + rng.standard_normal(3000, np.float32) / 1000
    actual[1700] = golden[600] = actual[600] = odd
    wide = [np.where(x < -1e38, -np.inf, x.astype(np.float64)) for x in (golden, actual)]
    error = tdq.measure_error(golden, actual, atol=0.1)
    assert (error.mismatches, error.first_mismatch) == (1, (1700,))
    assert error == tdq.measure_error(*wide, atol=0.1)


def test_errors_equal_numpys_and_do_not_depend_on_the_machine():
    rng = np.random.default_rng(9)
    isa, threads = tdq.active_isa(), tdq.num_threads()
    for _ in range(120):
        shape = cases.shape(rng)
        golden = cases.view_of(
            rng, cases.floats(rng, shape).clip(0, 100).astype(cases.pick(rng, DTYPES))
        )
        wanted = golden.astype(np.float64)
        if golden.dtype in reference.FLOATS and rng.random() < 0.5:
            scheme = cases.scheme(rng, len(shape))
            layout = cases.layout(rng, shape, 1 + (scheme.bits > 8), in_bytes=not scheme.packed)
            actual = tdq.quantize(golden, scheme, layout=layout)
            found = actual.dequantize().astype(np.float64)
        else:
            changes = (rng.random(shape) < 0.01) * rng.integers(1, 5, shape)
            actual = cases.view_of(rng, (wanted + changes).astype(cases.pick(rng, DTYPES)))
            found = actual.astype(np.float64)
        results = set()
        for count, name in enumerate(tdq.isas(), 1):
            tdq.set_isa(name)
            tdq.set_num_threads(count)
            results.add(tdq.measure_error(golden, actual, atol=0.01, rtol=0.02))
        tdq.set_isa(isa)
        tdq.set_num_threads(threads)

        (error,) = results
        difference = np.abs(wanted - found)
        wrong = np.argwhere(difference > 0.01 + 0.02 * wanted)
        assert error.mismatches == len(wrong)
        assert error.first_mismatch == (tuple(wrong[0]) if len(wrong) else None)
        assert error.max_error == difference.max()
        assert error.mean_error == pytest.approx(difference.mean(), rel=1e-11)
        assert error.rmse == pytest.approx(np.sqrt((difference**2).mean()), rel=1e-11)
        if difference.any() and wanted.any() and found.any():
            norms = np.sqrt((wanted**2).sum() * (found**2).sum())
            assert error.cosine == pytest.approx((wanted * found).sum() / norms, abs=1e-9)
            assert error.sqnr == pytest.approx(
                10 * np.log10((wanted**2).sum() / (difference**2).sum())
            )
