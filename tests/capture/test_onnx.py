import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from networks import image, residual
from onnx import numpy_helper
from processes import TESTS, python
from reference import assert_same
from tflite_models import tflite_model
from torch import nn

import tdq

X = np.float32([[1, -2, 3], [4, 5, -6]])
BRANCHES = """g (float[N, 3] x, float[3] shift) => (float[N, 2] y)
    <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    two = Constant<value = float {2}>()
    a = Mul(x, two)
    b = Relu(a)
    c = Add(b, shift)
    d = Add(c, a)
    e = Div(d, two)
    y = MatMul(e, w)
}"""
INPUTS = {"x": X, "shift": np.float32([1, 2, 3])}


def save(folder, text, opset=21, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def unoptimized(path, inputs):
    """Every tensor, from one plain run with all of them marked as outputs."""
    model = onnx.load(path)
    names = [name for node in model.graph.node for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = tdq.num_threads()
    return dict(
        zip(
            names,
            onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs),
            strict=True,
        )
    )


def assert_holds(dump, expected):
    for name, array in expected.items():
        assert_same(dump.find(name)[0].array, array)


@pytest.mark.parametrize("memory_bytes", [1, 1 << 30])
def test_every_tensor_of_an_export(tmp_path, out, memory_bytes):
    path = tdq.to_onnx(residual(), tmp_path / "m.onnx", image()).path
    dump = tdq.dump(path, out, image(), bits=8, memory_bytes=memory_bytes)
    expected = unoptimized(path, {"image": image().numpy()})
    assert list(dump.activations) == ["image", *expected]
    assert_holds(dump, expected)
    for weight in onnx.load(path).graph.initializer:
        assert_same(dump.weights[weight.name].array, numpy_helper.to_array(weight))
    assert [entry.record.module for entry in dump.activations.values() if entry.op == "Conv"] == [
        "stem",
        "block.bn",
    ]


def test_edges_ops_and_output_axes(tmp_path, out):
    dump = tdq.dump(
        save(tmp_path, BRANCHES), out, tuple(INPUTS.values()), weights=tdq.Scheme(axis="output")
    )
    assert (dump.activations["d"].op, dump.activations["d"].sources) == ("Add", ("c", "a"))
    assert [name for name, entry in dump.activations.items() if entry.record.final] == ["y"]
    assert dump.weights["w"].quantized.scale.shape == (2,)


@pytest.mark.parametrize("memory_bytes", [1, 1 << 30])
def test_every_kind_of_value(tmp_path, out, memory_bytes):
    text = """g (float[2, 3] x) => (float y) {
        shape = Shape(x)
        brain = Cast<to = 16>(x)
        back = Cast<to = 1>(brain)
        words = Cast<to = 8>(x)
        flags = Cast<to = 9>(x)
        rows = SplitToSequence<keepdims = 0>(back)
        joined = ConcatFromSequence<axis = 0>(rows)
        yes = Constant<value = bool {1}>()
        y = If(yes) <then_branch = t () => (float r) { r = ReduceSum<keepdims = 0>(joined) },
                     else_branch = e () => (float s) { s = ReduceMax<keepdims = 0>(x) }>
    }"""
    dump = tdq.dump(save(tmp_path, text), out, X, bits=8, memory_bytes=memory_bytes)
    assert_holds(
        dump,
        {
            "shape": np.int64([2, 3]),
            "brain": X.astype(ml_dtypes.bfloat16),
            "back": X,
            "flags": X != 0,
            "rows.1": X[1],
            "y": X.sum(),
        },
    )
    assert list(dump.not_captured) == ["words", "y"]


def test_quantized_tensors_keep_their_scales(tmp_path, out):
    text = """g (float[2, 3] x) => (float[2, 3] y)
        <float s = {0.5}, uint8 z = {20}, float[2] ws = {2, 3}> {
        q = QuantizeLinear(x, s, z)
        d = DequantizeLinear(q, s, z)
        w = DequantizeLinear<axis = 0>(wq, ws)
        dq, ds, dz = DynamicQuantizeLinear(x)
        y = Add(d, w)
    }"""
    dump = tdq.dump(save(tmp_path, text, wq=X.astype(ml_dtypes.int4)), out, X, bits=16)
    assert_same(dump.activations["q"].array, (X * 2 + 20).astype(np.uint8))
    assert_same(dump.activations["q"].quantized.dequantize(), X)
    assert_same(dump.weights["wq"].quantized.dequantize(), dump.activations["w"].array)
    assert dump.activations["dq"].quantized.zero_point == dump.activations["dz"].array


def test_external_data_from_another_folder(tmp_path, out, monkeypatch):
    w = np.arange(3000, dtype=np.float32).reshape(3, 1000)
    path = save(
        tmp_path, "g (float[2, 3] x) => (float[2, 1000] y) { m = MatMul(x, w) y = Neg(m) }", w=w
    )
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.data")
    monkeypatch.chdir(out.parent)
    dump = tdq.dump("../model.onnx", out, X)
    assert_same(dump.weights["w"].array, w)
    assert_holds(dump, {"m": X @ w})
    first, _ = tdq.split_onnx(path, tmp_path / "stages", ["m"])
    assert_holds(tdq.dump(first, tmp_path / "first", X), {"m": X @ w})
    (tmp_path / "w.data").write_bytes(bytes(10))
    with pytest.raises(ValueError, match=r"w\.data is cut short"):
        tdq.dump(path, tmp_path / "short", X)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_within_the_budget(tmp_path, out):
    nodes = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(60))
    path = save(tmp_path, f"g (float[N] t0) => (float[N] t60) {{ {nodes} }}")
    script = """
        import sys, numpy as np, onnx, onnxruntime, tdq
        from processes import peak_growth
        x = np.ones(4 << 20, np.float32)
        options = {"memory_bytes": 64 << 20, "keep": "statistics"}
        print(peak_growth(lambda: tdq.dump(*sys.argv[1:], x, **options)))
    """
    # By default glibc keeps freed tensors in its heaps, 50 to 100 MiB of them as luck has it.
    growth = int(python(script, path, out, MALLOC_MMAP_THRESHOLD_="1000000").stdout)
    assert growth < 200 << 20  # of 976 MiB in all


