"""What torch saves: state dicts and training checkpoints, and with trust, whole models."""

import argparse
import collections
import datetime
import pathlib
import pickle
import re
import struct
import types
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from tdq import _core
from tdq.arrays.convert import Array, dtype_named
from tdq.errors import flag

_REBUILD_SCALAR: Any = np.float32(0).__reduce__()[0]
_REBUILD_ARRAY: Any = np.zeros(0).__reduce__()[0]
# What training scripts store beside the weights. None of it runs code of the file's choosing.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    torch.torch_version.TorchVersion,
    types.SimpleNamespace,
    collections.defaultdict,
    *(dict, list, tuple, int, float, range, slice, frozenset),
    *(datetime.datetime, datetime.date, datetime.timedelta, datetime.timezone),
    *(
        (kind, f"{home}.{kind.__name__}")
        for kind in (pathlib.PosixPath, pathlib.PurePosixPath)
        for home in ("pathlib", "pathlib._local")
    ),
    (pathlib.PureWindowsPath, "pathlib.WindowsPath"),
    np.dtype,
    np.ndarray,
    *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDUS"),
    *(
        (function, f"{home}.multiarray.{function.__name__}")
        for function in (_REBUILD_SCALAR, _REBUILD_ARRAY)
        for home in ("numpy.core", "numpy._core")
    ),
]


def read(path: Path, members: list[str], trust: bool) -> Any:
    """`members` lists the file's zip archive, and is empty for the older format."""
    trust = flag("trust", trust)
    names = {member.partition("/")[2] for member in members}
    is_script = "constants.pkl" in names
    is_export = "archive_format" in names or "serialized_exported_program.json" in members
    if is_script and not hasattr(torch.jit, "load"):
        raise ValueError(
            f"{path} is TorchScript, which torch {torch.__version__} cannot load: install torch "
            "2.13, or save the model with torch.export."
        )
    if (is_script or is_export) and not trust:
        raise _needs_trust(path, "a TorchScript program" if is_script else "an exported program")
    try:
        with warnings.catch_warnings():
            # torch's advice is about calls that the user did not make.
            warnings.simplefilter("ignore")
            if is_script:
                return torch.jit.load(path, map_location="cpu")  # type: ignore[no-untyped-call]
            if is_export:
                with path.open("rb") as file:
                    return torch.export.load(file)
            return _load(path, bool(members), trust)
    except Exception as error:
        refused = re.search(r"GLOBAL (\S+)", str(error))
        if refused and isinstance(error, pickle.UnpicklingError):
            raise _needs_trust(path, f"a pickled {refused[1]}") from None
        if "not in the zipfile format" in str(error):
            raise _needs_trust(path, "a pickle in torch's format from before 1.6") from None
        cause = str(error).rpartition("WeightsUnpickler error:")[2].strip().partition("\n")[0]
        fix = (
            ". Run where its classes can be imported"
            if isinstance(error, (ImportError, AttributeError))
            else ""
        )
        raise ValueError(
            f"{path} cannot be read by torch: {cause or 'it is cut short'}{fix}."
        ) from error


def _needs_trust(path: Path, contents: str) -> ValueError:
    return ValueError(
        f"{path} holds {contents}, and loading that runs code from the file: pass trust=True if "
        "you trust it."
    )


def _load(path: Path, is_zip: bool, trust: bool) -> Any:
    def load(source: Path | IO[bytes], **options: Any) -> Any:
        with torch.serialization.safe_globals(
            [item for item in _HARMLESS if item not in torch.serialization.get_safe_globals()]
        ):
            return torch.load(source, weights_only=not trust, **options)

    if is_zip:
        try:
            contents = _core.map_file(path, True)
            return _as_views(
                load(path, map_location="meta"), contents, _stored_members(path, contents)
            )
        except NotImplementedError, RuntimeError:
            pass  # It holds a model, or tensors that are more than a view of the file.
    with path.open("rb") as file:
        loaded = load(file, map_location="cpu")
        if not is_zip and file.read(1):
            raise ValueError("it is damaged, since bytes follow its last tensor")
    return loaded


def _stored_members(path: Path, contents: Array) -> set[tuple[int, int]]:
    """Where uncompressed data really lies. torch computes it, wrongly for a rezipped file."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(m.filename.endswith("/byteorder") and archive.read(m) != b"little" for m in members):
            raise NotImplementedError
    return {
        (
            m.header_offset
            + 30
            + sum(struct.unpack_from("<2H", contents.data, m.header_offset + 26)),
            m.file_size,
        )
        for m in members
        if m.compress_type == zipfile.ZIP_STORED and "/data/" in m.filename
    }


def _as_views(value: Any, contents: Array, members: set[tuple[int, int]]) -> Any:
    """Replace tensors without data by views of the file, whose pages tdq can give back."""
    if isinstance(value, torch.Tensor):
        is_plain = value.layout == torch.strided and not (
            value.is_quantized or value.is_nested or value.is_conj() or value.is_neg()
        )
        start = getattr(value.untyped_storage(), "_checkpoint_offset", None) if is_plain else None
        if start is None or (
            value.numel() and (start, value.untyped_storage().nbytes()) not in members
        ):
            raise NotImplementedError
        size = value.element_size()
        stored = contents[start : start + value.untyped_storage().nbytes()]
        dtype = dtype_named(str(value.dtype).removeprefix("torch."))
        offset = int(value.storage_offset()) * size if value.numel() else 0
        return np.ndarray(
            value.shape, dtype, stored, offset, [step * size for step in value.stride()]
        )
    if isinstance(value, dict):
        return {key: _as_views(item, contents, members) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_as_views(item, contents, members) for item in value)
    if hasattr(value, "state_dict"):
        raise NotImplementedError
    return value
