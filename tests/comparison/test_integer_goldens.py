import numpy as np
import onnx
import pytest
import torch
from firmware import Board
from float_graphs import layers_of, samples
from integer_layers import model_of
from onnx.helper import make_node

import tdq

X = next(samples(1))


@pytest.fixture
def golden(qdq, out):
    return tdq.dump(qdq, out, X, arithmetic="double_round")


def board_with(qdq, golden, folder, faults):
    """Plain files of a board whose layers' outputs go through `faults`, by the layer's name."""
    folder.mkdir()
    dumps = [golden]
    for name, fault in faults.items():
        entry = layers_of(dumps[-1])[name]
        given = {"x": X, entry.name: fault(entry, dumps[-1])}
        dumps.append(tdq.dump(qdq, folder.with_name(name), given, arithmetic="double_round"))
    for dump in dumps:
        for entry in dump.activations.values():
            if not entry.name.endswith(":accumulator"):
                entry.array.tofile(folder / golden.activations[entry.name].path.name)
    return folder


def depthwise(entry, dump, pad_value=None, has_bias=True, zero_point=None, channel=slice(None)):
    layer = entry.record.layer
    x = dump.activations[layer.inputs[0]].array[0].astype(np.int32)
    names = (layer.weight, layer.bias, layer.multiplier, layer.shift)
    weight, bias, multiplier, shift = (dump.weights[name].array for name in names)
    fill = layer.pad_value if pad_value is None else pad_value
    x = np.pad(x, [(0, 0), (1, 1), (1, 1)], constant_values=fill)
    x -= layer.input_zero_points[0] if zero_point is None else zero_point
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    sums = np.einsum("chwij,cij->chw", windows, weight[:, 0]) + has_bias * bias[:, None, None]
    factor = (np.broadcast_to(part[channel], 8) for part in (multiplier, shift))
    return tdq.requantize(sums, *factor, layer.output_zero_point, axis=0, clamp=layer.clamp)[None]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"pad_value": 0}, "padding"),
        ({"has_bias": False}, "bias"),
        ({"zero_point": 0, "pad_value": 0}, "zero_point"),
        ({"channel": 0}, "scale"),
    ],
)
def test_faults_of_a_kernel_are_named(qdq, golden, tmp_path, fault, cause):
    faults = {"depthwise": lambda entry, dump: depthwise(entry, dump, **fault)}
    result = tdq.compare(golden, board_with(qdq, golden, tmp_path / "board", faults))
    assert (result.first_failure.name, result.first_failure.cause) == (
        layers_of(golden)["depthwise"].name,
        cause,
    )
    assert [failure.status for failure in result.failures].count("FAIL") == 1


def test_a_second_fault_is_told_from_the_inherited_one(qdq, golden, tmp_path):
    def one_channel(entry, dump):
        return entry.array * np.int8([0, *[1] * 15])[:, None, None]

    faults = {"depthwise": lambda entry, dump: depthwise(entry, dump, 0), "pool": one_channel}
    result = tdq.compare(golden, board_with(qdq, golden, tmp_path / "board", faults))
    by_name, layers = {failure.name: failure for failure in result.failures}, layers_of(golden)
    add, pool = (by_name[layers[name].name] for name in ("add", "pool"))
    assert (add.status, add.own_error.mismatches) == ("inherited", 0)
    assert (pool.status, pool.cause) == ("FAIL", "channel")
    assert "a fault of its own" in pool.evidence


@pytest.mark.parametrize("arithmetic", ["single_round", "float32"])
def test_the_boards_arithmetic_is_named(qdq, golden, tmp_path, arithmetic):
    result = tdq.compare(golden, tdq.dump(qdq, tmp_path / "board", X, arithmetic=arithmetic))
    own = [failure for failure in result.failures if failure.status == "FAIL"]
    assert len(own) > 1
    assert {failure.cause for failure in own} == {"rounding"}
    assert all(arithmetic in failure.evidence for failure in own)


def test_another_rounding_of_the_input_is_named(golden, tmp_path):
    (tmp_path / "board").mkdir()
    entry = layers_of(golden)["x_QuantizeLinear"]
    steps = np.trunc(X / entry.quantized.scale) + entry.quantized.zero_point
    np.clip(steps, -128, 127).astype(np.int8).tofile(tmp_path / "board" / entry.path.name)
    first = tdq.compare(golden, tmp_path / "board").first_failure
    assert (first.cause, first.evidence.split()[:2]) == ("rounding", ["Rounding", "trunc"])


@pytest.mark.parametrize("swapped", [False, True])
def test_float_against_fixed(network, golden, tmp_path, swapped):
    floats = tdq.dump(network, tmp_path / "float", X)
    result = tdq.compare(*[floats, golden][:: -1 if swapped else 1])
    assert result.ok
    entry = layers_of(golden)["pool"]
    (pool,) = (found for found in result.results if entry.name in (found.name, found.actual))
    reals, meaning = floats.activations["pooled"].array, entry.quantized
    alone = tdq.quantize(reals, symmetric=False, scale=meaning.scale, zero_point=meaning.zero_point)
    assert pool.own_error == tdq.measure_error(reals, alone)
    assert pool.error.sqnr == tdq.measure_error(reals, meaning).sqnr < pool.own_error.sqnr


