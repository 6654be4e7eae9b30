"""tdq's kernels beside the fastest peers. Arguments pick rows by a part of their title."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import peers
import torch
from numpy.testing import assert_array_equal
from timing import Job, Race

import tdq

RNG = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape, np.float32)


def reading(*arrays: np.ndarray) -> dict[str, Job]:
    """The passes over a job's inputs and output, by the fastest reader at hand."""
    return {"only reading": lambda: [tdq.absmax(array) for array in arrays]}


def per_tensor() -> Iterator[Race]:
    for label, count, must, aim in [
        ("1 Ki", 1 << 10, 1.5, 2),
        ("64 Ki", 1 << 16, 1.5, 2),
        ("1 Mi", 1 << 20, 1, 1.3),
        ("64 Mi, `out=` given", 1 << 26, 0.9, 1.2),
    ]:
        x = floats(count)
        out = np.zeros(count, np.int8) if "out" in label else None
        ours = partial(tdq.quantize, x) if out is None else partial(tdq.quantize, x, out=out)
        assert_array_equal(ours().data, peers.numpy_per_tensor(x)[0])
        assert_array_equal(
            tdq.quantize(x, signed=False, symmetric=False).data, peers.ort_per_tensor(x)()[0]
        )
        rivals = {
            "ORT": peers.ort_per_tensor(x, out),
            "torch": partial(peers.torch_per_tensor, torch.from_numpy(x)),
            "NumPy": partial(peers.numpy_per_tensor, x),
        }
        floor = reading(x, x, floats(count // 4)) if count >= 1 << 20 else {}
        yield Race(f"quantize float32, {label}", ours, rivals, must, aim, floor=floor)


def matrices() -> Iterator[Race]:
    x = floats(4096, 4096)
    ort = peers.ort_per_channel(x)
    assert_array_equal(tdq.quantize(x, axis=0).data, ort())
    rivals = {"ORT": ort, "torch": partial(peers.torch_per_channel, torch.from_numpy(x))}
    floor = reading(x, floats(1024, 4096))
    yield Race("per channel, 4096²", partial(tdq.quantize, x, axis=0), rivals, 2.5, 4, floor=floor)

    brain = torch.from_numpy(x).bfloat16()
    assert_array_equal(tdq.quantize(brain).data, peers.numpy_per_tensor(brain.float().numpy())[0])
    yield Race(
        "bfloat16, 4096²",
        partial(tdq.quantize, brain),
        {"torch": partial(peers.torch_per_tensor, brain)},
        5,
        10,
        floor=reading(x, floats(1024, 4096)),
    )

    q = tdq.quantize(x)
    assert_array_equal(q.dequantize(), q.data * q.scale)
    rivals = {
        "NumPy": lambda: q.data * q.scale,
        "torch": peers.torch_per_tensor(torch.from_numpy(x)).dequantize,
    }
    # NumPy asks for huge pages, and torch fills them on every core.
    floor = {"only filling new memory": lambda: torch.from_numpy(np.empty_like(x)).fill_(1)}
    yield Race("dequantize, 16 Mi", q.dequantize, rivals, 1.5, 2, floor=floor)


def layouts() -> Iterator[Race]:
    image, scale = floats(1, 513, 513, 3) / 4, np.float32(3.0518509e-05)

    def pad_with_numpy() -> np.ndarray:
        out = np.zeros((1, 513, 513, 8), np.int16)
        out[..., :3] = np.clip(np.rint(image / scale), -32768, 32767)
        return out

    ours = partial(tdq.quantize, image, 16, scale=scale, layout=tdq.Layout("NHWC", align={"C": 8}))
    assert_array_equal(ours().data, pad_with_numpy())
    title, floor = "int16, 513×513×3 padded to 8 channels", reading(image, floats(513, 513, 4))
    yield Race(title, ours, {"NumPy": pad_with_numpy}, 5, 12, floor=floor)

    maps = floats(8, 60, 112, 112)

    def transpose_with_torch() -> torch.Tensor:
        q = torch.quantize_per_tensor(torch.from_numpy(maps), 2**-5, 0, torch.qint8).int_repr()
        out = torch.zeros(8, 112, 112, 64, dtype=torch.int8)
        out[..., :60] = q.permute(0, 2, 3, 1)
        return out

    def transpose_with_numpy() -> np.ndarray:
        out = np.zeros((8, 112, 112, 64), np.int8)
        out[..., :60] = np.clip(np.rint(maps * 32), -128, 127).astype(np.int8).transpose(0, 2, 3, 1)
        return out

    ours = partial(
        tdq.quantize, maps, scale=2**-5, layout=tdq.Layout("NCHW", "NHWC", align={"C": 64})
    )
    assert_array_equal(ours().data, transpose_with_torch())
    rivals = {"torch": transpose_with_torch, "NumPy": transpose_with_numpy}
    floor = reading(maps, floats(8, 16, 112, 112))
    yield Race("int8, NCHW 8×60×112×112 to NHWC, C to 64", ours, rivals, 3, 6, floor=floor)


def images() -> Iterator[Race]:
    frame = RNG.integers(0, 256, (1620, 1920), np.uint8)
    y, uv = frame[:1080], frame[1080:].reshape(540, 960, 2)
    rivals = {"OpenCV": partial(peers.opencv_nv12, y, uv)}
    if libyuv := peers.libyuv_nv12(y, uv):
        rivals["libyuv"] = libyuv
    ours = partial(tdq.nv12_to_yuv444, frame, 1920, 1080)
    for rival in rivals.values():
        assert_array_equal(ours(), rival())
    floor = reading(floats(1620, 480), floats(1080, 3 * 480))
    yield Race("NV12 to packed YUV444, 1080p", ours, rivals, 4, 10, floor=floor)


def text() -> Iterator[Race]:
    x = floats(1 << 20)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values.txt")
        ours = partial(tdq.write_text, x, path)
        ours()
        assert_array_equal(np.loadtxt(path, np.float32), x)
        rivals = {"NumPy": partial(x.tofile, path, sep="\n")}
        yield Race("1 Mi floats as text", ours, rivals, 5, 10, before=path.unlink, rounds=3)
        rivals = {
            "loadtxt": partial(np.loadtxt, path, np.float32),
            "fromfile": partial(np.fromfile, path, np.float32, sep=" "),
        }
        yield Race("reading that text", partial(tdq.read_text, path), rivals, 2, 2, rounds=3)


def metrics() -> Iterator[Race]:
    golden = floats(1 << 24)
    actual = golden + floats(1 << 24) / 100

    def with_torch() -> tuple[torch.Tensor, ...]:
        a, b = torch.from_numpy(golden), torch.from_numpy(actual)
        error = (a - b).abs()
        noise, signal = error.square().sum(), a.square().sum()
        cosine = torch.dot(a, b) / (signal * b.square().sum()).sqrt()
        return (
            torch.count_nonzero(error > 0.02),
            error.max(),
            error.mean(),
            noise.sqrt(),
            cosine,
            10 * (signal / noise).log10(),
        )

    ours = partial(tdq.measure_error, golden, actual, atol=0.02)
    np.testing.assert_allclose(
        [ours().mismatches, ours().sqnr], [with_torch()[0], with_torch()[-1]], 1e-4
    )
    yield Race(
        "error metrics, 16 Mi", ours, {"torch": with_torch}, 8, 20, floor=reading(golden, actual)
    )


def main() -> None:
    warnings.filterwarnings("ignore", module="torch|peers|__main__")
    torch.set_num_threads(tdq.num_threads())
    cv2.setNumThreads(tdq.num_threads())
    print(f"{tdq.active_isa()}, {tdq.num_threads()} threads\n\n{Race.HEADER}")
    for group in (per_tensor, matrices, layouts, images, text, metrics):
        for race in group():
            if any(part in race.title for part in sys.argv[1:] or [""]):
                print(race.run(), flush=True)


if __name__ == "__main__":
    main()
