"""Which line of the user's program made a root."""

import os
import sys
from types import FrameType

from pytensor._core.switches import Switch

_NOT_THE_USER = ("pytensor", "contextlib")  # the second runs our context managers

tracking = Switch()
tracking.set(os.environ.get("PYTENSOR_TRACK") == "1")


def here() -> str | None:
    """The nearest caller outside pytensor, as `path:line`; None unless origins are tracked."""
    if not tracking.holders:
        return None
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USER:
        frame = frame.f_back
    if frame is None:
        return None
    path = frame.f_code.co_filename.encode(errors="backslashreplace").decode()
    return f"{path}:{frame.f_lineno}"