@pytest.mark.parametrize(
    "inputs",
    [X, {"x": X}, {**INPUTS, "other": X}, {**INPUTS, "x": X.T}, {**INPUTS, "x": X.astype(int)}],
)
def test_wrong_inputs_get_the_expected_ones(tmp_path, out, inputs):
    with pytest.raises(ValueError, match=r"expects: x float32 \(N, 3\); shift float32 \(3,\)"):
        tdq.dump(save(tmp_path, BRANCHES), out, inputs)


def test_stopping_and_starting_in_the_middle(tmp_path):
    path = save(tmp_path, BRANCHES)
    whole = tdq.dump(path, tmp_path / "whole", INPUTS).activations
    head = tdq.dump(path, tmp_path / "head", {"x": X}, until="b")
    assert (list(head.activations), list(head.weights)) == (["x", "a", "b"], ["two"])
    tail = tdq.dump(path, tmp_path / "tail", {"d": whole["d"].array}).activations
    assert list(tail) == ["d", "e", "y"]
    assert (tail["y"].path.name, tail["y"].record.hash) == (
        whole["y"].path.name,
        whole["y"].record.hash,
    )
    with pytest.raises(ValueError, match="the input x is missing"):
        tdq.dump(path, tmp_path / "short", {"c": X})
    with pytest.raises(ValueError, match="two is a weight"):
        tdq.dump(path, tmp_path / "constant", INPUTS, until="two")
    with pytest.raises(ValueError, match="no tensor 'ee'; close names: e"):
        tdq.dump(path, tmp_path / "typo", INPUTS, until="ee")


