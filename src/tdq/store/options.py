"""What to keep of each tensor."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from tdq.arrays.convert import Array, is_float, is_numeric
from tdq.arrays.layout import Layout, native_layout
from tdq.arrays.scheme import Scheme
from tdq.arrays.value import whole
from tdq.patterns import Patterns, as_patterns, matches
from tdq.store.calibration import Calibration, TensorRange, as_calibration
from tdq.store.target import Form, Target
from tdq.store.tensor import Tensor
from tdq.store.text import TextFormat

type Schemes = Scheme | Mapping[str, Scheme | None] | None
type Layouts = Layout | list[Layout] | tuple[Layout, ...] | None
Keep = Literal["all", "quantized", "statistics"]

_OWN = Target()
_AXES_AT = {
    **dict.fromkeys(("Conv", "Conv2d", "ConvTranspose", "ConvTranspose2d"), "NCHW"),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), "NHWC"),
}


class Treatment(NamedTuple):
    """What becomes of one tensor."""

    dtype_name: str
    form: Form
    scheme: Scheme | None
    static: TensorRange | None  # what its scale comes from, if not from its own values


class Policy:
    """A dump's options, as answers about each tensor."""

    def __init__(
        self,
        *,
        bits: int | None = None,
        weights: Schemes = None,
        activations: Schemes = None,
        calibration: Calibration | str | os.PathLike[str] | None = None,
        layout: Layouts = None,
        weight_layout: Layouts = None,
        include: Patterns = None,
        exclude: Patterns = None,
        text: bool | TextFormat = False,
        keep: Keep = "all",
        queue_bytes: int = 256 << 20,
        target: Target = _OWN,
    ) -> None:
        if keep not in ("all", "quantized", "statistics"):
            raise ValueError(f'keep is {keep!r}, but must be "all", "quantized" or "statistics"')
        if keep == "quantized" and (bits, weights, activations, target.bits) == (None,) * 4:
            raise ValueError('keep="quantized" needs something to be quantized: give bits=8, say')
        if not isinstance(text, (bool, TextFormat)):
            raise TypeError(f"text is {text!r}, but must be True, False or a tdq.TextFormat")
        self.target = target
        self._weight_default, self._activation_default = (
            None if width is None else _saturating("bits", Scheme(width, rounding=target.rounding))
            for width in (bits, target.bits if bits is None else bits)
        )
        self._weights = _schemes("weights", weights)
        self._activations = _schemes("activations", activations)
        if any(scheme and scheme.axis == "output" for scheme in self._activations.values()):
            raise ValueError('axis="output" is for weights: give activations an axis number')
        self._calibration = None if calibration is None else self._checked(calibration)
        self._layouts = layouts_by_rank(layout)
        self._weight_layouts = layouts_by_rank(weight_layout)
        self._include = None if include is None else as_patterns(include)
        self._exclude = as_patterns(exclude)
        self._text = TextFormat() if text is True else text or None
        self.keep = keep
        self.queue_bytes = whole("queue_bytes", queue_bytes, 0)
        self.matched: set[str] = set()
        self._ranks: set[tuple[bool, int]] = set()
        self._treatments: dict[tuple[object, ...], Treatment] = {}
        self._resolved: dict[tuple[Scheme, int | None], Scheme] = {}

    def describe(self) -> str:
        """All that shapes the files, the same for `bits` as for the schemes that it stands for."""
        schemes = [
            {**given, "*": given.get("*", default)}
            for given, default in (
                (self._weights, self._weight_default),
                (self._activations, self._activation_default),
            )
        ]
        layouts = self._layouts, self._weight_layouts
        rest = self._include, self._exclude, self._text, self.keep, self._calibration, self.target
        return repr((schemes, layouts, rest))

    def patterns(self) -> set[str]:
        return {*(self._include or ()), *self._exclude, *self._weights, *self._activations} - {"*"}

    def wants(self, tensor: Tensor) -> bool:
        if not self._target_for(tensor).wants(tensor):
            return False
        if self._include is None and not self._exclude:
            return True
        is_included = self._include is None or bool(self._matching(self._include, tensor))
        return not self._matching(self._exclude, tensor) and is_included

    def stem_of(self, tensor: Tensor, number: int) -> str:
        return self._target_for(tensor).stem_of(tensor, number)

    def treatment_of(self, tensor: Tensor, array: Array) -> Treatment:
        dtype = array.dtype
        kind = (dtype, array.ndim, tensor.is_weight, tensor.output_axis, tensor.axes, tensor.op)
        if known := self._treatments.get(kind):
            return known
        dtype_name, is_real = _describe(dtype)
        form = self._form_for(tensor, array)
        scheme = self._scheme_for(tensor, array.ndim) if is_real else None
        static = None
        if self._calibration is not None and scheme is not None and not tensor.is_weight:
            static = self._calibration.range_of(tensor.first_name)
        treatment = Treatment(dtype_name, form, scheme, static)
        if self._treats_alike(tensor):
            self._treatments[kind] = treatment
        return treatment

    def unused_layouts(self) -> list[Layout]:
        sides = {False: self._layouts, True: self._weight_layouts}
        return [
            layout
            for side in sides
            for rank, layout in sides[side].items()
            if (side, rank) not in self._ranks
        ]

    def _treats_alike(self, tensor: Tensor) -> bool:
        """Whether nothing goes by the names or extents of the tensors on this one's side."""
        if tensor.is_weight:
            return self._weights.keys() <= {"*"}
        is_plain = type(self.target) is Target and self._calibration is None
        return is_plain and self._activations.keys() <= {"*"}

    def _form_for(self, tensor: Tensor, array: Array) -> Form:
        """The user's layout and text come first. A target pads integers that the user does not."""
        target, rank = self._target_for(tensor), array.ndim
        self._ranks.add((tensor.is_weight, rank))
        layouts = self._weight_layouts if tensor.is_weight else self._layouts
        if rank in layouts and not tensor.is_weight:
            _warn_of_axes(layouts[rank], tensor.op)
        layout = layouts.get(rank) or target.order_for(rank)
        layout = layout or (Layout(tensor.axes) if tensor.axes else None)
        text = self._text or target.text_for(tensor)
        if not (target.name and rank) or (layout and layout != layout.unpadded()):
            return Form(layout, layout, text)
        order = layout or target.usual_order(array.shape, tensor.is_model_input)
        padded = target.padded(tensor, array.shape, order) or layout
        is_on_board = array.dtype.kind in "iu" and array.itemsize <= 4  # unlike int64 shapes
        return Form(padded if is_on_board else layout, padded, text)

    def _scheme_for(self, tensor: Tensor, rank: int) -> Scheme | None:
        schemes = self._weights if tensor.is_weight else self._activations
        matching = self._matching(schemes, tensor)
        default = self._weight_default if tensor.is_weight else self._activation_default
        scheme = schemes[matching[0]] if matching else default
        if scheme is None or scheme.axis is None:
            return scheme
        if rank < 2 or (scheme.axis == "output" and tensor.output_axis == -1):
            return self._along(scheme, None)
        if scheme.axis != "output":
            return scheme
        if tensor.output_axis is None:
            raise ValueError(
                'axis="output" needs the model, since weights alone do not say which op uses them: '
                "give axis=0 for Linear, Conv and embeddings, and axis=1 for ConvTranspose and "
                "GPT-2's Conv1D"
            )
        return self._along(scheme, tensor.output_axis)

    def _checked(self, calibration: Calibration | str | os.PathLike[str]) -> Calibration:
        schemes = list(filter(None, (self._activation_default, *self._activations.values())))
        if not schemes:
            raise ValueError("calibration= sets the scales of activations: also give bits=8, say")
        if any(scheme.axis is not None for scheme in schemes):
            raise ValueError("a calibration has one range a tensor: give activations no axis")
        return as_calibration(calibration)

    def _target_for(self, tensor: Tensor) -> Target:
        return _OWN if tensor.is_weight else self.target

    def _along(self, scheme: Scheme, axis: int | None) -> Scheme:
        key = (scheme, axis)
        if key not in self._resolved:
            self._resolved[key] = dataclasses.replace(scheme, axis=axis, group_size=None)
        return self._resolved[key]

    def _matching(self, patterns: Iterable[str], tensor: Tensor) -> list[str]:
        if not patterns:
            return []
        call, has_slot, _ = tensor.name.rpartition(f":{tensor.slot}")
        whole_value = (
            f"{call}:{tensor.role}" if has_slot else tensor.name
        )  # :output for :output.logits
        labels = (tensor.name, whole_value, tensor.owner, tensor.op)
        found = [p for p in patterns if matches(p, labels)]
        self.matched.update(found)
        return found


