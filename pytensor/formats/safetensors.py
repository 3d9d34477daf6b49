"""Safetensors files, with layouts and quantization in the metadata.

The library checks and writes them. It gives no offsets, and copies what it reads, so the data is
found from the header here.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pytensor._core import dtypes
from pytensor.errors import ArgumentError, DTypeError, FormatError
from pytensor.formats.stored import Source, Stored, declared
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


def _contents(path: Path, source: Source) -> dict[str, Stored]:
    try:
        with safe_open(path, "numpy"):
            pass
    except SafetensorError as error:
        raise FormatError(f"{source.who} is not a whole .safetensors file: {error}") from None
    length = int.from_bytes(source.file.read(_LENGTH_BYTES), "little")
    header = json.loads(source.file.read(length))
    metadata = header.pop(_METADATA, None) or {}
    found = {}
    for name, entry in header.items():
        who = f"{name!r} in {source.who}"
        if entry["dtype"] not in _DTYPES:
            raise DTypeError(f"{who} holds {entry['dtype']}, which pytensor has no dtype for")
        begin = _LENGTH_BYTES + length + entry["data_offsets"][0]
        dtype = dtypes.normalise(_DTYPES[entry["dtype"]])
        stored = declared(who, tuple(entry["shape"]), dtype, begin, source.size)
        found[name] = stored._replace(is_swapped=sys.byteorder == "big")
    try:
        for name, labels in json.loads(metadata.get(_LABELS, "{}")).items():
            if name in found:  # another tool may have dropped a tensor and kept the metadata
                found[name] = found[name]._replace(info=_labelled(found[name].info, labels))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(f"{source.who} has damaged {_LABELS!r} metadata: {error}") from None
    return found


def _labelled(info: TensorInfo, labels: Mapping[str, Any]) -> TensorInfo:
    given = labels.get("quantization")
    quantization = None if given is None else Quantization(**given)
    return replace(info, layout=labels.get("layout"), quantization=quantization)


def describe(path: Path) -> dict[str, TensorInfo]:
    with path.open("rb") as file:
        return {name: each.info for name, each in _contents(path, Source(path, file)).items()}


def read(path: Path, mapped: bool) -> dict[str, Tensor]:
    with path.open("rb") as file:
        source = Source(path, file)
        return {name: source.tensor(each, mapped) for name, each in _contents(path, source).items()}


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

    def write(scratch: Path) -> None:
        # The library takes an array's first bytes, whatever its strides are.
        dense = {name: (t if t.is_contiguous else t.to()).numpy() for name, t in tensors.items()}
        try:
            save_file(dense, scratch, {_LABELS: json.dumps(labels)} if labels else None)
        except SafetensorError as error:
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from None
            raise FormatError(f"cannot save {str(path)!r}: {error}") from None

    return write