def test_stages_with_python_between_them(tmp_path, out):
    path = save(tmp_path, BRANCHES)
    first, second = tdq.split_onnx(path, tmp_path / "stages", ["b"])
    for stage in (first, second):
        onnx.checker.check_model(stage, full_check=True)
    with tdq.record({"front": first, "back": second, "last": nn.ReLU()}, out, bits=8) as stages:
        middle = stages["front"](X)
        for row in range(2):
            y = stages["back"](
                shift=INPUTS["shift"], **{name: x[row : row + 1] for name, x in middle.items()}
            )["y"]
        stages["last"](torch.from_numpy(y))
    expected = unoptimized(path, INPUTS)
    dump = tdq.load(out)
    assert_holds(
        dump,
        {
            "front/b": expected["b"],
            "back/y": expected["y"][:1],
            "back/y#1": expected["y"][1:],
            "last/:input.0": y,
        },
    )
    assert dump.activations["back/y#1"].sources == ("back/e#1", "back/w")
    assert dump.verify() == []


def test_a_batch_on_an_executor(tmp_path, out):

    path, samples = save(tmp_path, BRANCHES), [{**INPUTS, "x": X[:rows]} for rows in (1, 2, 2)]
    with ThreadPoolExecutor(2) as executor:
        batch = tdq.dump_batch(path, out, samples, executor=executor)
    for dump, inputs in zip(batch.samples, samples, strict=True):
        assert_holds(dump, unoptimized(path, inputs))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm_steps_agree_with_the_fused_node(tmp_path, out, direction):
    rng, count = np.random.default_rng(0), 1 + (direction == "bidirectional")
    shapes = {"W": (16, 3), "R": (16, 4), "B": (32,), "H": (2, 4), "C": (2, 4), "P": (12,)}
    weights = {
        name: rng.standard_normal((count, *shape), np.float32) for name, shape in shapes.items()
    }
    text = f"""g (float[5, 2, 3] x) => (float[5, {count}, 2, 4] y) <int32[2] n = {{5, 3}}> {{
        y, h, c = LSTM<hidden_size = 4, direction = "{direction}", clip = 3.0>
            (x, W, R, B, n, H, C, P)
    }}"""
    x = rng.standard_normal((5, 2, 3), np.float32)
    dump = tdq.dump(save(tmp_path, text, **weights), out, x, lstm_steps=True).activations
    last = "y/layer0/step4" if direction == "forward" else "y/layer0_reverse/step0"
    np.testing.assert_allclose(dump[f"{last}:cell"].array[0], dump["c"].array[-1, 0], atol=1e-5)
    np.testing.assert_allclose(dump[f"{last}:hidden"].array[0], dump["h"].array[-1, 0], atol=1e-5)


