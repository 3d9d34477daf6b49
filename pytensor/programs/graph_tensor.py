"""One input or output of a binding."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pytensor._core import Handle, fast
from pytensor._core.dtypes import DType
from pytensor.errors import DTypeError
from pytensor.programs import text, values
from pytensor.programs.destinations import Destination
from pytensor.programs.shape import OpaqueInfo, TextInfo
from pytensor.tensors.info import Shape, TensorInfo
from pytensor.tensors.iotensor import GIVEN, IOTensor, Kind, Pointee, upstream_of


class GraphTensor(IOTensor):
    """An input or output of a model, as `binding[name]` gives it.

    It is an IOTensor that always enforces the model's fixed dimensions. An output with no memory
    given shows the result of the last run.
    """

    # A plain tensor or a result is in the cell, where runs find it. For anything else the cell says
    # INDIRECT, and each run asks this object, which has it as `_indirect`.
    __slots__ = ("_cell", "_indirect", "_is_input")

    def __init__(
        self, info: TensorInfo, contract: fast.Contract, cell: fast.Cell, *, is_input: bool
    ) -> None:
        """Only a Binding makes one."""
        self._cell, self._is_input = cell, is_input
        self._indirect: Any = None
        self._describe_by(info, contract)

    @property
    def name(self) -> str:
        """The port's name in the model."""
        return str(self._info.name)

    @property
    def _link(self) -> Pointee | None:
        indirect: Pointee | None = self._indirect  # before the cell, which is assigned after it
        kind, memory = self._cell.read()
        if memory is None:
            return (self._indirect or indirect) if kind == fast.INDIRECT else None
        is_given = self._is_input or kind == fast.GIVEN
        return Pointee(memory, Kind.TENSOR if is_given else Kind.RESULT, memory.nbytes)

    @_link.setter
    def _link(self, link: Pointee | None) -> None:
        if link is None:
            self._assign(fast.NOTHING, None)
        elif type(link.source) is not Handle or link.new_shape is not None:
            self._assign_indirect(link)
        elif link.kind is Kind.TENSOR:
            self._assign(fast.GIVEN, link.source)
        elif link.kind is Kind.RESULT and not self._is_input:
            self._assign(fast.RESULT, link.source)
        else:
            self._assign_indirect(link)

    def _assign(self, kind: int, memory: Handle | None) -> None:
        self._cell.assign(kind, memory)
        self._indirect = None

    def _assign_indirect(self, content: object) -> None:
        self._indirect = content
        self._cell.assign(fast.INDIRECT, None)

    def _accept(self, given: object) -> Pointee:
        if self._is_input and type(given) in values.NUMBERS:
            given = values.scalar_for(self._label, self._info, given)
        return super()._accept(given)

    def _check(self, given: Handle | fast.Contract) -> None:
        self._contract.check_values(given)
        self._contract.check_shape(given)

    def _check_new_shape(self, memory: Handle) -> None:
        self._contract.check_shape(memory)

    def _point(self, link: Pointee | None) -> None:
        if link is not None and link.kind in GIVEN:
            self._cell.check_giving(link.source if isinstance(link.source, Handle) else None)
        super()._point(link)

    def _null_error(self) -> Exception:
        return self._contract.empty_error(self._is_input)

    def _memory_for_run(self) -> Handle | None:
        """What an input shows at this moment."""
        link = self._link
        return link and self._derive(upstream_of(link), link)

    def _destination(self) -> Destination:
        return Destination(self)

    def _held_memory(self) -> list[Handle]:
        indirect = self._indirect
        source = indirect.source if isinstance(indirect, Pointee) else None
        return self._cell.held() + ([source] if isinstance(source, Handle) else [])


class _OpaqueTensor(GraphTensor):
    """A port that can be listed, and nothing else."""

    __slots__ = ()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise self._null_error()

    _accept = _change_shape = _check = _known_info = set_user_tensor = _refuse

    @property
    def info(self) -> TensorInfo:
        return self._info


class _TextTensor(_OpaqueTensor):
    """A port that holds strings. An input's are in a NumPy array, which each run reads afresh."""

    __slots__ = ()

    @property
    def _link(self) -> None:
        return None

    @_link.setter
    def _link(self, _: object) -> None:
        self._assign(fast.NOTHING, None)

    def set_tensor(self, tensor: object) -> None:
        if tensor is None:
            self._point(None)
        elif self._is_input:
            array = text.checked(self._contract, self._info, tensor)
            self._assign_indirect(tensor if isinstance(tensor, np.ndarray) else array)
        else:
            raise self._null_error()

    def _null_error(self) -> Exception:
        return DTypeError(
            f"{self._label} holds text, which has no memory to share: "
            f"{'give it a list or an array of strings' if self._is_input else 'read its numpy()'}"
        )

    def _memory_for_run(self) -> Handle | None:
        texts = self._indirect
        return None if texts is None else values.memory_for(self._contract, self._info, texts)

    def _texts(self) -> text.Texts | None:
        _, packed = self._cell.read()
        return self._indirect if packed is None else text.unpack(packed)

    def numpy(self) -> NDArray[Any]:
        array = self._texts()
        if array is None:
            raise GraphTensor._null_error(self)
        return array

    @property
    def is_null(self) -> bool:
        return self._cell.read()[0] == fast.NOTHING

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
        array = self._texts()
        return f"<GraphTensor {self._info}>" + ("" if array is None else f" {array}")


def class_for(info: TensorInfo) -> type[GraphTensor]:
    return _KINDS.get(type(info), GraphTensor)


_KINDS: dict[type, type[GraphTensor]] = {TextInfo: _TextTensor, OpaqueInfo: _OpaqueTensor}
