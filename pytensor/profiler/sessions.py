"""How far the process grows while the `onnxruntime` package's own sessions load and run.

Their arena is neither in the ledger nor seen by tracemalloc.
"""

import os
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from pytensor._core import origins
from pytensor.memory.accounts import current_footprint
from pytensor.profiler.traced import untraced_bytes

_MOST_LINES = 100
_RUNS = "run", "run_with_iobinding", "run_with_ort_values"


@dataclass
class SessionLine:
    """The sessions of one model that were made in one place."""

    name: str
    origin: str
    is_served: bool  # by `pytensor exec`
    alive: int = 0
    most_alive: int = 0
    loading_bytes: int = 0
    running_bytes: int = 0
    peak_loading_bytes: int = 0
    peak_running_bytes: int = 0
    run_origin: str = ""  # of the last run that grew

    def add(self, sessions: int, loading_bytes: int, running_bytes: int) -> None:
        self.alive += sessions
        self.loading_bytes += loading_bytes
        self.running_bytes += running_bytes
        self.most_alive = max(self.most_alive, self.alive)
        self.peak_loading_bytes = max(self.peak_loading_bytes, self.loading_bytes)
        self.peak_running_bytes = max(self.peak_running_bytes, self.running_bytes)


@dataclass
class _Share:
    """One session's part of its line."""

    line: SessionLine
    loading_bytes: int
    running_bytes: int = 0


class _State:
    # Only growth past this counts, so neither runs side by side nor freed results count twice.
    highest_bytes = -sys.maxsize


_lines: dict[tuple[str, str], SessionLine] = {}
_shares: dict[int, _Share] = {}  # by the session's id


def unwatched_bytes() -> int:
    """The process's own memory that neither the ledger nor tracemalloc has. Only changes count."""
    now = current_footprint()
    return untraced_bytes(now.private_bytes - now.ledger_bytes) if now.resident_bytes else 0


def session_lines() -> list[SessionLine]:
    return [replace(line) for line in list(_lines.values())]


def forget_growth() -> None:
    """For the child of a fork, whose parent reports what came before."""
    for share in _shares.values():
        share.loading_bytes = share.running_bytes = 0
    for line in _lines.values():
        line.loading_bytes = line.peak_loading_bytes = 0
        line.running_bytes = line.peak_running_bytes = 0


def watch() -> None:
    """The hook for a Python that has imported onnxruntime."""
    session = sys.modules["onnxruntime"].InferenceSession
    session.__init__ = _measuring_loads(session.__init__)
    for name in _RUNS:
        setattr(session, name, _measuring_runs(getattr(session, name)))


def _measuring_loads(load: Callable[..., None]) -> Callable[..., None]:
    @wraps(load)
    def measured(session: Any, /, *arguments: Any, **named: Any) -> None:
        before = unwatched_bytes()
        load(session, *arguments, **named)
        path = getattr(session, "_model_path", None)
        key = os.fsdecode(path) if path else "a model in memory", origins.here() or ""
        if key not in _lines and len(_lines) >= _MOST_LINES:
            key = "(others)", ""
        line = _lines.setdefault(key, SessionLine(*key, "pytensor.onnxruntime" in sys.modules))
        # A session that is served has a model's row, which says what loading took.
        share = _Share(line, 0 if line.is_served else max(unwatched_bytes() - before, 0))
        line.add(1, share.loading_bytes, 0)
        _shares[id(session)] = share
        weakref.finalize(session, _forget, id(session)).atexit = False

    return measured


def _measuring_runs(run: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(run)
    def measured(session: Any, /, *arguments: Any, **named: Any) -> Any:
        before = unwatched_bytes()
        result = run(session, *arguments, **named)
        after = unwatched_bytes()
        grown = after - max(before, _State.highest_bytes)
        if grown > 0 and (share := _shares.get(id(session))):
            _State.highest_bytes = after
            share.running_bytes += grown
            share.line.add(0, 0, grown)
            share.line.run_origin = origins.here() or ""
        return result

    return measured


def _forget(key: int) -> None:
    if share := _shares.pop(key, None):
        share.line.add(-1, -share.loading_bytes, -share.running_bytes)
    _State.highest_bytes = -sys.maxsize
