import shutil
import subprocess
import sys

from tests.support import ROOT

TESTS = """
import pytest
from tests.support import need, need_tool

@pytest.mark.parametrize("name", ["absent_a", "absent_a", "absent_b"])
def test_package(name):
    need(name)

def test_tool():
    need_tool("absent-tool")

@pytest.mark.download
def test_one_download(): ...

@pytest.mark.download
def test_another_download(): ...

def test_wrong():
    assert 1 + 1 == 3
"""


def test_a_run_ends_with_its_skips_by_reason_and_its_failures_in_full(tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    (tmp_path / "tests").mkdir()
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for shared in (ROOT / "tests").glob("*.py"):
        if not shared.name.startswith("test_"):
            shutil.copy(shared, tmp_path / "tests")
    (tmp_path / "tests/test_some.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--quiet", "--color=no"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "assert (1 + 1) == 3" in printed and "SKIPPED" not in printed
    assert (
        "    4  not installed, though `make dev` brings most: "
        "absent_a (2), absent_b (1), absent-tool (1)\n"
        "    2  it needs the network: pass --download\n"
    ) in printed
    assert printed.splitlines()[-1].startswith("1 failed, 6 skipped")
