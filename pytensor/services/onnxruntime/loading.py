"""From a model and its options to a session of ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytensor._core import check, ffi, lib, origins
from pytensor._core.calls import CData, struct
from pytensor.errors import FormatError, ServiceError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onnxruntime import devices
from pytensor.services.onnxruntime.api import library
from pytensor.services.onnxruntime.model_file import StoredModel
from pytensor.services.onnxruntime.pruning import without_values
from pytensor.services.onnxruntime.settings import DATA_FOLDER, Settings, read_settings
from pytensor.services.onnxruntime.zipmap import unzip_outputs

_UNKNOWN_OPERATOR = "is not a registered function/op"


def _missing_weights_error(source: ModelSource, missing: Path) -> FormatError:
    message = f"{source.name!r} has its weights in the file {str(missing)!r}, which is not there"
    if source.path is None:
        message += (
            ". The model was given as bytes: load it from its path, or give their folder as "
            f"{DATA_FOLDER!r} in the option 'config'."
        )
    return FormatError(message)


class LoadedSession:
    """A pt_ort_session, with the model that it was made from."""

    def __init__(
        self,
        source: ModelSource,
        threads: int | None,
        options: Mapping[str, Any],
        left_out: Collection[str] = (),
    ) -> None:
        """`left_out` names values of the graph that are not to be computed."""
        settings = read_settings(threads, options)
        api = self.api = library(for_providers=list(settings.providers) != [devices.CPU])
        self._account, self.providers = source.account, settings.providers
        self._config = settings.config
        self.stored = StoredModel(source, settings.config.get(DATA_FOLDER))
        # On Windows the runtime would abort, if the file's path is not in the local code page.
        if missing := self.stored.missing_file():
            raise _missing_weights_error(source, missing)
        # What loading adds to the program's metadata.
        self.metadata: dict[str, Any] = {
            "providers": list(self.providers),
            "runtime_version": api.version,
        }
        with self.stored.opened() as model:
            unzipped = None if self.stored.is_ort_format else unzip_outputs(model)
            self._edited: bytes | None = unzipped.model if unzipped else None
            self.metadata["labels"] = unzipped.labels if unzipped else {}
            if left_out:
                self._edited = without_values(self._edited or model, left_out)
        holder = None
        if source.cache is not None:
            from pytensor.services.onnxruntime.caching import create_cached_session

            holder, self.metadata["cache"] = create_cached_session(
                source.cache, self.stored, settings, left_out, source.account, self._create
            )
        self._holder = holder or self._create(self.stored.contents[0], settings)
        self.session, self._edited = self._holder[0], None
        lib.heap_trim()  # loading frees a copy of the weights, which malloc would keep

    def _create(self, model: Path | bytes, settings: Settings) -> CData:
        """A pointer to a pt_ort_session. Dropping it frees that, as `ffi.release` does."""
        if self._edited and model is self.stored.contents[0]:
            model, folder = self.stored.relocated(self._edited)
            settings = settings._replace(config={**settings.config, DATA_FOLDER: str(folder)})
        elif isinstance(model, Path) and settings.config.get(DATA_FOLDER):
            model = model.read_bytes()  # only newer runtimes obey that setting for a path
        holder = ffi.gc(ffi.new("pt_ort_session **"), lib.pt_ort_session_destroy)
        with settings.session_options(self.api) as options:
            given = struct(
                "pt_ort_settings",
                name=self._account.name,
                origin=origins.here(),
                path=ffi.new("char[]", os.fsencode(model)) if isinstance(model, Path) else None,
                data=None if isinstance(model, Path) else ffi.from_buffer(model),
                size_bytes=0 if isinstance(model, Path) else len(model),
                options=options,
                threads=settings.threads,
                has_other_threads=list(self.providers) != [devices.CPU]
                or bool(settings.custom_ops),
                weights=self._account.weights,
                runs=self._account.runs,
            )
            try:
                check(lib.pt_ort_session_create(self.api.ort, given, holder))
                return holder
            except (FormatError, ServiceError) as failure:
                kind, message = type(failure), str(failure)
        if _UNKNOWN_OPERATOR in message:
            message += ". If it comes from a library, name that in the option 'custom_ops'."
        raise kind(message)

    def snapshot(self) -> Snapshot:
        """It has the external data, so the setting that says where that was must not come along."""
        made = self.stored.snapshot()
        config = {key: value for key, value in self._config.items() if key != DATA_FOLDER}
        return replace(made, options={"config": config}) if config != self._config else made

    def close(self) -> None:
        ffi.release(self._holder)
