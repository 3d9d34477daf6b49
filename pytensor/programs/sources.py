"""From what a user passes to `Computation.load` to what a service loads."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from pytensor.errors import FormatError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot


def open_source(source: object) -> tuple[ModelSource, Callable[[], object]]:
    """What a service loads, and how to clear up after it."""
    if isinstance(source, Snapshot):
        if source.data is not None and not source.files:
            return ModelSource(source.name, data=source.data), lambda: None
        folder = _Unpacked(source)
        return ModelSource(source.name, path=folder.model), folder.remove
    if isinstance(source, (bytes, bytearray, memoryview)):
        model = ModelSource("model", data=bytes(source))
        size = len(model.data or b"")
    elif isinstance(source, (str, os.PathLike)):
        path = Path(os.path.abspath(source))  # noqa: PTH100 - a link keeps its name and neighbours
        if not path.exists():
            raise FileNotFoundError(errno.ENOENT, "No such model file or folder", os.fspath(source))
        model, size = ModelSource(path.name, path=path), path.is_dir() or path.stat().st_size
    else:
        raise TypeError(f"expected a path, bytes or a Snapshot, got {type(source).__name__}")
    if not size:
        raise FormatError(f"{model.name!r} is empty")
    return model, lambda: None


class _Unpacked:
    """A snapshot of several files, on disk for as long as the program that reads them lives."""

    def __init__(self, snapshot: Snapshot) -> None:
        folder = tempfile.mkdtemp(prefix="pytensor-")
        self._finalizer = weakref.finalize(self, _remove, folder, os.getpid())
        self.model = Path(folder, f"model.{snapshot.format}")
        snapshot.save(self.model)

    def remove(self) -> None:
        self._finalizer()


def _remove(folder: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        shutil.rmtree(folder, ignore_errors=True)
