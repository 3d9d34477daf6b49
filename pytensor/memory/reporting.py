"""The table of who holds what."""

from pytensor.display import size_text, table
from pytensor.memory.accounts import current_footprint, open_accounts, summarize
from pytensor.memory.holders import (
    MOST_ROWS,
    Root,
    footnotes,
    group_roots,
    live_roots,
    rows_left_out,
)
from pytensor.memory.ledger import Mark, stats
from pytensor.memory.models import models_table
from pytensor.memory.pinning import pinned_table
from pytensor.memory.resident import NOTABLE_BYTES, OUTSIDE, Footprint


class _Text(str):
    """Reads as a table at a prompt too."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


_last_reported: list[Footprint] = []


def report(since: int | None = None) -> str:
    """Describe who holds what, as text to print or log.

    It lists the live buffers by name and origin, each model's weights and working memory, the small
    views that keep large buffers alive, and the totals. It also says if the process has grown
    outside the ledger, since the mark or else since the last report.

    Args:
        since: a result of `mark`, to leave out the buffers that were made before it.
    """
    roots = live_roots(since)
    charged = {root.account_id for root in roots}
    accounts = [
        account
        for account in open_accounts()
        if since is None or account.first_mark >= since or not charged.isdisjoint(account.ids)
    ]
    sections = [_holdings(roots), models_table(summarize(accounts)), pinned_table(roots)]
    sections.append([*_totals(), *_process_lines(since)])
    return _Text("\n\n".join("\n".join(lines) for lines in sections if lines))


def _holdings(roots: list[Root]) -> list[str]:
    groups = group_roots(roots)
    if not groups:
        return ["No live buffers."]
    rows = [
        (size_text(g.nbytes), len(g.roots), *g.name_and_origin, g.allocator_text, g.held_by)
        for g in groups[:MOST_ROWS]
    ]
    headings = ("size", "buffers", "name", "origin", "allocator", "held by")
    lines = table([headings, *rows], right=range(2))
    lines += rows_left_out(groups) + footnotes(roots)
    if not any(group.origin for group in groups):
        lines.append("To see origins, call memory.track(True) first, or set PYTENSOR_TRACK=1.")
    return lines


def _totals() -> list[str]:
    total = stats()
    limit = "" if total.bytes_limit is None else f", limit {size_text(total.bytes_limit)}"
    return [
        f"In use {size_text(total.bytes_in_use)} (peak {size_text(total.peak_bytes_in_use)}"
        f"{limit}), borrowed {size_text(total.bytes_borrowed)}, "
        f"cached {size_text(total.bytes_cached)}."
    ]


def _process_lines(since: int | None) -> list[str]:
    now = current_footprint()
    if not now.resident_bytes:
        return []
    # Pages that were never touched are ours without being resident.
    mapped = sum(account.stats().bytes_mapped for account in open_accounts())
    rest = max(now.resident_bytes - now.ledger_bytes - mapped, 0)
    lines = [
        f"The process has {size_text(now.resident_bytes)} resident, of which at least "
        f"{size_text(rest)} is not ours: Python, libraries, runtimes' own memory."
    ]
    if isinstance(since, Mark):
        earlier, when = since.footprint, "the mark"
    else:
        earlier, when = next(iter(_last_reported), now), "the last report"
    _last_reported[:] = [now]
    if (grown := now.growth_outside_ledger(earlier)) >= NOTABLE_BYTES:
        lines.append(
            f"Memory outside the ledger grew by {size_text(grown)} since {when}: {OUTSIDE}."
        )
    return lines
