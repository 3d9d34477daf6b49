"""Loading a model in a child process first.

A file can be well formed and still crash onert, with an operation that lacks its options, say. And
a load that it refuses leaks the file, and gives the reason only on standard error.
"""

from __future__ import annotations

from collections import deque

from pytensor._core import system
from pytensor.errors import FormatError, ServiceError
from pytensor.services.children import can_start_a_child, run_in_a_child
from pytensor.services.onert.api import library
from pytensor.services.onert.package import Package
from pytensor.services.tflite.running import Shapes

_CHILD = """
import ctypes
onert, session = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
onert.nnfw_create_session(ctypes.byref(session))
print("started", flush=True)
if status := onert.nnfw_load_model_from_file(session, os.fsencode(sys.argv[2])):
    os._exit(status)
print("loaded", flush=True)
os._exit(onert.nnfw_set_available_backends(session, b"cpu") or onert.nnfw_prepare(session))
"""
# The time limit is far more than a sound model needs, even on a busy machine.
LEAST_SECONDS = 20
_BYTES_PER_SECOND = 5_000_000
_passed: deque[bytes] = deque(maxlen=64)


def load_in_a_child(package: Package, name: str, declared: Shapes) -> None:
    """Raise if onert cannot load it, or compile it for any shapes."""
    if not can_start_a_child():
        return
    guessed = tuple(tuple(map(abs, shape)) for shape in declared)  # 1 where open
    package.declare(guessed)
    fingerprint = package.fingerprint()
    if fingerprint in _passed:
        return
    seconds = LEAST_SECONDS + package.nbytes // _BYTES_PER_SECOND
    with package.folder() as folder:
        descriptors = [file.fileno() for file in package.files]
        try:
            status, printed, reason = run_in_a_child(
                _CHILD, str(library().path), str(folder), descriptors=descriptors, seconds=seconds
            )
        except TimeoutError:
            raise ServiceError(
                f"onert had not loaded {name!r} after {seconds:.0f} s in a child process: the file "
                "is damaged, or beyond onert"
            ) from None
    if "started" not in printed:
        raise ServiceError(f"a child process could not start onert to try {name!r}: {reason}")
    if cause := system.cause_of_death(status):
        raise FormatError(
            f"{name!r} is damaged, or beyond onert: a child process that tried it ended with "
            f"{cause!r}. {reason}".rstrip()
        )
    is_lacking = "support" in reason.lower() or "NYI" in reason
    may_blame_the_guess = guessed != declared and "loaded" in printed and not is_lacking
    if status and not may_blame_the_guess:
        kind = ServiceError if is_lacking else FormatError
        raise kind(f"onert cannot load {name!r}: {reason or f'status {status}'}")
    _passed.append(fingerprint)
