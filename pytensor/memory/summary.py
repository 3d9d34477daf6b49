"""A Profile as text."""

from pytensor.memory.history import History
from pytensor.memory.models import models_table
from pytensor.memory.profiling import Profile
from pytensor.memory.resident import NOTABLE_BYTES, OUTSIDE
from pytensor.memory.text import counted, short_path, size_text, table

_MOST_ROWS = 15


def summary(profile: Profile) -> list[str]:
    history, totals = profile.history, profile.stats
    resident = [sample.resident_bytes for sample in history.samples]
    lines = [
        f"Peak {size_text(totals.peak_bytes_in_use)}, from "
        f"{counted(totals.num_allocs, 'allocation')} in {profile.seconds:.1f} s. At the end, "
        f"{size_text(totals.bytes_in_use)} in use and {size_text(totals.bytes_borrowed)} borrowed."
    ]
    if any(resident):
        lines.append(
            f"The process had {size_text(resident[0])} resident at the start, "
            f"{size_text(max(resident))} at most and {size_text(resident[-1])} at the end."
        )
    lines += _outside_ledger_lines(profile)
    if not profile.finished:
        lines.append("The script ended abruptly, so its last second or so is missing.")
    if history.dropped:
        lines.append(f"{history.dropped} events came too fast to record, so the tables are rough.")
    for section in (
        _models(profile),
        _growth(history),
        profile.pinned,
        _copies(history),
        _leaks(profile),
    ):
        lines += ["", *section] if section else []
    return lines


def _outside_ledger_lines(profile: Profile) -> list[str]:
    history = profile.history
    if history.peak_outside_bytes < NOTABLE_BYTES:
        return []
    return [
        f"Memory outside the ledger grew by {size_text(history.outside_bytes)} by the end, and by "
        f"{size_text(history.peak_outside_bytes)} at most: {OUTSIDE}."
    ]


def _models(profile: Profile) -> list[str]:
    lines = models_table(profile.models)
    return ["Models:", *_first_rows(_MOST_ROWS, lines)] if lines else []


def _growth(history: History) -> list[str]:
    if not history.lines:
        return ["Growth by source line: no buffers were made."]
    held = history.bytes_by_line
    ranked = sorted(history.lines.items(), key=lambda row: (-held[row[0]], -row[1].peak_bytes))
    rows = [
        (
            size_text(held[origin]),
            size_text(line.peak_bytes),
            line.held,
            line.made,
            short_path(origin),
            ", ".join(line.names) or "-",
            "growing" if history.is_growing(line) else "",
        )
        for origin, line in ranked
    ]
    # However small it is, a line that grows is never cut off.
    rows[_MOST_ROWS:] = sorted(rows[_MOST_ROWS:], key=lambda row: not row[-1])
    shown = _MOST_ROWS + sum(1 for row in rows[_MOST_ROWS:] if row[-1])
    headings = ("at end", "peak", "alive", "made", "line", "names", "")
    return ["Growth by source line:", *_first_rows(shown, table(headings, rows, figures=4))]


def _copies(history: History) -> list[str]:
    if not history.copies:
        return ["Implicit copies: none."]
    ranked = sorted(history.copies.items(), key=lambda row: -row[1].nbytes)
    rows = [(size_text(copies.nbytes), copies.count, reason) for reason, copies in ranked]
    lines = table(("size", "copies", "reason"), rows, figures=2)
    return ["Implicit copies by reason:", *_first_rows(_MOST_ROWS, lines)]


def _leaks(profile: Profile) -> list[str]:
    if not profile.finished:
        return ["Leaks: not checked."]
    loading = sum(model.outside_bytes for model in profile.models)
    if profile.leaks is None and profile.history.peak_outside_bytes - loading >= NOTABLE_BYTES:
        return [
            "Leaks: no buffer of pytensor's, but memory outside the ledger grew, by up to "
            f"{size_text(profile.history.peak_outside_bytes)}. Python's tracemalloc may show where."
        ]
    if profile.leaks is None:
        return ["Leaks: none once the script's variables were deleted."]
    return ["Leaks, once the script's variables were deleted:", *profile.leaks.splitlines()]


def _first_rows(rows: int, lines: list[str]) -> list[str]:
    """Of a table whose first line is its headings."""
    rest = len(lines) - 1 - rows
    more = [f"... and {counted(rest, 'smaller row')}"] if rest > 0 else []
    return [f"  {line}" for line in (*lines[: rows + 1], *more)]
