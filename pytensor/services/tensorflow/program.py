"""A TensorFlow session as a Program."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pytensor.programs.service import ModelSource, Program, Runner
from pytensor.programs.shape import ProgramShape
from pytensor.programs.snapshot import Snapshot
from pytensor.services.tensorflow import api, ports
from pytensor.services.tensorflow.flow import CONTROL, Edge, Wiring
from pytensor.services.tensorflow.hazards import Hazards
from pytensor.services.tensorflow.loading import open_model
from pytensor.services.tensorflow.messages import Message
from pytensor.services.tensorflow.runner import SessionRunner
from pytensor.services.tensorflow.session import Session
from pytensor.services.tensorflow.state import LiveSession, writers_among

# The runtime looks at the time only in these: at each turn of a loop, and while a queue waits.
_STOPPABLE = ("While", "StatelessWhile", "LoopCond", "Queue")


class SessionProgram(Program):
    alignment = 64  # the runtime silently copies anything else
    no_cancel = "TensorFlow's C API cannot cancel one run"

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        self._stored = open_model(source, ports.names_in(options, "tags"))
        self._account = source.account
        self._live = LiveSession(Session(source.name, threads))
        try:
            self._describe(self._stored.load(self._live.session), options)
        except BaseException:
            self.close()
            raise

    def _describe(self, meta: Message, options: Mapping[str, Any]) -> None:
        session = self._live.session
        wiring = self._wiring = Wiring(meta.graph_def)
        signatures = ports.signatures_of(meta)
        chosen = ports.choose_signature(meta, options, session.name)
        signature = None if chosen is None else signatures[chosen]
        self._inputs, self._outputs = ports.choose_ports(session, wiring, signature, options)
        usable = {name: port.edges[0] for name, port in self._inputs.items() if port.is_usable}
        self.shape = ProgramShape(
            tuple(port.info for port in self._inputs.values()),
            tuple(port.info for port in self._outputs.values()),
            frozenset(n for n, e in usable.items() if wiring.kinds[e.node] == ports.WITH_DEFAULT),
        )
        hazards = Hazards(meta.graph_def, session.has_state)
        self._hazards = {
            name: hazards.dangers_to(edge)
            for name, edge in usable.items()
            if self._inputs[name].type != api.STRING  # those are copied anyway
        }

        ops = [node for node in wiring.ends() if not session.count_outputs(node)]
        # With no signature, running ops by name is an ordinary use of the model.
        usual_ops = [] if chosen else [op for op in ops if not ports.is_of_saver(op)]
        nodes = self._nodes_run(self._outputs, usual_ops)
        self._stored.check_variables(session.name, nodes)
        kinds = wiring.kinds_run_by(nodes)
        self.is_stateful = bool(writers_among(kinds, session.has_state))
        can_stop = any(kind.startswith(_STOPPABLE) for kind in kinds)
        self.no_timeout = None if can_stop else "TensorFlow stops a run only inside a loop"
        self.metadata = {
            "signature": chosen,
            "signatures": list(signatures),
            "tags": list(meta.meta_info_def.tags),
            "ops": ops,
            "producer_version": meta.meta_info_def.tensorflow_version or None,
            "device": "cpu",
            "runtime_version": api.decode(session.tf.TF_Version()),
        }

    def _nodes_run(self, outputs: Collection[str], ops: Iterable[str]) -> set[str]:
        wanted = [edge for name in outputs for edge in self._outputs[name].edges]
        required = (port for name, port in self._inputs.items() if name not in self.shape.optional)
        fed = {edge for port in required for edge in port.edges}
        return self._wiring.upstream([*wanted, *(Edge(op, CONTROL) for op in ops)], fed)

    def check_ops(self, ops: Sequence[str]) -> None:
        for name in ops:
            if name not in self._wiring.kinds:
                raise ports.unknown_among("operation", name, self._wiring.kinds)

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        nodes = self._nodes_run(outputs, ops)
        writers = writers_among(self._wiring.kinds_run_by(nodes), self._live.session.has_state)
        self.is_stateful |= bool(writers)
        return SessionRunner(
            self._live,
            self._account,
            list(self._inputs.values()),
            [self._outputs[name] for name in outputs],
            ops,
            unread=frozenset(
                name
                for name, port in self._inputs.items()
                if nodes.isdisjoint(edge.node for edge in port.edges)
            ),
            hazards={
                name: obstacle
                for name, dangers in self._hazards.items()
                for node, obstacle in dangers.items()
                if node in nodes
            },
            writers=writers,
        )

    def restart(self) -> None:
        self._live.restart(self._stored)

    def snapshot(self) -> Snapshot:
        return self._live.snapshot(self._stored)

    def close(self) -> None:
        self._live.session.close()
