"""The files that a model was loaded from, for a snapshot or a restart to read later."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pytensor.errors import StateError
from pytensor.programs.service import ModelSource


def _file_stamp(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


class WatchedFiles:
    """Make one just before the runtime reads the files. It keeps nothing of their contents."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._signatures = {path: _file_stamp(path) for path in paths}

    def read(self, path: Path) -> bytes:
        """Its contents, or StateError if they are no longer those that were loaded."""
        self.check(path)
        content = path.read_bytes()
        self.check(path)
        return content

    def read_source(self, source: ModelSource) -> bytes:
        """Of a model that is one file, or was given as bytes."""
        return self.read(source.path) if source.path else source.data or b""

    def check_all(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.check(path)

    def check(self, path: Path) -> None:
        now = _file_stamp(path)
        if now is None or now != self._signatures.get(path):
            raise StateError(
                f"{str(path)!r} has {'changed' if now else 'gone'} since the model was loaded, so "
                "a snapshot or a restart would not give this model: load it again"
            )
