import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, checker, helper, numpy_helper, save

import tdq

# One int32 output of (1, 2, 3, 5), its last axis padded to 8, as each generation prints it.
SCALES = np.float32([0.5, 0.25, 0.125, 2, 1])
J5 = """\
[DNN] Runtime version = 1.0
[model name]: net

input[0]:
name: data
input source: HB_DNN_INPUT_FROM_PYRAMID
valid shape: (1,3,4,20,)
aligned shape: (1,3,4,32,)
aligned byte size: 192
tensor type: HB_DNN_IMG_TYPE_NV12
tensor layout: HB_DNN_LAYOUT_NCHW
quanti type: NONE
stride: (0,0,0,0,)

output[0]:
name: head/out
valid shape: (1,2,3,5,)
aligned shape: (1,2,3,8,)
aligned byte size: 192
tensor type: HB_DNN_TENSOR_TYPE_S32
tensor layout: HB_DNN_LAYOUT_NHWC
quanti type: SCALE
stride: (192,96,32,4,)
scale data: 0.5,0.25,0.125,2,1,
quantizeAxis: 3
"""
X3 = """\
output[0]:
valid shape: (1,2,3,5,)
aligned shape: (1,2,3,8,)
tensor type: HB_DNN_TENSOR_TYPE_S32
tensor layout: HB_DNN_LAYOUT_NHWC
quanti type: SHIFT
shift data: 1,2,3,-1,0,
"""
J6 = """\
[model name]: net
input[0]:
name: data_y
valid shape: (1,4,20,1)
aligned byte size: -1
tensor type: HB_DNN_TENSOR_TYPE_U8
quanti type: NONE
stride: (-1,-1,1,1)

output[0]:
name: head/out
valid shape: (1,2,3,5)
aligned byte size: 256
tensor type: HB_DNN_TENSOR_TYPE_S32
quanti type: SCALE
stride: (192,96,32,4)
scale data: (0.5,0.25,0.125,2,1)
zero_point data: (0)
quantizeAxis: 3
"""
ALIGNED = np.arange(-20, 28, dtype=np.int32).reshape(1, 2, 3, 8)
VALID = ALIGNED[..., :5]
OUTPUT = "model_infer_output_0.bin"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(info, files, **options):
    Path("board").mkdir(exist_ok=True)
    Path("board/info.txt").write_bytes(info.encode())
    for name, values in files.items():
        values.tofile(f"board/{name}", "\n" if name.endswith(".txt") else "")
    return tdq.import_board("board", "dump", model_info="board/info.txt", **options)


@pytest.mark.parametrize(
    ("info", "name", "files"),
    [
        (J5, "head/out", {OUTPUT: ALIGNED}),
        (J5, "head/out", {OUTPUT: VALID}),
        (J5, "head/out", {"model_infer_output_0.txt": ALIGNED}),
        (J5, "head/out", {"layer-0-bpu-Res-Net_subgraph_0-output-0-head_out.txt": VALID}),
        ("\ufeff" + J5.replace("\n", " \r\n  "), "head/out", {OUTPUT: ALIGNED}),
        (J5 + "2027-01-09\n", "head/out", {OUTPUT: ALIGNED}),
        (X3, "output_0", {OUTPUT: ALIGNED}),
        (J6, "head/out", {"model_infer_output_0_head_out.bin": np.resize(ALIGNED, 64)}),
        (J6, "head/out", {OUTPUT: ALIGNED, "model_infer_output_0.txt": VALID * SCALES}),
    ],
)
def test_each_dialect_and_kind_of_file(info, name, files):
    dump = imported(info, files)
    entry = dump.activations[name]
    np.testing.assert_array_equal(entry.array, VALID, strict=True)
    np.testing.assert_array_equal(entry.quantized.dequantize(), VALID * SCALES)
    assert dump.verify() == []
    assert not any(name.endswith((".bin", ".txt")) for name in dump.not_captured)


def test_text_that_the_board_dequantized():
    entry = imported(J5, {"model_infer_output_0.txt": VALID * SCALES}).activations["head/out"]
    np.testing.assert_array_equal(entry.array, (VALID * SCALES).astype(np.float32), strict=True)


@pytest.mark.parametrize(("line_axis", "width"), [(None, 1), (4, 1), (3, 5), (2, 15), (0, 30)])
def test_dequantized_text(line_axis, width):
    info = J6.replace("data: (0)", "data: (3)")
    text = True if line_axis is None else tdq.TextFormat(9, line_axis)
    imported(info, {OUTPUT: ALIGNED}, dequantize=text)
    lines = Path("dump/activations/model_infer_output_0.txt").read_text().splitlines()
    rows = ((VALID - 3) * SCALES).reshape(-1, width)
    assert [line.split() for line in lines] == [[f"{x:.9f}" for x in row] for row in rows]


