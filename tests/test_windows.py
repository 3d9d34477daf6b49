"""What only Windows does. Elsewhere this file is not collected."""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import pytensor as pt
from tests import onnx_models
from tests.exec.commands import output_of, under_exec
from tests.services.test_cache import GRAPH, load, weights
from tests.support import need

PACKAGE = Path(pt.__file__).parent
PYTENSOR = [sys.executable, "-m", "pytensor"]
VALUES = np.arange(1000, dtype="f4")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])
def test_saving_over_a_mapped_file_says_why_not_and_loses_nothing(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    pt.save(path, VALUES)
    contents, held = path.read_bytes(), pt.load(path, mmap=True)
    with pytest.raises(PermissionError, match="cannot replace a file that is open or mapped"):
        pt.save(path, VALUES[:10])
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], contents)
    del held
    pt.save(path, VALUES[:10])
    assert path.stat().st_size < 1000


def test_a_snapshot_replaces_none_of_a_models_files_if_one_is_open(tmp_path):
    path = tmp_path / "m.onnx"
    pt.Snapshot("onnx", b"old", {"w.bin": b"old"}).save(path)
    with path.open("rb"), pytest.raises(PermissionError, match="open or mapped"):
        pt.Snapshot("onnx", b"new", {"w.bin": b"new"}).save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old", b"old"]


def test_shared_tensors_and_valgrind_are_refused():
    with pytest.raises(pt.StateError, match="'shared' allocator needs Linux"):
        pt.zeros(4, allocator="shared")
    assert "does not run" in output_of(*PYTENSOR, "valgrind", __file__, status=2).stderr


def test_wildcards_are_expanded_and_brackets_are_not(tmp_path):
    need("onnx")
    graph = "(float[1000] x) => (float[1000] y) { y = Neg(x) }"
    (tmp_path / "m.onnx").write_bytes(onnx_models.model(graph))
    for name in "a1.npy", "a[1].npy", "b[1].npy":
        np.save(tmp_path / name, VALUES)
    done = output_of(*PYTENSOR, "run", "m.onnx", "a[1].npy", "?[1].npy", "--json", cwd=tmp_path)
    assert re.findall(r'"file": "(.*?)"', done.stdout) == ["a[1].npy", "a[1].npy", "b[1].npy"]


def test_killing_exec_kills_its_command():
    code = "import time; print(flush=True); time.sleep(100)"
    command = [*under_exec(), sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        began = time.monotonic()
        process.kill()
        assert process.stdout.read() == b""  # which returns once every writer has gone
    assert time.monotonic() - began < 50


def test_a_crash_is_named_and_its_status_is_passed_on(tmp_path):
    (script := tmp_path / "crash.py").write_text(
        "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
    )
    done = output_of(*PYTENSOR, "profile", script, status=0xC0000005)
    assert "killed: Exception 0xC0000005" in done.stderr


def test_config_names_import_libraries_that_exist():
    printed = output_of(*PYTENSOR, "config", "--run-libs", encoding="utf-8").stdout
    assert str(PACKAGE) in printed
    names = re.findall(r"\\lib\\((?:lib)?pytensor[\w.-]*)", printed)
    assert ["-run" in name for name in names] == [True, False]
    assert all((PACKAGE / "lib" / name).is_file() for name in names)


def test_a_cache_that_leaves_no_room_in_a_path_is_not_used_and_says_so(tmp_path):
    model = onnx_models.model(GRAPH, **weights(0))
    longest = tmp_path / ("x" * (149 - len(str(tmp_path))))
    assert [load(model, longest) for _ in range(2)] == ["stored", "hit"]
    assert "at most 150 characters" in load(model, f"{longest}x")
