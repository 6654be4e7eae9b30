import ctypes
import re
import subprocess
import zlib

import cases
import numpy as np
import pytest
import reference
from firmware import STRICT_C, Board, Tensor

import tdq


def board_of(dump, folder, **options):
    tdq.export_dump(dump, folder, **options)
    return Board(folder, options.get("prefix", "golden"))


def test_every_dtype_keeps_its_bits(every_dtype, arrays, tmp_path):
    board = board_of(every_dtype, tmp_path / "c")
    assert [tensor.name.decode() for tensor in board.tensors] == list(arrays)
    for index, (name, array) in enumerate(arrays.items()):
        tensor = board[name]
        assert (
            tensor.contents()
            == array.tobytes()
            == (every_dtype.path / tensor.file.decode()).read_bytes()
        )
        assert (tensor.data or 0) % 16 == 0
        assert tuple(tensor.shape[: tensor.rank]) == array.shape
        assert (tensor.index, tensor.count, tensor.element_bits, tensor.dtype_name.decode()) == (
            index,
            array.size,
            8 * array.itemsize,
            array.dtype.name,
        )
        assert tensor.crc32 == zlib.crc32(array.tobytes())
        assert board.check(name)
        assert board.check(name, by="tdq_check_crc")
    assert board["int8"].strides[:3] == [35, 7, 1]
    header = (tmp_path / "c/golden.h").read_text()
    assert "const float golden_finite_float32_data[" in header
    assert "const uint32_t golden_special_float32_data[4]" in header


@pytest.mark.parametrize("seed", range(8))
def test_the_table_describes_any_layout_and_scheme(seed, tmp_path):
    rng = np.random.default_rng(seed)
    shapes = [tuple(rng.integers(1, 8, rank).tolist()) for rank in (2, 3, 4)]
    values = {f"w{len(shape)}": cases.floats(rng, shape) for shape in shapes}
    schemes = {name: cases.scheme(rng, x.ndim) for name, x in values.items()}
    schemes["w3"] = tdq.Scheme(4, packed=True, signed=seed % 2 == 0)
    layouts = [
        cases.layout(rng, x.shape, 4, in_bytes=not schemes[name].packed)
        for name, x in values.items()
    ]
    dump = tdq.dump(values, tmp_path / "golden", weights=schemes, weight_layout=layouts)
    board = board_of(dump, tmp_path / "c")
    for name, x in values.items():
        scheme, tensor = schemes[name], board[name]
        scale, zero_point = reference.derive(x, scheme)
        expected = reference.quantize(x, scheme, scale, zero_point).ravel()
        assert tensor.scales[: tensor.scale_count] == np.ravel(scale).tolist()
        zero_points = tensor.zero_points[: tensor.scale_count] if tensor.zero_points else 0
        assert np.all(zero_points == np.ravel(zero_point))
        assert (tensor.bits, tensor.group_size) == (scheme.bits, scheme.group_size or 0)
        assert tensor.axis == (-1 if scheme.axis is None else scheme.axis % x.ndim)

        places = [
            board.library.tdq_offset(ctypes.byref(tensor), ctypes.c_size_t(position))
            for position in range(x.size)
        ]
        stored = np.frombuffer(tensor.contents(), np.uint8 if scheme.packed else expected.dtype)
        if scheme.packed:
            stored = np.stack([stored & 15, stored >> 4], 1).ravel()
            assert np.array_equal(stored[places], expected & 15)
            assert tensor.crc32 == zlib.crc32(reference.nibbles(expected))
        else:
            assert np.array_equal(stored[places], expected)
            assert tensor.crc32 == zlib.crc32(expected)

        def bytes_of(elements, packed=scheme.packed):
            return reference.nibbles(elements) if packed else elements

        other_padding = ~stored
        other_padding[places] = stored[places]
        assert board.check(name, bytes_of(other_padding))
        assert board.check(name, bytes_of(other_padding), "tdq_check_crc")
        other_padding[places[-1]] ^= 1
        assert not board.check(name, bytes_of(other_padding), "tdq_check_crc")
        assert not board.check(name, bytes_of(other_padding))
        assert re.search(rb"wrong=1 first=%d value=\w+ lsb=1 " % (x.size - 1), board.lines[-1])


