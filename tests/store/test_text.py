import cases
import ml_dtypes
import numpy as np
import pytest
from reference import assert_same

import tdq


@pytest.fixture
def path(tmp_path):
    return tmp_path / "values.txt"


@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        np.float64,
        np.float16,
        ml_dtypes.bfloat16,
        np.int8,
        np.uint16,
        np.int32,
        np.int64,
        np.uint64,
    ],
)
def test_every_value_reads_back_exactly(path, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (7, 9001, np.dtype(dtype).itemsize), np.uint8).view(dtype)[..., 0]
    with np.errstate(invalid="ignore"):
        x[np.isnan(x)] = 0
    for style in ("indented", "plain"):
        tdq.write_text(cases.view_of(rng, x), path, tdq.TextFormat(style=style), overwrite=True)
        assert_same(tdq.read_text(path, dtype, x.shape), x)
    parse = int if np.dtype(dtype).kind in "iu" else float
    assert_same(np.array([parse(word) for word in path.read_text().split()], dtype), x.ravel())


def test_the_float_that_double_rounding_spoils(path):
    x = np.uint32([0x15AE43FD, 0x95AE43FD]).view(np.float32)
    tdq.write_text(x, path)
    assert_same(np.loadtxt(path).astype(np.float32), x)


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        (tdq.TextFormat(), "0.1\n-2\nnan\n-inf\n"),
        (tdq.TextFormat(decimals=9, line_axis=-1), "0.100000001 -2.000000000\nnan -inf\n"),
        (tdq.TextFormat(line_axis=0), "0.1 -2 nan -inf\n"),
        (
            tdq.TextFormat(style="indented"),
            "Shape is (1, 2, 1, 2), data type is float32\nBatch 0:\n"
            "    Channel 0:\n        0.1  -2\n    Channel 1:\n        nan  -inf\n",
        ),
    ],
)
def test_formats(path, format, expected):
    tdq.write_text(np.float32([0.1, -2, np.nan, -np.inf]).reshape(1, 2, 1, 2), path, format)
    assert path.read_text() == expected


@pytest.mark.parametrize("text", ["1 -2 300", "\ufeff1\r\n-2\r\n\r\n300\r\n", "\t+1\r-2.0\f3E2  "])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_any_white_space(path, text, dtype):
    path.write_bytes(text.encode())
    assert tdq.read_text(path, dtype).tolist() == [1, -2, 300]


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (b"1\n2,5\n", {}, "line 2 holds '2,5'.*point"),
        (b"1\n\n128", {"dtype": "int8"}, "line 3 holds '128', which is no int8"),
        ("1\u00a0000".encode(), {}, "outside ASCII"),
        (b"1.5", {"dtype": "int8"}, "no int8"),
        (b"1e39", {}, "no float32"),
        (b"70000", {"dtype": "float16"}, "too large for float16"),
        ("1 2".encode("utf-16"), {}, "UTF-16"),
        (b"1 2", {"shape": (3,)}, "holds 2 values"),
    ],
)
def test_bad_text_names_the_file_and_the_cause(path, contents, options, message):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=f"values.txt.*{message}"):
        tdq.read_text(path, **options)


def test_a_file_is_replaced_only_on_request(path):
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        tdq.write_text([1], path)
    with pytest.raises(TypeError):
        tdq.write_text(np.array(["a"]), path, overwrite=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["mine"]
