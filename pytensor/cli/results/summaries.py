"""A result's values in brief, as JSON and as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pytensor.cli.results.describing import describe_type, format_labels, format_type_of
from pytensor.cli.text import Json, say, say_heading, say_table
from pytensor.comparing.values import Array, Value, is_text, real_values

_MOST_VALUES = 16  # a result this small is given whole
_MOST_ROWS = 8  # of scores, ranked without --top
_USUAL_TOP = 5


def summarise(result: Value, top: int | None, classes: Sequence[object] | None) -> Json:
    """Every key is always there, and is None where it does not apply. `classes` label scores."""
    values = real_values(result)
    found = describe_type(result) | dict.fromkeys(("min", "mean", "max", "values", "top"))
    if is_text(values):
        return found | {"values": values.tolist()}  # nothing else would say what they are
    is_complex = values.dtype.kind == "c"
    if values.size <= _MOST_VALUES:
        pairs = np.stack([values.real, values.imag], -1) if is_complex else values
        found["values"] = pairs.tolist() if values.size else []
    if values.size and not is_complex:
        with np.errstate(all="ignore"):
            mean = values.mean(dtype=np.float64).item()
        found |= {"min": values.min().item(), "mean": mean, "max": values.max().item()}
        rows = values.reshape(len(values) if values.ndim > 1 else 1, -1)
        classes = classes if classes and len(classes) == rows.shape[1] else None
        if top or (len(rows) <= _MOST_ROWS and (classes or _looks_like_scores(values, rows))):
            found["top"] = [_largest(row, top or _USUAL_TOP, classes) for row in rows]
    return found


def _looks_like_scores(values: Array, rows: Array) -> bool:
    length = rows.shape[1]
    return values.dtype.kind == "f" and length in values.shape and length > _USUAL_TOP


def _largest(row: Array, count: int, classes: Sequence[object] | None) -> list[Json]:
    """Largest first. Of equals the first wins, as with argmax; NaN comes last."""
    reversing = np.negative if row.dtype.kind == "f" else np.invert
    return [
        {"index": index, "value": row[index].item()}
        | ({"label": classes[index]} if classes else {})
        for index in np.argsort(reversing(row), kind="stable")[:count].tolist()
    ]


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        more = ["..."] * (len(value) > _MOST_VALUES)
        return f"[{', '.join([*map(_format_value, value[:_MOST_VALUES]), *more])}]"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _format_gist(result: Json) -> str:
    if result["values"] is not None:
        return _format_value(result["values"])
    keys = [key for key in ("min", "mean", "max") if result[key] is not None]
    return ", ".join(f"{key} {_format_value(result[key])}" for key in keys)


def say_results(results: Mapping[str, Json]) -> None:
    for name, result in results.items():
        say_heading(f"Output {name}: {format_type_of(result)} {format_labels(result)}".rstrip())
        say(f"  {_format_gist(result)}".rstrip())
        if rows := result["top"]:
            has_rows, has_labels = len(rows) > 1, "label" in rows[0][0]
            table = [("row" * has_rows, "index", "value", "label" * has_labels)]
            table += [
                (
                    str(n) * has_rows,
                    best["index"],
                    _format_value(best["value"]),
                    best.get("label", ""),
                )
                for n, row in enumerate(rows)
                for best in row
            ]
            say_table(table, right=[0, 1, 2])


def format_line(results: Mapping[str, Json]) -> str:
    parts = []
    for name, result in results.items():
        ranked = " | ".join(", ".join(map(_format_ranked, row)) for row in result["top"] or [])
        parts.append(f"{name} {ranked or _format_gist(result) or format_type_of(result)}")
    return "; ".join(parts)


def _format_ranked(best: Json) -> str:
    return f"{best.get('label', best['index'])}: {_format_value(best['value'])}"
