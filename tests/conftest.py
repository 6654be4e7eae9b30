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


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """A float ONNX model, and as `qdq` its int8 form."""
    from float_graphs import save_network  # a wheel's tests run with no framework

    return save_network(tmp_path_factory.mktemp("models") / "float.onnx")


@pytest.fixture(scope="session")
def qdq(network):
    from float_graphs import samples

    calibration = tdq.calibrate(network, None, samples(8))
    return tdq.to_qdq(network, network.with_name("qdq.onnx"), calibration).path
