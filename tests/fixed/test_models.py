"""Whole networks, from float to QDQ to integers."""

import numpy as np
import onnx
import pytest
import torch
from float_graphs import layers_of, samples, save_network
from integer_layers import Q, dump_layer, model_of, quantized, run_onnx, run_qlinear
from onnx.helper import make_node
from onnxruntime import quantization

import tdq

X = next(samples(1))


def convert(network, folder, **options):
    calibration = tdq.calibrate(network, None, samples(8))
    return tdq.to_qdq(network, folder / "fixed.onnx", calibration, **options)


def sqnr(network, dump):
    return tdq.measure_error(
        run_onnx(onnx.load(network), {"x": X}), dump.activations["y"].array
    ).sqnr


def test_the_model_is_standard_and_close_to_the_float_one(network, qdq, out):
    model = onnx.load(qdq)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert "BatchNormalization" not in {node.op_type for node in model.graph.node}
    assert sqnr(network, tdq.dump(qdq, out, X)) > 30


@pytest.mark.parametrize("arithmetic", ["double_round", "single_round", "float32"])
def test_every_layer_that_can_runs_in_integers(network, qdq, out, arithmetic):
    dump = tdq.dump(qdq, out, X, arithmetic=arithmetic)
    layers = [entry.record.layer for entry in layers_of(dump).values()]
    assert [layer.op for layer in layers if layer.arithmetic == arithmetic] == [
        "Conv", "Conv", "Add", "Mul", "Concat", "MaxPool", "GlobalAveragePool", "Reshape", "Gemm",
    ]  # fmt: skip
    assert layers_of(dump)["sigmoid"].record.layer.arithmetic == "float"
    assert sqnr(network, dump) > 30
    assert dump.verify() == []


def test_a_dump_holds_all_that_a_layer_needs(qdq, out):
    dump = tdq.dump(qdq, out, X, arithmetic="double_round")
    entry = layers_of(dump)["depthwise"]
    layer = entry.record.layer
    x, sums = (dump.activations[name].array for name in (*layer.inputs, layer.accumulator))
    names = (layer.weight, layer.bias, layer.multiplier, layer.shift)
    weight, bias, multiplier, shift = (dump.weights[name].array for name in names)
    assert (layer.window.kernel, layer.window.padding, layer.window.groups) == ((3, 3), (1,) * 4, 8)
    padded = np.pad(x[0].astype(int), [(0, 0), (1, 1), (1, 1)], constant_values=layer.pad_value)
    windows = np.lib.stride_tricks.sliding_window_view(
        padded - layer.input_zero_points[0], (3, 3), (1, 2)
    )
    expected = np.einsum("chwij,cij->chw", windows, weight[:, 0]) + bias[:, None, None]
    np.testing.assert_array_equal(sums[0], expected)
    output = tdq.requantize(
        sums, multiplier, shift, layer.output_zero_point, axis=1, clamp=layer.clamp
    )
    np.testing.assert_array_equal(entry.array, output)


def test_overrides_by_op_and_by_layer(qdq, out):
    arithmetic = {"*": "double_round", "Gemm": "float64", "depth*": "single_round"}
    layers = layers_of(tdq.dump(qdq, out, X, arithmetic=arithmetic))
    found = [layers[name].record.layer.arithmetic for name in ("dense", "depthwise", "add")]
    assert found == ["float64", "single_round", "double_round"]


@pytest.mark.parametrize(
    ("arithmetic", "message"),
    [
        ("round", "takes double_round"),
        ("float64", "is for Conv, Gemm and MatMul"),
        ({"Conv": "float32"}, "says nothing of add"),
        ({"*": "float32", "Cnov": "float32"}, "Cnov"),
    ],
)
def test_bad_arithmetics(qdq, out, arithmetic, message):
    with pytest.raises(ValueError, match=message):
        tdq.dump(qdq, out, X, arithmetic=arithmetic)


def test_a_float_model_has_no_integer_run(network, out):
    with pytest.raises(ValueError, match="calibrate the model"):
        tdq.dump(network, out, X, arithmetic="float32")


def test_sixteen_bits(network, tmp_path, out):
    dump = tdq.dump(convert(network, tmp_path, bits=16).path, out, X, arithmetic="double_round")
    entry = layers_of(dump)["depthwise"]
    assert (entry.dtype, entry.quantized.zero_point) == (np.int16, 0)
    assert dump.activations[entry.record.layer.accumulator].dtype == np.int64
    assert sqnr(network, dump) > 35


