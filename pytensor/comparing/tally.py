"""Running totals of two models' differences, in memory that does not grow with the samples."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pytensor.comparing import axes
from pytensor.comparing.measuring import Difference, RunningCosine, measure
from pytensor.comparing.pairing import Pairing
from pytensor.comparing.report import Clipping, Comparison, OutputComparison, SampleError
from pytensor.comparing.values import Array, count_clipped, is_text
from pytensor.display import counted
from pytensor.errors import ArgumentError
from pytensor.tensors.info import Shape

_WORST_KEPT = 5
_NOT_COMPARABLE = Difference(np.array([math.nan]), math.nan, 0, 1)


@dataclass(frozen=True)
class Limits:
    atol: float | None = None
    min_cosine: float | None = None
    min_agreement: float | None = None

    def __post_init__(self) -> None:
        ranges = {"atol": (0, math.inf), "min_cosine": (-1, 1), "min_agreement": (0, 1)}
        for key, (low, high) in ranges.items():
            value = getattr(self, key)
            if value is not None and not low <= value <= high:
                wanted = f"from {low} to {high}" if high == 1 else f"at least {low}"
                raise ArgumentError(f"{key!r} must be {wanted}, got {value}")


class Spread:
    """A histogram of errors, with bins of equal width on a logarithmic axis."""

    BINS_PER_DECADE = 5

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()  # bin b starts at 10 ** (b / BINS_PER_DECADE)
        self.exact = self.total = 0

    def add(self, errors: Array) -> None:
        self.total += errors.size
        self.exact += errors.size - int(np.count_nonzero(errors))
        drawable = errors[(errors > 0) & np.isfinite(errors)]
        if drawable.size:
            bins = np.floor(np.log10(drawable) * self.BINS_PER_DECADE).astype(np.intp)
            first = int(bins.min())
            self.counts += Counter(dict(enumerate(np.bincount(bins - first).tolist(), first)))


class _Agreement:
    """How many rows agree by one rule, and the samples that differ most."""

    def __init__(self) -> None:
        self.agreeing = self.rows = 0
        self.worst: list[SampleError] = []

    def add(self, sample: SampleError, agreeing: int, rows: int) -> None:
        self.agreeing += agreeing
        self.rows += rows
        if sample.max_abs_error or agreeing < rows:
            self.worst.append(sample._replace(top1_agreement=agreeing / rows if rows else None))
            self.worst = sorted(self.worst, key=_severity, reverse=True)[:_WORST_KEPT]


class OutputTally:
    def __init__(self, other: str, *, keeps_spread: bool) -> None:
        self.other, self.reordered = other, False
        self._error: float | None = None
        self._cosine: float | None = None
        # Two single values have a cosine of 1 or -1 however far apart, so they form one vector.
        self.singles = RunningCosine()
        self._by_half, self._by_sign, self._are_probabilities = _Agreement(), _Agreement(), True
        self._has_one_channel = False
        self._faults = 0
        self._first_fault = ""
        # The errors of all values, and the largest of each sample.
        self.spreads, self._keeps_spread = (Spread(), Spread()), keeps_spread

    def add(self, sample: int | str, difference: Difference) -> None:
        errors, cosine, agreeing, rows, fault, same_sign, may_be_probabilities = difference
        error = None
        if errors is not None:
            error = float(errors.max(initial=0))
            # NumPy's keep a NaN, where Python's max and min may drop it.
            self._error = float(np.maximum(error, self._error or 0))
            if self._keeps_spread:
                self.spreads[0].add(errors)
                self.spreads[1].add(np.array([error]))
        if cosine is not None:
            self._cosine = _least(cosine, self._cosine)
        if fault:
            self._faults += 1
            self._first_fault = self._first_fault or f"{fault}, on {_format_sample(sample)}"
        found = SampleError(sample, error, cosine, None)
        self._by_half.add(found, agreeing, rows)
        self._by_sign.add(found, agreeing if same_sign is None else same_sign, rows)
        self._are_probabilities &= may_be_probabilities
        self._has_one_channel |= same_sign is not None or self.singles.count > 0

    @property
    def _agreement(self) -> _Agreement:
        return self._by_half if self._are_probabilities else self._by_sign

    def result(self) -> OutputComparison:
        found = self._agreement
        cosine = _least(self.singles.value, self._cosine) if self.singles.count else self._cosine
        measures = self._error, cosine, found.agreeing / found.rows if found.rows else None
        return OutputComparison(self.other, self.reordered, *measures, tuple(found.worst))

    def failures(self, limits: Limits) -> Iterator[str]:
        """Clauses. A NaN passes no limit, and is reported once, as a fault."""
        result, rows = self.result(), self._agreement.rows
        error, cosine, agreement = result.max_abs_error, result.min_cosine, result.top1_agreement
        differing = rows - self._agreement.agreeing
        if self._faults:
            more = self._faults - 1
            yield self._first_fault + (f", and faults on {more} more" if more else "")
        if limits.atol is not None and error is not None and error > limits.atol:
            yield f"the largest error is {error:.6g}, above {limits.atol:g}"
        if limits.min_cosine is not None and cosine is not None:
            if cosine < limits.min_cosine:
                yield f"the least cosine is {_format_below(cosine, limits.min_cosine)}"
            elif limits.min_agreement is None and self._has_one_channel and differing > rows / 2:
                # Probabilities are all positive, so even opposite ones can have a high cosine.
                yield f"the decision differs for {differing} of {counted(rows, 'value')}"
        if limits.min_agreement is not None:
            if agreement is not None and agreement < limits.min_agreement:
                yield f"the top-1 agreement is {_format_below(agreement, limits.min_agreement)}"
        elif error is None and differing and limits != Limits():
            yield f"{counted(differing, 'string')} of {rows} not equal"


def _least(cosine: float, so_far: float | None) -> float:
    return float(np.minimum(cosine, 1 if so_far is None else so_far))


def _format_below(value: float, limit: float) -> str:
    shown = f"{value:.6g}"
    return f"{shown if float(shown) < limit else value}, below {limit}"


def _format_sample(sample: int | str) -> str:
    return repr(sample) if isinstance(sample, str) else f"sample {sample}"


def _severity(each: SampleError) -> tuple[float, float]:
    error = each.max_abs_error or 0
    return math.inf if math.isnan(error) else error, -(each.top1_agreement or 0)


class Tally:
    """Add each sample with both models' results, and then ask for the Comparison."""

    def __init__(self, pairing: Pairing, *, keeps_spread: bool = False) -> None:
        self.pairing, self.samples = pairing, 0
        self.outputs = {
            name: OutputTally(str(pair.other.name), keeps_spread=keeps_spread)
            for name, pair in pairing.outputs.items()
        }
        # By input and side.
        self._clipped: Counter[tuple[str, int]] = Counter()
        self._clippable: Counter[tuple[str, int]] = Counter()

    def add(
        self,
        sample: int | str,
        inputs: Mapping[str, Array],
        ours: Mapping[str, Array],
        theirs: Mapping[str, Array],
    ) -> None:
        """All are real values. The results are keyed by their own model's names."""
        self.samples += 1
        for name, values in inputs.items():
            self._count_clipped(name, values)
        shapes = {name: values.shape for name, values in inputs.items()}
        for name, tally in self.outputs.items():
            results = ours.get(name), theirs.get(tally.other)
            tally.add(sample, self._difference(name, *results, shapes))

    def _count_clipped(self, name: str, values: Array) -> None:
        pair = self.pairing.inputs[name]
        arranged = values, values if pair.order is None else values.transpose(pair.order)
        for side, port in enumerate((pair.reference, pair.other)):
            may_overflow = port.dtype.kind in "iu" and not np.can_cast(values.dtype, port.dtype)
            if port.quantization or may_overflow:
                self._clipped[name, side] += count_clipped(port, arranged[side])
                self._clippable[name, side] += values.size

    def _difference(
        self, name: str, expected: Array | None, actual: Array | None, inputs: Mapping[str, Shape]
    ) -> Difference:
        if expected is None and actual is None:  # an optional output
            return Difference(None, None, 0, 0)
        if expected is None or actual is None:
            return _NOT_COMPARABLE._replace(fault="only one model gave a value")
        if is_text(expected) != is_text(actual):
            return _NOT_COMPARABLE._replace(fault="one is strings, and one numbers")
        expected, actual = self.pairing.drop_repeats(expected, actual)
        if order := self.pairing.output_order(name, expected.shape, actual.shape):
            actual = actual.transpose(axes.inverse(order))
            self.outputs[name].reordered = True
        if expected.shape != actual.shape:
            shapes = f"{list(expected.shape)} against {list(actual.shape)}"
            return _NOT_COMPARABLE._replace(fault=f"the shapes differ: {shapes}")
        found = measure(expected, actual, self.pairing.class_axis(name, expected.shape, inputs))
        if expected.size != 1 or found.errors is None or found.fault:
            return found
        if cmath.isfinite(expected.item()):
            self.outputs[name].singles.add(expected.item(), actual.item())
        return found._replace(cosine=None)

    def conclude(self, limits: Limits) -> Comparison:
        outputs = {name: tally.result() for name, tally in self.outputs.items()}
        failures = [
            f"output {name!r}: {clause}"
            for name, tally in self.outputs.items()
            for clause in tally.failures(limits)
        ]
        failures += [f"output {name!r}: the other has none" for name in self.pairing.unpaired]
        has_classes = any(each.top1_agreement is not None for each in outputs.values())
        if limits.min_agreement is not None and not has_classes:
            failures.append(
                "no output has scores or labels, so there is no top-1 agreement to check"
            )
        clipped = {
            name: Clipping(self._share(name, 0), self._share(name, 1))
            for name, _ in self._clippable
        }
        return Comparison(tuple(failures), self.samples, outputs, clipped, limits != Limits())

    def _share(self, name: str, side: int) -> float | None:
        if (name, side) not in self._clippable:
            return None
        return self._clipped[name, side] / max(self._clippable[name, side], 1)
