"""The first screen of a profile: the lines and sessions to look at, from every process."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytensor._core import origins
from pytensor.display import counted, printable, short_path, size_text
from pytensor.memory.resident import NOTABLE_BYTES
from pytensor.profiler.history import History, Line
from pytensor.profiler.places import callers_in
from pytensor.profiler.process import Profile

_MOST_ROWS = 4
_WATCHED = "pytensor's buffers, NumPy arrays or Python objects"


class Finding(NamedTuple):
    nbytes: int  # at its peak
    where: str
    what: str
    callers: Sequence[str]
    is_growing: bool
    process_ids: tuple[int, ...]


def findings_of(profile: Profile) -> list[Finding]:
    """The lines that grew or were large."""
    found = [*_in_the_ledger(profile), *_outside_the_ledger(profile)]
    return [each for each in found if each.is_growing or each.nbytes >= NOTABLE_BYTES]


def _in_the_ledger(profile: Profile) -> Iterator[Finding]:
    history = profile.history
    for origin, line in history.lines.items():
        stacks = {key: x for key, x in history.stacks.items() if origins.line_of(key) == origin}
        # A helper's line is blamed on the callers whose buffers grow, or else on the largest.
        growing = {key: x for key, x in stacks.items() if history.is_growing(x)}
        largest = max(stacks, key=lambda key: stacks[key].peak_bytes, default=origin)
        for key, each in (growing or {largest: line}).items():
            yield _ledger_finding(history, key, each, profile.process_id)


def _ledger_finding(history: History, origin: str, line: Line, process_id: int) -> Finding:
    is_growing = history.is_growing(line)
    what = counted(line.most_held, "buffer") if is_growing else "buffers"
    what += f" named {', '.join(map(repr, line.names))}" if line.names else ""
    where, callers = origins.line_of(origin), callers_in(origin)
    return Finding(line.peak_bytes, where, what, callers, is_growing, (process_id,))


def _outside_the_ledger(profile: Profile) -> Iterator[Finding]:
    for (where, *callers), line in profile.traced.items():
        is_growing = line.is_growing(profile.worked_seconds)
        what = line.peak.kind
        yield Finding(line.peak.nbytes, where, what, callers, is_growing, (profile.process_id,))


def _session_findings(profile: Profile) -> Iterator[Finding]:
    for line in profile.sessions:
        name, made_at = repr(short_path(line.name)), short_path(origins.line_of(line.origin))
        process = (profile.process_id,)
        if line.peak_running_bytes >= NOTABLE_BYTES:
            where, callers = origins.line_of(line.run_origin), callers_in(line.run_origin)
            what = f"runs of the session of {name}, made at {made_at}"
            yield Finding(line.peak_running_bytes, where, what, callers, False, process)
        if line.peak_loading_bytes >= NOTABLE_BYTES:
            what = f"loading {counted(line.most_alive, 'session')} of {name}"
            callers = callers_in(line.origin)
            yield Finding(line.peak_loading_bytes, made_at, what, callers, False, process)


def first_screen(profiles: Sequence[Profile]) -> list[list[str]]:
    """Its paragraphs, of which some are empty. The verdict is among the first."""
    names_processes = len(profiles) > 1
    found = [each for profile in profiles for each in findings_of(profile)]
    growing = _rows([each for each in found if each.is_growing], names_processes)
    large = _rows([each for each in found if not each.is_growing], names_processes)
    plain = _rows([x for profile in profiles for x in _session_findings(profile)], names_processes)
    lost = _lost(profiles)
    if plain and not all(line.is_served for profile in profiles for line in profile.sessions):
        plain.append(
            "A session's arena keeps its peak. To have it given back, and to see who holds the\n"
            "results, put `pytensor exec` before this command."
        )
    return [
        growing and ["Leaks: these lines were still growing at the end.", *growing],
        lost,
        [] if growing or lost else [_verdict(profiles, bool(large or plain))],
        list(next((each.pinned for each in profiles if each.pinned), ())),
        plain and ["Plain onnxruntime sessions grew the process:", *plain],
        large and ["Other lines that held much:" if growing else "Lines that held much:", *large],
        _caveats(profiles),
    ]


def _rows(found: list[Finding], names_processes: bool) -> list[str]:
    """Workers that do the same share a row."""
    merged: dict[object, Finding] = {}
    for each in sorted(found, key=lambda each: -each.nbytes):
        key = each.where, tuple(each.callers), each.what.lstrip("0123456789")
        first = merged.setdefault(key, each)
        merged[key] = first._replace(process_ids=(*first.process_ids, *each.process_ids))
    lines = []
    for each in list(merged.values())[:_MOST_ROWS]:
        first_id, *others = dict.fromkeys(each.process_ids)
        process = f", in process {first_id}" if names_processes else ""
        process += f" and {counted(len(others), 'other')}" if others else ""
        lines.append(
            f"{size_text(each.nbytes):>10}  {short_path(each.where)}: {each.what}{process}"
        )
        if each.callers:
            lines.append(f"{'':12}called from {', from '.join(map(short_path, each.callers))}")
    if len(merged) > _MOST_ROWS:
        lines.append(f"  ... and {counted(len(merged) - _MOST_ROWS, 'smaller row')}")
    return list(map(printable, lines))


def _lost(profiles: Sequence[Profile]) -> list[str]:
    lines = []
    for profile in profiles:
        if profile.leaks:
            process = f" in process {profile.process_id}" if len(profiles) > 1 else ""
            lines += [f"Leaks: never released{process}. {profile.leaks}"]
    return lines[:_MOST_ROWS]


def _verdict(profiles: Sequence[Profile], has_large: bool) -> str:
    watched = _WATCHED if all(each.is_traced for each in profiles) else "pytensor's buffers"
    is_whole = all(each.finished for each in profiles if each.is_first or each.history.lines)
    has_unexplained = any(each.unexplained_bytes >= NOTABLE_BYTES for each in profiles)
    if has_large or has_unexplained or not is_whole:
        return f"Leaks: no steady growth was seen in {watched}."
    return f"Leaks: none in {watched}."


def _caveats(profiles: Sequence[Profile]) -> list[str]:
    lines = []
    most = max(profiles, key=lambda each: each.unexplained_bytes)
    if most.unexplained_bytes >= NOTABLE_BYTES:
        process = f" of process {most.process_id}" if len(profiles) > 1 else ""
        lines.append(
            f"Not explained: {size_text(most.unexplained_bytes)}{process}. Native libraries' own "
            "memory is not watched."
        )
    for each in profiles:
        who = "The program" if each.is_first else f"Process {each.process_id}"
        if not each.finished and (each.is_first or each.history.lines):
            lines.append(f"{who} was killed or still runs, so it was not checked for releases.")
        if not each.is_traced:
            lines.append(f"{who} stopped tracemalloc, so its arrays and objects were not watched.")
    return lines[:_MOST_ROWS]
