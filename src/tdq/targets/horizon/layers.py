"""Layer files, which `model_info` does not describe, read by the tensors of a golden dump."""

from collections.abc import Iterable

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.layout import pack, usual_axes
from tdq.errors import check_real_file
from tdq.reading import Limit
from tdq.store.entry import Entry
from tdq.store.tensor import Integers
from tdq.targets.horizon.names import BoardFile
from tdq.targets.horizon.ports import Scales
from tdq.targets.horizon.rules import HorizonJ5
from tdq.targets.raw import Storage, read_tensor

_INTEGERS = tuple(np.dtype(name) for name in ("int8", "int16", "int32"))
_SCALES = Limit("a layer's scales", 16)
_LARGEST_SUM = 1 << 28  # above a layer's usual sums, and below most of what garbage spells
_FLOAT32 = np.dtype(np.float32)
# Where these nodes have their integers. Their second input is the scale.
_INTEGER_SIDES = {"dequantize": ("input", 0), "quantize": ("output", 0)}


class Unclear(Exception):
    """Nothing says what a file holds."""


def read_layer(file: BoardFile, golden: Entry, scale: Array | None) -> Array | Integers:
    storages = _storages(file, golden)
    if not file.is_text and golden.dtype.kind not in "iu":
        _check_width(file, golden, storages)
    array = read_tensor(file.path, golden.shape, storages)
    if scale is not None and scale.size == 1:
        return Scales(scale[0], 0, None).applied(array)
    channels = (golden.layout.axes if golden.layout else usual_axes(array.ndim)).find("C")
    if scale is not None and channels >= 0 and array.shape[channels] == scale.size:
        return Scales(scale, 0, channels).applied(array)
    if array.dtype == golden.dtype and (meaning := golden.quantized) and array.dtype.kind in "iu":
        axis, group_size = meaning.scheme.axis, meaning.scheme.group_size
        assert axis != "output"
        return Integers(array, meaning.scale, meaning.zero_point, axis, group_size)
    return array


def _check_width(file: BoardFile, golden: Entry, storages: list[Storage]) -> None:
    """A short row is padded to 16 bytes whatever it holds, so the size may not tell its type."""
    size = file.path.stat().st_size
    fitting = [each for each in storages if each.size(golden.shape, False) == size]
    if len({each.dtype for each in fitting}) < 2 or fitting[0].dtype.kind == "f":
        return
    if golden.quantized is None:
        raise Unclear("its size fits integers of several widths, and the golden has no integers")
    narrow, wide = (
        read_tensor(file.path, golden.shape, [each]) for each in (fitting[0], fitting[-1])
    )
    contents = np.fromfile(file.path, fitting[0].dtype)
    is_padding = pack(np.ones_like(narrow), fitting[0].layout).ravel() == 0
    is_filled_evenly = np.unique(contents[is_padding]).size <= 1
    if not is_filled_evenly and np.abs(wide.astype(np.int64)).max(initial=0) < _LARGEST_SUM:
        raise Unclear(f"it seems to hold {wide.dtype}, but the golden has {narrow.dtype}")


def _storages(file: BoardFile, golden: Entry) -> list[Storage]:
    """The BPU's tensors are integers. Elsewhere floats come first, as int32 has their size."""
    board, shape, named = HorizonJ5(), golden.shape, golden.layout and golden.layout.unpadded()
    order, as_input = (named or board.usual_order(shape, first) for first in (False, True))
    layouts = [order]
    if shape:
        layouts[:0] = board.aligned(order, shape, False), board.aligned(as_input, shape, True)
    if golden.dtype.kind in "biu":
        return [Storage(golden.dtype, layout) for layout in layouts]
    meaning = golden.quantized
    dtypes = (meaning.dtype, _INTEGERS[-1]) if meaning else _INTEGERS
    integers = [Storage(dtype, layout) for dtype in dtypes for layout in layouts]
    floats = [Storage(_FLOAT32, order)]
    if file.is_text:  # `read_tensor` tells floats by their decimals
        return integers + floats
    op = file.op.lower()
    if op == "bpu" or _INTEGER_SIDES.get(op) == (file.role, file.place):
        return integers
    return floats + integers


def scale_files(files: Iterable[BoardFile]) -> dict[str, BoardFile]:
    """The file with a tensor's exact scales, by the name that the tensor has in files."""
    places = {(file.layer, file.role, file.place): file for file in files if not file.is_text}
    scales = {}
    for (layer, *side), file in places.items():
        has_zero_point = (layer, "input", 2) in places
        is_integers = _INTEGER_SIDES.get(file.op.lower()) == tuple(side)
        if is_integers and not has_zero_point and (scale := places.get((layer, "input", 1))):
            scales[file.tensor] = scale
    return scales


def read_scale(file: BoardFile) -> Array:
    _SCALES.check(file.path)
    check_real_file(file.path)
    scale = np.fromfile(file.path, np.float32)
    if file.path.stat().st_size != scale.nbytes or not (np.isfinite(scale) & (scale > 0)).all():
        raise ValueError(f"{file.path} is not the float32 scales that its name says")
    return scale
