"""The C files of an export: the data, the table of tensors, and their header."""

from __future__ import annotations

import io
import math
from functools import partial
from importlib import resources

from tdq.arrays.convert import Array
from tdq.export import c_text
from tdq.export.c_layers import layer_rows
from tdq.export.description import describe
from tdq.export.folder import Folder, Write, run_all
from tdq.store.raw import RawFile

# A compiler needs some 100 bytes of memory for each literal, so the data is spread over files.
_PART_BYTES = 1 << 20
_NOTE = "/* Written by tdq export. */\n"
_ENUMERATED = ("float16", "bfloat16", "bool", "complex64", "complex128", "float32", "float64")


class CSource:
    """`names` has an identifier for each tensor. Only those of `with_data` get an array."""

    def __init__(
        self,
        folder: Folder,
        prefix: str,
        names: dict[RawFile, str],
        with_data: set[RawFile],
    ) -> None:
        self._folder = folder
        self._prefix = prefix
        self._names = names
        self._start = f'{_NOTE}#include "{prefix}.h"\n'
        self._layers = layer_rows(names)
        self._declarations: dict[RawFile, str] = {}
        self._rows: dict[RawFile, bytes] = {}
        # Equal contents take the target's memory once.
        firsts: dict[object, RawFile] = {}
        self._holders = {
            tensor: firsts.setdefault((tensor.file.hash, tensor.dtype, tensor.packed), tensor)
            for tensor in names
            if tensor in with_data and tensor.file.size
        }

    def write(self) -> None:
        arrays = set(self._holders.values())
        writing = (partial(self._write_data, *part) for part in enumerate(self._parts()))
        listing = (partial(self._list, tensor) for tensor in self._names if tensor not in arrays)
        run_all([*listing, *writing])
        self._write_table()
        self._folder.write_text(f"{self._prefix}.h", self._header())
        for name in ("tdq_check.h", "tdq_check.c", *["tdq_layer.h"] * bool(self._layers)):
            with self._folder.create(name) as write:
                write(resources.files(__package__).joinpath(f"runtime/{name}").read_bytes())

    def _parts(self) -> list[list[RawFile]]:
        parts: list[list[RawFile]] = []
        room = 0
        for tensor in sorted(dict.fromkeys(self._holders.values()), key=lambda raw: raw.file.size):
            if tensor.file.size > room:
                parts.append([])
                room = _PART_BYTES
            parts[-1].append(tensor)
            room -= tensor.file.size
        return parts

    def _write_data(self, number: int, tensors: list[RawFile]) -> None:
        with self._folder.create(f"{self._prefix}_data{number}.c") as write:
            write(self._start.encode())
            for tensor in tensors:
                contents = tensor.contents()
                self._rows[tensor] = self._row_of(tensor, contents)
                element, values = c_text.as_literals(tensor, contents)
                array = f"const {element} {self._names[tensor]}_data[{values.size}]"
                self._declarations[tensor] = f"extern {array};\n"
                write(f"\nTDQ_PLACEMENT {array} = {{\n".encode())
                c_text.write_literals(values, write)
                write(b"};\n")

    def _list(self, tensor: RawFile) -> None:
        self._rows[tensor] = self._row_of(tensor, tensor.contents())

    def _write_table(self) -> None:
        with self._folder.create(f"{self._prefix}.c") as write:
            write(self._start.encode())
            for index, (tensor, name) in enumerate(self._names.items()):
                write(f"\nconst tdq_tensor {name} = {{\n    .index = {index},\n".encode())
                write(self._rows[tensor] + b"};\n")
            rows = "".join(f"    &{name},\n" for name in self._names.values())
            table = f"const tdq_tensor* const {self._prefix}_tensors[] = {{\n{rows}    NULL,\n}};"
            write(f"\n{table}\n".encode())
            if self._layers:
                write(f"\nconst tdq_layer {self._prefix}_layers[] = {{\n".encode())
                write(f"{''.join(self._layers)}  {{.op = NULL}},\n}};\n".encode())

    def _row_of(self, tensor: RawFile, contents: Array) -> bytes:
        row = io.BytesIO()
        row.write(self._fields_of(tensor, contents).encode())
        _write_scaling(tensor, row.write)
        return row.getvalue()

    def _fields_of(self, tensor: RawFile, contents: Array) -> str:
        facts = describe(tensor, contents)
        for key in ("name", "file", "layout"):
            facts[key] = None if facts[key] is None else c_text.string(facts[key])
        for key in ("shape", "strides", "blocks", "inner_strides"):
            facts[key] = c_text.array("size_t", facts[key])
        return c_text.fields(
            facts
            | {
                "dtype": _enumerator(tensor, facts["dtype"]),
                "dtype_name": c_text.string(facts["dtype"]),
                "element_bits": tensor.element_bits,
                "rank": len(tensor.shape),
                "count": math.prod(tensor.shape),
                "axis": -1 if facts.get("axis") is None else facts["axis"],
                "data": f"{self._names[tensor]}_data" if tensor in self._holders else None,
                "crc32": f"{facts['crc32']:#010x}",
                "tag": f"{tensor.tag:#010x}",
            }
        )

    def _header(self) -> str:
        prefix = self._prefix
        layers = (
            "\n/* In order of execution, and then one whose op is NULL. */\n"
            f"extern const tdq_layer {prefix}_layers[];\n"
            f"#define {prefix}_layer_count {len(self._layers)}\n"
        )
        return (
            f"{_NOTE}#ifndef TDQ_EXPORT_{prefix}\n#define TDQ_EXPORT_{prefix}\n\n"
            f'#include "tdq_{"layer" if self._layers else "check"}.h"\n\n'
            '#ifdef __cplusplus\nextern "C" {\n#endif\n\n'
            "/* Weights, then activations in order of execution, then NULL. */\n"
            f"extern const tdq_tensor* const {prefix}_tensors[];\n"
            f"#define {prefix}_tensor_count {len(self._names)}\n"
            + (layers if self._layers else "")
            + "".join(map(self._declare, self._names))
            + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
        )

    def _declare(self, tensor: RawFile) -> str:
        name, holder = self._names[tensor], self._holders.get(tensor)
        title = c_text.comment(tensor.entry.name)
        text = (
            f"\n/* {title}  {'packed ' * tensor.packed}{tensor.dtype_name} {tensor.shape} */\n"
            f"extern const tdq_tensor {name};\n#define {name}_size {tensor.file.size}\n"
        )
        if holder is None:
            return text
        if holder is tensor:
            return text + self._declarations[tensor]
        return f"{text}#define {name}_data {self._names[holder]}_data\n"


def _enumerator(tensor: RawFile, name: str) -> str:
    if tensor.packed:
        return f"TDQ_PACKED_{name.upper()}"
    is_known = tensor.dtype.kind in "iu" or name in _ENUMERATED
    return f"TDQ_{name.upper()}" if is_known else "TDQ_OTHER_BYTE"


def _write_scaling(tensor: RawFile, write: Write) -> None:
    for raw in tensor.scaling():
        element, values = c_text.as_literals(raw, raw.contents())
        if raw.kind == "scale":
            write(b"    .scale_count = %d,\n" % values.size)
        if values.any():
            write(f"    .{raw.kind}s = (const {element}[]){{\n".encode())
            c_text.write_literals(values, write)
            write(b"    },\n")
