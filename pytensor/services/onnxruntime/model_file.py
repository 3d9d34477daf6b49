"""A model as it is stored. Its weights never change, so that is what a snapshot holds."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytensor.errors import FormatError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onnxruntime import external_data
from pytensor.services.onnxruntime.external_data import LOCATION, Record
from pytensor.services.onnxruntime.protobuf import Bytes
from pytensor.services.watched_files import WatchedFiles


class StoredModel:
    """`data_folder` has the external data, if that is not beside the model."""

    def __init__(self, source: ModelSource, data_folder: str | None = None) -> None:
        self._source = source
        path = source.path
        if path is None:
            self.is_ort_format, names = _format_and_files(source.data or b"")
        elif path.is_dir():
            raise FormatError(f"{source.name!r} is a folder, and an ONNX model is a file")
        else:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                self.is_ort_format, names = _format_and_files(data)
        self.folder = (
            path.parent if path and not data_folder else Path(data_folder or "").absolute()
        )
        self._external = {name: self.folder / name for name in sorted(names)}
        self._is_beside = bool(path and not data_folder)
        self._files = WatchedFiles([*self._external.values(), *([path] if path else [])])

    @property
    def contents(self) -> list[Path | bytes]:
        """The model itself, then its external data."""
        return [self._source.path or self._source.data or b"", *self._external.values()]

    def missing_file(self) -> Path | None:
        """One that should hold external data."""
        return next((path for path in self._external.values() if not os.path.exists(path)), None)  # noqa: PTH110 (this one never raises)

    @contextmanager
    def opened(self) -> Iterator[Bytes]:
        """The model's own bytes, or StateError if they are no longer those that were loaded."""
        path = self._source.path
        if path is None:
            yield self._source.data or b""
            return
        self._files.check(path)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data

    def relocated(self, edited: bytes) -> tuple[bytes, Path]:
        """An edited copy of the model as the runtime can load it, and the folder of its data.

        From a path, the runtime follows a link to data that lies with the model's own real file, as
        in Hugging Face's cache. From bytes it leaves its one folder for no link. So the copy names
        the real files, if loading from the path would have reached them.
        """
        path = self._source.path
        if not (path and self._is_beside and self._external):
            return edited, self.folder
        allowed = _real(self.folder), _real(path).parent
        real = {name: _real(file) for name, file in self._external.items()}
        for name, file in real.items():
            if Path(name).anchor or not any(map(file.is_relative_to, allowed)):
                return edited, self.folder  # the runtime refuses it
        folder = Path(os.path.commonpath([file.parent for file in real.values()]))

        def point_at_real_file(record: Record) -> Record:
            file = real[os.fsdecode(record[LOCATION])]
            return record | {LOCATION: os.fsencode(file.relative_to(folder))}

        return external_data.with_records(edited, point_at_real_file), folder

    def snapshot(self) -> Snapshot:
        for name in self._external:
            if Path(name).anchor or ".." in Path(name).parts:
                raise FormatError(f"the model names a file outside its own folder: {name!r}")
        source = self._source
        data = self._files.read_source(source)
        beside = {name: self._files.read(path) for name, path in self._external.items()}
        return Snapshot("ort" if self.is_ort_format else "onnx", data, beside)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _format_and_files(model: Bytes) -> tuple[bool, set[str]]:
    """Whether it is in the .ort format, and the files that it names. The runtime does not say."""
    if model[4:8] == b"ORTM":
        return True, set()
    names = {os.fsdecode(record[LOCATION]) for record in external_data.records(model)}
    if any("\0" in name for name in names):
        raise FormatError("the model names a file with a NUL character in its name")
    return False, names
