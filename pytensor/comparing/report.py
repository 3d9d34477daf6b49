"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from pytensor.errors import ArgumentError


class SampleError(NamedTuple):
    """How one output differed on one sample. The measures are as in `OutputComparison`."""

    sample: int | str  # its place among the inputs; on the command line, its file
    max_abs_error: float | None
    cosine: float | None
    top1_agreement: float | None


@dataclass(frozen=True)
class OutputComparison:
    """How one of the reference's outputs compares with the other model's, over all samples.

    Attributes:
        other: the name of the other model's output.
        reordered: whether its axes were put in the reference's order.
        max_abs_error: the largest difference between two real values. None for strings, and NaN
            after a NaN or shapes that differ.
        min_cosine: the least cosine between the two results of a sample, each taken as one
            vector. Results of a single value make one vector together. None and NaN as above.
        top1_agreement: the share of rows of scores whose largest is in the same place; for
            integers and strings, the share that is equal. With one channel, the share on the
            same side of 0.5, or of 0 if the reference's values are not all from 0 to 1.
        worst: the five samples with the largest errors, worst first. Equal results are left out.
    """

    other: str
    reordered: bool
    max_abs_error: float | None
    min_cosine: float | None
    top1_agreement: float | None
    worst: tuple[SampleError, ...]


class Clipping(NamedTuple):
    """The share of an input's values that each model saturated; None where it cannot happen."""

    reference: float | None
    other: float | None


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns. It is true if the models agree, so a test can assert it.

    Attributes:
        samples: how many sets of inputs both models ran on.
        outputs: by the reference's names.
        clipped: by the reference's names, for each input that is quantized in either model, or
            that is given real numbers and holds integers.
        failures: a sentence for each limit that was passed, and each NaN or shape that differs.
        has_limit: whether any limit was given.
    """

    failures: tuple[str, ...]  # first, since pytest shows only the start of a repr
    samples: int
    outputs: dict[str, OutputComparison]
    clipped: dict[str, Clipping]
    has_limit: bool = True

    @property
    def passed(self) -> bool | None:
        """Whether there are no failures; None if there are none, but no limit was given."""
        return False if self.failures else self.has_limit or None

    def __bool__(self) -> bool:
        """Raises ArgumentError where `passed` is None, since any two models would pass."""
        if self.passed is None:
            raise ArgumentError(
                "this comparison has no limit, so it is neither true nor false: give compare() "
                "atol=, min_cosine= or min_agreement="
            )
        return self.passed
