"""The profiler in one process. Each Python that `pytensor profile` reaches calls `start`."""

import atexit
import os
import pickle
import sys
import threading
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from pytensor._core import lib, origins, system
from pytensor._core.calls import CData
from pytensor.memory.accounts import (
    ModelSummary,
    closed_models,
    open_accounts,
    remembering,
    summarize,
)
from pytensor.memory.events import Change, listening, now_ns, read_changes
from pytensor.memory.holders import Root, live_roots
from pytensor.memory.leaks import leak_message, survivors
from pytensor.memory.ledger import Stats, read_stats, stats
from pytensor.memory.pinning import pinned_arrays, pinned_table
from pytensor.memory.resident import NOTABLE_BYTES
from pytensor.memory.tracing import trace
from pytensor.profiler import sessions
from pytensor.profiler.history import History
from pytensor.profiler.places import Place, is_importing, is_the_programs
from pytensor.profiler.small_objects import SmallObjects
from pytensor.profiler.traced import WORTH_SHOWING_BYTES, TracedLine, TracedLines

SUFFIX = ".profile"
_PERIOD_SECONDS = 0.07
_LOOK_EVERY_NS, _SAVE_EVERY_NS = 190_000_000, 1_000_000_000
_CALLERS = 6


class Profile(NamedTuple):
    """What one process saves."""

    process_id: int
    is_first: bool  # it is the one that the command started
    title: str
    history: History
    stats: Stats
    seconds: float
    worked_seconds: float
    models: Sequence[ModelSummary]  # those that were reset are as they were just before
    traced: dict[Place, TracedLine]
    is_traced: bool  # False if the program stopped tracemalloc
    small_objects_are_stale: bool  # some may have been freed unseen
    sessions: Sequence[sessions.SessionLine]
    unexplained_bytes: int
    pinned: Sequence[str]  # lines of text
    finished: bool = False
    leaks: str | None = None


class _WorkClock:
    """The seconds in which the program was busy. An idle service shows nothing of its leaks."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._last: tuple[int, float, float] | None = None

    def tick(self) -> None:
        """What the calling thread has used is the profiler's."""
        now = threading.get_ident(), time.monotonic(), time.process_time() - time.thread_time()
        if self._last and self._last[0] == now[0]:
            self.seconds += max(min(now[1] - self._last[1], now[2] - self._last[2]), 0)
        self._last = now


class _Unwatched:
    """Growth that neither the ledger nor tracemalloc sees, apart from importing libraries."""

    def __init__(self) -> None:
        self._start_bytes = self._highest_bytes = sessions.unwatched_bytes()

    def update(self) -> None:
        rise_bytes = sessions.unwatched_bytes() - self._highest_bytes
        if rise_bytes > WORTH_SHOWING_BYTES / 4:
            self._highest_bytes += rise_bytes
            self._start_bytes += rise_bytes if is_importing() else 0

    def grown_bytes(self) -> int:
        return sessions.unwatched_bytes() - self._start_bytes


