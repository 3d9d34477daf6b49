"""`pytensor valgrind`: a script under memcheck, set up for CPython and NumPy."""

import os
import shutil
import sys
from pathlib import Path

from pytensor._core import system
from pytensor.cli.scripts import runs_script

_FOUND_ERRORS = 99
_SETTINGS = (
    "--tool=memcheck",
    "--quiet",
    f"--error-exitcode={_FOUND_ERRORS}",
    "--leak-check=full",
    # What Python never frees is "possibly lost", and so is all that it holds.
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
    # CPython 3.11 makes some zeros from an unset digit, which taints every module that they reach.
    "--undef-value-errors=no",
    "--num-callers=20",
    "--fair-sched=try",
    "--vgdb=no",
)


@runs_script
def valgrind(program: list[str], args: tuple[str, ...]) -> None:
    """Run a script or a module under valgrind's memcheck.

    It reports leaks, overruns and uses after release, and then exits with 99. Otherwise the status
    is the script's. Options in VALGRIND_OPTS override the settings.
    """
    if not system.HAS_VALGRIND:
        raise OSError("valgrind does not run on this system. `pytensor profile` finds leaks here")
    valgrind = shutil.which("valgrind")
    if valgrind is None:
        raise FileNotFoundError(
            "valgrind is not on the PATH: install it, as with `apt install valgrind`"
        )
    env = {
        **os.environ,
        "PYTHONMALLOC": "malloc",
        "PYTENSOR_TRACK": "1",
        "VALGRIND_OPTS": " ".join([*_SETTINGS, os.environ.get("VALGRIND_OPTS", "")]),
    }
    env.pop("DEBUGINFOD_URLS", None)  # with it, valgrind fetches symbols from the network
    suppressions = f"--suppressions={Path(__file__).with_suffix('.supp')}"
    # Memcheck sees no Python frames, so this warning is what names a dropped reference's line.
    python = [sys.executable, "-W", "default:<TensorReference:ResourceWarning"]
    os.execve(valgrind, [valgrind, suppressions, *python, *program, *args], env)
