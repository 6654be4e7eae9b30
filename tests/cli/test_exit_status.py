"""Status 1 means a difference or damage, and nothing else does."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tdq


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("show golden w0", 0),
        ("show golden w1", 0),
        ("info golden", 0),
        ("--help", 0),
        ("compare golden golden --all --csv r.csv", 0),
        ("compare golden board --all --csv r.csv", 1),
        ("verify golden", 0),
        ("show golden absent", 2),
    ],
)
def test_a_closed_pipe(tmp_path, line, status):
    weights = {f"w{i}": np.ones(2 if i else 100_000, np.float32) for i in range(200)}
    tdq.dump(weights, tmp_path / "golden")
    tdq.dump({**weights, "w1": np.zeros(2, np.float32)}, tmp_path / "board")
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        [sys.executable, "-m", "tdq", *line.split()],
        cwd=tmp_path,
        stdout=writer,
        stderr=writer if status == 2 else subprocess.PIPE,
        check=False,
    )
    os.close(writer)
    assert (ended.returncode, ended.stderr or b"") == (status, b"")
    assert (tmp_path / "r.csv").exists() == ("--csv" in line)


@pytest.mark.parametrize("error", ["EOFError", "BrokenPipeError"])
def test_a_model_that_runs_out_of_input(run, error):
    Path(f"net_{error}.py").write_text(f"def build():\n    raise {error}(32, 'no more')")
    assert f"{error}: " in run(f"dump net_{error}.py:build -o golden", 2)
