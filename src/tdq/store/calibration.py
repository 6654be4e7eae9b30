"""The ranges that a data set gave a model's activations, and their file."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import xxhash
from msgspec import Meta, Struct

from tdq.errors import check_real_file, close_names, size_of
from tdq.reading import Limit
from tdq.store import versions
from tdq.store.staging import new_file

FORMAT = "tdq-calibration"
VERSION = 1
_LIMIT = Limit("a calibration", 256)

Method = Literal["minmax", "percentile", "mse"]
_Real = Annotated[float, Meta(ge=-3.4028235e38, le=3.4028235e38)]


class TensorRange(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Scales are derived from `low` and `high`. The rest is what was seen."""

    low: _Real
    high: _Real
    min: _Real | None = None
    max: _Real | None = None
    nonfinite: int = 0


class Calibration(Struct, kw_only=True, omit_defaults=True):
    """`ranges` has a `TensorRange` for each float activation, in order of execution."""

    method: Method
    samples: int
    settings: dict[str, float | int | bool] = {}
    producer: dict[str, str | int] = {}
    ranges: dict[str, TensorRange]

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Calibration:
        try:
            calibration = versions.decode(
                Path(path), Calibration, FORMAT, VERSION, ValueError, _LIMIT
            )
        except versions.UNREADABLE as error:
            raise ValueError(f"{path} is not a calibration, as JSON in UTF-8: {error}.") from None
        if calibration is None:
            raise ValueError(f"{path} is not a calibration. Give a file that tdq calibrate wrote.")
        for name, found in calibration.ranges.items():
            if found.low > found.high:
                raise ValueError(f"{path} gives {name} a low that is above its high: swap them.")
        return calibration

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        with new_file(path, overwrite) as temporary:
            temporary.write_bytes(self.encode())

    def encode(self) -> bytes:
        """JSON with one tensor a line, for people to read and edit."""
        fields = msgspec.to_builtins(self)
        lines = (_one_line({name: found})[1:-1] for name, found in fields.pop("ranges").items())
        head = _one_line({"format": FORMAT, "version": VERSION, **fields})[:-1]
        return head + b', "ranges": {\n' + b",\n".join(lines) + b"\n}}\n"

    def range_of(self, name: str) -> TensorRange:
        if name not in self.ranges:
            raise ValueError(
                f"the calibration has no range for {name}{close_names(name, self.ranges)}. "
                "Calibrate the same model, with the same options."
            )
        return self.ranges[name]

    def __repr__(self) -> str:
        """The hash tells a batch that is resumed whether its ranges are the same."""
        mark = xxhash.xxh3_64_hexdigest(msgspec.json.encode(self.ranges))
        counts = f"{len(self.ranges)} tensors, {self.samples} samples"
        return f"<Calibration {mark}: {self.method}, {counts}>"


def as_calibration(given: Calibration | str | os.PathLike[str]) -> Calibration:
    return given if isinstance(given, Calibration) else Calibration.load(given)


def _one_line(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=0)


def check_replaceable(path: Path) -> None:
    """A slip of the hand must not replace the model or a sample."""
    if path.is_file() and size_of(path) and FORMAT.encode() not in check_real_file(path):
        raise FileExistsError(f"{path} already exists, and is no calibration: name another file.")
