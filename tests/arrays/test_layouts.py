"""The layouts of real targets, by their published offsets."""

import numpy as np
import pytest

import tdq
from tdq import Layout

HORIZON = (16, 32, 64, 128, 256)


@pytest.mark.parametrize(
    ("layout", "shape", "size", "offset"),
    [
        (
            Layout("NCHW", "NCHW16c"),
            (1, 21, 2, 3),
            192,
            lambda n, c, h, w: c // 16 * 96 + h * 48 + w * 16 + c % 16,
        ),
        (
            Layout("NCHW", "NHWC", align={"C": 8}),
            (1, 9, 2, 3),
            96,
            lambda n, c, h, w: h * 48 + w * 16 + c,
        ),
        (
            Layout("NHWC", "NHCW16c"),
            (1, 2, 3, 20),
            192,
            lambda n, h, w, c: h * 96 + c // 16 * 48 + w * 16 + c % 16,
        ),
        (
            Layout("MN", "NM16n", align={"M": 16}),
            (5, 18),
            512,
            lambda m, n: n // 16 * 256 + m * 16 + n % 16,
        ),
        (
            Layout("OIHW", "IHWO16i", align={"O": 16}),
            (3, 17, 2, 1),
            1024,
            lambda o, i, h, w: (i // 16 * 2 + h) * 256 + o * 16 + i % 16,
        ),
        (Layout("OIHW", "OHWI"), (2, 3, 2, 2), 24, lambda o, i, h, w: o * 12 + h * 6 + w * 3 + i),
        (
            Layout("NHWC", align={"H": 2, "W": 32, "C": 4}),
            (1, 3, 5, 3),
            512,
            lambda n, h, w, c: h * 128 + w * 4 + c,
        ),
        (
            Layout("NCHW", strides=(200, 32, 8, 2), size=512),
            (1, 5, 1, 3),
            256,
            lambda n, c, h, w: c * 16 + w,
        ),
        (Layout("NCHW", strides=(2000, 2, 2, 2)), (1, 100, 1, 1), 1000, lambda n, c, h, w: c),
    ],
)
def test_offsets(layout, shape, size, offset):
    x = np.arange(1, np.prod(shape) + 1, dtype=np.int16).reshape(shape)
    expected = np.zeros(size, np.int16)
    expected[offset(*np.indices(shape))] = x
    assert tdq.pack(x, layout).tobytes() == expected.tobytes()
    assert layout.nbytes(shape, "int16") == expected.nbytes
    expected[expected == 0] = -1  # readers ignore what the padding holds
    np.testing.assert_array_equal(tdq.unpack(expected.tobytes(), layout, shape, "int16"), x)


@pytest.mark.parametrize(
    ("dtype", "padded"),
    [
        ("int8", {3: 16, 40: 64, 224: 256, 256: 256, 260: 272}),
        ("int32", {21: 32, 80: 80, 85: 96, 1000: 1024}),
    ],
)
def test_horizons_row_rule(dtype, padded):
    layout = Layout("WC", row_bytes=HORIZON)
    assert {n: tdq.pack(np.ones((2, n), dtype), layout).shape[1] for n in padded} == padded


@pytest.mark.parametrize("dtype", ["bool", "complex128", "float8_e4m3fn"])
def test_other_dtypes_are_moved_as_they_are(dtype):
    x = np.arange(6).reshape(2, 3).astype(tdq.arrays.convert.dtype_named(dtype))
    layout = Layout("AB", "BA", align={"A": 3})
    packed = tdq.pack(x, layout)
    assert packed.tobytes() == np.concatenate([x.T, np.zeros((3, 1), x.dtype)], 1).tobytes()
    assert tdq.unpack(packed, layout, (2, 3)).tobytes() == x.tobytes()


def test_an_empty_tensor_is_all_padding():
    assert tdq.pack(np.ones((0, 3), np.int8), Layout("AB", size=4, fill=9)).tolist() == [9] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Layout("NCHN"), "different capital letters"),
        *(
            (lambda o=o: Layout("NC", o), "each of 'NC' once")
            for o in ("N", "NCC", "NX", "N8cC", "NC0c", "NC4c4c", "NC8", "NCc")
        ),
        (lambda: Layout("NC", align={"W": 8}), "align names 'W'"),
        (lambda: Layout("NC", align={"C": 0}), "at least 1"),
        (lambda: Layout("NC", strides=(4,)), "1 strides"),
        (lambda: Layout("NC", strides=(4, 1), align={"C": 2}), "already say"),
        (lambda: Layout("NC", row_bytes=(32, 16)), "row_bytes"),
        (lambda: tdq.pack(np.ones(3), Layout("NC")), r"2 axes 'NC', but the shape is \(3,\)"),
        (lambda: tdq.pack(np.ones(3), "NC"), "tdq.Layout"),
        (lambda: tdq.pack(np.ones((2, 3)), Layout("NC", strides=(16, 8))), "does not fit"),
        (lambda: tdq.pack(np.ones((2, 3)), Layout("NC", "CN", strides=(24, 8))), "does not fit"),
        (lambda: tdq.pack(np.ones((2, 3)), Layout("NC", strides=(30, 8))), "multiples of 8"),
        (lambda: tdq.pack(np.ones(3), Layout("C", size=8)), "needs 24"),
        (lambda: tdq.pack(np.ones(3, np.int8), Layout("C", fill=200)), "int8 cannot hold"),
        (lambda: tdq.pack(np.ones(3, np.float16), Layout("C", fill=1e6)), "float16 cannot hold"),
        (
            lambda: tdq.pack(np.ones((2, 2)), Layout("NC", align={"N": 2**40, "C": 2**40})),
            "more than 2\\^56",
        ),
        (
            lambda: tdq.unpack(bytes(10), Layout("C"), [3], "int32"),
            r"holds 10 bytes, but int32 \(3,\) needs 12",
        ),
        (lambda: tdq.unpack(bytes(10), Layout("C"), [2**50], "int32"), "holds 10 bytes"),
        (lambda: tdq.dequantize(bytes(10), 1, shape=[2**50], dtype="int8"), "holds 10 bytes"),
        (lambda: tdq.quantize([1.0], 4, packed=True, layout=Layout("C", size=4)), "half a byte"),
    ],
)
def test_bad_layouts(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
