"""Each fault is injected into random tensors, and must be named, or at least not misnamed."""

import collections
import itertools

import numpy as np
import pytest
import reference
from cases import pick
from networks import Apply

import tdq

ROUNDS = 60


def limits(x):
    return (
        (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        if x.dtype.kind in "iu"
        else (-np.inf, np.inf)
    )


def like(x, values):
    return np.clip(np.rint(values) if x.dtype.kind in "iu" else values, *limits(x)).astype(x.dtype)


def garbage(rng, x):
    return like(x, rng.standard_normal(x.shape) * x.astype(float).std() + x.astype(float).mean())


def layout(rng, x):
    orders = [
        *("N" + "".join(order) for order in itertools.permutations("CHW") if order != tuple("CHW")),
        "NCHW4c",
        "NCHW16c",
    ]
    return reference.pack(x, tdq.Layout("NCHW", pick(rng, orders)))


def padding(rng, x):
    axis = pick(rng, "CHW")
    multiple = pick(rng, [n for n in (4, 8, 16, 32, 64) if x.shape["NCHW".index(axis)] % n])
    return reference.pack(x, tdq.Layout("NCHW", align={axis: multiple}, fill=pick(rng, [0, 85])))


def byte_order(rng, x):
    word = x.itemsize if x.itemsize > 1 else pick(rng, [2, 4, 8])
    raw = x.ravel().view(np.uint8).copy()
    whole = raw.size // word * word
    raw[:whole] = raw[:whole].reshape(-1, word)[:, ::-1].ravel()
    return raw


def signedness(rng, x):
    return x.view(f"u{x.itemsize}") ^ (1 << (8 * x.itemsize - 1))


def scale(rng, x):
    return like(x, x.astype(float) * pick(rng, [2, 4, 0.5, 0.25, 1.3, 0.7]))


def zero_point(rng, x):
    return like(x, x.astype(float) + pick(rng, [1, -1, 3, -17]))


def channel(rng, x):
    actual, (one, other) = x.copy(), rng.choice(x.shape[1], 2, replace=False)
    if rng.random() < 0.3:
        actual[:, [one, other]] = x[:, [other, one]]
    else:
        actual[:, one] = pick(rng, [garbage(rng, x)[:, one], 0])
    return actual


def border(rng, x):
    actual = garbage(rng, x)
    inside = pick(rng, [np.s_[..., 1:-1, 1:-1], np.s_[..., :-1, :-1], np.s_[..., 1:, :]])
    actual[inside] = x[inside]
    return actual


def shift(rng, x):
    by = int(pick(rng, [1, -1, 2, -5, 16, x.shape[-1]]))
    actual = np.roll(x.ravel(), by)
    actual[slice(by) if by > 0 else slice(by, None)] = 0
    return actual


def truncated(rng, x):
    kept = rng.integers(x.size // 8, x.size * 7 // 8)
    return (
        x.ravel()[:kept]
        if rng.random() < 0.5
        else np.append(x.ravel()[:kept], np.zeros(x.size - kept, x.dtype))
    )


def noise(rng, x):
    kind = rng.integers(4)
    if kind == 0:
        return garbage(rng, x)
    if kind == 1:
        return like(x, x + rng.standard_normal(x.shape) * max(1, x.std() / 20))
    places = rng.random(x.shape) < pick(rng, [0.002, 0.02, 0.3])
    places.flat[rng.integers(x.size)] = True
    return np.where(
        places, like(x, x + np.where(x > 0, -1.0, 1.0)) if kind == 2 else garbage(rng, x), x
    )


FAULTS = [
    layout,
    padding,
    byte_order,
    signedness,
    scale,
    zero_point,
    channel,
    border,
    shift,
    truncated,
    noise,
    "rounding",
    "wraparound",
]


def inject(rng, fault, folder):
    """Makes a golden, and returns its file with what a faulty board would write instead."""
    shape = (pick(rng, [1, 1, 2]), *(pick(rng, [3, 5, 7, 9, 12, 13, 20, 33]) for _ in range(3)))
    x = rng.standard_normal(shape, np.float32)
    if rng.random() < 0.3:
        x = np.maximum(x, 0)
    bits = pick(
        rng, [8, 8, 16, None, None][: 3 if fault in (signedness, "rounding", "wraparound") else 5]
    )
    if fault == "wraparound":
        wide = np.rint(x * 2 ** (bits - 1) * 0.8).astype(np.int64)
        x, bits = np.clip(wide, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1).astype(f"int{bits}"), None
    elif bits is None:
        x = pick(rng, [x, x.astype(np.float16), np.rint(x * 1e6).astype(np.int32)])
    entry = tdq.dump(Apply(lambda _: x), folder, (), bits=bits, overwrite=True).activations[
        ":output"
    ]
    if fault == "wraparound":
        return entry.path, wide.astype(x.dtype)
    if fault == "rounding":
        scheme = tdq.Scheme(bits, rounding=pick(rng, ["floor", "trunc"]))
        return entry.quantized_path, reference.quantize(x, scheme, entry.quantized.scale, 0)
    return (
        (entry.quantized_path, fault(rng, entry.quantized.data))
        if bits
        else (entry.path, fault(rng, x))
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_injected_faults_are_named(tmp_path, seed):
    rng = np.random.default_rng(seed)
    outcomes = collections.Counter()
    for fault in FAULTS * ROUNDS:
        path, actual = inject(rng, fault, tmp_path / "golden")
        actual.tofile(tmp_path / path.name)
        failure = tdq.compare(tmp_path / "golden", tmp_path / path.name).first_failure
        if failure is None:
            assert actual.tobytes() == path.read_bytes()
        else:
            expected = None if fault is noise else getattr(fault, "__name__", fault)
            outcomes[expected, failure.cause] += 1
    assert_mostly_named(outcomes)


def assert_mostly_named(outcomes):
    misses = {pair: count for pair, count in outcomes.items() if pair[0] != pair[1]}
    print(outcomes.total(), misses)
    assert sum(misses.values()) <= 0.05 * outcomes.total(), misses
    assert sum(count for (_, named), count in misses.items() if named) < 0.01 * outcomes.total(), (
        misses
    )


def board_of(rng, reals, order, dtype, folder):
    """The values that a Horizon board would write for these, and its description of them."""
    axis = pick(rng, [None, 1])
    peak = np.abs(reals).max(axis=None if axis is None else (0, 2, 3), keepdims=True)
    scale = np.float32(peak / {"S8": 127, "S32": 1e5, "F32": 1}[dtype])
    values = reals if dtype == "F32" else np.rint(reals / scale).astype(f"int{dtype[1:]}")
    shape = tuple(reals.shape["NCHW".index(letter)] for letter in order)
    scales = f"SCALE\nscale data: {','.join(map(str, scale.ravel()))}"
    (folder / "info.txt").write_text(
        f"output[0]:\nname: :output\nvalid shape: {shape}\naligned shape: {shape}\n"
        f"tensor type: HB_DNN_TENSOR_TYPE_{dtype}\ntensor layout: HB_DNN_LAYOUT_{order}\n"
        f"quantizeAxis: {order.index('C')}\nquanti type: {'NONE' if dtype == 'F32' else scales}\n"
    )
    return values


def test_faults_are_named_in_a_boards_noise(tmp_path):
    """Computed in integers, even right values differ from a float golden: here by 30 to 40 dB."""
    rng = np.random.default_rng(0)
    outcomes = collections.Counter()
    faults = [layout, byte_order, signedness, scale, channel, border, shift, truncated, None]
    for fault, dtype, order, _ in itertools.product(
        faults, ["S8", "S32", "F32"], ["NCHW", "NHWC"], range(8)
    ):
        if (fault, dtype) == (signedness, "F32"):
            continue
        shape = (1, *rng.choice([5, 7, 9, 12, 13, 20], 3, replace=False).tolist())
        x = np.maximum(rng.standard_normal(shape, np.float32), pick(rng, [0, -9, -9]))
        tdq.dump(Apply(lambda _, same: same), tmp_path / "golden", x, overwrite=True)
        decibels = rng.uniform(30, 40) if fault else rng.uniform(5, 19)
        reals = x + rng.standard_normal(shape, np.float32) * x.std() / np.float32(
            10 ** (decibels / 20)
        )
        if fault is scale:
            reals *= pick(rng, [2, 0.5, 1.3])
        values = board_of(rng, reals, order, dtype, tmp_path)
        if fault in (channel, border):
            values = fault(rng, values)
        wrong_order = "NHWC" if order == "NCHW" else "NCHW"
        written = reference.pack(
            values, tdq.Layout("NCHW", wrong_order if fault is layout else order)
        )
        if fault in (byte_order, signedness, shift):
            written = fault(rng, written)
        elif fault is truncated:
            written.flat[rng.integers(x.size // 8, x.size * 7 // 8) :] = 0
        written.tofile(file := tmp_path / "model_infer_output_0.bin")
        tdq.import_board(file, tmp_path / "board", model_info=tmp_path / "info.txt", overwrite=True)
        if failure := tdq.compare(tmp_path / "golden", tmp_path / "board").first_failure:
            outcomes[getattr(fault, "__name__", None), failure.cause] += 1
    assert outcomes.total() > 400
    assert_mostly_named(outcomes)


@pytest.mark.parametrize(
    ("right", "is_dead", "cause"),
    [
        (np.s_[:8], False, "channel"),
        (np.s_[:1], False, "channel"),
        (np.s_[::4], False, "channel"),
        (np.s_[:8], True, None),
        ([3, 20, 41, 42, 60], False, None),
        ([3, 20], False, None),
    ],
)
def test_a_few_right_channels_among_wrong_ones(tmp_path, right, is_dead, cause):
    golden, actual = np.random.default_rng(0).standard_normal((2, 1, 64, 6, 6), np.float32)
    actual[:, right] = golden[:, right] = 0 if is_dead else golden[:, right]
    dumps = [
        tdq.dump(Apply(lambda _, x=x: x), tmp_path / name, ())
        for name, x in {"golden": golden, "actual": actual}.items()
    ]
    assert tdq.compare(*dumps).first_failure.cause == cause


def cause_between(folder, golden, actual, **options):
    """Of a float golden against the integers of `actual` alone."""
    floats = tdq.dump(Apply(lambda _: golden), folder / "golden", ())
    integers = tdq.dump(Apply(lambda _: actual), folder / "actual", (), keep="quantized", **options)
    return tdq.compare(floats, integers).first_failure.cause


def test_a_mask_in_the_golden_hides_no_cause(tmp_path):
    golden = np.random.default_rng(0).standard_normal((1, 8, 6, 6), np.float32)
    golden[0, :3, 0, 0] = -np.inf
    assert cause_between(tmp_path, golden, 2 * golden, bits=8) == "scale"


@pytest.mark.parametrize("count", [1, 288])
def test_one_value_is_no_sign_of_a_flipped_bit(tmp_path, count):
    golden, actual = np.zeros(count, np.float32), np.ones(count, np.float32)
    assert cause_between(tmp_path, golden, actual, bits=8) != "signedness"
