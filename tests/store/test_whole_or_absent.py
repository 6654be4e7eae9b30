"""Whatever happens to a writer, its folder holds a whole dump or none."""

import errno
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from processes import python, start

import tdq
from tdq.store import staging

OLD, NEW = {"old": np.ones(3)}, {"new": np.zeros(2)}
WRITE_FOREVER = """
    import sys, numpy as np, tdq
    state = {f"w{i}": np.full(50_000, i, np.float32) for i in range(30)}
    tdq.dump, print(flush=True)
    while True:
        tdq.dump(state, sys.argv[1], bits=8, overwrite=True)
"""


def assert_only(out, state):
    dump = tdq.load(out)
    assert (list(dump.weights), dump.verify(), os.listdir(out.parent)) == (
        list(state),
        [],
        [out.name],
    )


@pytest.fixture
def no_exchange(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EINVAL, "no exchange here")

    monkeypatch.setattr(staging._core, "exchange_paths", refuse)


def test_replacing_needs_overwrite(out):
    out.mkdir()
    tdq.dump(OLD, out)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tdq.dump(NEW, out)
    assert_only(out, OLD)
    tdq.dump(NEW, out, overwrite=True)
    assert_only(out, NEW)


@pytest.mark.usefixtures("no_exchange")
def test_replacing_where_folders_cannot_be_exchanged(out, monkeypatch):
    tdq.dump(OLD, out)
    rename = Path.rename

    def fail_half_way(path, target):
        if path.name.endswith("tdq-new"):
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", fail_half_way)
        with pytest.raises(KeyboardInterrupt):
            tdq.dump(NEW, out, overwrite=True)
    assert_only(out, OLD)
    tdq.dump(NEW, out, overwrite=True)
    assert_only(out, NEW)


def test_a_dump_that_a_killed_writer_had_moved_aside_comes_back(out):
    tdq.dump(OLD, out)
    out.rename(out.with_name(f".{out.name}.tdq-old"))
    out.with_name(f".{out.name}.tdq-new").mkdir()
    with pytest.raises(FileExistsError):
        tdq.dump(NEW, out)
    assert_only(out, OLD)


@pytest.mark.parametrize("is_dump", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "weights/mine.bin", "manifest.json"])
def test_a_folder_with_anything_else_is_never_emptied(out, is_dump, name):
    tdq.dump(OLD, out) if is_dump else (out / "weights").mkdir(parents=True)
    (out / name).unlink(missing_ok=True)
    (out / name).write_text("mine")
    with pytest.raises(FileExistsError):
        tdq.dump(NEW, out, overwrite=True)
    assert (out / name).read_text() == "mine"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_at_any_moment(out, signal_number):
    rng = np.random.default_rng(signal_number)
    for delay in rng.uniform(0, 0.06, 12):
        with start(WRITE_FOREVER, out) as writer:
            writer.stdout.readline()
            time.sleep(delay)
            writer.send_signal(signal_number)
            assert writer.wait(60) == -signal_number
        if out.exists():
            assert tdq.load(out).verify() == []
    tdq.dump(NEW, out, overwrite=True)
    assert_only(out, NEW)


def test_ctrl_c_is_obeyed_wherever_it_lands(out):
    script = """
        import sys, numpy as np, tdq
        from processes import interrupt_everywhere
        state = {"w": np.ones(3)}
        print(interrupt_everywhere(lambda: tdq.dump(state, sys.argv[1], bits=8, overwrite=True)))
    """
    assert int(python(script, out).stdout) > 100
    assert_only(out, ["w"])


def test_two_writers_never_mix(out):
    script = """
        import sys, numpy as np, tdq
        state = {f"{sys.argv[2]}{i}": np.full(20_000, i, np.float32) for i in range(20)}
        done = 0
        while done < 15:
            try:
                tdq.dump(state, sys.argv[1], overwrite=True)
                done += 1
            except tdq.DumpError as error:
                assert "another run" in str(error)
    """
    with start(script, out, "a") as first, start(script, out, "b") as second:
        assert [first.communicate(timeout=120)[1], second.communicate(timeout=120)[1]] == ["", ""]
    assert_only(out, [f"{next(iter(tdq.load(out).weights))[0]}{i}" for i in range(20)])


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (300_000, {}),
        (5_000_000, {}),
        (9_000_000, {"bits": 8, "keep": "quantized"}),
        (200_000, {"text": True}),
    ],
    ids=["queued", "streamed", "mapped", "text"],
)
def test_no_room_is_an_error_that_names_the_file(out, count, options):
    tdq.dump(OLD, out)
    script = f"""
        import resource, sys, numpy as np, tdq
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        state = {{"w": np.random.default_rng(0).standard_normal({count}, np.float32)}}
        try:
            tdq.dump(state, sys.argv[1], overwrite=True, **{options})
        except OSError as error:
            print(error.errno, error.filename)
    """
    assert python(script, out).stdout.startswith(f"{errno.EFBIG} {out}/weights/0-w")
    assert_only(out, OLD)


def test_no_room_for_the_manifest_is_the_error_even_if_it_was_caught(out):
    script = """
        import contextlib, resource, sys, torch, tdq
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            with tdq.record(torch.nn.Tanh(), sys.argv[1], bits=8) as model:
                for _ in range(2000):
                    with contextlib.suppress(OSError):
                        model(torch.ones(3))
        except OSError as error:
            print(error.errno, error.filename)
    """
    assert python(script, out).stdout == f"{errno.EFBIG} {out}/manifest.json\n"
    assert not out.exists()
