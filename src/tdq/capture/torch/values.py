"""A torch tensor's values, leaving the tensor as it is."""

from typing import Any

import numpy as np
import torch
from msgspec import Struct
from torch.utils.dlpack import to_dlpack

from tdq.arrays.convert import Array, from_torch
from tdq.store.tensor import Integers


class _Exported(Struct):
    tensor: torch.Tensor

    def __dlpack__(self, **_: Any) -> Any:
        return to_dlpack(self.tensor)


def _share(tensor: torch.Tensor) -> Array:
    """Unlike `Tensor.numpy`, this does not forbid the model to resize the tensor afterwards."""
    return np.from_dlpack(_Exported(tensor))


def torch_values(tensor: torch.Tensor) -> Array | Integers:
    if type(tensor) is torch.Tensor and tensor.dtype is torch.float32 and not tensor.is_neg():
        try:
            return _share(tensor)
        except RuntimeError, BufferError:
            pass  # It is not dense or not on the host, and asking first costs more than trying.
    if torch.nn.parameter.is_lazy(tensor):
        raise ValueError("a lazy module has no weights yet: run the model once, then dump it")
    if not tensor.is_quantized:
        return from_torch(tensor, _share)
    if tensor.dtype not in (torch.qint8, torch.quint8, torch.qint32):
        return from_torch(tensor.dequantize(), _share)
    integers = from_torch(tensor.int_repr(), _share)
    if tensor.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
        return Integers(integers, tensor.q_scale(), tensor.q_zero_point())
    if tensor.q_per_channel_zero_points().is_floating_point():
        return from_torch(tensor.dequantize(), _share)
    scale, zero_point = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
    return Integers(
        integers, from_torch(scale), from_torch(zero_point), tensor.q_per_channel_axis()
    )
