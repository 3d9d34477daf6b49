"""The process that `pytensor profile` starts: it runs a script, and saves what its memory did.

Its arguments are the file for the Profile, the file for a trace or "", the script and the script's.
"""

import atexit
import os
import pickle
import sys
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from pytensor.memory.events import listening, now_ns
from pytensor.memory.history import History
from pytensor.memory.leaks import leak_message, survivors
from pytensor.memory.ledger import Stats, stats, track
from pytensor.memory.tracing import trace


class Profile(NamedTuple):
    history: History
    stats: Stats
    seconds: float
    leaks: str | None


def main() -> None:
    result, trace_path, *sys.argv = sys.argv[1:]
    script = Path(sys.argv[0]).absolute()
    module = ModuleType("__main__")
    module.__file__ = str(script)
    sys.modules["__main__"] = module
    sys.path.insert(0, str(script.resolve().parent))

    track(True)
    history, recording = History(), ExitStack()
    if trace_path:
        recording.enter_context(trace(trace_path))
    recording.enter_context(listening(history))
    # At exit, the script's threads have ended and its own exit handlers have run.
    atexit.register(_finish, os.getpid(), Path(result), module, history, recording)
    try:
        exec(compile(script.read_bytes(), sys.argv[0], "exec", dont_inherit=True), vars(module))
    except (Exception, KeyboardInterrupt) as error:
        # Left to Python, the traceback would start with this file, and keep its frames' tensors.
        own = error.__traceback__
        error.__traceback__ = own and own.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        del own
    else:
        status = 0
    sys.exit(status)


def _finish(
    process: int, result: Path, module: ModuleType, history: History, recording: ExitStack
) -> None:
    if os.getpid() != process:
        return
    try:
        recording.close()
    finally:
        seconds, totals = (now_ns() - history.start_ns) / 1e9, stats()
        # What goes with the script's variables is no leak. Later ones go first, since their
        # finalizers may use the imports.
        for name in reversed(list(vars(module))):
            vars(module).pop(name, None)
        leaked = survivors(None)
        profile = Profile(history, totals, seconds, leak_message(leaked) if leaked else None)
        result.write_bytes(pickle.dumps(profile))
