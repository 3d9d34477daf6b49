"""Which line of the user's program made a root."""

import os
import sys
import time
from types import FrameType

from pytensor._core.switches import Switch

_NOT_THE_USER = ("pytensor", "contextlib")  # the second runs our context managers

# A profiler has this many callers recorded after each origin, with this before each.
caller_count = 0
CALLED_FROM = "\x1f"

tracking = Switch()
tracking.set(os.environ.get("PYTENSOR_TRACK") == "1")

# Held by a listener that has fallen behind the ledger's events. Whoever makes a root then pauses,
# so that none is dropped. A lock could deadlock with the finalizers that run on its thread.
backlog = Switch()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=backlog.holders.clear)


def here() -> str | None:
    """The nearest caller outside pytensor, as `path:line`; None unless origins are tracked."""
    if not tracking.holders:
        return None
    if backlog.holders:
        time.sleep(0.001)
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USER:
        frame = frame.f_back
    if frame is None:
        return None
    lines = [f"{frame.f_code.co_filename}:{frame.f_lineno}"]
    while len(lines) <= caller_count and (frame := frame.f_back):
        lines.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
    return CALLED_FROM.join(lines).encode(errors="backslashreplace").decode()


def line_of(origin: str) -> str:
    """Without its callers."""
    return origin.partition(CALLED_FROM)[0]
