"""tdq calibrate"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

import tdq
from tdq.cli import flags
from tdq.cli.groups import with_groups


@with_groups
def calibrate(
    model: flags.Model,
    out: Annotated[Path, Option("--out", "-o", help="The calibration's file.")],
    *,
    samples: Annotated[
        Path, Option(metavar="FOLDER", help="One sample for each .npy, .npz or image file.")
    ],
    loading: flags.Loading,
    images: flags.Images,
    method: Annotated[
        str, Option(metavar="minmax|percentile|mse", help="How a range is chosen.")
    ] = "minmax",
    percentile: Annotated[
        float | None, Option(help="The share of values that percentile keeps: 99.999.")
    ] = None,
    bits: Annotated[
        int | None, Option(help="The width that mse minimizes the error for: 8.")
    ] = None,
    symmetric: Annotated[
        bool, Option("--symmetric", help="Choose ranges for scales without a zero point.")
    ] = False,
    level: flags.Level = "modules",
    include: flags.Include = None,
    exclude: flags.Exclude = None,
    workers: flags.Workers,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Find the range of each activation over a data set, for static scales."""
    from tdq.cli import executors, models
    from tdq.errors import listed, printable

    with redirect_stdout(sys.stderr if json else sys.stdout):  # the model's own prints
        opened = models.open_model(model, loading)
        with executors.executor_for(workers) as executor:
            found = tdq.calibrate(
                opened,
                out,
                samples,
                images=models.image_options(images),
                method=method.lower(),  # type: ignore[arg-type]
                percentile=percentile,
                bits=bits,
                symmetric=symmetric,
                executor=executor,
                level=level,  # type: ignore[arg-type]
                include=include or None,
                exclude=exclude,
                overwrite=overwrite,
            )
    if json:
        print(found.encode().decode(), end="")
        return
    print(
        f"{out}: {found.method} ranges of {len(found.ranges)} tensors, from {found.samples} samples"
    )
    if odd := [printable(name) for name, limits in found.ranges.items() if limits.nonfinite]:
        print(f"NaN, infinite or mask values were left out of {listed(odd, 3)}")
