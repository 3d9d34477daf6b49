"""Reaching every Python that a command starts. `startup/sitecustomize.py` is the other half."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from pytensor.errors import StateError

_STARTUP = os.fspath(Path(__file__).absolute().with_name("startup"))


def environment_with_hook(
    name: str, function: str, arguments: Mapping[str, object], *, after_importing: str = ""
) -> dict[str, str]:
    """This process's environment, changed so that each Python that gets it calls a function.

    A Python that lacks pytensor calls nothing. Nor does a forked one: it has its parent's state.

    Args:
        name: the hook replaces an inherited one of this name, and leaves the others.
        function: as "module:name".
        arguments: its keyword arguments, which travel as JSON.
        after_importing: a package to wait for. With none, the call comes as Python starts.
    """
    if os.pathsep in _STARTUP:
        raise StateError(f"PYTHONPATH cannot name {_STARTUP!r}, which has {os.pathsep!r} in it")
    inherited = os.environ.get("PYTHONPATH")
    others = [each for each in inherited.split(os.pathsep) if each != _STARTUP] if inherited else []
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([_STARTUP, *others]),
        f"PYTENSOR_HOOK_{name.upper()}": f"{after_importing} {function} {json.dumps(arguments)}",
    }
