"""`pytensor valgrind`, which is also the planted faults of the Python tests' run under it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytensor import installation
from pytensor.cli import main
from tests.support import need_installed, need_tool
from tests.systems import build_library, windows_lacks

# Python takes long to start under memcheck, so each fault is committed by a fork of one process.
SCRIPT = """\
import ctypes, os, sys
import numpy as np
import pytensor as pt

caller = ctypes.CDLL("./caller.so")

def call(name):
    getattr(caller, name)(ctypes.c_void_p(pt.native.export(pt.zeros(1000, "uint8"))))

for fault in sys.argv[1:]:
    if os.fork() == 0:
        if fault == "drop": pt.TensorReference(pt.empty(1000))
        else: call(fault)
        sys.exit()
    print(f"\\n{fault} exits with {os.waitstatus_to_exitcode(os.wait()[1])}", file=sys.stderr)

call("behave")
kept = pt.zeros((8, 8), allocator="shared")
kept.copy_from(np.arange(8))
with pt.TensorReference(kept):
    exported = np.from_dlpack(kept[int("0") :].to("int8"))
print(exported.sum())
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
"""
FAULTS = ["drop", "leak", "overrun", "use_after_release"]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    need_tool("valgrind")
    need_installed("onnxruntime")
    folder = tmp_path_factory.mktemp("with space")
    source = Path(__file__).with_name("caller.c")
    flags = ["-gdwarf-4", f"-I{installation.get_include()}", *installation.link_arguments()]
    build_library(source, folder / "caller.so", *flags)
    (folder / "job.py").write_text(SCRIPT)
    command = [sys.executable, "-c", "from pytensor.cli import main; main()", "valgrind"]
    return subprocess.run(
        [*command, "-m", "job", *FAULTS], cwd=folder, capture_output=True, text=True, timeout=600
    )


def test_a_clean_script_reports_nothing_and_exits_with_0(checked):
    assert (checked.returncode, checked.stdout) == (0, "224\n")
    assert checked.stderr.endswith(f"{FAULTS[-1]} exits with 99\n")


@pytest.mark.parametrize(
    ("fault", "record"),
    [
        ("drop", r"job.py:12: ResourceWarning.*definitely lost.*pt_buffer_allocate"),
        ("leak", r"definitely lost.*pt_heap_allocate.*pt_tensor_allocate"),
        ("overrun", r"Invalid read of size 1.*overrun \(caller.c:20\)"),
        ("use_after_release", r"Invalid read.*use_after_release \(caller.c:27\).*free'd"),
    ],
    ids=FAULTS,
)
def test_each_fault_is_reported_once_and_fails(checked, fault, record):
    parts = re.findall(r"(.*?)\n(\w+) exits with (\d+)\n", checked.stderr, re.DOTALL)
    [(report, status)] = [(text, status) for text, name, status in parts if name == fault]
    assert status == "99"
    assert re.search(record, report, re.DOTALL)
    assert len(re.findall("definitely lost|Invalid", report)) == 1


@windows_lacks("valgrind")
def test_a_missing_valgrind_is_explained():
    result = CliRunner().invoke(main, ["valgrind", __file__], env={"PATH": ""})
    assert result.exit_code == 2
    assert "apt install valgrind" in result.output
