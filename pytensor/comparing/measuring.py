"""How far one result is from another of the same shape."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytensor.comparing.values import Array, is_text


class Difference(NamedTuple):
    errors: Array | None  # each value's absolute error, flat; None for strings
    cosine: float | None
    agreeing: int  # rows whose top class, or labels that, are the same
    rows: int
    fault: str | None = None  # why this can never be agreement, as a clause


def measure(expected: Array, actual: Array, class_axis: int, *, are_labels: bool) -> Difference:
    """With `are_labels`, each value agrees if it is equal; else rows agree by their largest."""
    if is_text(expected):
        return Difference(None, None, int(np.count_nonzero(expected == actual)), expected.size)
    if are_labels:
        agreeing, rows = int(np.count_nonzero(expected == actual)), expected.size
    else:
        agreeing, rows = _count_same_top(expected, actual, class_axis)

    wide = np.result_type(expected, actual, np.float64)
    ours, theirs = (each.astype(wide, order="C").ravel() for each in (expected, actual))
    with np.errstate(all="ignore"):
        errors = np.abs(ours - theirs)
    if np.result_type(expected, actual).kind in "iu":  # float64 drops an int64's last bits
        gap = np.maximum(expected, actual).astype("u8") - np.minimum(expected, actual).astype("u8")
        errors = np.ravel(gap).astype(np.float64)
    if np.isfinite(errors).all():
        return Difference(errors, _cosine(ours, theirs), agreeing, rows)

    sides = zip(("the reference", "the other"), (ours, theirs), strict=True)
    if with_nan := [side for side, values in sides if np.isnan(values).any()]:
        return Difference(errors, math.nan, agreeing, rows, f"NaN in {' and '.join(with_nan)}")
    # The same infinity on both sides, as in masked logits, is no error and has no direction.
    same_infinity = np.isinf(ours) & (ours == theirs)
    errors[same_infinity] = ours[same_infinity] = theirs[same_infinity] = 0
    if np.isinf(ours).any() or np.isinf(theirs).any():
        return Difference(errors, math.nan, agreeing, rows, "an infinity that only one side has")
    return Difference(errors, _cosine(ours, theirs), agreeing, rows)


def _cosine(ours: Array, theirs: Array) -> float:
    """Zeros have no direction: they are like zeros (1), and unlike anything else (0)."""
    if np.array_equal(ours, theirs):
        return 1.0
    largest = np.abs(ours).max(), np.abs(theirs).max()
    if not all(largest):
        return 0.0
    a, b = ours / largest[0], theirs / largest[1]  # so that squares neither overflow nor vanish
    cosine = np.vdot(a, b).real / math.sqrt(np.vdot(a, a).real * np.vdot(b, b).real)
    return float(np.clip(cosine, -1, 1))


def _count_same_top(expected: Array, actual: Array, class_axis: int) -> tuple[int, int]:
    """How many rows of scores have the same largest, and how many there are."""
    if expected.ndim == 0 or expected.size == 0 or expected.dtype.kind == "c":
        return 0, 0
    if expected.shape[class_axis] == 1:  # such as [N,1000,1,1], or a map with one channel
        count = len(expected) if expected.ndim > 1 else 1
        expected, actual, class_axis = expected.reshape(count, -1), actual.reshape(count, -1), 1
        if expected.shape[1] == 1:
            return 0, 0
    same = expected.argmax(class_axis) == actual.argmax(class_axis)
    same &= ~(np.isnan(expected) | np.isnan(actual)).any(class_axis)
    return int(np.count_nonzero(same)), int(np.size(same))