def test_outer_axes_may_be_padded_at_any_rank():
    info = J6.replace("(1,2,3,5)", "(2,2,5)").replace("(192,96,32,4)", "(96,32,4)")
    entry = imported(info.replace("Axis: 3", "Axis: -1"), {OUTPUT: ALIGNED}, dequantize=True)
    np.testing.assert_array_equal(entry.activations["head/out"].array, VALID[0, :, :2] * SCALES)


@pytest.mark.parametrize("is_split", [False, True])
def test_nv12_inputs(is_split):
    frame = np.arange(192, dtype=np.uint8).reshape(6, 32)
    stem = "layer-0-bpu-net_subgraph_0-input-0-data_"
    planes = {f"{stem}y0.data.bin": frame[:4], f"{stem}uv0.data.bin": frame[4:]}
    dump = imported(J5, planes if is_split else {"model_infer_input_0.bin": frame})
    chroma = [frame[4:, at:20:2].repeat(2, 0).repeat(2, 1) for at in (0, 1)]
    np.testing.assert_array_equal(dump.activations["data"].array[0], [frame[:4, :20], *chroma])
    assert list(dump.not_captured) == ["head/out"]


def test_planes_with_strides_that_are_set_at_run_time():
    plane = np.arange(128, dtype=np.uint8).reshape(1, 4, 32, 1)
    dump = imported(J6, {"model_infer_input_0_data_y.bin": plane})
    np.testing.assert_array_equal(dump.activations["data_y"].array, plane[:, :, :20])


@pytest.mark.parametrize(
    ("info", "files", "message"),
    [
        (
            J5,
            {OUTPUT: np.resize(ALIGNED, 96)},
            "384 bytes.*192, or 120.*C padded to a multiple of 16",
        ),
        (J5, {OUTPUT: ALIGNED.ravel()[:7]}, "28 bytes.*cut short"),
        (J5, {"model_infer_output_1.bin": ALIGNED}, r"no output\[1\]"),
        (J5, {"model_infer_output_0_data.bin": ALIGNED}, "contradicts model_info"),
        (J5, {OUTPUT: ALIGNED, "model_infer_output_0_x.bin": VALID}, "the same tensor"),
        (J5, {"other.bin": ALIGNED}, "nothing to import"),
        (J5.replace("S32", "S8"), {"model_infer_output_0.txt": VALID * 99}, "no int8"),
        (J5 + J5.replace(": net", ": other"), {}, "net, other: pick one"),
        (J5.replace("2,1,\n", "...\n"), {}, r"output\[0\]: scale data must be numbers.*'\.\.\.'"),
        (J5.replace("2,1,\n", "\n"), {}, "3 scales, but axis 3"),
        (J5.replace("S32", "S4"), {}, "tensor type is 'S4'"),
        (J5.replace("96,32,4", "96,16,4"), {OUTPUT: ALIGNED}, "contradicts itself"),
        (J5[: J5.index("quanti type: SCALE")], {}, "cut short"),
        ("core[0] open!", {}, r"no input\[0\]"),
    ],
)
def test_refusals(info, files, message):
    with pytest.raises(ValueError, match=message):
        imported(info, files)
    assert not Path("dump").exists()


def test_one_of_several_models():
    info = J5.replace("head/out", "first").replace(": net", ": other") + J5
    assert list(imported(info, {OUTPUT: VALID}, model_name="net").activations) == ["head/out"]


def write_model(path, nodes, inputs, outputs, **constants):
    graph = helper.make_graph(
        [helper.make_node(op, reads.split(), [made], **more) for op, reads, made, more in nodes],
        "g",
        *([helper.make_tensor_value_info(*value)] for value in (inputs, outputs)),
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9), path)


@pytest.fixture
def x():
    """The input of m.onnx, which ends as a compiled classifier does."""
    rng = np.random.default_rng(0)
    nodes = [
        ("QuantizeLinear", "data s z", "q", {}),
        ("ConvInteger", "q w", "acc", {}),
        ("DequantizeLinear", "acc scales", "logits", {"axis": 1}),
        ("Softmax", "logits", "soft", {"axis": 1}),
        ("Reshape", "soft flat", "prob", {}),
    ]
    write_model(
        "m.onnx",
        nodes,
        ("data", TensorProto.FLOAT, [1, 3, 4, 20]),
        ("prob", TensorProto.FLOAT, [1, 30]),
        s=np.float32(0.02),
        z=np.int8(0),
        w=rng.integers(-127, 128, (5, 3, 3, 18), np.int8),
        scales=rng.uniform(1e-5, 5e-5, 5).astype(np.float32),
        flat=np.int64([1, 30]),
    )
    return rng.uniform(-2, 2, (1, 3, 4, 20)).astype(np.float32)


