import ml_dtypes
import numpy as np
import pytest

import tdq

DTYPES = [
    *("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn),
]


@pytest.fixture(scope="session")
def arrays():
    """Random bits of every dtype, and the values that are hard to spell."""
    rng = np.random.default_rng(0)
    made = {
        dtype.name: np.frombuffer(rng.bytes(105 * dtype.itemsize), dtype).reshape(3, 5, 7)
        for dtype in map(np.dtype, DTYPES)
    }
    for dtype in map(np.dtype, ("float32", "float64")):
        limits = np.finfo(dtype)
        edges = [0, -0.0, limits.max, limits.min, limits.tiny, -limits.smallest_subnormal, 0.1]
        finite = made[dtype.name][np.isfinite(made[dtype.name])]
        made[f"finite {dtype}"] = np.append(finite, np.array(edges, dtype))
        made[f"special {dtype}"] = np.array([np.nan, np.inf, -np.inf, 1], dtype)
    for dtype in map(np.dtype, ("int8", "int32", "int64", "uint64")):
        made[f"limits {dtype}"] = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    made["bool"] = rng.random(9) < 0.5
    made["scalar"] = np.array(-3, np.int16)
    made["empty"] = np.zeros((2, 0), np.float32)
    return made


@pytest.fixture(scope="session")
def every_dtype(arrays, tmp_path_factory):
    return tdq.dump(arrays, tmp_path_factory.mktemp("dtypes") / "golden")


@pytest.fixture(scope="session")
def odd_names():
    return [
        *("a.b", "a_b", "a/b", "A.B", "a..b", "a_b_data", "a_b_size", "tensors", "layer_count"),
        *("int", "1st", "__metadata__", "权重", "重量", "x", "x.npy", "x:scale", "../../up"),
        *('*/ #error "', "/* open", "back\\", "??/", "new\nline", "%s%n", "\x1b[2J", "x\0y"),
        *("long" * 300, "long" * 300 + "er", "é" * 3000),
    ]
