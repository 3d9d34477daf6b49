"""A model's options, checked, and the OrtSessionOptions that they stand for."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytensor._core import system
from pytensor._core.calls import CData
from pytensor.errors import ArgumentError, ServiceError
from pytensor.services.onnxruntime import devices
from pytensor.services.onnxruntime.api import Api, encode

DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}  # GraphOptimizationLevel
# Such as enable_cuda_graph, trt_cuda_graph_enable, enable_hip_graph and enableGraphCapture.
_REPLAYS = re.compile(r"(?=.*enable).*((cuda|hip)_?graph|graph_?capture)", re.IGNORECASE)


class Settings(NamedTuple):
    threads: int | None
    providers: devices.Providers
    config: Mapping[str, str]
    custom_ops: tuple[Path, ...]
    optimization: str
    profile: str  # how the path of the profiler's file starts; empty for no profiling
    save_as: Path | None = None  # where the runtime is to write the model once it is optimised

    @contextmanager
    def session_options(self, api: Api) -> Iterator[CData]:
        """All but the threads and the memory, which C sets as it makes the session."""
        with api.borrow(api.ReleaseSessionOptions, api.CreateSessionOptions) as options:
            api.check(api.SetSessionGraphOptimizationLevel(options, _LEVELS[self.optimization]))
            if self.profile:
                api.check(api.EnableProfiling(options, system.native_path(self.profile)))
            if self.save_as:
                api.check(api.SetOptimizedModelFilePath(options, system.native_path(self.save_as)))
            for key, value in self.config.items():
                api.check(api.AddSessionConfigEntry(options, encode(key), encode(value)))
            devices.append_providers(api, options, self.providers)
            for library in self.custom_ops:
                try:
                    api.check(api.RegisterCustomOpsLibrary_V2(options, system.native_path(library)))
                except ServiceError as failure:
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
    providers = devices.read_providers(options.get("providers") or [])
    return Settings(
        threads,
        {name: _read_entries(name, entries) for name, entries in providers.items()},
        _read_entries("config", config),
        _read_libraries(options.get("custom_ops") or []),
        optimization,
        str(options.get("profile") or ""),
    )


def _read_entries(owner: str, given: Mapping[Any, object]) -> dict[str, str]:
    """The entries of 'config' or of a provider, as the text that the runtime compares them with."""
    entries = {}
    for key, value in given.items():
        if isinstance(value, (bool, np.bool_)):
            # Most of the runtime takes anything but "1" for off. OpenVINO takes only the words.
            wants_words = "openvino" in f"{owner} {key}".lower()
            text = str(value).lower() if wants_words else str(int(value))
        elif isinstance(value, Real):
            text = str(value).removesuffix(".0")
        elif isinstance(value, (str, os.PathLike)):
            text = os.fsdecode(value)
        else:
            raise ArgumentError(
                f"{key!r} in {owner!r} must be text, a number, a boolean or a path, got {value!r}"
            )
        if _REPLAYS.match(str(key)) and text.lower() not in ("0", "false"):
            raise ArgumentError(
                f"{key!r} in {owner!r} cannot be used: a captured graph is replayed on the memory "
                "of its first run, and would ignore later inputs and outputs. Leave it out."
            )
        entries[str(key)] = text
    return entries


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
