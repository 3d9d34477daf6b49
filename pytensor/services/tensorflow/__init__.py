"""TensorFlow, driven through its C API. The `tensorflow` package is never imported."""

import re
from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service

# A GraphDef starts with a node, which starts with the length of its name.
_FIRST_NODE = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a([\x01-\x7f])")


def _recognises(source: ModelSource) -> bool:
    if source.data is not None:
        node = _FIRST_NODE.match(source.data)
        return node is not None and source.data.startswith(b"\x12", node.end() + ord(node[1]))
    assert source.path is not None
    if source.path.is_dir():
        return any(source.path.glob("saved_model.pb*"))
    return source.suffix == ".pb"


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    from pytensor.services.tensorflow.program import SessionProgram

    return SessionProgram(source, threads, options)


SERVICE = Service(
    "tensorflow", _recognises, _load, options=("signature", "tags", "inputs", "outputs")
)
