"""NV12 frames: from pixels, from files, and back."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.images import bgr_to_full_range_nv12, nv12_to_yuv444
from tdq.arrays.layout import Layout, pack
from tdq.errors import size_of
from tdq.targets.images import opencv, recolored

RANGES = ("video", "full")
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_PAIRS = Layout("CHW", "HWC")


class Frame:
    """`rows` holds a dense frame with even sides: the Y plane, then half as many rows of UV."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.height, self.width = len(rows) // 3 * 2, rows.shape[1]

    @classmethod
    def of_bgr(cls, pixels: Array, yuv: str) -> Frame:
        if yuv == "full":
            return cls(bgr_to_full_range_nv12(pixels))
        frame = cls(recolored(pixels, "BGR2YUV_I420"))
        chroma = frame.rows[frame.height :].reshape(-1)
        pack(chroma.reshape(2, 1, -1).copy(), _PAIRS, out=chroma)
        return frame

    @classmethod
    def of_gray(cls, pixels: Array) -> Frame:
        colorless = np.full((len(pixels) // 2, pixels.shape[1]), 128, np.uint8)
        return cls(np.concatenate([pixels, colorless]))

    def yuv444(self, planar: bool = False, out: Array | None = None) -> Array:
        return nv12_to_yuv444(self.rows, self.width, self.height, planar=planar, out=out)

    def bgr(self, yuv: str) -> Array:
        if yuv == "video":
            return recolored(self.rows, "YUV2BGR_NV12")
        y_cr_cb = nv12_to_yuv444(self.rows, self.width, self.height, nv21=True)
        return recolored(y_cr_cb, "YCrCb2BGR")

    def padded(self, size: tuple[int, int], align: Mapping[str, int]) -> Array:
        """For an image of `size`, whose odd sides the frame exceeds by one."""
        width, height = size
        pitch = Pitch.aligned(self.width, self.height, align.get("W", 1), align.get("H", 1))
        if pitch == (width, height):
            return self.rows
        rows = np.zeros((pitch.rows * 3 // 2, pitch.stride), np.uint8)
        rows[:height, :width] = self.rows[:height, :width]
        rows[pitch.rows :][: self.height // 2, : self.width] = self.rows[self.height :]
        return rows


class Pitch(NamedTuple):
    """The padded width and height of a frame."""

    stride: int
    rows: int

    @classmethod
    def aligned(cls, width: int, height: int, of_width: int = 1, of_height: int = 1) -> Pitch:
        return cls(width + -width % of_width, height + -height % of_height)

    @property
    def nbytes(self) -> int:
        return self.stride * self.rows * 3 // 2


def evened(pixels: Array) -> Array:
    """Repeat the last row and column of an image with odd sides."""
    cv2, (height, width) = opencv(), pixels.shape[:2]
    if height % 2 == width % 2 == 0:
        return pixels
    result: Array = cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return result


def read_frames(
    paths: Sequence[Path], size: tuple[int, int], pitches: Iterable[Pitch], count: int = 1
) -> list[Frame]:
    """From one file, or those of Y and of UV, with the first of `pitches` that fits."""
    width, height = size
    if width % 2 or height % 2:
        raise ValueError(f"{paths[0]} is to be {width}x{height}, but NV12 has even sides")
    found = sum(map(size_of, paths))
    planes = [_core.map_file(path, False) for path in paths]
    possible = [pitch for pitch in pitches if pitch.stride >= width and pitch.rows >= height]
    if not possible:
        raise ValueError(f"stride= and rows= must be at least {width} and {height}")
    pitch = next((pitch for pitch in possible if pitch.nbytes * count == found), None)
    if pitch is None or (len(planes) == 2 and planes[0].size != 2 * planes[1].size):
        held = " and ".join(f"{a} holds {b.size} bytes" for a, b in zip(paths, planes, strict=True))
        needed = possible[0].nbytes * count
        wanted = needed if len(planes) == 1 else f"{needed // 3 * 2} and {needed // 3}"
        hint = _likely_pitch(width, height, found, count) if pitch is None else ""
        raise ValueError(f"{held}, but NV12 at {width}x{height} needs {wanted}.{hint}")
    first, last = (plane.reshape(count, -1) for plane in (planes[0], planes[-1]))
    luma_bytes = pitch.stride * pitch.rows

    def valid(plane: Array, rows: int) -> Array:
        return plane[: rows * pitch.stride].reshape(rows, -1)[:, :width]

    return [
        Frame(np.concatenate([valid(y, height), valid(uv, height // 2)]))
        for y, uv in zip(first, last[:, luma_bytes if len(planes) == 1 else 0 :], strict=True)
    ]


def _likely_pitch(width: int, height: int, found: int, count: int) -> str:
    for of_height in _MULTIPLES:
        for of_width in _MULTIPLES:
            pitch = Pitch.aligned(width, height, of_width, of_height)
            if pitch.nbytes * count == found:
                return f" That fits a stride of {pitch.stride} and {pitch.rows} rows."
    return ""
