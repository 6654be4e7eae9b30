import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import tdq
from tdq.cli import parsing

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_dump_and_prepare_agree_on_an_image(run):
    cv2.imwrite("photo.png", np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
    flags = "--size 18x16 --target horizon-j5 --format NV12 --mean 1,2,3 --std 255"
    assert "768 bytes" in run(f"prepare photo.png {flags} -o in.bin --floats in.npy")
    run(f"dump {EXAMPLES}/small_cnn.py:build --input photo.png {flags} -o golden")
    np.testing.assert_array_equal(
        tdq.load("golden").activations[":input.0"].array, np.load("in.npy")
    )
    assert "--overwrite" in run(f"prepare photo.png {flags} -o in.bin", 2)
    assert "needs --scale" in run("prepare photo.png --format s16 -o x.bin", 2)
    Path("photos").mkdir()
    Path("photo.png").rename("photos/照片.png")
    run(f"dump {EXAMPLES}/small_cnn.py:build --samples photos {flags} -o batch")
    sample = tdq.load("batch").samples[0]
    np.testing.assert_array_equal(sample.activations[":input.0"].array, np.load("in.npy"))
    unused = run(f"dump {EXAMPLES}/small_cnn.py:build --input in.npy --std 2 -o other", 2)
    assert "--std is for images" in unused


def test_import(run):
    np.int16([2, -4, 6, 9, 9, 9, 9, 9]).tofile("logits.bin")
    run("import logits.bin --shape 1,3 --scale 0.25 --decimals 2 --line-axis 1 -o dump")
    assert tdq.load("dump").activations["logits"].path_of("text").read_text() == "0.50 -1.00 1.50\n"
    assert "different boards" in run("import . --model-info x --scale 1 -o other", 2)
    assert "--model-info" in run("import . -o other", 2)


def test_remove(run):
    onnx.save(
        onnx.parser.parse_model("""
            <ir_version: 9, opset_import: ["" : 19]>
            g (float[2] x) => (float[2] y) { a = Relu(x)  y = Softmax(a) }
        """),
        "m.onnx",
    )
    assert run("convert m.onnx --remove softmax -o a.onnx") == "a.onnx: x -> a, without Softmax\n"
    assert [node.op_type for node in onnx.load("a.onnx").graph.node] == ["Relu"]


def test_presets(run):
    assert len(json.loads(run("layouts --json"))) == len(run("layouts").splitlines()) - 2
    x = np.arange(2 * 20 * 3 * 4, dtype=np.int16).reshape(2, 20, 3, 4)
    blocks = np.pad(x, [(0, 0), (0, 12), (0, 0), (0, 0)])
    matrix = np.pad(x[0].reshape(20, 12), [(0, 12), (0, 4)])
    filters = np.pad(blocks, [(0, 14), (0, 0), (0, 0), (0, 0)])
    for text, tensor, wanted in [
        ("NC1HWC2:32", x, blocks.reshape(2, 1, 32, 3, 4).transpose(0, 1, 3, 4, 2)),
        ("chw4", x, x.reshape(2, 5, 4, 3, 4).transpose(0, 1, 3, 4, 2)),
        ("hwc8", x, blocks[:, :24].transpose(0, 2, 3, 1)),
        ("nchw:nhcwb16", x, blocks.reshape(2, 2, 16, 3, 4).transpose(0, 3, 1, 4, 2)),
        ("FRACTAL_NZ:8", x[0].reshape(20, 12), matrix.reshape(32, 2, 8).transpose(1, 0, 2)),
        ("fractal-z", x, filters.reshape(16, 2, 16, 3, 4).transpose(1, 3, 4, 0, 2)),
        ("tflite-weights", x, x.transpose(0, 2, 3, 1)),
        ("NCHW:NCHW4c", x, x.reshape(2, 5, 4, 3, 4).transpose(0, 1, 3, 4, 2)),
    ]:
        assert (
            tdq.pack(tensor, parsing.layout("--layout", text, None)).tobytes() == wanted.tobytes()
        )
    with pytest.raises(ValueError, match="one of nc1hwc2"):
        parsing.layout("--layout", "chw8", None)


@pytest.mark.parametrize("vendor", ["horizon", "sigmastar"])
def test_examples(vendor, tmp_path):
    command = [sys.executable, EXAMPLES / f"{vendor}.py", tmp_path]
    subprocess.run(command, check=True, capture_output=True)
    assert tdq.compare(tmp_path / "golden", tmp_path / "imported").ok
    assert not tdq.compare(tmp_path / "golden", tmp_path / "imported-faulty").ok


@pytest.mark.parametrize("scales", [[0.5], [0.5, 0.25, 2.0]])
def test_a_boards_output_may_have_more_axes_of_extent_one(run, scales):
    integers = np.int32([200, -400, 600, 0])
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 19]>
        g (float[1, 3] x) => (float[1, 3] y) { y = Neg(x) }
    """)
    onnx.save(model, "m.onnx")
    tdq.dump("m.onnx", "golden", np.float32([-integers[:3] * scales]))
    Path("info.txt").write_text(
        "output[0]:\nname: y\nvalid shape: (1,1,1,3,)\naligned shape: (1,1,1,4,)\n"
        "tensor type: HB_DNN_TENSOR_TYPE_S32\nquanti type: SCALE\n"
        f"scale data: {','.join(map(str, scales))},\nquantizeAxis: 3\n"
    )
    for status, values in enumerate([integers, integers[[1, 0, 2, 3]]]):
        values.tofile("model_infer_output_0.bin")
        run("import model_infer_output_0.bin --model-info info.txt -o board --overwrite")
        assert "bytes of int32" not in run("compare golden board", status)