@pytest.mark.parametrize("ending", [".onnx", ".tflite", "-0000.params"])
@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (None, "cut short"),
    ],
)
def test_a_failed_download_names_the_file_and_the_cause(tmp_path, out, ending, contents, cause):
    fixtures = TESTS / "graphs/mxnet/fixtures"
    (tmp_path / "bad-symbol.json").write_bytes(
        (fixtures / "mobilefacenet-symbol.json").read_bytes()
    )
    whole = {
        ".onnx": save(tmp_path, BRANCHES).read_bytes(),
        ".tflite": tflite_model(),
        "-0000.params": (fixtures / "mobilefacenet-0000.params").read_bytes(),
    }[ending]
    (tmp_path / f"bad{ending}").write_bytes(
        whole[: len(whole) // 2] if contents is None else contents
    )
    with pytest.raises(ValueError, match=f"bad{ending}.*{cause}"):
        tdq.dump(tmp_path / f"bad{ending}", out)


@pytest.mark.parametrize(
    "name",
    ["net.caffemodel", "net.prototxt", "net.hbm", "net.RKNN", "net_fixed.sim", "horizon.bin"],
)
def test_closed_formats_point_to_onnx(tmp_path, out, name):
    (tmp_path / name).write_bytes(b"\x01\x02 opaque")
    with pytest.raises(ValueError, match=f"{name}.*ONNX"):
        tdq.dump(tmp_path / name, out)


def test_float16_is_rounded_after_every_node(tmp_path, out):
    text = "g (float16[1] x, float16[1] d) => (float16[1] y) { a = Add(x, d) y = Sub(a, x) }"
    dump = tdq.dump(save(tmp_path, text), out, (np.float16([1000]), np.float16([0.2])))
    assert_holds(dump, {"a": np.float16([1000]), "y": np.float16([0])})


def test_nodes_may_share_a_name(tmp_path, out):
    path = save(tmp_path, "g (float[2, 3] x) => (float[2, 3] y) { [n] a = Neg(x) [n] y = Relu(a) }")
    assert_same(tdq.dump(path, out, X).activations["y"].array, np.maximum(-X, 0))


def test_options_that_look_inside_are_met_or_refused(tmp_path, out):
    options = {"level": "ops", "open_attention": True, "lstm_steps": True}
    assert "c" in tdq.dump(save(tmp_path, BRANCHES), out, INPUTS, **options).activations
    text = """<ir_version: 10, opset_import: ["": 23]>
        g (float[1, 1, 2, 3] q) => (float[1, 1, 2, 3] y) { y = Attention(q, q, q) }"""
    onnx.save(onnx.parser.parse_model(text), fused := tmp_path / "fused.onnx")
    with pytest.raises(ValueError, match="open_attention=True cannot open the fused Attention"):
        tdq.dump(fused, tmp_path / "fused", X[None, None], open_attention=True)
    assert list(tdq.dump(fused, tmp_path / "fused", X[None, None]).not_captured) == ["y"]
    (tmp_path / "m.tflite").write_bytes(tflite_model("UNIDIRECTIONAL_SEQUENCE_LSTM"))
    with pytest.raises(ValueError, match=r"lstm_steps=True cannot open .*SEQUENCE_LSTM"):
        tdq.dump(tmp_path / "m.tflite", tmp_path / "lstm", lstm_steps=True)
    for option, value in options.items():
        with pytest.raises(ValueError, match="no model to look into"):
            tdq.dump({"w": X}, tmp_path / "weights", **{option: value})


def test_external_data_may_be_padded_but_its_length_must_be_the_tensors(tmp_path, out):
    w = np.arange(3000, dtype=np.float32).reshape(3, 1000)
    path = save(tmp_path, "g (float[2, 3] x) => (float[2, 1000] y) { y = MatMul(x, w) }", w=w)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.data")
    (tmp_path / "w.data").write_bytes(w.tobytes() + bytes(4384))
    assert_holds(tdq.dump(path, out, X), {"y": X @ w})
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].data_type = onnx.TensorProto.FLOAT16
    path.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=r"w has a length of 12000, but .* needs 6000"):
        tdq.dump(path, tmp_path / "halves")


def test_stages_take_tensors_in_the_order_of_the_model_and_the_cut(tmp_path):
    nodes = "{ p = Sub(b, a) q = Neg(a) y = Sub(q, p) }"
    path = save(tmp_path, f"g (float[2, 3] a, float[2, 3] b) => (float[2, 3] y) {nodes}")
    values = (X, 3 * X)
    for number, stage in enumerate(tdq.split_onnx(path, tmp_path / "stages", [["p", "q"]])):
        with tdq.record(stage, tmp_path / str(number)) as run:
            values = tuple(run(*values).values())
    assert_same(values[0], -3 * X)


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_stages_have_shapes_after_a_computed_reshape(tmp_path, opset):
    text = """g (float[N, 2, 3] x) => (float[N, 6] y) <int64[1] first = {0}, int64[1] six = {6}> {
        extents = Shape(x)
        rows = Gather(extents, first)
        shape = Concat<axis = 0>(rows, six)
        flat = Reshape(x, shape)
        y = Relu(flat)
    }"""
    for stage in tdq.split_onnx(save(tmp_path, text, opset), tmp_path / "stages", ["flat"]):
        onnx.checker.check_model(stage, full_check=True)
        (output,) = onnx.load(stage).graph.output
        assert [dim.dim_param or dim.dim_value for dim in output.type.tensor_type.shape.dim] == [
            "N",
            6,
        ]
        assert onnx.load(stage).opset_import[0].version == opset


@pytest.mark.parametrize("opset", [11, 21])
def test_a_stated_shape_is_kept_where_none_can_be_inferred(tmp_path, opset):
    nodes = "{ a = Neg(x) y = Reshape(a, shape) }"
    path = save(tmp_path, f"g (float[6] x, int64[K] shape) => (float[2, 3] y) {nodes}", opset)
    _, last = tdq.split_onnx(path, tmp_path / "stages", ["a"])
    assert onnx.load(last).graph.output == onnx.load(path).graph.output


