"""The carried inputs of a binding, taken together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np

from pytensor._core import Handle, fast, lib
from pytensor.errors import (
    ArgumentError,
    BoundsError,
    CapacityError,
    DTypeError,
    ReadOnlyError,
    ShapeError,
    StateError,
)
from pytensor.programs import in_place
from pytensor.programs.graph_tensor import GraphTensor
from pytensor.programs.in_place import Write, entry_of
from pytensor.programs.ports import Ports
from pytensor.programs.shape import abridged, unknown_name
from pytensor.tensors import copying, roots, views
from pytensor.tensors.info import TensorInfo, format_type
from pytensor.tensors.matching import contract_of
from pytensor.tensors.quantization import quantization_of
from pytensor.tensors.tensor import Tensor, handle_of, tensor_of_handle

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class SavedState(Mapping[str, Tensor]):
    """A checkpoint from `State.save`: a read-only tensor for each carried input, by name.

    It keeps their memory alive until it is dropped, even after the model has been reset.
    """

    __slots__ = ("_memory",)

    def __init__(self, memory: Mapping[str, Handle | None]) -> None:
        # Read-only, so that no binding that it is restored to can write it.
        self._memory = {name: x and views.read_only(x).clone() for name, x in memory.items()}

    def __getitem__(self, name: str) -> Tensor:
        if (memory := self._memory.get(name)) is None:
            raise unknown_name("saved input", name, self)
        return tensor_of_handle(memory.clone())

    def __iter__(self) -> Iterator[str]:
        return (name for name, memory in self._memory.items() if memory is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def nbytes(self) -> int:
        """The size of its tensors, added up."""
        return sum(memory.nbytes for memory in self._memory.values() if memory)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (
            {name: x and tensor_of_handle(x.clone()) for name, x in self._memory.items()},
        )

    def __repr__(self) -> str:
        return f"<SavedState of {len(self)} tensors, {self.nbytes} bytes>"


def _unpickle(tensors: Mapping[str, Tensor | None]) -> SavedState:
    return SavedState({name: None if x is None else handle_of(x) for name, x in tensors.items()})


class State(Mapping[str, Tensor]):
    """The inputs that a binding carries from run to run, as `binding.state` gives them.

    `state[name]` is a read-only view of one. Each method changes all of them or none, and raises
    StateError while the binding is running. None changes what `restart()` goes back to. Unless the
    state is carried in place, none changes a result or a checkpoint that was handed out either.
    """

    __slots__ = ("_ports",)

    def __init__(self, ports: Ports) -> None:
        self._ports = ports

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise unknown_name("carried input", name, self)
        return tensor_of_handle(
            views.read_only(_memory_of(self._ports.find(name, lib.PT_SIDE_INPUT))).clone()
        )

    def __contains__(self, name: object) -> bool:
        self._ports.loaded.require()
        return name in self._ports.carried_names()

    def __iter__(self) -> Iterator[str]:
        self._ports.loaded.require()
        return iter(self._ports.carried_names())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def nbytes(self) -> int:
        """The size of the carried tensors, added up. In place, that is their whole capacity."""
        held = (self._ports.find(name, lib.PT_SIDE_INPUT)._memory_for_run() for name in self)
        return sum(memory.nbytes for memory in held if memory)

    def save(self) -> SavedState:
        """Take a checkpoint. It copies only memory that you bound, and in place its pages in use.

        Returns:
            What `restore` takes, on this binding or any other that carries the same inputs.
        """
        saved: SavedState = self._between_runs(_save)
        return saved

    def restore(self, saved: SavedState) -> None:
        """Go back to a checkpoint, which can be restored again later.

        Args:
            saved: what `save` returned. In place, it may be shorter than the capacity.

        Raises:
            ArgumentError: it was saved from other inputs than are carried here.
            ShapeError, DTypeError: one of its tensors does not fit.
        """
        if not isinstance(saved, SavedState):
            raise TypeError(f"expected what state.save() returns, got {type(saved).__name__}")
        self._between_runs(_restore, saved._memory)

    def select(self, indices: ArrayLike, axis: int = 0) -> None:
        """Keep these entries of each tensor, in this order: for beams, forks and streams that end.

        Args:
            indices: integers, which may repeat or be negative; or a mask of booleans.
            axis: the one that they count along, which is usually the batch.

        Raises:
            BoundsError: an index is outside a tensor.
            ShapeError: the model does not take that many entries, or the state is carried in place
                and their number would change.
        """
        self._between_runs(_select, indices, index(axis))

    def truncate(self, length: int, axis: int) -> None:
        """Rewind: keep the first `length` entries of each tensor along `axis`.

        Raises:
            BoundsError: a tensor has fewer entries.
            ShapeError: the model does not take that length.
            ArgumentError: the state is carried in place, where a shorter mask rewinds.
        """
        self._between_runs(_truncate, index(length), index(axis))

    def clear(self, indices: ArrayLike, axis: int = 0) -> None:
        """Set these entries of each tensor to zero, such as the slot of a new stream.

        Args:
            indices: integers, or a mask of booleans.
            axis: the one that they count along.

        Raises:
            BoundsError: an index is outside a tensor.
        """
        self._between_runs(_clear, indices, index(axis))

    def _between_runs(self, change: Callable[..., Any], *arguments: object) -> Any:
        ports = self._ports
        return ports.slots.between_runs(lambda: change(ports, *arguments))

    def __repr__(self) -> str:
        names = self._ports.carried_names()
        return f"<State of {abridged(map(repr, names)) or 'nothing'}>"


def restart(ports: Ports) -> None:
    if ports.slots.is_in_place:
        ports.slots.between_runs(lambda: _zero(ports))
    else:
        ports.slots.restart()


def _zero(ports: Ports) -> None:
    held = (port._memory_for_run() and _writable_memory_of(port) for port in ports.carried_inputs())
    in_place.write([Write(memory) for memory in held if memory])


def _save(ports: Ports) -> SavedState:
    held = {}
    for port in ports.carried_inputs():
        memory = port._memory_for_run()
        if memory and ports.slots.is_in_place:
            memory = in_place.copy_of(memory, port.name)
        elif memory and not _is_frozen(port):
            memory = copying.converted(memory)
        held[port.name] = memory
    return SavedState(held)


def _is_frozen(port: GraphTensor) -> bool:
    """Whether nobody can write what it holds, as with a result. Whoever bound memory still can."""
    return port._cell.read()[0] == fast.RESULT


def _restore(ports: Ports, saved: Mapping[str, Handle | None]) -> None:
    carried = ports.carried_inputs()
    if saved.keys() != {port.name for port in carried}:
        theirs, ours = (abridged(map(repr, names)) for names in (saved, State(ports)))
        raise ArgumentError(
            f"the checkpoint holds {theirs or 'nothing'}, but this binding carries "
            f"{ours or 'nothing'}"
        )
    if ports.slots.is_in_place:
        in_place.write(
            [write for port in carried for write in _writes_to_restore(port, saved[port.name])]
        )
    else:
        _point(carried, [saved[port.name] for port in carried])


def _writes_to_restore(port: GraphTensor, saved: Handle | None) -> list[Write]:
    """The writes that put a checkpoint at the start of the port's own memory."""
    memory = _writable_memory_of(port)
    if saved is None:
        return [Write(memory)]
    if saved.dtype != memory.dtype:
        port._check(saved)
    sizes = list(zip(saved.shape, memory.shape, strict=False))
    differing = [axis for axis, (theirs, ours) in enumerate(sizes) if theirs != ours]
    problem = (
        f"{port._label} is carried in place in {format_type(memory.dtype, memory.shape)}, and the "
        f"checkpoint has {format_type(saved.dtype, saved.shape)}"
    )
    if saved.ndim != memory.ndim or len(differing) > 1 or 0 in differing:
        raise ShapeError(f"{problem}: only their length may differ")
    if any(theirs > ours for theirs, ours in sizes):
        raise CapacityError(f"{problem}, which is longer")
    start = memory.window(saved.shape, (0,) * saved.ndim)
    return [*([Write(memory)] if differing else []), Write(start, saved)]


