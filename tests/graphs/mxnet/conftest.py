import json
import struct
from pathlib import Path

import numpy as np
import pytest

from tdq.graphs.mxnet import Checkpoint

MAGIC = {1: 0xF993FAC8, 2: 0xF993FAC9, 3: 0xF993FACA}
DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]


@pytest.fixture
def saved():
    """The folder of files that MXNet wrote."""
    return Path(__file__).parent / "fixtures"


@pytest.fixture
def write_checkpoint(tmp_path):
    """Writes a checkpoint by hand. Version 0 is the layout from before there were versions."""

    def write(arrays=(), nodes=(), version=2):
        arrays = dict(arrays)
        data = struct.pack("<3Q", 0x112, 0, len(arrays))
        for array in arrays.values():
            data += struct.pack("<I", MAGIC[version]) if version else b""
            data += struct.pack("<i", 0) if version > 1 else b""
            data += struct.pack(
                f"<i{array.ndim}{'q' if version else 'I'}", array.ndim, *array.shape
            )
            data += struct.pack("<3i", 2, 1, DTYPES.index(array.dtype.name)) + array.tobytes()
        data += struct.pack("<Q", len(arrays))
        for name in map(str.encode, arrays):
            data += struct.pack("<Q", len(name)) + name
        checkpoint = Checkpoint(tmp_path / "net-symbol.json", tmp_path / "net-0000.params")
        checkpoint.params.write_bytes(data)
        checkpoint.symbol.write_text(json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0]]}))
        return checkpoint

    return write


@pytest.fixture
def every_dtype():
    return {name: np.arange(3).reshape(1, 3).astype(name) for name in DTYPES}
