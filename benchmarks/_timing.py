"""Timing contenders in turn, so that a busy machine slows them all alike."""

import ctypes
import platform
import time
import timeit
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from benchmarks._plain_loop import plain_loop
from benchmarks._rows import Row

Work = Callable[[], object]

_SAMPLE_SECONDS = 200e-6
_SAMPLES_PER_TURN = 3  # the first also warms the cache for the others


class _Budget:
    seconds = 1.0
    rounds = 4


def hurry() -> None:
    """Makes every timing a single round: enough to show that it runs, and no more."""
    _Budget.seconds, _Budget.rounds = 0.0, 1


def keep_freed_pages() -> None:
    """Or a peer's time would depend on when glibc's malloc gives its last result back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_count = -1, -3, -8
        for setting in ((trim_threshold, 1 << 30), (mmap_threshold, 1 << 25), (arena_count, 1)):
            ctypes.CDLL(None).mallopt(*setting)


def best_times(works: Sequence[Work], effort: float = 1.0) -> list[float]:
    """The least seconds that one call of each took. `effort` scales the time spent finding out."""
    timers = [timeit.Timer(work) for work in works]
    counts = [1] * len(works)
    best = [float("inf")] * len(works)
    deadline = time.perf_counter() + _Budget.seconds * effort
    rounds = 0
    while rounds < _Budget.rounds * effort or time.perf_counter() < deadline:
        rounds += 1
        for index, timer in enumerate(timers):
            for _ in range(_SAMPLES_PER_TURN if _Budget.seconds else 1):
                best[index] = min(best[index], timer.timeit(counts[index]) / counts[index])
                counts[index] = max(1, int(_SAMPLE_SECONDS / best[index]))
    return best


def _numbers(answer: object) -> np.ndarray:
    if type(answer).__module__.startswith("torch"):
        answer = answer.double()  # type: ignore[attr-defined]
    return np.asarray(answer).astype(np.float64)


def compare(
    name: str,
    ours: Work,
    peers: Mapping[str, Work | Sequence[Work]],
    *,
    speedup: float | None = None,
    moved_bytes: tuple[int, int] | None = None,
    tolerance: float | None = 0.0,
    effort: float = 1.0,
    charted: bool = False,
) -> Row:
    """Times `ours` against its peers. A peer may have several forms, and its best counts.

    Each returns its answer, which must be within `tolerance` of ours. None skips that check.
    `moved_bytes` is what the work reads and what it writes, to time a plain loop that does as much.
    """
    forms = [
        (peer, work)
        for peer, works in peers.items()
        for work in (works if isinstance(works, Sequence) else [works])
    ]
    if tolerance is not None:
        expected = _numbers(ours())
        for peer, work in forms:
            answer = _numbers(work())
            if answer.shape != expected.shape or not abs(answer - expected).max() <= tolerance:
                raise AssertionError(f"{name}: {peer} gives another answer than pytensor")

    works = [ours, *(work for _, work in forms)]
    seconds = best_times(works, effort)
    best: dict[str, float] = {}
    for (peer, _), taken in zip(forms, seconds[1:], strict=False):
        best[peer] = min(taken, best.get(peer, taken))
    loop = None
    if moved_bytes:
        # Timed apart, or its memory would evict from the cache that of whoever came next.
        source, result = (aligned((size_bytes,), "uint8").data for size_bytes in moved_bytes)
        (loop,) = best_times([plain_loop(result, source)], effort / 4)
    return Row(name, seconds[0], best, speedup=speedup, plain_loop=loop, charted=charted)


def aligned(shape: Sequence[int], dtype: "np.typing.DTypeLike", skip: int = 0) -> np.ndarray:
    """An array that starts `skip` bytes into a cache line, with its pages in place."""
    size_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.ones(size_bytes + 64, np.uint8)
    start = (skip - room.ctypes.data) % 64
    return room[start : start + size_bytes].view(dtype).reshape(shape)
