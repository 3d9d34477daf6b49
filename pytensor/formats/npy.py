"""NumPy's .npy files. NumPy reads and writes the header; the data moves without a temporary."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import IO

from numpy.lib import format as npy_format

from pytensor.errors import DTypeError, FormatError
from pytensor.formats.dense import OpenFile, StoredTensor, bytes_of, check_header, describe_entry
from pytensor.formats.entries import Unreadable
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor

has_names = False
keeps_quantization = False

_LONGEST_HEADER = 16384  # NumPy refuses one past 10,000 bytes
_BUILT_IN = 1  # dtype.isbuiltin is 2 for the types of ml_dtypes


def read_header(label: str, stream: BufferedIOBase, size: int) -> StoredTensor | Unreadable:
    start = BytesIO(stream.read(_LONGEST_HEADER))
    try:
        major, _ = npy_format.read_magic(start)
        if major not in (1, 2, 3):
            raise ValueError(f"it is of version {major}")
        # Version 3 differs from 2 only in how it encodes the names of a record's fields.
        parse = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        shape, is_fortran, dtype = parse(start)
    except Exception as error:  # the header is Python source, which can fail in many ways
        raise FormatError(f"{label} is not a valid .npy file: {error}") from None
    if dtype.hasobject:
        refusal = f"{label} holds pickled objects, which could run code, so it is refused"
        return Unreadable("object", shape, size - start.tell(), FormatError(refusal))
    return check_header(label, shape, dtype, start.tell(), size, is_fortran=is_fortran)


def describe(path: Path) -> dict[str, TensorInfo | Unreadable]:
    with path.open("rb") as file:
        source = OpenFile(path, file)
        return {"": describe_entry(read_header(source.label, file, source.size))}


def read(path: Path, mapped: bool, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    with path.open("rb") as file:
        source = OpenFile(path, file)
        entry = read_header(source.label, file, source.size)
        if isinstance(entry, Unreadable):
            raise entry.error
        return {"": source.tensor(entry, mapped)}


def _can_hold(tensor: Tensor) -> bool:
    return tensor.dtype.isbuiltin == _BUILT_IN


def check_dtypes(path: Path, tensors: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        if not _can_hold(tensor):
            raise DTypeError(
                f"{str(path)!r} cannot hold {tensor.dtype.name}{f' (in {name!r})' if name else ''}"
                '. Use .safetensors, or save to("float32").'
            )


def write_array(stream: IO[bytes], tensor: Tensor) -> None:
    array = tensor.numpy()
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        array = tensor.to().numpy()
    npy_format.write_array_header_1_0(stream, npy_format.header_data_from_array_1_0(array))
    stream.write(bytes_of(array))


def writer(path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
    check_dtypes(path, tensors)

    def write(scratch: Path) -> None:
        with scratch.open("wb") as file:
            write_array(file, tensors[""])

    return write
