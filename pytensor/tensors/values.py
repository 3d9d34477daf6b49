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
        """The stored values, in shared memory that holds its own reference."""
        return self._view().numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        result = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
        if copy is False and result is not array:
            raise ValueError(f"{array.dtype} cannot be seen as {result.dtype} without a copy")
        return result

    def item(self, *index: Any) -> Any:
        return self.numpy().item(*index)

    def tolist(self) -> Any:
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
