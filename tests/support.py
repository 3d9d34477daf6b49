"""What tests in every folder share."""

import gc
import importlib
import importlib.util
import math
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

from pytensor._core import IS_FREE_THREADED, system

ROOT = Path(__file__).parent.parent
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")
# Both are set by scripts/check-python.sh. The second has reasons to skip, by name.
EMULATED = "EMULATED" in os.environ
EXCUSED = dict(line.split(": ", 1) for line in os.environ.get("EXCUSED", "").splitlines())

# That Python leaves the freeing to the thread that made an object, or else to the collector.
needs_prompt_frees = pytest.mark.skipif(
    IS_FREE_THREADED,
    reason="free-threaded Python is late to free what one thread made and another dropped",
)


def lacking(what, name=None):
    """Skip on a user's machine. CI installs everything, so there it is a failure, or excused."""
    if name in EXCUSED:
        pytest.skip(f"it needs {name}: {EXCUSED[name]}", allow_module_level=True)
    if IN_CI:
        pytest.fail(f"{what} is missing in CI")
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def need_installed(package):
    """For a package that the test must not import."""
    name = package.partition(".")[0]
    if importlib.util.find_spec(name) is None:
        lacking(f"the package {package!r}", name)


def need(module):
    need_installed(module)
    return importlib.import_module(module)


def need_tool(name):
    return shutil.which(name) or lacking(f"the program {name!r}", name)


def run_python(code, *, env=None, timeout=120, cwd=None):
    """Run code in a new interpreter, which must exit with 0, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd or ROOT,
        env={**os.environ, **(env or {})},
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def made_once(tmp_path_factory, name, fill):
    """A folder that `fill(folder)` fills once in a run, however many workers the run has."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    done, deadline = folder / "done", time.monotonic() + 1800
    while not done.exists():
        try:
            folder.mkdir()
        except FileExistsError:
            assert time.monotonic() < deadline, f"the worker that was making {name!r} has died"
            time.sleep(0.1)
            continue
        try:
            fill(folder)
        except BaseException:
            shutil.rmtree(folder)  # so that each worker meets the failure, or the skip, for itself
            raise
        done.touch()
    return folder


def eventually(condition):
    """Whether it comes true, for what another thread does and gives no sign of."""
    deadline = time.monotonic() + 60
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return met


def resident_bytes():
    gc.collect()
    return system.resident_bytes()[0] or lacking("a measure of resident memory")


def count_open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def aligned(shape, dtype="f4", offset=0):
    """A zeroed NumPy array that starts `offset` bytes past a 64-byte boundary."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(nbytes + 64 + offset, np.uint8)
    start = -raw.ctypes.data % 64 + offset
    return raw[start : start + nbytes].view(dtype).reshape(shape)


def need_onnxruntime_header():
    prefix = Path(os.environ.get("ONNXRUNTIME_PREFIX", ROOT / "build/onnxruntime"))
    found = next(prefix.glob("include/**/onnxruntime_c_api.h"), None)
    return found or lacking("onnxruntime_c_api.h (docs/platforms.md says where it goes)")


def count_calls(work):
    """How many functions `work()` calls, in Python or C: a measure that no clock disturbs."""
    events = []
    sys.setprofile(lambda _, event, __: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")
