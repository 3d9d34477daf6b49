"""An ONNX Runtime session as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pytensor.errors import ArgumentError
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
            self._on_device = None
            if self.targets != ("cpu",):
                self._on_device = devices.ports_on_device(api, session, self.shape)
        except BaseException:
            loaded.close()
            raise

    @cached_property
    def _readers(self) -> graph.Readers:
        with self._loaded.stored.opened() as model:
            return graph.Readers(model)

    def check_in_place(self, outputs_to_inputs: Mapping[str, str]) -> None:
        if self._loaded.stored.is_ort_format:
            raise ArgumentError(
                f"{self._name!r} is in the .ort format, whose graph cannot be checked for an "
                "update in place: load the .onnx file, or carry without in_place"
            )
        self._readers.check_in_place(outputs_to_inputs)

    def runner(self, outputs: tuple[str, ...], ops: tuple[str, ...]) -> Runner:
        return SessionRunner(self, self._loaded, self._name, outputs, self._on_device)

    def snapshot(self) -> Snapshot:
        return self._loaded.stored.snapshot()

    def close(self) -> None:
        self._loaded.close()
