"""Whether memory is what a port declares. Each refusal names both sides and the way out."""

from __future__ import annotations

from collections.abc import Sequence

from pytensor._core.dtypes import DType
from pytensor.errors import DTypeError, ShapeError
from pytensor.tensors.info import Dimension, TensorInfo, format_like, format_type
from pytensor.tensors.quantization import Quantization, reorder_quantization

Dimensions = Sequence[Dimension]


def check_dtype(label: str, info: TensorInfo, dtype: DType, shape: Dimensions | None) -> None:
    if dtype != info.dtype:
        raise DTypeError(
            f"{label} expects {info}, got {format_type(dtype, shape)}: the dtype is {dtype.name}, "
            f"not {info.dtype.name}. Binding never converts: allocate it and use copy_from."
        )


def check_quantization(
    label: str, info: TensorInfo, given: Quantization | None, layout: str | None
) -> None:
    wanted = info.quantization
    if wanted and given and reorder_quantization(given, layout, info.layout) != wanted:
        raise DTypeError(
            f"{label} expects {wanted}, got {given}. Allocate it, and requantize with copy_from."
        )


def check_shape(
    label: str, info: TensorInfo, shape: Dimensions | None, layout: str | None, hint: str = ""
) -> None:
    """The rank, then each fixed dimension; by letter if both sides have a layout."""
    problem = None if shape is None else _mismatch(info, shape, layout)
    if shape is None or problem is None:
        return
    expected = f"{info} {info.layout}" if info.layout and layout else str(info)
    got = format_like(info, shape) + (f" {layout}" if info.layout and layout else "")
    advice = "" if layout and info.layout else _advice(info, shape)
    if hint and problem.startswith("axis"):
        advice += f" {hint}"
    raise ShapeError(f"{label} expects {expected}, got {got}: {problem}.{advice}")


def _mismatch(info: TensorInfo, shape: Dimensions, layout: str | None) -> str | None:
    wanted = info.shape
    if wanted is None and info.layout:
        wanted = (None,) * len(info.layout)
    if wanted is None:
        return None
    if len(shape) != len(wanted):
        return f"the rank is {len(shape)}, not {len(wanted)}"
    letters = layout and info.layout
    if layout and letters and layout != letters:
        if set(layout) != set(letters):
            return "the axes have other letters"
        shape = [shape[layout.index(letter)] for letter in letters]
    for axis, fixed in enumerate(wanted):
        if type(fixed) is int and shape[axis] != fixed and type(shape[axis]) is int:
            return f"axis {letters[axis] if letters else axis} is {shape[axis]}, not {fixed}"
    return None


def _advice(info: TensorInfo, shape: Dimensions) -> str:
    """For the two usual slips: channels at the wrong end, and no batch axis."""
    rank = len(info.shape or ())
    if len(shape) == rank - 1 and _mismatch(info, (1, *shape), None) is None:
        return " If it is one item, give it a batch axis with x[None]."
    if len(shape) == rank == 4:
        n, a, b, c = shape
        for layout, reordered in (("NHWC", (n, c, a, b)), ("NCHW", (n, b, c, a))):
            if info.layout != layout and _mismatch(info, reordered, None) is None:
                return f' If it is {layout}, use copy_from(..., src_layout="{layout}").'
    return ""
