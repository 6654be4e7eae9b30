from pathlib import Path

import numpy as np
import pytest
import torch

import tdq
from tdq.targets.sigmastar.config import Input, InputConfig

CLEAN = """\
[INPUT_CONFIG]
inputs=image,rois
training_input_formats=BGR,RAWDATA_S16_NHWC
input_formats=YUV_NV12,RAWDATA_S16_NHWC
quantizations=TRUE,FALSE
mean_red=1
mean_green=2
mean_blue=3
std_value=4:5:6
[OUTPUT_CONFIG]
outputs=head/boxes,scores
dequantizations=FALSE,TRUE
"""
AS_TYPED = """\
\ufeff;模型的输入
[input_config]
  inputs = 'image, rois' ;
Training_Input_Formats=bgr\uff0cRAWDATA_S16_NHWC\uff1b
    input_formats="YUV_NV12","RAWDATA_S16_NHWC"; 板端格式
;mean=9:9:9;
quantization=True,false;   # 100%

mean=1.0:2.0:3.0,0;
std_value=4:5:6,1
[OUTPUT_CONFIG]
outputs='head/boxes,scores';
dequantization=FALSE,TRUE;
[CONV_CONFIG]
""".replace("\n", " \r\n")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("board").mkdir()
    Path("c.ini").write_text(CLEAN)


@pytest.mark.parametrize(
    "contents", [CLEAN.encode(), AS_TYPED.encode(), f";输入\n{CLEAN}".encode("gbk")]
)
def test_a_config_as_people_write_it(contents):
    Path("c.ini").write_bytes(contents)
    config = InputConfig.read("c.ini")
    assert config.inputs[0] == Input("image", "YUV_NV12", "BGR", (1, 2, 3), (4, 5, 6), True)
    assert (config.inputs[1].format, config.inputs[1].quantized) == ("RAWDATA_S16_NHWC", False)
    assert config.outputs == {"head/boxes": False, "scores": True}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("=YUV_NV12", "=RAWDATA_U8_NHWC", "RAWDATA_U8_NHWC, which is not supported"),
        ("=YUV_NV12", "=RAWDATA_S16_NHWX", "RAWDATA_S16_NHWX, which is not supported"),
        ("=YUV_NV12", "=GRAY", "GRAY contradicts training_input_formats=BGR"),
        ("=YUV_NV12", "=RAWDATA_F32_NHWC", "contradicts"),
        ("4:5:6", "4,5,6", "colons channels"),
        ("4:5:6", "4:5", "or three"),
        ("4:5:6", "4;5;6;", "begins a comment: put colons"),
        ("4:5:6", "4:0:6", "std_value of image holds 0"),
        ("mean_green=2\n", "", "no mean_green"),
        ("mean_green=2\n", "mean_green=2\nmean=7\n", "mean contradicts"),
        ("1\nmean_green", "1; mean_green", "mean_green follows mean_red"),
        ("mean_blue=3", "mean_red=3", "mean_red.*already exists"),
        ("FALSE,TRUE", "NO,TRUE", "one of TRUE, FALSE"),
        ("inputs=", "inputs ", "line 2 is"),
        ("[INPUT_CONFIG]", "[INPUT]", r"no \[INPUT_CONFIG\]"),
    ],
)
def test_a_bad_config(old, new, message):
    Path("c.ini").write_text(CLEAN.replace(old, new))
    with pytest.raises(ValueError, match=rf"c\.ini: .*{message}"):
        InputConfig.read("c.ini")


def test_a_config_prepares_each_of_its_inputs():
    gray = np.full((2, 16, 3), 16, np.uint8)
    with pytest.raises(ValueError, match="image, rois: pick one"):
        tdq.prepare(gray, config="c.ini", input="data")
    with pytest.raises(ValueError, match="pick another"):
        tdq.prepare(np.float32([[1, 2]]), config="c.ini")
    with pytest.raises(ValueError, match=r"mean= is 0, but c\.ini says"):
        tdq.prepare(gray, config="c.ini", input="image", mean=0)
    made = tdq.prepare(gray, config="c.ini", format="YUV_NV12")
    assert made.data.shape == (3, 16)
    np.testing.assert_array_equal(made.floats[0, :, 0, 0], np.float32([13 / 6, 14 / 5, 15 / 4]))
    rois = tdq.prepare(np.float32([[1, 2.5]]), config="c.ini", input="rois", scale=1)
    assert rois.data.tolist() == [[1, 3, 0, 0, 0, 0, 0, 0]]


