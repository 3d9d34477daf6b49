"""Where the package keeps the C libraries and their headers, for native code to build against."""

from pathlib import Path

from pytensor._core import fast, system

# Beside the extension rather than this file, which an editable install leaves in the checkout.
_PACKAGE = Path(fast.__file__).parent.parent


def get_include() -> str:
    """The folder to put on the include path, for `#include <pytensor/pytensor.h>`."""
    return str(_PACKAGE / "include")


def cmake_dir() -> str:
    return str(_PACKAGE / "lib" / "cmake" / "pytensor")


def link_arguments(*, runs_models: bool = False) -> list[str]:
    names = ["pytensor-run", "pytensor"] if runs_models else ["pytensor"]
    return system.link_arguments(_PACKAGE / "lib", names)
