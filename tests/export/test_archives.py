import numpy as np
import pytest
import reference
import safetensors.numpy
import safetensors.torch
import torch

import tdq


def read(path):
    if path.suffix == ".safetensors":
        return safetensors.numpy.load_file(path)
    with np.load(path) as archive:
        return dict(archive)


def test_npz_holds_every_dtype(every_dtype, arrays, tmp_path):
    tdq.export_dump(every_dtype, tmp_path / "all.npz")
    found = read(tmp_path / "all.npz")
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        is_foreign = name in ("bfloat16", "float8_e4m3fn")
        reference.assert_same(found[name], array.astype(np.float32) if is_foreign else array)


def test_safetensors_holds_every_dtype_that_it_has(every_dtype, arrays, tmp_path):
    path = tmp_path / "all.safetensors"
    with pytest.raises(ValueError, match="complex128, which safetensors cannot hold"):
        tdq.export_dump(every_dtype, path)
    assert not list(tmp_path.iterdir())
    tdq.export_dump(every_dtype, path, exclude="complex128")
    found = safetensors.torch.load_file(path)
    assert set(found) == set(arrays) - {"complex128"}
    for name, tensor in found.items():
        array = arrays[name]
        assert (str(tensor.dtype), tensor.shape) == (f"torch.{array.dtype}", array.shape)
        assert not array.size or bytes(tensor.ravel().view(torch.uint8)) == array.tobytes()


@pytest.mark.parametrize("format", ["npz", "safetensors"])
def test_integers_are_logical_and_come_with_their_meaning(format, tmp_path):
    x = np.random.default_rng(0).standard_normal((3, 5, 4), np.float32)
    schemes = {
        "channels": tdq.Scheme(8, axis=-2, symmetric=False),
        "groups": tdq.Scheme(4, group_size=2, packed=True),
    }
    layout = tdq.Layout("ABC", "CAB", align={"B": 8})
    dump = tdq.dump(
        dict.fromkeys(schemes, x), tmp_path / "golden", weights=schemes, weight_layout=layout
    )
    found = read(tdq.export_dump(dump, tmp_path / f"out.{format}").files[0])
    for name, scheme in schemes.items():
        scale, zero_point = reference.derive(x, scheme)
        reference.assert_same(found[name], reference.quantize(x, scheme, scale, zero_point))
        reference.assert_same(found[f"{name}:scale"].ravel(), scale.ravel())
    steps = found["channels"] - found["channels:zero_point"]
    assert np.abs(steps * found["channels:scale"] - x).max() < 0.02
    assert (found["groups:axis"], found["groups:group_size"]) == (2, 2)


@pytest.mark.parametrize("format", ["npz", "safetensors"])
def test_a_name_that_cannot_be_a_key_goes_by_its_file(format, odd_names, tmp_path):
    values = {name: np.float32([number + 1]) for number, name in enumerate(odd_names)}
    dump = tdq.dump(values, tmp_path / "golden", bits=8)
    found = read(tdq.export_dump(dump, tmp_path / f"out.{format}").files[0])
    unfit = {"__metadata__", "x.npy", "x:scale", "../../up", "back\\", "x\0y"}
    assert len(found) == 2 * len(values)
    for name, value in values.items():
        key = dump.weights[name].record.files["quantized"].path if name in unfit else name
        assert found[key] * found[f"{key}:scale"] == pytest.approx(value)
