"""Builds a C export as a library, so that tests can stand in for a board."""

import ctypes
import os
import subprocess
from ctypes import POINTER, c_char_p, c_float, c_int, c_int32, c_size_t, c_uint32, c_void_p

import numpy as np

STRICT_C = [
    os.environ.get("CC", "cc"),
    *["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"],
    "-Wno-sign-conversion",
]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("file", c_char_p),
        ("data", c_void_p),
        ("size", c_size_t),
        ("count", c_size_t),
        ("dtype", c_int),
        ("dtype_name", c_char_p),
        ("element_bits", c_int),
        ("rank", c_int),
        *((name, POINTER(c_size_t)) for name in ("shape", "strides", "blocks", "inner_strides")),
        ("layout", c_char_p),
        ("scales", POINTER(c_float)),
        ("zero_points", POINTER(c_int32)),
        ("scale_count", c_size_t),
        ("bits", c_int),
        ("axis", c_int),
        ("group_size", c_size_t),
        ("index", c_size_t),
        ("crc32", c_uint32),
        ("tag", c_uint32),
    )

    def contents(self):
        return ctypes.string_at(self.data, self.size)


Print = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)


class Checker(ctypes.Structure):
    _fields_ = (("print", Print), ("context", c_void_p), ("n", c_uint32), ("failures", c_uint32))


class Board:
    def __init__(self, folder, prefix="golden"):
        path = folder.with_name(f"{folder.name}.so")
        subprocess.run([*STRICT_C, "-shared", "-fPIC", *folder.glob("*.c"), "-o", path], check=True)
        self.library = ctypes.CDLL(str(path))
        self.library.tdq_find.restype = POINTER(Tensor)
        self.library.tdq_offset.restype = c_size_t
        self.library.tdq_crc32.restype = c_uint32
        self._table = ctypes.pointer(POINTER(Tensor).in_dll(self.library, f"{prefix}_tensors"))
        self.tensors = []
        while row := self._table[len(self.tensors)]:
            self.tensors.append(row[0])
        self.reset()

    def reset(self):
        self.lines = []
        self._checker = Checker(Print(lambda line, _: self.lines.append(line)))

    def __getitem__(self, name):
        found = self.library.tdq_find(self._table, name.encode())
        return found[0] if found else None

    def check(self, name, actual=None, by="tdq_check", golden=()):
        """By default, of a result that is right."""
        tensor = self[name]
        actual = tensor.contents() if actual is None else np.asarray(actual).tobytes()
        arguments = (ctypes.byref(self._checker), tensor and ctypes.byref(tensor), *golden)
        return bool(getattr(self.library, by)(*arguments, actual, c_size_t(len(actual))))
