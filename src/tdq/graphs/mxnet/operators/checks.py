"""What several operators ask of their inputs."""

from collections.abc import Callable, Sequence

from tdq.graphs.mxnet.attributes import Attributes
from tdq.graphs.mxnet.builder import Tensor

type Table = dict[str, Callable[..., Tensor | list[Tensor]]]

_LAYOUTS = {3: "NCW", 4: "NCHW", 5: "NCDHW"}


def check_shape(tensor: Tensor, shape: Sequence[int], data: Tensor) -> None:
    if tensor.shape != tuple(shape):
        raise ValueError(f"{data} needs {tensor.name} to be {tuple(shape)}, not {tensor.shape}")


def spatial_rank(attributes: Attributes, x: Tensor) -> int:
    if x.rank not in _LAYOUTS:
        raise ValueError(f"it takes 3 to 5 axes, and got {x}")
    attributes.choice("layout", _LAYOUTS[x.rank], default=_LAYOUTS[x.rank])
    return x.rank - 2


def image_size(x: Tensor) -> tuple[int, ...]:
    if x.rank != 4:
        raise ValueError(f"it takes NCHW, and got {x}")
    return x.shape[2:]
