import argparse
import json
import pathlib
import sys
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch
from networks import image, needs_torchscript, residual
from processes import python
from reference import assert_same
from torch import nn

import tdq

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

STATE = {
    "a.weight": torch.arange(12.0).reshape(3, 4).bfloat16(),
    "a.bias": torch.tensor([1.5, -2]),
    "steps": torch.tensor(7),
    "none": torch.empty(0, 2),
}
EXTRAS = {
    "args": argparse.Namespace(rate=0.1, folder=pathlib.Path("data")),
    "best": np.float64(0.9),
    "history": np.arange(3),
    "optimizer": {"state": {0: {"step": torch.tensor(1.0)}}},
}


def sharded(path):
    path.mkdir()
    homes = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(STATE)}
    for home in set(homes.values()):
        safetensors.torch.save_file(
            {name: STATE[name] for name in STATE if homes[name] == home}, path / home
        )
    (path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


SAVERS = {
    "safetensors": lambda path: safetensors.torch.save_file(STATE, path),
    "sharded": sharded,
    "state dict": lambda path: torch.save(STATE, path),
    "old format": lambda path: torch.save(STATE, path, _use_new_zipfile_serialization=False),
    "training": lambda path: torch.save({"epoch": 3, "model_state_dict": STATE, **EXTRAS}, path),
    "nested": lambda path: torch.save({"model": {"state_dict": STATE}}, path),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.pt"


@pytest.mark.parametrize("kind", SAVERS)
def test_each_kind_of_file(path, out, kind):
    SAVERS[kind](path)
    weights = tdq.dump(path, out, bits=8, trust=kind == "old format").weights
    assert set(weights) == set(STATE)
    for name, tensor in STATE.items():
        assert f"torch.{weights[name].dtype}" == str(tensor.dtype)
        assert_same(weights[name].array.astype(np.float32), tensor.float().numpy())


def test_views_and_sparse_tensors_in_a_file(tmp_path, path):
    base = torch.arange(24.0).reshape(4, 6)
    for name, tensor in {"view": base[1:, ::2].T, "sparse": base.to_sparse()}.items():
        torch.save({"first": base + 1, "w": tensor}, path)
        assert_same(tdq.dump(path, tmp_path / name).weights["w"].array, tensor.to_dense().numpy())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, out, save):
    arrays = {
        "w": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "big": np.arange(3, dtype=">i4"),
    }
    save(tmp_path / "w.npz", **arrays)
    weights = tdq.dump(tmp_path / "w.npz", out).weights
    assert {name: entry.array.tolist() for name, entry in weights.items()} == {
        name: x.tolist() for name, x in arrays.items()
    }


def test_unusual_or_several_keys_need_a_choice(path, out):
    for keys in (["generator", "critic"], ["model", "net"]):
        torch.save(
            {
                keys[0]: {"w": torch.ones(1)},
                keys[1]: {"inner": STATE, "w": torch.ones(1)},
                "loss": torch.ones(()),
            },
            path,
        )
        with pytest.raises(ValueError, match=f"{keys[0]}, {keys[1]}.*key="):
            tdq.dump(path, out)
    assert list(tdq.dump(path, out, key="net.inner").weights) == list(STATE)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_code_runs_without_trust(tmp_path, path, out):
    torch.save({"state_dict": STATE, "extra": Trap(tmp_path / "ran")}, path)
    with pytest.raises(ValueError, match=r"checkpoint\.pt.*trust=True"):
        tdq.dump(path, out)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        pytest.param(
            lambda model, path: torch.jit.script(model).save(path), marks=needs_torchscript
        ),
        lambda model, path: torch.export.save(torch.export.export(model, (image(),)), path),
    ],
    ids=["pickled", "TorchScript", "pt2"],
)
def test_whole_models_need_trust(tmp_path, out, save):
    save(residual(), tmp_path / "model.pt2")
    with pytest.raises(ValueError, match="trust=True"):
        tdq.dump(tmp_path / "model.pt2", out, image())
    dump = tdq.dump(tmp_path / "model.pt2", out, image(), trust=True)
    assert_same(dump.activations[":output"].array, residual()(image()).detach().numpy())


def test_torchscript_where_torch_has_none(path, out, monkeypatch):
    monkeypatch.delattr(torch.jit, "load", raising=False)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model/constants.pkl", b"")
    with pytest.raises(ValueError, match=r"is TorchScript.*torch\.export"):
        tdq.dump(path, out, trust=True)


def test_the_old_format_runs_no_code_without_trust(tmp_path, path, out):
    torch.save({"extra": Trap(tmp_path / "ran")}, path, _use_new_zipfile_serialization=False)
    with pytest.raises(ValueError, match=r"checkpoint\.pt.*trust=True"):
        tdq.dump(path, out)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["safetensors", "state dict", "old format"])