def test_any_name_is_a_distinct_identifier_and_stays_text(odd_names, tmp_path):
    dump = tdq.dump({name: np.int32([i]) for i, name in enumerate(odd_names)}, tmp_path / "golden")
    board = board_of(dump, tmp_path / "c")
    expected = [name.encode().replace(b"\0", b"\xc0\x80") for name in odd_names]
    assert [tensor.name for tensor in board.tensors] == expected
    header = (tmp_path / "c/golden.h").read_text(encoding="ascii")
    identifiers = re.findall(r"^extern const tdq_tensor (\w+);", header, re.MULTILINE)
    numbers = [Tensor.in_dll(board.library, name).contents()[0] for name in identifiers]
    assert numbers == list(range(len(odd_names)))
    assert "golden_a_b" not in identifiers  # which could be taken for any of four tensors

    tdq.export_dump(dump, tmp_path / "one", include="a/b")
    assert f" {identifiers[2]};" in (tmp_path / "one/golden.h").read_text()
    as_cpp = ["c++", "-std=c++11", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-x", "c++"]
    subprocess.run([*as_cpp, tmp_path / "c/golden.h"], check=True)


def test_arrays_for_all_some_or_none(tmp_path):
    rng = np.random.default_rng(0)
    values = {name: rng.standard_normal(40, np.float32) for name in ("a", "b")}
    dump = tdq.dump({**values, "twin": values["a"]}, tmp_path / "golden", bits=8)
    board = board_of(dump, tmp_path / "all")
    assert board["a"].data == board["twin"].data != board["b"].data

    some = board_of(dump, tmp_path / "some", data="tw*", prefix="net2")
    assert [bool(tensor.data) for tensor in some.tensors] == [False, False, True]

    none = board_of(dump, tmp_path / "none", data=False, floats=True)
    assert not any(tensor.data or tensor.scales for tensor in none.tensors)
    assert none.check("a", values["a"])
    assert not none.check("a", values["b"])
    assert none[none["b"].file.decode()].name == b"b"


def test_large_data_is_spread_over_files(tmp_path):
    rng = np.random.default_rng(0)
    values = {name: rng.integers(-128, 128, 600_001, np.int8) for name in "ab"}
    tdq.export_dump(tdq.dump(values, tmp_path / "golden"), tmp_path / "c")
    for number, array in enumerate(values.values()):
        text = (tmp_path / f"c/golden_data{number}.c").read_text()
        assert list(map(int, re.findall(r"(-?\d+),", text))) == array.tolist()
        assert max(map(len, text.splitlines())) < 200


def test_checks_that_cannot_pass(tmp_path):
    values = np.arange(6, dtype=np.int8)
    board = board_of(tdq.dump({"w": values}, tmp_path / "golden"), tmp_path / "c")
    assert not board.check("absent", values)
    assert not board.check("w", values[:5])
    assert not board.check("w", values + 1, "tdq_check_bytes", [(values + 1).tobytes()])
    assert not board.check("w", values + 2, "tdq_check_bytes", [(values + 1).tobytes()])
    assert not any(b"lsb" in line for line in board.lines)
    assert b" n=4 failed=4 " in board.lines[-1]


def test_the_checker_needs_no_library(every_dtype, tmp_path):
    tdq.export_dump(every_dtype, tmp_path / "c", data=False)
    options = ["-O2", "-ffreestanding", "-fno-stack-protector", "-c", "-o", tmp_path / "check.o"]
    subprocess.run([*STRICT_C, *options, tmp_path / "c/tdq_check.c"], check=True)
    symbols = subprocess.check_output(["nm", tmp_path / "check.o"], text=True)
    assert " T tdq_check" in symbols
    assert not re.search(r" [UBbDd] ", symbols)  # nothing undefined, and no variables