def test_widths_by_layer(network, tmp_path, out):
    fixed = convert(network, tmp_path, bits={"depthwise": 16, "Gemm": None})
    assert fixed.left_in_float["dense"] == "as asked"
    dump = tdq.dump(fixed.path, out, X, arithmetic="double_round")
    layers = layers_of(dump)
    found = [layers[name].dtype.name for name in ("depthwise", "pool", "dense")]
    assert found == ["int16", "int8", "float32"]
    assert sqnr(network, dump) > 30


def test_a_symmetric_model_keeps_its_clamps(network, tmp_path, out):
    dump = tdq.dump(convert(network, tmp_path, symmetric=True).path, out, X, arithmetic="float32")
    entry = layers_of(dump)["depthwise"]
    assert (entry.quantized.zero_point, entry.record.layer.clamp[0], entry.array.min()) == (0, 0, 0)


def test_dead_channels_keep_their_bias(tmp_path, out):
    network = save_network(tmp_path / "m.onnx", gamma=[1e-12, 1e-7, 0, *[1] * 5], beta=[2] * 8)
    fixed = convert(network, tmp_path)
    assert fixed.raised == {"conv": (2, 1)}
    dump = tdq.dump(fixed.path, out, X, arithmetic="double_round")
    first = dump.activations[layers_of(dump)["depthwise"].record.layer.inputs[0]].quantized
    np.testing.assert_allclose(first.dequantize()[0, :3], 2, atol=first.scale)


def test_a_foreign_bias_that_overflows_is_refused(tmp_path):
    x, weight = quantized(np.int8([[1]]), 1e-3), quantized(np.int8([[1]]), 1e-9)
    with pytest.raises(ValueError, match="bias of layer overflows int32 in 1 channels"):
        dump_layer(tmp_path, "double_round", "Gemm", [x], [weight, np.float32([1])], x)


def test_accumulators_saturate_and_say_so(tmp_path):
    x = quantized(np.int8([[127, 127]]), 1)
    parameters = [x.moved(1, 0), quantized(np.int32([2**31 - 9]), 1)]
    with pytest.warns(UserWarning, match="1 accumulators of layer pass int32"):
        dump = dump_layer(tmp_path, "double_round", "Gemm", [x], parameters, x)
    assert (dump.activations["y"].array, dump.activations["y"].record.layer.overflows) == (127, 1)


def test_long_sums_are_exact(tmp_path, rng):
    """float32 holds whole numbers only up to 2^24."""
    x, weight = (quantized(rng.integers(100, 128, (2, 9001), np.int8), 1, -128) for _ in range(2))
    dump = dump_layer(tmp_path, "float32", "Gemm", [x], [weight], x, transB=1)
    expected = (x.array.astype(int) + 128) @ (weight.array.astype(int) + 128).T
    np.testing.assert_array_equal(dump.activations["layer:accumulator"].array, expected)


@pytest.mark.parametrize("kind", [quantization.QuantType.QInt8, quantization.QuantType.QUInt8])
@pytest.mark.parametrize("options", [{}, {"AddQDQPairToWeight": True}, {"DedicatedQDQPair": True}])
def test_models_from_onnx_runtimes_quantizer(network, tmp_path, out, kind, options):
    feeds = ({"x": x} for x in samples(8))
    reader = type(
        "Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)}
    )
    path = tmp_path / "theirs.onnx"
    quantization.quantize_static(
        network, path, reader(), per_channel=True, activation_type=kind, extra_options=options
    )
    dump = tdq.dump(path, out, X, arithmetic="float32")
    assert sqnr(network, dump) > 25
    entry = layers_of(dump)["depthwise"]
    layer = entry.record.layer

    def described(entry):
        meaning = entry.quantized
        return Q(entry.array, meaning.scale, meaning.zero_point.astype(entry.dtype))

    x, weight = described(dump.activations[layer.inputs[0]]), described(dump.weights[layer.weight])
    values = [x, weight, *described(entry)[1:3], dump.weights[layer.bias].array]
    expected = run_qlinear("QLinearConv", values, group=8, pads=[1] * 4)
    np.testing.assert_array_equal(entry.array, np.clip(expected, *layer.clamp))


