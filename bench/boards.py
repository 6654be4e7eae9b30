"""Preparing and importing, against the NumPy and OpenCV lines that a user would write."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from timing import Race

import tdq

SIZE, SIDE = (640, 640), 640
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
SCALE = 3.0518509e-05
rng = np.random.default_rng(0)


def photo(width: int, height: int) -> np.ndarray:
    coarse = rng.integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def video_nv12(bgr: np.ndarray) -> np.ndarray:
    flat = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420).reshape(-1)
    area = flat.size // 3 * 2
    return np.concatenate([flat[:area], flat[area:].reshape(2, -1).T.reshape(-1)])


def full_nv12(bgr: np.ndarray) -> np.ndarray:
    y = 0.299 * bgr[..., 2] + 0.587 * bgr[..., 1] + 0.114 * bgr[..., 0]
    b, g, r = np.moveaxis(bgr[::2, ::2], 2, 0)
    u, v = -0.169 * r - 0.331 * g + 0.5 * b + 128, 0.5 * r - 0.419 * g - 0.081 * b + 128
    return np.vstack([y, np.stack([u, v], 2).reshape(len(u), -1)]).astype(np.uint8)


def normalized(bgr: np.ndarray) -> np.ndarray:
    rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB).astype(np.float32)
    return np.ascontiguousarray(((rgb - MEAN) / STD).transpose(2, 0, 1))[None]


def blob(bgr: np.ndarray) -> np.ndarray:
    floats = cv2.dnn.blobFromImage(bgr, mean=MEAN.tolist(), swapRB=True)
    floats /= STD[:, None, None]
    return floats


def int16(x: np.ndarray) -> np.ndarray:
    buffer = np.zeros((*x.shape[:-1], 8), np.int16)
    buffer[..., :3] = np.clip(np.round(x / np.float32(SCALE)), -32768, 32767)
    return buffer


def race(title: str, ours, peers: dict, atol: float = 0, **more) -> Race:
    """Once the results agree."""
    for peer in peers.values():
        np.testing.assert_allclose(np.ravel(ours()), np.ravel(peer()), rtol=0, atol=atol)
    return Race(title, ours, peers, 1, 2, **more)


def in_memory() -> Iterator[Race]:
    image = photo(*SIZE)
    for yuv, peer in (("video", video_nv12), ("full", full_nv12)):
        yield race(
            f"640×640 to NV12, {yuv} range",
            lambda yuv=yuv: tdq.prepare(image, format="nv12", yuv=yuv).data,
            {"OpenCV, NumPy": lambda peer=peer: peer(image)},
        )
    yield race(
        "640×640 to normalized NCHW",
        lambda: tdq.prepare(image, mean=MEAN, std=STD).data,
        {"NumPy": lambda: normalized(image), "blobFromImage": lambda: blob(image)},
        atol=1e-6,
    )
    x = rng.uniform(-1, 1, (1, 513, 513, 3)).astype(np.float32)
    yield race(
        "513×513×3 to RAWDATA_S16_NHWC",
        lambda: tdq.prepare(x, target="sigmastar", format="s16", scale=SCALE).data,
        {"NumPy": lambda: int16(x)},
        atol=1,  # NumPy rounds ties to even, unlike the board
    )


def from_files(root: Path, out: Path) -> Iterator[Race]:
    (root / "photos").mkdir()
    paths = [root / "photos" / f"{index}.jpg" for index in range(32)]
    for path in paths:
        cv2.imwrite(str(path), photo(1280, 720))

    def by_hand(paths: list[Path], with_floats: bool) -> None:
        for path in paths:
            frame = video_nv12(cv2.resize(cv2.imread(str(path)), SIZE))
            frame.tofile(out / f"{path.stem}.bin")
            if with_floats:
                seen = cv2.cvtColor(frame.reshape(-1, SIDE), cv2.COLOR_YUV2BGR_NV12)
                np.save(out / f"{path.stem}.npy", blob(seen))

    options = {"size": SIZE, "target": "horizon-j5", "format": "nv12", "mean": MEAN, "std": STD}
    for what, source, chosen in (("one", paths[0], paths[:1]), ("32", root / "photos", paths)):
        for floats in (None, out / "floats.npy"):
            yield Race(
                f"{what} 720p JPEG to NV12{' and floats' if floats else ''}, as files",
                lambda s=source, f=floats: tdq.prepare(s, out / "board", floats=f, **options),
                {"OpenCV, NumPy": lambda c=chosen, f=floats: by_hand(c, bool(f))},
                1,
                2,
                before=lambda: emptied(out),
            )


def importing(root: Path, out: Path) -> Iterator[Race]:
    heads = [(1, side, side, 96) for side in (160, 80, 40)]
    ours, save, write_text = imports(root / "detector", out, heads, 3, 85)
    clear = partial(emptied, out)
    yield Race("import a detector's 13 MB of padded int32", ours, {"NumPy": save}, 1, 2, clear)
    to_text = partial(ours, dequantize=True)
    yield Race("import the same to text", to_text, {"NumPy": write_text}, 1, 2, clear, rounds=3)
    ours, save, _ = imports(root / "segmenter", out, [(1, 21, 512, 512)], 1, 21)
    yield Race("import a segmenter's 22 MB of int32", ours, {"NumPy": save}, 1, 2, clear)


def imports(board: Path, out: Path, shapes: list[tuple], axis: int, channels: int) -> tuple:
    """tdq's import of int32 outputs with a scale for each channel, and NumPy's to .npy and text."""
    board.mkdir()
    info, outputs = "", []
    for index, shape in enumerate(shapes):
        path = board / f"model_infer_output_{index}.bin"
        rng.integers(-50000, 50000, shape, np.int32).tofile(path)
        scales = rng.integers(100, 999, channels).astype(np.float32) / 10**6
        outputs.append((path, shape, scales.reshape(-1, *[1] * (3 - axis))))
        info += (
            f"output[{index}]:\nvalid shape: {(*shape[:axis], channels, *shape[axis + 1 :])}\n"
            f"aligned shape: {shape}\ntensor type: HB_DNN_TENSOR_TYPE_S32\nquanti type: SCALE\n"
            f"scale data: {','.join(map(str, scales))}\nquantizeAxis: {axis}\n"
        )
    (board / "info.txt").write_text(info)

    def by_hand() -> Iterator[tuple[Path, np.ndarray]]:
        for path, shape, scales in outputs:
            aligned = np.fromfile(path, np.int32).reshape(shape)
            valid = aligned[(*[slice(None)] * axis, slice(channels))]
            yield out / path.stem, valid.astype(np.float32) * scales

    ours = partial(tdq.import_board, board, out / "dump", model_info=board / "info.txt")
    emptied(out)
    for entry, (_, floats) in zip(ours().activations.values(), by_hand(), strict=True):
        np.testing.assert_array_equal(entry.quantized.dequantize(), floats)
    return (
        ours,
        lambda: [np.save(path, floats) for path, floats in by_hand()],
        lambda: [floats.tofile(path, "\n", "%.9f") for path, floats in by_hand()],
    )


def emptied(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def main() -> None:
    print(Race.HEADER)
    with tempfile.TemporaryDirectory() as name:
        root, out = Path(name), Path(name, "out")
        for races in (in_memory(), from_files(root, out), importing(root, out)):
            for each in races:
                if all(word in each.title for word in sys.argv[1:]):
                    print(each.run(), flush=True)


if __name__ == "__main__":
    main()
