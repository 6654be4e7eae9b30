"""How a SigmaStar IPU holds tensors."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

from tdq.arrays.layout import Layout
from tdq.store.target import Target

_INNER_MULTIPLE = 8


@dataclasses.dataclass(frozen=True)
class SigmaStar(Target):
    """Channels are last. Integers have that axis padded, and floats are dense."""

    name: ClassVar[str] = "sigmastar"
    bits: ClassVar[int | None] = 16
    rounding: ClassVar[str] = "sigmastar"
    images: ClassVar[Mapping[str, Mapping[str, int]]] = {
        "rgb": {},
        "bgr": {},
        "rgba": {"W": 16},
        "bgra": {"W": 16},
        "nv12": {"H": 2, "W": 16},
        "gray": {"H": 2, "W": 16},
    }
    gray_is_nv12: ClassVar[bool] = True

    def order_for(self, rank: int) -> Layout | None:
        return Layout("NCHW", "NHWC") if rank == 4 and not self.channels_last else None

    def aligned(self, order: Layout, shape: tuple[int, ...], is_input: bool) -> Layout:
        return dataclasses.replace(order, align={(order.order or "")[-1]: _INNER_MULTIPLE})
