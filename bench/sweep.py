"""Shapes, dtypes and options that the headline table does not name, worst first.

Each job is measured against a plain copy of as many bytes as it reads and writes (a derived scale
reads twice), and against the NumPy lines that do the same. Arguments: an instruction set, and parts
of titles.
"""

import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from timing import Job, duration, medians

import tdq

RNG = np.random.default_rng(0)


class Case(NamedTuple):
    title: str
    ours: Job
    numpy: Job
    traffic: int


def floats(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape, np.float32)


def with_blocks_joined(packed: np.ndarray, layout: tdq.Layout) -> tuple[np.ndarray, list[int]]:
    """A view in the logical order with each block after its axis, and the shape that joins them."""
    letters = [letter for letter in layout.order if letter.isalpha()]
    levels = [[i for i, name in enumerate(letters) if name.upper() == axis] for axis in layout.axes]
    padded = [math.prod(packed.shape[i] for i in level) for level in levels]
    return packed.transpose([i for level in levels for i in level]), padded


def laid_out(x: np.ndarray, layout: tdq.Layout) -> np.ndarray:
    out = np.zeros(layout.padded_shape(x.shape, x.dtype), x.dtype)
    if out.ndim > x.ndim:
        view, padded = with_blocks_joined(out, layout)
        gaps = [(0, whole - used) for whole, used in zip(padded, x.shape, strict=True)]
        view[...] = (x if out.size == x.size else np.pad(x, gaps)).reshape(view.shape)
        return out
    moved = x.transpose([layout.axes.index(axis) for axis in layout.order])
    out[tuple(map(slice, moved.shape))] = moved
    return out


def logical_view(packed: np.ndarray, layout: tdq.Layout, shape: tuple[int, ...]) -> np.ndarray:
    """A copy, if the layout has blocks."""
    view, padded = with_blocks_joined(packed, layout)
    return view.reshape(padded)[tuple(map(slice, shape))]


def quantize(title: str, x: np.ndarray, layout: tdq.Layout | None = None, **options: Any) -> Case:
    q = tdq.quantize(x, layout=layout, **options)
    axis, group = options.get("axis"), options.get("group_size")

    def with_numpy() -> np.ndarray:
        values = x.astype(np.float32, copy=False)
        others = None if axis is None else tuple(i for i in range(x.ndim) if i != axis)
        if group:
            values, others = (
                values.reshape(*x.shape[:axis], -1, group, *x.shape[axis + 1 :]),
                axis + 1,
            )
        integers = np.rint(values / (np.abs(values).max(others, keepdims=True) / 127)).astype(
            np.int8
        )
        return integers if layout is None else laid_out(integers.reshape(x.shape), layout)

    ours = partial(tdq.quantize, x, layout=layout, out=q.data, **options)
    return Case(f"quantize {title}", ours, with_numpy, 2 * x.nbytes + q.data.nbytes)


def dequantize(title: str, x: np.ndarray, **options: Any) -> Case:
    q = tdq.quantize(x, **options)
    plain = tdq.quantize(x).data if q.layout is None else logical_view(q.data, q.layout, x.shape)
    ours = partial(q.dequantize, out=np.empty_like(x))
    return Case(
        f"dequantize {title}",
        ours,
        partial(np.multiply, plain, np.float32(2), order="C"),
        x.nbytes + q.data.nbytes,
    )


def both_ways(title: str, x: np.ndarray, layout: tdq.Layout) -> Iterator[Case]:
    packed = tdq.pack(x, layout)
    assert np.array_equal(packed, laid_out(x, layout))
    traffic = x.nbytes + packed.nbytes
    yield Case(
        f"pack {x.dtype} {title}",
        partial(tdq.pack, x, layout, out=packed),
        partial(laid_out, x, layout),
        traffic,
    )

    def undo() -> np.ndarray:
        view = logical_view(packed, layout, x.shape)
        return view.copy() if np.may_share_memory(view, packed) else np.ascontiguousarray(view)

    yield Case(
        f"unpack {x.dtype} {title}", partial(tdq.unpack, packed, layout, x.shape), undo, traffic
    )


