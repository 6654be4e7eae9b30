import numpy as np
import pytest
from integer_layers import dump_layer


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture
def check(tmp_path):
    """Asserts that a layer runs in integers, and gives exactly what is expected."""

    def run(expected, arithmetic, *layer, **attributes):
        entry = dump_layer(tmp_path, arithmetic, *layer, **attributes).activations["y"]
        assert entry.record.layer.arithmetic == arithmetic
        np.testing.assert_array_equal(entry.array, expected, strict=True)

    return run
