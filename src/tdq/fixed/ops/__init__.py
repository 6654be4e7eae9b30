"""The ops that run in integers. They need NumPy and the core alone, so a dump can be replayed."""

from collections.abc import Callable

from tdq.fixed.ops import elementwise, pools, products
from tdq.fixed.ops.job import Job, Outcome

PRODUCTS = ("Conv", "Gemm", "MatMul")
RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
# These only move values. Their job is given the moved ones, and changes the scale if need be.
MOVES = (
    *RESHAPES, "Transpose", "Slice", "Split", "Gather", "Pad", "Resize", "Expand", "Tile",
    "DepthToSpace", "SpaceToDepth",
)  # fmt: skip

OPS: dict[str, Callable[[Job], Outcome]] = {
    "Conv": products.convolve,
    "Gemm": products.multiply_matrices,
    "MatMul": products.multiply_matrices,
    "Add": elementwise.add,
    "Mul": elementwise.multiply,
    "Concat": elementwise.concatenate,
    "MaxPool": pools.max_pool,
    "AveragePool": pools.average_pool,
    "GlobalAveragePool": pools.mean,
    "ReduceMean": pools.mean,
    **dict.fromkeys(("Relu", "Clip", "Requantize", *MOVES), elementwise.change_scale),
}


def execute(job: Job) -> Outcome:
    try:
        return OPS[job.layer.op](job)
    except ValueError as error:
        raise ValueError(f"{job.layer.name} ({job.layer.op}) cannot run: {error}") from None
