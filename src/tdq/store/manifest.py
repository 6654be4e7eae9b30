"""The manifest of a dump, as docs/format.md specifies it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import force_setattr

from tdq.arrays.layout import Layout
from tdq.arrays.scheme import Scheme
from tdq.errors import DumpError
from tdq.reading import Limit
from tdq.store import versions
from tdq.store.layer import Layer

FILE_NAME = "manifest.json"
FORMAT = "tdq-dump"
VERSION = 1
MAX_BYTES = 1 << 30
_LIMIT = Limit("a manifest", MAX_BYTES >> 20)

Role = Literal["weight", "buffer", "input", "output"]
PIXELS = "Image"  # the op of a board's input that holds pixels, where the model has floats
Count = Annotated[int, Meta(ge=0, le=1 << 56)]
_Int32 = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 31)]

_SAFE_PATH = re.compile(r"(weights|activations)/[A-Za-z0-9_][A-Za-z0-9_.~-]{0,254}")


# A dump has few distinct schemes and layouts, and building one takes longer than decoding the rest
# of a record. So they are decoded as text, and equal texts share one object.
if TYPE_CHECKING:
    _SharedScheme = Scheme
    _SharedLayout = Layout | None
else:
    _SharedScheme = _SharedLayout = Raw


@lru_cache(maxsize=1024)
def _shared(text: bytes, kind: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        # To a plain ValueError, the outer decoder adds the place in the manifest.
        raise ValueError(str(error).replace(" - at `$.", " for `")) from None


class _Part(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class File(_Part, frozen=True):
    path: str
    size: Count
    hash: str
    layout: _SharedLayout = None

    def __post_init__(self) -> None:
        if isinstance(self.layout, Raw):
            force_setattr(self, "layout", _shared(bytes(self.layout), Layout | None))


class Statistics(_Part, frozen=True):
    """The extremes are those of the finite values."""

    min: int | float | None = None
    max: int | float | None = None
    nans: Count = 0
    positive_infinities: Count = 0
    negative_infinities: Count = 0

    @property
    def nonfinite(self) -> int:
        return self.nans + self.positive_infinities + self.negative_infinities


class Quantization(_Part, frozen=True):
    """Scales of groups are too many to list, and stand only in their files."""

    scheme: _SharedScheme
    scale: tuple[float, ...] | None = None
    zero_point: tuple[_Int32, ...] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.scheme, Raw):
            force_setattr(self, "scheme", _shared(bytes(self.scheme), Scheme))


Kind = Literal["values", "quantized", "scale", "zero_point", "text", "quantized_text"]
SUFFIXES: dict[Kind, str] = {
    "values": ".bin",
    "quantized": "-q.bin",
    "scale": "-s.bin",
    "zero_point": "-z.bin",
    "text": ".txt",
    "quantized_text": "-q.txt",
}


class Record(_Part, frozen=True):
    name: str
    role: Role
    order: Count
    dtype: str
    shape: tuple[Count, ...]
    hash: str
    statistics: Statistics
    files: dict[Kind, File]
    op: str = ""
    sources: tuple[str, ...] = ()
    quantization: Quantization | None = None
    final: bool = False
    module: str | None = None
    layer: Layer | None = None


class Omission(_Part, frozen=True):
    name: str
    reason: str


class Batch(_Part, frozen=True):
    """In a batch's root. The number of samples is known once it is finished."""

    fingerprint: dict[str, str]
    finished: bool
    samples: Count | None = None


class Sample(_Part, frozen=True):
    index: Count
    batch: str  # a hash of the batch's fingerprint
    inputs: str


class Manifest(_Part, frozen=True):
    format: str
    version: int
    producer: dict[str, str | int]
    weights: list[Record]
    activations: list[Record]
    not_captured: list[Omission]
    batch: Batch | None = None
    sample: Sample | None = None

    def files(self) -> Iterator[File]:
        for record in (*self.weights, *self.activations):
            yield from record.files.values()


def encode(manifest: Manifest) -> bytes:
    """One tensor a line, for grep and diff. Quotes are escaped in strings, so none is touched."""
    return msgspec.json.encode(manifest).replace(b'{"name":', b'\n{"name":') + b"\n"


def read(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    if not path.exists():
        cause = "it is a file" if folder.exists() else "there is no such folder"
        cause = f"it has no {FILE_NAME}" if folder.is_dir() else cause
        raise DumpError(f"{folder} is not a dump: {cause}. Give a folder that tdq dump wrote.")
    try:
        manifest = versions.decode(path, Manifest, FORMAT, VERSION, DumpError, _LIMIT)
    except versions.UNREADABLE as error:
        raise damaged(path, str(error)) from None
    if manifest is None:
        raise DumpError(f"{path} is not a tdq manifest. Give a folder that tdq dump wrote.")
    for file in manifest.files():
        if not _SAFE_PATH.fullmatch(file.path):
            raise damaged(path, f"the path {file.path!r} is not inside weights/ or activations/")
    for records in (manifest.weights, manifest.activations):
        if len({record.name for record in records}) != len(records):
            raise damaged(path, "two tensors have the same name")
    return manifest


def damaged(path: Path, cause: str) -> DumpError:
    return DumpError(f"{path} is damaged: {cause}. Copy or make the dump again.")
