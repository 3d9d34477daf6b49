"""An ONNX Runtime session as a Program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import Call, ModelSource, Obstacle, Program, Request
from pytensor.programs.shape import ProgramShape, by_name
from pytensor.programs.snapshot import Snapshot
from pytensor.programs.staging import ALIASES_INPUT
from pytensor.services.onnxruntime import describing, devices
from pytensor.services.onnxruntime.call import Run, Runner
from pytensor.services.onnxruntime.loading import LoadedSession
from pytensor.tensors.tensor import Tensor


class Session(Program):
    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        loaded = self._loaded = LoadedSession(source, threads, options)
        api, session = loaded.api, loaded.pointer
        try:
            optional = describing.read_ports(api, session, "OverridableInitializer")
            self.shape = ProgramShape(
                describing.read_ports(api, session, "Input") + optional,
                describing.read_ports(api, session, "Output"),
                frozenset(by_name(optional)),
            )
            self.metadata = {**describing.read_metadata(api, session), **loaded.metadata}
            self.targets = devices.targets_of(loaded.providers)
            self._inputs = by_name(self.shape.parameters)
            self._runner = Runner(api, session, loaded.allocator, source.name, self.shape)
            if self.targets != ("cpu",):
                self._runner.on_device = devices.ports_on_device(api, session, self.shape)
        except BaseException:
            loaded.close()
            raise

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        # The runtime would hand the input back, and silently leave this memory unwritten.
        return ALIASES_INPUT if name in self._inputs else None

    def prepare(self, request: Request) -> Call:
        return Run(self._runner, request)

    def snapshot(self) -> Snapshot:
        return self._loaded.stored.snapshot()

    def close(self) -> None:
        self._loaded.close()
