from pathlib import Path

import numpy as np

import tdq


def test_export(run):
    tdq.dump({"a": np.float32([1, -1, 0]), "b": np.float32([2])}, "golden", bits=8)
    assert run("export golden -o c").startswith("c: 2 tensors in 6 files")
    assert "--overwrite" in run("export golden -o c", 2)
    run("export golden -o c --table-only --prefix net --overwrite")
    assert sorted(path.name for path in Path("c").glob("*.c")) == ["net.c", "tdq_check.c"]
    assert "give one of them" in run("export golden -o d --table-only --data a", 2)

    run("export golden -o rom --format HEX --word-bits 32 --byte-order big --include a")
    assert [path.read_text() for path in Path("rom").rglob("*.hex")] == ["7f810000\n"]
    run("export golden -o floats.npz --floats --exclude a")
    assert dict(np.load("floats.npz")) == {"b": [2]}
