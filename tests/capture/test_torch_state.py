"""Dumping changes neither a model's result, nor the model, nor the caller's inputs."""

import types

import pytest
import torch
from networks import Apply, image, needs_torchscript, residual
from processes import python
from reference import assert_same
from torch import nn

import tdq


def test_one_tensor_given_three_times_stays_one(out):
    attention, x = nn.MultiheadAttention(96, 4, batch_first=True).eval(), torch.randn(2, 5, 96)
    with torch.no_grad():
        expected = attention(x, x, x)[0]
    assert_same(
        tdq.dump(attention, out, (x, x, x)).activations[":output.0"].array, expected.numpy()
    )


def test_objects_among_the_inputs_and_buffers_are_left_as_they_were(out):
    def step(self, cache):
        cache.keys.append(self.count.add_(1).clone())
        return cache.keys[0].add_(1)

    model, cache = Apply(step), types.SimpleNamespace(keys=[torch.zeros(())])
    model.register_buffer("count", torch.zeros(()))
    assert tdq.dump(model, out, cache).activations[":output"].array == 1
    assert (model.count, cache.keys) == (0, [0])


def test_weights_are_those_of_eval_mode(out):
    class Merging(nn.Linear):
        def train(self, mode=True):
            self.weight.data += self.training - mode
            return super().train(mode)

    model = Merging(1, 1, bias=False)
    model.weight.data.fill_(2)
    dump = tdq.dump(model, out, torch.ones(1))
    assert dump.weights["weight"].array == dump.activations[":output"].array == 3
    assert model.weight == 2


def test_ctrl_c_while_the_model_is_put_back_does_not_stop_that(out):
    class Interrupted(nn.Tanh):
        presses = 1

        def train(self, mode=True):
            if mode and self.presses:
                self.presses -= 1
                raise KeyboardInterrupt
            return super().train(mode)

    model = nn.Sequential(Interrupted(), nn.Dropout())
    with pytest.raises(KeyboardInterrupt):
        tdq.dump(model, out, torch.ones(1))
    assert [module.training for module in model.modules()] == [True] * 3


def test_ctrl_c_never_blocks_the_next_dump_or_leaves_torch_switched(out):
    script = """
        import sys, tdq, torch
        from processes import interrupt_everywhere
        job = lambda: tdq.dump(torch.nn.Tanh(), sys.argv[1], torch.ones(2), overwrite=True)
        for within in ("/graphs/", "/autograd/"):
            assert interrupt_everywhere(job, within) > 3
        print(torch.backends.cudnn.allow_tf32, torch.is_grad_enabled())
    """
    assert python(script, out).stdout == "True True\n"


def test_ctrl_c_leaves_no_op_watched_and_no_fast_path_off(out):
    script = """
        import sys, tdq, torch, torch._dynamo
        from processes import interrupt_everywhere
        options = dict(level="ops", open_attention=True, overwrite=True)
        job = lambda: tdq.dump(torch.nn.Tanh(), sys.argv[1], torch.ones(2), **options)
        for within in ("_python_dispatch.py", "/jit/", "/attention/", "/_dynamo/", "watch.py"):
            assert interrupt_everywhere(job, within) > 3
            print(
                torch._C._len_torch_dispatch_stack(),
                torch._C._get_graph_executor_optimize(),
                torch.backends.cuda.flash_sdp_enabled(),
                torch.backends.mha.get_fastpath_enabled(),
                torch._dynamo.eval_frame._stance.stance,
            )
    """
    assert python(script, out).stdout == "0 True True True default\n" * 5


def test_constants_count_as_weights(tmp_path):
    model = Apply(lambda self, x: x * self.table)
    model.table = torch.arange(3.0)
    assert tdq.dump(model, tmp_path / "eager").weights["table"].array.tolist() == [0, 1, 2]


@needs_torchscript
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_frozen_weights_are_found(tmp_path):
    frozen = tdq.dump(torch.jit.freeze(torch.jit.script(residual())), tmp_path / "frozen", image())
    assert (4, 3, 3, 3) in [entry.shape for entry in frozen.weights.values()]


