"""Process-wide settings that `with` blocks in several threads may hold at once."""

from collections.abc import Iterator
from contextlib import contextmanager


class Switch:
    """On while `holders` is not empty, which is cheap enough to test on every call."""

    __slots__ = ("holders",)

    def __init__(self) -> None:
        self.holders: set[object] = set()

    def set(self, on: bool) -> None:
        """Hold it, or stop holding it, outside any block."""
        (self.holders.add if on else self.holders.discard)(self)

    @contextmanager
    def held(self) -> Iterator[None]:
        token = object()
        self.holders.add(token)
        try:
            yield
        finally:
            self.holders.discard(token)
