"""The table of who holds what."""

import os

from pytensor.memory.holders import MOST_ROWS, Group, Root, grouped, live_roots, notes, remainder
from pytensor.memory.ledger import stats
from pytensor.memory.text import short_path, size_text, table

# A root is pinned if it has at least this size, and its holders see at most this share of it.
_PINNED_BYTES = 64_000
_PINNED_SHARE = 1 / 8


class _Text(str):
    """Reads as a table at a prompt too."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def report(since: int | None = None) -> str:
    """Who holds what, by name and origin, with the small views that pin large roots."""
    roots = live_roots(since)
    sections = [_holdings(roots), pinned_table(roots), _totals()]
    return _Text("\n\n".join("\n".join(lines) for lines in sections if lines))


def resident_bytes() -> int | None:
    """Of this process, where the system says."""
    try:
        with open("/proc/self/statm", "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return None


def _holdings(roots: list[Root]) -> list[str]:
    groups = grouped(roots)
    if not groups:
        return ["No live buffers."]
    rows = [
        (size_text(g.nbytes), len(g.roots), *_identity(g), g.allocator, g.held_by)
        for g in groups[:MOST_ROWS]
    ]
    lines = table(("size", "buffers", "name", "origin", "allocator", "held by"), rows, figures=2)
    lines += remainder(groups) + notes(roots)
    if not any(group.origin for group in groups):
        lines.append("To see origins, call memory.track(True) first, or set PYTENSOR_TRACK=1.")
    return lines


def pinned_table(roots: list[Root]) -> list[str]:
    """No lines if nothing is pinned."""
    groups = grouped(filter(_is_pinned, roots))
    if not groups:
        return []
    rows = [
        (
            size_text(sum(root.viewed_bytes for root in g.roots)),
            size_text(g.nbytes),
            len(g.roots),
            *_identity(g),
        )
        for g in groups[:MOST_ROWS]
    ]
    return [
        "Small views pin these large buffers. Keep view.to() instead, and the rest can go.",
        *table(("viewed", "pinned", "buffers", "name", "origin"), rows, figures=3),
        *remainder(groups),
    ]


def _is_pinned(root: Root) -> bool:
    size = root.description.requested_bytes
    only_views = bool(root.holders) and root.holders.keys() <= {"tensor", "export"}
    return only_views and size >= _PINNED_BYTES and root.viewed_bytes <= size * _PINNED_SHARE


def _identity(group: Group) -> tuple[str, str]:
    return group.name or "-", short_path(group.origin or "-")


def _totals() -> list[str]:
    total, host = stats(), stats(target="cpu")
    limit = "" if total.bytes_limit is None else f", limit {size_text(total.bytes_limit)}"
    lines = [
        f"In use {size_text(total.bytes_in_use)} (peak {size_text(total.peak_bytes_in_use)}"
        f"{limit}), borrowed {size_text(total.bytes_borrowed)}, "
        f"cached {size_text(total.bytes_cached)}."
    ]
    resident = resident_bytes()
    if resident is not None:
        # Pages that were never touched are ours without being resident.
        rest = max(resident - host.bytes_in_use - host.bytes_borrowed - host.bytes_cached, 0)
        lines.append(
            f"The process has {size_text(resident)} resident, of which at least {size_text(rest)} "
            "is not ours: Python, libraries, runtimes' own memory."
        )
    return lines
