"""Where each output of a run goes."""

from __future__ import annotations

from pytensor._core import Handle
from pytensor.errors import ShapeError
from pytensor.programs import staging
from pytensor.programs.graph_tensor import GraphTensor
from pytensor.programs.service import Obstacle
from pytensor.tensors import views
from pytensor.tensors.info import Shape, spell
from pytensor.tensors.iotensor import Kind, Pointee


class Destination:
    """An output's state when a run was planned.

    With no memory given it adopts the result. A tensor that was given has a shape that the result
    must match. Raw bytes that were given take the result's shape.
    """

    __slots__ = ("holder", "is_direct", "link", "memory", "name", "obstacle", "ordered", "port")

    def __init__(self, port: GraphTensor) -> None:
        self.name, self.port = port.name, port
        # The end of a chain of IOTensors is what takes a new shape, or adopts.
        self.holder, link = port._io_chain()[-1]
        own = link is not None and link.kind is Kind.OWN and self.holder is port
        self.link = None if link is None or own or link.kind is Kind.RESULT else link
        self.is_direct = self.holder is port and (link is None or isinstance(link.source, Handle))
        self.memory: Handle | None = None  # as the user sees it, once its shape is known
        self.ordered: Handle | None = None  # the same in the port's order
        self.obstacle: Obstacle | None = None  # why the runtime does not write it in place
        if self.link is not None:
            raw = self.link.source if self.link.kind is not Kind.TENSOR else port._view()
            assert isinstance(raw, Handle)
            port._require_writable(raw)
            if self.link.kind is Kind.TENSOR:
                self._use(raw)

    def expect(self, shape: Shape) -> None:
        """Ready the given memory for a result of this shape, or raise. The port is unchanged."""
        assert self.link is not None
        if self.link.kind is not Kind.TENSOR:
            self.link = self.holder._with_shape(self.link, self._in_holder_order(shape))
            assert isinstance(self.link.source, Handle)
            self._use(views.with_defaults(self.link.source, self.port._info))
        elif self.ordered is not None and self.ordered.shape != shape:
            dtype = self.ordered.dtype
            raise ShapeError(
                f"{self.port._who} has memory for {spell(dtype, self.ordered.shape)}, but the run "
                f"gives {spell(dtype, shape)}. For a shape that varies, use set_user_tensor or "
                "give it no memory."
            )

    def _in_holder_order(self, shape: Shape) -> Shape:
        ours, theirs = self.port._info.layout, self.holder._info.layout
        return tuple(shape[ours.index(letter)] for letter in theirs) if ours and theirs else shape

    def _use(self, memory: Handle) -> None:
        self.memory, self.ordered = memory, staging.in_port_order(memory, self.port._info)

    def check_chain(self, result: Handle) -> None:
        """Raise if the result does not fit a port that this one forwards to."""
        for node, _ in self.port._io_chain()[1:]:
            node._check_new_shape(result.shape, result.layout)

    def commit_shape(self) -> None:
        """Let raw bytes take the run's shape, unless the port was pointed elsewhere meanwhile."""
        link, now = self.link, self.holder._link
        if link is None or now is None or now is link or link.kind is Kind.TENSOR:
            return
        assert isinstance(link.source, Handle)
        if isinstance(now.source, Handle) and now.source.root == link.source.root:
            self._store(link)

    def adopt(self, result: Handle) -> None:
        now = self.holder._link
        if now is None or now.kind in (Kind.OWN, Kind.RESULT):
            held = (
                result
                if self.holder is self.port
                else views.with_defaults(result, self.holder._info)
            )
            self._store(Pointee(held.clone(), Kind.RESULT, held.nbytes))

    def _store(self, link: Pointee) -> None:
        if self.holder is self.port:
            self.port._link = link  # which leaves the binding's plan as it is
        else:
            self.holder._point(link)  # it may be a port of another binding
