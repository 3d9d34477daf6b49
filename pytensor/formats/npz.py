"""NumPy's .npz files: zip archives of .npy files."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Mapping
from io import BufferedIOBase
from pathlib import Path
from typing import TypeVar, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pytensor.errors import Error, FormatError
from pytensor.formats import npy
from pytensor.formats.stored import Source, Stored, in_place_of_map
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor

has_names = True
keeps_quantization = False

_T = TypeVar("_T")

# How many times larger a member can be than its compressed bytes, for the methods of numpy.savez.
_MOST_GROWTH = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HH")  # an id that readers skip, and a length
_PADDING_ID = 0x5450
_ALIGNMENT = 64
_DAMAGE = (BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError, OverflowError)


def _each_member(
    path: Path, take: Callable[[Source, ZipInfo, Stored, BufferedIOBase], _T]
) -> dict[str, _T]:
    found = {}
    with path.open("rb") as file:
        source = Source(path, file)
        try:
            with ZipFile(file) as archive:
                for member in archive.infolist():
                    name = member.filename.removesuffix(".npy")
                    who = f"{name!r} in {source.who}"
                    _check_size(who, member, source.size)
                    with cast(BufferedIOBase, archive.open(member)) as stream:
                        stored = npy.read_header(who, stream, member.file_size)
                        found[name] = take(source, member, stored, stream)
        except Error:
            raise
        except _DAMAGE as error:
            cause = str(error) or "it is cut short"
            raise FormatError(f"{source.who} is not a whole .npz file: {cause}") from None
    return found


def _check_size(who: str, member: ZipInfo, archive_bytes: int) -> None:
    if member.compress_type not in _MOST_GROWTH:
        raise FormatError(f"{who} is compressed by a method that NumPy does not use")
    held = min(member.compress_size, archive_bytes - member.header_offset)
    if member.header_offset < 0 or member.file_size > held * _MOST_GROWTH[member.compress_type]:
        raise FormatError(f"{who} claims {member.file_size} bytes, more than the file holds")


def describe(path: Path) -> dict[str, TensorInfo]:
    return _each_member(path, lambda source, member, stored, stream: stored.info)


def read(path: Path, mapped: bool) -> dict[str, Tensor]:
    return _each_member(path, _map if mapped else _read)


def _read(source: Source, member: ZipInfo, stored: Stored, stream: BufferedIOBase) -> Tensor:
    return source.read(stored, stream)


def _map(source: Source, member: ZipInfo, stored: Stored, stream: BufferedIOBase) -> Tensor:
    if member.compress_type != ZIP_STORED:
        return in_place_of_map(stored.who, "the file is compressed", source.read(stored, stream))
    source.file.seek(member.header_offset)
    lengths = _LOCAL_HEADER.unpack(source.file.read(_LOCAL_HEADER.size))
    start = source.file.tell() + sum(lengths)
    if start + member.file_size > source.size:
        raise FormatError(f"{stored.who} is cut short")
    return source.tensor(stored._replace(offset=start + stored.offset), mapped=True)


def writer(path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
    npy.check_dtypes(path, tensors)

    def write(scratch: Path) -> None:
        with scratch.open("wb") as file, ZipFile(file, "w") as archive:
            for name, tensor in tensors.items():
                member = _aligned_member(f"{name}.npy", file.tell())
                with archive.open(member, "w", force_zip64=True) as stream:
                    npy.write_array(stream, tensor)

    return write


def _aligned_member(name: str, position: int) -> ZipInfo:
    """One whose data starts on a 64-byte boundary, so that a runtime can use it when mapped."""
    member = ZipInfo(name)
    header = _LOCAL_HEADER.size + len(name.encode()) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
    gap = -(position + header) % _ALIGNMENT
    member.extra = _PADDING_FIELD.pack(_PADDING_ID, gap) + bytes(gap)
    return member
