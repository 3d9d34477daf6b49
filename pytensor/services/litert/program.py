"""One signature of a .tflite model as a Program."""

from __future__ import annotations

import mmap
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

from pytensor._core import Handle, lib
from pytensor._core.calls import root_of
from pytensor.programs.service import ModelSource, Obstacle
from pytensor.programs.shape import unknown_name
from pytensor.programs.snapshot import Snapshot
from pytensor.services._calls import Call, Request
from pytensor.services._tflite import ports
from pytensor.services._tflite.editing import Edit
from pytensor.services._tflite.model import Model, Signature, opened
from pytensor.services._tflite.running import FlatProgram, Shapes, has_empty
from pytensor.services.litert import dynamics
from pytensor.services.litert.api import ELEMENT_TYPES, MOST_AXES, library
from pytensor.services.litert.call import Run
from pytensor.services.litert.compiled import Compiled
from pytensor.services.litert.loading import LoadedModel
from pytensor.tensors.info import Shape
from pytensor.tensors.tensor import Tensor

_RUNTIME = ports.Runtime("LiteRT", ELEMENT_TYPES, MOST_AXES)
_OVERREAD_BYTES = 16  # XNNPACK's kernels may read this far past the end of what they are given
_AT_THE_EDGE = Obstacle(
    "the memory ends at the edge of a page, and the runtime reads past the end",
    "Use the memory that binding.allocate() gives.",
)


class CompiledModel(FlatProgram):
    alignment = 64
    overread_bytes = _OVERREAD_BYTES

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        super().__init__(source.name)
        self._threads = threads or 1
        self._compiled: dict[bool, Compiled] = {}  # with XNNPACK, and without
        with ExitStack() as self._resources:
            with opened(source, ["tflite"]) as model:
                signature = _choose(model, options.get("signature"))
                self.shape = ports.describe(_RUNTIME, *ports.named_ports(model, signature))
                prefix = self._edit(Edit(model, signature.graph if signature else 0))
                self._model = self._resources.enter_context(closing(LoadedModel(model, prefix)))
            self._has_state = model.has_state(model.graphs[signature.graph if signature else 0])
            self._element_types = (
                [ELEMENT_TYPES[port.dtype.name] for port in self.shape.parameters],
                [ELEMENT_TYPES[port.dtype.name] for port in self.shape.results],
            )
            delegated, total = self._compiled_for(()).count_operations()
            self.settle()
            self._resources = self._resources.pop_all()
        self.metadata = {
            "description": model.description,
            "signature": signature.key if signature else None,
            "signatures": [each.key for each in model.signatures],
            "operations": total,
            "delegates": {"XNNPACK": delegated} if delegated else {},
            "runtime_version": library().version,
        }

    def _edit(self, edit: Edit) -> bytes:
        names, graph = [str(port.name) for port in self.shape.results], edit.graph
        edit.pin_reshapes()
        self._may_allocate, late, unwritten = dynamics.analyse(graph, trust_shapes=True)
        self.late.update(names[position] for position in late)
        self.relayed.update(names[position] for position in unwritten)
        read = {place for operation in graph.operations for place in operation.inputs}
        self._read_again = {
            name for name, place in zip(names, graph.outputs, strict=True) if place in read
        }
        edit.relay(unwritten)
        edit.make_only_signature()
        return edit.prefix()

    def _compiled_for(self, inputs: Shapes) -> Compiled:
        # XNNPACK's kernels give an empty batch any shape at all. State must stay in one place.
        xnnpack = self._has_state or not has_empty(inputs)
        if xnnpack not in self._compiled:
            made = Compiled(self._model, len(self.shape.results), self._threads, xnnpack=xnnpack)
            self._compiled[xnnpack] = self._resources.enter_context(closing(made))
        return self._compiled[xnnpack]

    def infer_shapes(self, inputs: Shapes) -> Mapping[str, Shape]:
        compiled = self._compiled_for(inputs)
        compiled.resize(inputs)
        names = enumerate(str(port.name) for port in self.shape.results)
        return {name: compiled.output_shape(n) for n, name in names if name not in self.late}

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        if name in self._read_again and tensor.size and not _can_be_overread(tensor._view()):
            return _AT_THE_EDGE
        return super().output_obstacle(name, tensor)

    def prepare(self, request: Request) -> Call:
        return Run(self, request, self._compiled_for, self._element_types, self._may_allocate)

    def snapshot(self) -> Snapshot:
        return Snapshot("tflite", self._model.original())

    def close(self) -> None:
        self._resources.close()
        super().close()


def _choose(model: Model, key: object) -> Signature | None:
    signatures = {signature.key: signature for signature in model.signatures}
    if key is None:
        return signatures.get("serving_default") or next(iter(signatures.values()), None)
    if not isinstance(key, str) or key not in signatures:
        raise unknown_name("signature", key, signatures)
    return signatures[key]


def _can_be_overread(memory: Handle) -> bool:
    """What is read there is discarded, so all that matters is that the bytes are mapped."""
    if -(memory.address + memory.nbytes) % mmap.PAGESIZE >= _OVERREAD_BYTES:
        return True
    root = root_of(memory)
    readable = lib.pt_buffer_size_bytes(root) + lib.pt_buffer_spare_bytes(root)
    return bool(memory.offset + memory.nbytes + _OVERREAD_BYTES <= readable)
