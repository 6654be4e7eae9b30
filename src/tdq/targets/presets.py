"""The layouts of other accelerators, by name."""

from typing import NamedTuple

from tdq.arrays.layout import Layout
from tdq.arrays.value import whole
from tdq.errors import one_of


class Preset(NamedTuple):
    """In `order`, {} stands for the size of a block."""

    user: str
    axes: str
    order: str
    block: int | None = None  # the default, where it is a parameter
    align: tuple[tuple[str, int], ...] = ()


PRESETS = {
    "nc1hwc2": Preset("Rockchip", "NCHW", "NCHW{}c", 16),
    "nc1hwc0": Preset("Ascend", "NCHW", "NCHW{}c", 16),
    "fractal-nz": Preset("Ascend", "MN", "NM{}n", 16, (("M", 16),)),
    "fractal-z": Preset("Ascend", "OIHW", "IHWO{}i", 16, (("O", 16),)),
    "chw4": Preset("TensorRT", "NCHW", "NCHW4c"),
    "chw16": Preset("TensorRT", "NCHW", "NCHW16c"),
    "chw32": Preset("TensorRT", "NCHW", "NCHW32c"),
    "hwc8": Preset("TensorRT", "NCHW", "NHWC", align=(("C", 8),)),
    "nvdla-feature": Preset("NVDLA", "NCHW", "NCHW{}c", 32),
    "nhcwb16": Preset("Arm Ethos-U", "NHWC", "NHCW16c"),
    "tflite-weights": Preset("TFLite, CMSIS-NN", "OIHW", "OHWI"),
}


def layout_preset(name: str, block: int | None = None, *, axes: str | None = None) -> Layout:
    """A layout that `tdq layouts` lists. `axes` are the tensor's own, if not the usual ones."""
    preset = PRESETS[one_of("the preset", str(name).replace("_", "-"), PRESETS)]
    if block is not None and preset.block is None:
        raise ValueError(f"the preset {name} has a fixed size of block, so it takes none")
    size = preset.block if block is None else whole("block", block, 1)
    return Layout(axes or preset.axes, preset.order.format(size), align=dict(preset.align))
