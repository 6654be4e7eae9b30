"""The oracle is protobuf, parsing the whole file."""

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

import tdq
from tdq.graphs.parsing import parse_in_place

COUNT = 1 << 14


def model_with(*weights):
    nodes = [helper.make_node("Identity", [w.name], [f"y{i}"]) for i, w in enumerate(weights)]
    outputs = [onnx.ValueInfoProto(name=node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "g", [], outputs, weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def weight(name, dtype, count=COUNT):
    values = np.random.default_rng(len(name)).integers(0, 100, (count // 4, 4)).astype(dtype)
    return numpy_helper.from_array(values, name)


def put_together(data):
    model, views = parse_in_place(memoryview(data))
    for index, view in views.items():
        assert np.shares_memory(view, np.frombuffer(data, np.uint8))
        model.graph.initializer[index].raw_data = view.tobytes()
    return model, list(views)


def outcome(parse, data):
    try:
        return parse(data).SerializeToString(deterministic=True)
    except DecodeError:
        return None


def test_only_large_plain_weights_stay_in_place():
    short = weight("short", np.float32)
    short.raw_data = short.raw_data[:-4]
    listed = helper.make_tensor("listed", onnx.TensorProto.FLOAT, [COUNT], np.ones(COUNT))
    kinds = (np.float32, np.float16, np.int8, np.int64)
    model = model_with(
        weight("small", np.float32, COUNT - 4),
        *(weight(np.dtype(kind).name, kind) for kind in kinds),
        short,
        listed,
    )
    assert put_together(model.SerializeToString()) == (model, [1, 2, 3])


def test_two_files_in_a_row_merge():
    data = b"".join(model_with(weight(name, np.int8)).SerializeToString() for name in ("a", "bb"))
    assert put_together(data) == (onnx.ModelProto.FromString(data), [0, 1])


def test_damage_is_judged_as_protobuf_judges_it():
    tensors = [weight(name, np.int8) for name in ("a", "bb")]
    whole = model_with(*tensors).SerializeToString()
    is_structure = np.ones(len(whole), bool)
    for tensor in tensors:
        is_structure[whole.index(tensor.raw_data) :][:COUNT] = False
    outcomes = set()
    for place in np.flatnonzero(is_structure):
        changed = (whole[:place] + bytes([byte]) + whole[place + 1 :] for byte in range(0, 256, 7))
        for data in (whole[:place], *changed):
            expected = outcome(onnx.ModelProto.FromString, data)
            assert outcome(lambda data: put_together(data)[0], data) == expected, place
            outcomes.add(expected is None)
    assert outcomes == {False, True}


@pytest.mark.parametrize("name", ["w", "ww", "www", "wwww"])
def test_weights_at_any_offset_are_dumped_and_run(tmp_path, name):
    tensor = weight(name, np.float32)
    onnx.save(model_with(tensor), tmp_path / "m.onnx")
    golden = tdq.dump(tmp_path / "m.onnx", tmp_path / "golden", {}, bits=8)
    expected = numpy_helper.to_array(tensor)
    for entry in (golden.weights[name], golden.activations["y0"]):
        np.testing.assert_array_equal(entry.array, expected, strict=True)
        scale = expected.max() / np.float32(127)
        np.testing.assert_array_equal(entry.quantized.data, np.rint(expected / scale))


def test_a_model_may_be_exported_again_while_it_is_recorded(tmp_path):
    path, tensor = tmp_path / "m.onnx", weight("w", np.float32)
    onnx.save(model_with(tensor), path)
    with tdq.record(path, tmp_path / "golden") as run:
        onnx.save(model_with(weight("w", np.int8, 4)), path)
        run()
    found = tdq.load(tmp_path / "golden").activations["y0"].array
    np.testing.assert_array_equal(found, numpy_helper.to_array(tensor), strict=True)
