"""How many cores there are, and how a run over many files shares them with its decoders."""

from __future__ import annotations

from pytensor._core import lib

_MOST_READERS = 8


def count_cores() -> int:
    """Those that the process may use, by its affinity and a container's quota."""
    return int(lib.pt_usable_cpu_count())


def count_readers(jobs: int) -> int:
    return min(count_cores(), max(_MOST_READERS, jobs))
