"""An ONNX Runtime session as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor.errors import ArgumentError, StateError
from pytensor.programs.service import ModelSource, Program, Runner
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onnxruntime import describing, devices, graph
from pytensor.services.onnxruntime.loading import LoadedSession
from pytensor.services.onnxruntime.runner import SessionRunner


class Session(Program):
    no_timeout = no_cancel = None

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        loaded = self._loaded = LoadedSession(source, threads, options)
        api, session, self._name = loaded.api, loaded.pointer, source.name
        try:
            self.shape = describing.read_shape(api, session)
            self.metadata = {**describing.read_metadata(api, session), **loaded.metadata}
            self.targets = devices.targets_of(loaded.providers)
            self._readers = self._read_sharing()
            self._on_device = None
            if self.targets != ("cpu",):
                self._on_device = devices.ports_on_device(api, session, self.shape)
        except BaseException:
            loaded.close()
            raise

    def _read_sharing(self) -> graph.Readers | None:
        """Read now where an update in place is possible, since the file may be replaced later."""
        if self._loaded.stored.is_ort_format or len(self.shape.results) < 2:
            return None
        with self._loaded.stored.opened() as model:
            return graph.Readers(model) if graph.opset_version(model, graph.CONTRIBUTED) else None

    def check_in_place(self, outputs_to_inputs: Mapping[str, str]) -> None:
        if self._loaded.api.series < (1, 26):
            raise ArgumentError(
                f"ONNX Runtime {self._loaded.api.version} does not check a length against the "
                'capacity: run `pip install "onnxruntime>=1.26"`, or carry without in_place'
            )
        if self._loaded.stored.is_ort_format:
            raise ArgumentError(
                f"{self._name!r} is in the .ort format, whose graph cannot be checked for an "
                "update in place: load the .onnx file, or carry without in_place"
            )
        if self._readers is None:  # it will be refused, and the graph says for which operator
            try:
                with self._loaded.stored.opened() as model:
                    self._readers = graph.Readers(model)
            except StateError:
                raise ArgumentError(
                    f"{self._name!r} has no operator that is made to share its past and present: "
                    "carry without in_place"
                ) from None
        self._readers.check_in_place(outputs_to_inputs)

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        return SessionRunner(self, self._loaded, self._name, outputs, self._on_device)

    def snapshot(self) -> Snapshot:
        return self._loaded.snapshot()

    def close(self) -> None:
        self._loaded.close()
