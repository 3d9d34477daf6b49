"""A model as it is stored. Its weights never change, so that is what a snapshot holds."""

from __future__ import annotations

import mmap
import os
from pathlib import Path

from pytensor.errors import FormatError
from pytensor.programs.files import WatchedFiles
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot

# How protobuf encodes the start of a tensor's external_data entry: the key, then the value's tag.
_LOCATION = b"\x0a\x08location\x12"


class StoredModel:
    def __init__(self, source: ModelSource) -> None:
        self._source = source
        path = source.path
        if path is None:
            names = _external_names(source.data or b"")
        elif path.is_dir():
            raise FormatError(f"{source.name!r} is a folder, and an ONNX model is a file")
        else:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                names = _external_names(data)
        folder = path.parent if path else Path.cwd()
        self._external = {name: folder / name for name in names if os.path.isfile(folder / name)}  # noqa: PTH113 - never raises
        self._files = WatchedFiles([*self._external.values(), *([path] if path else [])])

    def snapshot(self) -> Snapshot:
        source = self._source
        data = self._files.read(source.path) if source.path else source.data or b""
        beside = {name: self._files.read(path) for name, path in self._external.items()}
        return Snapshot("ort" if data[4:8] == b"ORTM" else "onnx", data, beside)


def _external_names(model: bytes | mmap.mmap) -> set[str]:
    """The files that tensors name, in any subgraph.

    The runtime does not say, and a search takes far less time and memory than parsing the weights.
    """
    names = set()
    at = model.find(_LOCATION)
    while at >= 0:
        at += len(_LOCATION)
        low, high = (*model[at : at + 2], 0, 0)[:2]  # a varint; no path needs a third byte
        start, length = (at + 1, low) if low < 0x80 else (at + 2, low - 0x80 + (high << 7))
        name = os.fsdecode(model[start : start + length])
        if not Path(name).anchor and ".." not in Path(name).parts:
            names.add(name)
        at = model.find(_LOCATION, at)
    return names
