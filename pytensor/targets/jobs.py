"""A copy that has passed the host engine's checks, for another engine to run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pytensor._core import Handle, fast
from pytensor.tensors.quantization import quantization_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Step(NamedTuple):
    """One stage of the arithmetic: a pair of numbers per entry of `axis`, or one if it is -1."""

    axis: int
    factors: NDArray[Any]
    offsets: NDArray[Any]


class Job(NamedTuple):
    """`src` is seen with the shape and the axes of `dst`."""

    dst: Handle
    src: Handle
    dequantize: Step | None = None
    normalize: Step | None = None
    quantize: Step | None = None

    @property
    def steps(self) -> tuple[Step | None, Step | None, Step | None]:
        return self.dequantize, self.normalize, self.quantize

    @property
    def copies_bits(self) -> bool:
        return self.dst.code == self.src.code and not any(self.steps)


def prepare_job(
    dst: Handle, src: Handle, src_layout: str | None, scale: object, mean: object, std: object
) -> Job:
    """Check a copy as `copy_from` does, and work out its arithmetic."""
    src, channel_axis = fast.resolve_copy(dst, src, src_layout, scale, mean, std)
    dequantize, quantize = _quantization_step(src), _quantization_step(dst)
    if scale is None and mean is None and std is None:
        if (
            dst.code == src.code
            and dequantize
            and quantize
            and _are_equal_steps(dequantize, quantize)
        ):
            return Job(dst, src)
        return Job(dst, src, dequantize, None, quantize)
    divisors = _as_float64s(std, 1)
    with np.errstate(over="ignore"):
        folded = np.broadcast_arrays(
            _as_float64s(scale, 1) / divisors, -_as_float64s(mean, 0) / divisors
        )
    return Job(dst, src, dequantize, Step(channel_axis, *folded), quantize)


def _are_equal_steps(a: Step, b: Step) -> bool:
    same_numbers = np.array_equal(a.factors, b.factors) and np.array_equal(a.offsets, b.offsets)
    return a.axis == b.axis and same_numbers


def _as_float64s(given: object, default: float) -> NDArray[np.float64]:
    return np.asarray(default if given is None else given, np.float64).ravel()


def _quantization_step(memory: Handle) -> Step | None:
    found = quantization_of(memory)
    if found is None:
        return None
    scales = np.array(found.scale, np.float32, ndmin=1)
    axis = found.axis if found.axis is not None and scales.size > 1 else -1
    return Step(axis, scales, np.array(found.zero_point, np.int64, ndmin=1))
