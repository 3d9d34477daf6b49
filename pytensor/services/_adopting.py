"""Results in memory that a runtime allocated: `roots.wrap`, with its slow parts done once."""

from functools import lru_cache

from pytensor._core import Handle, fast, ffi, lib, origins
from pytensor._core.calls import CData, c_text
from pytensor._core.dtypes import DType
from pytensor.tensors import roots
from pytensor.tensors.info import Shape

_OPTIONS = ffi.typeof("pt_wrap_options *")
_OPTIONS_BYTES = ffi.sizeof("pt_wrap_options")
_POINTER = ffi.typeof("void *")
_spec = lru_cache(256)(roots.c_spec)


class Adopter:
    def __init__(self, model: str, runtime: str, release: CData) -> None:
        """`release` is a C function of one pointer, which may run on any thread."""
        self._name, self._runtime = c_text(model), c_text(runtime)
        self._release = ffi.cast("pt_release_fn", release)

    def adopt(self, data: CData, shape: Shape, dtype: DType, context: CData) -> Handle:
        """`release(context)` runs when the last holder goes, and never if this raises."""
        options, origin = ffi.new(_OPTIONS), c_text(origins.here())
        options.struct_size = _OPTIONS_BYTES
        options.release, options.release_context = self._release, ffi.cast(_POINTER, context)
        options.name, options.allocator_name, options.origin = self._name, self._runtime, origin
        spec, start = _spec(shape, dtype), ffi.cast(_POINTER, data)
        return fast.make(lib.pt_tensor_wrap, spec, start, ffi.NULL, False, options)
