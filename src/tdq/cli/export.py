"""tdq export"""

from pathlib import Path
from typing import Annotated

from typer import Option

import tdq
from tdq.cli import flags


def export(
    folder: flags.DumpFolder,
    out: Annotated[
        Path, Option("--out", "-o", help="A folder, or a file for npz and safetensors.")
    ],
    format: Annotated[
        str | None,
        Option(
            help="c, hex, coe, mif, txt, npz or safetensors. By default, the output's ending or c."
        ),
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Only tensors with such a name, module, op type or file."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave such tensors out.")
    ] = None,
    floats: Annotated[
        bool, Option("--floats", help="Export the floats of tensors that were quantized.")
    ] = False,
    table_only: Annotated[
        bool, Option("--table-only", help="In C, no arrays: the rig reads files or checks by CRC.")
    ] = False,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN", help="In C, only such tensors get an array. The rest keep a CRC."
        ),
    ] = None,
    prefix: Annotated[str, Option(help="The start of C identifiers and file names.")] = "golden",
    word_bits: Annotated[
        int | None, Option(help="The width of a memory's word. By default, an element's.")
    ] = None,
    byte_order: Annotated[
        str,
        Option(metavar="little|big", help="Whether a word's first element is lowest or highest."),
    ] = "little",
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
) -> None:
    """Write a dump as C with a checker, as memory files, or as an archive of arrays."""
    from tdq.cli import reports

    if table_only and data:
        raise ValueError("--table-only writes no arrays, and --data some: give one of them")
    exported = tdq.export_dump(
        folder,
        out,
        format and format.lower(),
        include=include,
        exclude=exclude,
        floats=floats,
        data=data or not table_only,
        prefix=prefix,
        word_bits=word_bits,
        byte_order=byte_order.lower(),  # type: ignore[arg-type]
        overwrite=overwrite,
    )
    size = sum(path.stat().st_size for path in exported.files)
    facts = {
        "path": str(out),
        "tensors": len(exported.tensors),
        "files": len(exported.files),
        "bytes": size,
    }
    files = f" in {len(exported.files)} files" if out.is_dir() else ""
    reports.tell(json, facts, f"{out}: {facts['tensors']} tensors{files} ({reports.size(size)})")
