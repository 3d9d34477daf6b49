"""Where an output goes that has memory given, or forwards to another IOTensor."""

from __future__ import annotations

from pytensor._core import Handle
from pytensor.errors import ShapeError
from pytensor.programs import staging
from pytensor.programs.graph_tensor import Port
from pytensor.programs.service import Obstacle
from pytensor.tensors import views
from pytensor.tensors.info import Shape, fixed_shape, format_type
from pytensor.tensors.iotensor import Kind


class Destination:
    """An output's state when a run was set up.

    A tensor that was given has a shape that the result must match. Raw bytes that were given take
    the result's shape. With neither, `link` is None and the result keeps its own memory.
    """

    __slots__ = ("holder", "link", "memory", "obstacle", "ordered", "port")

    def __init__(self, port: Port) -> None:
        self.port = port
        self.holder, link = port.end_of_chain()
        is_own = link is not None and link.kind is Kind.OWN and self.holder is port.tensor
        self.link = None if link is None or is_own or link.kind is Kind.RESULT else link
        self.memory: Handle | None = None  # as the user sees it, once its shape is known
        self.ordered: Handle | None = None  # the same in the port's order
        self.obstacle: Obstacle | None = None  # why the runtime does not write it in place
        if self.link is not None:
            memory = port.writable_memory(self.link)
            if self.link.kind is Kind.TENSOR:
                self._use(memory)

    def foresee(self, shape: Shape) -> bool:
        """As `expect`, before the run. False if only the run can tell whether the memory fits."""
        is_tensor = self.link is not None and self.link.kind is Kind.TENSOR
        if (
            is_tensor
            and self.ordered
            and self.ordered.shape != shape == fixed_shape(self.port.info)
        ):
            return False  # the port has allowed it, since the model may declare the wrong batch
        self.expect(shape)
        return True

    def expect(self, shape: Shape) -> None:
        """Ready the given memory for a result of this shape, or raise. The port is unchanged."""
        assert self.link is not None
        if self.link.kind is not Kind.TENSOR:
            self.link = self.port.reshaped(self.holder, self.link, shape)
            assert isinstance(self.link.source, Handle)
            self._use(views.with_defaults(self.link.source, self.port.info))
        elif self.ordered is not None and self.ordered.shape != shape:
            dtype = self.ordered.dtype
            raise ShapeError(
                f"{self.port.label} has memory for {format_type(dtype, self.ordered.shape)}, but "
                f"the run gives {format_type(dtype, shape)}. For a shape that varies, use "
                "set_user_tensor or give it no memory."
            )

    def _use(self, memory: Handle) -> None:
        self.memory, self.ordered = memory, staging.in_port_order(memory, self.port.info)

    def commit(self, result: Handle) -> None:
        if self.link is None or self.link.kind is not Kind.TENSOR:
            self.port.redirect(self.holder, self.link, result)
