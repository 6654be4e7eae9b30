"""What commands print."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from rich.cells import cell_len

from tdq.errors import listed, printable
from tdq.store.reader import Dump


def print_json(value: Any) -> None:
    print(msgspec.json.format(msgspec.json.encode(value), indent=2).decode())


def tell(as_json: bool, facts: Any, *lines: str) -> None:
    """What a command made, for a program or for a person."""
    if as_json:
        print_json(facts)
    else:
        print(*lines, sep="\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 3) -> None:
    """The first `left` columns are text, and the rest numbers. Nothing is cut or wrapped."""
    columns = zip(header, *rows, strict=True)
    padded = [
        _padded(column, str.ljust if i < left else str.rjust) for i, column in enumerate(columns)
    ]
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)))


def _padded(column: Sequence[str], justify: Callable[[str, int], str]) -> list[str]:
    cells = list(map(printable, column))
    lengths = list(map(len if all(map(str.isascii, cells)) else cell_len, cells))
    width = max(lengths)
    return [justify(cell, width - n + len(cell)) for cell, n in zip(cells, lengths, strict=True)]


def number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def size(count: float) -> str:
    unit = max(power for power in range(5) if count >= 1000**power or power == 0)
    return f"{count / 1000**unit:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[unit]}"


def summarize(dump: Dump, name: Path, as_json: bool) -> None:
    contents = dump.manifest
    files = list(contents.files())
    records = (*contents.weights, *contents.activations)
    nonfinite = {record.name: count for record in records if (count := record.statistics.nonfinite)}
    facts = {
        "path": str(name),
        "weights": len(contents.weights),
        "activations": len(contents.activations),
        "samples": len(dump.samples),
        "finished": dump.finished,
        "files": len(files),
        "bytes": sum(file.size for file in files),
        "distinct_bytes": sum({file.hash: file.size for file in files}.values()),
    }
    if as_json:
        print_json({**facts, "nonfinite": nonfinite, "not_captured": dump.not_captured})
        return
    stored = (
        f"{len(files)} files ({size(facts['bytes'])}, {size(facts['distinct_bytes'])} distinct)"  # type: ignore[arg-type]
    )
    if contents.batch is None:
        print(
            f"{name}: {facts['weights']} weights and {facts['activations']} activations in {stored}"
        )
    else:
        rest = "" if dump.finished else " so far"
        print(
            f"{name}: {facts['weights']} weights in {stored}, and {facts['samples']} samples{rest} "
            "under samples/"
        )
    if layers := [record.layer for record in contents.activations if record.layer]:
        floats = [layer for layer in layers if layer.arithmetic == "float"]
        ops = Counter(layer.op for layer in floats if not layer.op.endswith("uantizeLinear"))
        rest = f"; in float: {listed(f'{count} {printable(op)}' for op, count in ops.items())}"
        arithmetic = printable(str(contents.producer.get("arithmetic")))
        print(
            f"{len(layers) - len(floats)} layers ran in integers ({arithmetic})" + rest * bool(ops)
        )
    if nonfinite:
        counts = (f"{printable(tensor)} ({count})" for tensor, count in nonfinite.items())
        print(f"NaN, infinite or mask values in {len(nonfinite)} tensors: {listed(counts, 3)}")
    for reason in Counter(dump.not_captured.values()):
        names = (printable(part) for part, why in dump.not_captured.items() if why == reason)
        print(f"Not captured, since {printable(reason)}: {listed(names, 3)}")