def test_a_stale_shape_does_not_refuse_an_input(tmp_path, out):
    text = """g (float[N] x, int64[K] shape) => (float[N, 3] y) <float[1, 3] rows> {
        rows = Reshape(x, shape)
        y = Neg(rows)
    }"""
    assert_holds(tdq.dump(save(tmp_path, text), out, {"rows": X}), {"y": -X})


def test_a_model_with_external_data_is_overwritten_in_the_current_folder(tmp_path, monkeypatch):
    w = np.arange(3000, dtype=np.float32).reshape(3, 1000)
    nodes = "{ m = MatMul(x, w) y = Softmax(m) }"
    path = save(tmp_path, f"g (float[2, 3] x) => (float[2, 1000] y) {nodes}", w=w)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.data")
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        tdq.strip_onnx(path, "bare.onnx", "Softmax", overwrite=True)
    assert (tmp_path / "bare.onnx.data").read_bytes() == w.tobytes()
    assert_same(unoptimized("bare.onnx", {"x": X})["m"], X @ w)


def test_a_zero_point_that_is_shared_through_an_identity(tmp_path, out):
    nodes = "{ z = Identity(shared) r = DequantizeLinear(w, s, z) y = Add(x, r) }"
    weights = {"w": np.int8([1, 2, 7]), "s": np.array(0.5, "f"), "shared": np.array(1, np.int8)}
    path = save(tmp_path, f"g (float[2, 3] x) => (float[2, 3] y) {nodes}", **weights)
    assert tdq.dump(path, out).weights["w"].quantized.dequantize().tolist() == [0, 0.5, 3]


def test_weights_inside_branches(tmp_path, out):
    leaf = "l () => (float[1] k) { k = Constant<value = float[1] {3}>() }"
    then = "t () => (float[1] r) <float[1] k = {2}> { r = Add(k, w) }"
    other = f"e () => (float[1] r) {{ r = If<then_branch = {leaf}, else_branch = {leaf}>(c) }}"
    nodes = f"{{ a = Neg(w) y = If<then_branch = {then}, else_branch = {other}>(c) }}"
    path = save(tmp_path, f"g (bool c) => (float[1] y) {nodes}", w=np.float32([1]))
    weights = tdq.dump(path, out).weights
    assert {name: entry.array.item() for name, entry in weights.items()} == {
        "w": 1,
        "y/then_branch/k": 2,
        "y/else_branch/r/then_branch/k": 3,
        "y/else_branch/r/else_branch/k": 3,
    }
    assert list(tdq.dump(path, tmp_path / "head", until="a").weights) == ["w"]


def test_weights_that_only_branches_read_have_their_axes_and_scales(tmp_path, out):
    then = "t () => (float[2, 2] r) { m = DequantizeLinear(q, step) r = MatMul(x, m) }"
    other = "e () => (float[2, 2] r) { m = Identity(w) r = Gemm<transB = 1>(x, m) }"
    nodes = f"{{ y = If<then_branch = {then}, else_branch = {other}>(c) }}"
    weights = {"w": X, "q": X.T.astype(np.int8), "step": np.array(0.5, np.float32)}
    path = save(tmp_path, f"g (bool c, float[2, 3] x) => (float[2, 2] y) {nodes}", **weights)
    found = tdq.dump(path, out, weights=tdq.Scheme(axis="output")).weights
    assert (found["w"].op, found["q"].op) == ("Identity", "DequantizeLinear")
    assert_same(found["w"].quantized.scale, np.float32([3, 6]) / np.float32(127))
    assert_same(found["q"].quantized.dequantize(), X.T / 2)


def test_what_a_branch_reads_or_names_does_not_hide_the_graphs_own(tmp_path, out):
    branch = """b () => (float[3, 2] r) {
        step = Constant<value_float = 0.5>()
        size = Size(w)
        r = DequantizeLinear(q, step)
    }"""
    nodes = f"""{{
        i = If<then_branch = {branch}, else_branch = {branch}>(c)
        step = Constant<value_float = 7.0>()
        m = MatMul(i, w)
        y = Mul(m, step)
    }}"""
    path = save(tmp_path, f"g (bool c) => (float[3, 3] y) {nodes}", w=X, q=X.T.astype(np.int8))
    found = tdq.dump(path, out, weights=tdq.Scheme(axis="output")).weights
    assert_same(found["w"].quantized.scale, np.float32([4, 5, 6]) / np.float32(127))
    assert found["q"].quantized is None