def info_of(scales):
    info = J5.replace("head/out", "acc")
    return info.replace("0.5,0.25,0.125,2,1", ",".join(f"{scale:.6g}" for scale in scales))


def test_dequantizing_on_the_host_gives_the_text_of_the_node(x):
    tdq.strip_onnx("m.onnx", "kept.onnx", ["Softmax", "Reshape"])
    logits = onnxruntime.InferenceSession("kept.onnx").run(None, {"data": x})[0]
    stripped = tdq.strip_onnx("m.onnx", "bare.onnx", ["softmax", "Reshape", "DequantizeLinear"])
    assert stripped.outputs == ("acc",)
    checker.check_model("bare.onnx", full_check=True)
    acc = tdq.dump("bare.onnx", "golden", x).activations["acc"]
    np.testing.assert_array_equal(acc.quantized.dequantize(), logits, strict=True)
    files = {
        OUTPUT: np.pad(acc.array.transpose(0, 2, 3, 1), [(0, 0)] * 3 + [(0, 3)]),
        "layer-1-Dequantize-d-input-0-acc.bin": acc.array,
        "layer-1-Dequantize-d-input-1-acc_x_scale.bin": acc.quantized.scale,
    }
    board = imported(info_of(acc.quantized.scale), files, golden="golden", dequantize=True)
    text = board.activations["acc"].path_of("text").read_text()
    assert text == "".join(f"{value:.9f}\n" for value in logits.flat)


def test_printed_scales_pass_a_comparison_with_the_exact_ones(x):
    golden = tdq.dump("m.onnx", "golden", x, until="acc")
    acc = golden.activations["acc"]
    files = {OUTPUT: acc.array.transpose(0, 2, 3, 1)}
    assert tdq.compare(golden, imported(info_of(acc.quantized.scale), files, golden=golden)).ok
    board = imported(info_of(acc.quantized.scale * 1.001), files, golden=golden, overwrite=True)
    assert tdq.compare(golden, board).first_failure.cause == "scale"


def test_a_stripped_input_keeps_its_scale(x):
    tdq.strip_onnx("m.onnx", "a.onnx", "Quantize")
    tdq.strip_onnx("a.onnx", "b.onnx", "Reshape")
    integers = np.rint(x / np.float32(0.02)).astype(np.int8)
    whole, part = tdq.dump("m.onnx", "whole", x), tdq.dump("b.onnx", "part", integers)
    assert part.activations["q"].quantized.scale == np.float32(0.02)
    assert part.activations["soft"].record.hash == whole.activations["soft"].record.hash


def test_only_the_ends_are_stripped(x):
    with pytest.raises(ValueError, match="no Dequantize to remove: it ends in Reshape"):
        tdq.strip_onnx("m.onnx", "a.onnx")
    with pytest.raises(ValueError, match="one of Quantize"):
        tdq.strip_onnx("m.onnx", "a.onnx", "Conv")
    with pytest.warns(UserWarning, match="no Cast"):
        tdq.strip_onnx("m.onnx", "a.onnx", ["Cast", "Reshape"])
    with pytest.raises(FileExistsError):
        tdq.strip_onnx("m.onnx", "a.onnx", "Reshape")


def test_an_identity_goes_with_the_node_before_it():
    nodes = [("Relu", "x", "a", {}), ("Softmax", "a", "b", {}), ("Identity", "b", "y", {})]
    write_model("m.onnx", nodes, ("x", TensorProto.FLOAT, [2]), ("y", TensorProto.FLOAT, [2]))
    assert tdq.strip_onnx("m.onnx", "a.onnx", "Softmax")[2:] == (("a",), ("Softmax",))


