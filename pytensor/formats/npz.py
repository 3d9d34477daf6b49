"""NumPy's .npz files: zip archives of .npy files."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from numpy.lib.format import MAGIC_PREFIX

from pytensor.errors import Error, FormatError
from pytensor.formats import npy
from pytensor.formats.dense import OpenFile, StoredTensor, copy_instead_of_map, describe_entry
from pytensor.formats.entries import Unreadable, choose_names, require_tensors
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.tensor import Tensor

has_names = True
keeps_quantization = False

# How many times larger a member can be than its compressed bytes, for the methods of numpy.savez.
_MOST_GROWTH = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HH")  # an id that readers skip, and a length
_PADDING_ID = 0x5450
_ALIGNMENT = 64
_DAMAGE = (BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError, OverflowError)


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[OpenFile, ZipFile, dict[str, ZipInfo]]]:
    """With its members by name. Whatever damage the block meets becomes a FormatError."""
    with path.open("rb") as file:
        source = OpenFile(path, file)
        try:
            with ZipFile(file) as archive:
                files = (each for each in archive.infolist() if not each.filename.endswith("/"))
                yield source, archive, {each.filename.removesuffix(".npy"): each for each in files}
        except Error:
            raise
        except _DAMAGE as error:
            cause = str(error) or "it is cut short"
            raise FormatError(f"{source.label} is not a whole .npz file: {cause}") from None


def _read_header(source: OpenFile, archive: ZipFile, member: ZipInfo) -> StoredTensor | Unreadable:
    label = f"{member.filename.removesuffix('.npy')!r} in {source.label}"
    if member.compress_type not in _MOST_GROWTH:
        refusal = FormatError(f"{label} is compressed by a method that NumPy does not use")
        return Unreadable("bytes", None, member.file_size, refusal)
    _check_size(label, member, source.size)
    with archive.open(member) as stream:
        # As in NumPy, a member with another suffix is an array too if it starts as one.
        if not member.filename.endswith(".npy") and stream.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:
            refusal = FormatError(f"{label} is not an array")
            return Unreadable("bytes", None, member.file_size, refusal)
        stream.seek(0)
        return npy.read_header(label, cast(BufferedIOBase, stream), member.file_size)


def _check_size(label: str, member: ZipInfo, archive_bytes: int) -> None:
    held = min(member.compress_size, archive_bytes - member.header_offset)
    if member.header_offset < 0 or member.file_size > held * _MOST_GROWTH[member.compress_type]:
        raise FormatError(f"{label} claims {member.file_size} bytes, more than the file holds")


def describe(path: Path) -> dict[str, TensorInfo | Unreadable]:
    with _open_archive(path) as (source, archive, members):
        return {
            name: describe_entry(_read_header(source, archive, member))
            for name, member in members.items()
        }


def read(path: Path, mapped: bool, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    with _open_archive(path) as (source, archive, members):
        entries = {
            name: _read_header(source, archive, members[name])
            for name in choose_names(source.label, members, names)
        }
        take = _map if mapped else _read
        return {
            name: take(source, archive, members[name], stored)
            for name, stored in require_tensors(entries, is_whole_file=names is None).items()
        }


def _read(source: OpenFile, archive: ZipFile, member: ZipInfo, stored: StoredTensor) -> Tensor:
    with archive.open(member) as stream:
        stream.read(stored.offset)  # from Python 3.12, seeking past bytes turns the checksum off
        return source.read(stored, cast(BufferedIOBase, stream))


def _map(source: OpenFile, archive: ZipFile, member: ZipInfo, stored: StoredTensor) -> Tensor:
    if member.compress_type != ZIP_STORED:
        tensor = _read(source, archive, member, stored)
        return copy_instead_of_map(stored.label, "the file is compressed", tensor)
    source.file.seek(member.header_offset)
    lengths = _LOCAL_HEADER.unpack(source.file.read(_LOCAL_HEADER.size))
    start = source.file.tell() + sum(lengths)
    if start + member.file_size > source.size:
        raise FormatError(f"{stored.label} is cut short")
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
