"""tdq's C++ calls beside its Python ones, and beside a vendor's scalar loop.

The C++ side is called through ctypes, whose cost counts against it.
"""

import ctypes
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from timing import Job, Race

import tdq

ROOT = Path(__file__).parent.parent
RNG = np.random.default_rng(0)
ROUNDS = 11


def build() -> ctypes.CDLL:
    folder = ROOT / "build/cpp"
    for arguments in (
        ["-S", ROOT, "-B", folder, "-G", "Ninja", "-DTDQ_BUILD_BENCHMARK=ON"],
        ["--build", folder, "--target", "calls"],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return ctypes.CDLL(str(folder / "libcalls.so"))


def call(function: Job, *arguments: object) -> Job:
    return partial(
        function,
        *(
            each.ctypes.data_as(ctypes.c_void_p) if isinstance(each, np.ndarray) else each
            for each in arguments
        ),
    )


def against(title: str, ours: Job, out: np.ndarray, name: str, peer: Job, must: float) -> Race:
    """A race, once `ours` has been seen to put in `out` what the peer returns."""
    expected = np.array(peer())
    out.fill(1)
    ours()
    assert_array_equal(out, expected)
    return Race(title, ours, {name: peer}, must, must, rounds=ROUNDS)


def same_calls(cpp: ctypes.CDLL) -> Iterator[Race]:
    def race(title: str, function: Job, source: np.ndarray, python: Job, *more: int) -> Race:
        out = np.array(python(source))
        ours = call(function, source, out, *more)
        peer = partial(python, source, **({} if function is cpp.unpack else {"out": out}))
        return against(title, ours, out, "Python", peer, 1)

    for label, count in [("1 Ki", 1 << 10), ("64 Ki", 1 << 16), ("1 Mi", 1 << 20)]:
        x = RNG.standard_normal(count, np.float32)
        yield race(f"quantize, {label}", cpp.quantize, x, tdq.quantize, count)
    q = tdq.quantize(x).data
    yield race("dequantize, 1 Mi", cpp.dequantize, q, partial(tdq.dequantize, scale=0.5), q.size)

    layout = tdq.Layout("NCHW", "NHWC", align={"C": 64})
    maps = RNG.integers(-128, 128, (8, 60, 112, 112), np.int8)
    yield race("pack, 8×60×112×112 to NHWC", cpp.pack, maps, partial(tdq.pack, layout=layout))
    unpack = partial(tdq.unpack, layout=layout, shape=maps.shape)
    yield race("unpack of that", cpp.unpack, tdq.pack(maps, layout), unpack)

    frame = RNG.integers(0, 256, (1620, 1920), np.uint8)
    convert = partial(tdq.nv12_to_yuv444, width=1920, height=1080)
    yield race("NV12 to YUV444, 1080p", cpp.nv12_to_yuv444, frame, convert)

    actual = x + RNG.standard_normal(x.size, np.float32) / 100
    ours = call(cpp.count_mismatches, x, actual, x.size)
    measure = partial(tdq.measure_error, x, actual, atol=0.02)
    assert ours() == measure().mismatches
    yield Race("error metrics, 1 Mi", ours, {"Python": measure}, 1, 1, rounds=ROUNDS)


def filling(cpp: ctypes.CDLL) -> Iterator[Race]:
    side, scale = 513, ctypes.c_float(3.0518509e-05)
    image = RNG.standard_normal((1, side, side, 3), np.float32) / 4
    out, looped = np.zeros((2, 1, side, side, 8), np.int16)
    ours = call(cpp.fill_input_data, image, out, scale, side)
    by_loop = call(cpp.fill_by_loop, image, looped, scale, 0, side * side, 3)

    def loop() -> np.ndarray:
        by_loop()
        return looped

    options = {"rounding": "sigmastar", "layout": tdq.Layout("NHWC", align={"C": 8}), "out": out}
    python = partial(tdq.quantize, image, 16, scale=scale.value, **options)
    title = "FillInputData, 513×513×3"
    yield against(title, ours, out, "Python", python, 1)
    yield against(title, ours, out, "scalar loop", loop, 10)
    cpp.set_num_threads(1)
    yield against(f"{title}, one thread", ours, out, "scalar loop", loop, 10)


def main() -> None:
    cpp = build()
    print(f"{tdq.active_isa()}, {tdq.num_threads()} threads\n\n{Race.HEADER}")
    for group in (same_calls, filling):
        for race in group(cpp):
            print(race.run(), flush=True)


if __name__ == "__main__":
    main()
