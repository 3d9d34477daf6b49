"""Samsung's onert, driven through the C library in its wheel."""

from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service

MANIFEST = "metadata/MANIFEST"  # what makes a folder an nnpackage


def _recognises(source: ModelSource) -> bool:
    if source.path is None:
        return (source.data or b"")[4:8] == b"CIR0"
    return source.suffix == ".circle" or (source.path / MANIFEST).is_file()


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    from pytensor.services.onert.api import library

    library()  # it says what to install, where the next import would only fail
    from pytensor.services.onert.program import OnertProgram

    return OnertProgram(source, threads, options)


SERVICE = Service("onert", _recognises, _load, options=("resize",))