class _Profiler:
    """Saves as it goes, since a program that leaks is often killed for it."""

    def __init__(self, folder: Path, small_objects: SmallObjects, trace_path: str | None) -> None:
        self._process = os.getpid()
        self._result = folder / f"{self._process}-{now_ns()}{SUFFIX}"
        self._is_first = _is_first(folder)
        self._history, self._traced, self._clock = History(), TracedLines(), _WorkClock()
        self._small_objects = small_objects
        self._unwatched = _Unwatched()
        self._inherited_models = {account.ids for account in open_accounts()}
        self._mark: int = lib.pt_memory_mark()
        self._pinned: list[str] = []
        self._looked_ns = self._saved_ns = self._saved_bytes = self._bytes_when_pinned = 0
        self._is_finished = False
        self._recording = ExitStack()
        closed_models.clear()  # those of a fork's parent
        self._recording.enter_context(remembering.held())
        if trace_path and self._is_first:
            self._recording.enter_context(trace(trace_path))
        self._recording.enter_context(listening(self._listen, self._read, _PERIOD_SECONDS))

    def _read(self, first: CData) -> Iterator[Change]:
        return read_changes(first, self._mark, self._history.step_ns)

    def _listen(self, changes: Iterator[Change], dropped: int) -> None:
        self._history(changes, dropped)
        # A short script is looked at more often than a service.
        now = now_ns()
        if now - self._looked_ns > min((now - self._history.start_ns) / 50, _LOOK_EVERY_NS):
            self._looked_ns = now
            self._look()

    def _look(self) -> None:
        self._clock.tick()
        self._history.measure_process()
        self._unwatched.update()
        self._small_objects.update(self._clock.seconds)
        self._traced.update(self._clock.seconds)
        nbytes = self._history.total_bytes + tracemalloc.get_traced_memory()[0]
        has_leapt = nbytes > 1.25 * self._saved_bytes + NOTABLE_BYTES / 2
        if has_leapt or now_ns() - self._saved_ns > _SAVE_EVERY_NS:
            self._saved_bytes = max(self._saved_bytes, nbytes)
            # The views may be gone by the end, but finding them means going through every object.
            if self._growing_bytes() > 2 * self._bytes_when_pinned + WORTH_SHOWING_BYTES:
                self._bytes_when_pinned = self._growing_bytes()
                self._find_pinned()
            self._save(self._profile(read_stats()))

    def _growing_bytes(self) -> int:
        history, seconds = self._history, self._clock.seconds
        traced = self._traced.lines.values()
        arrays = sum(line.now.array_bytes for line in traced if line.is_growing(seconds))
        return arrays + sum(x.nbytes for x in history.stacks.values() if history.is_growing(x))

    def _find_pinned(self) -> None:
        with origins.backlog.held():
            found = pinned_table(live_roots(self._mark))
            if any(
                line.now.array_bytes > WORTH_SHOWING_BYTES for line in self._traced.lines.values()
            ):
                found += pinned_arrays()
        self._pinned = found or self._pinned

    def _profile(self, totals: Stats) -> Profile:
        accounts, plain = open_accounts(), sessions.session_lines()
        explained = sum(x.outside_bytes for x in accounts if x.ids not in self._inherited_models)
        explained += sum(line.loading_bytes + line.running_bytes for line in plain)
        return Profile(
            process_id=self._process,
            is_first=self._is_first,
            title=_title(),
            history=self._history,
            stats=totals,
            seconds=(now_ns() - self._history.start_ns) / 1e9,
            worked_seconds=self._clock.seconds,
            models=[*closed_models, *summarize(accounts)],
            traced=self._traced.lines,
            is_traced=tracemalloc.is_tracing(),
            small_objects_are_stale=self._small_objects.has_rested_since_tracing,
            sessions=plain,
            unexplained_bytes=self._unwatched.grown_bytes() - explained,
            pinned=self._pinned,
        )

    def _save(self, profile: Profile) -> None:
        draft = self._result.with_suffix(".draft")
        with suppress(OSError):  # a child may outlive the command, and with it the folder
            draft.write_bytes(pickle.dumps(profile))
            draft.replace(self._result)
        self._saved_ns = now_ns()

    def abandon(self) -> None:
        """In the child of a fork."""
        self._recording.close()

    def finish(self) -> None:
        if os.getpid() != self._process or self._is_finished:
            return
        self._is_finished = True
        try:
            self._recording.close()
        finally:
            self._history.measure_process()
            self._traced.read(self._clock.seconds)
            self._find_pinned()
            profile = self._profile(stats())
            self._save(profile)
            lost = _lost_roots(self._mark)
            self._save(profile._replace(finished=True, leaks=leak_message(lost) if lost else None))


def _is_first(folder: Path) -> bool:
    """The first process keeps its id if it becomes another program."""
    claim, process = folder / "first", str(os.getpid())
    with suppress(FileExistsError), claim.open("x") as file:
        file.write(process)
    return claim.read_text() == process


def _title() -> str:
    if multiprocessing := sys.modules.get("multiprocessing"):
        with suppress(AttributeError):  # it is still being imported
            if multiprocessing.parent_process():
                return str(multiprocessing.current_process().name)
    return " ".join(sys.orig_argv[1:]).removeprefix("-- ")


def _lost_roots(since: int) -> list[Root]:
    """Those that no Python object would release, even once the program's variables have gone."""
    if not any(root.needs_releasing for root in live_roots(since)):
        return []
    for name in "last_exc", "last_value", "last_traceback":
        vars(sys).pop(name, None)
    # Later modules and variables go first, since their finalizers may use the earlier ones.
    for name, module in reversed(list(sys.modules.items())):
        variables = vars(module) if type(module) is type(sys) else {}
        path = variables.get("__file__")
        if name == "__main__" or (isinstance(path, str) and is_the_programs(path)):
            for variable in reversed(list(variables)):
                if not variable.startswith("__"):
                    variables.pop(variable, None)
    return [root for root in survivors(since) if root.needs_releasing]


def start(folder: str, trace_path: str | None) -> None:
    """Profile this process, and those that it forks, into files in `folder`."""
    if not Path(folder).is_dir():  # the command has ended, and left this process's parent running
        return
    # pytest would warn that a plugin's package was imported before it could be rewritten.
    package = sys.modules["pytensor"]
    package.__doc__ = f"{package.__doc__}\n\nPYTEST_DONT_REWRITE"
    small_objects = SmallObjects()
    origins.tracking.holders.add(start)
    origins.caller_count = _CALLERS
    profiler = _Profiler(Path(folder), small_objects, trace_path)
    exit_at_once = os._exit

    def start_again() -> None:
        nonlocal profiler
        profiler.abandon()
        if Path(folder).is_dir():
            tracemalloc.clear_traces()
            small_objects.restart()
            sessions.forget_growth()
            profiler = _Profiler(Path(folder), small_objects, None)

    def finish_and_exit(status: int) -> NoReturn:
        """Forked workers end this way, which skips the exit handlers."""
        try:
            profiler.finish()
        finally:
            exit_at_once(status)

    # It is the first to be registered, so it runs after the program's threads and handlers.
    atexit.register(lambda: profiler.finish())
    os._exit = finish_and_exit
    system.on_fork(after_in_child=start_again)
