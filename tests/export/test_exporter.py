import numpy as np
import pytest
import torch
from torch import nn

import tdq

FORMATS = ["c", "hex", "coe", "mif", "txt", "npz", "safetensors"]


@pytest.fixture
def golden(out):
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU())
    return tdq.dump(model, out, torch.ones(1, 3), bits=8)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"include": "weights/*"}, ["0.weight", "0.bias"]),
        ({"include": ["1", ":output"]}, ["1:input.0", "1:output", ":output"]),
        ({"include": "ReLU", "exclude": "*:input.0"}, ["1:output"]),
    ],
)
def test_patterns(golden, options, names, tmp_path):
    assert tdq.export_dump(golden, tmp_path / "c", **options).tensors == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "bin"}, "must be one of c, hex"),
        ({"include": "0.wieght"}, "no tensor matches '0.wieght'; close names: 0.weight"),
        ({"include": "0.bias", "exclude": "0.*"}, "leave no tensor"),
        ({"format": "hex", "word_bits": 12}, "multiple of 8"),
        ({"format": "hex", "word_bits": 1 << 40}, "multiple of 8"),
        ({"format": "hex", "byte_order": "middle"}, '"little" or "big"'),
        ({"format": "txt", "word_bits": 8}, "for hex, coe and mif"),
        ({"format": "npz", "data": False}, "for the format c"),
        ({"prefix": "../up"}, "C identifier"),
        ({"prefix": "tdq_check"}, "C identifier"),
    ],
)
def test_bad_options_write_nothing(golden, options, message, tmp_path):
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match=message):
        tdq.export_dump(golden, tmp_path / "out", **options)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_dump_leaves_the_old_export(golden, format, tmp_path):
    out = tmp_path / "out"
    first = [path.read_bytes() for path in tdq.export_dump(golden, out, format).files]
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tdq.export_dump(golden, out, format)
    again = tdq.export_dump(golden, out, format, overwrite=True)
    assert [path.read_bytes() for path in again.files] == first

    victim = golden.weights["0.bias"].quantized_path
    victim.chmod(0o644)
    victim.write_bytes(bytes(4))
    before = snapshot(tmp_path)
    with pytest.raises(tdq.DumpError, match=r"bias-q\.bin is damaged"):
        tdq.export_dump(golden, out, format, overwrite=True)
    assert snapshot(tmp_path) == before


def test_only_an_export_is_overwritten(golden, tmp_path):
    tdq.export_dump(golden, tmp_path / "hex", "hex")
    (tmp_path / "hex/weights/mine.hex").write_text("00\n")
    before = snapshot(tmp_path)
    with pytest.raises(FileExistsError, match=r"also holds weights/mine\.hex"):
        tdq.export_dump(golden, tmp_path / "hex", overwrite=True)
    with pytest.raises(FileExistsError, match="not an export"):
        tdq.export_dump(golden, golden.path.parent, overwrite=True)
    for place in (golden.path, golden.path / "manifest.json"):
        with pytest.raises(ValueError, match="is in the dump"):
            tdq.export_dump(golden, place, "npz", overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_header_is_no_place_for_an_export(golden, tmp_path):
    with pytest.raises(ValueError, match=r"golden\.h names a header.*name a folder"):
        tdq.export_dump(golden, tmp_path / "golden.h")
    assert not (tmp_path / "golden.h").exists()


def test_values_that_were_not_kept(tmp_path):
    values = {"w": np.float32([1, 2])}
    with pytest.raises(tdq.DumpError, match="holds no values"):
        tdq.export_dump(tdq.dump(values, tmp_path / "a", keep="statistics"), tmp_path / "c")
    integers = tdq.dump(values, tmp_path / "b", bits=8, keep="quantized")
    with pytest.raises(tdq.DumpError, match="has no floats"):
        tdq.export_dump(integers, tmp_path / "c", floats=True)


def test_only_the_chosen_tensors_need_floats(tmp_path, out):
    model, x = nn.Linear(3, 4), torch.ones(1, 3)
    dump = tdq.dump(model, out, x, weights=tdq.Scheme(), keep="quantized")
    tdq.export_dump(dump, tmp_path / "x.npz", floats=True, include=":input.0")
    assert np.load(tmp_path / "x.npz")[":input.0"].tolist() == x.tolist()
    with pytest.raises(tdq.DumpError, match="only the integers of weight"):
        tdq.export_dump(dump, tmp_path / "all.npz", floats=True)
