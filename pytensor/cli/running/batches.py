"""Many files through a model. Threads fill the next batches while it runs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import pytensor as pt
from pytensor.cli.account import Results
from pytensor.cli.inputs.feeds import Feed, FileNotes, OpenedFile
from pytensor.cli.running.cores import count_readers
from pytensor.cli.running.interrupts import Jobs
from pytensor.cli.text import format_error
from pytensor.comparing.values import Value
from pytensor.programs.batching import (
    Source,
    Splitter,
    along,
    batch_axis,
    batch_dimension,
    take_rows,
)
from pytensor.programs.shape import by_name

_T = TypeVar("_T")


class Done(NamedTuple):
    path: str
    notes: FileNotes
    results: Results


class Skipped(NamedTuple):
    path: str
    reason: str


_Opened = tuple[str, OpenedFile | str]  # a file, and what it holds or why it cannot be read


class _Batch(NamedTuple):
    memory: Value | None  # None if no file could be opened
    # Each file's place and the writing of it, which may give a message; or just a message.
    files: list[tuple[str, tuple[int, Future[FileNotes | str]] | str]]
    is_shared: bool  # several files have, or could have, a place in it


class Batches:
    """One input takes each file in turn, and the others keep their values."""

    def __init__(
        self,
        model: pt.Computation,
        source: Source,
        feed: Feed,
        others: dict[str, Value],
        jobs: Jobs,
        size: int,
        *,
        restarts: bool,
    ) -> None:
        self._model, self._feed, self._others = model, feed, others
        self._jobs, self._size, self._restarts = jobs, size, restarts
        self._inputs = by_name(model.program_shape.parameters)
        self._splitter = Splitter(model, feed.port, source)

    def run(self, paths: Sequence[str]) -> Generator[Done | Skipped]:
        """An outcome for each, in order. Only a few more batches exist than run at once."""
        jobs = self._jobs
        count = count_readers(jobs.count)
        readers = ThreadPoolExecutor(count, "pytensor-reader")
        try:
            opening = (
                (path, readers.submit(_result_or_message, self._open, path)) for path in paths
            )
            items = (
                (path, jobs.wait_for(job)) for path, job in _read_ahead(opening, self._size + count)
            )
            filling = (self._fill(group, readers) for group in self._groups(items))
            running = (jobs.start(self._finish, batch) for batch in filling)
            for job in _read_ahead(running, jobs.count - 1 + -(-count // self._size)):
                yield from jobs.wait_for(job)
        finally:
            readers.shutdown(cancel_futures=True, wait=False)  # a job may be waiting on them
            jobs.close()
            readers.shutdown()

    def _open(self, path: str) -> OpenedFile:
        return self._feed.open(path, in_batch=True)

    def _groups(self, items: Iterable[_Opened]) -> Iterator[list[_Opened]]:
        """Runs of neighbours with one shape."""
        group: list[_Opened] = []
        last: OpenedFile | None = None
        for path, item in items:
            if isinstance(item, OpenedFile):
                if group and last and not (item.is_one and item[:2] == last[:2]):
                    yield group
                    group = []
                last = item
            group.append((path, item))
            if len(group) == self._size:
                yield group
                group = []
        if group:
            yield group

    def _fill(self, group: list[_Opened], readers: ThreadPoolExecutor) -> _Batch:
        items = [item for _, item in group if isinstance(item, OpenedFile)]
        memory, is_shared = None, False
        windows: Sequence[Any] = []
        if items and items[0].is_one:
            count = self._feed.fixed_batch or len(items)
            memory, *windows = self._feed.allocate_batch(items[0].shape, count)
            for spare in windows[len(items) :]:
                spare.fill(0)
            is_shared = count > 1
        elif items:
            memory = self._feed.allocate(items[0].shape)
            windows = [memory]
        writes = enumerate(
            readers.submit(_write, *pair) for pair in zip(items, windows, strict=False)
        )
        files = [(path, item if isinstance(item, str) else next(writes)) for path, item in group]
        return _Batch(memory, files, is_shared)

    def _finish(self, batch: _Batch) -> list[Done | Skipped]:
        written = [
            (path, 0, write) if isinstance(write, str) else (path, write[0], write[1].result())
            for path, write in batch.files
        ]
        results: Results = {}
        axes: dict[str, int] = {}
        failure = None
        if batch.memory is not None and any(isinstance(each, FileNotes) for *_, each in written):
            if self._restarts:
                self._model.restart()
            try:
                results = self._run(batch.memory, batch.is_shared)
                if batch.is_shared:
                    axes = self._find_axes(results, batch.memory)
            except pt.ServiceError as error:
                failure = format_error(error)

        def share(path: str, place: int, notes: FileNotes | str) -> Done | Skipped:
            if isinstance(notes, str):
                return Skipped(path, notes)
            if failure is not None:
                return Skipped(path, f"the model failed on the batch with {path!r}: {failure}")
            if batch.is_shared:
                own = slice(place, place + 1)
                return Done(path, notes, {n: r[along(axes[n], own)] for n, r in results.items()})
            return Done(path, notes, results)

        return [share(*each) for each in written]

    def _run(self, memory: Value, is_shared: bool) -> Results:
        """Another input that has the same open batch axis, with one entry, gives it to each."""
        feed, inputs = self._feed, {**self._others, self._feed.name: memory}
        if is_shared and feed.fixed_batch is None:
            count, batch = memory.shape[feed.batch_axis or 0], batch_dimension(feed.port)
            for name, value in self._others.items():
                dims, axis = self._inputs[name].shape, batch_axis(self._inputs[name], feed.port)
                if not dims or axis is None or (dims[axis] != batch and not axis):
                    continue
                if value.shape[axis] == 1:
                    inputs[name] = take_rows(value, [0] * count, axis)
                elif batch is not None:
                    raise pt.ShapeError(
                        f"input {name!r} has {value.shape[axis]} entries along the batch's axis, "
                        "and must have one, which serves every file: use --batch 1"
                    )
        return self._jobs.run(self._model, inputs)

    def _find_axes(self, results: Results, memory: Value) -> dict[str, int]:
        axis = self._feed.batch_axis or 0

        def run_rows(rows: list[int]) -> Results:
            return self._run(take_rows(memory, rows, axis), is_shared=True)

        try:
            return self._splitter.find_axes(results, memory.shape[axis], run_rows)
        except pt.ShapeError as error:
            way_out = "" if self._feed.fixed_batch else ": use --batch 1"
            raise pt.ShapeError(f"{error}{way_out}") from None


def _read_ahead(started: Iterable[_T], count: int) -> Iterator[_T]:
    """The same, with `count` more taken from it than have been given out."""
    waiting: deque[_T] = deque()
    for each in started:
        waiting.append(each)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _result_or_message(step: Callable[..., _T], argument: object) -> _T | str:
    """A failure becomes its message, since its traceback would keep tensors alive."""
    try:
        return step(argument)
    except (pt.Error, OSError) as error:
        return format_error(error)


def _write(item: OpenedFile, window: Any) -> FileNotes | str:
    notes = _result_or_message(item.write, window)
    if isinstance(notes, str):
        window.fill(0)  # the model still reads it
    return notes