def test_int16_passes_between_stages_as_it_is(network, tmp_path, out):
    whole = convert(network, tmp_path, bits=16).path
    expected = tdq.dump(whole, tmp_path / "whole", X, arithmetic="double_round")
    cut = layers_of(expected)["pool"].name
    stages = dict(zip("ab", tdq.split_onnx(whole, tmp_path / "stages", [[cut]]), strict=True))
    with tdq.record(stages, out, arithmetic="double_round") as run:
        between = run["a"](X)[cut]
        assert between.data.dtype == np.int16
        run["b"](between)
        found = run["b"](between)["y"]
    np.testing.assert_array_equal(found, expected.activations["y"].array)
    layer = tdq.load(out).activations[f"b/{layers_of(expected)['dense'].name}#1"].record.layer
    assert (layer.accumulator, layer.shift) == ("b/dense:accumulator#1", "b/dense:shift")


def test_integers_enter_a_stage_that_takes_floats(qdq, tmp_path, out):
    expected = tdq.dump(qdq, tmp_path / "floats", X, arithmetic="double_round")
    first = next(entry for entry in expected.activations.values() if entry.dtype == np.int8)
    found = tdq.dump(qdq, out, first.quantized, arithmetic="double_round")
    assert "x" not in found.activations
    np.testing.assert_array_equal(found.activations["y"].array, expected.activations["y"].array)


def test_integers_are_rescaled_for_a_layer_in_float64(tmp_path, out):
    x = quantized(np.int8([[0, 0]]), 0.5)
    dump_layer(tmp_path, "float64", "Gemm", [x], [quantized(np.int8([[1], [2]]), 1)], x)
    given = tdq.quantize(np.float32([[1, 2]]), 16, scale=0.125)
    dump = tdq.dump(tmp_path / "layer.onnx", out, given, arithmetic="float64")
    assert dump.activations["y"].array.tolist() == [[10]]


def test_stress_inputs_leave_token_ids_alone(tmp_path, rng):
    ids, table = np.int64([3, 0, 4]), {"table": rng.standard_normal((5, 4), np.float32)}
    nodes = [make_node("Gather", ["table", "ids"], ["x"]), make_node("Mul", ["x", "x"], ["y"])]
    onnx.save(model_of(nodes, {"ids": ids}, table), path := tmp_path / "m.onnx")
    fixed = tdq.to_qdq(path, tmp_path / "fixed.onnx", tdq.calibrate(path, None, [ids]))
    np.testing.assert_array_equal(tdq.stress_inputs(fixed.path, ids).samples[0]["ids"], ids)


def test_a_calibration_of_something_else_says_what_to_do(network, tmp_path):
    staged = tdq.calibrate({"a": network}, None, [X], forward=lambda run, x: run["a"](x))
    for calibration, stage, message in [
        (staged, None, "give stage= one of a"),
        (staged, "b", "give stage= one of a"),
        (tdq.calibrate(network, None, [X]), "a", "leave out stage="),
        (tdq.calibrate(torch.nn.ReLU(), None, [X]), None, "calibrate the .onnx file"),
        (tdq.calibrate(network, None, [X * np.nan]), None, "x holds masks, infinities or NaNs"),
    ]:
        with pytest.raises(ValueError, match=message):
            tdq.to_qdq(network, tmp_path / "fixed.onnx", calibration, stage=stage)
    with pytest.raises(ValueError, match="give forward="):
        tdq.calibrate({"a": network}, None, [X])


def test_cutting_and_batches(qdq, tmp_path, out):
    batch = tdq.dump_batch(qdq, out, samples(2), arithmetic="double_round")
    layers = layers_of(batch.samples[1])
    given = {layers["pool"].name: layers["pool"].array}
    until = layers["flatten"].name
    part = tdq.dump(qdq, tmp_path / "part", given, arithmetic="double_round", until=until)
    assert list(layers_of(part)) == ["average", "flatten"]
    np.testing.assert_array_equal(part.activations[until].array, layers["flatten"].array)
    assert list(tdq.load(batch.samples[1].path).weights) == list(batch.weights)


