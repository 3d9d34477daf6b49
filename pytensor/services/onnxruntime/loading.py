"""From a model and its options to a session of ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from pytensor._core.calls import CData
from pytensor.errors import ArgumentError, FormatError, ServiceError
from pytensor.programs.service import ModelSource
from pytensor.services.onnxruntime import devices
from pytensor.services.onnxruntime.allocator import Allocator
from pytensor.services.onnxruntime.api import QUIET, RuntimeFailure, encode, library
from pytensor.services.onnxruntime.stored import StoredModel

# The OrtErrorCodes that blame the runtime and not the file: engine, not implemented, provider.
_RUNTIME_FAULTS = (5, 9, 11)


class LoadedSession:
    """An OrtSession, with the allocator that it uses and the model that it was made from."""

    def __init__(
        self, source: ModelSource, threads: int | None, options: Mapping[str, Any]
    ) -> None:
        api = self.api = library()
        self.providers = devices.read_providers(options.get("providers") or [])
        config = options.get("config") or {}
        if not isinstance(config, Mapping):
            raise ArgumentError(f"the option 'config' must be a dict, got {config!r}")
        self.stored = StoredModel(source)
        with ExitStack() as stack:
            self.allocator = Allocator(api, source.name)
            stack.callback(self.allocator.close)
            with api.borrow(api.ReleaseSessionOptions, api.CreateSessionOptions) as settings:
                api.check(api.SetSessionLogSeverityLevel(settings, QUIET))
                api.check(api.SetIntraOpNumThreads(settings, threads or 0))
                for key, value in {**config, "session.use_env_allocators": 1}.items():
                    api.check(api.AddSessionConfigEntry(settings, encode(key), encode(value)))
                devices.append_providers(api, settings, self.providers)
                self.pointer = self._create(source, settings)
            stack.callback(api.ReleaseSession, self.pointer)
            self.allocator.check(self.allocator.watch)
            # What loading adds to the program's metadata.
            self.metadata = {"providers": list(self.providers), "runtime_version": api.version}
            self._resources = stack.pop_all()

    def _create(self, source: ModelSource, settings: CData) -> CData:
        api, data = self.api, source.data or b""
        try:
            with self.allocator.registered(), self.allocator.tracked():
                if source.path is not None:
                    return api.get(api.CreateSession, api.env, os.fsencode(source.path), settings)
                return api.get(api.CreateSessionFromArray, api.env, data, len(data), settings)
        except RuntimeFailure as failure:
            self.allocator.check(self.allocator.watch)
            kind = ServiceError if failure.code in _RUNTIME_FAULTS else FormatError
            raise kind(f"ONNX Runtime cannot load {source.name!r}: {failure}") from None

    def close(self) -> None:
        self._resources.close()
