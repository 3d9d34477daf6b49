"""Where the ledger finds work in flight on devices, which holds buffers until it is over."""

from collections.abc import Callable

# Each lets go of what its finished work holds. Given True, it first waits for all of it.
collectors: list[Callable[[bool], None]] = []


def collect(*, wait: bool = False) -> None:
    for collector in collectors:
        collector(wait)
