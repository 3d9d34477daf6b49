"""Runs each test that takes `kit` once for every service that has its models."""

from importlib import import_module
from pathlib import Path

import pytest

import pytensor as pt

SERVICES = sorted(path.stem for path in Path(__file__).with_name("kits").glob("*.py"))


def kit_class(service):
    return import_module(f"tests.services.kits.{service}").Models


def pytest_generate_tests(metafunc):
    if "kit" in metafunc.fixturenames:
        models = set(getattr(metafunc.function, "models", ()))
        able = [service for service in SERVICES if not models & set(kit_class(service).lacks)]
        metafunc.parametrize("kit", able, indirect=True)


class Workshop:
    """A service's kit, with each model built once."""

    def __init__(self, service, folder):
        self.service = service
        self.models = kit_class(service)(folder)
        self._paths = {}

    def path(self, model):
        if model not in self._paths:
            self._paths[model] = Path(getattr(self.models, model)())
        return self._paths[model]

    def load(self, model, **settings):
        """The Computation, then the name of each input and of each output."""
        computation = pt.Computation.load(self.path(model), self.service, **settings)
        shape = computation.program_shape
        return computation, *(port.name for port in shape.parameters + shape.results)


_workshops = {}


@pytest.fixture
def kit(request, tmp_path_factory):
    service = request.param
    if service not in _workshops:
        _workshops[service] = Workshop(service, tmp_path_factory.mktemp(service))
    return _workshops[service]
