"""Doing in a child process what could crash this one, such as reading a damaged model."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

_PRELUDE = """
import os, sys

def limit(name, most):
    try:
        import resource
        which = getattr(resource, name)
        if not 0 <= resource.getrlimit(which)[0] <= most:
            resource.setrlimit(which, (most, most))
    except (ImportError, OSError, ValueError):
        pass  # Windows has no limits, and macOS refuses one on data below the addresses in use

limit("RLIMIT_CORE", 0)
"""


class Outcome(NamedTuple):
    status: int  # negative for a signal
    printed: str
    errors: str

    @property
    def last_words(self) -> str:
        return self.errors.rpartition("\n")[2]


def can_start_a_child() -> bool:
    """A frozen program has no interpreter to start, and would start itself."""
    return bool(sys.executable) and not getattr(sys, "frozen", False)


def run_in_a_child(
    code: str,
    *arguments: str,
    stdin: bytes = b"",
    descriptors: Sequence[int] = (),
    seconds: float | None = None,
    needs_site: bool = False,
) -> Outcome:
    """Run it in an isolated Python that has our `sys.path`, and leaves no core dump.

    The code finds `os` and `sys` imported, and `limit(name, most)`, which lowers a resource limit.
    Without `needs_site` it starts sooner, but cannot import an editable install.

    Raises:
        TimeoutError: it took more than `seconds`, and was killed.
    """
    program = f"{_PRELUDE}\nsys.path[:] = {[*map(str, sys.path)]!a}\n{code}"
    command = [sys.executable, "-I" if needs_site else "-IS", "-c", program, *arguments]
    try:
        child = subprocess.run(
            command, input=stdin, capture_output=True, pass_fds=descriptors, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    printed, errors = (each.decode(errors="replace") for each in (child.stdout, child.stderr))
    return Outcome(child.returncode, printed, errors.strip())
