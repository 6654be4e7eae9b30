"""Where the installed package keeps the C++ library."""

from pathlib import Path

from tdq import _core

# Beside the extension, which in an editable install is not beside this file.
_LIBRARY = Path(_core.__file__).parent / "cpp"


def get_cmake_dir() -> str:
    """The `tdq_DIR` with which CMake's `find_package(tdq)` gives the target `tdq::tdq`."""
    return str(_LIBRARY / "cmake")


def get_include() -> str:
    """The folder that holds `tdq/tdq.hpp`."""
    return str(_LIBRARY / "include")
