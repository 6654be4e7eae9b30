"""Sizes at which files take several blocks, and the queue fills up."""

import json
import resource
import signal
import zlib

import numpy as np
import pytest

import tdq
from tdq.store import raw, scan

BYTES = np.random.default_rng(0).integers(0, 256, 700_003, np.uint8)


@pytest.fixture(params=[1, 3])
def threads(request):
    before = tdq.num_threads()
    tdq.set_num_threads(request.param)
    yield
    tdq.set_num_threads(before)


def test_the_crc_goes_on_across_pieces(monkeypatch):
    monkeypatch.setattr(scan, "PIECE_BYTES", 50_001)
    assert raw.crc32_of(BYTES) == zlib.crc32(BYTES)


@pytest.mark.parametrize("word_bytes", [1, 3, 8191])
def test_words_go_on_across_pieces_and_blocks(word_bytes, tmp_path):
    values = BYTES[:400_008].view(np.int64)
    golden = tdq.dump({"w": values}, tmp_path / "golden")
    options = {"word_bits": 8 * word_bytes, "byte_order": "big"}
    tdq.export_dump(golden, tmp_path / "mif", "mif", **options)
    memory = values.astype(">i8").tobytes() + bytes(-values.nbytes % word_bytes)
    starts = range(0, len(memory), word_bytes)
    digits = len(f"{len(starts) - 1:x}")
    lines = [
        f"{i:0{digits}x} : {memory[at : at + word_bytes].hex()};" for i, at in enumerate(starts)
    ]
    assert (tmp_path / "mif/weights/0-w.mif").read_text().splitlines()[5:] == [*lines, "END;"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_of_every_exponent_read_back(dtype, tmp_path):
    values = BYTES[:400_000].view(dtype)
    limits = np.finfo(dtype)
    edges = [0, -0.0, 1, 1.5, -1024, limits.max, limits.tiny, limits.smallest_subnormal]
    values = np.concatenate([np.array(edges, dtype), values[np.isfinite(values)]])
    tdq.export_dump(tdq.dump({"w": values}, tmp_path / "golden"), tmp_path / "c")
    text = (tmp_path / "c/golden_data0.c").read_text().partition("{")[2]
    found = [float.fromhex(literal.removesuffix("F")) for literal in text.split(",")[:-1]]
    assert np.array(found, dtype).tobytes() == values.tobytes()


def test_every_file_of_many_holds_its_own_tensor(threads, tmp_path):
    tensors = {f"w{i}": BYTES[i : i + 1 + 997 * (i % 100)] for i in range(300)}
    tdq.export_dump(tdq.dump(tensors, tmp_path / "golden"), tmp_path / "hex", "hex")
    rows = json.loads((tmp_path / "hex/tdq-export.json").read_text())["tensors"]
    found = {
        row["name"]: bytes.fromhex((tmp_path / "hex" / row["path"]).read_text()) for row in rows
    }
    assert found == {name: values.tobytes() for name, values in tensors.items()}


def test_a_write_that_fails_names_its_file_and_leaves_nothing(threads, tmp_path):
    golden = tdq.dump({"large": BYTES, "small": BYTES[:9]}, tmp_path / "golden")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as failure:
            tdq.export_dump(golden, tmp_path / "hex", "hex")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert failure.value.filename == str(tmp_path / "hex/weights/0-large.hex")
    assert [path.name for path in tmp_path.iterdir()] == ["golden"]
