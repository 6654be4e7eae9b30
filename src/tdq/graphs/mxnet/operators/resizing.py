"""Upsampling, interpolation and padding."""

import numpy as np

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Builder, Tensor
from tdq.graphs.mxnet.operators.checks import Table, check_shape, image_size

# The parity that a mode wants, and the step that gets there.
_PARITY_MODES = {
    "to_even_down": (0, -1), "to_even_up": (0, 1), "to_odd_down": (1, -1), "to_odd_up": (1, 1),
}  # fmt: skip


def upsampling(graph: Builder, attributes: Attributes, x: Tensor, *others: Tensor) -> Tensor:
    scale = attributes.positive("scale")
    size = [scale * length for length in image_size(x)]
    merge = attributes.choice("multi_input_mode", "concat", "sum", default="concat")
    attributes.ignore("num_filter")  # the weight's shape says the same
    if attributes.choice("sample_type", "nearest", "bilinear") == "bilinear":
        if len(others) != 1:
            raise ValueError("sample_type=bilinear takes one input and one weight")
        # Despite the name, this is a deconvolution with whatever weight was saved.
        kernel = [2 * scale - scale % 2] * 2
        check_shape(others[0], (x.shape[1], 1, *kernel), x)
        return graph.add(
            "ConvTranspose", x, others[0],
            kernel_shape=kernel, strides=[scale] * 2, pads=[scale // 2] * 4, group=x.shape[1],
        )  # fmt: skip
    parts = [_repeat_pixels(graph, part, size) for part in (x, *others)]
    if not others:
        return parts[0]
    if merge == "concat":
        return graph.add("Concat", *parts, axis=1)
    for part in parts:
        check_shape(part, parts[0].shape, x)
    return graph.add("Sum", *parts)


def _repeat_pixels(graph: Builder, x: Tensor, size: list[int]) -> Tensor:
    scale = size[0] // image_size(x)[0]
    if [scale * length for length in image_size(x)] != size:
        raise ValueError(f"no whole scale takes {x} to {tuple(size)}")
    return graph.add(
        "Resize", x, None, graph.constant(np.array([1, 1, scale, scale], np.float32)),
        mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor",
    )  # fmt: skip


def bilinear_resize(
    graph: Builder, attributes: Attributes, x: Tensor, like: Tensor | None = None
) -> Tensor:
    sizes = graph.integers([*x.shape[:2], *_new_size(attributes, image_size(x), like)])
    grid = "align_corners" if attributes.flag("align_corners", True) else "pytorch_half_pixel"
    return graph.add(
        "Resize", x, None, None, sizes, mode="linear", coordinate_transformation_mode=grid
    )


def _new_size(attributes: Attributes, size: tuple[int, ...], like: Tensor | None) -> list[int]:
    mode = attributes.choice("mode", "size", "like", "odd_scale", *_PARITY_MODES, default="size")
    attributes.ignore("height", "width", "scale_height", "scale_width")  # each mode reads its own
    if (mode == "like") != (like is not None):
        raise ValueError("mode=like takes a second input, and the other modes do not")
    if like:
        return list(image_size(like))
    if mode in _PARITY_MODES:
        parity, step = _PARITY_MODES[mode]
        return [length if length % 2 == parity else length + step for length in size]
    if mode == "size" and "scale_height" not in attributes:
        return [attributes.positive("height", 1), attributes.positive("width", 1)]
    # The product is cut off in float32, where 10 × 0.7 is 7.
    scales = [np.float32(attributes.real(key)) for key in ("scale_height", "scale_width")]
    odd = [length % 2 if mode == "odd_scale" else 0 for length in size]
    return [int(np.float32(n - o) * s) + o for n, o, s in zip(size, odd, scales, strict=True)]


def pad(graph: Builder, attributes: Attributes, x: Tensor) -> Tensor:
    mode = attributes.choice("mode", "constant", "edge", "reflect")
    widths = attributes.spatial("pad_width", 2 * x.rank, 0)
    if mode == "reflect" and any(width >= x.shape[i // 2] for i, width in enumerate(widths)):
        raise ValueError(f"{x} is too small to reflect pad_width={widths}")
    value = graph.constant(np.array(attributes.real("constant_value", 0.0)).astype(x.dtype))
    return graph.add("Pad", x, graph.integers(widths[0::2] + widths[1::2]), value, mode=mode)


OPERATORS: Table = {
    "UpSampling": upsampling,
    "_contrib_BilinearResize2D": bilinear_resize,
    "Pad": pad,
    "pad": pad,
}
