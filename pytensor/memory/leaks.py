"""Roots that outlive the block that made them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytensor._core import IS_FREE_THREADED, origins
from pytensor.display import counted, printable, size_text
from pytensor.errors import LeakError
from pytensor.memory.holders import (
    MOST_ROWS,
    Root,
    footnotes,
    group_roots,
    live_roots,
    rows_left_out,
)
from pytensor.memory.ledger import census, mark
from pytensor.tensors import backends


@contextmanager
def leak_check() -> Iterator[None]:
    """Check that a `with` block leaves no buffer behind.

    It counts what is made inside the block, on any thread, and collects garbage before it judges.
    A variable outlives the block, so release or delete its tensor first. If the block raises, that
    exception goes on and nothing is checked.

    Raises:
        LeakError: it names each buffer that is still alive, the line that made it and its holders.

    >>> import pytensor as pt
    >>> with pt.memory.leak_check():
    ...     total = pt.zeros(1000).numpy().sum()
    """
    since = mark()
    with origins.tracking.held():
        yield
    if leaked := survivors(since):
        raise LeakError(leak_message(leaked))


def survivors(since: int | None, excused: Callable[[int], bool] = lambda _: False) -> list[Root]:
    """The live roots that are not merely garbage. `excused` is given an allocation id."""
    backends.release_finished(wait=True)
    # A collection may run a deleter that makes more garbage.
    count = None
    while (left := sum(not excused(root.allocation_id) for root in census(since))) != count:
        if not left:
            return []
        count = left
        # Free-threaded Python needs several to free a chain of objects that an idle thread made.
        for _ in range(4 if IS_FREE_THREADED else 1):
            gc.collect()
    return [root for root in live_roots(since) if not excused(root.description.allocation_id)]


def leak_message(roots: list[Root]) -> str:
    groups = group_roots(roots)
    total = size_text(sum(group.nbytes for group in groups))
    lines = [f"{counted(len(roots), 'buffer')} ({total}) still alive:"]
    for group in groups[:MOST_ROWS]:
        name = f" named {group.name!r}" if group.name else ""
        origin = f", made at {printable(group.origin)}" if group.origin else ""
        lines.append(
            f"  {counted(len(group.roots), 'buffer')}{name} ({size_text(group.nbytes)}, "
            f"{printable(group.allocator_text)}){origin}, held by {group.held_by or 'nothing now'}"
        )
    return "\n".join([*lines, *rows_left_out(groups), *footnotes(roots)])
