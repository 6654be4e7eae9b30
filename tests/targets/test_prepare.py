import math
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, save

import tdq

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def saved(name, pixels):
    Path(name).parent.mkdir(exist_ok=True)
    cv2.imencode(Path(name).suffix, pixels)[1].tofile(name)
    return name


def video_nv12(bgr):
    flat = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420).ravel()
    area = flat.size // 3 * 2
    return np.concatenate([flat[:area], flat[area:].reshape(2, -1).T.ravel()])


def padded(x, *extents):
    return np.pad(x, [(0, wanted - n) for n, wanted in zip(x.shape, extents, strict=True)])


def c_loop(x, scale, zero_point):
    """Divides and adds in float32, rounds as C's round does, and saturates."""
    steps = (x / np.float32(scale) + np.float32(zero_point)).astype(np.float64)
    integers = np.clip(np.trunc(steps + np.copysign(0.5, steps)), -32768, 32767)
    return padded(integers.astype(np.int16), *x.shape[:-1], math.ceil(x.shape[-1] / 8) * 8)


@pytest.mark.parametrize("axes", ["NCHW", "NHWC"])
@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_floats(axes, color):
    image = noise(30, 50, 3)
    made = tdq.prepare(
        saved("照片 1.png", image), size=(21, 16), color=color, axes=axes, mean=MEAN, std=STD
    )
    pixels = cv2.resize(image, (21, 16))[..., :: -1 if color == "rgb" else 1]
    wanted = ((pixels - MEAN) / STD).astype(np.float32)[None]
    wanted = wanted.transpose(0, 3, 1, 2) if axes == "NCHW" else wanted
    np.testing.assert_array_equal(made.floats, wanted, strict=True)
    assert made.data.tobytes() == wanted.tobytes()


def test_gray_alpha_and_16_bits():
    image = noise(4, 6, 4)
    deep = image[..., :3].astype(np.uint16) * 257
    for source, wanted in [
        (image, image[..., :3]),
        (image[..., 0], image[..., [0, 0, 0]]),
        (deep, image[..., :3]),
    ]:
        for given in (source, saved("x.png", source)):
            np.testing.assert_array_equal(tdq.prepare(given, format="bgr").data[0], wanted)


def test_a_rotated_photo_is_upright():
    jpeg = cv2.imencode(".jpg", noise(16, 32, 3))[1]
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    marker = b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif
    Path("turned.JPG").write_bytes(jpeg[:2].tobytes() + marker + jpeg[2:].tobytes())
    wanted = np.rot90(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), -1)
    np.testing.assert_array_equal(tdq.prepare("turned.JPG", format="bgr").data[0], wanted)


def test_letterbox_and_crop():
    image = noise(8, 16, 3)
    boxed = tdq.prepare(image, size=8, resize="letterbox", fill=7, format="bgr").data[0]
    wanted = np.pad(cv2.resize(image, (8, 4)), [(2, 2), (0, 0), (0, 0)], constant_values=7)
    np.testing.assert_array_equal(boxed, wanted)
    cropped = tdq.prepare(image, size=4, resize="crop", interpolation="area", format="bgr").data[0]
    wanted = cv2.resize(image, (8, 4), interpolation=cv2.INTER_AREA)[:, 2:6]
    np.testing.assert_array_equal(cropped, wanted)


def test_video_range_is_opencvs_and_the_floats_share_its_loss():
    image = noise(6, 20, 3)
    made = tdq.prepare(image, "x.bin", target="horizon-j5", format="nv12", std=2)
    frame = video_nv12(image).reshape(9, 20)
    assert Path("x.bin").read_bytes() == padded(frame, 9, 32).tobytes()
    seen = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12)
    np.testing.assert_array_equal(made.floats[0], seen.transpose(2, 0, 1) / 2)


def test_full_range_is_the_formula_truncated(isa):
    grays = np.repeat(np.arange(256, dtype=np.uint8), 8 * 3).reshape(2, 1024, 3)
    image = np.concatenate([noise(254, 1024, 3), grays])
    b, g, r = np.moveaxis(image.astype(np.float64), 2, 0)
    y = 0.299 * r + 0.587 * g + 0.114 * b
    u = -0.169 * r - 0.331 * g + 0.5 * b + 128
    v = 0.5 * r - 0.419 * g - 0.081 * b + 128
    uv = np.stack([u, v], 2)[::2, ::2].reshape(128, 1024)
    made = tdq.prepare(image, format="nv12", yuv="full")
    np.testing.assert_array_equal(made.data, np.vstack([y, uv]).astype(np.uint8))


