"""The public classes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import repeat
from operator import index
from typing import TYPE_CHECKING, Any, NoReturn, Self

from pytensor._core import Handle, fast
from pytensor.errors import ArgumentError, CapacityError, Error, ShapeError
from pytensor.programs.batching import Hazards, read_hazards
from pytensor.programs.binding import Binding
from pytensor.programs.loaded import Loaded
from pytensor.programs.shape import abridged
from pytensor.programs.state import SavedState
from pytensor.programs.stopping import CancelToken
from pytensor.programs.streams.axes import Axes
from pytensor.programs.streams.engine import Engine
from pytensor.programs.streams.slots import StateInPlace
from pytensor.programs.streams.steps import UNSTOPPED, Seat, Stop
from pytensor.programs.streams.stores import ReplacedState, Store
from pytensor.programs.streams.turns import Turns
from pytensor.tensors.info import Shape, ShapeLike
from pytensor.tensors.tensor import Tensor

if TYPE_CHECKING:
    from pytensor.programs.streams.loops import Loops


class Streams:
    """Callers that each have a state of their own, and share runs. `Computation.streams` makes it.

    A stream's results are those of a binding that carries its state alone. Any number of threads
    and event loops may use it at once.

    >>> import numpy as np, onnx.parser, pytensor as pt
    >>> adder = onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 21]>
    ...     g (float[n] x, float[n] sum) => (float[n] y, float[n] next)
    ...     { y = Add(x, sum)  next = Identity(y) }''').SerializeToString()
    >>> sums = pt.Computation.load(adder).streams({"next": "sum"}, {"sum": (1,)}, slots=8)
    >>> a, b, one = sums.open(), sums.open(), {"x": np.ones(1, "float32")}
    >>> a.run(one)["y"].item()
    1.0
    >>> [results["y"].item() for results in sums.run({a: one, b: one}).values()]
    [2.0, 1.0]
    """

    def __init__(
        self,
        loaded: Loaded,
        pairs: Mapping[str, str],
        shapes: Mapping[str, ShapeLike],
        *,
        slots: int,
        in_place: bool,
        axes: Mapping[str, int],
        ragged: Iterable[str],
    ) -> None:
        if loaded.require().is_stateful:
            raise ArgumentError(
                f"{loaded.name!r} keeps state inside its runtime, which all streams would share: "
                "load it once for each, or export it with its state in ports"
            )
        if index(slots) < 1:
            raise ArgumentError(f"'slots' must be 1 or more, got {slots}")
        pairs = dict(pairs.items())
        in_place = bool(in_place and pairs)
        Binding(loaded, None).carry(pairs, in_place=in_place)  # which checks them
        found = Axes(loaded.shape, pairs, axes, ragged)
        sizes = _checked_shapes(shapes, pairs, found, in_place=in_place)
        self._store: Store
        if in_place:
            self._store = StateInPlace(loaded, pairs, sizes, found, index(slots))
        else:
            self._store = ReplacedState(loaded, pairs, sizes, found)

        self._loaded, self._slots = loaded, index(slots)
        hazards = _hazards_of(loaded)
        self._engine = Engine(loaded.name, found, pairs, self._store, hazards, in_place=in_place)
        self._turns = Turns(self._engine, can_cancel=not loaded.model.no_cancel)
        self._lock = threading.Lock()  # for adding a seat
        self._seats: set[Seat] = set()
        self._memory = _Memory(self._store, self._seats)
        loaded.add_dependent(self._memory)
        self._engine.warn_if_apart(stack_level=3)

    @property
    def slots(self) -> int:
        """The most streams that may be open at once."""
        return self._slots

    @property
    def open_count(self) -> int:
        """How many are open now."""
        return len(self._seats)

    def open(self, saved: SavedState | None = None) -> Stream:
        """Start a stream, whose state is zeros.

        Args:
            saved: a checkpoint of a stream or a binding to start from instead.

        Raises:
            CapacityError: every slot is taken.
            ArgumentError, ShapeError, DTypeError: the checkpoint does not fit.
        """
        return self._open(self._store.open, saved)

    def _open(self, fill: Callable[[Seat, Any], None], source: object) -> Stream:
        self._loaded.require()
        stream = Stream(self)
        try:
            fast.call_holding(self._lock, self._admit, stream._seat)
            fill(stream._seat, source)
        except BaseException:
            stream.close()
            raise
        return stream

    def _admit(self, seat: Seat) -> None:
        if len(self._seats) >= self._slots:
            raise CapacityError(f"all {self._slots} slots are taken: close a stream, or give more")
        self._seats.add(seat)

    def run(
        self,
        steps: Mapping[Stream, Mapping[str, object]],
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[Stream, dict[str, Tensor]]:
        """Make one step of each of these streams. If it raises, none of them has advanced.

        Args:
            steps: each stream's inputs, with one entry on the batch axis.
            outputs: the names of those wanted; by default, all that are not carried.
            timeout: the seconds after which the call gives up. Waiting for a turn counts.

        Returns:
            Each stream's results by name. They are views of the shared run's.

        Raises:
            StateError: a stream is closed, or in the middle of another step.
            UnknownNameError, DTypeError, ShapeError, DeadlineError, ServiceError: as for any run.
        """
        if not isinstance(steps, Mapping):
            raise TypeError(f"expected a dict of each Stream's inputs, got {type(steps).__name__}")
        for stream in steps:
            if not isinstance(stream, Stream):
                raise TypeError(f"expected a dict of each Stream's inputs, got the key {stream!r}")
            if stream._streams is not self:
                raise ArgumentError("a stream can only be stepped by the Streams that opened it")
        seats = [stream._seat for stream in steps]
        results = self._step(seats, steps.values(), outputs, self._stop_for(timeout, None))
        return dict(zip(steps, results, strict=True))

    def _stop_for(self, timeout: float | None, cancel: CancelToken | None) -> Stop:
        """It refuses what a run would."""
        model = self._loaded.model
        if timeout is None and cancel is None:
            model.require()
            return UNSTOPPED
        return Stop(model.begin(None, None, None, (), (), timeout, cancel), cancel)

    def _step(
        self,
        seats: Sequence[Seat],
        inputs: Iterable[Mapping[str, object]],
        outputs: Iterable[str] | None,
        stop: Stop,
    ) -> list[dict[str, Tensor]]:
        call, wanted = threading.Lock(), self._engine.choose_outputs(outputs)

        def step_all() -> list[dict[str, Tensor]]:
            steps = [*map(self._engine.begin, seats, repeat(call), inputs, repeat(wanted))]
            self._turns.run(steps, stop)
            for step in steps:
                if step.error or not step.seat.is_open:
                    step.raise_error()
            results = [step.results for step in steps]
            # No bytecode runs between the first and the last, so no exception splits them.
            list(map(setattr, seats, repeat("state"), [step.state for step in steps]))
            return results

        try:
            return fast.call_holding(call, step_all)
        except BaseException:
            self._turns.stop_if_unwanted()
            raise

    @cached_property
    def _loops(self) -> Loops:
        from pytensor.programs.streams.loops import Loops  # asyncio is slow to import

        return Loops(self._turns)

    def __reduce__(self) -> NoReturn:
        raise TypeError("Streams cannot be copied or pickled: call streams() again")

    def __repr__(self) -> str:
        return f"<Streams of {self._loaded.name!r}: {self.open_count} of {self._slots} open>"


class Stream:
    """One caller's state. `Streams.open` makes it, and `close`, `with` or dropping it ends it.

    It makes one step at a time. While a step is in flight, another, a `fork` or a `save` raises
    StateError, as they all do once it is closed.
    """

    __slots__ = ("__weakref__", "_seat", "_streams")

    def __init__(self, streams: Streams) -> None:
        self._streams, self._seat = streams, Seat()

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Tensor]:
        """Make one step, in a run with whichever others are waiting. If it raises, it made none.

        Args:
            inputs: arrays or tensors by name, with one entry on the batch axis.
            outputs: the names of those wanted; by default, all that are not carried.
            timeout: the seconds after which the call gives up. Waiting for a turn counts.
            cancel: a token that makes it give up.

        Returns:
            A Tensor for each output, by name; for text, a NumPy array.

        Raises:
            UnknownNameError, DTypeError, ShapeError, ServiceError: as for a run of its own.
            DeadlineError, CancelledError: this step was stopped. The others go on.
        """
        streams = self._streams
        return streams._step([self._seat], [inputs], outputs, streams._stop_for(timeout, cancel))[0]

    async def run_async(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[str, Tensor]:
        """Make one step without blocking the event loop. Cancelling the task stops it.

        Its arguments, results and errors are those of `run`. Leave the inputs alone until it ends.
        """
        streams, seat, call = self._streams, self._seat, threading.Lock()
        stop, engine = streams._stop_for(timeout, None), streams._engine
        try:
            with call:
                step = engine.begin(seat, call, inputs, engine.choose_outputs(outputs))
                await streams._loops.submit(step, stop)
                if step.error or not seat.is_open:
                    step.raise_error()
                seat.state = step.state
                return step.results
        except BaseException:
            streams._turns.stop_if_unwanted()
            raise

    def fork(self) -> Stream:
        """Start another stream with this one's state. In place, they share its pages until written.

        Raises:
            CapacityError: every slot is taken.
        """
        return self._streams._open(self._streams._store.fork, self._seat)

    def save(self) -> SavedState:
        """Take a checkpoint. It copies nothing, or in place only the pages in use.

        Returns:
            What `Streams.open` takes, and `state.restore` of a binding with the same state.
        """
        self._streams._loaded.require()
        return self._streams._store.save(self._seat)

    @property
    def is_closed(self) -> bool:
        """Whether it has been closed, or its model reset."""
        return not self._seat.is_open

    def close(self) -> None:
        """Free its slot and its memory. A step in flight fails. Closing again does nothing."""
        self._streams._memory.close(self._seat)

    def __del__(self) -> None:
        if hasattr(self, "_seat") and self._seat in self._streams._seats:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Stream cannot be copied or pickled: use fork() or save()")

    def __repr__(self) -> str:
        return f"<Stream of {self._streams._loaded.name!r}{': closed' * self.is_closed}>"


class _Memory:
    """What has to go when a stream is closed, or when the model is reset."""

    def __init__(self, store: Store, seats: set[Seat]) -> None:
        self._store, self._seats = store, seats

    def close(self, seat: Seat) -> None:
        seat.is_open = False
        if seat in self._seats:
            self._store.close(seat)
            self._seats.discard(seat)

    def let_go(self) -> None:
        self._store.release()
        for seat in self._seats.copy():
            self.close(seat)

    def held_memory(self) -> Iterator[tuple[str, Handle]]:
        yield from ()


def _hazards_of(loaded: Loaded) -> Hazards:
    outline = partial(loaded.model.beside_runs, lambda program: program.outline())
    try:
        return read_hazards(loaded.service, outline)
    except (Error, OSError) as error:
        return Hazards(f"its graph cannot be read to see whether rows affect each other: {error}")


def _checked_shapes(
    shapes: Mapping[str, ShapeLike], pairs: Mapping[str, str], axes: Axes, *, in_place: bool
) -> dict[str, Shape]:
    if shapes.keys() != set(pairs.values()):
        given, carried = (abridged(map(repr, x)) or "nothing" for x in (shapes, pairs.values()))
        raise ArgumentError(
            f"'shapes' names {given}, but the inputs that are carried are {carried}"
        )
    sizes = {name: fast.integers(shapes[name], "shape") for name in pairs.values()}
    for name, shape in sizes.items():
        axis = axes.of_inputs[name] or 0
        if in_place and axis:
            raise ArgumentError(f"input {name!r} is updated in place, so its batch must be axis 0")
        if shape and shape[axis:][:1] != (1,):
            raise ShapeError(
                f"the shape {list(shape)} of input {name!r} must be that of one stream, with 1 on "
                f"its batch axis, {axis}. If the batch is on another, say so in axes="
            )
    return sizes
