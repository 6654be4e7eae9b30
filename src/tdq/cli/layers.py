"""tdq info, for a graph"""

from tdq.capture.source import GraphSource
from tdq.cli import models, reports


def print_layers(model: GraphSource, shapes: list[str] | None, as_json: bool) -> None:
    rows = [
        {
            "name": output.name,
            "op": op,
            "dtype": None if output.dtype is None else output.dtype.name,
            "shape": output.shape,
            "parameters": parameters,
        }
        for output, op, parameters in model.layers(models.read_inputs(None, shapes, 0, model))
    ]
    if as_json:
        reports.print_json({"layers": rows})
        return
    cells = (
        ["?" if value is None else str(value).replace("'", "") for value in row.values()]
        for row in rows
    )
    reports.print_table(["tensor", "op", "dtype", "shape", "parameters"], cells, left=4)