@pytest.mark.parametrize("yuv", ["video", "full"])
def test_a_flat_color_survives_nv12(yuv):
    image = np.full((2, 2, 3), (200, 30, 90), np.uint8)
    floats = tdq.prepare(image, format="nv12", yuv=yuv).floats
    np.testing.assert_allclose(floats[0, :, 0, 0], (90, 30, 200), atol=3)


def test_nv12_files():
    frame = noise(6, 20)
    padded(frame, 6, 32).tofile("frame.nv12")
    padded(frame[:4], 4, 32).tofile("data_y0.data.bin")
    padded(frame[4:], 2, 32).tofile("data_uv0.data.bin")
    chroma = frame[4:].reshape(2, 10, 2).repeat(2, 0).repeat(2, 1)
    yuv444 = np.dstack([frame[:4], chroma])
    for name in ("frame.nv12", "data_y0.data.bin", "data_uv0.data.bin"):
        made = tdq.prepare(name, size=(20, 4), stride=32, format="yuv444_128")
        np.testing.assert_array_equal(made.data[0], yuv444.astype(int) - 128)
    tdq.prepare("frame.nv12", "view.png", frame=(20, 4), stride=32)
    wanted = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    np.testing.assert_array_equal(cv2.imread("view.png"), wanted)
    with pytest.raises(ValueError, match=r"192 bytes.*needs 120.*stride of 32 and 4 rows"):
        tdq.prepare("frame.nv12", frame=(20, 4))


def test_horizon_pads_small_pixels():
    image = noise(5, 7, 3)
    made = tdq.prepare(image, target="horizon-j5", format="rgb_128")
    wanted = (image[None, ..., ::-1].astype(int) - 128).astype(np.int8)
    np.testing.assert_array_equal(made.data, padded(wanted, 1, 6, 32, 4), strict=True)
    planes = tdq.prepare(image, target="horizon-j5", format="rgb_128", planar=True).data
    np.testing.assert_array_equal(planes, padded(wanted.transpose(0, 3, 1, 2), 1, 3, 5, 16))


@pytest.mark.parametrize(("format", "width"), [("rgb", 7), ("bgr", 7), ("rgba", 16), ("bgra", 16)])
def test_sigmastar_pixels(format, width):
    image = noise(5, 7, 3)
    pixels = image[..., ::-1] if format[0] == "r" else image
    pixels = np.dstack([pixels, np.full((5, 7), 255, np.uint8)])[..., : len(format)]
    data = tdq.prepare(image, target="sigmastar", format=format).data
    np.testing.assert_array_equal(data[0], padded(pixels, 5, width, len(format)), strict=True)
    assert tdq.prepare(image, target="sigmastar", format=format, align={"W": 4}).data.shape[2] == 8


def test_sigmastar_frames_may_have_odd_sides():
    image = noise(5, 7, 3)
    data = tdq.prepare(image, target="sigmastar", format="nv12").data
    even = video_nv12(np.pad(image, [(0, 1), (0, 1), (0, 0)], "edge")).reshape(9, 8)
    wanted = np.vstack([padded(even[:5, :7], 6, 16), padded(even[6:], 3, 16)])
    np.testing.assert_array_equal(data, wanted)


def test_sigmastar_gray():
    Path("c.ini").write_text(
        "[INPUT_CONFIG]\ninputs=data;\ntraining_input_formats=RGB;\ninput_formats=GRAY;\n"
        "mean_red=33.318;\nmean_green=0;\nmean_blue=0;\nstd_value=2;\n"
    )
    image = noise(40, 50, 3)
    gray = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (28, 28))
    floats = ((gray - 33.318) / 2).astype(np.float32)
    board = tdq.prepare(image, size=28, config="c.ini")
    np.testing.assert_array_equal(board.data, padded(np.vstack([gray, [[128] * 28] * 14]), 42, 32))
    np.testing.assert_array_equal(board.floats, floats[None, None])
    pc = tdq.prepare(image, size=28, config="c.ini", format="gray_pc")
    np.testing.assert_array_equal(pc.data[0], padded(floats[..., None], 28, 28, 3), strict=True)


