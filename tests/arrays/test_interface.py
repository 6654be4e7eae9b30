"""What the array functions take, and what they refuse."""

import array
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
from processes import python
from reference import assert_same

import tdq

VALUES = [127.0, -3.0, 64.0, 0.0]
X = np.float32([[1, 2, 3], [4, 5, 6]])


class OnlyDLPack:
    def __dlpack__(self, **options):
        return np.float32(VALUES).__dlpack__(**options)

    def __dlpack_device__(self):
        return 1, 0


class RefusesNumPy(OnlyDLPack):
    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


@pytest.mark.parametrize(
    "x",
    [
        VALUES,
        [127, -3, 64, 0],
        array.array("f", VALUES),
        np.array(VALUES, ">f4"),
        np.array(VALUES, ml_dtypes.bfloat16),
        OnlyDLPack(),
        RefusesNumPy(),
        torch.tensor(VALUES, requires_grad=True),
        torch.tensor(VALUES, dtype=torch.bfloat16),
        torch.tensor(VALUES).to_sparse(),
    ],
)
def test_any_kind_of_tensor(x):
    q = tdq.quantize(x)
    assert np.asarray(q) is q.data
    assert_same(q.data, np.int8(VALUES))
    assert (type(q.scale), type(q.zero_point)) == (np.float32, np.int32)
    assert tdq.absmax(x) == 127


def test_broadcast_views():
    x = np.broadcast_to(np.float32([1, 127]).reshape(2, 1), (3, 2, 5000))
    assert_same(tdq.quantize(x).data, x.astype(np.int8))
    assert_same(tdq.absmax(x, axis=2), np.full(5000, 127, np.float32))


@pytest.mark.parametrize(
    "out", [np.zeros((2, 3), np.int8), bytearray(6), torch.zeros(2, 3, dtype=torch.int8)]
)
def test_out_is_filled(out):
    tdq.quantize(X, scale=1, out=out)
    assert np.asarray(out).ravel().tolist() == [1, 2, 3, 4, 5, 6]


