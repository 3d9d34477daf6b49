"""pytensor's memory for programs that use the `onnxruntime` package themselves.

`pytensor exec` installs it in each Python that imports that package.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from pytensor.memory.counts import read_count
from pytensor.onnxruntime import sessions
from pytensor.services.wheels import not_installed_error

__all__ = ["install", "uninstall"]


def install(cache: str | os.PathLike[str] | None = None, memory_limit: int | None = None) -> None:
    """Make every `onnxruntime.InferenceSession` from now on take its memory from pytensor.

    A session is still the runtime's own object, with the same results and errors. It has the speed
    of an arena, gives memory back when idle, and has a row in `memory.report()`. That row says why
    if it had to be left as it is, as on a GPU. Another call sets other values for later ones.

    Args:
        cache: a folder for prepared models, through which processes share one copy of the weights.
        memory_limit: the bytes that each session's runs and results may hold. Past it, a run raises
            OutOfMemoryError.

    Raises:
        TypeError, ArgumentError: an argument is not of its kind, or the limit is negative.
        ServiceError: ONNX Runtime is not installed, or is too old.
    """
    if memory_limit is not None:
        memory_limit = read_count(memory_limit, "'memory_limit' must be a number of bytes")
    settings = sessions.Settings(None if cache is None else Path(cache).absolute(), memory_limit)
    is_fresh = "onnxruntime" not in sys.modules
    if is_fresh:
        if find_spec("onnxruntime") is None:
            raise not_installed_error("onnxruntime", "onnx")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # we are the ones who start it
    sessions.serve(import_module("onnxruntime"), settings, is_fresh=is_fresh)


def _install_at_import(cache: str | None, memory_limit: int | None) -> None:
    """The hook of `pytensor exec`, which runs before the program gets the module."""
    settings = sessions.Settings(Path(cache) if cache else None, memory_limit)
    sessions.serve(sys.modules["onnxruntime"], settings, is_fresh=True)


def uninstall() -> None:
    """Leave later sessions as the runtime makes them. Those that exist keep pytensor's memory."""
    sessions.stop_serving()
