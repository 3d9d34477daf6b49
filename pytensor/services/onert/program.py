"""A .circle or .tflite model, or an nnpackage, as a Program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from pytensor._core import Handle, fast
from pytensor.errors import DTypeError, FormatError, ServiceError
from pytensor.programs.service import Inputs, ModelSource, Outputs, Results, Stop, Transient
from pytensor.programs.shape import OpaqueInfo
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onert import hazards, trial
from pytensor.services.onert.api import ELEMENT_TYPES, MOST_AXES, library
from pytensor.services.onert.model_files import ModelFiles
from pytensor.services.onert.package import Package
from pytensor.services.onert.session import Session
from pytensor.services.tflite import ports
from pytensor.services.tflite.model import Model, read_model
from pytensor.services.tflite.running import Shapes, TfliteProgram, has_empty
from pytensor.services.usable import UsablePorts
from pytensor.tensors.info import Shape, fixed_shape

_RUNTIME = ports.Runtime("onert", ELEMENT_TYPES, MOST_AXES)


class OnertProgram(TfliteProgram):
    no_timeout = no_cancel = "onert cannot stop a run"
    shape_hint = 'For another size of batch, load the model with options={"resize": "batch"}.'
    _session: Session | None = None  # compiled for the latest new shapes, and resized for others

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        super().__init__(source.name)
        # Its kernels do not check other dimensions against their weights.
        resize: ports.Resize = "batch" if ports.resize_option(options) else False
        if resize:
            self.shape_hint = 'onert resizes only the batch: the service "litert" resizes any axis.'
        self.metadata = {"backends": ["cpu"], "runtime_version": library().version}
        self._files, self._account = ModelFiles(source), source.account
        with ExitStack() as stack:
            self._package = stack.enter_context(closing(Package(self._files.wiring, threads)))
            with ExitStack() as files:
                formats = "circle", "tflite"
                models = [files.enter_context(read_model(m, formats)) for m in self._files.models]
                self._read(models, resize)
            if self.ports.outputs:
                trial.load_in_a_child(self._package, self.name, self._declared)
            stack.callback(self._replace_session, None)
            self.take_real_shapes()
            if not any(-1 in shape or 0 in shape for shape in self._declared):
                self._package.close()  # it will never be compiled again
            self._resources = stack.pop_all()

    def _read(self, models: list[Model], resize: ports.Resize) -> None:
        all_inputs, all_outputs = zip(*map(_named_ports, models), strict=True)
        self._graph = models[0].graphs[0]
        given, taken = self._files.outer_ports([model.graphs[0] for model in models])
        inputs = ports.with_open_dimensions([all_inputs[model][at] for model, at in given], resize)
        outputs = [all_outputs[model][at] for model, at in taken]
        self.shape = ports.describe(_RUNTIME, inputs, ports.with_open_dimensions(outputs, resize))
        self.metadata["description"] = models[0].description
        self.ports = self._usable_ports(is_wired=len(models) > 1)
        self.notes = self.ports.notes
        values = [inputs[place][1] for place in self.ports.input_places]
        self._declared = tuple(value.dims for value in values)
        if len(models) > 1 and any(-1 in shape for shape in self._declared):
            raise FormatError(
                f"{self.name!r} has several models and an input with an open dimension, which "
                "onert cannot run: convert them with fixed shapes"
            )
        self._may_hide_a_batch = set()
        for place, declared in enumerate(self.ports.output_places):
            model, position = taken[declared]
            if _is_copied(models[model], position):
                self.relayed.add(place)
            if ports.may_hide_a_batch(values, outputs[declared][1]):
                self._may_hide_a_batch.add(place)
            # Compiling reports the shape after one turn of a loop.
            if len(models[model].graphs) > 1 and fixed_shape(self.ports.outputs[place]) is None:
                self.late.add(place)
        for each in models:
            hazards.check_operations(each, is_resizable=any(-1 in s for s in self._declared))
            self._package.add(each, self.ports if len(models) == 1 else None)
        for place, value in zip(self.ports.input_places, values, strict=True):
            self._package.add_input(given[place][0], value)

    def _usable_ports(self, *, is_wired: bool) -> UsablePorts:
        for port in self.shape.parameters + self.shape.results:
            if is_wired and isinstance(port, OpaqueInfo):
                raise DTypeError(
                    f"{self.name!r} has several models and the port {port.name!r} is {port}, which "
                    "onert cannot run"
                )
        return ports.usable_ports(self.shape, self._graph)

    def _compile(self, shapes: Shapes) -> Session:
        return Session(self._package, self.name, self.ports, shapes)

    def infer_shapes(self, inputs: Shapes) -> Mapping[int, Shape]:
        """A session that is resized tells the outputs' shapes only after a run, so compile."""
        if has_empty(inputs):
            self._check_empty(inputs)
            with closing(self._compile(inputs)) as session:
                return self._read_shapes(session, inputs)
        if self._session and len(self.late) == len(self.ports.outputs):
            return {}
        self._replace_session(session := self._compile(inputs))
        return self._read_shapes(session, inputs)

    def _replace_session(self, session: Session | None) -> None:
        before, self._session = self._session, session
        if before:
            before.close()

    def _check_empty(self, inputs: Shapes) -> None:
        empty = [self.ports.input_places[n] for n, shape in enumerate(inputs) if 0 in shape]
        if self._files.wiring or hazards.computes_on_nothing(self._graph, empty):
            raise ServiceError(
                f"input {self.shape.parameters[empty[0]].name!r} of {self.name!r} has no elements, "
                "which onert gets right only for a cache that is joined to something else"
            )

    def _read_shapes(self, session: Session, inputs: Shapes) -> dict[int, Shape]:
        pairs = zip(self._declared, inputs, strict=True)
        is_batched = any(declared[:1] == (-1,) and shape[0] != 1 for declared, shape in pairs)
        shapes = {}
        for place, port in enumerate(self.ports.outputs):
            shape = session.output_shape(place)
            # Where compiling cannot work a shape out, it may repeat the file's.
            is_doubtful = is_batched and place in self._may_hide_a_batch and shape[:1] == (1,)
            if -1 in shape or (port.shape is None and not shape) or is_doubtful:
                self.late.add(place)
            if place not in self.late:
                shapes[place] = shape
        return shapes

    def may_copy(self, places: Sequence[int]) -> bool:
        # With open inputs, an output may turn out to be late.
        return self.fixed_inputs() is None or super().may_copy(places)

    def execute(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        shapes = tuple([memory.shape for memory in inputs])
        known = self.shapes_for(shapes)
        if has_empty(shapes):
            with closing(self._compile(shapes)) as session:
                return self._run(session, inputs, shapes, outputs, known)
        assert self._session  # finding the outputs' shapes has made one
        return self._run(self._session, inputs, shapes, outputs, known)

    def _run(
        self,
        session: Session,
        inputs: Inputs,
        shapes: Shapes,
        outputs: Outputs,
        known: Mapping[int, Shape],
    ) -> Results:
        results: list[Handle | Transient | None] = [None] * len(outputs)
        spans = []
        for place, memory in enumerate(outputs):
            if place not in known:
                room = self.room_for(place)
                spans.append((room.ctypes.data, room.nbytes))
                continue
            if memory is None:
                dtype = self.ports.outputs[place].dtype
                memory = results[place] = fast.allocate(known[place], dtype, None, False, self.name)
                self._account.charge(memory)
            spans.append((memory.address, memory.nbytes))
        session.run(inputs, shapes, spans)
        for place in range(len(outputs)):
            if place in known:
                self.check_shape(place, known[place], session.output_shape(place))
            else:
                results[place] = self.late_result(place, session.output_shape(place))
        return results

    def snapshot(self) -> Snapshot:
        return self._files.snapshot()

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
