"""A .circle or .tflite model, or an nnpackage, as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing

from pytensor.errors import FormatError, ServiceError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services._calls import Call, Request
from pytensor.services._tflite import ports
from pytensor.services._tflite.model import Model, opened
from pytensor.services._tflite.running import FlatCall, FlatProgram, Region, Shapes, has_empty
from pytensor.services.onert import hazards, trial
from pytensor.services.onert.api import ELEMENT_TYPES, MOST_AXES, library
from pytensor.services.onert.package import Package
from pytensor.services.onert.session import Session
from pytensor.services.onert.stored import Stored
from pytensor.tensors.info import Shape, fixed_shape

_RUNTIME = ports.Runtime("onert", ELEMENT_TYPES, MOST_AXES)


class OnertModel(FlatProgram):
    session: Session | None = None  # compiled for the latest new shapes, and resized for others

    def __init__(self, source: ModelSource, threads: int | None) -> None:
        super().__init__(source.name)
        self.metadata = {"backends": ["cpu"], "runtime_version": library().version}
        self._stored = Stored(source)
        with ExitStack() as stack:
            self._package = stack.enter_context(closing(Package(self._stored.wiring, threads)))
            with ExitStack() as files:
                formats = "circle", "tflite"
                self._read([files.enter_context(opened(m, formats)) for m in self._stored.models])
            trial.try_out(self._package, self.name, self._declared)
            stack.callback(self._replace_session, None)
            self.settle()
            if not any(-1 in shape or 0 in shape for shape in self._declared):
                self._package.close()  # it will never be compiled again
            self._resources = stack.pop_all()

    def _read(self, models: list[Model]) -> None:
        all_inputs, all_outputs = zip(*map(_named_ports, models), strict=True)
        self._graph = models[0].graphs[0]
        exposed_inputs, exposed_outputs = self._stored.exposed([m.graphs[0] for m in models])
        inputs = [all_inputs[model][position] for model, position in exposed_inputs]
        outputs = [all_outputs[model][position] for model, position in exposed_outputs]
        self.shape = ports.describe(_RUNTIME, inputs, outputs)
        self.metadata["description"] = models[0].description
        self._declared = tuple(value.dims for _, value in inputs)
        if len(models) > 1 and any(-1 in shape for shape in self._declared):
            raise FormatError(
                f"{self.name!r} has several models and an input with an open dimension, which "
                "onert cannot run: convert them with fixed shapes"
            )
        for port, (model, position) in zip(self.shape.results, exposed_outputs, strict=True):
            if _is_copied(models[model], position):
                self.relayed.add(str(port.name))
            # Compiling reports the shape after one turn of a loop.
            if len(models[model].graphs) > 1 and fixed_shape(port) is None:
                self.late.add(str(port.name))
        for each in models:
            hazards.check_operations(each)
            self._package.add(each)
        for (model, _), (_, value) in zip(exposed_inputs, inputs, strict=True):
            self._package.add_input(model, value)

    def compile(self, shapes: Shapes) -> Session:
        return Session(self._package, self.name, self.shape, shapes)

    def infer_shapes(self, inputs: Shapes) -> Mapping[str, Shape]:
        """A session that is resized tells the outputs' shapes only after a run, so compile."""
        if has_empty(inputs):
            self._check_empty(inputs)
            with closing(self.compile(inputs)) as session:
                return self._read_shapes(session)
        if self.session and len(self.late) == len(self.shape.results):
            return {}
        self._replace_session(session := self.compile(inputs))
        return self._read_shapes(session)

    def _replace_session(self, session: Session | None) -> None:
        before, self.session = self.session, session
        if before:
            before.close()

    def _check_empty(self, inputs: Shapes) -> None:
        empty = [position for position, shape in enumerate(inputs) if 0 in shape]
        if self._stored.wiring or hazards.computes_on_nothing(self._graph, empty):
            raise ServiceError(
                f"input {self.shape.parameters[empty[0]].name!r} of {self.name!r} has no elements, "
                "which onert gets right only for a cache that is joined to something else"
            )

    def _read_shapes(self, session: Session) -> dict[str, Shape]:
        shapes = {}
        for place, port in enumerate(self.shape.results):
            name, shape = str(port.name), session.output_shape(place)
            if -1 in shape or (port.shape is None and not shape):
                self.late.add(name)
            if name not in self.late:
                shapes[name] = shape
        return shapes

    def prepare(self, request: Request) -> Call:
        return Run(self, request)

    def snapshot(self) -> Snapshot:
        return self._stored.snapshot()

    def close(self) -> None:
        self._resources.close()
        super().close()


class Run(FlatCall):
    def __init__(self, program: OnertModel, request: Request) -> None:
        super().__init__(program, request)
        self._program = program
        self._own = program.compile(self.input_shapes) if has_empty(self.input_shapes) else None

    def _session(self) -> Session:
        session = self._own or self._program.session
        assert session  # finding the outputs' shapes has made one
        return session

    def execute(self, fresh: Mapping[int, Region]) -> None:
        self._session().run(self.inputs, self.input_shapes, (*self.outputs.items(), *fresh.items()))
        self.check_shapes(fresh)

    def produced_shape(self, place: int) -> Shape:
        return self._session().output_shape(place)

    def close(self) -> None:
        if self._own:
            self._own.close()


def _named_ports(model: Model) -> tuple[list[ports.Named], list[ports.Named]]:
    """onert runs the first graph."""
    return ports.named_ports(model, next((s for s in model.signatures if s.graph == 0), None))


def _is_copied(model: Model, position: int) -> bool:
    """Whether this output is an input, a weight or an earlier output."""
    graph = model.graphs[0]
    place = graph.outputs[position]
    computed = any(place in operation.outputs for operation in graph.operations)
    return not computed or place in graph.outputs[:position]
