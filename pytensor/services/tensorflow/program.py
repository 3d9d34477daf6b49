"""A TensorFlow session as a Program."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pytensor.programs.service import ModelSource, Obstacle
from pytensor.programs.shape import ProgramShape
from pytensor.programs.snapshot import Snapshot
from pytensor.services._calls import Call, Program, Request
from pytensor.services.tensorflow import api, ports
from pytensor.services.tensorflow.call import Run
from pytensor.services.tensorflow.flow import CONTROL, Edge, Wiring
from pytensor.services.tensorflow.hazards import Hazards
from pytensor.services.tensorflow.session import Session
from pytensor.services.tensorflow.stored import open_model

_MOST_REMEMBERED = 256


class _Step(NamedTuple):
    """What a run for some outputs and ops does with the inputs."""

    reads: frozenset[str]
    hazards: dict[str, Obstacle]


class Graph(Program):
    alignment = 64  # the runtime silently copies anything else

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        self._stored = open_model(source)
        self._session = Session(source.name, threads)
        self._steps: dict[tuple[tuple[str, ...], tuple[str, ...]], _Step] = {}
        try:
            self._load(options)
        except BaseException:
            self.close()
            raise

    def _load(self, options: Mapping[str, Any]) -> None:
        session = self._session
        meta = self._stored.load(session, ports.names_in(options, "tags"))
        wiring = self._wiring = Wiring(meta.graph_def)
        signatures = ports.signatures_of(meta)
        chosen = ports.choose_signature(meta, options, session.name)
        signature = None if chosen is None else signatures[chosen]
        self._inputs, self._outputs = ports.choose_ports(session, wiring, signature, options)

        self.shape = ProgramShape(
            tuple(port.info for port in self._inputs.values()),
            tuple(port.info for port in self._outputs.values()),
            frozenset(
                name
                for name, port in self._inputs.items()
                if wiring.kinds[port.edge.node] == ports.WITH_DEFAULT
            ),
        )
        hazards = Hazards(meta.graph_def, session.has_state)
        self._hazards = {name: hazards.of_input(port.edge) for name, port in self._inputs.items()}
        self.metadata = {
            "signature": chosen,
            "signatures": list(signatures),
            "tags": list(meta.meta_info_def.tags),
            "ops": [node for node in wiring.ends() if not session.count_outputs(node)],
            "producer_version": meta.meta_info_def.tensorflow_version or None,
            "device": "cpu",
            "runtime_version": api.decode(session.tf.TF_Version()),
        }

    def _step(self, outputs: Collection[str], ops: Sequence[str]) -> _Step:
        key = tuple(outputs), tuple(ops)
        step = self._steps.get(key)
        if step is None:
            if len(self._steps) >= _MOST_REMEMBERED:
                self._steps.clear()
            step = self._steps[key] = self._trace(outputs, ops)
        return step

    def _trace(self, outputs: Collection[str], ops: Sequence[str]) -> _Step:
        wanted = [self._outputs[name].edge for name in outputs] + [Edge(op, CONTROL) for op in ops]
        fed = {port.edge for name, port in self._inputs.items() if name not in self.shape.optional}
        edges = self._wiring.upstream(wanted, fed)
        nodes = {edge.node for edge in edges}
        return _Step(
            frozenset(name for name, port in self._inputs.items() if port.edge.node in nodes),
            {
                name: obstacle
                for name, dangers in self._hazards.items()
                for node, obstacle in dangers.items()
                if node in nodes
            },
        )

    def check_ops(self, ops: Sequence[str]) -> None:
        for name in ops:
            if name not in self._wiring.kinds:
                raise ports.unknown_among("operation", name, self._wiring.kinds)

    def needs_input(self, name: str, outputs: Collection[str], ops: Sequence[str]) -> bool:
        return name not in self.shape.optional and name in self._step(outputs, ops).reads

    def input_obstacles(self, outputs: Collection[str], ops: Sequence[str]) -> dict[str, Obstacle]:
        return self._step(outputs, ops).hazards

    def prepare(self, request: Request) -> Call:
        endangered = self._step(request.outputs, request.ops).hazards
        return Run(self._session, self._inputs, self._outputs, request, endangered)

    def snapshot(self) -> Snapshot:
        return self._stored.snapshot(self._session)

    def close(self) -> None:
        self._session.close()
