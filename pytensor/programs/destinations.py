"""Where an output goes that has raw bytes given, or points at a window or another IOTensor."""

from __future__ import annotations

from pytensor._core import Handle
from pytensor.tensors.info import Shape
from pytensor.tensors.iotensor import GIVEN, IOTensor, Kind, Pointee


class Destination:
    """The end of an output's chain as one run found it. csrc/python/calls.c drives it.

    A tensor there is the run's `memory`, whose shape the result must match. Raw bytes take the
    result's shape. With neither, the result keeps its own memory, and the chain's end shows it.
    """

    __slots__ = ("_holder", "_link", "_port", "is_raw_bytes", "memory")

    def __init__(self, port: IOTensor) -> None:
        self._port = port
        self._holder, link = port._io_chain()[-1]
        is_own = link is not None and link.kind is Kind.OWN and self._holder is port
        self._link = None if link is None or is_own or link.kind is Kind.RESULT else link
        self.is_raw_bytes = self._link is not None and self._link.kind is not Kind.TENSOR
        self.memory = port._view() if self._link and not self.is_raw_bytes else None

    def shape_bytes(self, shape: Shape) -> Handle:
        """The raw bytes, for a result of this shape. CapacityError if they are too few."""
        assert self._link is not None
        ours, theirs = self._port.orig_layout, self._holder.orig_layout
        if ours and theirs:
            shape = tuple(shape[ours.index(letter)] for letter in theirs)
        self._link = self._holder._with_shape(self._link, shape)
        assert isinstance(self._link.source, Handle)
        return self._link.source

    def check(self, result: Handle) -> None:
        """Raise if the result does not fit a port that this one forwards to."""
        for node, _ in self._port._io_chain()[1:]:
            node._check_new_shape(result)

    def show(self, result: Handle) -> None:
        """Point the chain's end at the result, unless it has been pointed elsewhere meanwhile."""
        holder, written, now = self._holder, self._link, self._holder._link
        if written is None:
            if now is None or now.kind not in GIVEN:
                held = holder._contract.labelled(result)
                holder._point(Pointee(held, Kind.RESULT, held.nbytes))
        elif self.is_raw_bytes and now and now is not written and _share_a_root(now, written):
            holder._point(written)


def _share_a_root(first: Pointee, second: Pointee) -> bool:
    a, b = first.source, second.source
    return isinstance(a, Handle) and isinstance(b, Handle) and a.root == b.root
