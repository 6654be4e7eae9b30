"""tdq prepare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tdq
from tdq.cli import flags, parsing
from tdq.cli.groups import with_groups


@with_groups
def prepare(
    source: Annotated[
        Path,
        Argument(metavar="FILE", help="An image, an NV12 or .npy file, or a folder of those."),
    ],
    out: Annotated[
        Path, Option("--out", "-o", help="A raw, .npy or .png file, or for a folder a folder.")
    ],
    *,
    floats: Annotated[
        Path | None, Option(metavar="FILE.npy", help="Also write the model's matching input.")
    ] = None,
    target: flags.Target = None,
    images: flags.Images,
    input: Annotated[
        str | None, Option(metavar="NAME", help="Which of the inputs of --config this is.")
    ] = None,
    planar: Annotated[bool, Option("--planar", help="Write pixels as NCHW.")] = False,
    scale: Annotated[float | None, Option(help="The scale of an s8 or s16 input.")] = None,
    zero_point: Annotated[int | None, Option(help="Its zero point.")] = None,
    align: flags.Align = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Turn an image or an array into the bytes that a board takes."""
    from tdq.cli import reports

    made = tdq.prepare(
        source,
        out,
        floats=floats,
        overwrite=overwrite,
        target=target,
        input=input,
        planar=planar,
        scale=scale,
        zero_point=zero_point,
        align=parsing.alignments(align),
        **images.options(),
    )
    if isinstance(made, list):
        reports.tell(json, {"path": str(out), "files": len(made)}, f"{out}: {len(made)} files")
        return
    kind = "a picture" if out.suffix.lower() == ".png" else f"{made.data.dtype} {made.data.shape}"
    facts = {
        "path": str(out),
        "files": 1,
        "dtype": made.data.dtype.name,
        "shape": made.data.shape,
        "bytes": made.data.nbytes,
    }
    lines = [f"{out}: {kind}, {made.data.nbytes} bytes"]
    if floats:
        facts["floats"] = {"path": str(floats), "shape": made.floats.shape}
        lines.append(f"{floats}: float32 {made.floats.shape}")
    reports.tell(json, facts, *lines)
