import multiprocessing
import os
import signal
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import distributed
import numpy as np
import pytest
import torch
from networks import Apply, CountsArrivals, image, needs_torchscript, residual
from processes import python, start
from reference import assert_same
from torch import nn

import tdq

SAMPLES = [image(seed) for seed in range(6)]


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


@contextmanager
def dask():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
    }
    with (
        mock.patch.dict(os.environ),  # Dask sets thread counts there
        distributed.LocalCluster(
            **options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client.get_executor()


def test_the_weights_once_and_a_dump_for_each_sample(out):
    tdq.dump_batch(residual(), out, iter(SAMPLES), bits=8)
    batch = tdq.load(out)
    assert (batch.finished, len(batch.samples), batch.verify()) == (True, 6, [])
    assert [path.parent.parent for path in out.rglob("*stem.weight.bin")] == [out]
    for sample, x in zip(batch.samples, SAMPLES, strict=True):
        assert_same(sample.activations[":output"].array, residual()(x).detach().numpy())
        assert sample.weights is batch.weights


@pytest.mark.parametrize(
    "executor",
    [
        lambda: ThreadPoolExecutor(2),
        lambda: ProcessPoolExecutor(2, multiprocessing.get_context("fork")),
        dask,
    ],
    ids=["threads", "processes", "dask"],
)
def test_executors_give_the_serial_bytes_and_get_the_model_once(tmp_path, executor):
    torch.manual_seed(0)
    model = CountsArrivals(nn.Conv2d(3, 64, 3), nn.Flatten(), nn.Linear(64 * 30 * 30, 8))
    model._log = tmp_path / "arrivals"
    samples = [torch.randn(4, 3, 32, 32) for _ in range(8)]
    tdq.dump_batch(model, tmp_path / "serial", samples, bits=8)
    with executor() as running:
        tdq.dump_batch(model, tmp_path / "spread", samples, bits=8, executor=running)
    assert contents(tmp_path / "spread") == contents(tmp_path / "serial")
    assert 1 <= len(model._log.read_text().split()) <= 2


def test_a_model_may_be_annotated_with_a_type_that_was_not_imported(out):
    class Doubling(nn.Module):
        def forward(self, x: NotImported):  # noqa: F821
            return 2 * x

    forward, annotate = Doubling.forward, Doubling.forward.__annotate__
    with ThreadPoolExecutor(1) as executor:
        batch = tdq.dump_batch(Doubling(), out, SAMPLES[:1], executor=executor)
    assert_same(batch.samples[0].activations[":output"].array, 2 * SAMPLES[0].numpy())
    assert forward.__annotate__ is annotate


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("kind", [pytest.param("script", marks=needs_torchscript), "export"])
def test_graphs_reach_workers_too(out, kind):
    model = residual()
    graph = torch.jit.script(model) if kind == "script" else torch.export.export(model, (image(),))
    with ThreadPoolExecutor(1) as executor:
        batch = tdq.dump_batch(graph, out, SAMPLES[:1], executor=executor)
    assert_same(batch.samples[0].activations[":output"].array, model(SAMPLES[0]).detach().numpy())


def test_ctrl_c_leaves_no_lock_that_would_refuse_the_next_run(out):
    script = """
        import sys, tdq, torch
        from processes import interrupt_everywhere
        job = lambda: tdq.dump_batch(torch.nn.Tanh(), sys.argv[1], [torch.ones(2)])
        print(interrupt_everywhere(job, within="/store/"))
    """
    assert int(python(script, out).stdout) > 20
    assert tdq.load(out).verify() == []


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_batch_resumes_without_redoing_samples(tmp_path, out, signal_number):
    script = """
        import itertools, sys, tdq
        from networks import image, residual
        tdq.dump_batch(residual(), sys.argv[1], map(image, itertools.count()), bits=8)
    """
    for wanted in (2, 9):
        with start(script, out) as writer:
            while not (out / f"samples/{wanted:06}").exists() and writer.poll() is None:
                time.sleep(0.007)
            with pytest.raises(tdq.DumpError, match="another run"):
                tdq.dump_batch(residual(), out, SAMPLES, bits=8)
            writer.send_signal(signal_number)
            assert writer.wait(60) == -signal_number
        killed = tdq.load(out)
        assert killed.verify() == [f"{out} is a batch that is not finished."]
    done = {sample.path: sample.path.stat().st_ino for sample in killed.samples}
    samples = [image(seed) for seed in range(len(done) + 2)]
    tdq.dump_batch(residual(), out, samples, bits=8)
    tdq.dump_batch(residual(), tmp_path / "fresh", samples, bits=8)
    assert contents(out) == contents(tmp_path / "fresh")
    assert done == {path: path.stat().st_ino for path in done}


def changed(change):
    model = residual()
    with torch.no_grad():
        change(model)
    return model


@pytest.mark.parametrize(
    ("model", "samples", "options", "message"),
    [
        (changed(lambda model: model.fc.bias.add_(1)), SAMPLES, {}, "other weights"),
        (
            changed(lambda model: setattr(model.block.bn, "eps", 0.1)),
            SAMPLES,
            {},
            "other model code",
        ),
        (
            changed(lambda model: setattr(model, "_how", {"act": torch.relu})),
            SAMPLES,
            {},
            "settings",
        ),
        (residual(), SAMPLES, {"bits": 8}, "other options"),
        (residual(), SAMPLES[::-1], {}, "other inputs for sample 0"),
        (residual(), SAMPLES[:2], {}, "3 samples, not 2"),
    ],
)
def test_different_runs_are_never_mixed(out, model, samples, options, message):
    tdq.dump_batch(residual(), out, SAMPLES[:3], exclude="fc")
    before = contents(out)
    with pytest.raises(tdq.DumpError, match=message):
        tdq.dump_batch(model, out, samples, exclude="fc", **options)
    assert contents(out) == before
    assert len(tdq.dump_batch(model, out, samples, overwrite=True, **options).samples) == len(
        samples
    )


def test_a_failing_sample_is_named_and_the_others_are_kept(out):
    with ThreadPoolExecutor(1) as executor, pytest.raises(RuntimeError, match="This was sample 2"):
        tdq.dump_batch(residual(), out, [*SAMPLES[:2], torch.ones(1)], executor=executor)
    assert (tdq.load(out).finished, sorted(os.listdir(out / "samples"))) == (
        False,
        ["000000", "000001"],
    )


@pytest.mark.parametrize("samples", [[], [torch.ones(1)]])
def test_bad_samples_do_not_cost_the_old_batch(out, samples):
    tdq.dump_batch(residual(), out, SAMPLES[:2])
    before = contents(out.parent)
    with pytest.raises((ValueError, RuntimeError)):
        tdq.dump_batch(residual(), out, samples, overwrite=True)
    assert contents(out.parent) == before


def test_autocast_reaches_workers_and_is_never_mixed(out):
    with torch.autocast("cpu"), ThreadPoolExecutor(1) as executor:
        batch = tdq.dump_batch(residual(), out, SAMPLES[:1], executor=executor)
    assert batch.samples[0].activations[":output"].dtype.name == "bfloat16"
    with pytest.raises(tdq.DumpError, match="autocast"):
        tdq.dump_batch(residual(), out, SAMPLES)


def test_a_folder_of_float64_fits_a_model_from_a_file(tmp_path, out):
    torch.save(model := residual(), tmp_path / "model.pt")
    np.save(tmp_path / "0.npy", image().double().numpy())
    batch = tdq.dump_batch(tmp_path / "model.pt", out, tmp_path, trust=True)
    assert_same(batch.samples[0].activations[":output"].array, model(image()).detach().numpy())


def test_options_that_match_nothing_are_told_once(out):
    options = {"exclude": ["stme", "fc.bias"], "layout": tdq.Layout("CHW", "HWC")}
    with pytest.warns(UserWarning, match="'stme'$|layout CHW") as told:
        tdq.dump_batch(residual(), out, SAMPLES[:2], **options)
    assert len(told) == 2


@dataclass(slots=True)
class Slotted:
    x: torch.Tensor


@pytest.mark.parametrize(
    ("wrap", "unwrap"), [(Slotted, lambda s: s.x), (lambda x: deque([x]), lambda d: d[0])]
)
def test_every_value_of_a_sample_counts_in_any_container(out, wrap, unwrap):
    model, x = Apply(lambda _, given: unwrap(given)), torch.zeros(64, 64)
    for _ in range(2):
        tdq.dump_batch(model, out, [wrap(x.clone())])
    x[30, 30] = 5
    with pytest.raises(tdq.DumpError, match="other inputs"):
        tdq.dump_batch(model, out, [wrap(x)])


@pytest.mark.parametrize(
    "scaling",
    [lambda k: lambda _, x: x * k, lambda k: lambda _, x, k=k: x * k],
    ids=["closure", "default"],
)
def test_what_a_function_holds_is_a_setting(out, scaling):
    for _ in range(2):
        tdq.dump_batch(Apply(scaling(1)), out, SAMPLES[:1])
    with pytest.raises(tdq.DumpError, match="settings"):
        tdq.dump_batch(Apply(scaling(2)), out, SAMPLES[:2])


def test_a_function_may_fill_a_cache(out):
    cache = {}
    model = Apply(lambda _, x: x * cache.setdefault("gain", 2))
    tdq.dump_batch(model, out, SAMPLES[:1])
    assert len(tdq.dump_batch(model, out, SAMPLES[:2]).samples) == 2
