import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, save
from tflite_models import tflite_model
from torch import nn

import tdq


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 5, 3), nn.ReLU())


@pytest.fixture
def x():
    return torch.randn(1, 3, 5, 42, generator=torch.Generator().manual_seed(1))


def int8_of(x):
    x = np.asarray(x)
    return np.rint(x / (abs(x).max() / np.float32(127))).astype(np.int8)


def padded(x, *extents):
    return np.pad(x, [(0, wanted - n) for n, wanted in zip(x.shape, extents, strict=True)])


def test_horizon_aligns_integers_and_leaves_floats_dense(model, x, out):
    golden = tdq.dump(model, out, x, target="horizon-j5")
    y = model(x).detach().numpy()
    files = out / "activations"
    assert (files / "model_infer_output_0.bin").read_bytes() == y.tobytes()
    aligned = padded(int8_of(y), 1, 5, 3, 64)
    assert (files / "model_infer_output_0-q.bin").read_bytes() == aligned.tobytes()
    assert golden.activations["0:output"].path.name == "layer-0-Conv2d-0-output-0-0_output.bin"
    assert golden.activations[":input.0"].path.name == "model_infer_input_0.bin"
    assert golden.weights["0.weight"].quantized is None
    assert golden.verify() == []
    assert tdq.compare(golden, files).ok


def test_horizon_keeps_the_users_order_and_has_a_rule_for_images(model, x, out):
    golden = tdq.dump(model, out, x, target="horizon-j5", layout=tdq.Layout("NCHW", "NHWC"))
    image = padded(int8_of(x).transpose(0, 2, 3, 1), 1, 6, 64, 4)
    assert golden.activations[":input.0"].quantized_path.read_bytes() == image.tobytes()
    assert golden.activations["0:input.0"].quantized.data.shape == (1, 5, 42, 16)


@pytest.mark.parametrize(
    ("level", "width", "has_text"), [(0, None, False), (1, 64, False), (2, 64, True), (3, 40, True)]
)
def test_dump_intermediate(model, x, out, level, width, has_text):
    golden = tdq.dump(model, out, x, target="horizon-j5", dump_intermediate=level)
    assert golden.activations[":output"].quantized.data.shape == (1, 5, 3, 64)
    if width is None:
        assert list(golden.activations) == [":input.0", ":output"]
        return
    layer = golden.activations["0:output"]
    assert layer.quantized_path.stat().st_size == 5 * 3 * width
    assert (layer.path_of("text") is not None) == has_text
    if has_text:
        assert len(layer.path_of("quantized_text").read_text().split()) == 5 * 3 * width
        assert layer.path_of("text").read_text().split() == [f"{v:.9f}" for v in layer.array.flat]


def test_outputs_are_numbered_as_the_graph_lists_them(tmp_path, out):
    x, a, b = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xab")
    nodes = [helper.make_node("Relu", ["x"], ["a"]), helper.make_node("Neg", ["a"], ["b"])]
    graph = helper.make_graph(nodes, "g", [x], [b, a])
    opsets = [helper.make_opsetid("", 17)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=9), tmp_path / "m.onnx")
    golden = tdq.dump(tmp_path / "m.onnx", out, np.float32([1, -2]), target="horizon-j5")
    assert [entry.path.stem for entry in golden.activations.values()] == [
        "model_infer_input_0",
        "model_infer_output_1",
        "model_infer_output_0",
    ]


def test_integers_of_a_quantized_model_are_aligned(tmp_path, out):
    (tmp_path / "m.tflite").write_bytes(tflite_model())
    x = np.int8([[1, 2, 3]])
    golden = tdq.dump(tmp_path / "m.tflite", out, x, target="horizon-j5")
    assert golden.activations["dense"].path.stat().st_size == 16
    assert (out / "activations/model_infer_output_0.bin").stat().st_size == 8


def test_later_calls_get_files_of_their_own(model, x, out):
    with tdq.record(model, out, target="horizon-j5", dump_intermediate=0):
        results = [model(x), model(2 * x)]
    outputs = [entry for entry in tdq.load(out).activations.values() if entry.role == "output"]
    for entry, y in zip(outputs, results, strict=True):
        assert entry.path.read_bytes() == y.detach().numpy().tobytes()


def test_sigmastar_batches_are_int16_with_channels_last(model, x, out):
    batch = tdq.dump_batch(model, out, [x, -x], target="sigmastar")
    entry = batch.samples[1].activations[":input.0"]
    pixels = -x.numpy().transpose(0, 2, 3, 1)
    steps = (pixels / (abs(pixels).max() / np.float32(32767))).astype(np.float64)
    integers = np.trunc(steps + np.copysign(0.5, steps)).astype(np.int16)
    assert entry.quantized_path.read_bytes() == padded(integers, 1, 5, 42, 8).tobytes()
    assert entry.path.read_bytes() == pixels.tobytes()
    with pytest.raises(tdq.DumpError, match="other options"):
        tdq.dump_batch(model, out, [x, -x], target="horizon-j5")


def test_a_padded_layout_overrides_the_boards(model, x, out):
    layout = tdq.Layout("NCHW", "NHWC", align={"C": 4})
    golden = tdq.dump(model, out, x, target="sigmastar", layout=layout)
    assert golden.activations[":input.0"].quantized.data.shape == (1, 5, 42, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "j6"}, "one of horizon-j5, sigmastar"),
        ({"target": "sigmastar", "dump_intermediate": 1}, "needs the target horizon-j5"),
        ({"target": "horizon-j5", "dump_intermediate": 4}, "must be 0"),
    ],
)
def test_bad_options(model, x, out, options, message):
    with pytest.raises(ValueError, match=message):
        tdq.dump(model, out, x, **options)


def test_horizon_pads_an_nhwc_image_alike_in_a_dump_and_as_an_input(x, out):
    image = x.permute(0, 2, 3, 1)
    golden = tdq.dump(nn.ReLU(), out, image, target="horizon-j5").activations[":input.0"]
    expected = padded(int8_of(image), 1, 6, 64, 4).tobytes()
    assert golden.quantized_path.read_bytes() == expected
    made = tdq.prepare(image, target="horizon-j5", format="s8", scale=golden.quantized.scale)
    assert made.data.tobytes() == expected


def test_named_axes_are_not_overruled_by_a_width_of_three(tmp_path, out):
    x, named = torch.ones(1, 5, 6, 3), {"target": "horizon-j5", "layout": tdq.Layout("NCHW")}
    guessed = tdq.dump(nn.ReLU(), tmp_path / "guessed", x, target="horizon-j5")
    assert guessed.activations[":input.0"].quantized.data.shape == (1, 6, 32, 4)
    golden = tdq.dump(nn.ReLU(), out, x, **named)
    assert golden.activations[":input.0"].quantized.data.shape == (1, 5, 6, 16)
    board = tdq.prepare(x, target="horizon-j5", format="s8", scale=1, axes="NCHW")
    assert board.data.shape == (1, 5, 6, 16)
