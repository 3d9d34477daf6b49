"""The part of a tensor that answers as its NumPy array would."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from pytensor._core import Handle, fast

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Values(fast.BufferExporter):
    __slots__ = ()

    def _view(self) -> Handle:
        """The memory of this moment, or StateError."""
        raise NotImplementedError

    def numpy(self) -> NDArray[Any]:
        """Return a NumPy array over the same memory, which keeps that memory alive.

        It has the stored values, so a quantized tensor gives integers.

        Raises:
            TargetError: the memory is on a device. `to(target="cpu")` copies it here.
        """
        return self._view().numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        result = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and result is not array:
            raise ValueError(f"{array.dtype} cannot be seen as {result.dtype} without a copy")
        return result

    def item(self, *index: Any) -> Any:
        """Return one element as a Python number: the only one, or the one at `index`."""
        return self.numpy().item(*index)

    def tolist(self) -> Any:
        """Return the stored values as nested lists of Python numbers."""
        return self.numpy().tolist()

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __complex__(self) -> complex:
        return complex(self.numpy())

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if spec else str(self)

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    def __eq__(self, other: object) -> Any:
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    def __lt__(self, other: Any) -> Any:
        return self.numpy() < other

    def __le__(self, other: Any) -> Any:
        return self.numpy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.numpy() > other

    def __ge__(self, other: Any) -> Any:
        return self.numpy() >= other

    __hash__ = object.__hash__