@pytest.mark.parametrize(
    ("shape", "scale", "zero_point"),
    [((1, 513, 513, 3), 3.0518509e-05, 0), ((300, 5), 0.25, 1), ((2, 3, 4, 5, 9), 0.5, -3)],
)
def test_int16_is_the_c_loop(isa, shape, scale, zero_point):
    x = np.random.default_rng(0).uniform(-1.1, 1.1, shape).astype(np.float32)
    edges = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49999997, 32767.5, -32768.5, 1e9, -np.inf]
    x.flat[: len(edges)] = np.float32(edges) * np.float32(scale)
    np.save("x.npy", x)
    made = tdq.prepare(
        "x.npy", target="sigmastar", format="s16", scale=scale, zero_point=zero_point
    )
    np.testing.assert_array_equal(made.data, c_loop(x, scale, zero_point), strict=True)


def test_sigmastar_tensors_have_channels_last():
    image = noise(4, 10, 3)
    options = {"target": "sigmastar", "mean": 127.5, "std": 127.5}
    made = tdq.prepare(image, format="s16", scale=1e-4, **options)
    pixels = made.floats.transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(made.data, c_loop(pixels, 1e-4, 0))
    assert tdq.prepare(image, format="f32", **options).data.tobytes() == pixels.tobytes()
    again = tdq.prepare(made.floats, target="sigmastar", format="s16", scale=1e-4, axes="NCHW")
    np.testing.assert_array_equal(again.data, made.data)
    next_stage = tdq.prepare(made.data[..., :3], target="sigmastar", format="s16")
    np.testing.assert_array_equal(next_stage.data, made.data)


def test_the_result_outlives_the_callers_array():
    image = noise(4, 4, 3)
    made, before = tdq.prepare(image, format="bgr", axes="NHWC"), image.copy()
    image[...] = 0
    np.testing.assert_array_equal(made.floats[0], before)


def test_a_folder_is_whole_or_absent():
    images = {name: noise(4, 6, 3, seed=int(name)) for name in ("2", "10")}
    for name, image in images.items():
        saved(f"photos/{name}.png", image)
    Path("photos/labels.txt").touch()
    paths = tdq.prepare("photos", "board", floats="floats", format="bgr", axes="NHWC")
    assert [path.read_bytes() for path in paths] == [x.tobytes() for x in images.values()]
    np.testing.assert_array_equal(np.load("floats/10.npy")[0], images["10"])
    with pytest.raises(FileExistsError, match="overwrite"):
        tdq.prepare("photos", "board")
    Path("photos/3.jpg").write_bytes(cv2.imencode(".jpg", noise(64, 64, 3))[1][:2000])
    with pytest.raises(ValueError, match=r"3\.jpg is cut short"):
        tdq.prepare("photos", "board", overwrite=True)
    assert paths[0].read_bytes() == images["2"].tobytes()
    Path("board/notes.md").touch()
    with pytest.raises(FileExistsError, match=r"notes\.md"):
        tdq.prepare("photos", "board", overwrite=True)
    saved("photos/2.bmp", images["2"])
    with pytest.raises(ValueError, match=r"2\.bmp, 2\.png"):
        tdq.prepare("photos", "other")
    assert sorted(path.name for path in Path().iterdir()) == ["board", "floats", "photos"]


def test_neither_output_appears_without_the_other():
    Path("taken.npy").touch()
    with pytest.raises(FileExistsError):
        tdq.prepare(noise(2, 2, 3), "x.bin", floats="taken.npy")
    assert [path.name for path in Path().iterdir()] == ["taken.npy"]


PIXELS, FLOATS = noise(4, 5, 3), np.zeros((1, 3, 16, 16), np.float32)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (PIXELS, {"format": "nv12"}, "5x4, but NV12 needs an even size"),
        (PIXELS, {"format": "nv21"}, "one of nv12"),
        (PIXELS, {"target": "sigmastar"}, "format=: one of rgb"),
        (PIXELS, {"target": "sigmastar", "format": "yuv444"}, "not yuv444"),
        (PIXELS, {"format": "gray", "color": "rgb"}, "contradicts"),
        (PIXELS, {"format": "s16"}, "needs scale="),
        (PIXELS, {"format": "rgb", "scale": 1}, "not for rgb"),
        (PIXELS, {"std": (1, 0, 1)}, "holds 0"),
        (PIXELS, {"mean": (1, 2)}, "3 channels"),
        (PIXELS, {"size": 10**6}, "longest side"),
        (PIXELS, {"stride": 16}, "describes an NV12 file"),
        (PIXELS, {"format": "rgb", "out": "x.jpg"}, "name a .bin"),
        (noise(3, 8, 8), {}, r"must be \(H, W\)"),
        (FLOATS, {"format": "rgb"}, "pixels of uint8"),
        (FLOATS, {"mean": 1}, "only images take mean="),
        (FLOATS, {"size": 8}, "only images are resized"),
        (FLOATS, {"target": "sigmastar", "format": "f32"}, "may be NCHW"),
    ],
)
def test_contradictions_are_named(source, options, message):
    with pytest.raises(ValueError, match=message):
        tdq.prepare(source, **options)