def test_views_of_fresh_memory_are_repeatable(out):
    model = Apply(lambda _, x: torch.empty(2, 400)[0].copy_(x))
    assert (
        not tdq.dump(model, out, torch.ones(400), level="ops")
        .activations["/select:output"]
        .array.any()
    )


def test_calls_that_cannot_be_saved_are_listed(out):
    def forward(self, x):
        with pytest.raises(RuntimeError):
            self.failing(x)
        return torch.vmap(self.mapped)(x)

    dump = tdq.dump(
        Apply(forward, failing=nn.Linear(9, 1), mapped=nn.Linear(4, 1)), out, torch.ones(2, 4)
    )
    assert {"failing", "mapped"} <= set(dump.not_captured)


def test_cudnn_computes_in_float32_until_the_last_dump_ends(tmp_path):
    seen = []

    def note(_, x):
        seen.append(torch.backends.cudnn.allow_tf32)
        return x + 1

    def dump_another(model, x):
        tdq.dump(Apply(note), tmp_path / "inner", x)
        return note(model, x)

    tdq.dump(Apply(dump_another), tmp_path / "outer", image())
    assert seen == [False, False]
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("count", [300_000, 2_200_000], ids=["copied", "borrowed"])
def test_large_activations_are_saved_before_they_change(out, count):
    x = torch.randn(count)

    def count_up(model, x):
        for _ in range(20):
            model.tap(x.add_(1))
        return x

    found = tdq.dump(Apply(count_up, tap=nn.Identity()), out, x, bits=8).activations
    for call in range(20):
        entry = found[f"tap#{call}:output" if call else "tap:output"]
        assert_same(entry.array, x.add_(1).numpy())


def test_a_forked_child_does_not_wait_for_its_parents_threads(out):
    script = """
        import os, signal, sys, numpy as np, torch
        torch.set_num_threads(os.cpu_count())
        torch.ones(1 << 22).exp()
        if os.fork() == 0:
            signal.alarm(60)
            import tdq
            model = torch.nn.Identity()
            with tdq.record(model, sys.argv[1]):
                model(torch.from_numpy(np.ones(1 << 20, np.float32)))
            os._exit(0)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    python(script, out)
    assert tdq.load(out).activations[":output"].array.sum() == 1 << 20


def test_a_small_model_leaves_the_process_free_to_fork(out):
    script = """
        import os, signal, sys, torch, tdq
        torch.set_num_threads(os.cpu_count())
        tdq.dump(torch.nn.Sequential(torch.nn.Identity()), sys.argv[1], torch.ones(4))
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(torch.ones(1 << 20).sum() != 1 << 20))
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    python(script, out)
    assert tdq.load(out).activations[":output"].array.sum() == 4


def test_a_long_dump_is_whole_and_in_order_around_a_call_that_failed(out):
    """Its manifest is too large to wait in memory."""

    class Fallback(nn.Module):
        def __init__(self):
            super().__init__()
            self.wrong, self.step = nn.Linear(9, 9), nn.Softsign()

        def forward(self, x):
            for turn in range(1500):
                if turn == 700:
                    with pytest.raises(RuntimeError):
                        self.wrong(x)
                x = self.step(x)
            return x

    dump = tdq.dump(Fallback(), out, torch.ones(3), bits=8)
    calls = ["step", *(f"step#{turn}" for turn in range(1, 1500))]
    steps = [f"{call}:{slot}" for call in calls for slot in ("input.0", "output")]
    assert list(dump.activations) == [":input.0", *steps, ":output"]
    assert "caught" in dump.not_captured["wrong"]
    assert (out / "manifest.json").stat().st_size > 2 << 20
    assert sorted(path.name for path in out.iterdir()) == [
        "activations",
        "manifest.json",
        "weights",
    ]
    assert all(entry.quantized_path.exists() for entry in dump.activations.values())