def test_stress_inputs_tell_the_roundings_apart_in_every_layer(qdq, tmp_path):
    stress = tdq.stress_inputs(qdq, seed=3)
    dumps = tdq.dump_batch(
        qdq, tmp_path / "stress", stress.samples, arithmetic="double_round"
    ).samples
    assert stress.coverage["pool"].ties is None
    for name in ("depthwise", "dense"):
        ties = lowest = 0
        for dump in dumps:
            entry = layers_of(dump)[name]
            layer = entry.record.layer
            factor = (dump.weights[part].array for part in (layer.multiplier, layer.shift))
            arguments = (
                dump.activations[layer.accumulator].array,
                *factor,
                layer.output_zero_point,
            )
            other = tdq.requantize(*arguments, arithmetic="single_round", axis=1, clamp=layer.clamp)
            ties += np.count_nonzero(other != entry.array)
            lowest += np.count_nonzero(entry.array == layer.clamp[0])
        assert 0 < ties <= stress.coverage[name].ties
        assert 0 < lowest == stress.coverage[name].lowest
    scale = next(e for e in dumps[0].activations.values() if e.dtype == np.int8).quantized.scale
    assert np.mean(stress.samples[0]["x"] / scale % 1 == 0.5) > 0.5
    np.testing.assert_array_equal(
        tdq.stress_inputs(qdq, seed=3).samples[0]["x"], stress.samples[0]["x"]
    )


@pytest.mark.parametrize("method", ["minmax", "mse"])
def test_a_symmetric_calibration_makes_a_symmetric_model(network, tmp_path, out, method):
    calibration = tdq.calibrate(network, None, [X], method=method, symmetric=True)
    fixed = tdq.to_qdq(network, tmp_path / "fixed.onnx", calibration)
    dump = tdq.dump(fixed.path, out, X, arithmetic="double_round")
    assert layers_of(dump)["conv"].quantized.zero_point == 0


@pytest.mark.parametrize("opset", [11, 13])
def test_a_computed_reshape_stays_valid_in_an_old_opset(tmp_path, opset):
    text = f"""<ir_version: 7, opset_import: ["": {opset}]>
        g (float[N, 2, 3] x) => (float[N, 2, 3] y) <int64[2] rows = {{-1, 6}}> {{
            shape = Shape(x)
            flat = Reshape(x, rows)
            soft = Softmax(flat)
            y = Reshape(soft, shape)
        }}"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "m.onnx")
    x = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 2, 3)
    tdq.to_qdq(path, qdq := tmp_path / "q.onnx", tdq.calibrate(path, None, [x]))
    onnx.checker.check_model(qdq, full_check=True)
    found, expected = (run_onnx(onnx.load(model), {"x": x}) for model in (qdq, path))
    assert tdq.measure_error(expected, found).sqnr > 30


def test_quantizers_and_dequantizers_have_their_zero_points(tmp_path, out):
    text = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[2] x) => (float[2] y) <float s = {0.5}, uint8 z = {17}> {
        q = QuantizeLinear(x, s, z)
        real = DequantizeLinear(q, s, z)
        positive = Relu(real)
        again = QuantizeLinear(positive, s, z)
        y = DequantizeLinear(again, s, z)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    found = tdq.dump(tmp_path / "m.onnx", out, np.float32([1, 2]), arithmetic="float32").activations
    quantizer, dequantizer = (found[name].record.layer for name in "qy")
    assert (quantizer.output_zero_point, quantizer.clamp) == (17, (0, 255))
    assert (dequantizer.input_zero_points[0], dequantizer.output_zero_point) == (17, 0)


def test_external_data_may_be_a_link_and_is_never_replaced(network, qdq, tmp_path):
    path, data, blob = (tmp_path / name for name in ("m.onnx", "m.data", "blob"))
    onnx.save(
        onnx.load(network), path, save_as_external_data=True, location="m.data", size_threshold=200
    )
    data.symlink_to(data.rename(blob))
    ranges = tdq.calibrate(path, None, samples(8))
    converted = onnx.load(tdq.to_qdq(path, tmp_path / "q.onnx", ranges).path)
    assert converted.graph.initializer == onnx.load(qdq).graph.initializer
    before = blob.read_bytes()
    for out in (data, data.with_suffix("")):  # the second would keep its weights there
        with pytest.raises(ValueError, match="that is read"):
            tdq.to_qdq(path, out, ranges, overwrite=True)
    with pytest.raises(FileExistsError, match="is no calibration"):
        tdq.calibrate(path, data, samples(1), overwrite=True)
    assert data.read_bytes() == before
    blob.write_bytes(before[:100])
    with pytest.raises(ValueError, match=r"m\.data is cut short"):
        tdq.to_qdq(path, tmp_path / "cut.onnx", ranges)
