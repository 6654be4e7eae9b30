"""One input, as a board takes it and as the model does."""

import dataclasses
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from tdq.arrays.convert import Array, is_kernel_float
from tdq.arrays.layout import Layout, contiguous, pack, usual_axes
from tdq.arrays.quantize import Quantized, quantize
from tdq.arrays.scheme import Scheme
from tdq.capture.checkpoints.npz import read_npy
from tdq.errors import listed
from tdq.targets import images
from tdq.targets.frames import Frame, Pitch, evened, read_frames
from tdq.targets.horizon.names import planes_of
from tdq.targets.recipe import INTEGERS, TENSORS, Recipe

FRAME_SUFFIXES = (".nv12", ".yuv")
_OF_IMAGES = {"resize", "interpolation", "color", "mean", "std", "yuv"}
_SAMPLED = 256  # values that are looked at for saturation
_OF_FRAMES = {"frame", "stride", "rows"}


class Prepared(ABC):
    """`data` is the board's buffer, and `floats` the model's input that matches it."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    @property
    @abstractmethod
    def data(self) -> Array: ...

    @property
    @abstractmethod
    def floats(self) -> Array: ...

    def __repr__(self) -> str:
        return f"<Prepared {self._recipe.format}: {self.data.dtype} {self.data.shape}>"

    def _as_tensor(self, values: Array, axes: str | None) -> Array:
        """Without `axes`, the values are in the board's order already."""
        recipe, given = self._recipe, self._recipe.given
        layout = Layout(axes or usual_axes(values.ndim, channels_last=True))
        if axes == "NCHW":
            layout = recipe.target.order_for(4) or layout
        elif not axes and recipe.target.name and not recipe.target.order_for(4):
            layout = recipe.target.usual_order(values.shape, is_input=True)
        if recipe.format in INTEGERS and values.ndim:
            layout = recipe.target.aligned(layout, values.shape, is_input=True)
        layout = _realigned(layout, recipe.align)
        if recipe.format not in INTEGERS or values.dtype.kind == "i":
            return pack(values, layout)
        if "scale" not in given:
            raise ValueError(f"{recipe.format} needs scale=, that of the compiled model's input")
        scheme = Scheme(INTEGERS[recipe.format], rounding=recipe.target.rounding)
        convert = partial(quantize, scale=given["scale"], zero_point=given.get("zero_point"))
        try:
            data = convert(values, scheme, layout=layout).data
        except ValueError as error:  # without its advice on nonfinite=, which is no option here
            raise ValueError(str(error).partition(", or let")[0]) from None
        _warn_of_saturation(convert(values.flat[:: values.size // _SAMPLED | 1], scheme))
        return data


def prepared(source: Path | Array, recipe: Recipe) -> Prepared:
    """`data` and `floats` are made when they are first asked for."""
    if isinstance(source, Path) and source.suffix.lower() in (*FRAME_SUFFIXES, ".bin"):
        return _Picture(_read_frame(source, recipe), recipe)
    if unused := recipe.given.keys() & _OF_FRAMES:
        raise ValueError(
            f"{min(unused)}= describes an NV12 file, which ends in .nv12, .yuv or .bin"
        )
    if isinstance(source, Path) and source.suffix.lower() != ".npy":
        return _Picture(images.decoded(source), recipe)
    array = read_npy(source) if isinstance(source, Path) else source
    if array.dtype in (np.uint8, np.uint16):
        return _Picture(images.pixels_of(array), recipe)
    return _Tensor(array, recipe)


def _warn_of_saturation(sample: Quantized) -> None:
    integers, limits = sample.data, np.iinfo(sample.dtype)
    ends = [end for end in (limits.min, limits.max) if end != sample.zero_point]
    count = sum(np.count_nonzero(integers == end) for end in ends)
    if count > max(integers.size * 3 // 4, _SAMPLED // 8):
        warnings.warn(
            "most values saturate: check scale= and, for an image, mean= and std=",
            stacklevel=2,
        )


def _realigned(layout: Layout, align: Mapping[str, int]) -> Layout:
    """The axes that the user does not name keep the target's padding."""
    row_bytes = None if (layout.order or "")[-1:] in align else layout.row_bytes
    return dataclasses.replace(layout, align={**(layout.align or {}), **align}, row_bytes=row_bytes)


def _read_frame(path: Path, recipe: Recipe) -> Frame:
    size, given = recipe.frame or recipe.size, recipe.given
    if size is None:
        raise ValueError(f"{path} is read as NV12, which does not hold its size: give frame=")
    pitches = [Pitch(given.get("stride", size[0]), given.get("rows", size[1]))]
    if not given.keys() & {"stride", "rows"}:
        pitches.append(Pitch.aligned(*size, recipe.target.images.get("nv12", {}).get("W", 1)))
    return read_frames(planes_of(path), size, pitches)[0]


class _Tensor(Prepared):
    """The model's input itself, or the integers of an earlier stage."""

    def __init__(self, array: Array, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._array = array.copy("K")  # which the caller may fill again before the floats are made
        given, what = recipe.given, f"{array.dtype} {array.shape}"
        if recipe.format not in TENSORS:
            fix = ": pick another of the config's inputs with input=" if "config" in given else ""
            raise ValueError(f"{recipe.format} is made from pixels of uint8, not from {what}{fix}")
        if unused := given.keys() & _OF_IMAGES:
            options = listed(f"{name}=" for name in sorted(unused))
            raise ValueError(f"{what} is the model's input as it is: only images take {options}")
        if not is_kernel_float(array.dtype):
            if array.dtype.name != f"int{INTEGERS.get(recipe.format)}":
                raise ValueError(f"{what} is neither floats nor the integers of {recipe.format}")
            if given.keys() & {"scale", "zero_point"}:
                raise ValueError(f"{what} is quantized already, so it takes no scale=")
        self._axes = recipe.axes if "axes" in given else None
        if self._axes and array.ndim != 4:
            raise ValueError(f"axes= is {self._axes}, but the input is {what}")
        # Dense floats of one channel are the same bytes in either order.
        colors = (
            (1, 3) if recipe.format in INTEGERS and min(array.shape[2:], default=0) > 8 else (3,)
        )
        is_planar = array.ndim == 4 and array.shape[1] in colors and array.shape[3] > 8
        if is_planar and not self._axes and recipe.target.order_for(4):
            raise ValueError(f"{what} may be NCHW, and the board takes NHWC: say which with axes=")
        if recipe.size and recipe.size[::-1] not in (array.shape[-2:], array.shape[-3:-1]):
            raise ValueError(f"size= does not fit {what}, and only images are resized")

    @cached_property
    def floats(self) -> Array:
        if self._array.dtype.kind == "i":
            raise ValueError("the input is quantized already, so there are no floats to give")
        return self._array.astype(np.float32, order="C", copy=False)

    @cached_property
    def data(self) -> Array:
        is_f32 = self._recipe.format == "f32"
        return self._as_tensor(self.floats if is_f32 else self._array, self._axes)


class _Picture(Prepared):
    """Where the board gets YUV, the floats are made from that, and share its loss of colour."""

    def __init__(self, source: Array | Frame, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._frame: Frame | None = None
        if not recipe.size and (unused := recipe.given.keys() & {"resize", "interpolation"}):
            raise ValueError(f"{min(unused)}= says how an image gets its size: also give size=")
        has_chroma = recipe.color != "gray" and (recipe.is_yuv or isinstance(source, Frame))
        if "yuv" in recipe.given and not has_chroma:
            raise ValueError("yuv= is for color that passes through YUV, as with format= nv12")
        if isinstance(source, Frame):
            self._size = source.width, source.height
            if recipe.color == "gray":
                source = source.rows[: source.height]
            elif recipe.is_yuv and recipe.size in (None, self._size):
                self._frame = source
                return
            else:
                source = source.bgr(recipe.yuv)
        if (source.ndim == 2) != (recipe.color == "gray"):
            source = images.recolored(source, "GRAY2BGR" if source.ndim == 2 else "BGR2GRAY")
        width, height = self._size = recipe.size or (source.shape[1], source.shape[0])
        self._pixels = images.resized(
            source, self._size, recipe.resize, recipe.interpolation, recipe.fill
        )
        if not recipe.is_yuv or recipe.color == "gray":
            # The floats may be made later, when the caller's array holds another image.
            self._pixels = self._pixels.copy() if self._pixels is source else self._pixels
        if not recipe.is_yuv:
            return
        # A board that pads the height of its frames has room for the rest of an odd image's chroma.
        if (width % 2 or height % 2) and not (recipe.is_nv12 and "H" in recipe.image_align):
            raise ValueError(f"the image is {width}x{height}, but NV12 needs an even size=")
        even = evened(self._pixels)
        self._frame = Frame.of_gray(even) if even.ndim == 2 else Frame.of_bgr(even, recipe.yuv)

    @cached_property
    def floats(self) -> Array:
        cv2, recipe = images.opencv(), self._recipe
        pixels = self._in_color(recipe.color)
        if recipe.axes == "NHWC":
            floats: Array = cv2.LUT(pixels, contiguous(recipe.tables.T)[None])
            return floats.reshape(1, *pixels.shape)
        planes = contiguous(pixels.transpose(2, 0, 1))
        floats = np.empty((1, *planes.shape), np.float32)
        for plane, table, out in zip(planes, recipe.tables, floats[0], strict=True):
            cv2.LUT(plane, table, dst=out)
        return floats

    @cached_property
    def data(self) -> Array:
        recipe, format = self._recipe, self._recipe.format
        if format == "f32" and not (recipe.align or recipe.target.order_for(4)):
            return self.floats
        if format in TENSORS:
            return self._as_tensor(self.floats, recipe.axes)
        if format == "gray_pc":
            gray = self.floats.reshape(1, *self._size[::-1], 1)
            return pack(gray, Layout("NHWC", align={**recipe.align, "C": 3}))
        if format == "png":
            shown = self._in_color("gray" if recipe.color == "gray" else "bgr")
            encoded: Array = images.opencv().imencode(".png", shown)[1]
            return encoded
        if recipe.is_nv12 and self._frame:
            return self._frame.padded(self._size, recipe.image_align)
        pixels = self._in_color(format.removesuffix("_128"))
        if format.endswith("_128"):
            pixels = (pixels ^ 0x80).view(np.int8)
        if not recipe.planar:
            return pack(pixels[None], Layout("NHWC", align=recipe.image_align))
        planes = recipe.target.aligned(Layout("NHWC", "NCHW"), (1, *pixels.shape), is_input=True)
        return pack(pixels[None], _realigned(planes, recipe.align))

    def _in_color(self, color: str) -> Array:
        """(H, W, C)"""
        width, height = self._size
        if color == "gray":
            return self._pixels[..., None]
        if self._frame is None:
            pixels = self._pixels
        elif color == "yuv444":
            return self._frame.yuv444()[:height, :width]
        else:
            pixels = self._frame.bgr(self._recipe.yuv)[:height, :width]
        return pixels if color == "bgr" else images.recolored(pixels, f"BGR2{color.upper()}")
