"""How a J5 aligns tensors, and what hrt_model_exec calls their files."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

from tdq.arrays.layout import Layout
from tdq.store.names import safe, slot_label
from tdq.store.target import Target
from tdq.store.tensor import Tensor
from tdq.store.text import TextFormat

ROW_BYTES = (16, 32, 64, 128, 256)
DECIMALS = 9
_FRAME = {"W": 16}
_PIXELS = {"H": 2, "W": 32, "C": 4}


@dataclasses.dataclass(frozen=True)
class HorizonJ5(Target):
    """Integers are the BPU's, and are aligned. Floats come from CPU nodes, and are dense."""

    name: ClassVar[str] = "horizon-j5"
    bits: ClassVar[int | None] = 8
    rounding: ClassVar[str] = "horizon"
    images: ClassVar[Mapping[str, Mapping[str, int]]] = {
        "nv12": _FRAME,
        "gray": _FRAME,
        **{color + bias: _PIXELS for color in ("rgb", "bgr", "yuv444") for bias in ("", "_128")},
    }

    dump_intermediate: int = 1

    def __post_init__(self) -> None:
        if self.dump_intermediate not in (0, 1, 2, 3):
            raise ValueError(
                f"dump_intermediate= is {self.dump_intermediate!r}, but must be 0 (no layers), 1 "
                "(aligned bin), 2 (aligned bin and txt) or 3 (valid bin and txt)"
            )

    def wants(self, tensor: Tensor) -> bool:
        return self.dump_intermediate > 0 or tensor.port is not None

    def stem_of(self, tensor: Tensor, number: int) -> str:
        if tensor.port is not None:
            return f"activations/model_infer_{tensor.role}_{tensor.port}"
        slot = tensor.slot if "." in tensor.slot else f"{tensor.slot}.0"
        call = f"{number}-{safe(tensor.op, 30)}-{safe(tensor.owner, 40)}"
        return f"activations/layer-{call}-{slot_label(slot)}-{safe(tensor.name, 80)}"

    def usual_order(self, shape: tuple[int, ...], is_input: bool) -> Layout:
        if is_input and shape[3:] == (3,) and min(shape[1:3]) > 4:
            return Layout("NHWC")  # ONNX and torch do not say so, but this is such an image
        return super().usual_order(shape, is_input)

    def aligned(self, order: Layout, shape: tuple[int, ...], is_input: bool) -> Layout:
        """An NHWC input of up to four channels has a rule of its own."""
        if is_input and order.order == "NHWC" and shape[order.axes.index("C")] <= 4:
            return dataclasses.replace(order, align=_PIXELS)
        return dataclasses.replace(order, row_bytes=ROW_BYTES)

    def padded(self, tensor: Tensor, shape: tuple[int, ...], order: Layout) -> Layout | None:
        is_result = tensor.port is not None and tensor.role == "output"
        if self.dump_intermediate == 3 and not is_result:
            return None
        return super().padded(tensor, shape, order)

    def text_for(self, tensor: Tensor) -> TextFormat | None:
        return TextFormat(DECIMALS) if self.dump_intermediate >= 2 else None
