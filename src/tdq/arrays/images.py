"""NV12 camera frames to YUV444, and back."""

from typing import Any

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array, as_array, as_output
from tdq.arrays.layout import contiguous
from tdq.arrays.value import whole
from tdq.errors import flag


def nv12_to_yuv444(
    frame: Any,
    width: int,
    height: int,
    *,
    stride: int | None = None,
    rows: int | None = None,
    nv21: bool = False,
    planar: bool = False,
    signed: bool = False,
    out: Any = None,
) -> Array:
    """Repeat each chroma sample over its 2x2 block, giving (H, W, 3), or (3, H, W) if `planar`.

    `frame` is one buffer or the planes (y, uv). `stride` is the bytes from one row to the next, and
    `rows` the padded height of the Y plane. `signed` subtracts 128 and gives int8.
    """
    planes = [as_array(plane) for plane in (frame if isinstance(frame, (tuple, list)) else [frame])]
    if len(planes) not in (1, 2) or any(plane.dtype != np.uint8 for plane in planes):
        raise TypeError("frame must be one buffer of uint8, or the two planes (y, uv)")
    source = _format(width, height, stride, rows, nv21)
    size = sum(plane.size for plane in planes)
    if stride is None and rows is None and size > source.frame_bytes:
        raise ValueError(
            f"the frame holds {size} bytes, but NV12 at {width}x{height} has {source.frame_bytes}: "
            "give its stride= or rows= to say where the padding is"
        )
    dense = [contiguous(plane) for plane in planes]
    return _core.nv12_to_yuv444(
        dense, source, flag("planar", planar), flag("signed", signed), as_output(out)
    )


def yuv444_to_nv12(
    image: Any,
    *,
    stride: int | None = None,
    rows: int | None = None,
    nv21: bool = False,
    planar: bool = False,
    out: Any = None,
) -> Array:
    """Keep the top-left chroma sample of each 2x2 block, giving rows of `stride` bytes.

    An int8 image is taken to have had 128 subtracted. Padding is zero.
    """
    array, planar = as_array(image), flag("planar", planar)
    if array.ndim != 3 or array.shape[0 if planar else 2] != 3:
        wanted = "(3, H, W)" if planar else "(H, W, 3)"
        raise ValueError(f"the image's shape is {array.shape}, but must be {wanted}")
    pixels = array.transpose(1, 2, 0) if planar else array
    target = _format(pixels.shape[1], pixels.shape[0], stride, rows, nv21)
    return _core.yuv444_to_nv12(pixels, target, as_output(out))


def bgr_to_full_range_nv12(image: Array) -> Array:
    """BT.601 at full range, truncated, as Horizon's toolchain computes it."""
    target = _format(image.shape[1], image.shape[0], None, None, False)
    return _core.bgr_to_full_range_nv12(image, target, None)


def _format(
    width: int, height: int, stride: int | None, rows: int | None, nv21: bool
) -> _core.Nv12Format:
    return _core.Nv12Format(
        whole("width", width),
        whole("height", height),
        0 if stride is None else whole("stride", stride, 1),
        0 if rows is None else whole("rows", rows, 1),
        flag("nv21", nv21),
    )
