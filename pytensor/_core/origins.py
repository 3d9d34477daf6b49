"""Which line of the user's program made a root."""

import os
import sys
import time
from types import FrameType

from pytensor._core.switches import Switch

_NOT_THE_USER = ("pytensor", "contextlib")  # the second runs our context managers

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
    path = frame.f_code.co_filename.encode(errors="backslashreplace").decode()
    return f"{path}:{frame.f_lineno}"
