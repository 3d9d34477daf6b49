from pathlib import Path

import pytest

from pytensor.targets.cuda import driver
from tests.targets import kits


@pytest.fixture
def cl():
    return kits.need_opencl()


@pytest.fixture(scope="session")
def stand_in_library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "driver.so"
    source = Path(__file__).with_name("stand_in_driver.c")
    kits.compile_with_cuda_header("-shared", "-fPIC", source, "-o", path)
    return path, driver.Driver(str(path))


@pytest.fixture
def stand_in(stand_in_library, monkeypatch):
    path, loaded = stand_in_library
    monkeypatch.setattr(driver, "load", lambda: loaded)
    return kits.StandIn(path)


@pytest.fixture(params=["cpu", "opencl", "stand_in", pytest.param("cuda", marks=pytest.mark.gpu)])
def kit(request):
    if request.param == "stand_in":
        return request.getfixturevalue("stand_in")
    return {"cpu": kits.Host, "opencl": kits.OpenCL, "cuda": kits.Gpu}[request.param]()


@pytest.fixture(params=["cpu", "opencl"])
def target(request):
    """Each target where pytensor allocates and has kernels."""
    if request.param == "opencl":
        kits.need_opencl()
    return request.param
