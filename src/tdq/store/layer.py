"""How a tensor of an integer run was computed. docs/integers.md says what each field means."""

from typing import Literal

from msgspec import Struct


class Window(Struct, frozen=True, omit_defaults=True, gc=False):
    """One entry for each spatial axis. `padding` has all beginnings, then all ends."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]
    groups: int = 1
    ceil_mode: bool = False
    counts_padding: bool = False


class Layer(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tensors are given by their names in the dump."""

    op: str  # first, since the manifest begins a line at each "name"
    name: str
    arithmetic: Literal["double_round", "single_round", "float32", "float"]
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
