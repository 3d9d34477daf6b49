"""Finding the package's own headers and library, and passing tensors to code that links it."""

import ctypes
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import pytensor as pt
from pytensor.cli import main
from tests.native.tools import cmake_build, run
from tests.support import ROOT, need

CLASSIFY = ROOT / "examples/native/classify"


def config(*flags):
    return CliRunner().invoke(main, ["config", *flags])


@pytest.fixture
def library():
    """What the linker is told to use."""
    loaded = ctypes.CDLL(shlex.split(config("--libs").stdout)[0])
    loaded.pt_tensor_data.restype = ctypes.c_void_p
    return loaded


def test_the_flags_and_the_function_name_one_include_folder():
    assert shlex.split(config("--cflags").stdout) == [f"-I{pt.get_include()}"]
    assert Path(pt.get_include(), "pytensor/pytensor.h").is_file()


def test_it_says_what_can_be_asked():
    result = config()
    assert result.exit_code == 2
    assert "--cflags, --libs, --run-libs, --cmake-dir or --onnxruntime" in result.stderr


def test_the_flags_build_a_program_that_runs_a_model(classify_arguments, tmp_path):
    flags = shlex.split(config("--cflags", "--run-libs").stdout)
    run("cc", CLASSIFY / "classify.c", *flags, "-o", tmp_path / "classify")
    assert run(tmp_path / "classify", *classify_arguments).startswith("class ")


def test_the_cmake_package_has_the_library_that_runs_models(classify_arguments, tmp_path):
    package = config("--cmake-dir").stdout.rstrip("\n")
    cmake_build(CLASSIFY, tmp_path, f"-Dpytensor_DIR={package}")
    assert run(tmp_path / "classify_cpp", *classify_arguments).startswith("class ")


def test_the_runtime_is_that_of_the_installed_package():
    package = Path(need("onnxruntime").__file__).parent
    path = Path(config("--onnxruntime").stdout.rstrip("\n"))
    assert path.is_relative_to(package)
    assert ctypes.CDLL(path).OrtGetApiBase


def test_an_export_holds_the_memory_until_native_code_releases_it(library):
    mark = pt.memory.mark()
    with pt.empty((4, 8), name="lent") as tensor:
        address, second_row = ctypes.c_void_p(pt.native.export(tensor[1])), tensor.address + 32
    assert library.pt_tensor_data(address) == second_row
    assert [root.name for root in pt.memory.live(mark)] == ["lent"]
    library.pt_tensor_release(address)
    assert pt.memory.live(mark) == []


def test_a_view_made_by_native_code_is_adopted_with_its_labels(library):
    array = np.arange(6).reshape(2, 3)
    given = ctypes.c_void_p(pt.native.export(pt.as_tensor(array, layout="HW")))
    made = ctypes.c_void_p()
    assert library.pt_tensor_transpose(given, None, ctypes.byref(made)) == 0
    library.pt_tensor_release(given)
    view = pt.native.adopt(made.value)
    assert (view.tolist(), view.layout) == (array.T.tolist(), "WH")
    assert view.address == array.ctypes.data
    assert view.describe().has_single_reference


@pytest.mark.parametrize("address", [None, 0, -1])
def test_what_a_failed_native_call_returns_is_not_adopted(address):
    with pytest.raises((TypeError, ValueError), match=r"address|integer"):
        pt.native.adopt(address)
