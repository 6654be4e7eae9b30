"""Any tensor as a NumPy array, without a copy where its memory can be reached."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]

_DLPACK_CPU = 1


def as_array(x: Any) -> Array:
    """View a NumPy array, a torch tensor, a DLPack or buffer object, or a list, as an array."""
    if type(x) is np.ndarray:
        return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        return from_torch(x)
    if isinstance(x, bytes):
        return np.frombuffer(x, np.uint8)
    if hasattr(x, "__dlpack__"):
        with suppress(TypeError):  # which is how CuPy refuses
            if hasattr(x, "__array__"):
                return as_array(np.asarray(x))
        on_host = x.__dlpack_device__()[0] == _DLPACK_CPU
        return np.from_dlpack(x) if on_host else np.from_dlpack(x, device="cpu")
    return as_array(np.asarray(x))


def as_floats(x: Any) -> Array:
    """As `as_array`, but Python's integers count as reals."""
    array = as_array(x)
    if isinstance(x, (list, tuple, range, int)) and array.dtype.kind in "iu":
        return array.astype(np.float64)
    return array


def as_output(out: Any) -> Array | None:
    """View `out=` as an array, refusing whatever would have to be copied."""
    if out is None or isinstance(out, np.ndarray):
        return out
    if isinstance(out, (list, tuple)) or str(getattr(out, "device", "cpu")) != "cpu":
        raise TypeError("out must be an array, a tensor or a buffer in the host's memory")
    return as_array(out)


def from_torch(tensor: torch.Tensor, share: Callable[[torch.Tensor], Array] | None = None) -> Array:
    """The dense values of a tensor. `share` replaces `Tensor.numpy` as the way to its memory."""
    if share is None:
        try:
            return tensor.numpy()
        except TypeError, RuntimeError:
            pass  # It needs one of the steps below, and asking which costs more than trying.
    import torch

    if tensor.is_meta:
        raise ValueError("the tensor is on the meta device, so it has no values: load them first")
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = torch.nested.to_padded_tensor(tensor, 0.0)
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        raise TypeError("the tensor is already quantized: pass its .int_repr() or .dequantize()")
    tensor = tensor.cpu().resolve_conj().resolve_neg()
    share = share or torch.Tensor.numpy
    name = str(tensor.dtype).removeprefix("torch.")
    if name in np.sctypeDict and not name.startswith(("bfloat", "float8")):
        return share(tensor)
    dtype = dtype_named(name)
    return share(tensor.view(getattr(torch, f"int{8 * dtype.itemsize}"))).view(dtype)


def to_torch(array: Array) -> torch.Tensor:
    """A copy of an array."""
    import torch

    if array.dtype.type.__module__ != "ml_dtypes":
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
    return torch.from_numpy(array.view(f"i{array.itemsize}").copy()).view(
        getattr(torch, array.dtype.name)
    )


def dtype_named(name: DTypeLike) -> np.dtype[Any]:
    """The numeric dtype of this name, bfloat16 and the 8-bit floats included."""
    if isinstance(name, str) and name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401 (registers its names with NumPy)
    try:
        dtype = np.dtype(name)
    except TypeError, SyntaxError:
        dtype = np.dtype(object)
    if not is_numeric(dtype):
        raise TypeError(f"{name!r} is no dtype that tdq knows, such as float32, bfloat16 or int8")
    return dtype


def is_numeric(dtype: np.dtype[Any]) -> bool:
    if dtype.type in (np.longdouble, np.clongdouble) or not dtype.isnative:
        return False
    return dtype.kind in "biufc" or dtype.type.__module__ == "ml_dtypes"


def is_kernel_float(dtype: np.dtype[Any]) -> bool:
    """Whether this is one of the four dtypes that can be quantized as they are."""
    return dtype.type.__name__ in ("float32", "float16", "bfloat16", "float64")


def is_float(dtype: np.dtype[Any]) -> bool:
    """With the narrow floats, which are widened before a kernel reads them."""
    return is_kernel_float(dtype) or (is_narrow(dtype) and "float" in dtype.name)


def is_integer(dtype: np.dtype[Any]) -> bool:
    """With bool, and with the 2- and 4-bit integers, which have no kind of their own."""
    return dtype.kind in "biu" or (dtype.kind == "V" and "int" in dtype.name)


def complex_parts(array: Array) -> Array:
    """A complex array as reals, with a last axis for its two parts."""
    return array[..., None].view(array.real.dtype)


def is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether this is a dtype of at most 8 bits that only ml_dtypes knows."""
    return dtype.itemsize == 1 and dtype.type.__module__ == "ml_dtypes"


def bytes_of(array: Array) -> Array:
    """The bytes of a C-contiguous array, flat."""
    return array.reshape(-1).view(np.uint8)