def _warn_of_axes(layout: Layout, op: str) -> None:
    """Users name only the order that they want. It is no error, as a model may have both."""
    axes = _AXES_AT.get(op)
    if {axes, layout.axes} == {"NCHW", "NHWC"}:
        warnings.warn(
            f"the layout takes the {axes} tensors of convolutions for {layout.axes}. To reorder "
            f'them, name their axes and then the order: tdq.Layout("{axes}", "{layout.order}")',
            stacklevel=1,
        )


@lru_cache
def _describe(dtype: np.dtype[Any]) -> tuple[str, bool]:
    """A dtype's name, and whether it holds reals."""
    if not is_numeric(dtype):
        raise TypeError(f"the tensor is {dtype}, but a dump holds numbers")
    return dtype.name, is_float(dtype)


def _saturating(option: str, scheme: Scheme) -> Scheme:
    if not isinstance(scheme, Scheme):
        raise TypeError(
            f"{option} has {scheme!r}, but takes a tdq.Scheme, or a dict of them by pattern"
        )
    return dataclasses.replace(scheme, nonfinite="saturate")


def _schemes(option: str, given: Schemes) -> dict[str, Scheme | None]:
    if given is None:
        return {}
    by_pattern = given if isinstance(given, Mapping) else {"*": given}
    return {p: None if s is None else _saturating(option, s) for p, s in by_pattern.items()}


def layouts_by_rank(given: Layouts) -> dict[int, Layout]:
    layouts: dict[int, Layout] = {}
    several: Iterable[Any] = given if isinstance(given, (list, tuple)) else [given] if given else []
    for layout in several:
        native_layout(layout)  # refuses anything else
        if layouts.setdefault(len(layout.axes), layout) is not layout:
            raise ValueError(f"two layouts have {len(layout.axes)} axes: give one for each rank")
    return layouts
