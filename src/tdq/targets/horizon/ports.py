"""One input or output of a compiled model, and how its file is read."""

import dataclasses
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.layout import Layout, usual_axes
from tdq.store.tensor import Integers
from tdq.targets.frames import Pitch, read_frames
from tdq.targets.horizon.names import planes_of
from tdq.targets.raw import Storage, read_tensor

_FRAME_ROWS = (16, 32, 64)  # the multiples of bytes in a row, from J5 on


class Scales(NamedTuple):
    scale: Any
    zero_point: Any
    axis: int | None
    is_rounded: bool = False  # to the six digits that `model_info` prints

    def sharpened(self, exact: Any) -> Scales:
        """With these scales in place of the rounded ones, if they would print the same."""
        if not self.is_rounded or np.shape(exact) != np.shape(self.scale):
            return self
        printed = np.array([f"{scale:.6g}" for scale in np.ravel(exact).tolist()], np.float32)
        return self._replace(scale=exact) if (printed == np.ravel(self.scale)).all() else self

    def applied(self, array: Array) -> Array | Integers:
        """Floats need none: the board has dequantized them."""
        return (
            Integers(array, self.scale, self.zero_point, self.axis)
            if array.dtype.kind in "iu"
            else array
        )


@dataclasses.dataclass(frozen=True)
class Port:
    """What `model_info` does not print is empty or 0."""

    role: str
    index: int
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    padded_shape: tuple[int, ...]
    strides: tuple[int, ...]
    nbytes: int
    image: str  # the format of its pixels
    scales: Scales | None

    @property
    def is_nv12(self) -> bool:
        return self.image.startswith("NV12")

    @property
    def is_pixels(self) -> bool:
        """From J6 on, the planes of NV12 are two plain tensors."""
        is_plane = self.dtype == np.uint8 and self.name.endswith(("_y", "_uv"))
        return self.role == "input" and bool(self.image or (is_plane and not self.scales))

    def read(self, path: Path) -> Array:
        """The valid values. NV12 becomes YUV444, which is what its shape describes."""
        if min(self.shape, default=0) < 0:
            raise ValueError(
                f"{path} has the dynamic shape {self.shape}: write that of this run into model_info"
            )
        if self.is_nv12:
            return self._read_nv12(path)
        try:
            storages = [Storage(self.dtype, layout) for layout in self._layouts()]
            storages[0].size(self.shape, False)
        except ValueError as error:
            raise ValueError(f"model_info contradicts itself for {path}: {error}") from None
        return read_tensor(path, self.shape, storages)

    def _layouts(self) -> list[Layout]:
        """The whole buffer, the same without its tail, and the valid values alone."""
        dense = Layout(self.axes or usual_axes(len(self.shape), self.is_pixels))
        if min(self.strides, default=0) < 0 and self.is_pixels:  # they are set at run time
            row = math.prod(self.shape[2:])
            pitches = (row + -row % multiple for multiple in _FRAME_ROWS[::-1])
            strides = ((self.shape[1] * pitch, pitch, *self.strides[2:]) for pitch in pitches)
            return [*(dataclasses.replace(dense, strides=each) for each in strides), dense]
        if min(self.strides, default=0) > 0:
            padded = dataclasses.replace(dense, strides=self.strides)
        elif self.padded_shape:
            extents = (max(1, extent) for extent in self.padded_shape)
            padded = dataclasses.replace(dense, align=dict(zip(dense.axes, extents, strict=True)))
        else:
            padded = dense
        if self.nbytes in (0, padded.nbytes(self.shape, self.dtype)):
            return [padded, dense]
        return [dataclasses.replace(padded, size=self.nbytes), padded, dense]

    def _read_nv12(self, path: Path) -> Array:
        if len(self.shape) != 4:
            raise ValueError(f"{path} is NV12, but model_info gives it the shape {self.shape}")
        axes = self.axes or "NCHW"
        valid, padded = (
            dict(zip(axes, shape, strict=True))
            for shape in (self.shape, self.padded_shape or self.shape)
        )
        size = valid["W"], valid["H"]
        pitches = [
            Pitch.aligned(padded["W"], padded["H"], _FRAME_ROWS[0]),
            *(Pitch.aligned(*size, multiple) for multiple in (1, *_FRAME_ROWS)),
        ]
        frames = read_frames(planes_of(path), size, pitches, valid["N"])
        pixels = np.empty((len(frames), *(valid[a] if a != "C" else 3 for a in axes[1:])), np.uint8)
        for frame, image in zip(frames, pixels, strict=True):
            frame.yuv444(planar=axes == "NCHW", out=image)
        return pixels
