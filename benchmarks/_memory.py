"""Memory as the system counts it, which includes stacks and whatever bypasses the ledger."""

import subprocess
import sys

_PROGRAM = """
import re
from pathlib import Path

def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

{setup}
Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
before = peak_bytes()
{work}
print(peak_bytes() - before)
"""


def peak_growth(setup: str, work: str) -> int:
    """The bytes by which `work` raises the resident memory of a new process. It needs Linux."""
    program = _PROGRAM.format(setup=setup, work=work)
    return int(subprocess.check_output([sys.executable, "-c", program]))
