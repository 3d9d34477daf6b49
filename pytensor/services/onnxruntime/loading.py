"""From a model and its options to a session of ONNX Runtime."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytensor._core import ffi, lib
from pytensor._core.calls import CData
from pytensor.errors import FormatError, ServiceError
from pytensor.programs.service import ModelSource
from pytensor.programs.snapshot import Snapshot
from pytensor.services.onnxruntime import devices
from pytensor.services.onnxruntime.allocator import Allocator
from pytensor.services.onnxruntime.api import RuntimeFailure, library
from pytensor.services.onnxruntime.pruning import without_values
from pytensor.services.onnxruntime.settings import DATA_FOLDER, Settings, read_settings
from pytensor.services.onnxruntime.stored import StoredModel
from pytensor.services.onnxruntime.zipmap import unzip_outputs

# The OrtErrorCodes that blame the runtime and not the file: engine, not implemented, provider.
_RUNTIME_FAULTS = (5, 9, 11)
_UNKNOWN_OPERATOR = "is not a registered function/op"


class LoadedSession:
    """An OrtSession, with the allocator that it uses and the model that it was made from."""

    def __init__(
        self,
        source: ModelSource,
        threads: int | None,
        options: Mapping[str, Any],
        left_out: Collection[str] = (),
    ) -> None:
        """`left_out` names values of the graph that are not to be computed."""
        api = self.api = library()
        settings = read_settings(threads, options)._replace(
            plans_memory=source.account.limit is None
        )
        self._name, self.providers = source.name, settings.providers
        self._config = settings.config
        self.stored = StoredModel(source, settings.config.get(DATA_FOLDER))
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
        with ExitStack() as stack:
            self.allocator = Allocator(api, source.account)
            stack.callback(self.allocator.close)
            session = None
            if source.cache is not None:
                from pytensor.services.onnxruntime.caching import create_cached_session

                session, self.metadata["cache"] = create_cached_session(
                    source.cache, self.stored, settings, left_out, source.account, self._create
                )
            self.pointer = session or self._create(self.stored.contents[0], settings)
            stack.callback(ffi.release, self.pointer)
            only_our_thread = list(self.providers) == [devices.CPU] and not settings.custom_ops
            self.allocator.finish_loading(is_single_threaded=threads == 1 and only_our_thread)
            self._edited, self._resources = None, stack.pop_all()
        lib.heap_trim()  # loading frees a copy of the weights, which malloc would keep

    def _create(self, model: Path | bytes, settings: Settings) -> CData:
        if self._edited and model is self.stored.contents[0]:
            model, folder = self.stored.relocated(self._edited)
            settings = settings._replace(config={**settings.config, DATA_FOLDER: str(folder)})
        elif isinstance(model, Path) and settings.config.get(DATA_FOLDER):
            model = model.read_bytes()  # only newer runtimes obey that setting for a path
        with settings.session_options(self.api) as options:
            try:
                return self.allocator.create_session(model, options)
            except RuntimeFailure as failure:
                kind = ServiceError if failure.code in _RUNTIME_FAULTS else FormatError
                message = f"ONNX Runtime cannot load {self._name!r}: {failure}"
        if _UNKNOWN_OPERATOR in message:
            message += ". If it comes from a library, name that in the option 'custom_ops'."
        if missing := self.stored.missing_beside_bytes():
            message += (
                f". The model was given as bytes, and its weights are in the file {missing!r}: "
                f"load it from its path, or give their folder as {DATA_FOLDER!r} in the option "
                "'config'."
            )
        raise kind(message)

    def snapshot(self) -> Snapshot:
        """It has the external data, so the setting that says where that was must not come along."""
        made = self.stored.snapshot()
        config = {key: value for key, value in self._config.items() if key != DATA_FOLDER}
        return replace(made, options={"config": config}) if config != self._config else made

    def close(self) -> None:
        self._resources.close()