def test_a_file_cut_anywhere_names_itself(path, out, kind):
    SAVERS[kind](path)
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"checkpoint\.pt"):
            tdq.dump(path, out)


def test_a_git_lfs_pointer(path, out):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(ValueError, match="git lfs pull"):
        tdq.dump(path, out)


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.", "_orig_mod.module."])
def test_loading_ignores_wrappers(path, prefix):
    state = {name: tensor + 1 for name, tensor in residual().state_dict().items()}
    torch.save({"state_dict": {prefix + name: tensor for name, tensor in state.items()}}, path)
    torch.testing.assert_close(
        dict(tdq.load_weights(residual(), path).state_dict()), state, rtol=0, atol=0
    )


def test_keys_that_do_not_fit_are_listed_and_change_nothing():
    model = nn.Linear(1, 1)
    before, state = model.weight.item(), {"weight": torch.tensor([[9.0]]), "other": torch.ones(1)}
    with pytest.raises(ValueError, match="missing keys: bias; unexpected keys: other"):
        tdq.load_weights(model, state)
    with pytest.raises(ValueError, match=r"bias is \(2,\), not \(1,\)"):
        tdq.load_weights(model, {"weight": state["weight"], "bias": torch.ones(2)})
    assert model.weight.item() == before
    with pytest.warns(UserWarning, match="missing keys: bias"):
        assert tdq.load_weights(model, state, strict=False).weight.item() == 9


def test_a_tied_weight_needs_only_one_of_its_names():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[1].weight = model[0].weight
    assert tdq.load_weights(model, {"0.weight": torch.tensor([[9.0]])})[1].weight.item() == 9


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("save", [safetensors.torch.save_file, torch.save])
def test_a_tensor_larger_than_the_budget_streams(path, out, save):
    rows = torch.arange(1.0, 16385).reshape(-1, 1)
    save({"w": (rows * torch.tensor([1.0, -0.5]).repeat(5120))}, path)
    script = """
        import sys, tdq, torch
        from processes import peak_growth
        layout = tdq.Layout("OI", "OI16o")
        options = {"weights": tdq.Scheme(axis=0), "keep": "quantized", "weight_layout": layout}
        print(peak_growth(lambda: tdq.dump(*sys.argv[1:], **options)))
    """
    assert int(python(script, path, out).stdout) < 256 << 20 < path.stat().st_size / 2
    q = tdq.load(out).weights["w"].quantized
    assert_same(q.scale, rows.numpy().ravel() / np.float32(127))
    assert (q.data[:, ::2] == 127).all()
    path.unlink()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_checkpoint_that_was_zipped_again(tmp_path, path, out, method):
    state = {"a": torch.randn(20), "b": torch.ones(30), "c": torch.randn(5000)}
    torch.save(state, tmp_path / "first.pt")
    with (
        zipfile.ZipFile(tmp_path / "first.pt") as first,
        zipfile.ZipFile(path, "w", method) as again,
    ):
        for name in first.namelist():
            again.writestr(name, first.read(name))
    for name, entry in tdq.dump(path, out).weights.items():
        assert_same(entry.array, state[name].numpy())


def test_what_lies_beside_the_weights_is_listed(tmp_path, path, out):
    torch.save({"model": STATE, "model_ema": STATE, "version": torch.__version__}, path)
    assert list(tdq.dump(path, out).not_captured) == ["model_ema"]
    np.savez(tmp_path / "w.npz", w=np.ones(2), classes=["cat"])
    assert list(tdq.dump(tmp_path / "w.npz", tmp_path / "npz").not_captured) == ["classes"]


@pytest.mark.parametrize(("second", "begin"), [("b", 2), ("a", 4)], ids=["overlap", "same name"])
def test_safetensors_must_lie_end_to_end(tmp_path, out, second, begin):
    entry = '"{}": {{"dtype": "U8", "shape": [{}], "data_offsets": [{}, {}]}}'.format
    header = f"{{{entry('a', 4, 0, 4)}, {entry(second, 6 - begin, begin, 6)}}}".encode()
    path = tmp_path / "w.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes(6))
    with pytest.raises(ValueError, match=f"is damaged: {second} does not begin where"):
        tdq.dump(path, out)


def test_a_member_of_an_npz_is_read_to_its_end(tmp_path, out):
    np.savez(path := tmp_path / "w.npz", w=np.arange(4096, dtype=np.float32))
    path.write_bytes(path.read_bytes().replace(b"(4096,)", b"(2096,)"))
    with pytest.raises(ValueError, match=r"w\.npy in .* is damaged"):
        tdq.dump(path, out)
