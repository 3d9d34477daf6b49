"""Samsung's onert, driven through the C library in its wheel."""

from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service
from pytensor.services.onert.recognising import recognises


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    from pytensor.services.onert.api import library

    library()  # it says what to install, where the next import would only fail
    from pytensor.services.onert.program import OnertProgram

    return OnertProgram(source, threads, options)


SERVICE = Service("onert", recognises, _load, options=("resize",))
