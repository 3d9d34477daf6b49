"""The wheel has two copies of the runtime: its C library, and one inside its Python module.

Providers such as CUDA's reach the core through one pointer for the whole process, so only one copy
can use them. That is always the module's, since a program may import it at any time.
"""

import os
from functools import cache
from importlib import import_module

from pytensor._core import check, fast, ffi, lib
from pytensor._core.calls import CData
from pytensor._core.switches import Switch

# While this is on, models on the CPU use the module's copy too, so that the other is never loaded.
only_the_modules = Switch()


@cache
def of_module() -> CData:
    """Its pt_ort."""
    import_module("onnxruntime").SessionOptions().register_custom_ops_library(fast.__file__)
    out = ffi.new("pt_ort **")
    check(lib.pt_ort_adopt(ffi.cast("void *", fast.ort_api_base()), out))
    return out[0]


def of_library(path: os.PathLike[str]) -> CData:
    out = ffi.new("pt_ort **")
    check(lib.pt_ort_open(os.fsencode(path), out))
    return out[0]
