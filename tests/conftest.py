import pytest

import tdq


@pytest.fixture(params=tdq.isas())
def isa(request):
    """Runs a test on each instruction set that this machine has."""
    before = tdq.active_isa()
    tdq.set_isa(request.param)
    yield request.param
    tdq.set_isa(before)
