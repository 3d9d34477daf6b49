"""One input or output of a binding: the GraphTensor that users see, and the Port that runs see."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from operator import itemgetter, setitem
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeAlias

import numpy as np

from pytensor._core import Handle
from pytensor._core.dtypes import DType
from pytensor.errors import DTypeError, ReadOnlyError, StateError
from pytensor.programs import values
from pytensor.programs.shape import OpaqueInfo, TextInfo
from pytensor.tensors import matching, views
from pytensor.tensors.info import Shape, TensorInfo
from pytensor.tensors.iotensor import GIVEN, IOTensor, Kind, Pointee, upstream_of
from pytensor.tensors.quantization import Quantization

if TYPE_CHECKING:
    from numpy.typing import NDArray

# [what a port points at, what an input restarts from]. A run reads and writes these lists from C.
# Each item is None, a Handle (an input's plain tensor, or an output's result), an array of text,
# or else a Pointee.
Cell: TypeAlias = list[Any]
NOW, INITIAL = 0, 1


def set_cells(cells: Sequence[Cell], items: Sequence[int], contents: Sequence[object]) -> None:
    """Set an item of each cell, with no bytecode in between for an exception to arrive at."""
    previous = list(map(tuple, cells))  # letting go of memory can run Python code
    list(map(setitem, cells, items, contents))
    del previous


def read_cells(cells: Sequence[Cell], item: int) -> list[Any]:
    return list(map(itemgetter(item), cells))


class Owner(Protocol):
    """What a port needs of its binding."""

    def is_carried(self, output: str) -> bool: ...
    def forget_runs(self, *, outputs_too: bool) -> None: ...


class GraphTensor(IOTensor):
    """An input or output of a model, as `binding[name]` gives it.

    It is an IOTensor that always enforces the model's fixed dimensions. An output with no memory
    given shows the result of the last run.
    """

    __slots__ = ("_cell", "_enforced", "_is_input", "_owner", "_shape_hint")

    def __init__(self, info: TensorInfo, is_input: bool, cache: Callable[[], Owner | None]) -> None:
        """Only a Binding makes one. `cache` is a weak reference to what keeps its last run."""
        self._cell: Cell = [None, None]
        self._is_input, self._owner = is_input, cache
        self._enforced, self._shape_hint = info, ""
        super().__init__(info)
        self._label = f"{'input' if is_input else 'output'} {info.name!r}"

    @property
    def name(self) -> str:
        """The port's name in the model."""
        return str(self._info.name)

    @property
    def _link(self) -> Pointee | None:
        return self._link_of(self._cell[NOW])

    @_link.setter
    def _link(self, link: Pointee | None) -> None:
        content = self._content_of(link)
        self._cell[:] = content, content if self._is_input else None

    def _link_of(self, content: Any) -> Pointee | None:
        if type(content) is Handle:
            return Pointee(content, Kind.TENSOR if self._is_input else Kind.RESULT, content.nbytes)
        return content if isinstance(content, Pointee) else None

    def _content_of(self, link: Pointee | None) -> object:
        plain = Kind.TENSOR if self._is_input else Kind.RESULT
        if link and link.kind is plain and link.new_shape is None and type(link.source) is Handle:
            return link.source
        return link

    def _accept(self, given: object) -> Pointee:
        if self._is_input and type(given) in values.NUMBERS:
            given = values.scalar_for(self._label, self._info, given)
        return super()._accept(given)

    def _check(
        self, shape: matching.Dimensions | None, layout: str | None, given: Quantization | None
    ) -> None:
        matching.check_quantization(self._label, self._info, given, layout)
        matching.check_shape(self._label, self._enforced, shape, layout, self._shape_hint)

    def _check_new_shape(self, shape: Shape, layout: str | None) -> None:
        matching.check_shape(self._label, self._enforced, shape, layout, self._shape_hint)

    def _point(self, link: Pointee | None) -> None:
        owner, now = self._owner(), self._cell[NOW]
        if not self._is_input and link is not None and link.kind in GIVEN:
            if owner and owner.is_carried(self.name):
                raise StateError(f"{self._label} is carried, so it cannot have memory given")
            if isinstance(link.source, Handle):
                self._require_writable(link.source)
        if not owner or (link is None and not self._is_input and type(now) is Handle):
            super()._point(link)  # only a result is let go, so the last run can be repeated
            return
        owner.forget_runs(outputs_too=not self._is_input)
        super()._point(link)
        # Another thread may have begun one meanwhile.
        owner.forget_runs(outputs_too=not self._is_input)

    def _require_writable(self, memory: Handle) -> None:
        if memory.readonly:
            raise ReadOnlyError(
                f"{self._label} is written by every run, but its memory is read-only"
            )

    def _null_error(self) -> Exception:
        if self._is_input:
            return StateError(f"{self._label} has no memory: bind {self._info} to it")
        return StateError(f"{self._label} has no result yet: run the binding first")


class _OpaqueTensor(GraphTensor):
    """A port that can be listed, and nothing else."""

    __slots__ = ()

    def _null_error(self) -> Exception:
        return values.unusable(self._label, self._info)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise self._null_error()

    _accept = _change_shape = _check = _known_info = set_user_tensor = _refuse

    @property
    def info(self) -> TensorInfo:
        return self._info