def test_a_softmax_of_a_qdq_model_goes_with_its_quantize():
    nodes = [("Relu", "x", "a", {}), ("Softmax", "a_dq", "b", {})]
    for name, scale in (("a", "s"), ("b", "t")):
        nodes += [
            ("QuantizeLinear", f"{name} {scale}", f"{name}_q", {}),
            ("DequantizeLinear", f"{name}_q {scale}", f"{name}_dq", {}),
        ]
    ends = (("x", TensorProto.FLOAT, [2]), ("b_dq", TensorProto.FLOAT, [2]))
    write_model("m.onnx", nodes, *ends, s=np.float32(0.5), t=np.float32(0.25))
    assert tdq.strip_onnx("m.onnx", "a.onnx").outputs == ("b_q",)
    assert tdq.strip_onnx("m.onnx", "b.onnx", ["Dequantize", "Softmax"]).outputs == ("a_q",)


def test_layers_take_their_shapes_from_a_golden(x):
    golden = tdq.dump("m.onnx", "golden", x)
    values = {name: entry.array for name, entry in golden.activations.items()}
    info = X3.replace("(1,2,3,5,)", "(1,30)").replace("(1,2,3,8,)", "(1,30)").replace("S32", "F32")
    files = {
        "model_infer_input_0.bin": np.zeros(192, np.uint8),
        "layer-0-bpu-sub-graph-output-0-acc.bin": np.pad(values["acc"], [(0, 0)] * 3 + [(0, 1)]),
        "layer-0-bpu-sub-graph-output-1-acc_nhwc.bin": values["acc"],
        "layer-2-Softmax-prob-input-0-logits.txt": values["logits"],
        "layer-2-Softmax-prob-output-0-soft.bin": values["soft"] * 2,
        OUTPUT: values["prob"] * 2,
    }
    info = J5[: J5.index("output[0]")] + info.replace(":\n", ":\nname: prob\n", 1)
    assert list(imported(info, files).activations) == ["data", "prob"]
    board = imported(info, files, golden=golden, overwrite=True)
    assert list(board.activations) == ["data", "acc", "logits", "soft", "prob"]
    assert list(board.not_captured) == ["layer-0-bpu-sub-graph-output-1-acc_nhwc.bin"]
    comparison = tdq.compare(golden, board)
    assert [result.name for result in comparison.failures] == ["soft", "prob"]
    assert comparison.problems == []


@pytest.mark.parametrize("level", [1, 3])
def test_a_board_that_wrote_the_goldens_integers(level):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.ReLU())
    golden = tdq.dump(
        model, "golden", torch.randn(1, 3, 5, 9), target="horizon-j5", dump_intermediate=level
    )
    Path("board").mkdir()
    for entry in golden.activations.values():
        Path("board", entry.path.name).write_bytes(entry.quantized_path.read_bytes())
    board = tdq.import_board("board", "dump", target="horizon-j5", golden=golden)
    assert set(board.activations) == set(golden.activations)
    assert tdq.compare(golden, board).ok


def test_a_raw_file_of_an_earlier_run_does_not_hide_the_text_of_this_one():
    text = "model_infer_output_0.txt"
    for newer in (VALID + 1, (VALID + 1) * SCALES):
        with pytest.raises(ValueError, match="different values: keep one run's"):
            imported(J5, {OUTPUT: ALIGNED, text: newer})
    assert imported(J5, {OUTPUT: ALIGNED, text: np.round(VALID * SCALES, 1)}).verify() == []


@pytest.mark.parametrize("padding", ["zeros", "garbage", "int32"])
def test_int32_sums_are_not_taken_for_the_goldens_int8_of_the_same_size(padding):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 40, 3), torch.nn.ReLU())
    golden = tdq.dump(model, "golden", torch.randn(1, 3, 3, 3), target="horizon-j5")
    entry = golden.activations["0:output"]
    integers, rows = entry.quantized.integers(), entry.quantized.data.copy()
    if padding == "garbage":
        rows[..., 1:] = np.random.default_rng(0).integers(-128, 128, (40, 1, 15))
    if padding == "int32":  # whose low bytes are the golden's
        rows.view(np.int32)[..., :1] = integers.astype(np.int32) + 512
    Path("board").mkdir()
    rows.tofile(f"board/{entry.path.name}")
    golden.activations[":input.0"].quantized.data.tofile("board/model_infer_input_0.bin")
    board = tdq.import_board("board", "dump", target="horizon-j5", golden=golden)
    if padding == "int32":
        assert "seems to hold int32" in board.not_captured[entry.path.name]
    else:
        np.testing.assert_array_equal(board.activations["0:output"].array, integers, strict=True)


CUBE = """output[0]:
name: y
valid shape: (1,4,4,4)
tensor type: HB_DNN_TENSOR_TYPE_F32
tensor layout: HB_DNN_LAYOUT_NHWC
quanti type: NONE
"""


