import sys

import pytest

from tests.native.tools import cmake_build, run
from tests.support import ROOT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The C library, installed and then moved, so that nothing may depend on where it was."""
    if sys.platform != "linux":
        pytest.skip("these checks read ELF files")
    folder = tmp_path_factory.mktemp("library")
    no_python = "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"
    build = cmake_build(ROOT, folder / "build", "-DCMAKE_INSTALL_LIBDIR=lib", no_python)
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")


@pytest.fixture(scope="session")
def search_paths(prefix):
    """What a system's own prefix would not need."""
    return {
        "CMAKE_PREFIX_PATH": prefix,
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
        "LD_LIBRARY_PATH": prefix / "lib",
    }