def test_unknown_keys_are_kept_and_told():
    Path("c.ini").write_text("[INPUT_CONFIG]\ninputs=a,b\ninput_formats=RGB\nstd=255;\n")
    assert InputConfig.read("c.ini").sections["INPUT_CONFIG"]["std"] == "255"
    with pytest.warns(UserWarning, match="does not use std"):
        tdq.prepare(np.zeros((2, 2), np.uint8), config="c.ini")


def test_outputs_are_read_back_as_valid_floats():
    boxes = np.arange(-24, 24, dtype=np.int16).reshape(2, 3, 8)
    boxes.tofile("board/head_boxes.bin")
    np.float32([0.25, 0.75]).tofile("board/scores.bin")
    options = {"config": "c.ini", "shape": {"head/boxes": (2, 3, 5), "scores": (1, 2)}}
    with pytest.raises(ValueError, match="head/boxes is int16: give its scale"):
        tdq.import_board("board", "dump", **options)
    options |= {"scale": {"head/boxes": 0.5}, "zero_point": {"head/boxes": 3}}
    tensors = tdq.import_board("board", "dump", **options).activations
    wanted = (boxes[..., :5] - 3) * 0.5
    np.testing.assert_array_equal(tensors["head/boxes"].quantized.dequantize(), wanted)
    assert tensors["scores"].array.tolist() == [[0.25, 0.75]]
    floats = tdq.import_board("board", "floats", dequantize=True, **options).activations
    np.testing.assert_array_equal(floats["head/boxes"].array, wanted)


def test_int16_padded_from_four_channels_is_not_taken_for_floats():
    np.float32([1, 2, 3, 4]).tofile("board/boxes.bin")
    options = {"target": "sigmastar", "shape": (1, 4)}
    with pytest.raises(ValueError, match="both float32 and padded int16"):
        tdq.import_board("board", "dump", **options)
    floats = tdq.import_board("board", "dump", align={"C": 1}, **options)
    assert floats.activations["boxes"].array.tolist() == [[1, 2, 3, 4]]


def test_a_golden_tells_the_shape():
    torch.manual_seed(0)
    golden = tdq.dump(torch.nn.Conv2d(3, 5, 1), "golden", torch.randn(1, 3, 2, 4))
    pixels = golden.activations[":output"].array.transpose(0, 2, 3, 1)
    buffer = np.full((1, 2, 4, 16), 77, np.int16)
    buffer[..., :5] = np.rint(pixels / 1e-3)
    buffer.tofile("board/out.bin")
    options = {"golden": golden, "scale": 1e-3}
    with pytest.raises(ValueError, match=r"256 bytes.*needs 128.*C padded to a multiple of 16"):
        tdq.import_board("board", "dump", **options)
    assert tdq.compare(golden, tdq.import_board("board", "dump", align={"C": 16}, **options)).ok
    floats = tdq.import_board("board", "floats", align={"C": 16}, dequantize=True, **options)
    assert tdq.compare(golden, floats).ok
    assert not tdq.compare(golden, floats, sqnr=90).ok
    assert not tdq.compare(golden, floats, atol=1e-5).ok
    options |= {"scale": 2e-3, "dequantize": True, "align": {"C": 16}}
    assert not tdq.compare(golden, tdq.import_board("board", "doubled", **options)).ok


def test_a_given_shape_is_compared_as_nhwc():
    cube = np.arange(27, dtype=np.float32).reshape(1, 3, 3, 3)
    golden = tdq.dump(torch.nn.Identity(), "golden", cube)
    for written, is_right in ((cube.transpose(0, 2, 3, 1), True), (cube, False)):
        written.tofile("board/out.bin")
        board = tdq.import_board("board", "dump", shape={":output": cube.shape}, overwrite=True)
        assert tdq.compare(golden, board).ok == is_right
