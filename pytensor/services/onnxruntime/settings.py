"""A model's options, checked, and the OrtSessionOptions that they stand for."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pytensor._core.calls import CData
from pytensor.errors import ArgumentError, ServiceError
from pytensor.services.onnxruntime import devices
from pytensor.services.onnxruntime.api import QUIET, Api, RuntimeFailure, encode

DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}  # GraphOptimizationLevel


class Settings(NamedTuple):
    threads: int | None
    providers: devices.Providers
    config: Mapping[str, str]
    custom_ops: tuple[Path, ...]
    optimization: str
    profile: str  # how the path of the profiler's file starts; empty for no profiling
    # The runtime then takes one larger block for shapes that it has seen before. That is quicker,
    # but under a limit a request could pass once and fail the next time.
    plans_memory: bool = True
    save_as: Path | None = None  # where the runtime is to write the model once it is optimised

    @contextmanager
    def session_options(self, api: Api) -> Iterator[CData]:
        with api.borrow(api.ReleaseSessionOptions, api.CreateSessionOptions) as options:
            api.check(api.SetSessionLogSeverityLevel(options, QUIET))
            api.check(api.SetIntraOpNumThreads(options, self.threads or 0))
            api.check(api.SetSessionGraphOptimizationLevel(options, _LEVELS[self.optimization]))
            if self.profile:
                api.check(api.EnableProfiling(options, os.fsencode(self.profile)))
            if not self.plans_memory:
                api.check(api.DisableMemPattern(options))
            if self.save_as:
                api.check(api.SetOptimizedModelFilePath(options, os.fsencode(self.save_as)))
            for key, value in {**self.config, "session.use_env_allocators": "1"}.items():
                api.check(api.AddSessionConfigEntry(options, encode(key), encode(value)))
            devices.append_providers(api, options, self.providers)
            for library in self.custom_ops:
                try:
                    api.check(api.RegisterCustomOpsLibrary_V2(options, os.fsencode(library)))
                except RuntimeFailure as failure:
                    raise ServiceError(
                        f"{str(library)!r} does not load as a library of operators: {failure}"
                    ) from None
            yield options


def read_settings(threads: int | None, options: Mapping[str, Any]) -> Settings:
    config = options.get("config") or {}
    if not isinstance(config, Mapping):
        raise ArgumentError(f"the option 'config' must be a dict, got {config!r}")
    optimization = options.get("optimization", "all")
    if not isinstance(optimization, str) or optimization not in _LEVELS:
        raise ArgumentError(
            f"the option 'optimization' must be one of {', '.join(map(repr, _LEVELS))}, "
            f"got {optimization!r}"
        )
    return Settings(
        threads,
        devices.read_providers(options.get("providers") or []),
        {str(key): str(value) for key, value in config.items()},
        _read_libraries(options.get("custom_ops") or []),
        optimization,
        str(options.get("profile") or ""),
    )


def _read_libraries(given: object) -> tuple[Path, ...]:
    paths = []
    for entry in given if isinstance(given, (list, tuple)) else [given]:
        if not isinstance(entry, (str, os.PathLike)):
            raise ArgumentError(
                f"the option 'custom_ops' must be a library's path or a list of them, got {entry!r}"
            )
        if not Path(entry).is_file():
            raise FileNotFoundError(errno.ENOENT, "No such library of operators", os.fspath(entry))
        paths.append(Path(entry).absolute())
    return tuple(paths)