class _TextTensor(_OpaqueTensor):
    """A port that holds strings. They are kept in a NumPy array, which each run reads afresh."""

    __slots__ = ()

    def set_tensor(self, tensor: object) -> None:
        if tensor is None:
            self._point(None)
        elif self._is_input:
            array = values.text_for(self._label, self._info, tensor)
            self._point(None)
            self._cell[NOW] = tensor if isinstance(tensor, np.ndarray) else array
        else:
            raise self._null_error()

    def _null_error(self) -> Exception:
        return DTypeError(
            f"{self._label} holds text, which has no memory to share: "
            f"{'give it a list or an array of strings' if self._is_input else 'read its numpy()'}"
        )

    def numpy(self) -> NDArray[Any]:
        array: NDArray[Any] | None = self._cell[NOW]
        if array is None:
            raise GraphTensor._null_error(self)
        return array

    @property
    def is_null(self) -> bool:
        return self._cell[NOW] is None

    @property
    def shape(self) -> Shape:
        return self.numpy().shape

    @property
    def ndim(self) -> int:
        return self.numpy().ndim

    @property
    def size(self) -> int:
        return self.numpy().size

    @property
    def dtype(self) -> DType:
        return self._info.dtype

    def __len__(self) -> int:
        return len(self.numpy())

    def __repr__(self) -> str:
        array = self._cell[NOW]
        return f"<GraphTensor {self._info}>" + ("" if array is None else f" {array}")


_KINDS: dict[type, type[GraphTensor]] = {TextInfo: _TextTensor, OpaqueInfo: _OpaqueTensor}


class Port:
    """What runs, state and bindings do with a GraphTensor. Only `redirect` changes it."""

    __slots__ = ("cell", "holds_numbers", "info", "label", "name", "tensor")

    def __init__(
        self,
        info: TensorInfo,
        is_input: bool,
        owner: Callable[[], Owner | None],
        *,
        doubted_axes: Collection[int] = (),
        shape_hint: str = "",
    ) -> None:
        """Memory may have any size along `doubted_axes`, whatever the model declares."""
        kind = _KINDS.get(type(info), GraphTensor)
        tensor = self.tensor = kind(info, is_input, owner)
        tensor._shape_hint = shape_hint
        if doubted_axes and info.shape:
            dims = [None if at in doubted_axes else size for at, size in enumerate(info.shape)]
            tensor._enforced = replace(info, shape=tuple(dims))
        self.info, self.name, self.label, self.cell = info, tensor.name, tensor._label, tensor._cell
        self.holds_numbers = kind is GraphTensor

    def check(
        self,
        dtype: DType,
        shape: matching.Dimensions | None,
        layout: str | None = None,
        quantization: Quantization | None = None,
    ) -> None:
        """Raise unless memory of this description fits."""
        self.require_numbers()
        matching.check_dtype(self.label, self.info, dtype, shape)
        self.tensor._check(shape, layout, quantization)

    def require_numbers(self) -> None:
        if not self.holds_numbers:
            raise self.tensor._null_error()

    def unbound_error(self) -> Exception:
        """The error for a run that needs this port, which has nothing."""
        is_opaque = isinstance(self.info, OpaqueInfo)
        return (_OpaqueTensor if is_opaque else GraphTensor)._null_error(self.tensor)

    def accept(self, given: object) -> Handle:
        """The checked and labelled memory of what a user gives."""
        link = self.tensor._accept(given)
        return self.tensor._derive(upstream_of(link), link)

    def memory(self) -> Handle | None:
        """What it shows at this moment."""
        link = self.tensor._link
        return link and self.tensor._derive(upstream_of(link), link)

    @property
    def is_direct(self) -> bool:
        """Whether only a call on the port itself can change what it shows."""
        content = self.cell[NOW]
        return not isinstance(content, Pointee) or type(content.source) is Handle

    @property
    def has_memory_given(self) -> bool:
        content = self.cell[NOW]
        return isinstance(content, Pointee) and content.kind in GIVEN

    # An output may point at a chain of IOTensors. The last of them takes a new shape, or a result.

    def end_of_chain(self) -> tuple[IOTensor, Pointee | None]:
        return self.tensor._io_chain()[-1]

    def writable_memory(self, link: Pointee) -> Handle:
        memory = self.tensor._view() if link.kind is Kind.TENSOR else link.source
        assert isinstance(memory, Handle)
        self.tensor._require_writable(memory)
        return memory

    def reshaped(self, holder: IOTensor, link: Pointee, shape: Shape) -> Pointee:
        """The holder's raw bytes, for a result of this shape. CapacityError if they are too few."""
        ours, theirs = self.info.layout, holder.orig_layout
        if ours and theirs:
            shape = tuple(shape[ours.index(letter)] for letter in theirs)
        return holder._with_shape(link, shape)

    def check_chain(self, result: Handle) -> None:
        """Raise if the result does not fit a port that this one forwards to."""
        for node, _ in self.tensor._io_chain()[1:]:
            node._check_new_shape(result.shape, result.layout)

    def redirect(self, holder: IOTensor, planned: Pointee | None, result: Handle) -> None:
        """Show a run's result in the holder, unless that has been pointed elsewhere meanwhile.

        `planned` is the raw bytes that were written, or None if the result has memory of its own.
        """
        now = holder._link
        if planned is None:
            if now is not None and now.kind in GIVEN:
                return
            held = views.with_defaults(result, holder.orig_info).clone()
            planned = Pointee(held, Kind.RESULT, held.nbytes)
        elif now is None or now is planned or not _share_a_root(now, planned):
            return
        holder._point(planned)


def _share_a_root(first: Pointee, second: Pointee) -> bool:
    a, b = first.source, second.source
    return isinstance(a, Handle) and isinstance(b, Handle) and a.root == b.root
