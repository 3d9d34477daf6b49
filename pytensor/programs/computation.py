"""The one owner of a program that lives in a runtime."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from pytensor._core import fast, ffi, lib
from pytensor.errors import ArgumentError, StateError
from pytensor.memory.accounts import ModelAccount, ModelStats
from pytensor.programs import registry
from pytensor.programs.binding import Binding
from pytensor.programs.loaded import Loaded
from pytensor.programs.service import Service
from pytensor.programs.shape import ProgramShape, format_briefly, with_layouts
from pytensor.programs.snapshot import Snapshot
from pytensor.programs.sources import open_source
from pytensor.programs.stopping import CancelToken
from pytensor.tensors.tensor import Tensor

if TYPE_CHECKING:
    from pytensor.programs.streams.streams import Streams
    from pytensor.tensors.info import ShapeLike

_MOST_THREADS = 4096


class _Owned(NamedTuple):
    loaded: Loaded
    model: fast.Model
    layouts: dict[str, str]
    options: dict[str, Any]


class Computation:
    """A model that is loaded in a runtime. `Computation.load` makes one; `Computation()` is null.

    It is the model's only owner: it can be moved but not copied, and `reset()` or the end of a
    `with` block frees the model. Any number of threads may use it at once.

    >>> import numpy as np, onnx.parser, pytensor as pt
    >>> graph = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y)'
    >>> doubler = onnx.parser.parse_model(graph + "{ y = Add(x, x) }").SerializeToString()
    >>> with pt.Computation.load(doubler) as model:
    ...     print(model.program_shape)
    ...     print(model.run({"x": np.array([1, 2], "float32")})["y"].tolist())
    (x: f32[n]) -> (y: f32[n])
    [2.0, 4.0]
    """

    __slots__ = ("__weakref__", "_owned")

    def __init__(self) -> None:
        self._owned: _Owned | None = None

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] | bytes | Snapshot,
        service: str | None = None,
        *,
        layouts: Mapping[str, str] | None = None,
        threads: int | None = None,
        options: Mapping[str, Any] | None = None,
        name: str | None = None,
        memory_limit: int | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Load a model.

        Args:
            source: a file or folder, a file's bytes, or a Snapshot, which brings the layouts and
                options that it was loaded with.
            service: the runtime, such as "litert"; by default, the one for this kind of model.
            layouts: labels for the axes of inputs and outputs, such as `{"image": "NCHW"}`.
            threads: how many one run may use. By default, no more than the process may; in ONNX
                Runtime under a limit on memory, one.
            options: the service's own settings.
            name: what messages and the ledger call the model; by default, its file's name.
            memory_limit: the most bytes that its runs and their results may hold at once.
            cache: a folder that keeps the model in the form that the runtime computes from. Later
                loads map it, so processes share one copy of the weights.

        Raises:
            FileNotFoundError, FormatError: the model is missing, damaged or of an unknown kind.
            ArgumentError: the service has no such setting.
            ServiceError: the runtime is not installed, or cannot run this model.
        """
        layouts, options = dict(layouts or {}), dict(options or {})
        if isinstance(source, Snapshot):
            service = service or source.service
            if service == source.service:
                layouts, options = {**source.layouts, **layouts}, {**source.options, **options}
        model, clean_up = open_source(source)
        chosen = registry.for_model(model) if service is None else registry.named(service)
        _check_settings(chosen, threads, options)
        account = _new_account(chosen, model.name if name is None else name, memory_limit)
        folder = None if cache is None else Path(cache).absolute()
        model = replace(
            model, name=account.name, account=account, cache=folder if chosen.has_cache else None
        )
        program = chosen.load(model, None if threads is None else index(threads), options)
        if cache is not None and not chosen.has_cache:
            program.metadata["cache"] = f"not used: the service {chosen.name!r} cannot map weights"
        try:
            shape = with_layouts(program.shape, layouts)
        except BaseException:
            program.close()
            clean_up()
            raise
        loaded = Loaded(program, shape, account, chosen.name, clean_up)
        self = cls()
        self._owned = _Owned(loaded, loaded.model, layouts, options)
        return self

    def _require(self) -> _Owned:
        owned = self._owned
        if owned is None:
            raise StateError("this Computation is null: it was made empty, moved or reset")
        owned.loaded.require()
        return owned

    @property
    def is_null(self) -> bool:
        """Whether it has no model: it was made empty, moved or reset."""
        owned = self._owned
        return owned is None or owned.model.is_closed

    @property
    def name(self) -> str:
        """The model's name in messages and in the ledger."""
        return self._require().loaded.name

    @property
    def service(self) -> str:
        """The runtime that it is loaded in, such as "onnxruntime"."""
        return self._require().loaded.service

    @property
    def program_shape(self) -> ProgramShape:
        """The names, dtypes and shapes of its inputs and outputs."""
        return self._require().loaded.shape

    @property
    def metadata(self) -> dict[str, Any]:
        """What the model says of itself, and where it really runs. The keys vary by service."""
        return deepcopy(self._require().loaded.require().metadata)

    @property
    def is_stateful(self) -> bool:
        """Whether a run can change what a later run gives, as with variables or a fused LSTM."""
        return self._require().loaded.require().is_stateful

    def restart(self) -> None:
        """Put the state that the runtime keeps back as it was at loading.

        It waits for runs in flight. For state that a binding carries, use `Binding.restart`.
        """
        self._require().model.between_runs(lambda program: program.restart())

    def memory_stats(self) -> ModelStats:
        """Return how much memory this model holds.

        Returns:
            `bytes_in_use` and `peak_bytes_in_use` of its runs and their results, its `bytes_limit`,
            and `bytes_mapped`, the weights that it maps from its cache.

        Raises:
            StateError: the model has been reset.
        """
        fast.drain()
        lib.pt_paged_count(ffi.NULL)
        return self._require().loaded.account.stats()

    def bind(self, *, copy: bool | None = None) -> Binding:
        """Make a Binding, which keeps memory and state from one run to the next.

        Args:
            copy: with False, a run that would need a copy raises CopyRequiredError instead.
        """
        return Binding(self._require().loaded, None if copy is None else bool(copy))

    def streams(
        self,
        pairs: Mapping[str, str],
        shapes: Mapping[str, ShapeLike],
        *,
        slots: int,
        in_place: bool = False,
        axes: Mapping[str, int] | None = None,
        ragged: Iterable[str] = (),
    ) -> Streams:
        """Make Streams: many callers, each with a state of its own, that share runs.

        It gives a RuntimeWarning if this model's streams have to run one at a time.

        Args:
            pairs, in_place: as for `Binding.carry`. With no pairs, it only batches.
            shapes: each carried input's shape for one stream, with 1 on its batch axis; in place,
                at full capacity.
            slots: the most streams that are open at once.
            axes: the batch axis of each port where that is not 0. A carried output has its input's.
            ragged: inputs whose last axis may differ between streams, and may be padded with zeros
                at its end.

        Raises:
            ArgumentError: the model has state inside its runtime, or its ports show that the batch
                is on another axis.
            UnknownNameError, ShapeError, DTypeError: the state does not fit the model.
        """
        from pytensor.programs.streams.streams import Streams  # most programs need none of it

        loaded = self._require().loaded
        return Streams(
            loaded, pairs, shapes, slots=slots, in_place=in_place, axes=axes or {}, ragged=ragged
        )

    def run(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Tensor]:
        """Run the model once.

        Args:
            inputs: arrays or tensors by name, which are not copied if the runtime can read them
                where they are. A scalar input also takes a Python number, and text takes a list.
            outputs: the names of those wanted; by default, all that can be used.
            ops: the names of operations to run for their effect, such as a training step.
            timeout: the seconds after which the run is stopped. Waiting for a turn counts.
            cancel: a token that stops the run, even if it is cancelled before the run starts.

        Returns:
            A Tensor for each output, by name; for text, a NumPy array. Later runs leave them alone.

        Raises:
            UnknownNameError, DTypeError, ShapeError: an input does not fit the model.
            DeadlineError, CancelledError: the run was stopped.
            OutOfMemoryError: the run is too large for a limit.
            ServiceError: the runtime failed.
        """
        model = (self._owned or self._require()).model
        return model.run(None, None, inputs, outputs, ops, timeout, cancel)

    async def run_async(
        self,
        inputs: Mapping[str, object],
        outputs: Iterable[str] | None = None,
        *,
        ops: Iterable[str] = (),
        timeout: float | None = None,
    ) -> dict[str, Tensor]:
        """Run the model as `run` does, without blocking the event loop.

        As many awaited runs go on at once as there are cores, and the rest wait in order.
        Cancelling the task stops the run, or drops it if it has not started.

        Args:
            inputs, outputs, ops: as for `run`. The inputs are read when the run starts, so leave
                their memory alone until this returns.
            timeout: the seconds from now after which the run is stopped, even if it is waiting.

        Returns:
            What `run` returns.

        Raises:
            Error: whatever `run` raises.
        """
        from pytensor.programs.awaiting import complete  # asyncio is slow to import

        model = self._require().model
        call = model.begin(None, None, inputs, outputs, ops, timeout, None)
        return await complete(model, call)

    def snapshot(self) -> Snapshot:
        """Take a copy of the whole model with its current weights, to save, send or load again.

        Raises:
            StateError: its files have changed since it was loaded, or runs have changed state
                that the runtime cannot give back.
        """
        loaded, model, layouts, options = self._require()
        made: Snapshot = model.beside_runs(lambda program: program.snapshot())
        options = {**options, **made.options}  # a service may correct some for the snapshot
        return replace(
            made, service=loaded.service, name=loaded.name, layouts=layouts, options=options
        )

    def move(self) -> Self:
        """Hand the model to a new Computation. This one becomes null, and its bindings go on."""
        moved = type(self)()
        moved._owned, self._owned = self._owned, None
        return moved

    def reset(self) -> None:
        """Free the model, once runs in flight have ended. Results stay valid; bindings do not."""
        if owned := self._owned:
            try:
                owned.model.close()
            finally:
                if owned.model.is_closed:
                    self._owned = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Computation cannot be copied or pickled: use move() or snapshot()")

    def __repr__(self) -> str:
        owned = self._owned
        if owned is None:
            return "<Computation: null>"
        loaded = owned.loaded
        return f"<Computation {loaded.name!r} in {loaded.service}: {format_briefly(loaded.shape)}>"


def _check_settings(service: Service, threads: int | None, options: Mapping[str, Any]) -> None:
    for key in options:
        if key not in service.options:
            known = ", ".join(map(repr, service.options)) or "none"
            raise ArgumentError(
                f"the service {service.name!r} has no option {key!r}; it has {known}"
            )
    if threads is not None and not service.has_threads:
        raise ArgumentError(
            f"the service {service.name!r} has no setting for threads: leave it out"
        )
    if threads is not None and not 1 <= index(threads) <= _MOST_THREADS:
        raise ArgumentError(f"'threads' must be from 1 to {_MOST_THREADS}, got {threads}")


def _new_account(service: Service, name: str, memory_limit: int | None) -> ModelAccount:
    if memory_limit is not None and not service.has_memory_limit:
        raise ArgumentError(
            f"the service {service.name!r} has no memory_limit, since its runtime allocates its "
            "own working memory: leave it out"
        )
    return ModelAccount(name, memory_limit)
