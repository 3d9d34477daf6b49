"""How far one result is from another of the same shape."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pytensor.comparing.values import Array, is_text

_ROUNDING = 1e-3  # how far outside 0 to 1 an approximate sigmoid may stray


class Difference(NamedTuple):
    errors: Array | None  # each value's absolute error, flat; None for strings
    cosine: float | None
    agreeing: int  # rows whose top class, labels that, or scores whose side of 0.5, are the same
    rows: int
    fault: str | None = None  # why this can never be agreement, as a clause
    # For a result with one channel: the scores on the same side of 0, and whether the reference's
    # could be probabilities. Only all the samples together can show that they are.
    same_sign: int | None = None
    may_be_probabilities: bool = True


class RunningCosine:
    """The cosine between two vectors whose values come a pair at a time."""

    def __init__(self) -> None:
        self.count, self._cosine, self._lengths, self._are_equal = 0, 0.0, (0.0, 0.0), True

    def add(self, ours: complex, theirs: complex) -> None:
        before = self._lengths
        a, b = self._lengths = math.hypot(before[0], abs(ours)), math.hypot(before[1], abs(theirs))
        if a and b:
            product = (ours / a).conjugate() * (theirs / b)
            self._cosine = self._cosine * (before[0] / a) * (before[1] / b) + product.real
        self._are_equal &= ours == theirs
        self.count += 1

    @property
    def value(self) -> float:
        return 1.0 if self._are_equal else min(max(self._cosine, -1.0), 1.0)


def measure(expected: Array, actual: Array, class_axis: int | None) -> Difference:
    """`class_axis` is the one along which scores compete, or None if each value stands alone."""
    if is_text(expected):
        return Difference(None, None, int(np.count_nonzero(expected == actual)), expected.size)
    if expected.dtype.kind in "biu":  # labels
        agreeing = int(np.count_nonzero(expected == actual))
        return _measure_errors(expected, actual, agreeing, expected.size)
    if expected.size == 0 or expected.dtype.kind == "c":
        return _measure_errors(expected, actual, 0, 0)
    has_nan = np.isnan(expected) | np.isnan(actual)
    if class_axis is not None:
        same = expected.argmax(class_axis) == actual.argmax(class_axis)
        same &= ~has_nan.any(class_axis)
        return _measure_errors(expected, actual, int(np.count_nonzero(same)), int(np.size(same)))
    by_half, by_sign = (
        int(np.count_nonzero(((expected > edge) == (actual > edge)) & ~has_nan))
        for edge in (0.5, 0)
    )
    is_outside = (expected < -_ROUNDING) | (expected > 1 + _ROUNDING)
    found = _measure_errors(expected, actual, by_half, expected.size)
    return found._replace(same_sign=by_sign, may_be_probabilities=not is_outside.any())


def _measure_errors(expected: Array, actual: Array, agreeing: int, rows: int) -> Difference:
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
