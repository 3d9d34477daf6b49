"""From the times of single runs to percentiles, and to whether two models really differ."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np

# Two processes that run one model differ by a few percent for as long as they live, from where
# their memory lies. No number of rounds averages that out.
LEAST_DIFFERENCE = 1.05
_FALSE_ALARMS = 0.05


class Turn(NamedTuple):
    """One model's part of a round."""

    runs: int
    seconds: list[float]  # sorted: each run's time, or an even sample of them

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))


def percentile(turns: Sequence[Turn], percent: float) -> float:
    """Of all the runs in these turns."""
    times = np.concatenate([turn.seconds for turn in turns])
    weights = np.concatenate([np.full(len(t.seconds), t.runs / len(t.seconds)) for t in turns])
    order = np.argsort(times)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return float(np.interp(weights.sum() * percent / 100, below, times[order]))


class Ratio(NamedTuple):
    """How many times as long one model takes as another, with an interval of 95% or more."""

    median: float
    low: float
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > LEAST_DIFFERENCE or self.high < 1 / LEAST_DIFFERENCE


def time_ratio(turns: Sequence[Turn], baseline: Sequence[Turn]) -> Ratio:
    """Round by round, so that a slow spell of the machine weighs on both sides alike.

    The interval is the sign test's, which assumes nothing about the shape of the noise.
    """
    ratios = sorted(
        ours.median / theirs.median for ours, theirs in zip(turns, baseline, strict=True)
    )
    count, outside = len(ratios), 0
    while 2 * sum(comb(count, k) for k in range(outside + 2)) <= _FALSE_ALARMS * 2**count:
        outside += 1
    return Ratio(float(np.median(ratios)), ratios[outside], ratios[-1 - outside])
