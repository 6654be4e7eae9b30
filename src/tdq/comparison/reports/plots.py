"""The pictures of the HTML report, as data URLs. No tensor's name is drawn into one."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tdq.arrays.convert import Array
from tdq.comparison.results import Comparison

_COLOURS = {"pass": "#2e7d32", "inherited": "#e08a00", "FAIL": "#c62828"}
_EXACT_DB = 160  # where a tensor without any error is drawn


def by_layer(comparison: Comparison) -> str:
    figure = Figure(figsize=(11, 2.3), layout="constrained")
    plot = figure.subplots()
    for status, colour in _COLOURS.items():
        points = [
            (number, result.error.sqnr if result.error else _EXACT_DB * result.ok)
            for number, result in enumerate(comparison.results, 1)
            if result.status == status
        ]
        if points:
            numbers, levels = zip(*points, strict=True)
            plot.scatter(numbers, np.clip(levels, -20, _EXACT_DB), s=22, color=colour, label=status)
    plot.set(xlabel="tensor, in order of execution", ylabel="SQNR (dB)", ylim=(-30, _EXACT_DB + 12))
    plot.set_yticks([0, 40, 80, 120, _EXACT_DB], ["0", "40", "80", "120", "exact"])
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))
    plot.grid(axis="y", alpha=0.3)
    if comparison.results:
        figure.legend(loc="outside right center", frameon=False)
    return _as_url(figure)


def errors_of(golden: Array, actual: Array, axes: str) -> str:
    """A heat map, the largest error of each channel, and a histogram."""
    with np.errstate(all="ignore"):
        signed = np.atleast_1d(
            np.real(actual).astype(np.float64) - np.real(golden).astype(np.float64)
        )
    signed = np.where(np.abs(signed) < 1e37, signed, 0)
    size, axes = np.abs(signed), axes or "C"
    figure = Figure(figsize=(11, 2.9), layout="constrained")
    heat, bars, histogram = figure.subplots(1, 3)

    shown = (
        [axes.index(letter) for letter in "HW"]
        if {"H", "W"} <= set(axes)
        else list(range(size.ndim))[-2:]
    )
    plane = np.atleast_2d(size.max(tuple(axis for axis in range(size.ndim) if axis not in shown)))
    figure.colorbar(
        heat.imshow(plane, cmap="magma_r", aspect="auto", vmin=0, interpolation="nearest")
    )
    heat.set(
        title="largest error by place",
        xlabel=axes[shown[-1]],
        ylabel=axes[shown[0]] if len(shown) > 1 else "",
    )

    channel = next((axes.index(letter) for letter in "CO" if letter in axes), size.ndim - 1)
    peaks = size.max(tuple(axis for axis in range(size.ndim) if axis != channel))
    bars.stairs(peaks, np.arange(peaks.size + 1) - 0.5, fill=True, color=_COLOURS["FAIL"])
    bars.set(title="largest error by channel", xlabel=axes[channel])
    for ruler in (heat.xaxis, heat.yaxis, bars.xaxis):
        ruler.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))

    reach = float(size.max()) or 1.0
    histogram.hist(signed.ravel(), bins=61, range=(-reach, reach), log=True, color="#455a64")
    histogram.set(title="actual minus golden")
    return _as_url(figure)


def _as_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
