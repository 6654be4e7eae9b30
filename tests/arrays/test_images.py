import itertools

import numpy as np
import pytest
from reference import assert_same

import tdq


@pytest.mark.parametrize(("width", "height"), [(2, 2), (30, 4), (66, 6), (4162, 66)])
def test_nv12_there_and_back(isa, width, height):
    rng = np.random.default_rng(width)
    for padding, nv21, planar, signed in itertools.product([0, 5], *[[False, True]] * 3):
        stride, rows = width + padding, height + padding
        frame = rng.integers(0, 256, (rows + height // 2, stride), np.uint8)
        y, uv = frame[:height, :width], frame[rows:, :width]
        chroma = [uv[:, i::2].repeat(2, 0).repeat(2, 1) for i in ((1, 0) if nv21 else (0, 1))]
        expected = np.stack([y, *chroma], 0 if planar else 2)
        if signed:
            expected = (expected.astype(int) - 128).astype(np.int8)
        options = {"nv21": nv21, "planar": planar}
        geometry = {"stride": stride, "rows": rows}

        assert_same(
            tdq.nv12_to_yuv444(
                frame.tobytes(), width, height, signed=signed, **options, **geometry
            ),
            expected,
        )
        assert_same(tdq.nv12_to_yuv444((y, uv), width, height, signed=signed, **options), expected)
        frame[height:rows] = frame[:, width:] = 0
        assert_same(
            tdq.yuv444_to_nv12(expected, out=np.full_like(frame, 7), **options, **geometry), frame
        )


def test_chroma_comes_from_the_top_left_pixel():
    image = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    assert tdq.yuv444_to_nv12(image).tolist() == [[0, 3], [6, 9], [1, 2]]


@pytest.mark.parametrize(
    ("frame", "size", "options", "message"),
    [
        (bytes(23), (4, 4), {}, "holds 23 bytes.*needs 24"),
        (bytes(48), (4, 4), {}, "give its stride="),
        ((bytes(16), bytes(7)), (4, 4), {}, "UV plane holds 7"),
        (bytes(99), (5, 4), {}, "width is 5, which is odd"),
        (bytes(99), (4, 3), {}, "height is 3, which is odd"),
        (bytes(99), (4, 4), {"stride": 3}, "stride is 3"),
        (bytes(99), (4, 4), {"rows": 2}, "rows is 2"),
        (bytes(99), (2**24, 2**24), {}, "holds 99 bytes"),
        (np.zeros(24), (4, 4), {}, "uint8"),
    ],
)
def test_bad_frames(frame, size, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tdq.nv12_to_yuv444(frame, *size, **options)