def cases() -> Iterator[Case]:
    x = floats(2048, 2048)
    for rule in ("half_even", "half_away", "half_up", "floor", "trunc", "torch", "sigmastar"):
        yield quantize(rule, x, rounding=rule, symmetric=rule != "sigmastar")
    for dtype in (np.float16, ml_dtypes.bfloat16, np.float64):
        yield quantize(np.dtype(dtype).name, x.astype(dtype))
    yield quantize("prime sizes, per row", floats(2039, 2053), axis=0)
    yield quantize("prime sizes, per column", floats(2039, 2053), axis=1)
    yield quantize("11008 columns, asymmetric", floats(512, 11008), axis=1, symmetric=False)
    yield quantize("rows of 9", floats(400_003, 9), axis=0)
    yield quantize("7x7 maps per channel", floats(64, 1031, 7, 7), axis=1)
    yield quantize("3x3 transposed convolution", floats(509, 256, 3, 3), axis=1)
    yield quantize("17 keypoints per keypoint", floats(40_009, 17, 3), axis=1)
    for group in (8, 32, 128):
        yield quantize(
            f"int4 packed, groups of {group}", x, bits=4, axis=1, group_size=group, packed=True
        )
    yield quantize("groups of 32 down columns", x, axis=0, group_size=32)
    yield quantize("transposed view, groups of 32", x.T, axis=1, group_size=32)
    yield quantize("transposed view", x.T)
    yield quantize("every second column", floats(2048, 4096)[:, ::2])
    yield quantize("every fifth column", floats(1024, 10240)[:, ::5])
    yield quantize("reversed", x[::-1, ::-1])
    yield quantize("cropped", floats(4, 1031, 1031)[:, 3:-3, 3:-3])
    yield dequantize("per column", x, axis=1)
    yield dequantize("17 keypoints per keypoint", floats(40_009, 17, 3), axis=1)
    yield dequantize("int4 packed, groups of 32", x, bits=4, axis=1, group_size=32, packed=True)
    for channels in (1, 2, 3, 4, 21, 67):
        side = {21: 443, 67: 251}.get(channels, 1031)
        planes, pixels = floats(1, channels, side, side), floats(1, side, side, channels)
        to_pixels = tdq.Layout("NCHW", "NHWC", align={"C": 8})
        yield quantize(f"C={channels} last, per channel", pixels, axis=3)
        yield quantize(f"C={channels} to NHWC8", planes, to_pixels)
        yield quantize(f"C={channels} to NCHW", pixels, tdq.Layout("NHWC", "NCHW"))
        yield dequantize(f"C={channels} from NHWC8, per channel", planes, layout=to_pixels, axis=1)
        for dtype in (np.int8, np.float32):
            yield from both_ways(
                f"C={channels} to NHWC", planes.astype(dtype), tdq.Layout("NCHW", "NHWC")
            )
            yield from both_ways(
                f"C={channels} aligned to 4",
                pixels.astype(dtype),
                tdq.Layout("NHWC", align={"C": 4}),
            )
        yield from both_ways(
            f"C={channels} to 16c", planes.astype(np.int16), tdq.Layout("NCHW", "NCHW16c")
        )
    yield quantize(
        "int4 packed, C=3 aligned to 4",
        floats(1, 1031, 1031, 3),
        tdq.Layout("NHWC", align={"C": 4}),
        bits=4,
        packed=True,
    )
    yield quantize(
        "3x3 weights to OHWI", floats(512, 512, 3, 3), tdq.Layout("OIHW", "OHWI"), axis=0
    )
    blocks = tdq.Layout("NK", "NK4k4n")
    yield quantize("groups of 32 to NK4k4n", x, blocks, axis=1, group_size=32)
    yield from both_ways(
        "3x3 weights to OIHW4i4o",
        floats(1000, 512, 3, 3).astype(np.int8),
        tdq.Layout("OIHW", "OIHW4i4o"),
    )
    for dtype in (np.int8, np.float32, np.float64):
        yield from both_ways("2048² transposed", x.astype(dtype), tdq.Layout("MN", "NM"))
    yield from both_ways("3x3 blocks transposed", floats(400_003, 3, 3), tdq.Layout("NHW", "NWH"))


def main() -> None:
    parts = [part for part in sys.argv[1:] if part not in tdq.isas()]
    for isa in set(sys.argv[1:]) - set(parts):
        tdq.set_isa(isa)
    rows = []
    for case in cases():
        if any(part in case.title for part in parts or [""]):
            source, target = np.ones((2, case.traffic // 2), np.uint8)
            jobs = {
                "tdq": case.ours,
                "numpy": case.numpy,
                "copy": partial(np.copyto, target, source),
            }
            times = medians(jobs, rounds=3, seconds=0.015, pause=0)
            rows.append(
                (
                    times["copy"] / times["tdq"],
                    times["numpy"] / times["tdq"],
                    times["tdq"],
                    case.title,
                )
            )
    print(f"{tdq.active_isa()}, {tdq.num_threads()} threads, against a copy on one thread\n")
    print("| Job | tdq | Share of a copy's bandwidth | Against NumPy |\n|---|---|---|---|")
    for share, ratio, seconds, title in sorted(rows):
        print(f"| {title} | {duration(seconds)} | {share:.0%} | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