@pytest.mark.parametrize("target", [None, "horizon-j5"])
@pytest.mark.parametrize("last", ["Identity", "Transpose"])
def test_an_nhwc_output_whose_sides_equal_its_channels(last, target):
    rng = np.random.default_rng(0)
    order = {"perm": [0, 2, 3, 1]} if last == "Transpose" else {}
    nodes = [("Conv", "x w", "c", {}), (last, "c", "t", order), ("Abs", "t", "y", {})]
    ends = ("x", TensorProto.FLOAT, [1, 3, 4, 4]), ("y", TensorProto.FLOAT, [1, 4, 4, 4])
    write_model("m.onnx", nodes, *ends, w=rng.standard_normal((4, 3, 1, 1), np.float32))
    golden = tdq.dump("m.onnx", "golden", rng.standard_normal((1, 3, 4, 4)), target=target)
    nchw = np.abs(golden.activations["c"].array)
    for told in (golden, None):
        board = imported(CUBE, {OUTPUT: nchw.transpose(0, 2, 3, 1)}, golden=told, overwrite=True)
        assert tdq.compare(golden, board).ok
        board = imported(CUBE, {OUTPUT: nchw}, golden=told, overwrite=True)
        assert tdq.compare(golden, board).first_failure.cause == "layout"


def test_the_scales_of_such_an_output_follow_its_channels():
    golden = tdq.dump(torch.nn.Conv2d(3, 4, 1), "golden", torch.ones(1, 3, 4, 4))
    info = CUBE.replace("F32", "S32").replace("NONE", "SHIFT\nshift data: 0,1,2,3")
    files = {OUTPUT: np.full(64, 8, np.int32)}
    board = imported(info.replace(": y", ": :output"), files, golden=golden)
    assert board.activations[":output"].quantized.dequantize()[0, :, 0, 0].tolist() == [8, 4, 2, 1]


def test_dequantized_outputs_must_stand_for_an_integer_goldens_very_values(x):
    golden = tdq.dump("m.onnx", "golden", x, until="acc")
    acc = golden.activations["acc"]
    info, sums = info_of(acc.quantized.scale), acc.array.transpose(0, 2, 3, 1).copy()
    options = {"golden": golden, "dequantize": True, "overwrite": True}
    assert tdq.compare(golden, imported(info, {OUTPUT: sums}, **options)).ok
    sums.flat[np.abs(sums).argmin()] += 1
    board = imported(info, {OUTPUT: sums}, **options)
    assert tdq.compare(golden, board).first_failure.error.mismatches == 1
    assert tdq.compare(golden, board, lsb=1).ok
    assert tdq.compare(golden, board, sqnr=20).ok


def test_an_output_that_was_imported_without_its_golden_says_so(x):
    golden = tdq.dump("m.onnx", "golden", x, until="acc")
    acc = golden.activations["acc"]
    board = imported(info_of(acc.quantized.scale), {OUTPUT: acc.array.transpose(0, 2, 3, 1)})
    assert "prints: import it with --golden" in tdq.compare(golden, board).first_failure.evidence


def test_scales_by_channel_are_turned_when_compared():
    real = np.arange(64, dtype=np.float32).reshape(1, 4, 4, 4)
    golden = tdq.dump(torch.nn.Identity(), "golden", real)
    info = CUBE.replace("F32", "S32").replace("NONE", "SHIFT\nshift data: 0,1,2,3")
    sums = (real.transpose(0, 2, 3, 1) * [1, 2, 4, 8]).astype(np.int32, order="C")
    board = imported(info.replace(": y", ": :output"), {OUTPUT: sums})
    assert tdq.compare(golden, board, sqnr=100).ok


def test_a_wrapped_line_of_scales_is_refused():
    with pytest.raises(ValueError, match=r"info\.txt: line 25 holds only numbers"):
        imported(J5.replace("0.5,", "0.5,\n"), {OUTPUT: ALIGNED})


def test_an_unwritten_tail_is_found_in_the_order_of_the_board():
    x = np.random.default_rng(0).integers(1, 99, (1, 4, 6, 5), np.int32)
    golden = tdq.dump(torch.nn.ReLU(), "golden", np.float32(x / 8))
    info = re.sub(r"\(.*\)", "(1,6,5,4,)", X3).replace("1,2,3,-1,0", "3")
    info += "name: :output\n"
    board = np.moveaxis(x, 1, -1).copy()
    board.reshape(-1)[50:] = 0
    found = tdq.compare(golden, imported(info, {OUTPUT: board}, golden=golden)).first_failure
    assert found.cause == "truncated"
    assert "The first 50 of 120 values match" in found.evidence
