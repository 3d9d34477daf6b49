"""The binding layer: the two extension modules, and the process-wide state that goes with them."""

import atexit
import os
import sys
from importlib.util import find_spec

if find_spec("pytensor._core._fast") is None:
    # Python was started in a checkout, whose source hides the installed package and has nothing
    # compiled. Take the extension modules from the installed one.
    __path__ += [os.path.join(entry, "pytensor", "_core") for entry in sys.path]  # noqa: PTH118
    if find_spec("pytensor._core._fast") is None:
        raise ImportError("pytensor's C code is not built: run `pip install .` in its checkout")

# Free-threaded Python turns the GIL on as it loads the extension modules, unless it is told not to.
if getattr(sys.flags, "gil", None) == 0:
    raise ImportError("pytensor needs the GIL: start Python without PYTHON_GIL=0 or -X gil=0")

from pytensor._core import _fast as fast
from pytensor._core import dtypes, origins, system
from pytensor._core._cffi import ffi, lib
from pytensor._core._fast import Handle
from pytensor._core.status import check, error_for

__all__ = ["IS_FREE_THREADED", "Handle", "check", "fast", "ffi", "lib"]

IS_FREE_THREADED = "free-threading" in sys.version

fast.configure(error_for, dtypes.from_code, dtypes.code_of)
fast.configure_making(
    ffi.cast,
    ffi.typeof("pt_tensor *"),
    ffi.typeof("pt_tensor **"),
    origins.tracking.holders,
    origins.here,
)
atexit.register(fast.shut_down)
system.on_fork(after_in_child=fast.after_fork)