def test_a_folder_is_a_batch():
    image = noise(9, 9, 3)
    saved("photos/1.png", image)
    np.save("photos/2.npy", np.ones((1, 3, 4, 6)))
    batch = tdq.dump_batch(torch.nn.Conv2d(3, 1, 1), "b", "photos", images={"size": (6, 4)})
    first, second = (sample.activations[":input.0"].array for sample in batch.samples)
    np.testing.assert_array_equal(first[0], cv2.resize(image, (6, 4)).transpose(2, 0, 1)[::-1])
    np.testing.assert_array_equal(second, np.ones((1, 3, 4, 6), np.float32), strict=True)


def test_a_graph_tells_size_axes_and_color():
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["N", 4, 6, 1]) for n in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "g", [x], [y])
    opsets = [helper.make_opsetid("", 17)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=9), "m.onnx")
    gray = noise(9, 9)
    saved("photos/1.png", gray)
    found = tdq.dump_batch("m.onnx", "b", "photos").samples[0].activations["x"].array
    np.testing.assert_array_equal(found[0, ..., 0], cv2.resize(gray, (6, 4)))


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"target": "sigmastar", "format": "s16", "align": {"W": 4}}, (1, 2, 8, 8)),
        ({"target": "sigmastar", "format": "s16", "align": {"C": 2}}, (1, 2, 5, 4)),
        (
            {"target": "horizon-j5", "format": "s8", "axes": "NCHW", "align": {"H": 4}},
            (1, 2, 8, 16),
        ),
        ({"target": "horizon-j5", "format": "s8", "axes": "NCHW", "align": {"W": 4}}, (1, 2, 5, 4)),
    ],
)
def test_aligning_one_axis_keeps_the_targets_padding_of_the_others(options, shape):
    assert tdq.prepare(np.ones((1, 2, 5, 3), np.float32), scale=1, **options).data.shape == shape


def test_a_grey_nchw_array_is_not_taken_for_one_row_of_many_channels():
    digit = np.ones((1, 1, 28, 28), np.float32)
    options = {"target": "sigmastar", "format": "s16", "scale": 1}
    with pytest.raises(ValueError, match="may be NCHW"):
        tdq.prepare(digit, **options)
    assert tdq.prepare(digit, axes="NCHW", **options).data.shape == (1, 28, 28, 8)


@pytest.mark.parametrize("shape", [(1, 64, 4, 4), (1, 128, 1, 1), (1, 8, 8, 3), (1, 3, 8, 8)])
def test_a_tensor_is_padded_as_the_goldens_input(out, shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    golden = tdq.dump(torch.nn.ReLU(), out, x, target="horizon-j5").activations[":input.0"]
    made = tdq.prepare(x, target="horizon-j5", format="s8", scale=golden.quantized.scale)
    assert made.data.tobytes() == golden.quantized_path.read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resize": "crop"}, "also give size="),
        ({"yuv": "full"}, "passes through YUV"),
        ({"yuv": "video", "format": "gray", "target": "sigmastar"}, "passes through YUV"),
    ],
)
def test_options_that_would_do_nothing(options, message):
    with pytest.raises(ValueError, match=message):
        tdq.prepare(np.zeros((4, 4, 3), np.uint8), **options)


def test_the_floats_match_the_data_after_the_array_is_refilled():
    x = np.ones((1, 4), np.float32)
    prepared = tdq.prepare(x, format="s8", scale=0.5)
    x[:] = 7
    assert (prepared.data.tolist(), prepared.floats.tolist()) == ([[2] * 4], [[1] * 4])


@pytest.mark.filterwarnings("error")
def test_a_background_of_zeros_is_no_saturation():
    x = np.zeros((1, 28, 28), np.float32)
    assert (tdq.prepare(x, format="s8", scale=1 / 255, zero_point=-128).data == -128).all()
