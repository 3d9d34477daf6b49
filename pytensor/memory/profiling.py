"""The process that `pytensor profile` starts: it runs a script, and saves what its memory did.

Its arguments are the file for the Profile, the file for a trace or "", the script and the script's.
"""

import atexit
import os
import pickle
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from pytensor.memory.accounts import ModelAccount, closing_listeners, open_accounts
from pytensor.memory.events import Event, listening, now_ns
from pytensor.memory.history import History
from pytensor.memory.holders import MOST_ROWS, live_roots
from pytensor.memory.leaks import leak_message, survivors
from pytensor.memory.ledger import Stats, read_stats, stats, track
from pytensor.memory.models import ModelSummary, summarize
from pytensor.memory.reporting import pinned_table
from pytensor.memory.tracing import trace

_SAVE_EVERY_NS = 1_000_000_000
_INTERRUPTED = 130


class Profile(NamedTuple):
    history: History
    stats: Stats
    seconds: float
    models: Sequence[ModelSummary]  # those that were reset are as they were just before
    finished: bool = False
    pinned: Sequence[str] = ()  # lines of text
    leaks: str | None = None


class _Profiler:
    """Saves as it goes, since a script that leaks is often killed for it."""

    def __init__(self, result: Path, trace_path: str) -> None:
        self._result, self._process = result, os.getpid()
        self._history = History()
        self._saved_ns = 0
        self._recording = ExitStack()
        self._closed_models: deque[ModelSummary] = deque(maxlen=MOST_ROWS)
        closing_listeners.append(self._remember)
        track(True)
        if trace_path:
            self._recording.enter_context(trace(trace_path))
        self._recording.enter_context(listening(self._listen))

    def _remember(self, account: ModelAccount) -> None:
        self._closed_models.extend(summarize([account]))

    def _listen(self, events: Iterator[Event], dropped: int) -> None:
        self._history(events, dropped)
        if now_ns() - self._saved_ns > _SAVE_EVERY_NS:
            self._save(self._profile(read_stats()))

    def _profile(self, totals: Stats) -> Profile:
        seconds = (now_ns() - self._history.start_ns) / 1e9
        models = [*self._closed_models, *summarize(open_accounts())]
        return Profile(self._history, totals, seconds, models)

    def _save(self, profile: Profile) -> None:
        draft = self._result.with_suffix(".draft")
        draft.write_bytes(pickle.dumps(profile))
        draft.replace(self._result)
        self._saved_ns = now_ns()

    def finish(self, script: ModuleType) -> None:
        if os.getpid() != self._process:
            return
        try:
            self._recording.close()
        finally:
            profile = self._profile(stats())._replace(pinned=pinned_table(live_roots(None)))
            # What goes with the script's variables is no leak. Later ones go first, since their
            # finalizers may use the imports.
            for name in reversed(list(vars(script))):
                vars(script).pop(name, None)
            leaked = survivors(None)
            leaks = leak_message(leaked) if leaked else None
            self._save(profile._replace(finished=True, leaks=leaks))


def main() -> None:
    result, trace_path, *sys.argv = sys.argv[1:]
    path = Path(sys.argv[0]).absolute()
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__, script.__loader__ = str(path), SourceFileLoader("__main__", str(path))
    sys.path.insert(0, str(path.resolve().parent))
    # At exit, the script's threads have ended and its own exit handlers have run.
    atexit.register(_Profiler(Path(result), trace_path).finish, script)
    sys.exit(_run(path, script))


def _run(path: Path, script: ModuleType) -> int | str | None:
    """The exit status. No traceback is kept, since its frames would hold tensors."""
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(script))
    except SystemExit as leaving:
        return leaving.code
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0
