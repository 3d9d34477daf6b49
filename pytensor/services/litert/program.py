"""One signature of a .tflite model as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from pytensor.errors import ArgumentError, ShapeError
from pytensor.programs.service import Inputs, ModelSource, Outputs, Results, Stop
from pytensor.programs.shape import TextInfo, unknown_name
from pytensor.programs.snapshot import Snapshot
from pytensor.services.litert import caching, dynamics, strings
from pytensor.services.litert.api import ELEMENT_TYPES, MOST_AXES, library
from pytensor.services.litert.compiled import Compiled
from pytensor.services.litert.loading import Kernels, load_copy
from pytensor.services.litert.variables import Variables
from pytensor.services.tflite import ports
from pytensor.services.tflite.editing import Edit
from pytensor.services.tflite.model import Model, Signature, read_model
from pytensor.services.tflite.running import Execute, Shapes, TfliteProgram, has_empty
from pytensor.tensors.info import Shape

_RUNTIME = ports.Runtime("LiteRT", (*ELEMENT_TYPES, "string"), MOST_AXES)
_RESIZE_HINT = (
    'For another size of batch, load the model with options={"resize": "batch"}; for other sizes '
    'on any axis, with options={"resize": True}.'
)
_CANNOT_STOP = 'XNNPACK runs it in one step, unless it is loaded with options={"xnnpack": False}'


class LitertProgram(TfliteProgram):
    alignment = 64
    overread_bytes = 16  # by XNNPACK's kernels

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        super().__init__(source.name)
        resize, xnnpack = ports.resize_option(options), options.get("xnnpack", True)
        if not isinstance(xnnpack, bool):
            raise ArgumentError(f"the option 'xnnpack' must be True or False, got {xnnpack!r}")
        self.shape_hint = "" if resize is True else _RESIZE_HINT
        self._account, self._kernels = source.account, Kernels(threads or 1, xnnpack)
        self.metadata = {}
        self._compiled: dict[bool, Compiled] = {}  # with XNNPACK, and without
        with ExitStack() as self._resources:
            with read_model(source, ["tflite"]) as model:
                signature = _choose_signature(model, options.get("signature"))
                edit = self._describe(model, signature, resize)
                self.is_stateful = model.has_state(edit.graph)
                self._variables = Variables(model, edit.graph)
                self._load(model, edit.prefix(), source.cache)
            self._usual = self._compiled_for(())
            total, delegated, parts = self._usual.count_operations()
            self.take_real_shapes()
            self._resources = self._resources.pop_all()
        # The runtime asks whether to stop before each step, and at each turn of a loop.
        can_stop = delegated == parts or model.has_loop(edit.graph)
        self.no_timeout = self.no_cancel = None if can_stop else _CANNOT_STOP
        self.metadata |= {
            "description": model.description,
            "signature": signature.key if signature else None,
            "signatures": [each.key for each in model.signatures],
            "operations": total,
            "delegates": {"XNNPACK": delegated} if delegated else {},
            "runtime_version": library().version,
        }

    def _describe(self, model: Model, signature: Signature | None, resize: ports.Resize) -> Edit:
        """Read the ports. The result is what has to change for the runtime to serve them."""
        inputs, outputs = (
            ports.with_open_dimensions(s, resize) for s in ports.named_ports(model, signature)
        )
        self.shape = ports.describe(_RUNTIME, inputs, outputs)
        edit = Edit(model, signature.graph if signature else 0)
        self.ports = ports.usable_ports(self.shape, edit.graph)
        self._has_text = any(isinstance(port, TextInfo) for port in self.ports.inputs)
        edit.keep_ports(self.ports.input_places, self.ports.output_places)
        if resize is not True:
            edit.pin_reshapes()
        graph = edit.graph
        self._may_allocate, late, unwritten = dynamics.analyse(graph, trust_shapes=not resize)
        self.late.update(late)
        self.relayed.update(unwritten)
        read = {place for operation in graph.operations for place in operation.inputs}
        outputs_read = zip(self.ports.outputs, (at in read for at in graph.outputs), strict=True)
        read_back = {str(port.name) for port, is_read in outputs_read if is_read}
        self.notes = self.ports.notes._replace(read_back=read_back)
        edit.copy_outputs(unwritten)
        edit.make_only_signature()
        return edit

    def _load(self, model: Model, prefix: bytes, cache: Path | None) -> None:
        if cache is not None:
            mapped, self.metadata["cache"] = caching.map_through_cache(
                cache, model, prefix, self._kernels, self._account
            )
            if mapped is not None:
                self._model, self._kernels = mapped.model, mapped.kernels
                self._resources.enter_context(mapped.resources)
                return
        self._model = load_copy(model, prefix, self._account)
        self._resources.callback(self._model.close)

    def _compiled_for(self, inputs: Shapes) -> Compiled:
        self._variables.check_resize(inputs)
        # XNNPACK's kernels give an empty batch any shape at all. State must stay in one place.
        xnnpack = self._kernels.xnnpack and (self.is_stateful or not has_empty(inputs))
        if xnnpack not in self._compiled:
            kernels = self._kernels if xnnpack else Kernels(self._kernels.threads, xnnpack=False)
            rooms = {place: self.room_for(place) for place in self.late}
            takes_empty = self.is_stateful or not xnnpack
            made = Compiled(
                self._model, self.ports, kernels, self._account, rooms, takes_empty=takes_empty
            )
            self._compiled[xnnpack] = self._resources.enter_context(closing(made))
        return self._compiled[xnnpack]

    def infer_shapes(self, inputs: Shapes) -> Mapping[int, Shape]:
        compiled = self._compiled_for(inputs)
        compiled.plan(inputs)
        places = range(len(self.ports.outputs))
        return {place: compiled.output_shape(place) for place in places if place not in self.late}

    def quickest_execute(self) -> Execute:
        if self._may_allocate or self._has_text or self._variables.exist:
            return self.execute
        run = self._usual.run

        def execute(inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
            try:
                return run(inputs, outputs, stop)
            except ShapeError:  # an input is empty, or too large
                pass
            return self.execute(inputs, outputs, stop)

        return execute

    def execute(self, inputs: Inputs, outputs: Outputs, stop: Stop) -> Results:
        shapes = self.shapes_of(inputs)
        known, compiled = self.shapes_for(shapes), self._compiled_for(shapes)
        if self._has_text:
            compiled.plan(shapes)
            inputs = tuple(
                strings.for_runtime(memory, self.name) if isinstance(port, TextInfo) else memory
                for port, memory in zip(self.ports.inputs, inputs, strict=True)
            )
        self._variables.written_for = shapes
        results = compiled.run(inputs, outputs, stop)
        return self._add_late(compiled, known, list(results)) if self._may_allocate else results

    def _add_late(
        self, compiled: Compiled, known: Mapping[int, Shape], results: list[Any]
    ) -> Results:
        compiled.read_layouts()
        for place, foretold in known.items():
            made = results[place]  # after a run that broke a declared shape, it may have that one
            self.check_shape(
                place, foretold if made is None else made.shape, compiled.output_shape(place)
            )
        for place in self.late:
            shape = compiled.output_shape(place)
            if isinstance(self.ports.outputs[place], TextInfo):
                results[place] = strings.from_runtime(self.room_for(place), shape, self.name)
            else:
                results[place] = self.late_result(place, shape)
        return results

    def restart(self) -> None:
        if self.is_stateful:
            self._usual.compile()
            self._variables.written_for = None

    def snapshot(self) -> Snapshot:
        self._variables.check_snapshot()
        return Snapshot("tflite", self._model.original())

    def close(self) -> None:
        self._resources.close()
        super().close()


def _choose_signature(model: Model, key: object) -> Signature | None:
    signatures = {signature.key: signature for signature in model.signatures}
    if key is None:
        return signatures.get("serving_default") or next(iter(signatures.values()), None)
    if not isinstance(key, str) or key not in signatures:
        raise unknown_name("signature", key, signatures)
    return signatures[key]
