"""Tracing Python's small objects only while their number grows.

tracemalloc makes Python several times slower, and nearly all of that is for objects of up to 512
bytes. It sees larger ones again as they reach the raw allocator, and NumPy reports to it directly.
So its hooks for the small ones are taken out, and put back, through Python's own API. Stopping it
instead would forget the arrays, and can crash Python 3.11 if another thread is allocating.
"""

import ctypes
import os
import sys
import tracemalloc

from pytensor._core import IS_FREE_THREADED

_FRAMES = 8
_DOMAINS = 1, 2  # PYMEM_DOMAIN_MEM and PYMEM_DOMAIN_OBJ, which are used only with the GIL
_Allocator = ctypes.c_void_p * 5  # PyMemAllocatorEx
# How many more objects than before start the tracing, and how many keep it going.
_STARTING_RISE, _LASTING_RISE = 50_000, 10_000
_LEAST_SECONDS, _MOST_SECONDS = 1, 300
_MEMORY_SECONDS = 30  # how long a peak in their number is remembered


def _allocators() -> list[ctypes.Array[ctypes.c_void_p]]:
    found = [_Allocator() for _ in _DOMAINS]
    for domain, allocator in zip(_DOMAINS, found, strict=True):
        ctypes.pythonapi.PyMem_GetAllocator(domain, allocator)
    return found


class SmallObjects:
    """Starts tracemalloc. If the user has, or has chosen Python's allocator, it never rests."""

    def __init__(self) -> None:
        # Free-threaded Python's allocator never passes large objects on to the raw one.
        is_usual = not (sys.flags.dev_mode or os.environ.get("PYTHONMALLOC") or IS_FREE_THREADED)
        self._may_rest = is_usual and not tracemalloc.is_tracing()
        self._plain = _allocators()
        if not tracemalloc.is_tracing():
            tracemalloc.start(_FRAMES)
        self._hooked = _allocators()
        self.restart()

    def restart(self) -> None:
        """At 0 seconds."""
        self.has_rested_since_tracing = False
        self._level = self._recent_peak = sys.getallocatedblocks()
        self._module_count = len(sys.modules)
        self._rise_at = self._forgot_at = self._patience = 0.0
        self._trace(False)

    def update(self, seconds: float) -> None:
        """`seconds` is how long the program has worked."""
        if not self._may_rest:
            return
        count = sys.getallocatedblocks()
        self._recent_peak = max(self._recent_peak, count)
        if len(sys.modules) != self._module_count:  # what imports make is no leak
            self._module_count, self._level = len(sys.modules), max(self._level, count)
        if count >= self._level + (_LASTING_RISE if self._is_traced else _STARTING_RISE):
            self._level = count
            if not self._is_traced:
                # Long enough for growth at the same pace to keep it going.
                self._patience = min(_LEAST_SECONDS + (seconds - self._rise_at) / 4, _MOST_SECONDS)
                self._trace(True)
            self._rise_at = seconds
        elif self._is_traced and seconds > self._rise_at + self._patience:
            self._trace(False)
            self.has_rested_since_tracing = True
        if seconds > self._forgot_at + _MEMORY_SECONDS:
            self._level = min(self._level, self._recent_peak)
            self._recent_peak, self._forgot_at = count, seconds

    def _trace(self, on: bool) -> None:
        self._is_traced = on
        # Once the program has stopped tracemalloc, its hooks must not be called.
        if self._may_rest and tracemalloc.is_tracing():
            for domain, each in zip(_DOMAINS, self._hooked if on else self._plain, strict=True):
                ctypes.pythonapi.PyMem_SetAllocator(domain, each)
