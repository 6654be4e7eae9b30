"""What an integer op is given, and what it gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdq.arrays.convert import Array
from tdq.arrays.quantize import dequantize, quantize
from tdq.arrays.requantize import Factor, KernelArithmetic, requantize
from tdq.store.layer import Layer
from tdq.store.tensor import Integers


class Encoding(NamedTuple):
    """What the integers of an activation mean."""

    dtype: np.dtype[Any]
    scale: np.float32
    zero_point: int

    @classmethod
    def of(cls, integers: Integers) -> Encoding:
        return cls(integers.array.dtype, np.float32(integers.scale), int(integers.zero_point))

    def applied_to(self, array: Array) -> Integers:
        return Integers(array, self.scale, np.int32(self.zero_point))

    def quantize(self, reals: Any, rounding: str = "onnx") -> Array:
        bits, signed = 8 * self.dtype.itemsize, self.dtype.kind == "i"
        meaning = {"scale": self.scale, "zero_point": self.zero_point, "rounding": rounding}
        meaning["nonfinite"] = "saturate"
        return quantize(reals, bits, signed=signed, symmetric=False, **meaning).data  # type: ignore[arg-type]


class Outcome(NamedTuple):
    """`factors` are those that the op multiplied by, in order."""

    output: Array
    factors: tuple[Factor, ...] = ()
    accumulators: Integers | None = None
    left_shift: int = 0
    overflows: int = 0


@dataclass(frozen=True)
class Job:
    """`operands` follow `layer.operands`."""

    layer: Layer
    operands: list[Integers]
    target: Encoding

    @property
    def arithmetic(self) -> KernelArithmetic:
        assert self.layer.arithmetic not in ("float", "float64")
        return self.layer.arithmetic

    @property
    def is_float32(self) -> bool:
        return self.layer.arithmetic == "float32"

    @property
    def clamp(self) -> tuple[int, int]:
        assert self.layer.clamp is not None
        return self.layer.clamp

    def real(self, scale: Any) -> Any:
        """In the precision that factors are worked out in."""
        return np.asarray(scale, np.float32 if self.is_float32 else np.float64)[()]

    def rescale(self, accumulators: Array, factor: Factor) -> Array:
        """A step in between, whose result stays int32."""
        how = self.arithmetic
        return requantize(accumulators, *factor, arithmetic=how, dtype=np.int32)

    def requantize(self, accumulators: Array, factor: Factor, axis: int | None = None) -> Array:
        return requantize(
            accumulators,
            *factor,
            self.target.zero_point,
            arithmetic=self.arithmetic,
            axis=axis,
            dtype=self.target.dtype,
            clamp=self.clamp,
        )

    def clamped(self, whole_numbers: Array) -> Array:
        return np.asarray(np.clip(whole_numbers, *self.clamp), self.target.dtype)


def centred(integers: Integers, dtype: Any = np.int32) -> Array:
    """The integers less their zero points."""
    values = integers.array.astype(dtype)
    if np.any(integers.zero_point):
        values -= along(integers.zero_point, integers).astype(dtype)
    return values


def along(per_channel: Any, integers: Integers) -> Array:
    """Shaped to broadcast against the integers."""
    shape = [-1 if axis == integers.axis else 1 for axis in range(integers.array.ndim)]
    return np.asarray(per_channel).reshape(shape)


def reals_of(integers: Integers) -> Array:
    return dequantize(integers.array, integers.scale, integers.zero_point, axis=integers.axis)
