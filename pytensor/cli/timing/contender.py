"""One row of `bench`: a model in a process of its own, which may fail, hang or crash."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress

from pytensor._core import system
from pytensor.cli.running.loading import ModelSpec
from pytensor.cli.text import Json
from pytensor.cli.timing.statistics import Turn

_START = "from pytensor.cli.timing.worker import main; main()"
_DOING = {
    "load": "loading",
    "read_files": "reading its inputs",
    "fill_the_rest": "making its inputs",
    "first_run": "in its first run",
}
_LAST_WORDS_BYTES = 4096


class Contender:
    """After a failure `error` says why, and every later request does nothing."""

    def __init__(self, spec: ModelSpec, timeout: float, closing: ExitStack) -> None:
        self.spec, self._timeout = spec, timeout
        self.found: Json = {}  # every answer so far
        self.turns: list[Turn] = []
        self.error: str | None = None
        self._log = closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        closing.callback(self._end)

    def ask(self, request: str, **arguments: object) -> None:
        self.found |= self._answer(request, arguments)

    def take_turn(self, seconds: float, *, is_timed: bool = True) -> None:
        if self.error is None:
            # Another model has just had the caches. A long run hardly notices, and is not repeated.
            latest = self.turns[-1].median if self.turns else self.found["first_run_seconds"]
            settling = seconds / 10 if latest < seconds / 2 else 0
            answer = self._answer("turn", {"seconds": seconds, "settling_seconds": settling})
            if answer and is_timed:
                self.turns.append(Turn(**answer))

    def remarks(self) -> list[str]:
        self._log.seek(0)
        lines = (line.decode(errors="replace").strip() for line in self._log)
        return list(
            dict.fromkeys(line for line in lines if line.startswith(("Warning: ", "Note: ")))
        )

    def _answer(self, request: str, arguments: Json) -> Json:
        if self.error is not None:
            return {}
        process, is_late = self._process, threading.Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            is_late.set()
            process.kill()

        watchdog = threading.Timer(self._timeout + arguments.get("seconds", 0) * 1.1, give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump((request, arguments), process.stdin)
            process.stdin.flush()
            answer: Json | None = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):  # it has died
            answer = None
        finally:
            watchdog.cancel()
        doing = _DOING.get(request, "running")
        if answer is not None:
            if "error" not in answer:
                return answer
            self.error = f"failed {doing}: {answer['error']}"
        elif is_late.is_set():
            self.error = f"stopped after {self._timeout:g} s {doing}: --timeout allows more"
        else:
            self.error = f"crashed {doing}: {self._cause_of_death()}"
        self._end()
        return {}

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        cause = system.cause_of_death(status) or f"exit status {status}"
        self._log.seek(max(self._log.seek(0, 2) - _LAST_WORDS_BYTES, 0))
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{cause} ({last})" if last else cause

    def _end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
