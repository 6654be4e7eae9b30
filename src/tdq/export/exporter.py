"""From a dump to the files of a firmware build or a testbench."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from tdq.errors import DumpError, as_path, flag
from tdq.export import c_text
from tdq.export.c_source import CSource
from tdq.export.folder import new_export
from tdq.export.memory import WORD_FORMATS, Words, write_memories
from tdq.export.selection import matching, tensors_of
from tdq.patterns import Patterns
from tdq.store.files import naming
from tdq.store.reader import Dump, load
from tdq.store.staging import new_file

_ARCHIVES = ("npz", "safetensors")
FORMATS = ("c", *WORD_FORMATS, "txt", *_ARCHIVES)


class Exported(NamedTuple):
    """The names of the tensors that went out, and the files that were written."""

    tensors: list[str]
    files: list[Path]


def export_dump(
    dump: Dump | str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    floats: bool = False,
    data: bool | Patterns = True,
    prefix: str = "golden",
    word_bits: int | None = None,
    byte_order: Literal["little", "big"] = "little",
    overwrite: bool = False,
) -> Exported:
    """Write a dump as a folder of c, hex, coe, mif or txt files, or as an npz or safetensors.

    Without `format`, the ending of `out` decides, or else it is c. A quantized tensor goes out as
    its integers, unless `floats` is set. For C, `data` says which tensors get an array: all, none
    (the table alone), or those of some patterns. Identifiers start with `prefix`. `word_bits` and
    `byte_order` shape the words of hex, coe and mif.
    """
    out = as_path("out", out)
    if format is None:
        ending = out.suffix.lower().removeprefix(".")
        format = ending if ending in FORMATS else "c"
    words = Words(word_bits, byte_order)
    c_text.check_prefix(prefix)
    _check_format(format, data is not True or prefix != "golden", words)
    if format == "c" and out.suffix.lower() in (".h", ".hpp"):
        raise ValueError(f"{out} names a header, but C comes as several files: name a folder.")
    source = dump if isinstance(dump, Dump) else load(dump)
    if out.resolve().is_relative_to(source.path.resolve()):
        raise ValueError(
            f"{out} is in the dump, which holds only its own files: name another place."
        )
    everything = tensors_of(source, flag("floats", floats))
    wanted = set(everything) if include is None else matching(everything, include)
    wanted -= matching(everything, exclude)
    if not wanted:
        raise ValueError("the patterns leave no tensor to export")
    tensors = [tensor for tensor in everything if tensor in wanted]
    if floats and (lacking := next((t for t in tensors if t.kind == "quantized"), None)):
        raise DumpError(f"only the integers of {lacking.entry.name} were kept: it has no floats.")
    names = [tensor.entry.name for tensor in tensors]

    if format in _ARCHIVES:
        from tdq.export.archives import ARCHIVE_FORMATS

        with new_file(out, overwrite) as path, naming(out), path.open("wb") as file:
            ARCHIVE_FORMATS[format](file, tensors)
        return Exported(names, [out])
    with new_export(out, overwrite) as folder:
        folder.facts["format"] = format
        if format == "c":
            # Over the whole dump, so that an identifier is the same whatever is included.
            identifiers = c_text.identifiers(everything, prefix)
            with_data = wanted if data is True else matching(tensors, data or None)
            CSource(folder, prefix, {t: identifiers[t] for t in tensors}, with_data).write()
        else:
            write_memories(folder, tensors, format, words)
    return Exported(names, [out / name for name in folder.files])


def _check_format(format: str, has_c_options: bool, words: Words) -> None:
    if format not in FORMATS:
        raise ValueError(f"the format is {format!r}, but must be one of {', '.join(FORMATS)}")
    if has_c_options and format != "c":
        raise ValueError(f"a prefix and a choice of data are for the format c, not for {format}")
    if words != Words(None, "little") and format not in WORD_FORMATS:
        raise ValueError(f"word width and byte order are for hex, coe and mif, not for {format}")
