"""What holds across commands: --json, flags in messages, and a way on from the wrong command."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
import typer
from float_graphs import samples
from processes import TESTS
from safetensors.numpy import save_file

import tdq
from tdq.cli.app import app_with

CNN = f"{TESTS.parent}/examples/small_cnn.py:build"
WEIGHT = np.float32([[1, -2, 3], [4, 5, -6]])


@pytest.fixture(autouse=True)
def _files(run):
    Path("hub").mkdir()
    weights = {"transformer.h.0.attn.fc.weight": WEIGHT, "transformer.wte.weight": WEIGHT}
    save_file(weights, "hub/model.safetensors")
    np.save("x.npy", WEIGHT)
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 19]>
        g (float[2, 3] x) => (float[2, 3] y) { a = Add(x, x)  y = Softmax(a) }
    """)
    onnx.save(model, "m.onnx")


def test_every_command_takes_json():
    for name, command in typer.main.get_command(app_with()).commands.items():
        assert any("--json" in parameter.opts for parameter in command.params), name


def test_export_and_prepare_print_json(run):
    run("dump hub -o golden")
    facts = json.loads(run("export golden -o w.npz --json"))
    size = Path("w.npz").stat().st_size
    assert facts == {"path": "w.npz", "tensors": 2, "files": 1, "bytes": size}
    cv2.imwrite("photo.png", np.zeros((4, 6, 3), np.uint8))
    facts = json.loads(run("prepare photo.png --format rgb --floats f.npy -o in.bin --json"))
    assert (facts["dtype"], facts["bytes"]) == ("uint8", 72)
    assert facts["floats"] == {"path": "f.npy", "shape": [1, 3, 4, 6]}


def test_convert_prints_json(run):
    facts = json.loads(run("convert m.onnx --remove Softmax -o a.onnx --json"))
    assert facts == {"path": "a.onnx", "inputs": ["x"], "outputs": ["a"], "removed": ["Softmax"]}
    stages = json.loads(run("convert m.onnx --split a -o stages --json"))["stages"]
    assert [stage["outputs"] for stage in stages] == [["a"], ["y"]]
    tdq.calibrate("m.onnx", "r.json", [WEIGHT])
    facts = json.loads(run("convert m.onnx --calibration r.json -o q.onnx --json"))
    assert (facts["path"], facts["raised"]) == ("q.onnx", {})


def test_convert_reads_an_image_as_dump_does(run):
    cv2.imwrite("photo.png", np.zeros((40, 60, 3), np.uint8))
    facts = json.loads(run(f"convert {CNN} --input photo.png --size 8x6 -o c.onnx --json"))
    assert facts["inputs"] == ["image"]
    extents = onnx.load("c.onnx").graph.input[0].type.tensor_type.shape.dim
    assert [extent.dim_value for extent in extents] == [1, 3, 6, 8]


def test_info_lists_a_checkpoint(run):
    torch.save({"ema": {"w": torch.tensor(WEIGHT)}, "model": {"v": torch.ones(1)}}, "run.pt")
    for source in ("hub", "hub/model.safetensors", "run.pt --key ema"):
        row = json.loads(run(f"info {source} --json"))["tensors"][0]
        assert (row["shape"], row["min"], row["max"]) == ([2, 3], -6, 5)


@pytest.mark.parametrize("axes", ["--axis *.wte.*=0 --axis 1", "--axis 1 --axis *.wte.*=0"])
def test_an_axis_by_pattern(run, axes):
    run(f"dump hub --bits 8 {axes} -o int8")
    scales = {name: entry.quantized.scale for name, entry in tdq.load("int8").weights.items()}
    assert np.array_equal(scales["transformer.wte.weight"], np.float32([3, 6]) / 127)
    assert np.array_equal(scales["transformer.h.0.attn.fc.weight"], np.float32([4, 5, 6]) / 127)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dump hub --bits 1 -o out", "tdq: --bits is 1,"),
        ("quantize x.npy --zero-point=3", "x.npy: --zero-point is given without"),
        ("quantize x.npy --dtype int16", "--bits sets the width"),
        ("quantize x.npy --axis w=0", "use tdq dump"),
        ("dump m.onnx --key model -o out", "--key is for training checkpoints"),
        ("convert m.onnx --split a --opset 13 -o out", "none of the flags for exporting"),
    ],
)
def test_messages_name_flags(run, line, message):
    assert message in run(line, 2)


def test_a_checkpoint_is_not_quantized_as_raw_bytes(run):
    assert "use tdq dump" in run("quantize hub/model.safetensors --dtype float32", 2)


def test_part_of_a_name_is_a_close_name(run):
    run("dump hub -o golden")
    assert "close names: transformer.h.0.attn.fc.weight" in run("show golden attn.fc", 2)


def test_an_input_is_not_wrapped_into_its_dtype(run):
    graph = "g (int8[1, 2, 2, 3] x) => (int8[1, 2, 2, 3] y) { y = Identity(x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {graph}'), "q.onnx")
    cv2.imwrite("p.png", np.full((2, 2, 3), 200, np.uint8))
    assert "int8 cannot hold" in run("dump q.onnx --input p.png:int8 -o out", 2)
    run("dump q.onnx --input p.png:int8 --mean 128 -o out")
    assert (tdq.load("out").activations["y"].array == 72).all()


def test_a_key_means_the_same_in_python(run):
    torch.save({"ema": {"decay": torch.ones(1), "module": {"w": torch.ones(2)}}}, "c.pt")
    run("dump c.pt --key ema -o shell")
    for dump in (tdq.load("shell"), tdq.dump("c.pt", "python", key="ema")):
        assert list(dump.weights) == ["decay", "module.w"]
    with pytest.raises(ValueError, match="is for training checkpoints"):
        tdq.dump("m.onnx", "graph", key="ema")
    assert "is for --weights" in run("dump c.pt --no-strict -o loose", 2)


def test_the_command_continues_a_batch_of_pythons(run, network):
    Path("samples").mkdir()
    for index, x in enumerate(samples(2)):
        np.save(f"samples/{index}.npy", x)
    tdq.dump_batch(network, "batch", samples(1), bits=8)
    assert "2 samples" in run(f"dump {network} --samples samples --bits 8 -o batch")
    assert "other options" in run(f"dump {network} --samples samples --bits 4 -o batch", 2)


@pytest.mark.parametrize("command", ["dump", "calibrate", "calibrate --jobs 2"])
def test_a_bad_sample_is_told_by_its_file(run, network, command):
    Path("samples").mkdir()
    np.save("samples/good.npy", next(samples(1)))
    np.save("samples/wrong.npy", WEIGHT)
    assert "samples/wrong.npy" in run(f"{command} {network} --samples samples -o out", 2)


def test_quantize_reads_text_as_text(run):
    Path("v.txt").write_bytes(b"0.5\r\n1\r\n-2\r\n127\r\n")
    run("quantize v.txt")
    assert np.fromfile("v-q.bin", np.int8).tolist() == [0, 1, -2, 127]
