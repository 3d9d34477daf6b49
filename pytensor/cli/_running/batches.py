"""Many files through a model. Threads fill the next batches while it runs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import pytensor as pt
from pytensor.cli._inputs.feeds import Feed, Item
from pytensor.cli._running.account import Account, Results
from pytensor.cli._running.cores import count_readers
from pytensor.cli._text import explain

_T = TypeVar("_T")


class Outcome(NamedTuple):
    path: str
    results: Results | str  # or why it has none


class _Batch(NamedTuple):
    tensor: pt.Tensor | None
    # Each file's place and the writing of it, which may give a message; or just a message.
    files: list[tuple[str, tuple[int, Future[str | None]] | str]]
    is_shared: bool  # several files have, or could have, a place in it


class Batches:
    """One input takes each file in turn, and the others keep their tensors."""

    def __init__(
        self, model: pt.Computation, feed: Feed, others: Results, size: int, account: Account
    ) -> None:
        self._feed, self._others, self._size, self._account = feed, others, size, account
        self._model, self._ports = model, model.bind()

    def run(self, paths: Sequence[str], jobs: int) -> Generator[Outcome]:
        """An outcome for each, in order. `jobs` batches run at once, and only a few more exist."""
        count = count_readers(jobs)
        readers = ThreadPoolExecutor(count, "pytensor-reader")
        runners = ThreadPoolExecutor(jobs, "pytensor-runner")
        try:
            opening = ((path, readers.submit(_attempt, self._open, path)) for path in paths)
            items = ((path, job.result()) for path, job in _ahead(opening, self._size + count))
            filling = (self._fill(group, readers) for group in self._groups(items))
            running = (runners.submit(self._finish, batch) for batch in filling)
            for job in _ahead(running, jobs - 1 + -(-count // self._size)):
                yield from job.result()
        finally:
            readers.shutdown(cancel_futures=True, wait=False)  # a runner may be waiting on them
            runners.shutdown(cancel_futures=True)
            readers.shutdown()

    def _open(self, path: str) -> Item:
        return self._feed.open(path, in_batch=True)

    def _groups(
        self, items: Iterable[tuple[str, Item | str]]
    ) -> Iterator[list[tuple[str, Item | str]]]:
        """Runs of neighbours with one shape."""
        group: list[tuple[str, Item | str]] = []
        last: Item | None = None
        for path, item in items:
            if isinstance(item, Item):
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

    def _fill(self, group: list[tuple[str, Item | str]], readers: ThreadPoolExecutor) -> _Batch:
        items = [item for _, item in group if isinstance(item, Item)]
        tensor, is_shared = None, False
        windows: Sequence[pt.TensorBase] = []
        if items and items[0].is_one:
            count = self._feed.fixed_batch or len(items)
            tensor = self._feed.allocate((count, *items[0].shape[1:]))
            tensor[len(items) :] = 0
            windows, is_shared = pt.split(tensor, [1] * count), count > 1
        elif items:
            tensor = self._feed.allocate(items[0].shape)
            windows = [tensor]
        jobs = enumerate(
            readers.submit(_write, *pair) for pair in zip(items, windows, strict=False)
        )
        files = [(path, item if isinstance(item, str) else next(jobs)) for path, item in group]
        return _Batch(tensor, files, is_shared)

    def _finish(self, batch: _Batch) -> list[Outcome]:
        places = [
            (path, job if isinstance(job, str) else job[1].result() or job[0])
            for path, job in batch.files
        ]
        results: Results = {}
        failure = None
        if batch.tensor is not None and any(isinstance(place, int) for _, place in places):
            try:
                results = self._account.run(self._model.bind(), self._inputs(batch))
            except pt.ServiceError as error:
                failure = explain(error)
            if batch.is_shared:
                self._check_separable(results, len(batch.tensor))

        def share(path: str, place: int | str) -> Results | str:
            if isinstance(place, str):
                return place
            if failure is not None:
                return f"the model failed on the batch with {path!r}: {failure}"
            if batch.is_shared:
                return {name: t[place : place + 1] for name, t in results.items()}
            return results

        return [Outcome(path, share(path, place)) for path, place in places]

    def _inputs(self, batch: _Batch) -> Results:
        """Another input that has the same open first axis, with one entry, gives it to each."""
        assert batch.tensor is not None
        inputs = {**self._others, self._feed.name: batch.tensor}
        if batch.is_shared and self._feed.fixed_batch is None:
            axis = (self._feed.port.shape or ())[:1]
            for name, one in self._others.items():
                if (self._ports[name].orig_info.shape or ())[:1] == axis and one.shape[:1] == (1,):
                    shape = (len(batch.tensor), *one.shape[1:])
                    inputs[name] = pt.empty(shape, one.dtype, quantization=one.quantization)
                    inputs[name].copy_from(one)
        return inputs

    def _check_separable(self, results: Results, count: int) -> None:
        is_open = self._feed.fixed_batch is None
        for name, result in results.items():
            declared = self._ports.outputs[name].orig_info.shape or (None,)
            if result.shape[:1] != (count,) or (is_open and isinstance(declared[0], int)):
                raise pt.ShapeError(
                    f"output {name!r} is {result.info} for a batch of {count}, so its first axis "
                    f"is not one entry for each file{': use --batch 1' if is_open else ''}"
                )


def _ahead(started: Iterable[_T], count: int) -> Iterator[_T]:
    """The same, with `count` more taken from it than have been given out."""
    waiting: deque[_T] = deque()
    for each in started:
        waiting.append(each)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _attempt(step: Callable[..., _T], argument: object) -> _T | str:
    """A failure becomes its message, since its traceback would keep tensors alive."""
    try:
        return step(argument)
    except (pt.Error, OSError) as error:
        return explain(error)


def _write(item: Item, window: pt.TensorBase) -> str | None:
    failure = _attempt(item.write, window)
    if failure is not None:
        window.fill(0)  # the model still reads it
    return failure
