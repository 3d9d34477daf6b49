"""The facts of a .tflite or .circle file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

from pytensor.programs.service import ModelSource
from pytensor.services.facts import DeclaredPort, Facts
from pytensor.services.tflite.model import FORMATS, Model, Value, read_model
from pytensor.services.tflite.ports import Named, named_ports
from pytensor.services.tflite.schema import type_name

_FORMAT_NAMES = {"tflite": "TensorFlow Lite", "circle": "Circle"}


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    with read_model(ModelSource(path.name, path), list(FORMATS.values())) as model:
        facts = Facts(f"{_FORMAT_NAMES[model.format]}, schema version {model.version}")
        add_contents(facts, model)
        wanted = options.get("signature", "serving_default")
        signatures = [each for each in model.signatures if each.key == wanted] or model.signatures
        signature = signatures[0] if signatures else None
        facts.inputs, facts.outputs = map(_declared, named_ports(model, signature))
        facts.is_stateful = model.has_state(model.graphs[signature.graph if signature else 0])
    return facts


def add_contents(facts: Facts, model: Model) -> None:
    """Count the operators and the weights of every graph."""
    weights: dict[int, Value] = {}  # by buffer, which several tensors may share
    for graph in model.graphs:
        facts.operators.update(each.custom_name or each.kind for each in graph.operations)
        weights |= {value.buffer: value for value in graph.values if value.is_constant}
    for buffer, value in weights.items():
        facts.add_parameter(
            type_name(value.type), abs(prod(value.dims)), model.buffer_bytes[buffer]
        )


def _declared(ports: Sequence[Named]) -> list[DeclaredPort]:
    return [
        DeclaredPort(name, type_name(value.type), tuple(None if n < 0 else n for n in value.dims))
        for name, value in ports
    ]
