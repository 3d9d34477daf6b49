"""LiteRT, driven through the C library in its wheel."""

from collections.abc import Mapping
from typing import Any

from pytensor.programs.service import ModelSource, Program, Service
from pytensor.services.tflite import IDENTIFIER


def _recognises(source: ModelSource) -> bool:
    return source.suffix == ".tflite" if source.data is None else source.data[IDENTIFIER] == b"TFL3"


def _load(source: ModelSource, threads: int | None, options: Mapping[str, Any]) -> Program:
    from pytensor.services.litert.api import library

    library()  # it says what to install, where the next import would only fail
    from pytensor.services.litert.program import LitertProgram

    return LitertProgram(source, threads, options)


SERVICE = Service(
    "litert", _recognises, _load, options=("signature", "resize", "xnnpack"), has_cache=True
)
