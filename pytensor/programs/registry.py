"""Finding services by name or by model. They are named here and imported on demand."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from pytensor.errors import FormatError, ServiceError, UnknownNameError
from pytensor.programs.service import ModelSource, Service

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

BUILT_IN = ("onnxruntime", "tensorflow", "litert", "xla", "onert")
ENTRY_POINT_GROUP = "pytensor.services"


def _built_in(name: str) -> Service:
    service: Service = import_module(f"pytensor.services.{name}").SERVICE
    return service


def _installed() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # slow, and seldom needed

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def _load(name: str, point: EntryPoint) -> Service:
    try:
        service = point.load()
    except Exception as error:
        raise ServiceError(f"the service {name!r} failed to import: {error}") from error
    if not isinstance(service, Service):
        raise ServiceError(f"the entry point {name!r} names {service!r}, which is not a Service")
    return service


def named(name: str) -> Service:
    if name in BUILT_IN:
        return _built_in(name)
    installed = _installed()
    if name not in installed:
        names = ", ".join(map(repr, [*BUILT_IN, *installed]))
        raise UnknownNameError(f"there is no service {name!r}; there are {names}")
    return _load(name, installed[name])


def _all_services() -> Iterator[Service]:
    """Not with `yield from`: abandoning that runs code, in which Python would drop a Ctrl-C."""
    for name in BUILT_IN:
        yield _built_in(name)
    for name, point in _installed().items():
        yield _load(name, point)


def for_model(source: ModelSource) -> Service:
    for service in _all_services():
        if service.recognises(source):
            return service
    raise FormatError(
        f"cannot tell what kind of model {source.name!r} is. Known kinds are .onnx, .ort, a "
        "SavedModel folder, .pb, .tflite, .mlir, .mlirbc, .circle and an nnpackage folder; for "
        "another name, say which service loads it."
    )