@pytest.mark.parametrize("memory_bytes", [1, 1 << 30])
def test_constants_are_weights(tmp_path, out, memory_bytes):
    text = """g (float[2, 3] x) => (float[4] y, float[1] anchor) {
        w = Constant<value = float[3, 2] {1, 2, 3, 4, 5, 6}>()
        gain = Constant<value_float = 0.5>()
        flat = Constant<value_ints = [4]>()
        anchor = Constant<value = float[1] {7}>()
        m = MatMul(x, w)
        h = Mul(m, gain)
        a = Add(h, anchor)
        y = Reshape(a, flat)
    }"""
    path = save(tmp_path, text)
    dump = tdq.dump(path, out, X, weights=tdq.Scheme(axis="output"), memory_bytes=memory_bytes)
    assert list(dump.weights) == ["w", "gain", "flat"]
    assert list(dump.activations) == ["x", "anchor", "m", "h", "a", "y"]
    expected = unoptimized(path, {"x": X})
    assert_holds(dump, expected)
    assert_same(dump.weights["w"].quantized.scale, np.float32([5, 6]) / np.float32(127))
    _, last = tdq.split_onnx(path, tmp_path / "stages", ["m"])
    assert_same(unoptimized(last, {"m": expected["m"]})["y"], expected["y"])


def test_a_scale_that_is_a_constant_and_an_output_is_found(tmp_path, out):
    text = """g (float[2, 3] x) => (float[2, 3] y, float step) <int8[3] w = {1, -2, 3}> {
        step = Constant<value_float = 0.25>()
        real = DequantizeLinear(w, step)
        y = Add(x, real)
    }"""
    weight = tdq.dump(save(tmp_path, text), out).weights["w"]
    assert weight.quantized.dequantize().tolist() == [0.25, -0.5, 0.75]


def test_a_sparse_constant_is_a_dense_weight(tmp_path, out):
    path = save(tmp_path, "g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    model = onnx.load(path)
    parts = map(numpy_helper.from_array, (np.float32([9]), np.int64([1])))
    sparse = onnx.helper.make_sparse_tensor(*parts, [3])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    onnx.save(model, path)
    dump = tdq.dump(path, out, X)
    assert dump.weights["w"].array.tolist() == [0, 9, 0]
    assert_holds(dump, {"y": X + np.float32([0, 9, 0])})


def test_a_stage_that_is_not_called_is_listed(tmp_path, out, monkeypatch):
    stages = {"first": nn.ReLU(), "graph": save(tmp_path, BRANCHES), "module": nn.Tanh()}
    with pytest.raises(ValueError, match="no stage was called"), tdq.record(stages, out):
        pass
    monkeypatch.delenv("TDQ_DUMP_INTERMEDIATE", raising=False)
    for switchable in (True, False):
        with tdq.record(stages, out, switchable=switchable) as run:
            run["first"](torch.ones(2))
    dump = tdq.load(out)
    assert list(dump.activations) == ["first/:input.0", "first/:output"]
    assert dump.not_captured == dict.fromkeys(["graph/", "module/"], "it was not called")


@pytest.mark.parametrize("name", ["stage0_int8.onnx", "stage1.onnx.txt"])
def test_splitting_again_deletes_only_stages(tmp_path, out, name):
    path = save(tmp_path, BRANCHES)
    for _ in range(2):
        _, last = tdq.split_onnx(path, out, ["b"], overwrite=True)
    with pytest.raises(FileExistsError, match="holds the model that is read"):
        tdq.split_onnx(last, out, ["e"], overwrite=True)
    (out / name).write_text("mine")
    with pytest.raises(FileExistsError, match=f"also holds {name}"):
        tdq.split_onnx(path, out, ["b"], overwrite=True)
    assert (out / name).read_text() == "mine"
