"""State that the model updates in place: a row of paged memory for each stream."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from operator import methodcaller
from typing import TypeVar

from pytensor._core import Handle, fast
from pytensor._core.calls import root_of
from pytensor.programs.binding import Binding
from pytensor.programs.loaded import Loaded
from pytensor.programs.state import SavedState
from pytensor.programs.streams.axes import Axes
from pytensor.programs.streams.steps import Seat, Step, Stop
from pytensor.programs.streams.stores import Feeder, Results, Store, require_idle, require_open
from pytensor.tensors import pages, roots
from pytensor.tensors.info import Shape
from pytensor.tensors.tensor import tensor_of_handle

_T = TypeVar("_T")


class StateInPlace(Store):
    """A run takes rows that lie side by side, so streams' rows are moved together before it.

    A move changes mappings and copies nothing. There is one row more than there are streams, so
    that two can change places. A row that no stream has is all zeros.
    """

    def __init__(
        self,
        loaded: Loaded,
        pairs: Mapping[str, str],
        shapes: Mapping[str, Shape],
        axes: Axes,
        slots: int,
    ) -> None:
        self._running = Binding(loaded, None)
        self._aside = Binding(loaded, None)  # for checkpoints, which need not wait for a run
        self._running.carry(pairs, in_place=True)
        self._aside.carry(pairs, in_place=True)
        self._row_count = slots + 1
        self._memory: dict[str, Handle] = {}
        for name, shape in shapes.items():
            port, size = axes.inputs[name], (self._row_count, *shape[1:])
            # Under one name, a report gives them one row.
            labels = port.layout, port.quantization, f"streams of {loaded.name}"
            self._memory[name] = roots.allocate(size, port.dtype, *labels, allocator="paged")
            loaded.account.charge(self._memory[name])
        self._point(self._aside, range(1))  # which checks the shapes

        self._run_lock = threading.Lock()  # it is taken first
        self._lock = threading.Lock()  # for the rest, and for every row that is not in a run
        self._rows: dict[Seat, int] = {}
        self._closed: deque[Seat] = deque()  # whose rows are still to be cleared
        self._in_run: Sequence[Seat] = ()  # while `_run_lock` is held
        self._window = range(0)  # the rows that `_running` is bound to

    def _point(self, io: Binding, rows: range) -> None:
        for name, memory in self._memory.items():
            io[name] = tensor_of_handle(memory.index(slice(rows.start, rows.stop)))

    def _edits(self, kind: int, to: int, source: int) -> Iterator[pages.Edit]:
        for memory in self._memory.values():
            if row_bytes := memory.nbytes // self._row_count:
                root = root_of(memory)
                yield kind, row_bytes, root, to * row_bytes, root, source * row_bytes

    def _locked(self, work: Callable[..., _T], *arguments: object) -> _T:
        try:
            return fast.call_holding(self._lock, work, *arguments)
        finally:
            self._tidy()

    def _tidy(self) -> None:
        """If another holds the lock, that one does this as it lets go."""
        if self._closed:
            fast.call_if_free(self._lock, self._clear_closed)

    def _clear_closed(self) -> None:
        for _ in range(len(self._closed)):
            seat = self._closed[0]
            if self._run_lock.locked() and seat in self._in_run:
                self._closed.rotate(-1)
                continue
            if (row := self._rows.get(seat)) is not None:
                pages.apply([*self._edits(pages.CLEAR, row, row)])
                del self._rows[seat]
            self._closed.popleft()

    def _free_rows(self) -> set[int]:
        return set(range(self._row_count)).difference(self._rows.values())

    def _seat(self, seat: Seat, fill: Callable[[int], None]) -> None:
        def take_a_row() -> bool:
            self._clear_closed()
            if free := self._free_rows():
                self._rows[seat] = min(free)
                fill(self._rows[seat])
            return bool(free)

        while not self._locked(take_a_row):  # the run in flight still has rows of closed streams
            fast.call_holding(self._run_lock, lambda: None)

    def open(self, seat: Seat, saved: SavedState | None) -> None:
        def fill(row: int) -> None:
            if saved is not None:
                self._point(self._aside, range(row, row + 1))
                self._aside.state.restore(saved)

        self._seat(seat, fill)

    def fork(self, seat: Seat, parent: Seat) -> None:
        def fill(row: int) -> None:
            require_idle(parent)
            pages.apply([*self._edits(pages.SHARE, row, self._rows[parent])])

        self._seat(seat, fill)

    def save(self, seat: Seat) -> SavedState:
        def copy_row() -> SavedState:
            require_idle(seat)
            self._point(self._aside, range(self._rows[seat], self._rows[seat] + 1))
            return self._aside.state.save()

        return self._locked(copy_row)

    def close(self, seat: Seat) -> None:
        self._closed.append(seat)
        self._tidy()

    def release(self) -> None:
        self._locked(self._memory.clear)

    def run(self, steps: list[Step], feed: Feeder, stop: Stop) -> Results:
        try:
            return fast.call_holding(self._run_lock, self._run, steps, feed, stop)
        finally:
            self._tidy()

    def _run(self, steps: list[Step], feed: Feeder, stop: Stop) -> Results:
        self._locked(self._arrange, steps)
        io, outputs = self._running, steps[0].outputs
        results = io.run(feed(steps), outputs, timeout=stop.timeout, cancel=stop.cancel)
        for name in outputs:  # or it would keep them after their streams have gone
            io.outputs[name].set_tensor(None)
        return results

    def _arrange(self, steps: list[Step]) -> None:
        """Bind the steps' rows, and put the steps in their order."""
        self._in_run = [step.seat for step in steps]
        self._clear_closed()
        for seat in self._in_run:
            require_open(seat)
        window = self._bring_together(self._in_run)
        steps.sort(key=lambda step: self._rows[step.seat])
        if window != self._window:
            self._window = range(0)
            self._point(self._running, window)
            self._window = window

    def _bring_together(self, seats: Sequence[Seat]) -> range:
        rows = [self._rows[seat] for seat in seats]
        if max(rows) - min(rows) < len(rows):
            return range(min(rows), max(rows) + 1)
        free, members = self._free_rows(), set(rows)
        # The moves that it takes to put one of these streams in each row.
        costs = (0 if row in members else 1 if row in free else 2 for row in range(self._row_count))
        totals, count = [0, *accumulate(costs)], len(seats)
        start = min(range(len(totals) - count), key=lambda row: totals[row + count] - totals[row])
        window = range(start, start + count)

        occupants = {row: seat for seat, row in self._rows.items()}
        outsiders = [seat for seat in seats if self._rows[seat] not in window]
        spares = [row for row in free if row not in window]
        # Free rows are filled first, since each that is filled leaves a spare outside.
        targets = sorted((row for row in window if row not in members), key=occupants.__contains__)
        for row, seat in zip(targets, outsiders, strict=True):
            if row in occupants:
                self._move(occupants[row], spares.pop())
            spares.append(self._rows[seat])
            self._move(seat, row)
        return window

    def _move(self, seat: Seat, row: int) -> None:
        """It cannot fail. No bytecode runs between its two halves, so no exception splits them."""
        move = pages.prepare([*self._edits(pages.MOVE, row, self._rows[seat])])
        note = partial(self._rows.__setitem__, seat, row)
        list(map(methodcaller("__call__"), (move, note)))
