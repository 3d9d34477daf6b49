"""Ports and results, as JSON and as text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pytensor as pt
from pytensor.cli._text import say, say_table
from pytensor.tensors.info import spell

_MOST_VALUES = 16  # a result this small is given whole
_MOST_ROWS = 8  # of scores, ranked without --top
_USUAL_TOP = 5

Json = dict[str, Any]


def facts(info: pt.TensorInfo) -> Json:
    return {
        "dtype": info.dtype.name,
        "shape": None if info.shape is None else list(info.shape),
        "layout": info.layout,
        "quantization": info.quantization and asdict(info.quantization),
    }


def labels(described: Json) -> str:
    """The layout and the quantization among `facts`."""
    words = [described["layout"]] if described["layout"] else []
    if (q := described["quantization"]) and q["axis"] is None:
        words.append(f"scale {q['scale']:.6g}, zero point {q['zero_point']}")
    elif q:
        words.append(f"quantized along axis {q['axis']}")
    return ", ".join(words)


def spelled(described: Json) -> str:
    return spell(described["dtype"], described["shape"])


def real(tensor: pt.Tensor) -> pt.Tensor:
    """Its real values, in a dtype of NumPy's own."""
    is_plain = tensor.quantization is None and tensor.dtype.isbuiltin == 1
    return tensor if is_plain else tensor.to("float32")


def summary(tensor: pt.Tensor, top: int | None) -> Json:
    """Every key is always there. One that does not apply is None."""
    values = real(tensor).numpy()
    found = facts(tensor.info) | dict.fromkeys(("min", "mean", "max", "values", "top"))
    is_complex = values.dtype.kind == "c"
    if values.size <= _MOST_VALUES:
        pairs = np.stack([values.real, values.imag], -1) if is_complex else values
        found["values"] = pairs.tolist() if values.size else []
    if values.size and not is_complex:
        with np.errstate(all="ignore"):
            mean = values.mean(dtype=np.float64).item()
        found |= {"min": values.min().item(), "mean": mean, "max": values.max().item()}
        rows = values.reshape(len(values) if values.ndim > 1 else 1, -1)
        if top or _looks_like_scores(values, rows):
            found["top"] = [_largest(row, top or _USUAL_TOP) for row in rows]
    return found


def _looks_like_scores(values: NDArray[Any], rows: NDArray[Any]) -> bool:
    count, length = rows.shape
    is_flat = length in values.shape
    return values.dtype.kind == "f" and is_flat and count <= _MOST_ROWS and length > _USUAL_TOP


def _largest(row: NDArray[Any], count: int) -> list[Json]:
    """Largest first. Of equals the first wins, as with argmax; NaN comes last."""
    reversing = np.negative if row.dtype.kind == "f" else np.invert
    order = np.argsort(reversing(row), kind="stable")[:count]
    return [{"index": int(index), "value": row[index].item()} for index in order]


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _gist(result: Json) -> str:
    if result["values"] is not None:
        return _shown(result["values"])
    keys = [key for key in ("min", "mean", "max") if result[key] is not None]
    return ", ".join(f"{key} {_shown(result[key])}" for key in keys)


def say_results(results: Mapping[str, Json]) -> None:
    for name, result in results.items():
        say()
        say(f"Output {name}: {spelled(result)} {labels(result)}".rstrip(), bold=True)
        say(f"  {_gist(result)}".rstrip())
        if rows := result["top"]:
            table = [("row" if len(rows) > 1 else "", "index", "value")]
            table += [
                (str(number) if len(rows) > 1 else "", str(best["index"]), _shown(best["value"]))
                for number, row in enumerate(rows)
                for best in row
            ]
            say_table(table, right=[0, 1, 2])


def one_line(results: Mapping[str, Json]) -> str:
    parts = []
    for name, result in results.items():
        rows = result["top"] or []
        ranked = (", ".join(f"{b['index']}: {_shown(b['value'])}" for b in row) for row in rows)
        parts.append(f"{name} {' | '.join(ranked) or _gist(result) or spelled(result)}")
    return "; ".join(parts)
