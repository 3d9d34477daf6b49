"""Warnings that point at the user's own line."""

import warnings
from inspect import currentframe


def warn_caller(message: str) -> None:
    """Issue a RuntimeWarning from the nearest frame outside pytensor."""
    frame, level = currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("pytensor."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
