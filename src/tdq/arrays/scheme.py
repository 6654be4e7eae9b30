"""How reals become integers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tdq import _core
from tdq.arrays.value import Value, small, whole

Rule = Literal["half_even", "half_away", "half_up", "floor", "trunc"]
NonFinite = Literal["raise", "saturate"]

RULES: tuple[Rule, ...] = ("half_even", "half_away", "half_up", "floor", "trunc")


@dataclass(frozen=True, repr=False)
class Rounding(Value):
    """A rounding rule, whether to multiply by 1 / scale, and when the zero point is added."""

    rule: Rule = "half_even"
    reciprocal: bool = False
    zero_point_first: bool = False

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise ValueError(f"rule is {self.rule!r}, but must be one of {', '.join(RULES)}")
        self._settle_flags("reciprocal", "zero_point_first")

    @classmethod
    def named(cls, name: str) -> Rounding:
        """A bare rule, or a preset: onnx, torch, tflite, sigmastar or horizon."""
        rule, reciprocal, zero_point_first = _core.find_rounding(name)
        return cls(RULES[rule], reciprocal, zero_point_first)


@dataclass(frozen=True, repr=False, kw_only=True)
class Scheme(Value):
    """How reals become integers.

    `axis` gives one scale for each index of that axis. With `group_size`, each run of that many
    elements along the axis (by default the last) has its own. In a dump, `axis="output"` is each
    weight's output channel.
    """

    bits: int = field(default=8, kw_only=False)
    axis: int | Literal["output"] | None = None
    group_size: int | None = None
    signed: bool = True
    symmetric: bool = True
    power_of_two: bool = False
    packed: bool = False
    rounding: Rounding | str = Rounding()
    nonfinite: NonFinite = "raise"

    def __post_init__(self) -> None:
        self._settle_flags("signed", "symmetric", "power_of_two", "packed")
        self._settle(bits=whole("bits", self.bits, bits=31))
        if str(self.axis) != "output":
            self._settle(axis=small("axis", self.axis))
        if self.group_size is not None:
            if self.axis == "output":
                raise ValueError('groups run along a numbered axis, such as 1, not along "output"')
            axis = -1 if self.axis is None else self.axis
            self._settle(group_size=whole("group_size", self.group_size, 1), axis=axis)
        if not isinstance(self.rounding, Rounding):
            self._settle(rounding=Rounding.named(str(self.rounding)))
        self._to_native(None if self.axis == "output" else self.axis)

    @cached_property
    def _native(self) -> _core.Scheme:
        if self.axis == "output":
            raise ValueError('axis="output" needs the op that uses a weight: give an axis number')
        return self._to_native(self.axis)

    def _to_native(self, axis: int | None) -> _core.Scheme:
        assert isinstance(self.rounding, Rounding)
        return _core.Scheme(
            self.bits,
            axis,
            self.group_size or 0,
            self.signed,
            self.symmetric,
            self.power_of_two,
            self.packed,
            self.rounding.rule,
            self.rounding.reciprocal,
            self.rounding.zero_point_first,
            saturates(self.nonfinite),
        )


def saturates(nonfinite: str) -> bool:
    if nonfinite not in ("raise", "saturate"):
        raise ValueError(f'nonfinite is {nonfinite!r}, but must be "raise" or "saturate"')
    return nonfinite == "saturate"
