"""pytensor-run from C and C++, with the real runtime. The programs beside this hold the checks."""

import pytest

from tests.native.tools import STRICT, run
from tests.support import ROOT

HERE = ROOT / "tests/native"
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compiler_of(source):
    is_cpp = source.endswith(".cpp")
    return ["g++", "-std=c++17"] if is_cpp else ["gcc", "-std=c11", "-D_GNU_SOURCE"]


@pytest.mark.parametrize("source", ["run_basics.c", "run_threads.c"])
def test_against_the_installed_library(with_models, tmp_path, source):
    flags = run("pkg-config", "--cflags", "--libs", "pytensor-run", env=with_models).split()
    run(*compiler_of(source), *STRICT, HERE / source, *flags, "-pthread", "-o", tmp_path / "a")
    assert run(tmp_path / "a", env=with_models).startswith("ok ")


@pytest.fixture(scope="module")
def sanitized(prefix, tmp_path_factory):
    """pytensor-run's objects, compiled with the sanitizers. libpytensor finds ASan as it runs."""
    folder = tmp_path_factory.mktemp("sanitized")
    sources = [*ROOT.glob("csrc/run/**/*.c"), ROOT / "csrc/base/dynamic_posix.c"]
    flags = [*SANITIZERS, "-DPT_STATIC", f"-I{ROOT}/csrc", f"-I{prefix}/include"]
    run(*compiler_of(".c"), *flags, "-c", *sources, cwd=folder)
    # ASan can follow the runtime's exceptions only if the C++ library is there from the start.
    libraries = [prefix / "lib/libpytensor.a", "-pthread", "-lm", "-ldl"]
    return [*flags, *folder.glob("*.o"), *libraries, "-Wl,--no-as-needed", "-lstdc++"]


@pytest.mark.parametrize(
    "source", ["run_basics.c", "run_threads.c", "run_faults.c", "run_layer.cpp"]
)
def test_under_the_sanitizers(with_models, sanitized, tmp_path, source):
    run(*compiler_of(source), *STRICT, HERE / source, *sanitized, "-o", tmp_path / "a")
    assert "ok " in run(tmp_path / "a", env=with_models)
