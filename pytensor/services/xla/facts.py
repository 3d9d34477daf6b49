"""The facts of a StableHLO module."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

from pytensor.services.facts import DeclaredPort, Facts
from pytensor.services.wheels import not_installed_error

try:
    from jaxlib.mlir import ir

    from pytensor.services.xla.describing import DTYPES
    from pytensor.services.xla.module import (
        Ir,
        blaming_the_file,
        functions_of,
        operations_of,
        parsed_module,
        unpack,
    )
except ImportError:
    raise not_installed_error("xla", "xla") from None

_FORMAT_NAMES = {"mlir": "text", "mlirbc": "bytecode", "jax_export": "from jax.export"}
_STRUCTURE = ("builtin.module", "func.func", "func.return", "stablehlo.return")


def read_facts(path: Path, options: Mapping[str, Any]) -> Facts:
    stored = unpack(path.read_bytes(), path.name)
    facts = Facts(f"StableHLO, {_FORMAT_NAMES[stored.format]}", is_stateful=False)
    with blaming_the_file(path.name), parsed_module(stored.code, path.name) as module:
        for operation in operations_of(module):
            if operation.name == "stablehlo.constant":
                _add_constant(facts, operation)
            if operation.name not in _STRUCTURE:
                facts.operators[operation.name.removeprefix("stablehlo.")] += 1
        main = functions_of(module)["main"].type
        facts.inputs = _declared("arg", main.inputs)
        facts.outputs = _declared("result", main.results)
    return facts


def _add_constant(facts: Facts, operation: Ir) -> None:
    """One that repeats a single value is stored as that value."""
    kind = operation.result.type
    element = str(kind.element_type)
    is_repeated = getattr(operation.attributes["value"], "is_splat", False)
    count = 1 if is_repeated else prod(kind.shape)
    width = re.search(r"\d+", element)  # as in "f32", "ui4" or "complex<f32>"
    bits = 8 if element == "i1" or not width else int(width[0]) * (1 + ("complex" in element))
    facts.add_parameter(DTYPES.get(element, element), count, -(-count * bits // 8))


def _declared(prefix: str, types: Sequence[Ir]) -> list[DeclaredPort]:
    ports = []
    for place, kind in enumerate(types):
        if isinstance(kind, ir.RankedTensorType):
            element, shape = str(kind.element_type), [None if n < 0 else n for n in kind.shape]
            ports.append(DeclaredPort(f"{prefix}{place}", DTYPES.get(element, element), (*shape,)))
        else:
            ports.append(DeclaredPort(f"{prefix}{place}", str(kind), None))
    return ports
