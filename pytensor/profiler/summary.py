"""The processes' Profiles as text."""

import heapq
import pickle
from collections.abc import Sequence
from pathlib import Path

from pytensor._core import origins
from pytensor.display import counted, printable, short_path, size_text, table
from pytensor.memory.models import models_table
from pytensor.profiler.findings import findings_of, first_screen
from pytensor.profiler.history import History
from pytensor.profiler.process import SUFFIX, Profile
from pytensor.profiler.traced import WORTH_SHOWING_BYTES

_MOST_ROWS = 15
_MOST_PROCESSES = 64
_MOST_IN_DETAIL = 4
_LONGEST_TITLE = 60


def read_profiles(folder: Path) -> tuple[list[Profile], int]:
    """The processes that matter most, in that order, and how many there were in all."""
    paths = list(folder.glob(f"*{SUFFIX}"))
    saved: map[Profile] = map(pickle.loads, map(Path.read_bytes, paths))
    return heapq.nlargest(_MOST_PROCESSES, saved, key=_importance), len(paths)


def _importance(profile: Profile) -> tuple[int, bool, int]:
    growing_bytes = sum(each.nbytes for each in findings_of(profile) if each.is_growing)
    grown_bytes = profile.history.peak_resident_bytes - profile.history.first_resident_bytes
    return growing_bytes, bool(profile.leaks), grown_bytes


def summary(profiles: Sequence[Profile], process_count: int) -> list[str]:
    paragraphs = first_screen(profiles)
    if process_count == 1:
        paragraphs += [_totals(profiles[0]), *_tables(profiles[0])]
    else:
        paragraphs.append(_processes(profiles, process_count))
        for each in [each for each in profiles if any(_tables(each))][:_MOST_IN_DETAIL]:
            heading = printable(f"== Process {each.process_id}: {each.title[:_LONGEST_TITLE]}")
            paragraphs += [[heading, *_totals(each)], *_tables(each)]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines).split("\n")


def _processes(profiles: Sequence[Profile], count: int) -> list[str]:
    rows = [
        (
            each.process_id,
            size_text(each.history.peak_resident_bytes),
            size_text(each.stats.peak_bytes_in_use),
            size_text(max(each.unexplained_bytes, 0)),
            each.title[:_LONGEST_TITLE],
        )
        for each in profiles
    ]
    headings = ("id", "most resident", "ledger's peak", "not explained", "")
    lines = table([headings, *rows], right=range(4))
    more = [f"  ... and {count - len(rows)} that grew less"] if count > len(rows) else []
    return [f"{count} processes:", *(f"  {line}" for line in lines), *more]


def _totals(profile: Profile) -> list[str]:
    history, totals = profile.history, profile.stats
    lines = [
        f"Peak {size_text(totals.peak_bytes_in_use)}, from "
        f"{counted(totals.num_allocs, 'allocation')} in {profile.seconds:.1f} s. At the end, "
        f"{size_text(totals.bytes_in_use)} in use and {size_text(totals.bytes_borrowed)} borrowed."
    ]
    if history.resident_bytes:
        lines.append(
            f"The process had {size_text(history.first_resident_bytes)} resident at the start, "
            f"{size_text(history.peak_resident_bytes)} at most and "
            f"{size_text(history.resident_bytes)} at the end."
        )
    if history.dropped:
        lines.append(f"{history.dropped} events came too fast to record, so the tables are rough.")
    return lines


def _tables(profile: Profile) -> list[list[str]]:
    return [_models(profile), _buffers(profile.history), _traced(profile), _copies(profile.history)]


def _traced(profile: Profile) -> list[str]:
    rows = []
    for place, line in sorted(profile.traced.items(), key=lambda row: -row[1].peak.nbytes):
        if line.peak.nbytes >= WORTH_SHOWING_BYTES:
            is_unknown = (
                profile.small_objects_are_stale and 10 * line.now.small_bytes > line.now.nbytes
            )
            rows.append(
                (
                    "?" if is_unknown else size_text(line.now.nbytes),
                    size_text(line.peak.nbytes),
                    line.peak.kind,
                    ", from ".join(map(short_path, place[:2])),
                    "growing" if line.is_growing(profile.worked_seconds) else "",
                )
            )
    headings = ("at end", "peak", "kind", "line", "")
    lines = table([headings, *rows], right=range(2))
    return ["Outside the ledger, by source line:", *_first_rows(_MOST_ROWS, lines)] if rows else []


def _models(profile: Profile) -> list[str]:
    lines = models_table(profile.models)
    return ["Models:", *_first_rows(_MOST_ROWS, lines)] if lines else []


def _buffers(history: History) -> list[str]:
    if not history.lines:
        return []
    growing = {origins.line_of(key) for key, x in history.stacks.items() if history.is_growing(x)}
    ranked = sorted(history.lines.items(), key=lambda row: (-row[1].nbytes, -row[1].peak_bytes))
    rows = [
        (
            size_text(line.nbytes),
            size_text(line.peak_bytes),
            line.held,
            line.made,
            short_path(origin),
            ", ".join(line.names) or "-",
            "growing" if origin in growing or history.is_growing(line) else "",
        )
        for origin, line in ranked
    ]
    # However small it is, a line that grows is never cut off.
    rows[_MOST_ROWS:] = sorted(rows[_MOST_ROWS:], key=lambda row: not row[-1])
    shown = _MOST_ROWS + sum(1 for row in rows[_MOST_ROWS:] if row[-1])
    headings = ("at end", "peak", "alive", "made", "line", "names", "")
    return [
        "pytensor's buffers, by source line:",
        *_first_rows(shown, table([headings, *rows], right=range(4))),
    ]


def _copies(history: History) -> list[str]:
    if not history.copies:
        return ["Implicit copies: none."] if history.lines else []
    ranked = sorted(history.copies.items(), key=lambda row: -row[1].nbytes)
    rows = [(size_text(copies.nbytes), copies.count, reason) for reason, copies in ranked]
    headings = ("size", "copies", "reason")
    lines = table([headings, *rows], right=range(2))
    return ["Implicit copies by reason:", *_first_rows(_MOST_ROWS, lines)]


def _first_rows(rows: int, lines: list[str]) -> list[str]:
    """Of a table whose first line is its headings."""
    rest = len(lines) - 1 - rows
    more = [f"... and {counted(rest, 'smaller row')}"] if rest > 0 else []
    return [f"  {line}" for line in (*lines[: rows + 1], *more)]
