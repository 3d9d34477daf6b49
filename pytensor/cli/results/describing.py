"""A port's or a value's type, as JSON and as text."""

from __future__ import annotations

from dataclasses import asdict

import pytensor as pt
from pytensor._core import dtypes
from pytensor.cli.text import Json, complain
from pytensor.comparing.values import Value, is_text
from pytensor.tensors.info import format_dimensions, format_type


def describe_type(typed: pt.TensorInfo | Value) -> Json:
    if isinstance(typed, pt.OpaqueInfo):
        return describe_other_type(typed.type_name, None)
    quantization = getattr(typed, "quantization", None)
    return {
        "dtype": "string" if is_text(typed) else typed.dtype.name,
        "shape": None if typed.shape is None else list(typed.shape),
        "layout": getattr(typed, "layout", None),
        "quantization": quantization and asdict(quantization),
    }


def describe_other_type(name: str, shape: object) -> Json:
    """The same keys, for what is known only by the name of its type."""
    dims = list(shape) if isinstance(shape, tuple) else None
    return {"dtype": name, "shape": dims, "layout": None, "quantization": None}


def format_type_of(described: Json) -> str:
    """Such as "f32[batch,3]", "str[2]" or "sequence"."""
    name, shape = described["dtype"], described["shape"]
    if name in dtypes.CODES:
        return format_type(name, shape)
    if name == "string":
        return str(pt.TextInfo(shape))
    return str(name) if shape is None else f"{name}[{format_dimensions(shape)}]"


def format_labels(described: Json) -> str:
    """Its layout and its quantization."""
    words = [described["layout"]] if described["layout"] else []
    if (q := described["quantization"]) and q["axis"] is None:
        words.append(f"scale {q['scale']:.6g}, zero point {q['zero_point']}")
    elif q:
        words.append(f"quantized along axis {q['axis']}")
    return ", ".join(words)


def note_unusable_outputs(shape: pt.ProgramShape) -> None:
    for port in shape.results:
        if isinstance(port, pt.OpaqueInfo):
            complain(f"Note: output {port.name!r} is {port}, so it is left out")
