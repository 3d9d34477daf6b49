"""What each source line held over time, summed from events in a bounded amount of memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pytensor.memory.accounts import current_footprint
from pytensor.memory.events import Event, now_ns

_MOST_KEYS = 500
_MOST_SAMPLES = 1000
_MOST_NAMES = 3
OTHERS = "(others)"


@dataclass
class Line:
    """The roots that were made in one place."""

    first_ns: int
    made: int = 0
    held: int = 0
    peak_bytes: int = 0
    most_held: int = 0
    last_rise_ns: int = 0  # when `most_held` was reached
    last_rise_at: int = 0  # and after how many roots
    names: list[str] = field(default_factory=list)


@dataclass
class Copies:
    count: int = 0
    nbytes: int = 0


class Sample(NamedTuple):
    """The fullest moment of one stretch of time, which is `step_ns` long."""

    stretch: int
    total_bytes: int
    bytes_by_line: dict[str, int]
    resident_bytes: int


class History:
    """A listener. As time goes on, its samples merge into longer stretches."""

    def __init__(self) -> None:
        self.lines: dict[str, Line] = {}
        self.copies: dict[str, Copies] = {}
        self.bytes_by_line: dict[str, int] = {}
        self._first = current_footprint()
        # How far the process has grown outside the ledger: now, and at most.
        self.outside_bytes = self.peak_outside_bytes = 0
        self.samples = [Sample(0, 0, {}, self._first.resident_bytes)]
        self.step_ns = 100_000
        self.start_ns = self.last_event_ns = now_ns()
        self.dropped = 0
        self._total_bytes = 0
        self._resident_bytes = 0

    def __call__(self, events: Iterator[Event], dropped: int) -> None:
        self.dropped = dropped
        now = current_footprint()
        self._resident_bytes = now.resident_bytes
        self.outside_bytes = now.growth_outside_ledger(self._first)
        self.peak_outside_bytes = max(self.peak_outside_bytes, self.outside_bytes)
        idle = True
        for event in events:
            idle = False
            self.last_event_ns = event.time_ns
            if event.kind == "copy":
                self._count_copy(event)
            else:
                self._advance(event.time_ns)
                self._count_root(event)
        if idle:
            self._advance(now_ns())

    def is_growing(self, line: Line) -> bool:
        """Whether its roots were still piling up at the end, and not all in one burst.

        It goes by their number. Ever larger ones that replace one another are only larger inputs.
        """
        span_ns = self.last_event_ns - min(other.first_ns for other in self.lines.values())
        rose_for_long = line.last_rise_ns - line.first_ns > span_ns / 10
        return line.made >= 8 and line.last_rise_at > 0.9 * line.made and rose_for_long

    def _count_copy(self, event: Event) -> None:
        reason = event.name or "unknown"
        if reason not in self.copies and len(self.copies) >= _MOST_KEYS:
            reason = OTHERS
        copies = self.copies.setdefault(reason, Copies())
        copies.count += 1
        copies.nbytes += event.nbytes

    def _count_root(self, event: Event) -> None:
        key = event.origin or event.name or "(native code)"
        if key not in self.lines and len(self.lines) >= _MOST_KEYS:
            key = OTHERS
        line = self.lines.get(key) or self.lines.setdefault(key, Line(event.time_ns))
        sign = -1 if event.kind == "free" else 1
        nbytes = self.bytes_by_line[key] = self.bytes_by_line.get(key, 0) + sign * event.nbytes
        self._total_bytes += sign * event.nbytes
        if sign < 0:
            line.held -= 1
            return
        if event.kind == "allocate":
            line.held += 1
            line.made += 1
        line.peak_bytes = max(line.peak_bytes, nbytes)
        if line.held > line.most_held:
            line.most_held, line.last_rise_ns, line.last_rise_at = (
                line.held,
                event.time_ns,
                line.made,
            )
        if event.name and event.name not in line.names and len(line.names) < _MOST_NAMES:
            line.names.append(event.name)
        if self._total_bytes > self.samples[-1].total_bytes:
            self.samples[-1] = self._sample(self.samples[-1].stretch)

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
        return Sample(stretch, self._total_bytes, self.bytes_by_line.copy(), self._resident_bytes)
