"""Safetensors files, with layouts and quantization in the metadata.

The library checks and writes them. It gives no offsets, and copies what it reads, so the data is
found from the header here.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pytensor._core import dtypes, system
from pytensor.errors import ArgumentError, DTypeError, FormatError
from pytensor.formats.dense import OpenFile, StoredTensor, check_header, describe_entry
from pytensor.formats.entries import Unreadable, choose_names, require_tensors
from pytensor.tensors.info import TensorInfo
from pytensor.tensors.quantization import Quantization
from pytensor.tensors.tensor import Tensor

has_names = True
keeps_quantization = True

_DTYPES = {
    "BOOL": "bool", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64", "U8": "uint8",
    "U16": "uint16", "U32": "uint32", "U64": "uint64", "F16": "float16", "F32": "float32",
    "F64": "float64", "C64": "complex64", "BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
}  # fmt: skip
_METADATA = "__metadata__"
_LABELS = "pytensor"  # its value is JSON: {name: {"layout": ..., "quantization": {...}}}
_LENGTH_BYTES = 8


def _read_header(path: Path, source: OpenFile) -> dict[str, StoredTensor | Unreadable]:
    try:
        with safe_open(path, "numpy"):
            pass
    except SafetensorError as error:
        raise FormatError(f"{source.label} is not a whole .safetensors file: {error}") from None
    length = int.from_bytes(source.file.read(_LENGTH_BYTES), "little")
    header = json.loads(source.file.read(length))
    metadata = header.pop(_METADATA, None) or {}
    start = _LENGTH_BYTES + length
    found = {name: _entry(source, name, fields, start) for name, fields in header.items()}
    try:
        for name, labels in json.loads(metadata.get(_LABELS, "{}")).items():
            # Another tool may have dropped a tensor and kept the metadata.
            if isinstance(stored := found.get(name), StoredTensor):
                found[name] = stored._replace(info=_labelled(stored.info, labels))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(f"{source.label} has damaged {_LABELS!r} metadata: {error}") from None
    return found


def _entry(
    source: OpenFile, name: str, fields: Mapping[str, Any], start: int
) -> StoredTensor | Unreadable:
    label, shape = f"{name!r} in {source.label}", tuple(fields["shape"])
    begin, end = fields["data_offsets"]
    if fields["dtype"] not in _DTYPES:
        refusal = DTypeError(f"{label} holds {fields['dtype']}, which pytensor has no dtype for")
        return Unreadable(fields["dtype"], shape, end - begin, refusal)
    dtype = dtypes.normalise(_DTYPES[fields["dtype"]])
    entry = check_header(label, shape, dtype, start + begin, source.size)
    return (
        entry._replace(is_swapped=sys.byteorder == "big")
        if isinstance(entry, StoredTensor)
        else entry
    )


def _labelled(info: TensorInfo, labels: Mapping[str, Any]) -> TensorInfo:
    given = labels.get("quantization")
    quantization = None if given is None else Quantization(**given)
    return replace(info, layout=labels.get("layout"), quantization=quantization)


def describe(path: Path) -> dict[str, TensorInfo | Unreadable]:
    with path.open("rb") as file:
        entries = _read_header(path, OpenFile(path, file))
    return {name: describe_entry(entry) for name, entry in entries.items()}


def read(path: Path, mapped: bool, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    with path.open("rb") as file:
        source = OpenFile(path, file)
        entries = _read_header(path, source)
        chosen = {name: entries[name] for name in choose_names(source.label, entries, names)}
        return {
            name: source.tensor(stored, mapped)
            for name, stored in require_tensors(chosen, is_whole_file=names is None).items()
        }


def writer(path: Path, tensors: Mapping[str, Tensor]) -> Callable[[Path], None]:
    labels = {}
    for name, tensor in tensors.items():
        if name == _METADATA:
            raise ArgumentError(f"safetensors keeps the name {name!r} for itself: choose another")
        if tensor.dtype.name not in _DTYPES.values():
            raise DTypeError(
                f"{str(path)!r} cannot hold {tensor.dtype.name} (in {name!r}). Use .npz."
            )
        if (quantization := tensor.quantization) or tensor.layout:
            described = quantization and asdict(quantization)
            labels[name] = {"layout": tensor.layout, "quantization": described}

    # Hugging Face's loaders refuse a file that has metadata but not this "format".
    metadata = {"format": "pt", _LABELS: json.dumps(labels)} if labels else None

    def write(scratch: Path) -> None:
        # The library takes an array's first bytes, whatever its strides are.
        dense = {name: (t if t.is_contiguous else t.to()).numpy() for name, t in tensors.items()}
        try:
            save_file(dense, scratch, metadata)
        except SafetensorError as error:
            if code := re.search(r"os error (\d+)", str(error)):
                raise system.os_error(int(code[1])) from None
            raise FormatError(f"cannot save {str(path)!r}: {error}") from None
        if metadata:
            _order_metadata(scratch, metadata)

    return write


def _order_metadata(path: Path, metadata: Mapping[str, str]) -> None:
    """The library writes its keys in a random order, which would change the file's checksum."""
    with path.open("r+b") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        header = json.loads(file.read(length)) | {_METADATA: metadata}
        ordered = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
        if len(ordered) <= length:
            file.seek(_LENGTH_BYTES)
            file.write(ordered.ljust(length))
