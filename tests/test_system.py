"""The one module, and the one header, that know which system this is."""

import ast
import re
import sys
from pathlib import Path

import numpy as np

import pytensor as pt
from pytensor._core import system
from tests.exec.commands import output_of, under_exec
from tests.support import ROOT

PACKAGE = Path(pt.__file__).parent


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
