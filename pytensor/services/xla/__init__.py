"""XLA's compiler and CPU runtime, through jaxlib, for StableHLO modules."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service
from pytensor.services.wheels import not_installed_error
from pytensor.services.xla.recognising import recognises


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    if not (find_spec("jax") and find_spec("jaxlib")):
        raise not_installed_error("xla", "xla")
    from pytensor.services.xla.program import ModuleProgram

    return ModuleProgram(source, options)


SERVICE = Service("xla", recognises, _load, options=("platform_index",), has_threads=False)