def test_dequantizing_plain_and_packed_bytes():
    assert tdq.dequantize(b"\xff\xff\x02\x00", 0.5, dtype="int16", shape=[2]).tolist() == [-0.5, 1]
    assert tdq.dequantize(b"\xe1\x07", 2, dtype="int4", shape=[3]).tolist() == [2, -4, 14]
    assert tdq.quantize([1, -2, 7], 4, packed=True).integers().tolist() == [1, -2, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tdq.quantize(X, bits=1), "bits is 1, but must be from 2 to 16"),
        (lambda: tdq.quantize(X, bits=17), "from 2 to 16"),
        (lambda: tdq.quantize(X, bits=8.0), "must be an integer"),
        (lambda: tdq.quantize(X, bits=[8]), r"bits is \[8\], but must be an integer"),
        (lambda: tdq.quantize(X, bits=2**70), "out of range"),
        (lambda: tdq.quantize(X.astype(np.int32)), "is int32, but must be float32"),
        (lambda: tdq.quantize(np.array(["a"])), "convert it first"),
        (lambda: tdq.quantize(X, axis=2), r"axis is 2, but the shape \(2, 3\)"),
        (lambda: tdq.quantize(X, axis="output"), "needs the op"),
        (lambda: tdq.quantize(X, axis=[0, 1]), r"axis is \[0, 1\], but must be an integer"),
        (lambda: tdq.quantize(X, axis=np.arange(2)), "axis is array.* must be an integer"),
        (lambda: tdq.dequantize(b"a", 1, axis=[0]), r"axis is \[0\], but must be an integer"),
        (lambda: tdq.quantize(X, group_size=0), "at least 1"),
        (lambda: tdq.quantize(X, packed=True), "packed values must have 4"),
        (lambda: tdq.quantize(X, rounding="nearest"), "half_even, half_away"),
        (lambda: tdq.quantize(X, nonfinite="ignore"), "saturate"),
        (lambda: tdq.quantize(X, tdq.Scheme(), axis=0), "already has axis"),
        *(
            (lambda s=s: tdq.quantize(X, scale=s), "positive and finite")
            for s in (0, -1, np.nan, 1e60, 1e-60)
        ),
        (lambda: tdq.quantize(X, scale=1e-40, rounding="torch"), "reciprocal"),
        (lambda: tdq.quantize(X, scale=[1, 2]), "no axis="),
        (lambda: tdq.quantize(X, scale=[1, 2], axis=1), r"needs \(3,\)"),
        (lambda: tdq.quantize(X, scale=1, zero_point=128), "from -128 to 127"),
        (lambda: tdq.quantize(X, scale=1, zero_point=0.5), "must be integers"),
        (lambda: tdq.quantize(X, zero_point=1), "without a scale"),
        (lambda: tdq.quantize(X, out=np.zeros((3, 2), np.int8)), r"must be int8 \(2, 3\)"),
        (lambda: tdq.quantize(X, out=bytes(6)), "writable"),
        (lambda: tdq.quantize(X, out=X.view(np.uint8).ravel()[:6]), "overlaps"),
        (lambda: tdq.quantize(np.ones((1,) * 17)), "limit is 16"),
        (lambda: tdq.quantize(torch.empty(2, device="meta")), "meta device"),
        (lambda: tdq.dequantize(X, 1), "is float32, but must be int8"),
        (lambda: tdq.dequantize(bytes(8), 1, layout=tdq.Layout("A")), "needs shape="),
        (lambda: tdq.absmax([np.nan]), "NaN"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_descriptions_are_values():
    for value in (
        tdq.Scheme(4, group_size=32, rounding="torch"),
        tdq.Layout("NC", "CN", align={"C": 8}),
    ):
        tdq.quantize(X, value) if isinstance(value, tdq.Scheme) else tdq.pack(X, value)
        assert {value} == {pickle.loads(pickle.dumps(value))}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_quantizing_allocates_only_its_output():
    script = """
        import numpy as np, tdq, torch
        from processes import peak_growth
        x = np.ones((8, 64, 256, 256), np.float32)
        half = torch.ones(x.shape, dtype=torch.bfloat16)
        layout = tdq.Layout("NCHW", "NHWC")
        tdq.quantize(half[0, 0])  # imports what bfloat16 needs
        for tensor in (x, x.T, torch.from_numpy(x).transpose(1, 3), half.transpose(0, 2)):
            for options in ({}, {"axis": 1, "layout": layout}):
                print(peak_growth(lambda: tdq.quantize(tensor, **options)) / x.size)
    """
    bytes_per_element = [float(line) for line in python(script).stdout.split()]
    assert len(bytes_per_element) == 8
    assert 0.9 < max(bytes_per_element) < 1.25


def test_importing_loads_no_framework():
    loaded = python(
        "import sys, tdq; tdq.quantize([1.0]); tdq.dump; print(*sys.modules)"
    ).stdout.split()
    assert not {"torch", "onnx", "typer", "rich"} & set(loaded)


@pytest.mark.parametrize("name", tdq.isas())
def test_the_environment_chooses(name):
    result = python(
        "import tdq; print(tdq.active_isa(), tdq.num_threads())", TDQ_ISA=name, TDQ_NUM_THREADS="3"
    )
    assert result.stdout.split() == [name, "3"]


@pytest.mark.parametrize("variable", ["TDQ_ISA", "TDQ_NUM_THREADS"])
def test_a_mistyped_environment_is_an_error(variable):
    result = python("import tdq; tdq.quantize([1.0])", check=False, **{variable: "many"})
    assert variable in result.stderr.splitlines()[-1]


def test_callers_on_many_threads_and_after_a_fork():
    x = np.random.default_rng(0).standard_normal(1 << 20, np.float32)
    expected = np.rint(x / (np.abs(x).max() / np.float32(127))).astype(np.int8)
    with ThreadPoolExecutor(4) as pool:
        for q in pool.map(tdq.quantize, [x] * 40):
            assert_same(q.data, expected)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(tdq.quantize, [x]).get(60).data, expected)
