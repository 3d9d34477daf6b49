"""An ONNX Runtime session as a Program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from pytensor._core.calls import CData
from pytensor.errors import ArgumentError, FormatError, ServiceError
from pytensor.programs.service import Call, ModelSource, Obstacle, Program, Request
from pytensor.programs.shape import ProgramShape, by_name
from pytensor.programs.snapshot import Snapshot
from pytensor.programs.staging import ALIASES_INPUT
from pytensor.services.onnxruntime import describing, devices
from pytensor.services.onnxruntime.allocator import Allocator
from pytensor.services.onnxruntime.api import QUIET, RuntimeFailure, encode, library
from pytensor.services.onnxruntime.call import Run, Runner
from pytensor.services.onnxruntime.stored import StoredModel
from pytensor.tensors.tensor import Tensor

# The OrtErrorCodes that blame the runtime and not the file: engine, not implemented, provider.
_RUNTIME_FAULTS = (5, 9, 11)


class Session(Program):
    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        api = self._api = library()
        providers = devices.read_providers(options.get("providers") or [])
        config = options.get("config") or {}
        if not isinstance(config, Mapping):
            raise ArgumentError(f"the option 'config' must be a dict, got {config!r}")
        self._stored = StoredModel(source)
        with ExitStack() as stack:
            self._allocator = Allocator(api, source.name)
            stack.callback(self._allocator.close)
            with api.borrow(api.ReleaseSessionOptions, api.CreateSessionOptions) as settings:
                api.check(api.SetSessionLogSeverityLevel(settings, QUIET))
                api.check(api.SetIntraOpNumThreads(settings, threads or 0))
                for key, value in {**config, "session.use_env_allocators": 1}.items():
                    api.check(api.AddSessionConfigEntry(settings, encode(key), encode(value)))
                devices.append_providers(api, settings, providers)
                self._session = self._create(source, settings)
            stack.callback(api.ReleaseSession, self._session)
            self._allocator.check(self._allocator.watch)

            optional = describing.read_ports(api, self._session, "OverridableInitializer")
            self.shape = ProgramShape(
                describing.read_ports(api, self._session, "Input") + optional,
                describing.read_ports(api, self._session, "Output"),
                frozenset(by_name(optional)),
            )
            self.metadata = {
                **describing.read_metadata(api, self._session),
                "providers": list(providers),
                "runtime_version": api.version,
            }
            self.targets = devices.targets_of(providers)
            self._inputs = by_name(self.shape.parameters)
            self._runner = Runner(api, self._session, self._allocator, source.name, self.shape)
            if self.targets != ("cpu",):
                self._runner.on_device = devices.ports_on_device(api, self._session, self.shape)
            self._resources = stack.pop_all()

    def _create(self, source: ModelSource, settings: CData) -> CData:
        api, data = self._api, source.data or b""
        try:
            with self._allocator.registered(), self._allocator.tracked():
                if source.path is not None:
                    return api.get(api.CreateSession, api.env, os.fsencode(source.path), settings)
                return api.get(api.CreateSessionFromArray, api.env, data, len(data), settings)
        except RuntimeFailure as failure:
            self._allocator.check(self._allocator.watch)
            kind = ServiceError if failure.code in _RUNTIME_FAULTS else FormatError
            raise kind(f"ONNX Runtime cannot load {source.name!r}: {failure}") from None

    def output_obstacle(self, name: str, tensor: Tensor) -> Obstacle | None:
        # The runtime would hand the input back, and silently leave this memory unwritten.
        return ALIASES_INPUT if name in self._inputs else None

    def prepare(self, request: Request) -> Call:
        return Run(self._runner, request)

    def snapshot(self) -> Snapshot:
        return self._stored.snapshot()

    def close(self) -> None:
        self._resources.close()
