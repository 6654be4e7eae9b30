import os
from collections.abc import Callable, Sequence
from typing import Any, Final, overload

import numpy as np
from numpy.typing import NDArray

type _Array = NDArray[Any]
type _Path = str | os.PathLike[str]
type _Shape = tuple[int, ...]

MAX_RANK: int

def isas() -> list[str]: ...
def active_isa() -> str: ...
def set_isa(name: str, /) -> None: ...
def num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...

class Scheme:
    def __init__(
        self,
        bits: int,
        axis: int | None,
        group_size: int,
        signed: bool,
        symmetric: bool,
        power_of_two: bool,
        packed: bool,
        rule: str,
        reciprocal: bool,
        zero_point_first: bool,
        saturate: bool,
        /,
    ) -> None: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def default_zero_point(self) -> int: ...
    def scale_shape(self, shape: Sequence[int], /) -> _Shape: ...

def find_rounding(name: str, /) -> tuple[int, bool, bool]: ...

class Layout:
    def __init__(
        self,
        axes: str,
        order: str,
        align: dict[str, int],
        row_bytes: Sequence[int],
        strides: Sequence[int],
        size: int,
        size_multiple: int,
        fill: float,
        /,
    ) -> None: ...

def measure(
    layout: Layout | None, shape: Sequence[int], element: Scheme | np.dtype[Any], /
) -> tuple[_Shape | None, int]: ...
def offset_of(
    layout: Layout | None, shape: Sequence[int], dtype: np.dtype[Any], index: Sequence[int], /
) -> int: ...
def pack(array: _Array, layout: Layout | None, out: _Array | None, /) -> _Array: ...
def unpack(
    buffer: _Array, layout: Layout | None, shape: Sequence[int], dtype: np.dtype[Any], /
) -> _Array: ...

class Range:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, lowest: float, highest: float, /) -> None: ...
    @property
    def min(self) -> float: ...
    @property
    def max(self) -> float: ...
    @property
    def nans(self) -> int: ...
    @property
    def positive_infinities(self) -> int: ...
    @property
    def negative_infinities(self) -> int: ...
    def update(self, chunk: _Array, saturate: bool, /) -> None: ...
    def statistics(self) -> tuple[float | None, float | None, int, int, int]: ...
    def merge(self, other: Range, /) -> None: ...
    def derive_scale(self, scheme: Scheme, /) -> tuple[np.float32, np.int32]: ...

class Histogram:
    @property
    def range(self) -> Range: ...
    def update(self, chunk: _Array, /) -> None: ...
    def merge(self, other: Histogram, /) -> None: ...
    def bins(self, is_negative: bool, /) -> tuple[_Array, _Array]: ...

def split_factors(factors: _Array, /) -> tuple[_Array, _Array]: ...
def requantize(
    accumulators: _Array,
    arithmetic: str,
    multipliers: _Array,
    shifts: _Array,
    axis: int | None,
    zero_point: int,
    lowest: int,
    highest: int,
    dtype: np.dtype[Any],
    out: _Array | None,
    /,
) -> _Array: ...
def absmax(array: _Array, axis: int | None, saturate: bool, /) -> _Array: ...
def quantize_per_tensor(
    array: _Array, scheme: Scheme, layout: Layout | None, out: _Array | None, /
) -> tuple[_Array, np.float32, np.int32]: ...
def quantize_deriving(
    array: _Array,
    scheme: Scheme,
    layout: Layout | None,
    out: _Array | None,
    scale: _Array,
    zero_point: _Array | None,
    /,
) -> _Array: ...
def quantize_given(
    array: _Array,
    scheme: Scheme,
    layout: Layout | None,
    out: _Array | None,
    scale: _Array,
    zero_point: _Array | None,
    /,
) -> _Array: ...
def dequantize(
    integers: Stored,
    scheme: Scheme,
    scale: _Array,
    zero_point: _Array | None,
    out: _Array | None,
    /,
) -> _Array: ...

class Stored:
    @overload
    def __init__(self, array: _Array, /) -> None: ...
    @overload
    def __init__(
        self,
        buffer: _Array,
        layout: Layout | None,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        packed: bool,
        /,
    ) -> None: ...

class Error:
    count: Final[int]
    mismatches: Final[int]
    nonfinite_mismatches: Final[int]
    first_mismatch: Final[int]
    max_error: Final[float]
    mean_error: Final[float]
    rmse: Final[float]
    cosine: Final[float]
    sqnr: Final[float]

def measure_error(golden: Stored, actual: Stored, absolute: float, relative: float, /) -> Error: ...
def measure_quantized_error(
    golden: Stored,
    actual: Stored,
    absolute: float,
    relative: float,
    scheme: Scheme,
    scale: _Array,
    zero_point: _Array | None,
    /,
) -> Error: ...

class Nv12Format:
    def __init__(self, width: int, height: int, stride: int, rows: int, nv21: bool, /) -> None: ...
    @property
    def frame_bytes(self) -> int: ...

def nv12_to_yuv444(
    planes: list[_Array], source: Nv12Format, planar: bool, signed: bool, out: _Array | None, /
) -> _Array: ...
def bgr_to_full_range_nv12(image: _Array, target: Nv12Format, out: _Array | None, /) -> _Array: ...
def yuv444_to_nv12(image: _Array, target: Nv12Format, out: _Array | None, /) -> _Array: ...

class TextFormat:
    def __init__(self, decimals: int | None, line_axis: int | None, indented: bool, /) -> None: ...

def format_text(
    array: _Array, format: TextFormat, write: Callable[[memoryview], object], /
) -> None: ...

class WordFormat:
    def __init__(
        self, word_bytes: int, big_endian: bool, swapped_bytes: int, digits: int, ending: str, /
    ) -> None: ...

class Spelling:
    literals: Spelling
    numbers: Spelling

class TextQueue:
    def add(
        self, path: _Path, parts: tuple[str | bytes | tuple[_Array, Spelling | WordFormat], ...], /
    ) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...

def parse_text(text: _Array, dtype: np.dtype[Any], /) -> _Array: ...
def map_file(path: _Path, streamed: bool, /) -> _Array: ...
def create_mapped_file(path: _Path, size: int, read_only: bool, /) -> _Array: ...
def note_streamed(elements: int, /) -> None: ...
def exchange_paths(first: _Path, second: _Path, /) -> None: ...

class WriteQueue:
    def __init__(self, capacity: int, /) -> None: ...
    def write(self, path: _Path, array: _Array, is_lent: bool, /) -> None: ...
    def link(self, prefix: _Path, pairs: list[tuple[str, str]], /) -> None: ...
    def wait(self) -> None: ...
    def run_beside[T](self, task: Callable[[], T], /) -> T: ...
    def has_team(self) -> bool: ...
    def repay(self) -> None: ...
    def give_back(self) -> None: ...
    def close(self) -> None: ...
