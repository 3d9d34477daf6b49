"""Runs of a session for one choice of outputs and ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

from pytensor._core import Handle, fast, ffi, lib
from pytensor._core.calls import CData, address_of, c_text
from pytensor._core.dtypes import code_of
from pytensor.errors import ServiceError
from pytensor.memory.accounts import ModelAccount
from pytensor.programs.service import Inputs, Obstacle, Outputs, Results, Runner, Stop, Transient
from pytensor.services.tensorflow import api, messages
from pytensor.services.tensorflow.ports import Port
from pytensor.services.tensorflow.session import Session
from pytensor.services.tensorflow.state import LiveSession

_HELD = Obstacle(
    "the result's memory is also the model's, or another result's", "Leave it out of outputs=."
)
# Operations run in turn on the calling thread, and only their kernels use others. A second pool
# would exceed `threads`, and would spread results over malloc's arenas, which then fault in new
# pages at most runs.
_ON_THIS_THREAD = api.buffer_over(
    messages.new("RunOptions", inter_op_thread_pool=-1).SerializeToString()
)


class _Prepared(NamedTuple):
    session: Session
    call: CData  # a tf_call
    run: fast.NativeRun


class SessionRunner(Runner):
    def __init__(
        self,
        live: LiveSession,
        account: ModelAccount,
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        ops: Sequence[str],
        *,
        unread: frozenset[str],
        hazards: Mapping[str, Obstacle],
        writers: frozenset[str],
    ) -> None:
        """`writers` are the kinds of operation by which these runs change the model's state."""
        self.unread, self.input_obstacles = unread, hazards
        self._live, self._account, self._writers = live, account, writers
        self._inputs, self._outputs, self._ops = inputs, outputs, ops
        self._prepared = self._prepare(live.session)

    def _prepare(self, session: Session) -> _Prepared:
        fields = {
            "name": c_text(session.name),
            "account": self._account.runs,
            "inputs": self._describe(session, self._inputs),
            "outputs": self._describe(session, self._outputs),
            "targets": ffi.new("void *[]", [session.operation(name) for name in self._ops]),
            "target_count": len(self._ops),
            "session": session.pointer,
            "options": _ON_THIS_THREAD,
        }
        call = ffi.new("tf_call *", fields)
        return _Prepared(session, call, _native_run(call, fields))

    def _describe(self, session: Session, ports: Sequence[Port]) -> CData:
        described = ffi.new("tf_port[]", len(ports))
        for each, port in zip(described, ports, strict=True):
            if port.is_usable:
                each.edge, each.type = session.output(port.edges[0]), port.type
                each.is_endangered = port.info.name in self.input_obstacles
            if port.type in api.DTYPES:
                each.dtype = code_of(api.DTYPES[port.type])
        return described

    def run(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        prepared, live = self._prepared, self._live
        if prepared.session is not live.session:  # the model has been restarted
            prepared = self._prepared = self._prepare(live.session)
        if self._writers:
            live.writers_run |= self._writers
        seconds, name = stop.remaining, prepared.session.name
        run = prepared.run if seconds is None else _with_timeout(prepared.call, seconds)
        try:
            return run(inputs, outputs, stop)
        except ServiceError as error:
            raise ServiceError(f"TensorFlow failed to run {name!r}: {str(error).strip()}") from None


def _native_run(call: CData, keep_alive: object) -> fast.NativeRun:
    function = address_of(ffi.addressof(lib, "tf_run"))
    return fast.NativeRun(function, address_of(call), (call, keep_alive), _held)


def _held(memory: Handle) -> Transient:
    return Transient(memory, _HELD)


def _with_timeout(call: CData, seconds: float) -> fast.NativeRun:
    """The calling thread keeps the time, so the operations run on the session's own."""
    # The runtime must not give up before the deadline, and takes 0 for no limit.
    options = messages.new("RunOptions", timeout_in_ms=ceil(1000 * seconds) + 1)
    timed = ffi.new("tf_call *", call[0])
    timed.options = buffer = api.buffer_over(options.SerializeToString())
    return _native_run(timed, buffer)
