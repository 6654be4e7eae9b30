"""How a SigmaStar IPU holds tensors."""

from __future__ import annotations

import dataclasses
from typing import ClassVar

from tdq.arrays.layout import Layout
from tdq.store.target import Target
from tdq.store.tensor import Tensor

INNER_MULTIPLE = 8


def aligned(order: Layout) -> Layout:
    return dataclasses.replace(order, align={(order.order or "")[-1]: INNER_MULTIPLE})


@dataclasses.dataclass(frozen=True)
class SigmaStar(Target):
    """Channels are last. Integers have that axis padded, and floats are dense."""

    name: ClassVar[str] = "sigmastar"
    bits: ClassVar[int | None] = 16
    rounding: ClassVar[str] = "sigmastar"

    def order_for(self, rank: int) -> Layout | None:
        return Layout("NCHW", "NHWC") if rank == 4 and not self.channels_last else None

    def padded(self, tensor: Tensor, shape: tuple[int, ...], order: Layout) -> Layout | None:
        return aligned(order)
