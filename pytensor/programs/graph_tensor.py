"""An IOTensor that is tied to one port of a program."""

from __future__ import annotations

from typing import Any

from pytensor._core import Handle
from pytensor.errors import ReadOnlyError, StateError
from pytensor.tensors import matching
from pytensor.tensors.info import Shape, TensorInfo
from pytensor.tensors.iotensor import GIVEN, IOTensor, Kind, Pointee
from pytensor.tensors.quantization import Quantization


class PlanCache:
    """A binding's last plan, which its ports throw away when they are pointed elsewhere.

    Clearing swaps `slot` for a new one, so a plan that another thread is still making from the old
    state lands where nobody looks.
    """

    __slots__ = ("slot",)

    def __init__(self) -> None:
        self.slot: list[Any] = [None]

    def clear(self) -> None:
        self.slot = [None]


class GraphTensor(IOTensor):
    """What `binding[name]` is. It always enforces the graph's fixed dimensions."""

    __slots__ = ("_cache", "_carried", "_initial", "_is_input")

    def __init__(self, info: TensorInfo, is_input: bool, cache: PlanCache) -> None:
        super().__init__(info)
        self._who = f"{'input' if is_input else 'output'} {info.name!r}"
        self._is_input = is_input
        self._cache = cache
        self._carried = False
        self._initial: Pointee | None = None  # what a carried input restarts from

    @property
    def name(self) -> str:
        return str(self._info.name)

    def _check(
        self, shape: matching.Dimensions | None, layout: str | None, given: Quantization | None
    ) -> None:
        matching.check_quantization(self._who, self._info, given, layout)
        matching.check_shape(self._who, self._info, shape, layout)

    def _check_new_shape(self, shape: Shape, layout: str | None) -> None:
        matching.check_shape(self._who, self._info, shape, layout)

    def _point(self, link: Pointee | None) -> None:
        if not self._is_input and link is not None and link.kind in GIVEN:
            if self._carried:
                raise StateError(f"{self._who} is carried, so it cannot have memory given")
            if isinstance(link.source, Handle):
                self._require_writable(link.source)
        previous = self._link
        super()._point(link)
        if not self._is_input and link is None and previous and previous.kind is Kind.RESULT:
            return  # it had no memory given and still has none, so the plan holds
        if self._carried and self._is_input:
            self._initial = link
        self._cache.clear()

    def _require_writable(self, memory: Handle) -> None:
        if memory.readonly:
            raise ReadOnlyError(f"{self._who} is written by every run, but its memory is read-only")

    def _null_error(self) -> StateError:
        if self._is_input:
            return StateError(f"{self._who} has no memory: bind {self._info} to it")
        return StateError(f"{self._who} has no result yet: run the binding first")
