"""From a file's dense bytes to a tensor: read into the pool, or mapped where they are."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from functools import cached_property
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytensor._core import copies, system
from pytensor.errors import DTypeError, FormatError, ShapeError
from pytensor.formats.entries import Unreadable
from pytensor.tensors import roots
from pytensor.tensors.creation import as_tensor, empty
from pytensor.tensors.info import TensorInfo, fixed_shape
from pytensor.tensors.tensor import Tensor

_CHUNK_BYTES = 1 << 20  # an archive reads through a temporary of this size


class StoredTensor(NamedTuple):
    """One tensor in a file."""

    label: str  # what messages call it
    info: TensorInfo
    offset: int  # from the start of the file, or of the archive's member
    is_swapped: bool  # not in this machine's byte order


def check_header(
    label: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    offset: int,
    end: int,
    *,
    is_fortran: bool = False,
) -> StoredTensor | Unreadable:
    """The entry that a header declares, which must fit in the bytes from `offset` to `end`."""
    if min(shape, default=0) < 0:
        raise FormatError(f"{label} is damaged: its header gives the shape {shape}")
    needed = math.prod(shape) * dtype.itemsize
    if needed > end - offset:
        raise FormatError(
            f"{label} is cut short: its header claims {needed} bytes of data for {dtype.name} "
            f"{shape}, but it holds {max(end - offset, 0)}"
        )
    try:
        info = TensorInfo(shape, dtype if dtype.isnative else dtype.newbyteorder())
    except DTypeError as error:
        return Unreadable(str(dtype), shape, needed, DTypeError(f"{label} has an {error}"))
    except ShapeError as error:
        refusal = FormatError(f"{label} cannot be a tensor: {error}")
        return Unreadable(str(dtype), shape, needed, refusal)
    if is_fortran:
        info = replace(info, minor_to_major=tuple(range(len(shape))))
    return StoredTensor(label, info, offset, not dtype.isnative)


def describe_entry(entry: StoredTensor | Unreadable) -> TensorInfo | Unreadable:
    return entry.info if isinstance(entry, StoredTensor) else entry


def ledger_name(path: Path) -> str:
    return path.name.encode(errors="backslashreplace").decode()


def bytes_of(array: NDArray[Any]) -> memoryview:
    """Of an array that is dense, in C's order or Fortran's."""
    return array.reshape(-1, order="A").view(np.uint8).data


def copy_instead_of_map(label: str, reason: str, tensor: Tensor) -> Tensor:
    """What `mmap=True` gives for a tensor that had to be read."""
    copies.allow(None, f"{label} needs a copy ({reason})", "Load it without mmap=True.")
    copies.count(tensor.nbytes, reason)
    array = tensor.numpy()
    array.flags.writeable = False
    return as_tensor(array, layout=tensor.layout, quantization=tensor.quantization)


class OpenFile:
    """An open file. Its mapped tensors share one root, which outlives it."""

    def __init__(self, path: Path, file: BufferedReader) -> None:
        self.label, self.file = repr(str(path)), file
        self.size = os.fstat(file.fileno()).st_size
        self._name = ledger_name(path)
        if not self.size:
            raise FormatError(f"{self.label} is empty")

    def tensor(self, stored: StoredTensor, mapped: bool) -> Tensor:
        if mapped and not stored.is_swapped:
            info = stored.info
            shape = fixed_shape(info) or ()
            array = np.ndarray(shape, info.dtype, self._map, stored.offset, info.strides)
            return as_tensor(array, layout=info.layout, quantization=info.quantization)
        tensor = self.read(stored, self.file)
        if mapped:
            return copy_instead_of_map(stored.label, "the file is in the other byte order", tensor)
        return tensor

    def read(self, stored: StoredTensor, stream: BufferedIOBase) -> Tensor:
        info = stored.info
        tensor = empty(
            fixed_shape(info) or (),
            info.dtype,
            layout=info.layout,
            quantization=info.quantization,
            minor_to_major=info.minor_to_major,
            name=self._name,
        )
        stream.seek(stored.offset)
        room = bytes_of(tensor.numpy())
        while room:
            count = stream.readinto(room[:_CHUNK_BYTES])
            if not count:
                raise FormatError(f"{stored.label} is cut short: {len(room)} bytes are missing")
            room = room[count:]
        if stored.is_swapped:
            tensor.numpy().byteswap(inplace=True)
        return tensor

    @cached_property
    def _map(self) -> NDArray[np.uint8]:
        # Copy-on-write, so that a consumer that ignores the read-only flag harms nothing.
        pages = system.map_copy_on_write(self.file, self.size)
        held = np.frombuffer(pages, np.uint8)
        labels: dict[str, Any] = {"name": self._name, "allocator_name": "mmap"}
        root = roots.wrap(held.ctypes.data, self.size, "uint8", readonly=True, owner=held, **labels)
        return root.numpy()
