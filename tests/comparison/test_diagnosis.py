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
    misses = {pair: count for pair, count in outcomes.items() if pair[0] != pair[1]}
    print(outcomes.total(), misses)
    assert sum(misses.values()) <= 0.05 * outcomes.total(), misses
    assert sum(count for (_, named), count in misses.items() if named) < 0.01 * outcomes.total(), (
        misses
    )