def test_the_layer_with_a_bad_range_is_named(network, tmp_path):
    calibration = tdq.calibrate(network, None, samples(8))
    calibration.ranges["sum"] = type(calibration.ranges["sum"])(0, 0.5)
    fixed = tdq.to_qdq(network, tmp_path / "fixed.onnx", calibration)
    integers = tdq.dump(fixed.path, tmp_path / "fixed", X, arithmetic="double_round")
    first = tdq.compare(tdq.dump(network, tmp_path / "float", X), integers).first_failure
    assert (first.name, first.cause) == ("sum", "quantization")


def test_float_against_fixed_needs_the_same_input(network, golden, tmp_path):
    result = tdq.compare(tdq.dump(network, tmp_path / "float", X * np.float32(1.001)), golden)
    assert result.problems == ["The two dumps were made from different inputs."]


def test_float_against_fixed_needs_the_outputs(network, qdq, tmp_path):
    floats = tdq.dump(network, tmp_path / "float", X)
    fixed = tdq.dump(qdq, tmp_path / "fixed", X, arithmetic="double_round", include="Conv")
    assert "outputs are missing: y" in tdq.compare(floats, fixed).problems[0]
    partly = tdq.compare(floats, fixed, partial=True)
    assert (partly.ok, partly.missing[-1]) == (True, "y")


def test_float_against_fixed_in_stages(network, tmp_path):
    def forward(run, x):
        run["b"](run["a"](x))

    floats = dict(
        zip("ab", tdq.split_onnx(network, tmp_path / "stages", [["pooled"]]), strict=True)
    )
    ranges = tdq.calibrate(floats, None, samples(4), forward=forward)
    fixed = {
        name: tdq.to_qdq(path, tmp_path / f"{name}.onnx", ranges, stage=name).path
        for name, path in floats.items()
    }
    with tdq.record(floats, tmp_path / "float") as run:
        forward(run, X)
    with tdq.record(fixed, tmp_path / "fixed", arithmetic="double_round") as run:
        forward(run, X)
    result = tdq.compare(tmp_path / "float", tmp_path / "fixed")
    assert (result.ok, result.results[-1].name) == (True, "b/y")


def test_a_quantized_model_that_cannot_be_judged_by_layer_says_so(network, qdq, tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Conv2d(3, 4, 3).eval()
    export = tdq.to_onnx(model, tmp_path / "conv.onnx", X).path
    fixed = tdq.to_qdq(export, tmp_path / "fixed.onnx", tdq.calibrate(export, None, [X])).path
    floats = tdq.dump(model, tmp_path / "torch", X)
    integers = tdq.dump(fixed, tmp_path / "fixed", X, arithmetic="double_round")
    as_it_stands = tdq.dump(network, tmp_path / "float", X), tdq.dump(qdq, tmp_path / "qdq", X)
    for sides in ((floats, integers), (integers, floats), as_it_stands):
        first = tdq.compare(*sides).first_failure
        assert first.cause == "quantization"
        assert "dump the float ONNX model" in first.evidence
    other_input = tdq.dump(model, tmp_path / "other", X * 2)
    assert tdq.compare(other_input, integers).first_failure.cause == "scale"


def float_against_fixed(folder, nodes, x, **options):
    onnx.save(model_of(nodes, {"x": x}, {}, opset=17), path := folder / "float.onnx")
    fixed = tdq.to_qdq(path, folder / "fixed.onnx", tdq.calibrate(path, None, [x])).path
    integers = tdq.dump(fixed, folder / "fixed", x, arithmetic="double_round")
    return tdq.compare(tdq.dump(path, folder / "float", x), integers, **options)


def test_an_output_that_quantizing_made_infinite_fails(tmp_path):
    nodes = [make_node("Add", ["x", "x"], ["s"]), make_node("Log", ["s"], ["y"])]
    first = float_against_fixed(tmp_path, nodes, np.float32([0.001, 3, 5, 7])).first_failure
    assert (first.name, first.evidence[:28]) == ("y", "1 values are NaN or infinite")


def test_the_scores_behind_a_class_are_held_to_the_accumulated_error(tmp_path):
    nodes = [
        make_node("Add", ["x", "x"], ["s"]),
        make_node("Cos", ["s"], ["scores"]),
        make_node("ArgMax", ["scores"], ["y"]),
    ]
    x = np.random.default_rng(0).uniform(0, 1000, 50).astype(np.float32)
    assert [result.name for result in float_against_fixed(tmp_path, nodes, x).failures] == [
        "scores"
    ]


def test_an_integer_golden_of_the_outputs_alone_is_no_float_model(qdq, tmp_path, out):
    options = {"target": "horizon-j5", "dump_intermediate": 0, "arithmetic": "double_round"}
    golden = tdq.dump(qdq, out, X, **options)
    for gain in (1, 1.02):
        file = tmp_path / "model_infer_output_0.bin"
        (golden.activations["y"].array * np.float32(gain)).tofile(file)
        board = tdq.import_board(file, tmp_path / str(gain), target="horizon-j5", golden=golden)
        assert tdq.compare(golden, board).ok == (gain == 1)


def test_a_serial_log_names_another_rounding(qdq, golden, tmp_path):
    other = tdq.dump(qdq, tmp_path / "other", X, arithmetic="single_round")
    name = tdq.compare(golden, other).first_failure.name
    tdq.export_dump(golden, tmp_path / "firmware")
    board = Board(tmp_path / "firmware")
    assert not board.check(name, other.activations[name].array)
    (tmp_path / "uart.log").write_bytes(b"\n".join(board.lines))
    found = tdq.compare(golden, tmp_path / "uart.log").first_failure
    assert (found.cause, "single_round" in found.evidence) == ("rounding", True)
