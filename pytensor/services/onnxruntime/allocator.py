"""One model's memory inside ONNX Runtime. csrc/services/ort_allocator.h has the other half."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pytensor._core import ffi, lib, origins
from pytensor._core.calls import CData, c_text, py_text
from pytensor._core.locks import ForkSafeLock
from pytensor.errors import OutOfMemoryError
from pytensor.services.onnxruntime.api import Api

# The runtime has one slot for an allocator, which a session reads as it is made.
_slot = ForkSafeLock()


class Allocator:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._name = api, name
        self.pointer = lib.ort_allocator_create(
            c_text(name),
            ffi.cast("ort_allocator *", api.allocator),
            ffi.cast("ort_terminate_fn", api.RunOptionsSetTerminate),
        )
        if not self.pointer:
            raise OutOfMemoryError(f"there is no memory to load {name!r}")
        self.refusals = lib.ort_allocator_refusals(self.pointer)
        self._renewing = ForkSafeLock()
        self.watch = self._new_watch()

    def _new_watch(self) -> tuple[CData, int]:
        """Run options for every run until the next refusal, and the count of refusals before it."""
        api = self._api
        options = ffi.gc(api.get(api.CreateRunOptions), api.ReleaseRunOptions)
        return options, lib.ort_allocator_watch(self.pointer, options)

    def check(self, watch: tuple[CData, int]) -> None:
        """Raise if a block was refused since `watch`, whose options are then spent."""
        if self.refusals[0] == watch[1]:
            return
        with self._renewing:
            if self.watch is watch:
                self.watch = self._new_watch()
        text = ffi.new("char[1024]")
        lib.ort_allocator_explain(self.pointer, text, len(text))
        raise OutOfMemoryError(
            f"{self._name!r} ran out of working memory: {py_text(text)}"
        ) from None

    @contextmanager
    def registered(self) -> Iterator[None]:
        api = self._api
        with _slot:
            api.check(api.RegisterAllocator(api.env, self.pointer))
            try:
                yield
            finally:
                api.check(api.UnregisterAllocator(api.env, api.host_memory))

    @contextmanager
    def tracked(self) -> Iterator[None]:
        """Give the caller's line to what the runtime allocates meanwhile, on any thread."""
        lib.ort_allocator_set_origin(self.pointer, c_text(origins.here()))
        try:
            yield
        finally:
            lib.ort_allocator_set_origin(self.pointer, ffi.NULL)

    def close(self) -> None:
        lib.ort_allocator_watch(self.pointer, ffi.NULL)
        lib.ort_allocator_release(self.pointer)
