"""Process-wide settings that `with` blocks in several threads may hold at once."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager


class Switch:
    """On while `holders` is not empty, which is cheap enough to test on every call."""

    __slots__ = ("__weakref__", "holders")

    def __init__(self) -> None:
        self.holders: set[object] = set()

    def set(self, on: bool) -> None:
        """Hold it, or stop holding it, outside any block."""
        (self.holders.add if on else self.holders.discard)(self)

    @contextmanager
    def held(self) -> Iterator[None]:
        # If an exception splits the block's entry or exit, the hold ends when this frame has gone.
        lifetime = Switch()
        try:
            self.holders.add(weakref.ref(lifetime, self.holders.discard))
            yield
        finally:
            self.holders.discard(weakref.ref(lifetime))