def _select(ports: Ports, indices: ArrayLike, axis: int) -> None:
    carried = _require_carried(ports)
    if not ports.slots.is_in_place:
        _point(carried, [_copy_of_entries(port, indices, axis) for port in carried])
        return
    writes: list[Write] = []
    spares: dict[object, Handle] = {}
    for port in carried:
        memory = _writable_memory_of(port)
        at, chosen = _entries(port, memory, indices, axis, reorders=True)
        if len(chosen) != memory.shape[at]:
            raise ShapeError(
                f"{port._label} is carried in place, so its axis {at} has to keep "
                f"{memory.shape[at]} entries, not {len(chosen)}"
            )
        writes += in_place.writes_to_reorder(memory, at, chosen.tolist(), spares)
    in_place.write(writes)


def _copy_of_entries(port: GraphTensor, indices: ArrayLike, axis: int) -> Handle:
    memory = _memory_of(port)
    at, chosen = _entries(port, memory, indices, axis, reorders=True)
    shape = (*memory.shape[:at], len(chosen), *memory.shape[at + 1 :])
    labels = memory.layout, quantization_of(memory)
    port._contract.check_shape(contract_of(TensorInfo(shape, memory.dtype, layout=memory.layout)))
    made = roots.allocate(shape, memory.dtype, *labels, port.name, device=memory.device)
    if memory.on_host and memory.size:
        np.take(memory.numpy(), chosen, at, made.numpy(), "clip")  # "raise" would buffer it all
    elif memory.size:
        pairs = enumerate(chosen.tolist())
        in_place.write_every_element(
            [Write(entry_of(made, at, to), entry_of(memory, at, source)) for to, source in pairs]
        )
    return made


