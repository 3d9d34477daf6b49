"""A TF_Session and its graph."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pytensor._core import lib
from pytensor._core.calls import CData
from pytensor.errors import FormatError, ServiceError
from pytensor.services.tensorflow import api, messages
from pytensor.services.tensorflow.api import RuntimeFailure, call_checked, ffi
from pytensor.services.tensorflow.flow import Edge
from pytensor.services.tensorflow.messages import Message

# The TF_Codes that blame the runtime and not the file: exhausted, not implemented.
_RUNTIME_FAULTS = (8, 12)


class Session:
    """Make one, call one of the two `load` methods, and `close` it whatever happens."""

    def __init__(self, name: str, threads: int | None) -> None:
        self.tf = api.library()
        self.name, self.threads = name, threads or lib.pt_restricted_cpu_count() or None
        self.graph = self.tf.TF_NewGraph()
        self.pointer = ffi.NULL

    def load_graph(self, data: bytes) -> None:
        with self._loading() as settings:
            self.extend(data)
            self.pointer = call_checked(self.tf.TF_NewSession, self.graph, settings)

    def extend(self, data: bytes) -> None:
        """Add a GraphDef's nodes to the graph."""
        tf = self.tf
        with ffi.gc(tf.TF_NewImportGraphDefOptions(), tf.TF_DeleteImportGraphDefOptions) as options:
            call_checked(tf.TF_GraphImportGraphDef, self.graph, api.buffer_over(data), options)

    def load_saved_model(self, folder: Path, tags: Sequence[str]) -> Message:
        """Returns the MetaGraphDef."""
        strings = [ffi.new("char[]", tag.encode()) for tag in tags]
        with api.new_buffer() as meta, self._loading() as settings:
            arguments = settings, ffi.NULL, os.fsencode(folder), strings, len(tags), self.graph
            self.pointer = call_checked(self.tf.TF_LoadSessionFromSavedModel, *arguments, meta)
            return messages.parse("MetaGraphDef", api.contents(meta), self.name)

    @contextmanager
    def _loading(self) -> Iterator[CData]:
        tf = self.tf
        config = messages.new(
            "ConfigProto",
            # On a GPU, every input and result would cross the bus uncounted.
            device_count=[{"key": "GPU", "value": 0}],
            allow_soft_placement=True,
            use_per_session_threads=True,
            intra_op_parallelism_threads=self.threads or 0,
            inter_op_parallelism_threads=1,
        ).SerializeToString()
        with (
            ffi.gc(tf.TF_NewSessionOptions(), tf.TF_DeleteSessionOptions) as settings,
            api.unshared_threads(required=self.threads is not None),
        ):
            call_checked(tf.TF_SetConfig, settings, config, len(config))
            try:
                yield settings
            except RuntimeFailure as failure:
                kind = ServiceError if failure.code in _RUNTIME_FAULTS else FormatError
                raise kind(f"TensorFlow cannot load {self.name!r}: {failure}") from None

    def operation(self, name: str) -> CData:
        return self.tf.TF_GraphOperationByName(self.graph, name.encode())

    def count_outputs(self, operation: str) -> int:
        return int(self.tf.TF_OperationNumOutputs(self.operation(operation)))

    def output(self, edge: Edge) -> tuple[CData, int]:
        """A TF_Output, of an edge that exists."""
        return self.operation(edge.node), edge.slot

    def type_of(self, edge: Edge) -> int:
        return int(self.tf.TF_OperationOutputType(self.output(edge)))

    def shape_of(self, edge: Edge) -> list[int] | None:
        output = self.output(edge)
        rank = call_checked(self.tf.TF_GraphGetTensorNumDims, self.graph, output)
        if rank < 0:
            return None
        sizes = ffi.new("int64_t[]", rank)
        call_checked(self.tf.TF_GraphGetTensorShape, self.graph, output, sizes, rank)
        return list(sizes)

    def has_state(self, kind: str) -> bool:
        """Whether this kind of operation has anywhere to keep an operand. An unknown one may."""
        with api.new_buffer() as found:
            try:
                call_checked(self.tf.TF_GraphGetOpDef, self.graph, kind.encode(), found)
            except RuntimeFailure:
                return True
            definition = messages.parse("OpDef", api.contents(found), self.name)
        return definition.is_stateful or any(operand.is_ref for operand in definition.input_arg)

    def run_operation(self, name: str, purpose: str, feed: tuple[Edge, Path] | None = None) -> None:
        """Run one for its effect, with a path as the value of one edge. `purpose` is a verb."""
        tf, text = self.tf, os.fsencode(feed[1] if feed else "")
        feeds, targets = [self.output(feed[0])] if feed else [], [self.operation(name)]
        if not targets[0] or not all(operation for operation, _ in feeds):
            raise FormatError(f"the saver of {self.name!r} names operations that it does not have")
        made = tf.TF_AllocateTensor(api.STRING, ffi.NULL, 0, api.STRING_BYTES)
        with ffi.gc(made, tf.TF_DeleteTensor) as path:
            # A view of `text`, since deleting such a tensor does not free a string of its own.
            tf.TF_StringInit(tf.TF_TensorData(path))
            tf.TF_StringAssignView(tf.TF_TensorData(path), text, len(text))
            arguments = feeds, [path], len(feeds), ffi.NULL, ffi.NULL, 0, targets, 1, ffi.NULL
            try:
                call_checked(tf.TF_SessionRun, self.pointer, ffi.NULL, *arguments)
            except RuntimeFailure as error:
                raise ServiceError(f"TensorFlow cannot {purpose} {self.name!r}: {error}") from None

    def close(self) -> None:
        pointer, graph, self.pointer, self.graph = self.pointer, self.graph, ffi.NULL, ffi.NULL
        if pointer:
            with suppress(RuntimeFailure):  # deleting frees it all the same
                call_checked(self.tf.TF_CloseSession, pointer)
            call_checked(self.tf.TF_DeleteSession, pointer)
        self.tf.TF_DeleteGraph(graph)
