"""pyopencl, and its errors as ours."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from pytensor.errors import OutOfMemoryError, TargetError


class _Library:
    """The module `pyopencl`, imported when something in it is first used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            import_module("pyopencl.array")
        except ImportError as error:
            raise TargetError(
                f"the target 'opencl' needs pyopencl ({error}): "
                'run `pip install "pytensor-core[opencl]"`'
            ) from None
        vars(self)[name] = found = getattr(import_module("pyopencl"), name)
        return found


cl = _Library()


@contextmanager
def translated_errors(target: str) -> Iterator[None]:
    try:
        yield
    except cl.MemoryError as error:  # many drivers allocate only when a buffer is first used
        raise OutOfMemoryError(f"out of memory on {target!r}: {error}") from None
    except cl.Error as error:
        raise TargetError(f"OpenCL failed on {target!r}: {error}") from None


@cache
def devices() -> tuple[Any, ...]:
    """Those of every platform, GPUs first."""
    found = [
        device
        for each in _list_or_empty(cl.get_platforms)
        for device in _list_or_empty(each.get_devices)
    ]
    return tuple(sorted(found, key=lambda device: not device.type & cl.device_type.GPU))


def _list_or_empty(function: Any) -> Any:
    try:
        return function()
    except cl.Error:  # OpenCL's way to say that there are none
        return []
