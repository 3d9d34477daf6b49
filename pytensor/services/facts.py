"""What a model's file says of itself, which can be read even if its runtime refuses the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pytensor.tensors.info import Dimension

# By service: the module whose `read_facts(path, options)` knows its files.
_READERS = {
    "onnxruntime": "onnxruntime.facts",
    "tensorflow": "tensorflow.facts",
    "litert": "tflite.facts",
    "xla": "xla.facts",
    "onert": "onert.facts",
}


class DeclaredPort(NamedTuple):
    name: str
    type: str  # a dtype's name, or a word such as "string" or "sequence"
    shape: tuple[Dimension, ...] | None  # None for any rank, or for what is not a tensor


@dataclass
class Facts:
    format: str  # such as "ONNX, IR version 10"
    opsets: dict[str, int] = field(default_factory=dict)  # versions, by domain
    operators: Counter[str] = field(default_factory=Counter)  # subgraphs' too
    parameter_counts: Counter[str] = field(default_factory=Counter)  # elements, by dtype's name
    parameter_bytes: Counter[str] = field(default_factory=Counter)
    # Other files that hold its weights, as the model names them: sizes, or None if missing.
    external_files: dict[str, int | None] = field(default_factory=dict)
    is_stateful: bool | None = None  # None if only the loaded model can tell
    inputs: list[DeclaredPort] = field(default_factory=list)
    outputs: list[DeclaredPort] = field(default_factory=list)

    def add_parameter(self, dtype: str, count: int, nbytes: int) -> None:
        self.parameter_counts[dtype] += count
        self.parameter_bytes[dtype] += nbytes

    def add_external_file(self, folder: Path, name: str) -> None:
        if name not in self.external_files:
            try:
                self.external_files[name] = (folder / name).stat().st_size
            except (OSError, ValueError):
                self.external_files[name] = None


def read_facts(service: str, path: Path, options: Mapping[str, Any]) -> Facts | None:
    """Read a model's file or folder. The result is None for a service that is not built in.

    Raises:
        FormatError: the file is damaged.
        ServiceError: the library that reads its format is not installed.
    """
    if service not in _READERS:
        return None
    facts: Facts = import_module(f"pytensor.services.{_READERS[service]}").read_facts(path, options)
    return facts