def _truncate(ports: Ports, length: int, axis: int) -> None:
    carried, shorter = _require_carried(ports), []
    if ports.slots.is_in_place:
        raise ArgumentError(
            "state that is carried in place keeps its capacity: to rewind, give the next run a "
            "shorter mask or length"
        )
    for port in carried:
        memory = _memory_of(port)
        at = _axis_of(port, memory, axis)
        if not 0 <= length <= memory.shape[at]:
            raise BoundsError(
                f"cannot keep {length} entries of {port._label}: axis {at} has {memory.shape[at]}"
            )
        start = memory.index((*[slice(None)] * at, slice(length)))
        shorter.append(
            start if start.is_contiguous and _is_frozen(port) else copying.converted(start)
        )
    _point(carried, shorter)


def _clear(ports: Ports, indices: ArrayLike, axis: int) -> None:
    carried, is_in_place = _require_carried(ports), ports.slots.is_in_place
    cleared, writes = [], []
    for port in carried:
        memory = _writable_memory_of(port) if is_in_place else copying.converted(_memory_of(port))
        at, chosen = _entries(port, memory, indices, axis)
        cleared.append(memory)
        writes += [Write(entry_of(memory, at, entry)) for entry in set(chosen.tolist())]
    if is_in_place:
        in_place.write(writes)
    else:
        in_place.write_every_element(writes)
        _point(carried, cleared)


def _require_carried(ports: Ports) -> list[GraphTensor]:
    if not ports.slots.carried:
        raise StateError("this binding has no state: call carry first")
    return ports.carried_inputs()


def _memory_of(port: GraphTensor) -> Handle:
    if (memory := port._memory_for_run()) is None:
        raise port._null_error()
    return memory


def _writable_memory_of(port: GraphTensor) -> Handle:
    if (memory := _memory_of(port)).readonly:
        raise ReadOnlyError(f"{port._label} is updated in place, but is read-only")
    return memory


def _axis_of(port: GraphTensor, memory: Handle, axis: int) -> int:
    if not -memory.ndim <= axis < memory.ndim:
        raise ShapeError(
            f"{port._label} is {format_type(memory.dtype, memory.shape)}, with no axis {axis}"
        )
    return axis % memory.ndim


def _entries(
    port: GraphTensor, memory: Handle, indices: ArrayLike, axis: int, *, reorders: bool = False
) -> tuple[int, NDArray[np.intp]]:
    """The axis and the indices, both checked and counted from the front."""
    at, given = _axis_of(port, memory, axis), np.atleast_1d(indices)
    size, quantization = memory.shape[at], quantization_of(memory)
    if reorders and quantization and quantization.axis == at:
        raise DTypeError(f"{port._label} has a scale for each entry of axis {at}, so none can move")
    if given.ndim > 1:
        raise ShapeError(f"'indices' must have one axis, got the shape {given.shape}")
    if given.dtype == bool:
        if len(given) != size:
            raise BoundsError(f"the mask has {len(given)} entries, but {port._label} has {size}")
        return at, np.flatnonzero(given)
    if given.size and given.dtype.kind not in "iu":
        raise DTypeError(f"'indices' must be integers or booleans, got {given.dtype}")
    for entry in (int(given.min()), int(given.max())) if given.size else ():
        if not -size <= entry < size:
            raise BoundsError(f"index {entry} is outside {port._label}, whose axis {at} has {size}")
    return at, given.astype(np.intp) % max(size, 1)


def _point(carried: list[GraphTensor], memory: Sequence[Handle | None]) -> None:
    """Nobody else may be able to write that memory."""
    changes: list[tuple[fast.Cell, int, Handle | None]] = []
    for port, each in zip(carried, memory, strict=True):
        if each is None:
            changes.append((port._cell, fast.NOTHING, None))
        else:
            port._check(each)
            changes.append(
                (port._cell, fast.RESULT, views.read_only(port._contract.labelled(each)))
            )
    fast.advance_cells(changes)
