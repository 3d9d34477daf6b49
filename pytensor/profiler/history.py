"""What each source line held in the ledger over time, summed in a bounded amount of memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pytensor._core import origins
from pytensor.memory.accounts import current_footprint
from pytensor.memory.events import Change, now_ns

_MOST_KEYS = 500
_MOST_STACKS = 2000
_MOST_SAMPLES = 500
_MOST_NAMES = 3
_LONG_NS = 2_000_000_000
OTHERS = "(others)"


@dataclass
class Line:
    """The roots that were made in one place."""

    first_ns: int
    made: int = 0
    held: int = 0
    nbytes: int = 0
    peak_bytes: int = 0
    most_held: int = 0
    held_after_last: int = 0  # just after the latest was made
    last_rise_ns: int = 0  # when `most_held` was reached
    last_rise_at: int = 0  # and after how many roots
    names: list[str] = field(default_factory=list)

    def add(self, change: Change) -> None:
        self.peak_bytes = max(self.peak_bytes, self.nbytes + change.peak_bytes)
        self.nbytes += change.nbytes
        if change.made:
            self.made += change.made
            self.held_after_last = self.held + change.made - change.freed_before_last
            if self.held_after_last > self.most_held:
                self.most_held = self.held_after_last
                self.last_rise_ns, self.last_rise_at = change.time_ns, self.made
            if change.name and change.name not in self.names and len(self.names) < _MOST_NAMES:
                self.names.append(change.name)
        self.held += change.made - change.freed


@dataclass
class Copies:
    count: int = 0
    nbytes: int = 0


class Sample(NamedTuple):
    """The fullest moment of one stretch of time, which is `step_ns` long."""

    stretch: int
    total_bytes: int
    bytes_by_line: dict[str, int]  # of those that have a hundredth of the total
    resident_bytes: int


class History:
    """A listener. As time goes on, its samples merge into longer stretches."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.stacks: dict[str, Line] = {}  # the same roots, by their line and its callers
        self.copies: dict[str, Copies] = {}
        self.resident_bytes = self.peak_resident_bytes = current_footprint().resident_bytes
        self.first_resident_bytes = self.resident_bytes
        self.samples = [Sample(0, 0, {}, self.resident_bytes)]
        self.step_ns = 1_000_000
        self.start_ns = self.last_event_ns = now_ns()
        self.dropped = 0
        self.total_bytes = 0
        self._holding: dict[str, int] = {}  # bytes, of the lines that have any

    def __call__(self, changes: Iterable[Change], dropped: int) -> None:
        self.dropped = dropped
        idle = True
        for change in changes:
            idle = False
            self.last_event_ns = change.time_ns
            if change.is_copy:
                self._count_copies(change)
            elif change.made or change.freed or change.nbytes:
                self._advance(change.time_ns)
                self._count_roots(change)
        if idle:
            self._advance(now_ns())

    def measure_process(self) -> None:
        self.resident_bytes = current_footprint().resident_bytes
        self.peak_resident_bytes = max(self.peak_resident_bytes, self.resident_bytes)

    def is_growing(self, line: Line) -> bool:
        """Whether its roots were still piling up at the end, and not in one burst or busy moment.

        It goes by their number. Ever larger ones that replace one another are only larger inputs.
        """
        span_ns = self.last_event_ns - next(iter(self.lines.values())).first_ns
        rose_for_long = line.last_rise_ns - line.first_ns > min(span_ns / 10, _LONG_NS)
        stayed = line.held_after_last >= max(8, 0.75 * line.most_held)
        return stayed and line.last_rise_at > 0.9 * line.made and rose_for_long

    def _count_copies(self, change: Change) -> None:
        reason = change.name or "unknown"
        if reason not in self.copies and len(self.copies) >= _MOST_KEYS:
            reason = OTHERS
        copies = self.copies.setdefault(reason, Copies())
        copies.count += change.made
        copies.nbytes += change.nbytes

    def _count_roots(self, change: Change) -> None:
        stack = change.origin or change.name or "(native code)"
        key = origins.line_of(stack)
        if key not in self.lines and len(self.lines) >= _MOST_KEYS:
            key = OTHERS
        line = self.lines.get(key) or self.lines.setdefault(key, Line(change.time_ns))
        if self.total_bytes + change.peak_bytes > self.samples[-1].total_bytes:
            self._holding[key] = line.nbytes + change.peak_bytes
            self.samples[-1] = self._sample(self.samples[-1].stretch)
        line.add(change)
        self.total_bytes += change.nbytes
        self._holding[key] = line.nbytes
        if not line.nbytes:
            del self._holding[key]
        if stack not in self.stacks and len(self.stacks) < _MOST_STACKS:
            self.stacks[stack] = Line(change.time_ns)
        if stack in self.stacks:
            self.stacks[stack].add(change)

    def _advance(self, time_ns: int) -> None:
        """Start the stretch that has this time. What is held now was held all through any gap."""
        stretch, last = (time_ns - self.start_ns) // self.step_ns, self.samples[-1].stretch
        if stretch > last + 1:
            self.samples.append(self._sample(last + 1))
        if stretch > last:
            self.samples.append(self._sample(stretch))
        while len(self.samples) > _MOST_SAMPLES:
            self._double_the_step()

    def _double_the_step(self) -> None:
        self.step_ns *= 2
        merged: dict[int, Sample] = {}
        for sample in self.samples:
            stretch = sample.stretch // 2
            if stretch not in merged or sample.total_bytes >= merged[stretch].total_bytes:
                merged[stretch] = sample._replace(stretch=stretch)
        self.samples = list(merged.values())

    def _sample(self, stretch: int) -> Sample:
        total = sum(self._holding.values())
        large = {key: nbytes for key, nbytes in self._holding.items() if 100 * nbytes >= total}
        return Sample(stretch, total, large, self.resident_bytes)
