"""Which lines of a stack are worth naming: the program's own, rather than its libraries'."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from traceback import walk_stack

from pytensor._core import origins

Place = tuple[str, ...]
"""A "path:line", and then its callers."""

_LONGEST_PLACE = 4
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_PROGRAM, _LIBRARY, _PLUMBING = range(3)


@lru_cache(4096)
def _rank(path: str) -> int:
    # multiprocessing starts a worker from a string.
    if path.startswith(("<frozen ", "<string>", _PACKAGE)) or f"{os.sep}numpy{os.sep}" in path:
        return _PLUMBING
    if f"-packages{os.sep}" in path:
        return _LIBRARY
    return _PLUMBING if path.startswith(_STANDARD_LIBRARY) else _PROGRAM


def is_the_programs(path: str) -> bool:
    return _rank(path) == _PROGRAM


def place_of(frames: Sequence[tuple[str, object]]) -> Place:
    """Of (path, line) pairs, innermost first. An installed program has only libraries' lines."""
    best = min(_rank(path) for path, _ in frames)
    # A comprehension repeats its function's line, and recursion its own.
    lines = dict.fromkeys(f"{path}:{line}" for path, line in frames if _rank(path) == best)
    return tuple(lines)[:_LONGEST_PLACE]


def callers_in(origin: str) -> Place:
    """Of an origin that was recorded with its callers."""
    frames = [each.rpartition(":")[::2] for each in origin.split(origins.CALLED_FROM)]
    if len(frames) == 1:  # it may be a name
        return ()
    return tuple(each for each in place_of(frames) if each != origins.line_of(origin))


def is_import(paths: Iterable[str]) -> bool:
    """Whether a stack, innermost first, is that of a library being imported."""
    for path in paths:
        if path.startswith("<frozen importlib"):
            return True
        if is_the_programs(path):
            break
    return False


def is_importing() -> bool:
    """Whether any thread is importing a library."""
    stacks = map(walk_stack, sys._current_frames().values())
    return any(is_import(frame.f_code.co_filename for frame, _ in stack) for stack in stacks)
