"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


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
            vector. None and NaN as above.
        top1_agreement: the share of rows of scores whose largest is in the same place; for
            integers and strings, the share that is equal. None if a row has only one score.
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
    """

    failures: tuple[str, ...]  # first, since pytest shows only the start of a repr
    samples: int
    outputs: dict[str, OutputComparison]
    clipped: dict[str, Clipping]

    @property
    def passed(self) -> bool:
        """Whether there are no failures."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed
