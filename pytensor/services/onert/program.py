"""A .circle or .tflite model, or an nnpackage, as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing

from pytensor.errors import FormatError
from pytensor.programs.service import Call, ModelSource, Request
from pytensor.programs.snapshot import Snapshot
from pytensor.services._flat import ports
from pytensor.services._flat.model import Model, opened
from pytensor.services._flat.running import FlatProgram, Shapes
from pytensor.services.onert.api import ELEMENT_TYPES, MOST_AXES, library
from pytensor.services.onert.package import Package
from pytensor.services.onert.session import Run, Session
from pytensor.services.onert.stored import Stored
from pytensor.services.onert.trial import try_out
from pytensor.tensors.info import Shape

_RUNTIME = ports.Runtime("onert", ELEMENT_TYPES, MOST_AXES)


class OnertModel(FlatProgram):
    def __init__(self, source: ModelSource, threads: int | None) -> None:
        super().__init__(source.name)
        self.metadata = {"backends": ["cpu"], "runtime_version": library().version}
        self._stored = Stored(source)
        with ExitStack() as stack:
            self._package = stack.enter_context(closing(Package(self._stored.wiring, threads)))
            with ExitStack() as files:
                formats = "circle", "tflite"
                self._read([files.enter_context(opened(m, formats)) for m in self._stored.models])
            try_out(self._package, self.name)
            self._session = stack.enter_context(closing(self._compile(self._declared)))
            self.settle()
            if all(min(shape, default=1) > 0 for shape in self._declared):
                self._package.close()  # it will never be compiled again
            self._resources = stack.pop_all()

    def _read(self, models: list[Model]) -> None:
        all_inputs, all_outputs = zip(*map(_named_ports, models), strict=True)
        exposed_inputs = self._stored.exposed("pkg-inputs", [len(each) for each in all_inputs])
        exposed_outputs = self._stored.exposed("pkg-outputs", [len(each) for each in all_outputs])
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
        self._element_types = (
            [ELEMENT_TYPES[port.dtype.name] for port in self.shape.parameters],
            [ELEMENT_TYPES[port.dtype.name] for port in self.shape.results],
        )
        for port, (model, position) in zip(self.shape.results, exposed_outputs, strict=True):
            if _is_copied(models[model], position):
                self.relayed.add(str(port.name))
        for each in models:
            self._package.add(each)
        for (model, _), (_, value) in zip(exposed_inputs, inputs, strict=True):
            self._package.add_input(model, value)

    def _compile(self, shapes: Shapes) -> Session:
        return Session(self._package, self.name, shapes)

    def infer_shapes(self, inputs: Shapes) -> Mapping[str, Shape]:
        if len(self.late) == len(self.shape.results):
            return {}
        if inputs == self._declared:
            return self._read_shapes(self._session)
        # A session that is resized gives the outputs' shapes only after a run.
        with closing(self._compile(inputs)) as session:
            return self._read_shapes(session)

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
        return Run(self, request, self._element_types, self._session, self._compile)

    def snapshot(self) -> Snapshot:
        return self._stored.snapshot()

    def close(self) -> None:
        self._resources.close()
        super().close()


def _named_ports(model: Model) -> tuple[list[ports.Named], list[ports.Named]]:
    """onert runs the first graph."""
    return ports.named_ports(model, next((s for s in model.signatures if s.graph == 0), None))


def _is_copied(model: Model, position: int) -> bool:
    """Whether this output is an input, a weight or an earlier output."""
    graph = model.graphs[0]
    place = graph.outputs[position]
    computed = any(place in operation.outputs for operation in graph.operations)
    return not computed or place in graph.outputs[:position]
