"""The one module, and the one header, that know which system this is."""

import ast
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from pytensor._core import system
from tests import onnx_models
from tests.exec.commands import output_of, under_exec
from tests.support import ROOT, need
from tests.systems import only_on_windows

PACKAGE = Path(pt.__file__).parent
PYTENSOR = [sys.executable, "-m", "pytensor"]
VALUES = np.arange(1000, dtype="f4")


def files_that_match(pattern, paths):
    return {path.name for path in paths if re.search(pattern, path.read_text(encoding="utf-8"))}


def test_no_other_module_tests_for_a_system():
    asking = r"sys\.platform|os\.name\b|(has|get)attr\((os|signal|mmap|socket),|import fcntl"
    others = (path for path in PACKAGE.rglob("*.py") if path.parent.name != "system")
    assert files_that_match(asking, others) == set()


def test_no_other_c_file_tests_for_a_system():
    asking = r"\b(_WIN32|_MSC_VER|__(linux|APPLE|GLIBC|ELF|MINGW32|GNUC|clang)__)\b"
    found = files_that_match(asking, (ROOT / "csrc").rglob("*.[ch]"))
    # A public header cannot include platform.h, and must say how its functions are exported.
    assert found == {"platform.h", "platform_posix.c", "base.h", "run.h"}


def test_both_halves_have_the_same_names_and_parameters():
    def interface(half):
        tree = ast.parse((PACKAGE / f"_core/system/{half}.py").read_text(encoding="utf-8"))
        found = {x.name: ast.unparse(x.args) for x in tree.body if isinstance(x, ast.FunctionDef)}
        found |= {ast.unparse(x.targets[0]): "" for x in tree.body if isinstance(x, ast.Assign)}
        return {name: each for name, each in found.items() if not name.startswith("_")}

    assert interface("windows") == interface("posix")


def test_the_resident_size_follows_the_memory_that_is_written():
    before = np.array(system.resident_bytes())
    held = np.ones(80_000_000, "u1")
    assert np.allclose(system.resident_bytes() - before, held.nbytes, atol=10e6)
    assert system.peak_resident_bytes() >= before[0] + 70e6


def test_exec_passes_arguments_as_they_are_and_gives_back_the_status(tmp_path):
    (tmp_path / "a.txt").touch()
    arguments = ["*.txt", "~", "%PATH%", "$PATH", 'a "b" c\\', "папка 测试"]
    code = "import sys; print(ascii(sys.argv[1:])); sys.exit(7)"
    done = output_of(*under_exec(), sys.executable, "-c", code, *arguments, status=7, cwd=tmp_path)
    assert done.stdout.strip() == ascii(arguments)


@only_on_windows
class TestWindows:
    @pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])
    def test_saving_over_a_mapped_file_says_why_not_and_loses_nothing(self, tmp_path, suffix):
        path = tmp_path / f"a{suffix}"
        pt.save(path, VALUES)
        contents, held = path.read_bytes(), pt.load(path, mmap=True)
        with pytest.raises(PermissionError, match="cannot replace a file that is open or mapped"):
            pt.save(path, VALUES[:10])
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], contents)
        del held
        pt.save(path, VALUES[:10])
        assert path.stat().st_size < 1000

    def test_a_snapshot_replaces_none_of_a_models_files_if_one_is_open(self, tmp_path):
        path = tmp_path / "m.onnx"
        pt.Snapshot("onnx", b"old", {"w.bin": b"old"}).save(path)
        with path.open("rb"), pytest.raises(PermissionError, match="open or mapped"):
            pt.Snapshot("onnx", b"new", {"w.bin": b"new"}).save(path)
        assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old", b"old"]

    def test_shared_tensors_and_valgrind_are_refused(self):
        with pytest.raises(pt.StateError, match="'shared' allocator needs Linux"):
            pt.zeros(4, allocator="shared")
        assert "does not run" in output_of(*PYTENSOR, "valgrind", __file__, status=2).stderr

    def test_wildcards_are_expanded_and_brackets_are_not(self, tmp_path):
        need("onnx")
        graph = "(float[1000] x) => (float[1000] y) { y = Neg(x) }"
        (tmp_path / "m.onnx").write_bytes(onnx_models.model(graph))
        for name in "a1.npy", "a[1].npy", "b[1].npy":
            np.save(tmp_path / name, VALUES)
        done = output_of(*PYTENSOR, "run", "m.onnx", "a[1].npy", "?[1].npy", "--json", cwd=tmp_path)
        assert re.findall(r'"file": "(.*?)"', done.stdout) == ["a[1].npy", "a[1].npy", "b[1].npy"]

    def test_killing_exec_kills_its_command(self):
        code = "import time; print(flush=True); time.sleep(100)"
        command = [*under_exec(), sys.executable, "-c", code]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            began = time.monotonic()
            process.kill()
            assert process.stdout.read() == b""  # which returns once every writer has gone
        assert time.monotonic() - began < 50

    def test_a_crash_is_named_and_its_status_is_passed_on(self, tmp_path):
        (script := tmp_path / "crash.py").write_text(
            "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
        )
        done = output_of(*PYTENSOR, "profile", script, status=0xC0000005)
        assert "killed: Exception 0xC0000005" in done.stderr

    def test_config_names_import_libraries_that_exist(self):
        printed = output_of(*PYTENSOR, "config", "--run-libs", encoding="utf-8").stdout
        assert str(PACKAGE) in printed
        names = re.findall(r"\\lib\\((?:lib)?pytensor[\w.-]*)", printed)
        assert ["-run" in name for name in names] == [True, False]
        assert all((PACKAGE / "lib" / name).is_file() for name in names)
