"""What each line holds outside the ledger, in NumPy arrays and Python objects."""

import time
import tracemalloc
from _tracemalloc import _get_traces  # a Snapshot would make several objects for each trace
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.lib import tracemalloc_domain

from pytensor._core import origins
from pytensor.memory import events
from pytensor.profiler.places import Place, is_import, place_of

WORTH_SHOWING_BYTES = 1_000_000
_NOISE_BYTES = 16_000
_SMALL_OBJECT_BYTES = 512
_MOST_LINES = 500
_LEAST_PAUSE_SECONDS = 0.05
_PAUSE_PER_SECOND_SPENT = 100


@dataclass
class Holding:
    """What a line holds at one moment."""

    nbytes: int = 0
    array_bytes: int = 0
    small_bytes: int = 0  # in objects that are not always traced

    @property
    def kind(self) -> str:
        return "NumPy arrays" if 2 * self.array_bytes >= self.nbytes else "Python objects"


@dataclass
class TracedLine:
    """Times are the seconds that the program had worked."""

    now: Holding
    peak: Holding
    rises: int = 0  # new peaks, since it last let go of most of its memory
    first_rise_bytes: int = 0
    first_rise_at: float = 0
    last_rise_at: float = 0

    def update(self, holding: Holding, seconds: float) -> None:
        if holding.nbytes > self.peak.nbytes + _NOISE_BYTES:
            if 2 * self.now.nbytes <= self.peak.nbytes:
                self.rises, self.first_rise_bytes, self.first_rise_at = 0, holding.nbytes, seconds
            self.rises += 1
            self.peak, self.last_rise_at = holding, seconds
        self.now = holding

    def is_growing(self, end_seconds: float) -> bool:
        """Whether it rose again and again, until near the end. Shutting down may have freed it."""
        is_recent = end_seconds - self.last_rise_at <= (end_seconds - self.first_rise_at) / 4
        grown_bytes = self.peak.nbytes - self.first_rise_bytes
        return self.rises >= 4 and grown_bytes >= WORTH_SHOWING_BYTES and is_recent


class TracedLines:
    """Reads tracemalloc from time to time, which may take a hundredth of the time."""

    def __init__(self) -> None:
        self.lines: dict[Place, TracedLine] = {}
        self._read_bytes = self._most_read_bytes = 0
        self._due = 0.0
        self._rising: list[TracedLine] = []  # at the last reading
        self._highest_bytes, self._looked_at = 0, 0.0

    def update(self, seconds: float) -> None:
        """Between readings, the lines that were rising count as rising for as long as the total is.

        A steady leak's last reading can come well before the program ends and frees it.
        """
        nbytes = tracemalloc.get_traced_memory()[0]
        if nbytes > self._highest_bytes + _NOISE_BYTES:
            self._highest_bytes = nbytes
            for line in self._rising:
                line.last_rise_at += seconds - self._looked_at
        self._looked_at = seconds
        if self._is_due(nbytes):
            self.read(seconds)

    def _is_due(self, nbytes: int) -> bool:
        """A peak that is a quarter above the last is read at once, since it may not last."""
        if nbytes > 1.25 * self._most_read_bytes + WORTH_SHOWING_BYTES:
            return True
        return abs(nbytes - self._read_bytes) > _NOISE_BYTES and time.monotonic() >= self._due

    def read(self, seconds: float) -> None:
        start = time.thread_time()
        self._read_bytes = tracemalloc.get_traced_memory()[0]
        self._most_read_bytes = max(self._most_read_bytes, self._read_bytes)
        with origins.backlog.held():
            holdings = _holdings()
        for place, holding in holdings.items():
            if holding.nbytes > _NOISE_BYTES and place not in self.lines:
                self.lines[place] = TracedLine(Holding(), Holding())
        for place, line in self.lines.items():
            line.update(holdings.get(place) or Holding(), seconds)
        self._rising = [line for line in self.lines.values() if line.last_rise_at == seconds]
        if len(self.lines) > _MOST_LINES:
            ranked = sorted(self.lines.items(), key=lambda row: -row[1].peak.nbytes)
            self.lines = dict(ranked[:_MOST_LINES])
        pause = _PAUSE_PER_SECOND_SPENT * (time.thread_time() - start)
        self._due = time.monotonic() + max(pause, _LEAST_PAUSE_SECONDS)


def _holdings() -> dict[Place, Holding]:
    """Without what imports and the profiler's own thread have made."""
    holdings: defaultdict[Place, Holding] = defaultdict(Holding)
    places: dict[object, Place | None] = {}
    traces: Sequence[Any] = _get_traces()
    for (domain, size, frames, _), count in Counter(traces).items():
        if frames not in places:
            paths = [path for path, _ in frames]
            places[frames] = (
                None if events.__file__ in paths or is_import(paths) else place_of(frames)
            )
        if place := places[frames]:
            holding, nbytes = holdings[place], size * count
            holding.nbytes += nbytes
            if domain == tracemalloc_domain:
                holding.array_bytes += nbytes
            elif size <= _SMALL_OBJECT_BYTES:
                holding.small_bytes += nbytes
    return holdings


def untraced_bytes(private_bytes: int) -> int:
    """What is left of the process's memory without what tracemalloc sees, and its own tables."""
    return private_bytes - tracemalloc.get_traced_memory()[0] - tracemalloc.get_tracemalloc_memory()
