"""The C files of an export: the data, the table of tensors, and their header."""

import math
from functools import lru_cache
from importlib import resources

import numpy as np

from tdq import _core
from tdq.arrays.convert import Array
from tdq.arrays.scheme import Scheme
from tdq.export import c_text
from tdq.export.c_layers import layer_rows
from tdq.export.description import meaning_of, placement_of
from tdq.export.folder import Folder, Part
from tdq.progress import progress
from tdq.store.raw import RawFile
from tdq.store.raw_format import RawFormat

# A compiler needs some 100 bytes of memory for each literal, so the data is spread over files.
_PART_BYTES = 1 << 20
_NOTE = "/* Written by tdq export. */\n"
_LITERALS = _core.Spelling.literals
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
        self._rows: dict[RawFile, list[Part]] = {}
        # Equal contents take the target's memory once.
        firsts: dict[object, RawFile] = {}
        self._holders = {
            tensor: firsts.setdefault((tensor.file.hash, tensor.dtype, tensor.packed), tensor)
            for tensor in names
            if tensor in with_data and tensor.file.size
        }

    def write(self) -> None:
        with progress("tensors", len(self._names)) as step:
            # The large ones keep the other threads busy while this one goes through the small ones.
            for number, tensors in reversed(list(enumerate(self._parts()))):
                text: list[Part] = [self._start]
                for tensor in tensors:
                    text += self._array_of(tensor)
                    step()
                self._folder.write(f"{self._prefix}_data{number}.c", *text)
            for tensor in self._names:
                if tensor not in self._rows:
                    self._rows[tensor] = self._row_of(tensor, tensor.contents())
                    step()
        self._folder.write(f"{self._prefix}.c", *self._table())
        self._folder.write(f"{self._prefix}.h", self._header())
        runtime = resources.files(__package__) / "runtime"
        for name in ("tdq_check.h", "tdq_check.c", *["tdq_layer.h"] * bool(self._layers)):
            self._folder.write(name, (runtime / name).read_bytes())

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

    def _array_of(self, tensor: RawFile) -> list[Part]:
        """Its row and its declaration are made too, while it is open."""
        contents = tensor.contents()
        self._rows[tensor] = self._row_of(tensor, contents)
        element, values = c_text.as_literals(tensor, contents)
        array = f"const {element} {self._names[tensor]}_data[{values.size}]"
        self._declarations[tensor] = f"extern {array};\n"
        return [f"\nTDQ_PLACEMENT {array} = {{\n", (values, _LITERALS), "};\n"]

    def _table(self) -> list[Part]:
        text: list[Part] = [self._start]
        for index, (tensor, name) in enumerate(self._names.items()):
            start = f"\nconst tdq_tensor {name} = {{\n    .index = {index},\n"
            text += (start, *self._rows[tensor], "};\n")
        rows = "".join(f"    &{name},\n" for name in self._names.values())
        text.append(
            f"\nconst tdq_tensor* const {self._prefix}_tensors[] = {{\n{rows}    NULL,\n}};\n"
        )
        if self._layers:
            start = f"\nconst tdq_layer {self._prefix}_layers[] = {{\n"
            text += (start, *self._layers, "  {.op = NULL},\n};\n")
        return text

    def _row_of(self, tensor: RawFile, contents: Array) -> list[Part]:
        placement, meaning = _common_fields(tensor.format, tensor.scheme)
        data = f"    .data = {self._names[tensor]}_data,\n" if tensor in self._holders else ""
        return [
            f"    .name = {c_text.string(tensor.entry.name)},\n"
            f"    .file = {c_text.string(tensor.file.path)},\n{placement}"
            f"    .crc32 = {tensor.crc32(contents):#010x},\n{meaning}{data}"
            f"    .tag = {tensor.tag:#010x},\n",
            *_scaling_of(tensor),
        ]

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


@lru_cache(maxsize=1024)
def _common_fields(format: RawFormat, scheme: Scheme | None) -> tuple[str, str]:
    """The lines of a row that tensors of one format and scheme share."""
    placement = dict(placement_of(format))
    name = placement["dtype"]
    placement["dtype"] = _enumerator(format, name)
    for key in ("shape", "strides", "blocks", "inner_strides"):
        placement[key] = c_text.array("size_t", placement.get(key))
    if "layout" in placement:
        placement["layout"] = c_text.string(placement["layout"])
    meaning = dict(meaning_of(format, scheme))
    meaning.setdefault("axis", -1)
    derived = {
        "dtype_name": c_text.string(name),
        "element_bits": format.element_bits,
        "rank": len(format.shape),
        "count": math.prod(format.shape),
    }
    return c_text.fields(placement), c_text.fields(
        meaning | derived if scheme else derived | meaning
    )


def _enumerator(format: RawFormat, name: str) -> str:
    if format.packed:
        return f"TDQ_PACKED_{name.upper()}"
    is_known = format.dtype.kind in "iu" or name in _ENUMERATED
    return f"TDQ_{name.upper()}" if is_known else "TDQ_OTHER_BYTE"


def _scaling_of(tensor: RawFile) -> list[Part]:
    text: list[Part] = []
    for raw in tensor.scaling():
        element, values = c_text.as_literals(raw, raw.contents())
        if raw.kind == "scale":
            text.append(f"    .scale_count = {values.size},\n")
        if np.count_nonzero(values):
            text += (f"    .{raw.kind}s = (const {element}[]){{\n", (values, _LITERALS), "    },\n")
    return text
