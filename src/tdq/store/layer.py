"""How a tensor of an integer run was computed. docs/integers.md says what each field means."""

from collections.abc import Callable, Mapping
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from tdq.arrays.requantize import KernelArithmetic

Arithmetic = Literal[KernelArithmetic, "float64"]  # the last is for Conv, Gemm and MatMul alone
ARITHMETICS: tuple[Arithmetic, ...] = get_args(Arithmetic)
Arithmetics = Arithmetic | Mapping[str, Arithmetic]  # one, or several by pattern

_NAMING_ONE = ("stands_for", "weight", "bias", "accumulator", "multiplier", "shift")


class Window(Struct, frozen=True, omit_defaults=True, gc=False):
    """One entry for each spatial axis. `padding` has all beginnings, then all ends."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    groups: int = 1
    ceil_mode: bool = False
    counts_padding: bool = False


class Layer(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """Tensors are given by their names in the dump."""

    op: str  # first, since the manifest begins a line at each "name"
    name: str
    arithmetic: Literal[Arithmetic, "float"]
    inputs: tuple[str, ...] = ()
    stands_for: str | None = None  # the float model's tensor
    weight: str | None = None
    bias: str | None = None
    accumulator: str | None = None
    multiplier: str | None = None
    shift: str | None = None
    multipliers: tuple[int, ...] = ()  # where they are too few for a tensor
    shifts: tuple[int, ...] = ()
    left_shift: int = 0
    input_zero_points: tuple[int, ...] = ()
    output_zero_point: int = 0
    clamp: tuple[int, int] | None = None
    pad_value: int | None = None
    window: Window | None = None
    axes: tuple[int, ...] = ()
    keeps_axes: bool = False
    transposed: bool = False
    overflows: int = 0

    @property
    def operands(self) -> tuple[str, ...]:
        return (*self.inputs, *filter(None, (self.weight, self.bias)))

    def renamed(self, rename: Callable[[str], str]) -> Layer:
        names = {field: rename(name) for field in _NAMING_ONE if (name := getattr(self, field))}
        return replace(self, inputs=tuple(map(rename, self.inputs)), **names)
