"""Reading bytecode in a child process first.

MLIR's reader trusts its input: one wrong bit can make it crash, or never return. The child only has
to survive, since this process then finds any ordinary error for itself.
"""

from __future__ import annotations

import hashlib
from collections import deque

from pytensor.errors import FormatError, ServiceError
from pytensor.services.children import can_start_a_child, run_in_a_child

# It makes the same context as JAX does, without the seconds that importing JAX takes.
_CHILD = """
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
limit("RLIMIT_CPU", 10 + len(code) // 1_000_000)
limit("RLIMIT_DATA", 2**31 + 64 * len(code))
os.write(1, b"ready")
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
    if digest in _survived or not can_start_a_child():
        return
    child = run_in_a_child(_CHILD, stdin=code)
    if "ready" not in child.printed:
        raise ServiceError(f"jaxlib did not start in a trial of {model!r}: {child.last_words}")
    if child.status:
        raise FormatError(
            f"{model!r} is damaged: MLIR's reader ended a trial process with status "
            f"{child.status}. {child.last_words}".rstrip()
        )
    _survived.append(digest)
