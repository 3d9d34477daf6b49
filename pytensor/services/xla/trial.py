"""Reading bytecode in a child process first.

MLIR's reader trusts its input: one wrong bit can make it crash, or never return. The child only has
to survive, since this process then finds any ordinary error for itself.
"""

from __future__ import annotations

import hashlib
import subprocess
import sys
from collections import deque

from pytensor.errors import FormatError, ServiceError

_READY = b"ready"
# It makes the same context as JAX does, without the seconds that importing JAX takes.
_CHILD = f"""
import os, sys
sys.path[:] = sys.argv[1:]
from jaxlib import _jax
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

registry, context = ir.DialectRegistry(), ir.Context()
_jax_mlir_ext.register_dialects(registry)
context.append_dialect_registry(registry)
context.enable_multithreading(False)
_mlirHlo.register_mhlo_dialect(context)
for dialect in (_chlo, _sdy, _stablehlo):
    dialect.register_dialect(context)
code = sys.stdin.buffer.read()
if os.name == "posix":
    import resource
    for limit, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, 10 + len(code) // 1_000_000),
        (resource.RLIMIT_DATA, 2**31 + 64 * len(code)),
    ):
        try:
            if not 0 <= resource.getrlimit(limit)[0] <= most:
                resource.setrlimit(limit, (most, most))
        except (OSError, ValueError):
            pass  # macOS refuses a limit on data that is below the address space in use
os.write(1, {_READY!r})
try:
    ir.Module.parse(code, context)
    _jax.mlir.deserialize_portable_artifact(code, context)
finally:
    os._exit(0)
"""
_survived: deque[bytes] = deque(maxlen=256)


def try_reading(code: bytes, model: str) -> None:
    """Raise FormatError if reading it would be the end of this process."""
    digest = hashlib.sha256(code).digest()
    # A frozen program has no interpreter to start.
    if digest in _survived or not sys.executable or hasattr(sys, "frozen"):
        return
    command = [sys.executable, "-I", "-S", "-c", _CHILD, *map(str, sys.path)]
    child = subprocess.run(command, input=code, capture_output=True, check=False)
    last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if _READY not in child.stdout:
        raise ServiceError(f"jaxlib did not start in a trial of {model!r}: {last_words}")
    if child.returncode:
        raise FormatError(
            f"{model!r} is damaged: MLIR's reader ended a trial process with status "
            f"{child.returncode}. {last_words}".rstrip()
        )
    _survived.append(digest)
