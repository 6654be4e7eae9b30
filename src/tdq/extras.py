"""The optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra of tdq brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise ImportError(
            f"this needs {error.name}, which is not installed: install tdq with its '{extra}' "
            "extra, "
            f'as in pip install ".[{extra}]"'
        ) from None
