import random
import struct

import numpy as np
import pytest

from tdq.graphs.mxnet import Checkpoint, read_weights

ONE = {"arg:w": np.ones((2, 3), np.float32)}


@pytest.mark.parametrize("version", range(4))
def test_every_version_and_dtype(write_checkpoint, every_dtype, version):
    prefixes = ["arg:", "aux:", ""] * 3
    stored = {prefixes[i] + name: array for i, (name, array) in enumerate(every_dtype.items())}
    weights = read_weights(write_checkpoint(stored, version=version))
    assert list(weights) == list(every_dtype)
    for name, array in weights.items():
        np.testing.assert_array_equal(array, every_dtype[name], strict=True)
        assert array.flags.aligned


def test_version_3_has_scalars_and_empty_arrays(write_checkpoint):
    stored = {"scalar": np.array(2.5), "empty": np.ones((2, 0), np.float32)}
    weights = read_weights(write_checkpoint(stored, version=3))
    for name, array in stored.items():
        np.testing.assert_array_equal(weights[name], array, strict=True)


def test_sparse_arrays_are_refused_by_name(saved):
    with pytest.raises(ValueError, match=r"rows is sparse \(row_sparse\)"):
        read_weights(Checkpoint(saved / "unused", saved / "sparse.params"))


def test_one_name_for_two_arrays_is_refused(write_checkpoint):
    with pytest.raises(ValueError, match="two arrays named w"):
        read_weights(write_checkpoint({"arg:w": np.ones(1), "aux:w": np.ones(1)}))


@pytest.mark.parametrize(
    ("offset", "replacement", "message"),
    [
        (0, b"PK", "not an MXNet .params file"),
        (16, struct.pack("<Q", 1 << 60), "cut short"),
        (28, struct.pack("<i", 7), "7 is no storage type"),
        (32, struct.pack("<i", 1 << 30), "1073741824 axes"),
        (36, struct.pack("<q", -2), r"shape \(-2, 3\)"),
        (36, struct.pack("<q", 1 << 40), "cut short"),
        (36, struct.pack("<2q", 0, 1 << 62), "has the shape"),
        (60, struct.pack("<i", 12), "dtype code is 12"),
        (88, struct.pack("<Q", 0), "1 arrays but 0 names"),
        (104, b"\xff", "not UTF-8"),
        (109, b"abc", "3 bytes follow"),
    ],
)
def test_damage_is_explained(write_checkpoint, offset, replacement, message):
    checkpoint = write_checkpoint(ONE)
    with checkpoint.params.open("r+b") as file:
        file.seek(offset)
        file.write(replacement)
    with pytest.raises(ValueError, match=f"net-0000.params.*{message}"):
        read_weights(checkpoint)


@pytest.mark.parametrize("version", range(4))
def test_a_file_cut_anywhere_says_so(write_checkpoint, tmp_path, version):
    checkpoint = write_checkpoint(ONE, version=version)
    whole = checkpoint.params.read_bytes()
    for length in range(1, len(whole)):
        cut = tmp_path / f"{length}.params"
        cut.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{length}.params is cut short"):
            read_weights(checkpoint._replace(params=cut))


def test_fuzzed_files_are_read_within_bounds_or_named(
    write_checkpoint, every_dtype, saved, tmp_path
):
    seeds = [write_checkpoint(every_dtype, version=v).params.read_bytes() for v in range(4)]
    seeds.append((saved / "sparse.params").read_bytes())
    rng = random.Random(0)
    messages = []
    for trial in range(1500):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(data))
            patch = rng.choice([rng.randbytes(1), rng.randbytes(8), b"\xff" * 4, bytes(4)])
            data[start : start + rng.choice([len(patch)] * 4 + [0])] = patch
        path = tmp_path / f"{trial}.params"
        path.write_bytes(data)
        try:
            weights = read_weights(Checkpoint(path, path))
        except ValueError as error:
            messages.append(str(error))
        else:
            assert sum(array.nbytes for array in weights.values()) < len(data)
    assert 500 < len(messages) < 1500
    assert all(message.startswith(str(tmp_path)) for message in messages)
