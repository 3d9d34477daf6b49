"""What a Python runs as it starts, when `pytensor.cli.children` has put this folder on its path.

That may be any Python 3, with or without pytensor, and most never need a hook. So this imports
only what `site` has imported already, and keeps to old syntax.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(__file__)  # noqa: PTH120
_HOOK_PREFIX = "PYTENSOR_HOOK_"


def _has_our_package() -> bool:
    """PyMC's package has the same name, and must not be imported to find that out."""
    from importlib.util import find_spec

    spec = find_spec("pytensor") if sys.version_info >= (3, 11) else None
    folders = spec.submodule_search_locations if spec else None
    return any(os.path.isdir(each + "/cli/startup") for each in folders or ())  # noqa: PTH112


def _call(function: str, arguments: str) -> None:
    """The program goes on, whatever becomes of the hook."""
    try:
        if _has_our_package():
            import json
            from importlib import import_module

            module, name = function.split(":")
            getattr(import_module(module), name)(**json.loads(arguments))
    except Exception as error:
        print("pytensor: going on without", function, "after", repr(error), file=sys.stderr)


class _AfterImport:
    """A finder that finds nothing itself, and calls a hook once the package has been imported."""

    def __init__(self, package: str, function: str, arguments: str) -> None:
        self._package, self._hook = package, (function, arguments)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != self._package:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and spec.has_location:
            execute = spec.loader.exec_module

            def execute_and_call(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:  # a loader may serve several modules
                    _call(*self._hook)

            spec.loader.exec_module = execute_and_call
        return spec


def _run_hidden_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


def _start_hooks() -> None:
    for variable in sorted(each for each in os.environ if each.startswith(_HOOK_PREFIX)):
        package, function, arguments = os.environ[variable].split(" ", 2)
        if package and package not in sys.modules:
            sys.meta_path.insert(0, _AfterImport(package, function, arguments))
        else:
            _call(function, arguments)


if __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if each != _FOLDER]
    try:
        _run_hidden_sitecustomize()  # first, since it may be what puts pytensor on the path
    finally:
        _start_hooks()
