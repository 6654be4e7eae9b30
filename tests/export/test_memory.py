import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import tdq


def export(dump, folder, format, **options):
    tdq.export_dump(dump, folder, format, **options)
    rows = json.loads((folder / "tdq-export.json").read_text())["tensors"]
    return {row["name"]: row for row in rows}


def words_of(array, bits, byte_order):
    """The elements as one long number, cut into words."""
    parts = array.view(array.real.dtype) if array.dtype.kind == "c" else array
    numbers = parts.ravel().view(f"u{parts.itemsize}").tolist()
    memory = b"".join(number.to_bytes(parts.itemsize, byte_order) for number in numbers)
    size = bits // 8
    pieces = (memory[start : start + size] for start in range(0, len(memory), size))
    return [int.from_bytes(piece.ljust(size, b"\0"), byte_order) for piece in pieces]


@pytest.mark.parametrize(
    ("format", "options", "text"),
    [
        ("hex", {}, "0001\nfffe\n1234\n"),
        ("hex", {"word_bits": 32}, "fffe0001\n00001234\n"),
        ("hex", {"word_bits": 32, "byte_order": "big"}, "0001fffe\n12340000\n"),
        ("hex", {"word_bits": 8, "byte_order": "big"}, "00\n01\nff\nfe\n12\n34\n"),
        (
            "coe",
            {},
            "memory_initialization_radix=16;\nmemory_initialization_vector=\n0001,\nfffe,\n1234;\n",
        ),
        (
            "mif",
            {"word_bits": 24},
            "DEPTH = 2;\nWIDTH = 24;\nADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT BEGIN\n"
            "0 : fe0001;\n1 : 1234ff;\nEND;\n",
        ),
        ("txt", {}, "1\n-2\n4660\n"),
    ],
)
def test_whole_files(format, options, text, tmp_path):
    dump = tdq.dump({"w": np.int16([1, -2, 0x1234])}, tmp_path / "golden")
    tdq.export_dump(dump, tmp_path / "out", format, **options)
    assert (tmp_path / f"out/weights/0-w.{format}").read_text() == text


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("bits", [None, 8, 16, 24, 32, 512])
def test_every_dtype_in_any_word(every_dtype, arrays, bits, byte_order, tmp_path):
    rows = export(every_dtype, tmp_path / "hex", "hex", word_bits=bits, byte_order=byte_order)
    assert "path" not in rows.pop("empty")
    for name, row in rows.items():
        width = bits or 8 * arrays[name].itemsize
        expected = words_of(arrays[name].ravel(), width, byte_order)
        lines = (tmp_path / "hex" / row["path"]).read_text().splitlines()
        assert lines == [f"{word:0{width // 4}x}" for word in expected]
        assert (row["word_bits"], row["words"]) == (width, len(expected))


@pytest.mark.parametrize("bits", [8, 24])
def test_a_tensor_of_many_pieces(bits, tmp_path):
    values = np.random.default_rng(0).integers(-(2**15), 2**15, 300_002, np.int16)
    dump = tdq.dump({"w": values}, tmp_path / "golden")
    expected = words_of(values, bits, "big")
    for format in ("coe", "mif"):
        tdq.export_dump(dump, tmp_path / format, format, word_bits=bits, byte_order="big")
    vector = (tmp_path / "coe/weights/0-w.coe").read_text().partition("vector=")[2]
    assert [int(word, 16) for word in vector.removesuffix(";\n").split(",")] == expected
    pairs = re.findall(r"(\w+) : (\w+);", (tmp_path / "mif/weights/0-w.mif").read_text())
    assert [(int(address, 16), int(word, 16)) for address, word in pairs] == [*enumerate(expected)]


def test_text_has_the_files_order_and_the_index_its_scales(tmp_path):
    x = np.float32([[1, -2, 3], [7, -7, 0]])
    schemes = {"rows": tdq.Scheme(8, axis=0), "groups": tdq.Scheme(4, group_size=2, packed=True)}
    layout = tdq.Layout("OI", "IO", align={"O": 3})
    values = {"rows": x, "groups": x, "plain": x / 3}
    dump = tdq.dump(values, tmp_path / "golden", weights=schemes, weight_layout=layout)
    rows = export(dump, tmp_path / "txt", "txt")

    def read(name, key="path"):
        return np.loadtxt(tmp_path / "txt" / rows[name][key], np.float32).tolist()

    assert read("rows") == [42, 127, 0, -85, -127, 0, 127, 0, 0]
    assert rows["rows"]["scales"] == (np.float32([3, 7]) / np.float32(127)).tolist()
    assert (rows["rows"]["strides"], rows["rows"]["axis"]) == ([1, 3], 0)
    assert read("groups") == [3, 7, 0, -7, -7, 0, 7, 0, 0]
    assert read("groups", "scale_path") == (np.float32([2, 3, 7, 7]) / np.float32(7)).tolist()
    assert read("plain") == np.pad(x.T / 3, [(0, 0), (0, 1)]).ravel().tolist()


@pytest.mark.skipif(
    not (shutil.which("iverilog") or os.environ.get("CI")), reason="needs Icarus Verilog"
)
@pytest.mark.parametrize(
    ("dtype", "bits", "byte_order"),
    [("int8", 8, "little"), ("int8", 32, "little"), ("int16", 128, "big"), ("int32", 96, "little")],
)
def test_icarus_verilog_reads_the_values(every_dtype, arrays, dtype, bits, byte_order, tmp_path):
    options = {"word_bits": bits, "byte_order": byte_order, "include": dtype}
    row = export(every_dtype, tmp_path / "hex", "hex", **options)[dtype]
    values = arrays[dtype].ravel()
    size, lanes = 8 * values.itemsize, bits // 8 // values.itemsize
    lane = f"i % {lanes}" if byte_order == "little" else f"{lanes - 1} - i % {lanes}"
    (tmp_path / "bench.v").write_text(f"""
        module bench;
          reg [{bits - 1}:0] memory [0:{row["words"] - 1}];
          integer i;
          initial begin
            $readmemh("hex/{row["path"]}", memory);
            for (i = 0; i < {values.size}; i = i + 1)
              $display("%0d", $signed(memory[i / {lanes}][({lane}) * {size} +: {size}]));
          end
        endmodule
    """)
    subprocess.run(["iverilog", "-o", "bench", "bench.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "bench"], cwd=tmp_path, text=True)
    assert printed.split() == list(map(str, values.tolist()))  # so there was no warning either
