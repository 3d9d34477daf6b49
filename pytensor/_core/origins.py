"""Which line of the user's program made a root."""

import os
import sys
import time
from types import FrameType

from pytensor._core import system
from pytensor._core.switches import Switch

_NOT_THE_USER = ("pytensor", "contextlib")  # the second runs our context managers

# A profiler has this many callers looked at, and those outside the standard library recorded after
# the origin, each after CALLED_FROM.
caller_count = 0
CALLED_FROM = "\x1f"

tracking = Switch()
tracking.set(os.environ.get("PYTENSOR_TRACK") == "1")

# Held by a listener that has fallen behind the ledger's events. Whoever makes a root then pauses,
# so that none is dropped. A lock could deadlock with the finalizers that run on its thread.
backlog = Switch()
system.on_fork(after_in_child=backlog.holders.clear)


def here() -> str | None:
    """The nearest caller outside pytensor, as `path:line`; None unless origins are tracked."""
    if not tracking.holders:
        return None
    if backlog.holders:
        time.sleep(0.001)
    frame: FrameType | None = sys._getframe(1)
    while frame and _package_of(frame) in _NOT_THE_USER:
        frame = frame.f_back
    if frame is None:
        return None
    lines = [f"{frame.f_code.co_filename}:{frame.f_lineno}"]
    for _ in range(caller_count):
        if (frame := frame.f_back) is None:
            break
        # A run copies its origin for each of its hundreds of blocks, so a short one is quicker.
        if _package_of(frame) not in sys.stdlib_module_names:
            lines.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
    return CALLED_FROM.join(lines).encode(errors="backslashreplace").decode()


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def line_of(origin: str) -> str:
    """Without its callers."""
    return origin.partition(CALLED_FROM)[0]
