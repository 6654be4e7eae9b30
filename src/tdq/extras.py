"""The optional dependencies."""

from importlib import import_module
from types import ModuleType

# ONNX Runtime and LiteRT have no build for Python 3.15.
_WITHOUT_NEWER_BUILDS = ("onnx", "tflite", "all")


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra of tdq brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        where = ", on Python 3.14" if extra in _WITHOUT_NEWER_BUILDS else ""
        raise ImportError(
            f"this needs {error.name}, which is not installed: install tdq with its '{extra}' "
            f'extra, as in pip install ".[{extra}]"{where}'
        ) from None
