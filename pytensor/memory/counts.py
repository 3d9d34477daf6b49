"""Checking a user's number of bytes, or mark, before it goes to C."""

from operator import index

from pytensor.errors import ArgumentError

_INT64_MAX = 2**63 - 1


def read_count(given: int, rule: str) -> int:
    """`rule` starts the message, as in "the limit must be a number of bytes"."""
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"{rule}, or be None; got {given!r}")
    if index(given) < 0:
        raise ArgumentError(f"{rule}, or be None; got {given!r}")
    return min(index(given), _INT64_MAX)
