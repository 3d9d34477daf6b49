"""ONNX Runtime, driven through the C library in its wheel, with its memory in our ledger."""

from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service


def _recognises(source: ModelSource) -> bool:
    if source.data is None:
        return source.suffix in (".onnx", ".ort")
    # A ModelProto starts with its IR version, a small number in field 1.
    return source.data[4:8] == b"ORTM" or (source.data[0] == 0x08 and source.data[1:2] < b"\x40")


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    from pytensor.services.onnxruntime.program import Session

    return Session(source, threads, options)


SERVICE = Service(
    "onnxruntime",
    _recognises,
    _load,
    options=("providers", "config", "custom_ops", "optimization", "profile"),
    has_memory_limit=True,
    has_cache=True,
)
