"""The threads that awaited runs share: as many as the process has cores, started as needed."""

from __future__ import annotations

import atexit
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread

from pytensor._core import lib, system


class Workers:
    """Work starts in order of arrival. An executor's futures would cost more than a small run."""

    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._unfinished: list[None] = []  # a count that threads can change without a lock
        self._unstarted = [None] * lib.pt_usable_cpu_count()  # likewise

    def submit(self, work: Callable[[], object]) -> None:
        """`work` must not raise."""
        self._unfinished.append(None)
        if len(self._unfinished) > len(self._threads):
            self._add_thread()
        self._queue.put(work)

    def _add_thread(self) -> None:
        try:
            self._unstarted.pop()
        except IndexError:
            return
        thread = Thread(target=self._serve, name="pytensor", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve(self) -> None:
        while work := self._queue.get():
            work()
            del work
            self._unfinished.pop()

    def finish(self) -> None:
        """No run may be left inside a runtime while the process exits."""
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()


workers = Workers()
atexit.register(workers.finish)
system.on_fork(after_in_child=workers.start_afresh)
