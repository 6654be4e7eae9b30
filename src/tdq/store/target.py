"""What a board may decide about a dump."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tdq.arrays.layout import Layout, usual_axes
from tdq.store import names
from tdq.store.tensor import Tensor
from tdq.store.text import TextFormat


class Form(NamedTuple):
    """How one tensor's files are written."""

    layout: Layout | None
    quantized_layout: Layout | None
    text: TextFormat | None


@dataclass(frozen=True)
class Target:
    """tdq's own conventions, which each vendor in `tdq.targets` overrides for activations."""

    name: ClassVar[str] = ""
    bits: ClassVar[int | None] = None
    rounding: ClassVar[str] = "half_even"
    # The formats of images that the board takes, and the multiples that their axes are padded to.
    images: ClassVar[Mapping[str, Mapping[str, int]]] = {}
    gray_is_nv12: ClassVar[bool] = False

    channels_last: bool = False  # whether the model's own images are NHWC

    def wants(self, tensor: Tensor) -> bool:
        return True

    def stem_of(self, tensor: Tensor, number: int) -> str:
        return names.stem_of(tensor, number)

    def usual_order(self, shape: tuple[int, ...], is_input: bool) -> Layout:
        """The axes of a tensor whose own nobody has named."""
        return Layout(usual_axes(len(shape), self.channels_last))

    def order_for(self, rank: int) -> Layout | None:
        """The order of axes in memory, where it is not the model's."""
        return None

    def aligned(self, order: Layout, shape: tuple[int, ...], is_input: bool) -> Layout:
        """The layout of integers whose axes are in this order."""
        return order

    def padded(self, tensor: Tensor, shape: tuple[int, ...], order: Layout) -> Layout | None:
        """The layout of a tensor's integers in a dump, or None if they are not padded."""
        return self.aligned(order, shape, tensor.is_model_input)

    def text_for(self, tensor: Tensor) -> TextFormat | None:
        return None
