"""Stopping runs from outside."""

from __future__ import annotations

from typing import NoReturn

from pytensor._core import fast


class CancelToken(fast.Token):
    """Stops the runs that are given it as `cancel=`, before they start or in flight.

    Any thread may cancel it, and it stays cancelled. One token may serve many runs and models.

    >>> token = CancelToken()
    >>> token.cancel()
    >>> token.is_cancelled
    True
    """

    __slots__ = ()

    def __init__(self) -> None:
        """It takes no arguments."""

    def cancel(self) -> None:
        """Make each of its runs, and each later one, raise CancelledError in its own thread."""
        self._cancel()

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._is_cancelled()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a CancelToken cannot be copied or pickled: it works within one process")

    def __repr__(self) -> str:
        return f"<CancelToken: {'cancelled' if self.is_cancelled else 'not cancelled'}>"
