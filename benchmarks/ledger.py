"""The pool, and the ledger with a million live tensors."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import pytensor as pt
from benchmarks import Row, Work, best_times, compare


def _new_and_written(size_bytes: int) -> Row:
    """One write to each page, by the same NumPy call, leaves the allocator as the difference."""

    def written(make: Callable[[], Any]) -> Work:
        return lambda: make()[::4096].fill(1)

    kept = np.ones(size_bytes, "uint8")
    return compare(
        f"{size_bytes >> 20} MiB allocated, touched and freed",
        written(lambda: pt.empty(size_bytes, "uint8").numpy()),
        {
            "NumPy": written(lambda: np.empty(size_bytes, "uint8")),
            "PyTorch": written(lambda: torch.empty(size_bytes, dtype=torch.uint8).numpy()),
            "an array that is kept": written(lambda: kept),
        },
        tolerance=None,
    )


def _among_many(many: int) -> Iterator[Row]:
    live = [pt.empty(4) for _ in range(1000)]
    works: dict[str, Work] = {
        "empty": lambda: pt.empty(4),
        "a slice": lambda: live[0][1:],
        "memory.live(since)": lambda: pt.memory.live(pt.memory.mark()),
    }
    few: list[list[float]] = []
    crowded: list[list[float]] = []
    for _ in range(3):
        few.append(best_times(list(works.values()), effort=0.3))
        live += (pt.empty(4) for _ in range(many - 1000))
        crowded.append(best_times(list(works.values()), effort=0.3))
        del live[1000:]
    for name, ours, peer in zip(works, np.min(crowded, 0), np.min(few, 0), strict=True):
        # A tenth of slack, since the two cannot be timed in the same moment.
        yield Row(f"{name}, among {many:,} live tensors", ours, {"among 1,000": peer}, speedup=0.9)


def rows(quick: bool) -> Iterator[Row]:
    for mebibytes in (1, 4) if quick else (1, 24, 100, 1000):
        yield _new_and_written(mebibytes << 20)
    yield from _among_many(2000 if quick else 1_000_000)
