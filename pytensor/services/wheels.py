"""Finding and opening a runtime's library without importing its Python package."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytensor._core import system
from pytensor.errors import ServiceError


def not_installed_error(service: str, extra: str) -> ServiceError:
    return ServiceError(
        f"the service {service!r} needs a runtime that is not installed: run "
        f'`pip install ".[{extra}]"` in pytensor\'s checkout'
    )


def find_library(package: str, pattern: str, *, service: str, extra: str) -> Path:
    """The file that matches `pattern` in an installed top-level package."""
    spec = find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise not_installed_error(service, extra)
    for folder in spec.submodule_search_locations:
        for path in sorted(Path(folder).glob(pattern)):
            return path
    raise ServiceError(f"the installed {package!r} package has no C library named {pattern!r}")


def open_library(ffi: Any, path: Path, runtime: str) -> Any:
    """It stays loaded for good."""
    try:
        return system.load_library(ffi, path)
    except OSError as error:
        raise ServiceError(f"{runtime}'s library does not load: {error}") from None
