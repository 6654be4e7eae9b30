"""What calibration keeps of the activations that go by."""

from collections.abc import Callable

import numpy as np

from tdq import _core
from tdq.arrays.convert import is_float, is_narrow
from tdq.store.options import Policy
from tdq.store.tensor import Discard, Integers, Tensor

Statistic = _core.Range | _core.Histogram


class Statistics(Discard):
    """A sink with a range or a histogram for each float tensor. Merging them is exact."""

    def __init__(self, policy: Policy, wants_histograms: bool) -> None:
        self.found: dict[str, Statistic] = {}
        self.policy = policy
        self._kind = _core.Histogram if wants_histograms else _core.Range

    def add(self, tensor: Tensor, number: int) -> None:
        if tensor.is_weight or not self.policy.wants(tensor):
            return
        values = tensor.read()
        if isinstance(values, Integers) or not is_float(values.dtype):
            return
        if is_narrow(values.dtype):
            values = values.astype(np.float32)
        statistic = self._of(tensor.first_name)
        if isinstance(statistic, _core.Range):
            statistic.update(values, True)
        else:
            statistic.update(values)

    def hold(self, tensor: Tensor) -> Callable[[int], None]:
        self.add(tensor, 0)
        return super().hold(tensor)

    def merge(self, other: Statistics) -> None:
        self.policy.matched |= other.policy.matched
        for name, statistic in other.found.items():
            self._of(name).merge(statistic)  # type: ignore[arg-type]

    def _of(self, name: str) -> Statistic:
        if name not in self.found:
            self.found[name] = self._kind()
        return self.found[name]
