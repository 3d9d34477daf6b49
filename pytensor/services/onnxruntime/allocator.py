"""One model's memory inside ONNX Runtime. csrc/services/ort_allocator.h has the other half."""

from __future__ import annotations

import os
from functools import partial
from operator import attrgetter
from pathlib import Path

from pytensor._core import ffi, lib, origins
from pytensor._core.calls import CData, c_text, in_one_step, owning_call, py_text
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import OutOfMemoryError
from pytensor.memory.accounts import ModelAccount
from pytensor.services.onnxruntime.api import Api

# The runtime has one slot for an allocator, which a session reads as it is made.
_slot = ForkSafeLock()


class Allocator:
    def __init__(self, api: Api, account: ModelAccount) -> None:
        self._api, self._account = api, account
        made = owning_call(
            lib.ort_allocator_release,
            lib.ort_allocator_create,
            c_text(account.name),
            account.weights,
            ffi.cast("ort_allocator *", api.allocator),
            ffi.cast("ort_terminate_fn", api.RunOptionsSetTerminate),
        )()
        if not made:
            raise OutOfMemoryError(f"there is no memory to load {account.name!r}")
        self.pointer = made

    def create_session(self, model: Path | bytes, options: CData) -> CData:
        """An OrtSession that allocates here. Dropping it frees it, as `ffi.release` does."""
        api = self._api
        load = ffi.new("ort_load *")
        load.from_path = ffi.cast("ort_load_path_fn", api.CreateSession)
        load.from_bytes = ffi.cast("ort_load_bytes_fn", api.CreateSessionFromArray)
        load.env, load.options = api.env, options
        load.origin = _origin = c_text(origins.here())
        if isinstance(model, Path):
            load.model = _path = ffi.new("char[]", os.fsencode(model))
        else:
            load.model, load.size_bytes = ffi.from_buffer(model), len(model)
        steps = (
            partial(api.RegisterAllocator, api.env, self.pointer),
            partial(lib.ort_allocator_load, self.pointer, load),
            partial(api.UnregisterAllocator, api.env, api.host_memory),
            owning_call(api.ReleaseSession, attrgetter("session"), load),
        )
        *statuses, session = _slot.call(in_one_step, *steps)
        try:
            for status in statuses:
                api.check(status)
        finally:
            if load.holder.is_stopped:
                ffi.release(session)
                raise OutOfMemoryError(py_text(load.holder.why)) from None
        return session

    def finish_loading(self, *, is_single_threaded: bool) -> None:
        """What is allocated from now on is a run's, and counts against the model's limit."""
        lib.ort_allocator_finish_loading(self.pointer, self._account.runs, is_single_threaded)

    def close(self) -> None:
        ffi.release(self.pointer)
