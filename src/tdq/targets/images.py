"""Image files to pixels of the wanted size, by OpenCV. Colour pixels are BGR, as there."""

from pathlib import Path
from typing import Any

import numpy as np

from tdq.arrays.convert import Array, as_array
from tdq.errors import check_real_file
from tdq.extras import require
from tdq.reading import Limit

# With those that OpenCV may not read, so that a folder's photos are refused and not passed over.
SUFFIXES = frozenset(
    f".{name}"
    for names in ("jpg jpeg jpe jfif png bmp tif tiff webp", "pbm pgm ppm pnm jp2 gif avif heic")
    for name in names.split()
)
_LIMIT = Limit("an image", 1024)
RESIZES = ("stretch", "letterbox", "crop")
INTERPOLATIONS = ("linear", "nearest", "area", "cubic")


def opencv() -> Any:
    return require("cv2", "image")


def recolored(pixels: Array, conversion: str) -> Array:
    cv2 = opencv()
    result: Array = cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}"))
    return result


def decoded(path: Path) -> Array:
    """As imread gives it: upright, 8 bits, no alpha. Python opens the file, so any path works."""
    cv2 = opencv()
    _LIMIT.check(path)
    check_real_file(path)
    try:
        pixels: Array | None = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ValueError(
            f"{path} is cut short, too large or no image that OpenCV reads: save it as PNG or JPEG."
        )
    return pixels


def array_of(source: Any) -> Array:
    """An image of Pillow's says what its channels are, and is made BGR."""
    if source is None:
        raise TypeError("the source is None, which imread gives for a file that it cannot read")
    if hasattr(source, "getbands") and source.getbands() not in (("L",), ("I",), ("F",)):
        return recolored(np.asarray(source.convert("RGB")), "RGB2BGR")
    return as_array(source)


def pixels_of(array: Array) -> Array:
    """(H, W) or (H, W, 3), from an array as OpenCV holds images."""
    pixels = array[0] if array.ndim == 4 and len(array) == 1 else array
    channels = 1 if pixels.ndim == 2 else pixels.shape[-1] if pixels.ndim == 3 else 0
    if channels not in (1, 3, 4) or not pixels.size:
        raise ValueError(
            f"the pixels have the shape {array.shape}, but must be (H, W), (H, W, 3) or (H, W, 4)"
        )
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if channels == 1:
        return pixels.reshape(pixels.shape[:2])
    return recolored(pixels, "BGRA2BGR") if channels == 4 else pixels


def resized(
    pixels: Array, size: tuple[int, int], resize: str, interpolation: str, fill: int
) -> Array:
    """A letterbox and a crop keep the aspect ratio, and are centred."""
    cv2 = opencv()
    (height, width), (wanted_width, wanted_height) = pixels.shape[:2], size
    if (width, height) == size:
        return pixels
    how = getattr(cv2, f"INTER_{interpolation.upper()}")
    if resize == "stretch":
        return np.asarray(cv2.resize(pixels, size, interpolation=how))
    ratio = (min if resize == "letterbox" else max)(wanted_width / width, wanted_height / height)
    width, height = (max(1, round(side * ratio)) for side in (width, height))
    if width * height > 64 * wanted_width * wanted_height:
        raise ValueError("the image is over 64 times as long as its crop: stretch or letterbox it")
    result: Array = cv2.resize(pixels, (width, height), interpolation=how)
    spare_rows, spare_columns = abs(wanted_height - height), abs(wanted_width - width)
    top, left = spare_rows // 2, spare_columns // 2
    if resize == "crop":
        return result[top : top + wanted_height, left : left + wanted_width]
    borders = (top, spare_rows - top, left, spare_columns - left)
    return np.asarray(cv2.copyMakeBorder(result, *borders, cv2.BORDER_CONSTANT, value=(fill,) * 3))
