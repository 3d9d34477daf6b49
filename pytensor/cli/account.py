"""Where a command's time and memory went."""

from __future__ import annotations

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pytensor as pt
from pytensor.cli.text import Json, say_heading, say_table
from pytensor.comparing.values import Value
from pytensor.display import counted, size_text
from pytensor.memory.leaks import survivors

Results = dict[str, Value]


class Account:
    """Open it before the model is loaded, and close it when every tensor has gone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seconds: dict[str, float] = defaultdict(float)
        self._copies: Counter[tuple[str, str]] = Counter()
        pt.memory.reset_peak()
        self._mark, self._before = pt.memory.mark(), pt.memory.stats()
        self._start, self._peak = time.perf_counter(), 0

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the block's time to a stage. Any thread may."""
        start = time.perf_counter()
        try:
            yield
        finally:
            with self._lock:
                self._seconds[name] += time.perf_counter() - start

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Leave the block's time and peak out."""
        start, self._peak = time.perf_counter(), self._peak_so_far()
        yield
        self._start += time.perf_counter() - start
        pt.memory.reset_peak()

    def _peak_so_far(self) -> int:
        return max(self._peak, pt.memory.stats().peak_bytes_in_use - self._before.bytes_in_use)

    def run(self, binding: pt.Binding, inputs: Mapping[str, Value] | None = None) -> Results:
        with self.stage("run"):
            results: Results = dict(binding.run(inputs))
        with self._lock:
            for port, copy in binding.copies.items():
                self._copies[port, copy.reason] += copy.nbytes
        return results

    def close(self) -> Json:
        """The figures, as `--json` gives them."""
        total, stats = time.perf_counter() - self._start, pt.memory.stats()
        return {
            "seconds": {**self._seconds, "total": total},
            "bytes_copied": stats.bytes_copied - self._before.bytes_copied,
            "copies": [
                {"port": port, "nbytes": nbytes, "reason": reason}
                for (port, reason), nbytes in self._copies.items()
            ],
            "peak_bytes": self._peak_so_far(),
            "leaks": [
                {"name": root.description.name, "nbytes": root.description.requested_bytes}
                for root in survivors(self._mark)
            ],
        }


def say_account(figures: Json, run_note: str = "") -> None:
    say_heading("Time")
    times = [
        (stage, f"{seconds * 1e3:,.1f} ms", run_note if stage == "run" else "")
        for stage, seconds in figures["seconds"].items()
    ]
    say_table(times, right=[1])
    say_heading("Memory")
    copied, leaks = figures["bytes_copied"], figures["leaks"]
    rows = [("hidden copies", size_text(copied) if copied else "none")]
    rows += [
        ("", f"{size_text(copy['nbytes'])} for {copy['port']!r}: {copy['reason']}")
        for copy in figures["copies"]
    ]
    rows += [("peak", size_text(figures["peak_bytes"]))]
    rows += [("leaks", counted(len(leaks), "buffer") if leaks else "none")]
    rows += [("", f"{size_text(leak['nbytes'])} {leak['name'] or ''}") for leak in leaks]
    say_table(rows)
