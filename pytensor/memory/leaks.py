"""Roots that outlive the block that made them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from pytensor._core import origins
from pytensor.errors import LeakError
from pytensor.memory.holders import NATIVE, NATIVE_NOTE, Root, grouped, live_roots
from pytensor.memory.ledger import live, mark
from pytensor.memory.text import counted, printable, size_text


@contextmanager
def leak_check() -> Iterator[None]:
    """Raise LeakError for the roots that were made inside, on any thread, and are still alive.

    A variable outlives a `with` block, so release or delete its tensor first. If the block raises,
    that exception goes on and nothing is checked.
    """
    since = mark()
    with origins.tracking.held():
        yield
    if leaked := survivors(since):
        raise LeakError(leak_message(leaked))


def survivors(since: int | None) -> list[Root]:
    """The live roots that are not merely garbage."""
    # A collection may run a deleter that makes more garbage.
    count = None
    while (left := len(live(since))) and left != count:
        count = left
        gc.collect()
    return live_roots(since)


def leak_message(roots: list[Root]) -> str:
    total = size_text(sum(root.description.requested_bytes for root in roots))
    lines = [f"{counted(len(roots), 'buffer')} ({total}) still alive:"]
    for group in grouped(roots):
        name = f" named {group.name!r}" if group.name else ""
        origin = f", made at {printable(group.origin)}" if group.origin else ""
        lines.append(
            f"  {counted(len(group.roots), 'buffer')}{name} ({size_text(group.nbytes)}, "
            f"{printable(group.allocator)}){origin}, held by {group.held_by or 'nothing now'}"
        )
    if any(NATIVE in root.holders for root in roots):
        lines.append(NATIVE_NOTE)
    return "\n".join(lines)
