import pytest

import tdq


@pytest.fixture(params=tdq.isas())
def isa(request):
    """Runs a test on each instruction set that this machine has."""
    before = tdq.active_isa()
    tdq.set_isa(request.param)
    yield request.param
    tdq.set_isa(before)


@pytest.fixture
def out(tmp_path):
    """A place for a dump, in a folder that holds nothing else."""
    (tmp_path / "dumps").mkdir()
    return tmp_path / "dumps" / "golden"
