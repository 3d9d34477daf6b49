import shutil
import sys

import pytest

from tests.native.models import write_classifier, write_models
from tests.native.tools import cmake_build, run
from tests.support import ROOT, made_once, need_installed


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The C libraries, installed and then moved, so that nothing may depend on where it was."""
    if sys.platform != "linux":
        pytest.skip("these checks read ELF files")

    def install(folder):
        no_python = "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON"
        build = cmake_build(ROOT, folder / "build", "-DCMAKE_INSTALL_LIBDIR=lib", no_python)
        run("cmake", "--install", build, "--prefix", folder / "first")
        (folder / "first").rename(folder / "prefix")

    return made_once(tmp_path_factory, "library", install) / "prefix"


@pytest.fixture(scope="session")
def search_paths(prefix):
    """What a system's own prefix would not need."""
    return {
        "CMAKE_PREFIX_PATH": prefix,
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
        "LD_LIBRARY_PATH": prefix / "lib",
    }


@pytest.fixture(scope="session")
def runtime():
    """The path of ONNX Runtime's library, as a user of the wheel asks for it."""
    need_installed("onnxruntime")
    return run(sys.executable, "-m", "pytensor", "config", "--onnxruntime").rstrip("\n")


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_models(folder)
    return folder


@pytest.fixture(scope="session")
def classify_arguments(models, runtime):
    """What the programs of examples/native/classify take."""
    return [*write_classifier(models), runtime]


@pytest.fixture(scope="session")
def with_models(search_paths, runtime, models):
    """The environment of a native test that loads models."""
    return {**search_paths, "PYTENSOR_TEST_RUNTIME": runtime, "PYTENSOR_TEST_MODELS": models}


@pytest.fixture(scope="session")
def cargo(with_models, tmp_path_factory):
    """Runs cargo on a copy of the crate and its example, since it writes beside a manifest."""
    copy = tmp_path_factory.mktemp("rust")
    for folder in "bindings/rust", "examples/native/classify":
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("target"))
    shutil.copy(ROOT / ".rustfmt.toml", copy)
    strict = dict.fromkeys(["RUSTFLAGS", "RUSTDOCFLAGS"], "-D warnings")
    env = {
        **with_models,
        **strict,
        "CARGO_TARGET_DIR": copy / "target",
        "CARGO_NET_OFFLINE": "true",
    }

    def command(*arguments, folder="bindings/rust"):
        return run("cargo", *arguments, cwd=copy / folder, env=env)

    command.root = copy
    return command
